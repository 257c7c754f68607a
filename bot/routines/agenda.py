"""What one turn can have done later: follow-ups, routines, watches and mentions."""

import difflib
import re
import time
from collections.abc import Sequence
from dataclasses import replace

from agent.errors import Refused
from agent.events import Planned
from agent.store.stores import Stores
from agent.store.transcript import Entry
from bot.chat.errors import Rejected, Unavailable
from bot.chat.places import Directory, Member, Where
from bot.chat.ports import Adapter
from bot.chat.records import Message, Origin, Sender
from bot.routines import nearby
from bot.routines.timers import Timers
from bot.store import followups, loose_ends, questions
from bot.store.followups import FollowUpKind
from bot.store.turns import OpenTurn

MOST_WAITING = 10  # in a thread
LONGEST_CHAIN = 5  # of follow-ups that schedule follow-ups, with nobody asking
MOST_NOTIFIED = 5
_MOST_NAMED = 10
_ONLY_A_PERSON = "Only a person's own request can set a routine or a watch. Suggest it to them."
_MENTION = re.compile(r"<@!?(\w+)(\|[^>]*)?>")


def _label(member: Member) -> str:
    first, *others = dict.fromkeys(member.names)
    return f"{first} ({', '.join(others)})" if others else first


def _one_of(members: Sequence[Member], name: str) -> Member:
    """By a whole name, or else by a word of one."""
    wanted = name.strip().removeprefix("@").casefold()
    whole = [
        member for member in members if wanted in map(str.casefold, member.names) or member.id.casefold() == wanted
    ]
    found = whole or [member for member in members if wanted in " ".join(member.names).casefold().split()]
    if len(found) == 1:
        return found[0]
    if found:
        labels = "; ".join(f"{_label(member)}, id {member.id}" for member in found[:_MOST_NAMED])
        raise Refused(f"{name} could be several people, so nobody is mentioned. Ask which: {labels}.")
    by_name = {known.casefold(): member for member in members for known in member.names}
    near = [by_name[known] for known in difflib.get_close_matches(wanted, by_name, _MOST_NAMED)] or members[
        :_MOST_NAMED
    ]
    labels = "; ".join(dict.fromkeys(map(_label, near))) or "none that I can find"
    raise Refused(f"No person in this channel is called {name}, so nobody is mentioned. Candidates: {labels}.")


async def people_named(directory: Directory, stores: Stores, asked: Message, names: Sequence[str]) -> list[Member]:
    """Among those who can see the thread. Raises Refused unless each name is one person's."""
    names = [mention[1] if (mention := _MENTION.fullmatch(name.strip())) else name for name in names]
    try:
        members = await directory.members(asked.channel, names, await stores.transcript.speakers(asked.thread))
    except (Rejected, Unavailable) as error:
        raise Refused(f"This channel's members cannot be listed just now: {error}.") from None
    return [_one_of(members, name) for name in names]


