"""What is deleted in chat, or purged, is out of reach after one small transaction. The thread's worker does the rest.

That transaction leaves a deletion in the inbox, which is only marked as done once the window is clean and the bytes
are free. So a crash at any point loses nothing of the work.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from agent.db.database import Reader, Transaction
from agent.db.fence import unclaimed
from agent.store import addresses, notes, purge, reports, traces, transcript, uploads
from agent.store.files import removing, rows
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind, purge_id
from agent.store.versions import Act, Version
from agent.text import paths
from bot.chat.markdown import code
from bot.chat.records import Message, Origin
from bot.intake import awaited
from bot.intake.workers import GetWorkers
from bot.store import approvals, followups, inbox, questions, threads, turns
from bot.store.followups import FollowUp
from bot.store.inbox import AGENT, Waiting
from bot.store.questions import Awaited
from bot.store.scrubber import Scrubber

# They begin the ids of deletions that stand for no message of the agent's lane.
_PURGE, _EDIT, _COMMAND = "purge:", "edit:", "command:"
_MOST_NAMED = 20


async def delete(tx: Transaction, stores: Stores, deletion: Message) -> int | None:
    """Returns the turn that must stop for it, if any."""
    await awaited.withdraw(tx, stores, deletion)
    thread, seen = deletion.thread, await inbox.seen(tx, deletion)
    row = await inbox.delete(tx, _of_a_command(deletion) if seen and seen.lane != AGENT else deletion)
    if row is None:
        return None
    await notes.drop(tx, thread, deletion.id)
    turn = None if seen else await turns.of_a_part(tx, deletion)
    message_id = (await transcript.reply_of(tx, thread, turn) if turn else None) or deletion.id
    going, is_the_last_request = await uploads.going_with(tx, thread, message_id), False
    if gone := await stores.transcript.remove(tx, thread, message_id):
        await purge.withhold_the_brief(tx, stores, thread, gone.sent_at)
        await stores.trail.take_words_back(tx, thread, gone.sent_at, gone.turn or _first_to_see(seen, row))
        going += await rows.of_paths(tx, thread, [paths.pasted_path(gone.number)])
        if gone.kind == Kind.REPLY:
            going += await reports.take_back(tx, stores, thread, gone)
        elif gone.kind == Kind.REQUEST:
            after = await transcript.following(tx, thread, gone.number)
            work = _up_to_another_request(after)
            is_the_last_request = len(work) == len(after)
            going += await _drop_the_work(tx, stores, thread, gone, work)
    going += await _give_up_its_turn(tx, deletion, is_the_last_request=is_the_last_request)
    await _remove_quietly(tx, stores, thread, going, gone.number if gone else 0)
    for item in await _asked_for_by(tx, thread, {deletion.id}):
        await _end(tx, item)
        for run in [run for place, run in await inbox.runs_of(tx, *item.key) if place == thread][:1]:
            await delete(tx, stores, Message.deletion(thread, run))  # only the newest can be waiting, or under way
    return row if await turns.withdraw(tx, thread, row) else None


def _first_to_see(seen: inbox.Seen | None, row: int) -> int:
    """By the order of arrival, since the platform's clock is not ours. A turn has the id of its request's row."""
    return seen.turn if seen and seen.turn and seen.turn > 0 else row


async def _asked_for_by(reader: Reader, thread: str, messages: set[str]) -> list[FollowUp]:
    return [item for item in await followups.with_a_note(reader, thread) if item.asked.id in messages]


async def _end(tx: Transaction, item: FollowUp) -> None:
    if not item.has_ended:
        text = f"{item.name} has ended, since the message that asked for it was deleted."
        await turns.announce(tx, item.asked.standing_in(Origin.TIMER, f"unasked:{item.number}", text))
        await followups.close_within(tx, item.key)


def _of_a_command(deletion: Message) -> Message:
    """A command keeps its own row, and still runs."""
    return replace(deletion, id=_COMMAND + deletion.id)


async def is_overtaken(reader: Reader, message: Message) -> bool:
    """Whether it has been edited or deleted since it was read from the inbox."""
    if (seen := await inbox.seen(reader, message)) is None:
        return False
    if seen.lane == AGENT:
        return seen.edited_at > message.edited_at
    return await inbox.seen(reader, _of_a_command(message)) is not None


def _up_to_another_request(entries: Sequence[Entry]) -> Sequence[Entry]:
    """An approval is none, since it only carries on the work. Its call is on the record before it is."""
    carries_on = False
    for place, entry in enumerate(entries):
        if entry.kind == Kind.REQUEST and not carries_on:
            return entries[:place]
        carries_on = entry.kind == Kind.TOOL and (carries_on or entry.is_an_approval)
    return entries


async def _drop_the_work(
    tx: Transaction, stores: Stores, thread: str, request: Entry, work: Sequence[Entry]
) -> list[Version]:
    """The results of its calls may quote it or its files. Returns the files that the turns of its approvals kept.

    What an approved call was given stays, as the only account of what was done outside.
    """
    its_approvals, kept = [entry for entry in work if entry.kind == Kind.REQUEST], []
    links = {entry.link for entry in (request, *its_approvals)}
    for entry in work:
        if entry.kind == Kind.TOOL and entry.link in links and not entry.is_an_approval:
            await stores.transcript.drop(tx, thread, entry.number)
    for approval in its_approvals:
        await addresses.drop(tx, thread, approval.message_id)
        kept += await rows.kept_for(tx, thread, approval.message_id)
    return kept


async def _give_up_its_turn(tx: Transaction, deletion: Message, *, is_the_last_request: bool = False) -> list[Version]:
    """A call that waits lapses, and its addresses go. Returns the files that were kept for this request alone."""
    thread, seen = deletion.thread, await inbox.seen(tx, deletion)
    if not (seen and seen.turn):
        return []
    waiting = await approvals.pending(tx, thread)
    if waiting and not waiting.decided and (is_the_last_request or waiting.turn == seen.turn):
        await approvals.drop(tx, thread)
    await addresses.drop(tx, thread, deletion.id)
    is_shared = await inbox.has_requests(tx, thread, seen.turn)
    kept = await rows.kept_for(tx, thread, deletion.id)
    return [version for version in kept if version.path == paths.SAVED_REQUEST or not is_shared]


async def edited(tx: Transaction, stores: Stores, edit: Message, old: Entry | None, new: Entry) -> None:
    """The files go that the message no longer has, and the worker looks whether the brief holds its old words."""
    going = await uploads.going_with(tx, edit.thread, edit.id, new.attached)
    if old and old.text != new.text:
        if seen := await inbox.seen(tx, edit):
            await stores.trail.after_an_edit(
                tx, edit.thread, old.text, new.text, old.sent_at, _first_to_see(seen, seen.id)
            )
        pasted = await rows.of_paths(tx, edit.thread, [paths.pasted_path(old.number)])
        going += pasted if len(pasted) == 1 else []  # unless somebody has changed it
    await _remove_quietly(tx, stores, edit.thread, going, old.number if old else 0)
    if old and (old.text, old.attached) != (new.text, new.attached):
        await inbox.delete(tx, Message.deletion(edit.thread, f"{_EDIT}{edit.id}:{edit.edited_at}"))


async def _remove_quietly(tx: Transaction, stores: Stores, thread: str, versions: list[Version], message: int) -> None:
    """`message` is the number of the entry that they came with, or 0. The model is not told what they were called."""
    if not versions:
        return
    names = {version.path for version in versions if version.exists}
    archives = tuple(f"{version.path}/" for version in versions if version.reading and version.act != Act.UNPACKED)
    cause = f"version-{versions[0].id}"
    told = [
        Entry(purge_id(cause, name), Kind.NOTE, "", "", amends=message, purges=name)
        for name in sorted(names)
        if not (name.startswith(paths.UPLOADS) and name.startswith(archives))  # an archive's entry covers its members
    ]
    if (copies := await removing.shared_copies(tx, thread, versions)) and (joined := await threads.get(tx, thread)):
        text = (
            "A file went with its message, but the channel keeps what was copied or moved from it: "
            f"{', '.join(map(code, copies[:_MOST_NAMED]))}. {code('!purge PATH')} removes a file for good."
        )
        place = Message(thread, joined.channel, "", joined.starter, "", 0, parent=joined.parent)
        await turns.announce(tx, place.standing_in(Origin.TIMER, f"copies:{cause}", text))
    await remove_files(tx, stores, thread, versions, told, cause)


async def remove_files(
    tx: Transaction, stores: Stores, thread: str, versions: Sequence[Version], told: Sequence[Entry], cause: str
) -> None:
    """Wake the lane AGENT afterwards."""
    await purge.remove(tx, stores, thread, versions, told)
    await inbox.delete(tx, the_rest(thread, cause))


def the_rest(thread: str, cause: str) -> Message:
    """The deletion by which a purge leaves the rest of its work to the thread's worker."""
    return Message.deletion(thread, _PURGE + cause)


