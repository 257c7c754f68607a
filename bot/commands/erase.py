"""`forget` and `purge`: for an admin, or whoever brought the bot into the thread.

A file of the channel is purged by an admin, or by its only author.
"""

import asyncio
import re
import time
from collections.abc import Sequence
from dataclasses import replace

from agent.errors import Refused
from agent.store import purge as purging
from agent.store import traces
from agent.store.files.rows import of_paths
from agent.store.spaces import READ_ONLY, is_shared
from agent.store.transcript import Entry, Kind, purge_id
from agent.store.versions import Version
from agent.text import paths
from agent.text.lines import counted
from bot.chat.answer import Answer
from bot.chat.commands import in_terminal
from bot.chat.errors import Rejected, Unavailable
from bot.chat.history import Deed
from bot.chat.markdown import code
from bot.commands import purged, workspace
from bot.commands.arguments import target
from bot.commands.call import CommandCall
from bot.intake import deletions, shared_purges
from bot.intake.receipts import WAS_THE_CHANNELS
from bot.store import approvals, erasure, inbox, threads, turns
from bot.store.inbox import AGENT
from bot.store.threads import Thread

SCRUB_SECONDS, _TERMINAL_SECONDS = 5.0, 120.0  # for which the answer waits until the bytes are off the disk
_TELLING_SECONDS = 2.0  # and, before that, until a channel's threads have been gone through
_SHARED = "shared:"  # by this in the id of what it left to the worker, a second try knows that it was of the channel
_CONFIRMED = re.compile(r"(.*\S)\s+confirm", re.DOTALL | re.IGNORECASE)


async def _is_an_admin(call: CommandCall) -> bool:
    try:
        return await call.adapter.is_admin(call.message)
    except (Rejected, Unavailable):
        raise Refused("I cannot tell just now whether you are an admin. Nothing was erased.") from None


async def _check_speaker(call: CommandCall, what: str) -> None:
    thread = await threads.get(call.database, call.thread)
    if not ((thread and thread.starter == call.message.speaker_id) or await _is_an_admin(call)):
        raise Refused(f"Only the person who brought me into this thread, or an admin, can {what}.")


def _check_author(versions: Sequence[Version], person: str | None) -> None:
    """`person` is None for an admin. To delete a file is not to write it."""
    if person is not None and any(version.exists and version.person != person for version in versions):
        raise Refused("Only an admin, or the person who wrote every version of it, can purge a file of the channel.")


def _channel_of(call: CommandCall) -> str:
    """The key of its space, whether or not the thread may see that now."""
    thread = Thread.begun_by(call.message)
    return thread.channel_space


async def _what_outlasts(call: CommandCall) -> str:
    if not await call.stores.files.stored(_channel_of(call)):
        return ""
    return (
        f" The channel's files in {code(paths.CHANNEL)} stay, with what this thread wrote to them. "
        f"{call.spelled('purge PATH')} removes one for good."
    )


async def _after_earlier_commands(call: CommandCall) -> None:
    """Such as `get all`. Another process may be running it."""
    while await inbox.has_earlier_commands(call.database, call.message, call.command.lane):  # noqa: ASYNC110
        await asyncio.sleep(0.1)


async def forget(call: CommandCall) -> Answer:
    if call.argument.lower() not in ("", "confirm"):
        raise call.misused()
    erased = await erasure.find_erased(call.database, call.thread)
    if not (erased and erased.covers(call.message, from_history=False)):  # else this is a second try, after a crash
        await _check_speaker(call, "erase it")
        if not call.argument:
            stay = await _what_outlasts(call)
            return Answer(
                "This erases all that I hold of this thread: its messages, its files and their versions, and its "
                f"follow-ups. It cannot be undone. {call.spelled('get all')} sends you the files first.{stay} "
                f"To go ahead, say {call.spelled('forget confirm')}."
            )
        async with call.database.transaction(call.thread) as tx:
            await turns.stop_rebuilding(tx, call.thread)
        await _after_earlier_commands(call)
        await erasure.forget(call.stores, call.thread)
    done = "I have erased this thread. The messages in the chat itself are not mine to delete."
    done += await _what_outlasts(call)
    return replace(await _scrubbed(call, done), ends_all_work=True, deed=Deed.ERASED)


async def _scrubbed(call: CommandCall, done: str, *, is_all_deleted: bool = True) -> Answer:
    seconds = _TERMINAL_SECONDS if in_terminal(call.message) else SCRUB_SECONDS  # that process may be about to end
    if await call.scrubber.scrub(seconds if is_all_deleted else 0) and is_all_deleted:
        return Answer(done)
    return Answer(f"{done} Traces may still be on the disk, and I am clearing those in the background.")


def _also_as(names: list[str]) -> str:
    return "".join(f", also as {code(name)}" for name in names[1:])


