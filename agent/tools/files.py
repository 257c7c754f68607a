"""The file tools. Each returns only the paths that it changed in the state's `files`."""

from collections.abc import Sequence
from functools import partial

from agent import child, memory, prompts
from agent.context.budget import fitting
from agent.context.offload import refuse_a_placeholder
from agent.errors import Refused
from agent.store.content import DOCUMENT, IMAGE, OPAQUE, Content, edited
from agent.store.files import Conflict, Version
from agent.text import grep as patterns
from agent.text import lines as texts
from agent.text import paths
from agent.tools.history import history_text
from agent.tools.spec import Arguments, Call, Result, cause, result, room, tool

PAGE_FILES = 100
PAGE_MATCHES = 100

_ON_FILES = {"ordered": True, "paged": True, "recorded": False}


def _reads_the_record(arguments: Arguments) -> bool:
    return paths.given(arguments.get("file_path")).startswith(paths.CONTEXT)


@tool(
    "Listing files",
    "List this thread's files with their sizes. Give path to list one folder, and offset for the next page.",
    fleeting=True,
    **_ON_FILES,
)
async def ls(runtime: Call, path: str | None = "", offset: int = 0) -> Result:
    if offset < 0:
        raise Refused("offset cannot be negative. Start at offset=0.")
    store, thread = runtime.context.stores.files, runtime.context.turn.thread
    folder = paths.folder(path or "")
    files, total = await store.listing(thread, folder, offset, PAGE_FILES)
    if total and not files:
        raise Refused(f"offset {offset} is past the end: there are {total} files.")
    rows = fitting([f"{file.path} ({texts.size_label(file.size)})" for file in files], room(runtime).inline)
    if (following := offset + len(rows)) < total:
        rows.append(f"[Files {offset + 1}-{following} of {total}. For more, call ls with offset={following}.]")
    if not folder and (saved := (await store.listing(thread, "context", limit=0))[1]):
        rows.append(f"context/ ({saved} saved results; call ls with path context to list them)")
    return result(runtime, "\n".join(rows) or (f"No files in {folder}." if folder else "No files yet."))


@tool(
    "Reading {file_path}",
    "Read a file as numbered lines, from line offset (0-based). Documents read as text. To read on in one very "
    "long line, give its offset and the column to start at.",
    quotes_messages=_reads_the_record,
    **_ON_FILES,
)
async def read_file(runtime: Call, file_path: str, offset: int = 0, limit: int = 2000, column: int = 0) -> Result:
    run, path = runtime.context, paths.normalize(file_path)
    paged = partial(texts.page, path=path, offset=offset, limit=limit, column=column, room=room(runtime).page)
    if path.startswith(paths.HISTORY):
        return result(runtime, paged(await history_text(run, path)))
    version = await run.stores.files.require(run.turn.thread, path)
    seen = {path: version.number}
    if version.form == IMAGE:
        return result(runtime, f"{path} is an image.", {"path": path, "images": [version.id]}, files=seen)
    if version.form == OPAQUE:
        return result(runtime, await run.stores.reader.start(version), files=seen)
    page = await run.stores.reader.on_text(version, paged)
    return result(runtime, prompts.material(page) if paths.is_from_outside(path) else page, {"path": path}, files=seen)


def _require_text(version: Version) -> None:
    if version.form in (DOCUMENT, IMAGE, OPAQUE):
        raise Refused(f"{version.path} is not a text file, so it cannot be changed. Write your text to a new file.")


async def _save(call: Call, path: str, content: Content | None, action: str, based_on: int | None) -> Version:
    if path.startswith(paths.HISTORY):
        raise Refused(f"{paths.HISTORY} is the thread's record, and can only be read.")
    turn = call.context.turn
    return await call.context.stores.files.save(
        turn.thread, path, content, turn.author, cause=cause(call), action=action, based_on=based_on
    )


@tool(
    "Writing {file_path}",
    "Create a file, or replace one that you have read. Earlier versions are kept.",
    writes=True,
    **_ON_FILES,
)
async def write_file(runtime: Call, file_path: str, content: str) -> Result:
    path = paths.normalize(file_path)
    refuse_a_placeholder(content)
    if seen := runtime.state.get("files", {}).get(path, 0):
        if current := await runtime.context.stores.files.latest(runtime.context.turn.thread, path):
            _require_text(current)
        else:
            seen = 0  # it has been purged
    try:
        version = await _save(runtime, path, Content(content.encode()), "written", seen)
    except Conflict as conflict:
        raise Refused(
            f"{conflict} You have not seen that version, so nothing was written. Read it first with read_file."
        ) from None
    size = texts.size_label(version.size)
    return result(
        runtime, f"Saved {path} (version {version.number}, {size}).", {"path": path}, files={path: version.number}
    )


