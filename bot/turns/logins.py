"""A turn that needs its asker's own login. It ends, and a later one takes up its calls once they are in."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent.db.database import Database
from agent.errors import Refused
from agent.events import Proposal
from bot.chat.answer import Answer, LoginWait
from bot.chat.markdown import plain
from bot.chat.records import Message
from bot.intake.connecting import ONLY_MEMBERS, Connecting
from bot.intake.leavers import Leavers
from bot.store import questions
from bot.store.questions import CLOSED, Wait
from bot.store.turns import OpenTurn

MOVED_ON = "Your earlier request no longer waits for a login. Ask again if you still want it."


@dataclass(frozen=True)
class AtTheStart:
    has_access: bool = True
    connected: Sequence[str] = ()
    has_moved_on: bool = False  # from a request that waited for a login


def _replaces(message: Message, wait: Wait) -> bool:
    """Their new words may take the request back, and it must not go on days later. A colleague's end nothing."""
    is_a_request = message.is_in_chat and message.is_a_persons_own and not message.resumes
    is_theirs = message.speaker_id == wait.person and wait.asked.is_a_persons_own
    return is_a_request and is_theirs and message.sent_at > wait.asked.sent_at


class TurnLogins:
    def __init__(self, database: Database, connecting: Connecting, leavers: Leavers | None) -> None:
        self._database = database
        self._connecting = connecting
        self._leavers = leavers

    async def before(self, turn: OpenTurn) -> AtTheStart:
        if not (self._connecting.is_in_use and self._leavers):
            return AtTheStart()
        asked = turn.message
        has_access = not asked.is_unattended or await self._leavers.has_access(asked.speaker_id)
        ended = [wait for wait in await questions.for_logins(self._database, turn.thread) if _replaces(asked, wait)]
        for wait in ended:
            async with self._database.transaction(turn.thread) as tx:
                await questions.settle(tx, wait, CLOSED)
        return AtTheStart(has_access, await self._connecting.connected(asked.speaker_id), bool(ended))

    async def asking(self, turn: OpenTurn, proposals: Sequence[Proposal], start: AtTheStart) -> Answer | None:
        """For one server at a time. A question goes first, and an approval comes afterwards."""
        server = next((call.question.login for call in proposals if call.question.login), "")
        if not server or any(call.question.text for call in proposals):
            return None
        calls = [call for call in proposals if call.question.login == server]
        needs = f"This needs your own login to {plain(server)}. {plain(calls[0].question.why)}".strip()
        if not start.has_access:
            return Answer(f"{needs} {ONLY_MEMBERS}", failed=True)
        try:
            sent, ping = await self._connecting.send_link(turn.message.speaker_id, server), ""
        except Refused as refusal:
            sent, ping = str(refusal), "this needs your login, and no link has reached you."
        turn.memo.first_login = "" if server in start.connected else server
        spelled = self._connecting.spelled
        rest = f"I will go on here once you are in. {spelled(f'connect {server}')} gives a new link"
        return Answer(
            f"{needs} {sent} {rest}, and {spelled('stop')} ends the wait.",
            login=LoginWait(server, tuple(call.id for call in calls)),
            ping=ping,
        )

    async def after(self, turn: OpenTurn) -> None:
        """With an earlier link, they may have logged in before the wait was stored."""
        person, server = turn.message.speaker_id, turn.memo.first_login
        if server and server in await self._connecting.connected(person):
            await self._connecting.resume(person, server)
