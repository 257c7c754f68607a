"""Commands on a thread's files. None calls the model."""

import math
import re
from dataclasses import replace

from agent.errors import Refused
from agent.store.files import Version
from agent.text import paths
from agent.text.lines import lines_of, size_label
from bot.chat.actions import Action, Verb
from bot.chat.answer import ARCHIVE, FILES_BUTTON, Answer
from bot.chat.commands import SKIPPED
from bot.chat.markdown import code, counted, fenced, linked, plain
from bot.chat.records import Button
from bot.commands import workspace
from bot.commands.call import CommandCall
from bot.replies.changes import spans
from bot.store import turns
from bot.store.inbox import AGENT

PAGE = 50
SHOWN_CHARS = 10_000

_QUOTED = re.compile(r"""["'`“‘](.+)["'`”’]""")
_NUMBER_AT_END = re.compile(r"(.*\S)\s+v?([0-9]{1,9})", re.DOTALL | re.IGNORECASE)
_PAGE_AT_END = re.compile(r"(.*\s)?([0-9]{1,6})", re.DOTALL)
_ONLY_SECOND = re.compile(rf"(.*\S)\s+{SKIPPED}(\s+v?[0-9]+)", re.DOTALL)


async def target(call: CommandCall, most_numbers: int = 0) -> tuple[Version, list[int]]:
    """The named file's latest version, and the numbers after its name. A name may hold spaces and digits."""
    if not call.argument:
        raise call.misused()
    name, numbers = call.argument, list[int]()
    while True:
        for spelling in (name, quoted[1]) if (quoted := _QUOTED.fullmatch(name)) else (name,):
            if version := await call.stores.files.latest(call.thread, path := paths.normalize(spelling)):
                return version, numbers
        if len(numbers) == most_numbers or not (match := _NUMBER_AT_END.fullmatch(name)):
            return await call.stores.files.require(call.thread, path, deleted_too=True), numbers
        name, numbers = match[1], [int(match[2]), *numbers]


def _present(call: CommandCall, latest: Version) -> Version:
    if not latest.exists:
        way_back = call.spelled(f"restore {latest.path} {latest.number - 1}")
        raise Refused(f"{latest.path} was deleted. {way_back} brings it back.")
    return latest


def _excerpt(call: CommandCall, text: str, length: int, version: Version, language: str = "") -> str:
    shown = fenced("\n".join(lines_of(text[:SHOWN_CHARS])), language)
    if length <= SHOWN_CHARS:
        return shown
    return (
        f"{shown}\nThat is the first {SHOWN_CHARS:,} of {length:,} characters. "
        f"{call.spelled(f'get {version.path} {version.number}')} sends the whole file."
    )


async def _is_a_folder(call: CommandCall, name: str) -> bool:
    return bool(name) and (await call.stores.files.listing(call.thread, name, limit=0))[1] > 0


async def _folder_and_page(call: CommandCall) -> tuple[str, int]:
    """A number at the end is a page, unless a folder's name ends in it."""
    whole = paths.folder(call.argument)
    match = _PAGE_AT_END.fullmatch(call.argument)
    if match is None or ("/ " not in call.argument and await _is_a_folder(call, whole)):
        return whole, 1
    return paths.folder(match[1] or ""), max(int(match[2]), 1)


async def _next_page(call: CommandCall, folder: str, page: int) -> str:
    argument = f"{folder} {page + 1}".strip()
    if await _is_a_folder(call, argument):
        argument = f"{folder}/ {page + 1}"
    return call.spelled(f"files {argument}")


async def files(call: CommandCall) -> Answer:
    folder, page = await _folder_and_page(call)
    versions, total = await call.stores.files.listing(call.thread, folder, (page - 1) * PAGE, PAGE)
    pages = math.ceil(total / PAGE)
    if total and not versions:
        raise Refused(f"There is no page {page}: the last is {pages}.")
    lines = [
        f"**{counted(total, 'file')}**" if total else f"No files in {code(folder)}." if folder else "No files yet."
    ]
    lines += [f"- {code(v.path)} · {size_label(v.size)} · v{v.number} · {call.when(v.saved_at)}" for v in versions]
    hints = []
    if page < pages:
        hints.append(f"Page {page} of {pages}. Next: {await _next_page(call, folder, page)}")
    if not folder and (saved := (await call.stores.files.listing(call.thread, "context", limit=0))[1]):
        hints.append(f"The agent's working notes ({saved}) are folded away: {call.spelled('files context')}")
    choices = tuple(Button(version.path, Action(Verb.OPEN, version.id)) for version in versions)
    return Answer("\n\n".join(["\n".join(lines), *hints]), buttons=(FILES_BUTTON,), choices=choices)


