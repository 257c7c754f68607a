"""The client of `/v1/embeddings`."""

import asyncio
import math
import time
import zlib
from collections.abc import Sequence

import openai

from agent.config import EmbeddingConfig
from agent.errors import Refused

QUERY_SECONDS = 3.0
REST_SECONDS = 20.0  # for which no search waits again for a server that was too slow
_MOST_CHARS, _FEWEST_CHARS = 2500, 200


class _TooMuch(Refused):
    """The server has refused these texts, and may take fewer or shorter ones."""


class Embeddings:
    def __init__(self, config: EmbeddingConfig) -> None:
        self.model = zlib.crc32(config.name.encode())
        self._name = config.name
        self._client = openai.AsyncOpenAI(
            base_url=config.base_url, api_key=config.api_key or "none", max_retries=0, timeout=120
        )
        self._rests_until = 0.0

    async def close(self) -> None:
        await self._client.close()

    async def ask(self, texts: Sequence[str]) -> list[list[float]]:
        """One request. Its errors quote nothing of the server's, which may repeat a text or the key."""
        try:
            answer = await self._client.embeddings.create(model=self._name, input=[*texts], encoding_format="float")
            found = [item.embedding for item in sorted(answer.data, key=lambda item: item.index or 0)]
            is_sound = len(found) == len(texts) and all(vector and math.isfinite(sum(vector)) for vector in found)
        except openai.APIStatusError as error:
            kind = _TooMuch if error.status_code in (400, 413, 422, 500) else Refused  # llama.cpp says 500
            raise kind(f"The embedding server answered HTTP {error.status_code}.") from None
        except openai.APIError:
            raise Refused("The embedding server cannot be reached.") from None
        except (AttributeError, TypeError, ValueError):
            is_sound = False
        if not is_sound:
            raise Refused("The embedding server's answer holds no vectors.")
        self._rests_until = 0.0
        return found

    async def of_texts(self, texts: Sequence[str]) -> list[list[float] | None]:
        texts = [text[:_MOST_CHARS].strip() or "-" for text in texts]
        try:
            return [*await self.ask(texts)] if texts else []
        except _TooMuch:
            await self.ask(["hello"])  # if that fails too, the fault is not in the texts
        if len(texts) > 1:
            return [*await self.of_texts(texts[: len(texts) // 2]), *await self.of_texts(texts[len(texts) // 2 :])]
        return await self.of_texts([texts[0][: len(texts[0]) // 2]]) if len(texts[0]) > _FEWEST_CHARS else [None]

    async def of_a_query(self, query: str) -> list[float] | None:
        if time.monotonic() < self._rests_until:
            return None
        try:
            async with asyncio.timeout(QUERY_SECONDS):
                return (await self.ask([query[:_MOST_CHARS]]))[0]
        except TimeoutError:
            self._rests_until = time.monotonic() + REST_SECONDS
        except Refused:
            pass
        return None
