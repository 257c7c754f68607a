"""Makes a thread agree with what the platform shows of it, by way of ordinary messages, edits and deletions.

Each step may be made twice, and by two readers at once.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from agent.store.stores import Stores
from agent.store.transcript import SPOKEN, Entry, Kind
from agent.text import paths
from bot.background import Background
from bot.chat.history import Deed
from bot.chat.ports import Adapter
from bot.chat.records import Message, Origin, Sender
from bot.intake import answered
from bot.intake.intake import Intake
from bot.intake.receipts import Notice, notices, purged_paths
from bot.intake.workers import GetWorkers
from bot.store import erasure, inbox, turns
from bot.store.inbox import AGENT, past
from bot.store.inbox.past import Heard
from bot.store.scrubber import Scrubber
from bot.store.threads import Thread

_BATCH = 200
PAST_IS_HIDDEN = "I have left this thread's earlier messages unread, since somebody here lacks Read Message History."

# Given the notice with its command's id, one path, and whether the file was the channel's.
PurgeAgain = Callable[[Message, str, bool], Awaitable[None]]


class Reconciler:
    def __init__(
        self,
        adapter: Adapter,
        stores: Stores,
        intake: Intake,
        scrubber: Scrubber,
        workers: GetWorkers,
        purge_again: PurgeAgain,
    ) -> None:
        self._adapter = adapter
        self._stores = stores
        self._database = stores.database
        self._intake = intake
        self._scrubber = scrubber
        self._workers = workers
        self._purge_again = purge_again
        self._unclaimed = Background()  # an erasure ends each of the thread's claims, its reader's too

    async def reconcile(self, thread: Thread, answer_from: float, tell: Callable[[str], None]) -> None:
        """Raises Unavailable or Rejected if the thread cannot be read."""
        key = thread.key
        # Before the read, so that nothing that arrives during it seems to be missing.
        heard = await past.heard(self._database, key)
        entries = {e.message_id: e for e in await self._stores.transcript.since(key, 0) if e.kind in SPOKEN}
        held = {name: "" for name, row in heard.items() if row.lane == AGENT and not row.is_deleted}
        held |= {name: entry.link for name, entry in entries.items()}
        since = self._intake.listening_since  # what came later is too new for a history, and its deletion is heard
        held = {name: link for name, link in held.items() if (heard.get(name) or entries[name]).sent_at < since}
        history = await self._adapter.reread(key, thread.parent or thread.channel, held)
        if history.is_gone:
            return await self._apart(self._erase(key, None, answer_from))

        found = list(notices(history))
        own_purges = await self._purge_the_channels(key, [notice for notice in found if notice.deed == Deed.PURGED])
        if notice := await self._not_carried_out(key, found):
            went_on = any(e.kind == Kind.REPLY and e.sent_at > notice.reply.sent_at for e in entries.values())
            if not (went_on or thread.joined_at > notice.reply.sent_at):
                return await self._apart(self._erase(key, notice, answer_from))
            earlier = {name for name, said in (entries | heard).items() if said.sent_at <= notice.reply.sent_at}
            await self._store([Message.deletion(key, name) for name in earlier], answer_from)
            await erasure.note_earlier(self._database, key, notice.reply.sent_at)
        news = [said for m in history.messages if (said := _as_news(m, thread, heard.get(m.id), entries.get(m.id)))]
        await self._store([*news, *(Message.deletion(key, name) for name in history.deleted)], answer_from)
        has_a_past = any(said.sent_at < thread.joined_at for said in news)
        if has_a_past and not await self._adapter.directory.shows_its_past(thread.channel):  # the intake drops it
            tell(PAST_IS_HIDDEN)
        for purge, names in own_purges:
            await self._purge(thread, purge, names)
        if await answered.pass_over(self._stores, thread, history):
            for lane in await inbox.lanes_with_news(self._database, key):
                self._workers().wake(key, lane)

    async def _store(self, messages: Sequence[Message], answer_from: float) -> None:
        for start in range(0, len(messages), _BATCH):
            await self._intake.receive_missed(messages[start : start + _BATCH], answer_from)

    async def _not_carried_out(self, key: str, found: Sequence[Notice]) -> Notice | None:
        """The last erasure, unless the database knows of it."""
        erased = await erasure.find_erased(self._database, key)
        known_until = erased.heard + 0.001 if erased else 0  # a receipt's time is rounded
        return next((n for n in reversed(found) if n.deed == Deed.ERASED and n.asked_at > known_until), None)

    async def _apart(self, work: Awaitable[None]) -> None:
        async def attempt() -> Exception | None:
            try:
                await work
            except Exception as error:
                return error
            return None

        if error := await asyncio.shield(self._unclaimed.spawn(attempt())):
            raise error

    async def _erase(self, key: str, notice: Notice | None, answer_from: float) -> None:
        """What was said after the notice starts the thread afresh."""
        at = notice.reply.sent_at if notice else None
        if await erasure.forget_at_once(self._stores, key, at):
            self._workers().wake(key, turns.ENDING)
            await self._scrubber.scrub(0)
            if at:
                try:
                    await self._store(await self._adapter.history(key, at), answer_from)
                except Exception:
                    self._intake.on_gap()
                    raise
        if notice is None:
            await self._scrubber.forget_if_joined(key)  # for the files of a thread that was a channel of its own

    async def _purge_the_channels(self, key: str, purges: Sequence[Notice]) -> list[tuple[Notice, list[str]]]:
        """First, since its files outlast an erasure of the thread. Returns the other purges, with their paths."""
        others = []
        for notice in purges:
            names, is_the_channels = purged_paths((await self._adapter.describe(notice.reply)).text)
            if is_the_channels:
                await self._again(key, notice, names, replace(notice.reply, sent_at=notice.asked_at), True)
            elif names:
                others.append((notice, names))
        return others

    async def _again(self, key: str, notice: Notice, names: list[str], said: Message, is_the_channels: bool) -> None:
        for path in names:
            if path not in await self._stores.transcript.purged_by(key, notice.command):
                await self._purge_again(replace(said, id=notice.command, speaker="Threadpad"), path, is_the_channels)

    async def _purge(self, thread: Thread, notice: Notice, names: list[str]) -> None:
        """The file also goes from the messages before the notice that have yet to be recorded, which would fetch it."""
        if notice.asked_at < thread.joined_at and thread.behind_since:  # it was for what an erasure has taken
            return
        async with self._database.transaction(thread.key) as tx:
            for row in await inbox.unrecorded(tx, thread.key):
                said = row.message
                kept = tuple(file for file in said.attachments if paths.upload_path(file.name) not in names)
                if said.sent_at <= notice.asked_at and kept != said.attachments:
                    await inbox.replace_payload(tx, row.id, replace(said, attachments=kept))
        await self._again(thread.key, notice, names, notice.reply, False)

    async def close(self) -> None:
        await self._unclaimed.close()


def _as_news(message: Message, thread: Thread, heard: Heard | None, entry: Entry | None) -> Message | None:
    """None if the intake has had it as it is now."""
    if heard is None:
        return message if max(message.sent_at, message.edited_at) > (thread.behind_since or 0) else None
    if entry and len(message.attachments) < len(entry.attached):
        return replace(message, origin=Origin.EDIT)
    return message if message.edited_at > heard.edited_at and message.sender != Sender.SELF else None
