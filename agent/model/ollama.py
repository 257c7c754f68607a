"""Knowing Ollama, and the window that it gives the model.

Over `/v1` it cuts a long prompt and answers 200, and its count of tokens does not show that it dropped a message.
Its own API can be told to refuse instead, so that is the one that is used, at the same host.
"""

import asyncio
import contextlib
import re
from typing import Any
from urllib.parse import urlsplit

import openai

from agent.config import ModelConfig
from agent.errors import ModelFailed

FINGERPRINT = "fp_ollama"  # in each piece of an answer over `/v1`
HOW_TO_RAISE = (
    "To raise it, start Ollama with a larger OLLAMA_CONTEXT_LENGTH, such as 32768, or change `num_ctx` where the "
    "model's Modelfile sets it. Then restart Threadpad."
)
HIDDEN = "a proxy hides its /api/ or its /v1/models. Have those passed, or point OPENAI_BASE_URL at Ollama itself"
OVER_MESSAGES = "THREADPAD_MODEL_API=anthropic reaches it over /v1/messages. Unset that, and set OPENAI_BASE_URL"
_TOO_OLD = "it is older than 0.12.6. Upgrade it"
_OLDEST = (0, 12, 6)  # that refuses a prompt when told to
_ASKING_SECONDS, _LOADING_SECONDS = 5, 30
_OF_THE_WEIGHTS = ("family", "parameter_size", "quantization_level")


def is_ollamas(listed: list[dict[str, Any]]) -> bool:
    """It lists each model as [namespace/]name:tag, and owned by that namespace. So no other server need be asked."""

    def is_so(model: dict[str, Any]) -> bool:
        *_, namespace, name = ["library", *str(model.get("id")).split("/")]
        return ":" in name and model.get("owned_by") == namespace

    return bool(listed) and all(map(is_so, listed))


def may_be_ollama(config: ModelConfig) -> bool:
    """Ollama's hosted service is like any other: it is asked nothing of this."""
    return bool(config.base_url) and urlsplit(config.base_url or "").hostname != "ollama.com"


def cannot_be_checked(why: str) -> str:
    return (
        f"Ollama cuts a long prompt without saying so, and I cannot keep this one from it: {why}. "
        "Or else set THREADPAD_CONTEXT_TOKENS well below its window."
    )


class NoOllama:
    """What is known of Ollama where its own API is not in use."""

    def __init__(self) -> None:
        self.is_here = False  # and will refuse what does not fit
        self.obstacle = ""  # why the server, though it is Ollama, will not
        self.window: int | None = None  # as last seen
        self.may_go_unchecked = False  # the operator has set a budget, and so answers for it

    def refuse_for(self, obstacle: str) -> None:
        if obstacle and not self.may_go_unchecked:
            raise ModelFailed(cannot_be_checked(obstacle))

    async def measure(self, *, load: bool) -> None:
        """There is no window to learn."""


class Ollama(NoOllama):
    def __init__(self, config: ModelConfig, client: openai.AsyncOpenAI) -> None:
        super().__init__()
        self.url = (config.base_url or "").rstrip("/").removesuffix("/v1") + "/api"
        self._name = config.name
        self._client = client

    async def _get(self, path: str) -> Any:
        return await self._client.get(self.url + path, cast_to=object, options={"timeout": _ASKING_SECONDS})

    async def _post(self, path: str, **body: object) -> Any:
        return await self._client.post(self.url + path, cast_to=object, body={"model": self._name, **body})

    async def recognize(self, listed: list[dict[str, Any]]) -> None:
        """From the server's list of models. Raises what the SDK raises if it has gone down since."""
        if not is_ollamas(listed):
            self.is_here, self.obstacle, self.window = False, "", None
            return
        try:
            version = tuple(map(int, re.findall(r"\d+", (await self._get("/version"))["version"])[:3]))
            self.obstacle = _TOO_OLD if (0, 0, 0) < version < _OLDEST else ""  # one built from source says 0.0.0
        except (openai.APIConnectionError, openai.InternalServerError):
            raise
        except (openai.APIStatusError, LookupError, TypeError, ValueError):
            self.obstacle = HIDDEN
        self.is_here, self.window = not self.obstacle, None if self.obstacle else self.window

    async def measure(self, *, load: bool) -> None:
        """Only a model that is loaded has a window. If it cannot be learned now, the last one stands."""
        if not self.is_here:
            return
        with contextlib.suppress(openai.APIError, TimeoutError, AttributeError, LookupError, TypeError, ValueError):
            async with asyncio.timeout(_LOADING_SECONDS if load else _ASKING_SECONDS):
                if load:  # even if it is there, since another program may have loaded it with a window of its own
                    await self._post("/chat", messages=[])
                if (window := await self._of_the_loaded()) is None and load:  # as with OLLAMA_KEEP_ALIVE=0
                    await self._post("/chat", messages=[], keep_alive="2s")
                    window = await self._of_the_loaded()
                self.window = window or self.window

    async def _of_the_loaded(self) -> int | None:
        loaded, name = (await self._get("/ps"))["models"], self._name.lower()
        ours = [model for model in loaded if model["name"].lower() in (name, f"{name}:latest")]
        if loaded and not ours:  # models with the same weights are shown under the name of the first that was loaded
            details = (await self._post("/show"))["details"]
            ours = [model for model in loaded if all(model["details"][key] == details[key] for key in _OF_THE_WEIGHTS)]
        return min((int(model["context_length"]) for model in ours), default=None)
