"""`forget` and `purge`: for whoever brought the bot into the thread, or an admin."""

import asyncio
import re
import time
from dataclasses import replace
from pathlib import PurePosixPath

from agent.errors import Refused
from agent.store import traces
from agent.store.files.rows import of_paths
from agent.store.purge import free_bytes
from agent.store.transcript import Entry, Kind, purge_id
from agent.store.versions import Act
from agent.text import paths
from agent.text.lines import counted
from bot.chat.answer import Answer
from bot.chat.commands import in_terminal
from bot.chat.errors import Rejected, Unavailable
from bot.chat.history import Deed
from bot.chat.markdown import code
from bot.commands.arguments import target
from bot.commands.call import CommandCall
from bot.intake import deletions
from bot.store import approvals, erasure, inbox, threads, turns
from bot.store.inbox import AGENT

SCRUB_SECONDS, _TERMINAL_SECONDS = 5.0, 120.0  # for which the answer waits until the bytes are off the disk
_CONFIRMED = re.compile(r"(.*\S)\s+confirm", re.DOTALL | re.IGNORECASE)


async def _check_speaker(call: CommandCall, what: str) -> None:
    thread = await threads.get(call.database, call.thread)
    try:
        allowed = (thread and thread.starter == call.message.speaker_id) or await call.adapter.is_admin(call.message)
    except (Rejected, Unavailable):
        raise Refused("I cannot tell just now whether you are an admin. Nothing was erased.") from None
    if not allowed:
        raise Refused(f"Only the person who brought me into this thread, or an admin, can {what}.")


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
            return Answer(
                "This erases all that I hold of this thread: its messages, its files and their versions, and its "
                f"follow-ups. It cannot be undone. {call.spelled('get all')} sends you the files first. "
                f"To go ahead, say {call.spelled('forget confirm')}."
            )
        async with call.database.transaction(call.thread) as tx:
            await turns.stop_rebuilding(tx, call.thread)
        await _after_earlier_commands(call)
        await erasure.forget(call.stores, call.thread)
    done = "I have erased this thread. The messages in the chat itself are not mine to delete."
    return replace(await _scrubbed(call, done), ends_all_work=True, deed=Deed.ERASED)


async def _scrubbed(call: CommandCall, done: str) -> Answer:
    seconds = _TERMINAL_SECONDS if in_terminal(call.message) else SCRUB_SECONDS  # that process may be about to end
    if await call.scrubber.scrub(seconds):
        return Answer(done)
    return Answer(f"{done} Traces may still be on the disk, and I am clearing those in the background.")


async def _names_of(call: CommandCall, path: str) -> list[str]:
    """The file, and the names that it was moved from, unless they have been used again."""
    names, trail = [path], await call.stores.files.trail(call.thread, path)
    for name in dict.fromkeys(version.path for version in trail):
        latest = await call.stores.files.latest(call.thread, name)
        moved = await call.stores.files.other_half(latest) if latest and latest.act == Act.MOVED_AWAY else None
        if moved and name not in names and moved.path in names:
            names.append(name)
    return names


def _also_as(names: list[str]) -> str:
    return "".join(f", also as {code(name)}" for name in names[1:])


async def _members_of(call: CommandCall, names: list[str]) -> list[str]:
    return [member.path for name in names for member in await call.stores.files.members(call.thread, name)]


async def _what_stays(call: CommandCall, names: list[str]) -> str:
    """The other files that its content came from or went to."""
    files = call.stores.files
    going = [*names, *map(paths.source_of, names), *await _members_of(call, names)]
    own = [version for name in names for version in await files.history(call.thread, name)]
    related = [await files.by_id(version.origin) for version in own if version.origin]
    related += [copy for name in going for copy in await files.made_from(call.thread, name)]
    for member in {version.path for version in own if version.act == Act.UNPACKED}:
        related += [await files.latest(call.thread, str(holder)) for holder in PurePosixPath(member).parents]
    others = [code(name) for name in dict.fromkeys(version.path for version in related if version) if name not in going]
    copies = f" The same content is in {', '.join(others)}, which must be purged too if it is to go." if others else ""
    recipes = await call.stores.recipes.of_thread(call.thread)
    readers = [recipe.cause for recipe in recipes.values() if any(read.path in going for read in recipe.inputs)]
    results = {version.path for cause in readers for version in await files.made_by(call.thread, cause)} - set(going)
    return copies + (f" What was made from it stays: {', '.join(map(code, sorted(results)[:20]))}." if results else "")


async def _remove(call: CommandCall, names: list[str]) -> None:
    """Each with its markup, and with the files that were unpacked from it."""
    going = [*names, *(paths.source_of(name) for name in names if name.startswith(paths.UPLOADS))]
    going += await _members_of(call, names)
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
        versions = await of_paths(tx, call.thread, going)
        await deletions.remove_files(tx, call.stores, call.thread, versions, told, call.message.id)


async def _window_is_being_cleaned(call: CommandCall) -> bool:
    """A running turn cleans it at its next step, for which nothing waits."""
    waiting = await inbox.unrecorded(call.database, call.thread)
    return bool(waiting) and not await turns.is_open(call.database, call.thread, AGENT)


async def purge(call: CommandCall) -> Answer:
    confirmed = _CONFIRMED.fullmatch(call.argument)
    if not call.argument:
        raise call.misused()
    stays = ""
    if not (names := await call.stores.transcript.purged_by(call.thread, call.message.id)):  # else a second try
        await _check_speaker(call, "purge its files")
        latest, _ = await target(replace(call, argument=confirmed[1]) if confirmed else call)
        names = await _names_of(call, latest.path)
        stays = await _what_stays(call, names)
        if not confirmed:
            also = _also_as(names)
            if members := await _members_of(call, names):
                also += f", with the {counted(len(members), 'file')} unpacked from it"
            return Answer(
                f"This removes {code(latest.path)} and its {counted(latest.number, 'version')} for good{also}.{stays} "
                f"It cannot be undone. To go ahead, say {call.spelled(f'purge {latest.path} confirm')}."
            )
        await _after_earlier_commands(call)
        if await approvals.pending(call.database, call.thread):  # the window, which may hold the file, cannot change
            raise Refused("A call waits for approval, so nothing was removed. Have it approved or denied first.")
        await _remove(call, names)
    call.workers.wake(call.thread, AGENT)
    await free_bytes(call.stores, call.thread)  # the worker does too, but only once a running turn has ended
    deadline = time.monotonic() + SCRUB_SECONDS
    while await _window_is_being_cleaned(call) and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    if await inbox.unrecorded(call.database, call.thread):  # else the worker has noted them
        async with call.database.transaction(call.thread) as tx:
            await traces.note(tx, await threads.number_of(tx, call.thread))
    said = f"I have removed every version of {code(names[0])}{_also_as(names)}. Copies in the chat itself stay.{stays}"
    return replace(await _scrubbed(call, said), deed=Deed.PURGED)


async def purge_again(call: CommandCall) -> None:
    """A purge that a restore has undone. The message is its notice, and the argument the path."""
    versions = await call.stores.files.history(call.thread, call.argument)
    if not versions or any(version.saved_at > call.message.sent_at for version in versions):
        return  # it is not back, or the name is in use again
    async with call.database.transaction(call.thread) as tx:
        await approvals.drop(tx, call.thread)  # it was settled before the purge
    await _remove(call, await _names_of(call, call.argument))
    call.workers.wake(call.thread, AGENT)
    await free_bytes(call.stores, call.thread)
    async with call.database.transaction(call.thread) as tx:
        await traces.note(tx, await threads.number_of(tx, call.thread))
    await call.scrubber.scrub(0)