async def _chosen(call: CommandCall) -> Version:
    latest, numbers = await target(call, 1)
    return await workspace.numbered(call.stores.files, latest, numbers[0]) if numbers else _present(call, latest)


async def show(call: CommandCall) -> Answer:
    version = await _chosen(call)
    text, length = await workspace.readable(call.stores.reader, version, 0, SHOWN_CHARS)
    heading = f"{code(version.path)} v{version.number} · {size_label(version.size)} · {call.when(version.saved_at)}"
    return Answer(f"{heading}\n{_excerpt(call, text, length, version) if text else '(empty)'}")


async def get(call: CommandCall) -> Answer:
    if call.argument.lower() == "all":
        if not (total := (await call.stores.files.listing(call.thread, None, limit=0))[1]):
            raise Refused("No files yet.")
        return Answer(f"{code('files.zip')} · {counted(total, 'file')}", uploads=(ARCHIVE,))
    version = await _chosen(call)
    if not version.exists:
        raise Refused(f"Version {version.number} of {version.path} is its deletion. Try the one before it.")
    return Answer(f"{code(version.path)} v{version.number} · {size_label(version.size)}", uploads=(version.id,))


async def history(call: CommandCall) -> Answer:
    latest, _ = await target(call)
    versions = await call.stores.files.history(call.thread, latest.path)
    lines = [f"{code(latest.path)} has {counted(len(versions), 'version')}:"]
    lines += [
        f"- v{v.number} · {plain(workspace.summary(v))} · {linked(call.when(v.saved_at), v.link)}"
        for v in versions[:PAGE]
    ]
    if len(versions) > PAGE:
        lines.append(f"\nThese are the newest {PAGE}. The others can still be shown and restored by number.")
    return Answer("\n".join(lines))


async def diff(call: CommandCall) -> Answer:
    only_second = _ONLY_SECOND.fullmatch(call.argument)
    if only_second:
        call = replace(call, argument=only_second[1] + only_second[2])
    latest, numbers = await target(call, 1 if only_second else 2)
    names_first = bool(numbers) and not only_second
    second = numbers[-1] if numbers and (only_second or len(numbers) == 2) else latest.number
    first = numbers[0] if names_first else second - 1
    new = await workspace.numbered(call.stores.files, latest, second)
    old = await workspace.numbered(call.stores.files, latest, first) if names_first or first else None
    text = await workspace.difference(call.stores.reader, old, new)
    heading = f"{code(latest.path)} {f'v{first}' if old else 'nothing'} → v{second}"
    return Answer(
        f"{heading}\n{_excerpt(call, text, len(text), new, 'diff')}" if text else f"{heading}: no difference."
    )


async def restore(call: CommandCall) -> Answer:
    latest, numbers = await target(call, 1)
    if not numbers:
        raise call.misused()
    old = await workspace.numbered(call.stores.files, latest, numbers[0])
    if not old.exists:
        raise Refused(f"Version {old.number} of {old.path} is its deletion. Try the one before it.")
    new = await workspace.change(call.stores, latest, old, call.author, f"command:{call.message.id}")
    return Answer(f"Restored {code(new.path)} from v{old.number}. It is now v{new.number}.")


async def rm(call: CommandCall) -> Answer:
    latest, _ = await target(call)
    cause = f"command:{call.message.id}"
    if latest.cause != cause:
        _present(call, latest)
    gone = await workspace.change(call.stores, latest, None, call.author, cause)
    return Answer(
        f"Deleted {code(gone.path)}. {call.spelled(f'restore {gone.path} {gone.number - 1}')} brings it back."
    )


async def undo(call: CommandCall) -> Answer:
    store, running = call.stores.files, await turns.current(call.database, call.thread, AGENT)
    if running and running.answer is None:
        raise Refused(f"A turn is running, so nothing was undone. Wait for it, or {call.spelled('stop')} it first.")
    if (turn := await store.last_changing_turn(call.thread)) is None:
        raise Refused("There is nothing to undo: no turn has changed a file.")
    lines = []
    made = [version for version in await store.of_turn(call.thread, turn) if version.path != paths.BRIEF]
    for path, (number, last) in spans(made).items():
        cause = f"undo:{call.message.id}:{last.id}"
        latest = await store.require(call.thread, path, deleted_too=True)
        before = await store.numbered(call.thread, path, number)
        if latest.number != last.number and latest.cause != cause:
            why = (
                "already undone"
                if latest.cause.startswith("undo:")
                else f"left alone: {latest.author} changed it since"
            )
            lines.append(f"- {code(path)} is {plain(why)}")
        elif last.exists or (before and before.exists):
            version = await workspace.change(call.stores, latest, before, call.author, cause)
            lines.append(f"- {code(path)} {version.action} (now v{version.number})")
    return Answer("\n".join(["The last turn that changed files:", *lines]) if lines else "There is nothing to undo.")