class Aftermath:
    """The worker's part, between turns. All of it may be done twice."""

    def __init__(self, stores: Stores, scrubber: Scrubber, workers: GetWorkers) -> None:
        self._stores = stores
        self._database = stores.database
        self._scrubber = scrubber
        self._workers = workers

    async def finish(self, thread: str, clean_the_window: Callable[[bool], Awaitable[None]]) -> None:
        """`clean_the_window` is told whether a call still waits, for approval or for a login."""
        rows = [row for row in await inbox.unrecorded(self._database, thread) if row.message.origin == Origin.DELETION]
        if not rows:
            return
        await self._end_what_they_began(thread, rows)
        if await turns.is_open(self._database, thread, turns.NOTICES):
            self._workers().wake(thread, turns.NOTICES)
        waiting = await questions.holding_up(self._database, thread)
        await clean_the_window(waiting is not None and (waiting.kind == Awaited.APPROVAL or waiting.awaits_a_login))
        has_freed = await purge.free_bytes(self._stores, thread)
        async with self._database.transaction(thread) as tx:
            if has_freed or not all(row.message.id.startswith(_EDIT) for row in rows):
                await traces.note(tx, await threads.number_of(tx, thread))
            await inbox.recorded(tx, rows, None)
        if any(row.message.id.startswith(_PURGE) for row in rows):  # for a mere message, the hourly round will do
            await self._scrubber.scrub(0)

    async def _end_what_they_began(self, thread: str, rows: Sequence[Waiting]) -> None:
        for row in rows:
            if row.turn:  # which may have been at work, and have done more since
                async with self._database.transaction(thread) as tx:
                    await _remove_quietly(tx, self._stores, thread, await _give_up_its_turn(tx, row.message), 0)
        for item in await _asked_for_by(self._database, thread, {row.message.id for row in rows}):
            await self._take_back(item)

    async def _take_back(self, item: FollowUp) -> None:
        """Each of its runs repeats its note, and goes like a deleted request. The note is blanked last of all."""
        async with self._database.transaction(item.thread) as tx:
            await _end(tx, item)  # a turn may have set it after the deletion
        self._workers().wake(item.thread, turns.NOTICES)
        for thread, run in await inbox.runs_of(self._database, *item.key):
            with unclaimed():  # a watch runs in other threads
                async with self._database.transaction(thread) as tx:
                    if await inbox.seen(tx, deletion := Message.deletion(thread, run)):  # unless it has been erased
                        await delete(tx, self._stores, deletion)
            self._workers().wake(thread, AGENT)
        await followups.blank(self._database, item.key)
