"""The tools that list, read and search files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from agent import prompts
from agent.bounds import processes
from agent.context import pictures, seen
from agent.context.budget import IMAGE_TOKENS, fitting
from agent.context.skills import as_a_procedure
from agent.documents import marks, scans
from agent.documents.text import is_a_guess
from agent.errors import NoSuchFile, Refused
from agent.model.stamp import Changes, Picture
from agent.store import evidence
from agent.store.content import DOCUMENT, IMAGE, OPAQUE
from agent.store.prose import note_read
from agent.store.spaces import is_a_channels
from agent.store.standing import Standing, standing_of
from agent.store.transcript import zone_named
from agent.store.versions import Version
from agent.text import grep as patterns
from agent.text import lines as texts
from agent.text import paths
from agent.text.lines import shortened
from agent.text.tokens import tokens
from agent.tools.chat import chat_text
from agent.tools.elsewhere import borrowed, other_thread, stores_of
from agent.tools.history import history_text
from agent.tools.spec import ON_FILES, Arguments, Call, Result, Unsaid, result, room, tool

PAGE_FILES = 100
PAGE_MATCHES = 100
_IN_FULL = 20  # rows of a listing; a longer one does not repeat itself
_AROUND_AN_IMAGE = 300  # tokens, for the request and the call
_GREPPED_FILES, _GREPPED_BYTES = 50, 2 << 20  # of a channel, which past that is searched only when it is named
MOST_SCANS = 5  # in one result


def _reads_the_record(arguments: Arguments) -> bool:
    return paths.given(arguments.get("file_path")).startswith(paths.CONTEXT)


def _listed(files: Sequence[Version], zone: str, old: Mapping[str, Standing]) -> list[str]:
    rows, above, local = [], "", zone_named(zone)
    for file in files:
        day = datetime.fromtimestamp(file.saved_at, local).date()
        saved = f", v{file.number}, {day}, {'for' if file.turn else 'by'} {shortened(file.author, 40)}"
        is_known = saved == above and len(files) > _IN_FULL
        mark = f", {old[file.path].mark}" if file.path in old else ""
        rows.append(f"{file.path} ({texts.size_label(file.size)}{'' if is_known else saved}{mark})")
        above = saved
    return rows


@tool(
    "Listing files",
    "List this thread's files. Give path to list one folder, and offset for the next page. thread is another's link.",
    fleeting=True,
    **ON_FILES,
)
async def ls(runtime: Call, path: str | Unsaid = "", offset: int = 0, thread: str | Unsaid = None) -> Result:
    if offset < 0:
        raise Refused("offset cannot be negative. Start at offset=0.")
    other, folder = await other_thread(runtime, thread), paths.folder(path or "")
    stores, thread = await stores_of(runtime, other, folder), other.key if other else runtime.context.turn.thread
    store, channel = stores.files, stores.files.spaces.holding(thread, paths.CHANNEL)
    files, total = await store.listing(thread, folder, offset, PAGE_FILES)
    if total and not files:
        raise Refused(f"offset {offset} is past the end: there are {total} files.")
    old = await standing_of(stores, files)
    rows = fitting(_listed(files, runtime.context.turn.zone, old), room(runtime).inline)
    following = offset + len(rows)
    if len(files) > _IN_FULL:
        rows.append("[A file with only a size has the version, date and author of the one above.]")
    if following < total:
        rows.append(f"[Files {offset + 1}-{following} of {total}. For more, call ls with offset={following}.]")
    if not folder and (saved := (await store.listing(thread, "context", limit=0))[1]):
        rows.append(f"context/ ({saved} saved results; call ls with path context to list them)")
    if not folder and channel and await store.files_of(channel, limit=1):
        rows.append("channel/ (shared by all of the channel's threads; call ls with path channel to list it)")
    text = "\n".join(rows) or (f"No files in {folder}." if folder else "No files yet.")
    if other:
        return borrowed(runtime, prompts.material(text), other)
    return result(runtime, prompts.material(text) if any(is_a_channels(file.space) for file in files) else text)


@tool(
    "Reading {file_path}",
    "Read a file as numbered lines, from line offset (0-based). Documents read as text. column reads on in one "
    "long line. page shows a PDF's page or a slide.",
    quotes_messages=_reads_the_record,
    **ON_FILES,
)
async def read_file(
    runtime: Call,
    file_path: str,
    offset: int = 0,
    limit: int = 2000,
    column: int = 0,
    version: int | Unsaid = None,
    page: int | Unsaid = None,
    thread: str | Unsaid = None,
) -> Result:
    run, path, asked = runtime.context, paths.normalize(file_path), texts.Asked(offset, limit, column, version or 0)
    other = await other_thread(runtime, thread)
    key, asked = (other.key, asked._replace(thread=other.key)) if other else (run.turn.thread, asked)
    if path.startswith((paths.HISTORY, paths.CHAT)) and (version or page):
        raise Refused(f"{path} has no versions or pages.")
    if path.startswith(paths.CHAT):
        text = texts.page(await chat_text(run, path), path, asked, room(runtime).page)
        return borrowed(runtime, prompts.material(text))
    if path.startswith(paths.HISTORY):
        text = texts.page(await history_text(run, key, path), path, asked, room(runtime).page)
        return borrowed(runtime, prompts.material(text), other) if other else result(runtime, text)
    try:
        file = await (await stores_of(runtime, other, path)).files.at(key, path, version)
    except NoSuchFile as missing:
        if other:
            raise
        raise Refused(f"{missing} For another thread's file, call search_history with scope all.") from None
    text, images = await _read(runtime, replace(file, outside=1) if other else file, asked, page)
    if other:
        return borrowed(runtime, text, other, images=images)
    if file.space == run.stores.files.spaces.team:  # it may be withdrawn, or the channel may gain a guest
        return borrowed(runtime, text, images=images)
    if text != prompts.NO_ROOM_FOR_IMAGES:
        await note_read(run.stores, file)
    is_seen = file.latest and not (page and file.form != IMAGE) and text != prompts.NO_ROOM_FOR_IMAGES
    return result(runtime, text, Changes(path=path, images=images), files=seen.noted(file) if is_seen else {})


async def _read(call: Call, file: Version, asked: texts.Asked, page: int | None) -> tuple[str, list[Picture]]:
    if (page or file.form == IMAGE) and room(call).window < IMAGE_TOKENS + _AROUND_AN_IMAGE:
        return prompts.NO_ROOM_FOR_IMAGES, []
    if file.form == IMAGE:
        return f"{file.path} is an image.", [file.id]
    if page:
        await pictures.of_page(call.context, file, page)
        return f"This is page {page} of {file.path}.", [[file.id, page]]
    if file.form == OPAQUE:
        return await call.context.stores.reader.start(file), []
    text, pages = await _lines(call, file, asked)
    return text, [[file.id, number] for number in pages]


async def _lines(call: Call, file: Version, asked: texts.Asked) -> tuple[str, list[int]]:
    """With the numbers of the scanned pages among them."""
    reader, most, pages = call.context.stores.reader, min(room(call).images, MOST_SCANS), list[int]()
    where: dict[str, Any] = {"path": file.path, "asked": asked, "room": room(call).page}
    if file.form == DOCUMENT:
        text, pages = await reader.on_text(file, partial(scans.page, most=most, each=IMAGE_TOKENS, **where))
    else:
        text = await reader.on_text(file, partial(texts.page, **where))
    procedure = await as_a_procedure(call.context, file, text)
    lines = [procedure or (prompts.material(text) if file.is_from_outside else text)]
    if file.form != DOCUMENT and is_a_guess(file.form):
        lines.append(marks.guessed(file.form))
    if (old := (await standing_of(call.context.stores, [file])).get(file.path)) and old.because:
        lines.append(f"[This is {old.mark}: {old.because[0].path} has changed, or is out of date too.]")
    if pages and not most:
        lines.append(prompts.NO_ROOM_FOR_IMAGES)
    return "\n".join(lines), pages[:most]


@tool(
    "Searching the files for {pattern}",
    "Find lines that match a regular expression, in all files or under path. Begin with (?i) to ignore case. Give"
    " offset for the next page.",
    quotes_messages=lambda arguments: True,
    **ON_FILES,
)
async def grep(runtime: Call, pattern: str, path: str | Unsaid = "", offset: int = 0) -> Result:
    if offset < 0:
        raise Refused("offset cannot be negative. Start at offset=0.")
    store, thread = runtime.context.stores.files, runtime.context.turn.thread
    folder = paths.folder(path or "")
    is_valid = patterns.is_valid(pattern)
    if folder.startswith((paths.CHAT, paths.HISTORY)):
        return await _grep_messages(runtime, folder, pattern, offset)
    files, has_more = ((await store.listing(thread, folder))[0], False) if folder else await _all_at_hand(runtime)
    if folder and not files:
        await store.require(thread, folder)
    hints = [] if is_valid else ["[That is not a valid regular expression, so it was matched as plain text.]"]
    as_plain_text = patterns.is_plain(pattern) or not is_valid
    found, total, stopped_in = await _matches(runtime, files, pattern, as_plain_text, offset + PAGE_MATCHES)
    rows = fitting(found[offset:], room(runtime).inline)
    evidence.narrow_to(lambda file: any(row.startswith(f"{file.path}:") for row in rows))
    shown, outside = "\n".join(rows), tuple(f"{file.path}:" for file in files if file.is_from_outside)
    if any(row.startswith(outside) for row in rows):
        shown = prompts.material(shown)
    if total:
        more = f" For more, call grep with offset={offset + len(rows)}." if offset + len(rows) < total else ""
        hints.append(f"[{total} matching line{'' if total == 1 else 's'}{' so far' if stopped_in else ''}.{more}]")
    if not folder and (unsaved := await _only_in_the_record(runtime, files)):
        hints.append(f"[Long messages that are in no file were not searched. Give as path: {', '.join(unsaved)}.]")
    if has_more:
        hints.append("[The channel's files were not searched. Give path channel.]")
    if stopped_in:
        hints.append(
            f"[The search is unfinished. It stopped in {stopped_in}, as the pattern takes too long. "
            "Simplify it, or give a path.]"
        )
    elif not total:
        shown = "No matches."
    is_the_teams = any(row.startswith(paths.TEAM_SKILLS) for row in rows)
    return (borrowed if is_the_teams else result)(runtime, "\n".join(filter(None, [shown, *hints])))


async def _all_at_hand(call: Call) -> tuple[list[Version], bool]:
    """The thread's files, and the channel's unless they are many. Also returns whether those are left out."""
    store = call.context.stores.files
    own = await store.files_of(call.context.turn.thread)
    shared = await store.files_of(store.spaces.channel, _GREPPED_FILES + 1) if store.spaces.channel else []
    if len(shared) > _GREPPED_FILES or sum(file.size for file in shared) > _GREPPED_BYTES:
        return own, True
    hiding = {file.path for file in own}
    return [*own, *(file for file in shared if file.path not in hiding)], False


async def _only_in_the_record(call: Call, files: Sequence[Version]) -> list[str]:
    """The latest long messages that a full thread had no room to save."""
    run, saved = call.context, {file.path for file in files}
    long = await run.stores.transcript.longer_than(run.turn.thread, int(room(call).inline), most=20)
    unsaved = (entry for entry in long if paths.pasted_path(entry.number) not in saved)
    return [paths.history_path(entry.number) for entry in unsaved if tokens(entry.text) > room(call).inline]


async def _grep_messages(call: Call, path: str, pattern: str, offset: int) -> Result:
    run, is_a_chat = call.context, path.startswith(paths.CHAT)
    text = await (chat_text(run, path) if is_a_chat else history_text(run, run.turn.thread, path))
    is_plain = patterns.is_plain(pattern) or not patterns.is_valid(pattern)
    search = partial(patterns.matching, text, pattern, as_plain_text=is_plain, most=offset + PAGE_MATCHES)
    try:
        matches = await processes.run(search, size=len(text), seconds=patterns.SECONDS)
    except (TimeoutError, processes.ChildFailed):
        raise Refused("The pattern takes too long. Simplify it.") from None
    rows = fitting([f"{path}:{index + 1}: {line}" for index, line in matches.first][offset:], room(call).inline)
    shown = prompts.material("\n".join(rows)) if is_a_chat else "\n".join(rows)
    return (borrowed if is_a_chat else result)(
        call, f"{shown}\n[{len(rows)} of {matches.total} matching lines.]" if matches.total else "No matches."
    )


async def _matches(
    call: Call, files: Sequence[Version], pattern: str, as_plain_text: bool, most: int
) -> tuple[list[str], int, str | None]:
    """The first rows, the number of all, and the file in which the time ran out, if it did."""
    reader, total, spare = call.context.stores.reader, 0, patterns.SECONDS
    found: list[str] = []
    for file in files:
        spare += await reader.text_size(file) * patterns.SECONDS_A_BYTE
        match = scans.matching if file.form == DOCUMENT else patterns.matching
        search = partial(match, pattern=pattern, as_plain_text=as_plain_text, most=most - len(found))
        try:
            matches = await reader.on_text(file, search, None if as_plain_text else max(spare, 0.01))
        except (TimeoutError, processes.ChildFailed):
            return found, total, file.path
        found += [f"{file.path}:{index + 1}: {line}" for index, line in matches.first]
        total, spare = total + matches.total, spare - matches.seconds
    return found, total, None
