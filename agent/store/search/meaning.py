"""Gives passages their vectors, in the background: what is new first, and then all that was there before.

Nothing is queued. A passage is due for as long as it has no vector of this model, so a restart loses none.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from agent.db.database import Database
from agent.db.words import THREAD_SHIFT
from agent.errors import Refused, StorageError
from agent.store.search import vectors
from agent.store.search.index import Index, Passage

log = logging.getLogger(__name__)

BATCH = 64
RETRY_SECONDS = 15.0
_SWEPT_AT_ONCE = 2000  # passages that one query looks over
_SWEEP_SECONDS = 3600  # for what another process has left
_SETTLE_SECONDS = 0.5  # for the transaction that added a passage
_TOP = (1 << 63) - 1

Texts = Callable[[Sequence[Passage]], Awaitable[dict[int, str]]]


class Embedder(Protocol):
    @property
    def model(self) -> int:
        """Tells its vectors from another model's."""

    async def of_texts(self, texts: Sequence[str]) -> list[list[float] | None]:
        """None for one that the server will not take. Raises Refused while it takes none."""

    async def of_a_query(self, query: str) -> list[float] | None:
        """None if the server does not answer in time."""


class Embedding:
    def __init__(self, database: Database, index: Index, texts: Texts, embedder: Embedder) -> None:
        self._database = database
        self._index = index
        self._texts = texts
        self._embedder = embedder
        self._touched: set[int] = set()
        self._news = asyncio.Event()
        index.on_added = self._touch

    def _touch(self, thread: int) -> None:
        self._touched.add(thread)
        self._news.set()

    async def _embed(self, passages: list[Passage]) -> None:
        """What was edited or deleted while the server worked is not stored."""
        from agent.store.search.likeness import packed

        texts = await self._texts(passages)
        made = dict(zip(texts, await self._embedder.of_texts([*texts.values()]), strict=True))
        now = await self._texts(passages)
        for thread in dict.fromkeys(passage.thread for passage in passages):
            ours = [p for p in passages if p.thread == thread and p.id in made and now.get(p.id) == texts[p.id]]
            async with self._database.transaction(thread) as tx:
                still = set(ours).intersection(await self._index.numbered([p.id for p in ours], tx))
                records = {p.id: packed(p.id, vector) if (vector := made[p.id]) else None for p in still}
                await vectors.put(tx, self._embedder.model, records)

    async def _between(self, below: int, above: int) -> None:
        while passages := await self._index.without_vectors(self._embedder.model, below, above, BATCH):
            await self._embed(passages)
            below = passages[-1].id

    async def _of_the_touched(self) -> None:
        if touched := sorted(self._touched):
            await asyncio.sleep(_SETTLE_SECONDS)
        for thread in touched:
            self._touched.discard(thread)
            await self._between((thread + 1) << THREAD_SHIFT, thread << THREAD_SHIFT)

    async def _sweep(self) -> None:
        async with self._database.exclusively("embedding") as is_ours:
            below = _TOP if is_ours else 0
            while below:
                await self._of_the_touched()
                lowest = await self._index.id_below(below, _SWEPT_AT_ONCE)
                await self._between(below, lowest - 1)
                below = lowest

    async def run(self) -> None:
        swept_at, is_down = None, False
        while True:
            self._news.clear()
            try:
                if swept_at is None or time.monotonic() - swept_at > _SWEEP_SECONDS:
                    await self._sweep()
                    swept_at = time.monotonic()
                await self._of_the_touched()
            except (Refused, StorageError) as error:
                if not is_down:
                    log.warning("Nothing can be embedded just now, so search goes by words. %s", error)
                swept_at, is_down = None, True
                await asyncio.sleep(RETRY_SECONDS)
                continue
            is_down = False
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _SWEEP_SECONDS)