@tool(
    "Editing {file_path}",
    "Replace exact text in a file. old_string must occur once, unless replace_all is set. Leave out the line "
    "numbers that read_file shows.",
    writes=True,
    **_ON_FILES,
)
async def edit_file(
    runtime: Call, file_path: str, old_string: str, new_string: str, replace_all: bool = False
) -> Result:
    store, thread = runtime.context.stores.files, runtime.context.turn.thread
    path = paths.normalize(file_path)
    refuse_a_placeholder(new_string)
    if (version := await store.caused_by(thread, cause(runtime))) is None:
        current = await store.require(thread, path)
        _require_text(current)
        edit = partial(edited, old=old_string, new=new_string, everywhere=replace_all, encoding=current.form)
        async with memory.holding(current.size):
            content = await runtime.context.stores.reader.on_text(current, edit)
            version = await _save(runtime, path, content, "edited", current.number)
    # Changing a few words in a teammate's version is not seeing it.
    seen = {path: version.number} if runtime.state.get("files", {}).get(path) == version.number - 1 else {}
    return result(runtime, f"Edited {path} (version {version.number}).", {"path": path}, files=seen)


@tool("Deleting {file_path}", "Delete a file. People can restore it.", writes=True, **_ON_FILES)
async def delete_file(runtime: Call, file_path: str) -> Result:
    store, thread = runtime.context.stores.files, runtime.context.turn.thread
    path = paths.normalize(file_path)
    if await store.caused_by(thread, cause(runtime)) is None:
        await _save(runtime, path, None, "deleted", (await store.require(thread, path)).number)
    return result(runtime, f"Deleted {path}.", files={path: None})


@tool(
    "Searching the files for {pattern}",
    "Find lines that match a regular expression, in all files or under path. Begin with (?i) to ignore case. Give"
    " offset for the next page.",
    quotes_messages=lambda arguments: True,
    **_ON_FILES,
)
async def grep(runtime: Call, pattern: str, path: str | None = "", offset: int = 0) -> Result:
    if offset < 0:
        raise Refused("offset cannot be negative. Start at offset=0.")
    store, thread = runtime.context.stores.files, runtime.context.turn.thread
    folder = paths.folder(path or "")
    is_valid = patterns.is_valid(pattern)
    files, _ = await store.listing(thread, folder or None)
    if folder and not files:
        await store.require(thread, folder)
    hints = [] if is_valid else ["[That is not a valid regular expression, so it was matched as plain text.]"]
    as_plain_text = patterns.is_plain(pattern) or not is_valid
    found, total, stopped_in = await _matches(runtime, files, pattern, as_plain_text, offset + PAGE_MATCHES)
    rows = fitting(found[offset:], room(runtime).inline)
    shown = "\n".join(rows)
    if any(paths.is_from_outside(row) for row in rows):  # a row begins with its path
        shown = prompts.material(shown)
    if total:
        more = f" For more, call grep with offset={offset + len(rows)}." if offset + len(rows) < total else ""
        hints.append(f"[{total} matching line{'' if total == 1 else 's'}{' so far' if stopped_in else ''}.{more}]")
    if stopped_in:
        hints.append(
            f"[The search is unfinished. It stopped in {stopped_in}, as the pattern takes too long. "
            "Simplify it, or give a path.]"
        )
    elif not total:
        shown = "No matches."
    return result(runtime, "\n".join(filter(None, [shown, *hints])))


async def _matches(
    call: Call, files: Sequence[Version], pattern: str, as_plain_text: bool, most: int
) -> tuple[list[str], int, str | None]:
    """The first rows, the number of all, and the file in which the time ran out, if it did."""
    reader, total, spare = call.context.stores.reader, 0, patterns.SECONDS
    found: list[str] = []
    for file in files:
        spare += await reader.text_size(file) * patterns.SECONDS_A_BYTE
        search = partial(patterns.matching, pattern=pattern, as_plain_text=as_plain_text, most=most - len(found))
        try:
            matches = await reader.on_text(file, search, None if as_plain_text else max(spare, 0.01))
        except (TimeoutError, child.ChildFailed):
            return found, total, file.path
        found += [f"{file.path}:{index + 1}: {line}" for index, line in matches.first]
        total, spare = total + matches.total, spare - matches.seconds
    return found, total, None


@tool(
    "Attaching {file_path}",
    "Attach a file to your reply, so that people can download it.",
    for_subagents=False,
    **_ON_FILES,
)
async def share_file(runtime: Call, file_path: str) -> Result:
    run = runtime.context
    version = await run.stores.files.require(run.turn.thread, paths.normalize(file_path))
    return result(runtime, f"{version.path} will be attached to your reply.", shared=[version.id])
