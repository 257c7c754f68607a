"""Commands that change a thread's files. Each change is a new version, and the agent is told of it."""

import re
from dataclasses import replace

from agent.errors import Refused
from agent.store.files.adding import Conflict
from agent.store.transcript import Entry, Kind
from agent.store.versions import BY_COMMAND, REBUILD, Act, Version
from agent.text import paths
from bot.chat.answer import Answer
from bot.chat.markdown import code, plain
from bot.commands import workspace
from bot.commands.arguments import present, target, unquoted
from bot.commands.call import CommandCall
from bot.replies.changes import spans
from bot.store import turns
from bot.store.inbox import AGENT

_MOST_SPACES = 50


async def restore(call: CommandCall) -> Answer:
    latest, numbers = await target(call, 1)
    if not numbers:
        raise call.misused()
    old = (await call.stores.files.required_number(latest, numbers[0])).with_content()
    new = await workspace.change(call.stores, latest, old, call.author, f"command:{call.message.id}")
    more = f" {workspace.MEMBERS_STAY}" if await call.stores.files.members(call.thread, new.path) else ""
    return Answer(f"Restored {code(new.path)} from v{old.number}. It is now v{new.number}.{more}")


async def rm(call: CommandCall) -> Answer:
    latest, _ = await target(call)
    cause = f"command:{call.message.id}"
    if latest.cause != cause:
        present(call, latest)
    gone = await workspace.change(call.stores, latest, None, call.author, cause)
    return Answer(
        f"Deleted {code(gone.path)}. {call.spelled(f'restore {gone.path} {gone.number - 1}')} brings it back."
    )


async def _source_and_destination(call: CommandCall) -> tuple[Version, str]:
    """Both names may hold spaces. The longest start that names a file is the source."""
    cuts = [(call.argument[: gap.start()], call.argument[gap.end() :]) for gap in re.finditer(r"\s+", call.argument)]
    if not cuts:
        raise call.misused()
    for name, rest in reversed(cuts[:_MOST_SPACES]):
        latest = await call.stores.files.latest(call.thread, paths.given(unquoted(name)))
        if latest and latest.exists:
            return latest, unquoted(rest)
    latest, _ = await target(replace(call, argument=cuts[-1][0]))
    return present(call, latest), unquoted(cuts[-1][1])


async def mv(call: CommandCall) -> Answer:
    store, cause = call.stores.files, f"{BY_COMMAND}{call.message.id}"
    if (moved := await store.caused_by(call.thread, cause)) is None:
        source, typed = await _source_and_destination(call)
        path = paths.destination(typed, source.path)
        try:
            moved = await store.copy(
                call.thread, source, path, call.author, cause=cause, based_on=0, act=Act.MOVED_HERE
            )
        except Conflict:
            raise Refused(
                f"{path} exists, so nothing was moved. Choose another name, or delete that file first."
            ) from None
    note = Entry(cause, Kind.NOTE, call.author.name, f"{moved.path} was {moved.action}.", link=call.author.link)
    await call.stores.transcript.add(call.thread, note)
    return Answer(f"{code(moved.path)} was {plain(moved.action)}. {call.spelled('undo')} takes that back.")


async def _held_back(call: CommandCall, made: list[Version]) -> dict[str, str]:
    """Why each of some paths cannot be undone. A move is undone whole or not at all."""
    store, held = call.stores.files, {}
    for path, (_, last) in spans(made).items():
        latest = await store.require(call.thread, path, deleted_too=True)
        if latest.number != last.number and latest.cause != f"undo:{call.message.id}:{last.id}":
            is_undone = latest.cause.startswith("undo:")
            held[path] = "already undone" if is_undone else f"left alone: {latest.author} changed it since"
    moves = [(version, await store.other_half(version)) for version in made if version.is_of_a_move]
    for _ in moves:  # a file may have been moved several times
        for version, other in moves:
            if other is None or other.path in held:
                held.setdefault(version.path, "left alone: the other end of its move has changed since")
    return held


async def undo(call: CommandCall) -> Answer:
    store, running = call.stores.files, await turns.current(call.database, call.thread, AGENT)
    if running and running.answer is None:
        raise Refused(f"A turn is running, so nothing was undone. Wait for it, or {call.spelled('stop')} it first.")
    if not (changes := await store.last_changes(call.thread)):
        raise Refused("There is nothing to undo: no turn has changed a file.")
    made = [version for version in changes if version.path != paths.BRIEF]
    lines, held = [], await _held_back(call, made)
    for path, (number, last) in spans(made).items():
        before = await store.numbered(call.thread, path, number)
        if path in held:
            lines.append(f"- {code(path)} is {plain(held[path])}")
        elif last.exists or (before and before.exists):
            version = await workspace.change(
                call.stores, last, before, call.author, f"undo:{call.message.id}:{last.id}"
            )
            lines.append(f"- {code(path)} {version.action} (now v{version.number})")
    by_a_person = "The last rebuild:" if changes[0].cause.startswith(REBUILD) else "The last move:"
    heading = "The last turn that changed files:" if changes[0].turn else by_a_person
    return Answer("\n".join([heading, *lines]) if lines else "There is nothing to undo.")
