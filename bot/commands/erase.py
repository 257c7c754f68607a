"""`forget` and `purge`: for whoever brought the bot into the thread, or an admin."""

import asyncio
import re
import time
from dataclasses import replace

from agent.errors import Refused
from agent.store import traces
from agent.store.purge import free_bytes
from agent.store.transcript import Entry, Kind, purge_id
from agent.text import paths
from bot.chat.answer import Answer
from bot.chat.commands import in_terminal
from bot.chat.errors import Rejected, Unavailable
from bot.chat.markdown import code, counted
from bot.chat.records import Message
from bot.commands.call import CommandCall
from bot.commands.files import target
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
        await _after_earlier_commands(call)
        await erasure.forget(call.stores, call.thread)
    done = "I have erased this thread. The messages in the chat itself are not mine to delete."
    return replace(await _scrubbed(call, done), ends_all_work=True)


async def _scrubbed(call: CommandCall, done: str) -> Answer:
    seconds = _TERMINAL_SECONDS if in_terminal(call.message) else SCRUB_SECONDS  # that process may be about to end
    if await call.scrubber.scrub(seconds):
        return Answer(done)
    return Answer(f"{done} Traces may still be on the disk, and I am clearing those in the background.")


async def _remove(call: CommandCall, path: str, note_id: str) -> None:
    note = Entry(note_id, Kind.NOTE, call.author.name, f"{path} was removed for good, with all of its versions.")
    async with call.database.transaction(call.thread) as tx:
        await call.stores.files.drop_versions(tx, call.thread, path)
        if path.startswith(paths.UPLOADS):
            await call.stores.files.drop_versions(tx, call.thread, paths.source_of(path))
        await call.stores.transcript.put(tx, call.thread, note)
        await inbox.delete(tx, Message.deletion(call.thread, f"purge:{call.message.id}"))  # the window is then cleaned


async def _window_is_being_cleaned(call: CommandCall) -> bool:
    """A running turn cleans it at its next step, for which nothing waits."""
    waiting = await inbox.unrecorded(call.database, call.thread)
    return bool(waiting) and not await turns.is_open(call.database, call.thread, AGENT)


async def purge(call: CommandCall) -> Answer:
    confirmed = _CONFIRMED.fullmatch(call.argument)
    if not call.argument:
        raise call.misused()
    if (done := await call.stores.transcript.purged_by(call.thread, call.message.id)) is None:  # else a second try
        await _check_speaker(call, "purge its files")
        latest, _ = await target(replace(call, argument=confirmed[1]) if confirmed else call)
        if not confirmed:
            return Answer(
                f"This removes {code(latest.path)} and its {counted(latest.number, 'version')} for good. "
                f"It cannot be undone. To go ahead, say {call.spelled(f'purge {latest.path} confirm')}."
            )
        await _after_earlier_commands(call)
        if await approvals.pending(call.database, call.thread):  # the window, which may hold the file, cannot change
            raise Refused("A call waits for approval, so nothing was removed. Have it approved or denied first.")
        await _remove(call, done := latest.path, purge_id(call.message.id, latest.path))
    call.workers.wake(call.thread, AGENT)
    await free_bytes(call.stores, call.thread)
    deadline = time.monotonic() + SCRUB_SECONDS
    while await _window_is_being_cleaned(call) and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    async with call.database.transaction(call.thread) as tx:
        await traces.note(tx, await threads.number_of(tx, call.thread))
    return await _scrubbed(call, f"I have removed every version of {code(done)}. Copies in the chat itself stay.")
