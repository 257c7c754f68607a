"""A turn waits for the transcript of its asker's clip, or of the answer that resumes it, and for no other.

The wait is counted from the clip's own time, and the clip stays in the inbox meanwhile. So a restart neither loses it
nor begins the wait again.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

from agent.db.database import Reader
from bot.chat.records import Message, Speech
from bot.intake import deletions
from bot.store.inbox import Waiting
from bot.store.turns import OpenTurn

WAIT_SECONDS = 90.0
ASK_SECONDS = 4.0  # between two questions to the platform, whose event may never come
_LOOK_SECONDS = 0.25  # between two looks for that event


def _is_unheard(message: Message) -> bool:
    return any(file.speech == Speech.AWAITED for file in message.attachments)


def without_later_clips(rows: Sequence[Waiting]) -> list[Waiting]:
    """A clip that is sent during a turn joins it once it has a transcript, or else gets the next turn.

    Its sender's later requests stay behind it, since they may take back what it says.
    """
    taken, unheard = [], set()
    for row in rows:
        is_later = row.addressed and row.turn is None
        if is_later and _is_unheard(row.message):
            unheard.add(row.message.speaker_id)
        if not (is_later and row.message.speaker_id in unheard):
            taken.append(row)
    return taken


def is_waited_for(row: Waiting, rows: Sequence[Waiting], turn: OpenTurn | None) -> bool:
    if turn and row.message.id == turn.message.answer_id:
        return True
    if turn is None or row.message.speaker_id != turn.message.speaker_id:
        return False
    return any(each.id == turn.id for each in rows)


async def heard(message: Message, describe: Callable[[Message], Awaitable[Message]], reader: Reader) -> Message:
    """Described, once its clips have transcripts, the time is up, or it has been edited or deleted."""
    give_up_at = min(message.sent_at, time.time()) + WAIT_SECONDS
    while _is_unheard(described := await describe(message)) and time.time() < give_up_at:
        ask_at = min(time.time() + ASK_SECONDS, give_up_at)
        while time.time() < ask_at:
            await asyncio.sleep(_LOOK_SECONDS)
            if await deletions.is_overtaken(reader, message):
                return described
    return described
