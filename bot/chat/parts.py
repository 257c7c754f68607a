"""A reply as a row of messages that are posted and then edited, each posted exactly once.

The memo notes that a post is about to be made, and then its id. A note without an id means that
the answer was lost or the process died, so the thread is searched before posting again.
"""

import asyncio
import contextlib
import time
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from bot.chat.budget import Rank, rank, ranked
from bot.chat.errors import Rejected, Unavailable
from bot.chat.memo import ReplyMemo, Slot
from bot.chat.records import Draft
from bot.chat.split import split, with_fence_closed

_INLINE_CHARS = 12_000
_SHARE_OF_TIME = 0.1  # that the parsing of progress may take, its wait for other replies included
_PARSER = ThreadPoolExecutor(1)  # each further thread would slow the event loop down


class Gone(Rejected):
    """Somebody deleted the message."""


@dataclass(frozen=True)
class Part:
    number: int
    draft: Draft  # only the last part has more than text
    complete: bool  # nothing will be added to it


class PartedReply(ABC):
    limit: int
    least_interval: float

    def __init__(self, memo: ReplyMemo) -> None:
        self._memo = memo
        self._progress = memo.progress
        self._slots = memo.progress.slots
        self._shown: dict[int, Part] = {}
        self.interval = self.least_interval

    @abstractmethod
    def _written(self, draft: Draft) -> str:
        """The draft's whole text, as this platform is to get it."""

    @abstractmethod
    def _afford(self, part: Part, *, is_new: bool) -> None:
        """Raises NotYet if the budget has no room for this progress, and for the call that would then end it."""

    @abstractmethod
    async def _post(self, part: Part) -> str: ...

    @abstractmethod
    async def _edit(self, message_id: str, part: Part) -> None: ...

    @abstractmethod
    async def _delete(self, message_id: str) -> None: ...

    @abstractmethod
    async def _find(self, number: int, since: float) -> str | None: ...

    async def _texts(self, draft: Draft) -> list[str]:
        """A long answer is parsed off the event loop, and shown the less often the longer that takes."""

        def parse() -> list[str]:
            return split(self._written(draft), self.limit)

        if len(draft.text) <= _INLINE_CHARS:
            return parse()
        began = time.monotonic()
        texts = await asyncio.get_running_loop().run_in_executor(_PARSER, parse)
        self.interval = max(self.least_interval, (time.monotonic() - began) / _SHARE_OF_TIME)
        return texts

    async def _put(self, draft: Draft, *, final: bool) -> list[str]:
        """Make the thread show `draft`. Returns the ids of its messages."""
        with contextlib.nullcontext() if final else ranked(Rank.PROGRESS):
            return await self._put_texts(await self._texts(draft), draft, final=final)

    def _kept_to_the_thread(self, draft: Draft) -> Draft:
        """Once the channel has refused a report, its thread says why."""
        if not (why := self._progress.why_not_in_channel):
            return draft
        text = f"{with_fence_closed(draft.text)}\n\nThis could not be shown in the channel: {why}.".lstrip("\n")
        return replace(draft, text=text, in_channel=False)

    async def _put_texts(self, texts: list[str], draft: Draft, *, final: bool) -> list[str]:
        for number, text in enumerate(texts):
            last = number == len(texts) - 1
            part = Part(
                number,
                replace(draft, text=text) if last else Draft(text, in_channel=draft.in_channel),
                final or not last,
            )
            if self._shown.get(number) != part:
                self._shown.pop(number, None)
                await self._put_part(part)
                self._shown[number] = part
        while final and len(self._slots) > len(texts):  # left by a longer answer that was taken back
            if extra := await self._located(len(self._slots) - 1):
                await self._delete(extra)
            self._slots.pop()
        return [str(slot.id) for slot in self._slots[: len(texts)]]

    async def _located(self, number: int) -> str | None:
        slot = self._slots[number]
        if not slot.id and slot.tried_at:
            slot.id = await self._find(number, slot.tried_at)
        return slot.id

    async def _put_part(self, part: Part) -> None:
        if rank() == Rank.PROGRESS:
            self._afford(part, is_new=not any(slot.id or slot.tried_at for slot in self._slots[part.number :][:1]))
        if part.number == len(self._slots):
            self._slots.append(Slot())
        slot = self._slots[part.number]
        if message_id := await self._located(part.number):
            try:
                return await self._edit(message_id, part)
            except Gone:
                if part.draft.only_edits:
                    return None
                slot.id = None
                await self._located(part.number)  # fails if the whole thread is gone
        earlier = slot.tried_at
        slot.tried_at = earlier or time.time()
        await self._memo.save()
        try:
            slot.id = await self._post(part)
        except Unavailable as error:
            if not error.unsure:
                slot.tried_at = earlier
            raise
        await self._memo.save()
