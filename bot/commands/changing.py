"""Commands that change a thread's files or its channel's. Each change is a new version, and the agent is told."""

import re
from dataclasses import replace

from agent.errors import Refused
from agent.store import spaces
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
    whose = f" ({own})" if (own := workspace.whose(new)) else ""
    return Answer(f"Restored {code(new.path)}{whose} from v{old.number}. It is now v{new.number}.{more}")


async def _require_a_way_back(call: CommandCall, latest: Version) -> None:
    """Once a file of the thread's own is deleted, its path leads to the shared file that it has hidden."""
    shared = call.stores.files.spaces.holding(latest.space, latest.path)
    if shared and await call.stores.files.latest(shared, latest.path):
        raise Refused(
            f"{latest.path} is this thread's own, and hides a shared file of that name, so it could not be restored. "
            f"Nothing was deleted. Rename it first with {call.spelled('mv')}."
        )


async def rm(call: CommandCall) -> Answer:
    latest, _ = await target(call)
    cause = f"command:{call.message.id}"
    if latest.cause != cause:
        present(call, latest)
        await _require_a_way_back(call, latest)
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
    await workspace.make_findable(call.stores, moved)
    said = f"{code(moved.path)} was {plain(moved.action)}. {call.spelled('undo')} takes that back."
    if (left := await store.other_half(moved)) and left.space != moved.space:
        said += (
            " It is now the channel's, so it stays if this thread is erased or a message is deleted."
            if spaces.is_shared(moved.space)
            else " The channel's other threads no longer have it, but can restore its earlier versions."
        )
    return Answer(said)


File = tuple[str, str]  # its space and its path


def _spans(made: list[Version]) -> dict[File, tuple[int, Version]]:
    """As `spans`. A thread's own file can have the path of one of its channel's."""
    of_each = [spans(v for v in made if v.space == space) for space in dict.fromkeys(v.space for v in made)]
    return {(last.space, path): (number, last) for some in of_each for path, (number, last) in some.items()}


async def _held_back(call: CommandCall, made: list[Version]) -> dict[File, str]:
    """Why each of some files cannot be undone. A move is undone whole or not at all."""
    alone, held = call.stores.unshared().files, {}
    for file, (number, last) in _spans(made).items():
        latest = await alone.require(*file, deleted_too=True)
        if latest.number != last.number and latest.cause != f"undo:{call.message.id}:{last.id}":
            is_undone = latest.cause.startswith("undo:") and latest.made_in == call.thread
            held[file] = "already undone" if is_undone else f"left alone: {latest.author} changed it since"
        elif last.number > number + 1 and spaces.is_shared(last.space):
            for between in await alone.history(*file):
                if number < between.number < last.number and between.made_in != call.thread:
                    held[file] = f"left alone: {between.author} changed it meanwhile, from another thread"
    moves = [(version, await call.stores.files.other_half(version)) for version in made if version.is_of_a_move]
    for _ in moves:  # a file may have been moved several times
        for version, other in moves:
            if other is None or (other.space, other.path) in held:
                held.setdefault(
                    (version.space, version.path), "left alone: the other end of its move has changed since"
                )
    return held


async def undo(call: CommandCall) -> Answer:
    store, running = call.stores.files, await turns.current(call.database, call.thread, AGENT)
    if running and running.answer is None:
        raise Refused(f"A turn is running, so nothing was undone. Wait for it, or {call.spelled('stop')} it first.")
    if not (changes := await store.last_changes(call.thread)):
        raise Refused("There is nothing to undo: no turn has changed a file.")
    made = [version for version in changes if version.path != paths.BRIEF]
    lines, held = [], await _held_back(call, made)
    for (space, path), (number, last) in _spans(made).items():
        before = await call.stores.unshared().files.numbered(space, path, number)
        if (space, path) in held:
            lines.append(f"- {code(path)} is {plain(held[space, path])}")
        elif last.exists or (before and before.exists):
            cause = f"undo:{call.message.id}:{last.id}"
            try:
                version = await workspace.change(call.stores, last, before, call.author, cause)
            except Conflict:
                lines.append(f"- {code(path)} is left alone: it has just been changed")
            else:
                lines.append(f"- {code(path)} {version.action} (now v{version.number})")
    by_a_person = "The last rebuild:" if changes[0].cause.startswith(REBUILD) else "The last move:"
    heading = "The last turn that changed files:" if changes[0].turn else by_a_person
    return Answer("\n".join([heading, *lines]) if lines else "There is nothing to undo.")