async def _remove(call: CommandCall, space: str, names: list[str], author: str | None = None) -> None:
    """With `author`, only if every version is theirs."""
    going = await purged.going_with(call.stores, space, names)
    told = [
        Entry(
            purge_id(call.message.id, name),
            Kind.NOTE,
            call.author.name,
            f"{name} was removed for good, with all of its versions.",
            purges=name,
        )
        for name in names
    ]
    async with call.database.transaction(call.thread) as tx:
        if is_shared(space):
            await call.database.lock(tx, space)
        versions = await of_paths(tx, space, going)
        _check_author(versions, author)
        if is_shared(space):
            since = min((version.saved_at for version in versions), default=time.time())
            await purging.remove(tx, call.stores, space, versions, [])
            await purging.tell_of_the_channels(tx, call.stores, call.thread, told, since)
            await inbox.delete(tx, deletions.the_rest(call.thread, _SHARED + call.message.id))
            await shared_purges.begin(tx, shared_purges.Purge(space, names, since, call.message.id))
        else:
            await deletions.remove_files(tx, call.stores, space, versions, told, call.message.id)


async def _free(call: CommandCall, space: str, seconds: float) -> list[str] | None:
    """What follows `_remove`. Returns the threads whose workers have a window to clean, if that is known in time."""
    call.workers.wake(call.thread, AGENT)
    if is_shared(space):
        done, _ = await asyncio.wait([call.shared_purges.finish()], timeout=seconds)
        return [*dict.fromkeys([call.thread, *done.pop().result()])] if done else None
    await purging.free_bytes(call.stores, space)  # its worker does too, but only once a running turn has ended
    async with call.database.transaction(space) as tx:
        await traces.note(tx, await threads.number_of(tx, space))
    return [call.thread]


async def _wait_for_the_windows(call: CommandCall, keys: list[str]) -> bool:
    """Returns whether that was long enough. A running turn cleans its own at its next step, for which nothing waits."""
    deadline = time.monotonic() + SCRUB_SECONDS
    for key in keys:
        while await inbox.unrecorded(call.database, key) and not await turns.is_open(call.database, key, AGENT):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.05)
    return True


async def _asking(call: CommandCall, latest: Version, names: list[str], stays: str) -> Answer:
    also = _also_as(names)
    if members := await purged.members_of(call.stores, latest.space, names):
        also += f", with the {counted(len(members), 'file')} unpacked from it"
    if is_shared(latest.space):
        also += ", for all of the channel's threads"
    whose = f" ({own})" if (own := workspace.whose(latest)) else ""
    return Answer(
        f"This removes {code(latest.path)}{whose} and its {counted(latest.number, 'version')} for good{also}.{stays} "
        f"It cannot be undone. To go ahead, say {call.spelled(f'purge {latest.path} confirm')}."
    )


async def purge(call: CommandCall) -> Answer:
    confirmed = _CONFIRMED.fullmatch(call.argument)
    if not call.argument:
        raise call.misused()
    stays = ""
    if names := await call.stores.transcript.purged_by(call.thread, call.message.id):  # a second try, after a crash
        was_shared = await inbox.seen(call.database, deletions.the_rest(call.thread, _SHARED + call.message.id))
        space = _channel_of(call) if was_shared else call.thread
    else:
        latest, _ = await target(replace(call, argument=confirmed[1]) if confirmed else call)
        if workspace.is_the_teams(latest):
            raise Refused(READ_ONLY)
        space, author = latest.space, None
        names = await purged.names_of(call.stores, space, latest.path)
        if is_shared(space):
            author = None if await _is_an_admin(call) else call.message.speaker_id
            _check_author(await of_paths(call.database, space, names), author)
        else:
            await _check_speaker(call, "purge its files")
        stays = await purged.what_stays(call.stores, call.thread, space, names)
        if not confirmed:
            return await _asking(call, latest, names, stays)
        await _after_earlier_commands(call)
        if await approvals.pending(call.database, call.thread):  # the window, which may hold the file, cannot change
            raise Refused("A call waits for approval, so nothing was removed. Have it approved or denied first.")
        await _remove(call, space, names, author)
    told = await _free(call, space, _TERMINAL_SECONDS if in_terminal(call.message) else _TELLING_SECONDS)
    are_clean = told is not None and await _wait_for_the_windows(call, [*filter(call.adapter.serves, told)])
    if not all(map(call.adapter.serves, told or ())):  # in the terminal, whose process serves one thread
        stays += " What another thread has read of it stays on the disk until that thread is next opened."
    stays = f" {WAS_THE_CHANNELS}{stays}" if is_shared(space) else stays
    said = f"I have removed every version of {code(names[0])}{_also_as(names)}. Copies in the chat itself stay.{stays}"
    return replace(await _scrubbed(call, said, is_all_deleted=are_clean), deed=Deed.PURGED)


async def purge_again(call: CommandCall, *, is_the_channels: bool) -> None:
    """A purge that a restore has undone. The message is its notice, and the argument the path.

    Other threads may have changed a channel's file since the restore, so one that has any older version is back.
    """
    space = _channel_of(call) if is_the_channels else call.thread
    older = [v.saved_at <= call.message.sent_at for v in await call.stores.files.history(space, call.argument)]
    if not any(older) or not (is_the_channels or all(older)):
        return  # it is not back, or the name is in use again
    async with call.database.transaction(call.thread) as tx:
        await approvals.drop(tx, call.thread)  # it was settled before the purge
    names = await purged.names_of(call.stores, space, call.argument)
    await _remove(call, space, names)
    await _free(call, space, 0)
    await call.scrubber.scrub(0)
