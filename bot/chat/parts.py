"""A reply as a row of messages that are posted and then edited, each posted exactly once.

The memo notes that a post is about to be made, and then its id. A note without an id means that
the answer was lost or the process died, so the thread is searched before posting again.
"""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from bot.chat.errors import Rejected, Unavailable
from bot.chat.memo import ReplyMemo, Slot
from bot.chat.records import Draft
from bot.chat.split import split


class Gone(Rejected):
    """Somebody deleted the message."""


@dataclass(frozen=True)
class Part:
    number: int
    draft: Draft  # only the last part has more than text
    complete: bool  # nothing will be added to it


class PartedReply(ABC):
    limit: int

    def __init__(self, memo: ReplyMemo) -> None:
        self._memo = memo
        self._progress = memo.progress
        self._slots = memo.progress.slots
        self._shown: dict[int, Part] = {}

    @abstractmethod
    async def _post(self, part: Part, *, urgent: bool) -> str: ...

    @abstractmethod
    async def _edit(self, message_id: str, part: Part, *, urgent: bool) -> None: ...

    @abstractmethod
    async def _delete(self, message_id: str) -> None: ...

    @abstractmethod
    async def _find(self, number: int, since: float, *, urgent: bool) -> str | None: ...

    async def _put(self, draft: Draft, *, final: bool) -> list[str]:
        """Make the thread show `draft`. Returns the ids of its messages."""
        texts = split(draft.text, self.limit)
        for number, text in enumerate(texts):
            last = number == len(texts) - 1
            part = Part(number, replace(draft, text=text) if last else Draft(text), final or not last)
            if self._shown.get(number) != part:
                self._shown.pop(number, None)
                await self._put_part(part, urgent=final)
                self._shown[number] = part
        while final and len(self._slots) > len(texts):  # left by a longer answer that was taken back
            if extra := await self._located(len(self._slots) - 1, urgent=True):
                await self._delete(extra)
            self._slots.pop()
        return [str(slot.id) for slot in self._slots[: len(texts)]]

    async def _located(self, number: int, *, urgent: bool) -> str | None:
        slot = self._slots[number]
        if not slot.id and slot.tried_at:
            slot.id = await self._find(number, slot.tried_at, urgent=urgent)
        return slot.id

    async def _put_part(self, part: Part, *, urgent: bool) -> None:
        if part.number == len(self._slots):
            self._slots.append(Slot())
        slot = self._slots[part.number]
        if message_id := await self._located(part.number, urgent=urgent):
            try:
                return await self._edit(message_id, part, urgent=urgent)
            except Gone:
                slot.id = None
                await self._located(part.number, urgent=urgent)  # fails if the whole thread is gone
        earlier = slot.tried_at
        slot.tried_at = earlier or time.time()
        await self._memo.save()
        try:
            slot.id = await self._post(part, urgent=urgent)
        except Unavailable as error:
            if not error.unsure:
                slot.tried_at = earlier
            raise
        await self._memo.save()
