"""Whether a model can be used. Each check returns what it found, or raises Refused with the fix."""

from datetime import UTC, date, datetime
from typing import Any
from urllib.parse import urlsplit

from langchain_core.messages import HumanMessage, ToolMessage

from agent import prompts
from agent.config import ModelConfig
from agent.errors import ModelFailed, Overflow, Refused
from agent.model.calls import ModelCall
from agent.model.client import Model
from agent.model.failures import key_setting
from agent.model.faults import Fault, Kind
from agent.model.ollama import HOW_TO_RAISE, cannot_be_checked, is_ollamas, may_be_ollama
from agent.model.provider import listed_as
from agent.model.refused_tools import Schemas, refused_tools
from agent.model.request import Request
from agent.model.response import Response

_REASONING_TOKENS = 200


class Unchecked(Exception):
    """The server is an Ollama that cannot be kept from cutting a prompt."""


class ToolsRefused(Exception):
    """The model works, but only without some of the tools."""


async def model_is_offered(config: ModelConfig) -> str:
    try:
        async with Model(config) as model:
            models = await model.provider.listed()
    except Fault as fault:
        if fault.status == 401:
            raise Refused(f"The key was refused. Check {key_setting(config)}. {_quoted(fault.words)}") from None
        if fault.kind in (Kind.UNREACHABLE, Kind.SILENT):
            address = "ANTHROPIC_BASE_URL" if config.api == "anthropic" else "OPENAI_BASE_URL"
            raise Refused(f"The server cannot be reached. Check the network and {address}.") from None
        return f"{config.name}; the server does not list its models"
    name = config.name.removeprefix("models/")
    spellings = (name, f"{name}:latest", name.partition(":")[0] if "/" in name else name)  # Ollama's and OpenRouter's
    found = next((model for model in models if listed_as(model) in spellings), None)
    if found is None and is_ollamas(models):  # it ignores case
        found = next((model for model in models if listed_as(model).lower() in map(str.lower, spellings)), None)
    if found is None:
        if len(models) == 1 and "meta" in models[0]:  # llama.cpp answers to any name
            return str(models[0].get("id"))
        if (urlsplit(config.base_url or "").hostname or "").endswith(".azure.com"):
            return f"{config.name}; Azure does not list deployments"
        some = ", ".join(listed_as(model) for model in models[:5]) or "none"
        raise Refused(f"{config.name} is not offered. Set THREADPAD_MODEL to one that is, such as: {some}.")
    if is_ollamas(models) and (advice := await _advice(config, load=True)):
        return f"{config.name}. {advice}"
    if not (shutdown := found.get("shutdown_date")):
        return config.name
    day = (
        date.fromisoformat(shutdown[:10]) if isinstance(shutdown, str) else datetime.fromtimestamp(shutdown, UTC).date()
    )
    if day <= date.today():
        raise Refused(f"{config.name} was shut down on {day}. Set THREADPAD_MODEL to its replacement.")
    return f"{config.name}, but it shuts down on {day}; change THREADPAD_MODEL before then"


async def window_advice(config: ModelConfig) -> str:
    """For Ollama, its window and how to raise it. For Claude, a missing extra. No model is loaded for it."""
    try:
        return await _advice(config, load=False)
    except (Unchecked, Refused) as obstacle:
        return str(obstacle)


async def _advice(config: ModelConfig, *, load: bool) -> str:
    if config.api != "anthropic" and not may_be_ollama(config):
        return ""
    async with Model(config) as model:
        if may_be_ollama(config):
            await model.advertised_context_size()
        await model.ollama.measure(load=load)
    if model.ollama.obstacle:
        raise Unchecked(cannot_be_checked(model.ollama.obstacle))
    if not model.ollama.is_here:
        return ""
    if window := model.ollama.window:
        return f"Ollama gives it a window of {window:,} tokens. {HOW_TO_RAISE}"
    return f"Ollama's window is 4,096 tokens on most machines, which leaves out some tools. {HOW_TO_RAISE}"


def _quoted(words: str) -> str:
    return f"The provider said: {''.join(filter(str.isprintable, ' '.join(words.split())))[:1000]}"


async def _unbilled(call: ModelCall) -> None:
    """It is nobody's turn."""


async def tool_round(model: Model, system: str, tools: Schemas) -> str:
    """A call, its result and the answer, as in a turn. No tool is run."""
    messages: list[Any] = [HumanMessage(prompts.PROBE)]
    name, refused, words = "The request", list[str](), ""

    async def step() -> Response:
        schemas = [schema for tool, schema in tools.items() if tool not in refused]
        return await model.respond(Request(system, messages, schemas, cache_key="doctor"), _unbilled, tries=2)

    try:
        try:
            response = await step()
        except ModelFailed as failure:
            if not (refused := await refused_tools(model, _unbilled, tools, failure)):
                raise
            words, response = failure.words, await step()
        if made_a_call := bool(response.message.tool_calls):
            made, *_ = response.to_store(turn=0, room=_REASONING_TOKENS)
            results = [
                ToolMessage("No files yet.", tool_call_id=call["id"]) for call in getattr(made, "tool_calls", ())
            ]
            messages += [made, *results]
            name = "Sending the tool's result"
            await step()
    except Overflow as overflow:
        words = overflow.__cause__.words if isinstance(overflow.__cause__, Fault) else ""
        more = HOW_TO_RAISE if model.ollama.is_here else _quoted(words)
        raise Refused(f"The instructions and tools do not fit the model's window. {more}") from None
    except ModelFailed as failure:
        said = f"{_quoted(failure.words)}. " if failure.words else ""
        raise Refused(f"{name} failed. {said}In a thread, this reads: {failure}") from None
    refusal = (
        f"The server refuses {', '.join(refused)}, which turns will do without. {_quoted(words)}" if refused else ""
    )
    if not made_a_call:
        advice = "Set THREADPAD_MODEL to one that supports tools."
        raise Refused(f"The model answered without calling the tool. {advice} {refusal}".strip())
    if refusal:
        raise ToolsRefused(refusal)
    return f"works over the {model.provider.api} API, with {len(tools)} tools"


async def model_names(config: ModelConfig) -> list[str]:
    try:
        async with Model(config) as model:
            return [listed_as(listed) for listed in await model.provider.listed()]
    except (Fault, Refused):
        return []
