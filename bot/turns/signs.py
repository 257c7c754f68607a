"""Taking a turn's signs of work off again: its marks, its status and a question's buttons.

No turn waits for that, and none is left.
"""

import asyncio
import contextlib
from collections.abc import Awaitable
from functools import partial

from agent.db.database import Database
from agent.db.fence import check_claim
from agent.errors import StorageError
from bot.background import report
from bot.chat.budget import Rank, ranked
from bot.chat.errors import NotYet, Rejected, Unavailable
from bot.chat.memo import ReplyMemo
from bot.chat.ports import Adapter
from bot.chat.retry import persist
from bot.store import approvals, inbox, loose_ends, questions, turns
from bot.store.inbox import AGENT
from bot.store.turns import OpenTurn
from bot.turns.questions import as_settled

_PATIENCE_SECONDS = 1.0


async def _if_it_can_be(call: Awaitable[object]) -> None:
    try:
        await call
    except Rejected:
        pass
    except (Unavailable, StorageError):
        raise
    except Exception as error:  # it would come back at every try
        report(error, "Taking off a sign")


class Signs:
    def __init__(self, adapter: Adapter, database: Database) -> None:
        self._adapter = adapter
        self._database = database

    async def take_off(self, turn: OpenTurn) -> list[str]:
        """What can be done at once. Returns the loose ends."""
        left = await inbox.marked(self._database, turn.thread, turn.id)
        with contextlib.suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while left:
                    await self._unmark(turn.thread, left[-1])
                    left.pop()
        return [*left, *[loose_ends.STATUS] * turn.memo.reply.has_status]

    async def _unmark(self, thread: str, message_id: str) -> None:
        await _if_it_can_be(self._adapter.mark(thread, message_id, waiting=False))

    async def _end_the_status(self, thread: str) -> None:
        turn = await turns.current(self._database, thread, AGENT)
        if turn and turn.memo.reply.has_status:
            raise NotYet("a later turn shows its own status", retry_after=1)
        waits = await approvals.pending(self._database, thread) is not None
        await _if_it_can_be(self._adapter.end_status(thread, waits=waits))

    async def _show_as_settled(self, thread: str, turn: int) -> None:
        if (wait := await questions.asked_by(self._database, thread, turn)) is None or wait.post is None:
            return
        if any(slot.id for slot in wait.post.slots):
            check = partial(check_claim, self._database)  # an edit leaves nothing new to save
            memo = ReplyMemo(f"{wait.asked.id}-{turn}-ping", wait.post, check, check)
            with contextlib.closing(self._adapter.reply(wait.asked, memo)) as reply:
                await _if_it_can_be(reply.finish(as_settled(wait)))
        async with self._database.transaction(thread) as tx:
            await questions.blank(tx, wait)

    async def tie_up(self, thread: str) -> None:
        while found := await loose_ends.first(self._database, thread):
            loose_end, message_id = found
            with ranked(Rank.ASKED):
                if message_id == loose_ends.STATUS:
                    await persist(partial(self._end_the_status, thread))
                elif turn := loose_ends.question_in(message_id):
                    await persist(partial(self._show_as_settled, thread, turn))
                else:
                    await persist(partial(self._unmark, thread, message_id))
            await loose_ends.drop(self._database, loose_end)
