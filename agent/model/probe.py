"""Whether a model can be used. Each check returns what it found, or raises Refused with the fix."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any
from urllib.parse import urlsplit

import openai
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage, ToolMessage

from agent import prompts
from agent.config import ModelConfig
from agent.errors import ModelFailed, Overflow, Refused
from agent.model.client import Model, listed_as
from agent.model.failures import words_of
from agent.model.response import Response
from agent.model.stream import Heard


async def model_is_offered(config: ModelConfig) -> str:
    try:
        async with Model(config) as model:
            models = await model.listed()
    except openai.AuthenticationError as error:
        raise Refused(f"The key was refused. Check OPENAI_API_KEY. {_quoted(words_of(error))}") from None
    except openai.APIConnectionError:
        raise Refused("The server cannot be reached. Check the network and OPENAI_BASE_URL.") from None
    except Exception:
        return f"{config.name}; the server does not list its models"
    name = config.name.removeprefix("models/")
    spellings = (name, f"{name}:latest", name.partition(":")[0] if "/" in name else name)  # Ollama's and OpenRouter's
    found = next((model for model in models if listed_as(model) in spellings), None)
    if found is None:
        if len(models) == 1 and "meta" in models[0]:  # llama.cpp answers to any name
            return str(models[0].get("id"))
        if (urlsplit(config.base_url or "").hostname or "").endswith(".azure.com"):
            return f"{config.name}; Azure does not list deployments"
        some = ", ".join(listed_as(model) for model in models[:5]) or "none"
        raise Refused(f"{config.name} is not offered. Set THREADPAD_MODEL to one that is, such as: {some}.")
    if not (shutdown := found.get("shutdown_date")):
        return config.name
    day = (
        date.fromisoformat(shutdown[:10]) if isinstance(shutdown, str) else datetime.fromtimestamp(shutdown, UTC).date()
    )
    if day <= date.today():
        raise Refused(f"{config.name} was shut down on {day}. Set THREADPAD_MODEL to its replacement.")
    return f"{config.name}, but it shuts down on {day}; change THREADPAD_MODEL before then"


def _quoted(words: str) -> str:
    return f"The provider said: {''.join(filter(str.isprintable, ' '.join(words.split())))[:1000]}"


async def tool_round(model: Model, system: str, schemas: Sequence[dict[str, Any]]) -> str:
    """A call, its result and the answer, as in a turn. No tool is run."""
    messages: list[BaseMessage] = [SystemMessage(system), HumanMessage(prompts.PROBE)]
    chat = model.chat.bind_tools(schemas, prompt_cache_key="doctor")

    async def unbilled(heard: Heard) -> None:
        """It is nobody's turn."""

    async def step(name: str) -> Response:
        try:
            return await model.respond(lambda: chat.ainvoke(messages), unbilled, tries=2)
        except Overflow as overflow:
            words = words_of(overflow.__cause__) if isinstance(overflow.__cause__, Exception) else ""
            raise Refused(f"The instructions and tools do not fit the model's window. {_quoted(words)}") from None
        except ModelFailed as failure:
            raise Refused(f"{name} failed. {_quoted(failure.words)}. In a thread, this reads: {failure}") from None

    response = await step("The request")
    if not response.message.tool_calls:
        raise Refused("The model answered without calling the tool. Set THREADPAD_MODEL to one that supports tools.")
    made, *_ = response.to_store(turn=0)
    results = [ToolMessage("No files yet.", tool_call_id=call["id"]) for call in getattr(made, "tool_calls", ())]
    messages += [made, *results]
    await step("Sending the tool's result")
    return f"works over the {'responses' if model.dialect.uses_responses else 'chat'} API, with {len(schemas)} tools"


async def model_names(config: ModelConfig) -> list[str]:
    try:
        async with Model(config) as model:
            return [listed_as(listed) for listed in await model.listed()]
    except Exception:
        return []