class TurnAgenda:
    def __init__(self, adapter: Adapter, stores: Stores, timers: Timers, turn: OpenTurn, asked: Message) -> None:
        self._adapter = adapter
        self._directory = adapter.directory
        self._stores = stores
        self._database = stores.database
        self._timers = timers
        self._turn = turn
        self._asked = asked

    async def app_named(self, name: str) -> tuple[str, list[str]]:
        if self._asked.direct:
            raise Refused("A watch needs a channel in which an app posts.")
        try:
            posts = await self._directory.read(Where(self._asked.channel), 0, time.time() + 1, with_replies=False)
        except (Rejected, Unavailable) as error:
            raise Refused(f"This channel cannot be read just now: {error}.") from None
        tops = [thread[0] for thread in reversed(posts.threads) if thread]
        named = [post for post in tops if post.speaker.casefold() == name.casefold()]
        ids = {post.speaker_id for post in named if post.sender == Sender.BOT}
        if named and not ids:
            raise Refused(f"{name} is a person, or me. Only another app or bot can be watched.")
        if len(ids) > 1:
            raise Refused(f"{len(ids)} different apps post here as {name}. One of them must be renamed first.")
        apps = dict.fromkeys(post.speaker[:80] for post in tops if post.sender == Sender.BOT)
        return next(iter(ids), ""), list(apps)[:_MOST_NAMED]

    async def _require_the_channel(self, asked: Message) -> None:
        try:
            why = await self._adapter.why_not_in_channel(asked)
        except (Rejected, Unavailable) as error:
            raise Refused(f"This channel cannot be looked up just now, so nothing was set: {error}.") from None
        if why:
            raise Refused(
                f"Nothing was set, since it could not show in the channel: {why}. "
                "Say so. Without in_channel, it reports in this thread."
            )

    def _request(self) -> Message:
        """The words with which its owner has answered a run are a request of their own."""
        asked = self._asked
        if asked.answer_id and not (asked.answerers or asked.answer_id.startswith(questions.CLICK)):
            return replace(asked, id=asked.answer_id, origin=Origin.POST, run_of=None, is_for_a_watch=False)
        return asked

    def refuse_in_a_run(self) -> None:
        if self._request().run_of:
            raise Refused(_ONLY_A_PERSON)

    async def add(self, planned: Planned, cause: str, by: Entry | None = None) -> int:
        asked = self._request()
        if by:
            asked = replace(asked, id=by.message_id, speaker_id=by.speaker_id, speaker=by.speaker, zone=by.zone)
        if (asked.is_unattended or asked.run_of) and (planned.rule or planned.source):
            raise Refused(_ONLY_A_PERSON)
        if asked.chain >= LONGEST_CHAIN:
            raise Refused(f"{LONGEST_CHAIN} follow-ups in a row is the limit. Ask whether more are wanted.")
        if asked.direct:  # which has no channel around it
            planned = replace(planned, in_channel=False)
        if planned.in_channel and await followups.caused_by(self._database, asked.thread, cause) is None:
            await self._require_the_channel(asked)
        async with self._database.transaction(asked.thread) as tx:
            if (number := await followups.caused_by(tx, asked.thread, cause)) is None:
                if len(await followups.waiting(tx, asked.thread)) >= MOST_WAITING:
                    raise Refused(f"This thread has its limit of {MOST_WAITING} follow-ups. People can !cancel one.")
                for watch in await followups.watches_of(tx, asked.channel) if planned.source else ():
                    if watch.source.casefold() == planned.source.casefold():
                        raise Refused(f"{watch.source} is watched here already. !routines shows that, and can end it.")
                number = (await followups.add(tx, asked, planned, self._turn.id, cause)).number
        if not planned.source:
            self._timers.wake_for(asked.thread, planned.due_at)
        return number

    async def remarks_on(self, number: int) -> list[str]:
        if (item := await followups.get(self._database, (self._turn.thread, number))) is None:
            return []
        remarks = ["It reports in this thread and in the channel."] if item.in_channel else []
        if item.kind != FollowUpKind.ROUTINE:
            return remarks
        if not (item.in_channel or self._asked.direct):
            remarks.append("It reports only in this thread.")
        standing = await followups.waiting(self._database, item.thread)
        standing += await nearby.in_other_threads(self._database, self._directory, self._asked)
        return remarks + nearby.duplicates(item, standing)

    async def end(self, number: int) -> str:
        item = await followups.get(self._database, (self._turn.thread, number)) if 0 < number < 1 << 31 else None
        if item is None:
            raise Refused(f"Nothing in this thread has the number {number}. One from elsewhere is ended in !routines.")
        await followups.close(self._database, *item.key)
        for wait in await questions.close_those_of(self._database, item.key):
            self._timers.wake(wait.asked.thread, loose_ends.LANE)
        return item.name

    async def notify(self, people: Sequence[str], note: str) -> list[str]:
        too_many = Refused(f"One reply can mention {MOST_NOTIFIED} people, so nobody more is mentioned.")
        if len(people) > MOST_NOTIFIED:
            raise too_many
        found = await people_named(self._directory, self._stores, self._asked, people)
        to_notify = self._turn.memo.to_notify | {member.id: (member.names[0], note) for member in found}
        if len(to_notify) > MOST_NOTIFIED:
            raise too_many
        self._turn.memo.to_notify = to_notify
        await self._turn.save_memo()
        return [member.names[0] for member in found]
