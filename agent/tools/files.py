"""The tools that change and share files. Each returns only the paths that it changed in the state's `files`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from agent import prompts
from agent.bounds import large_files
from agent.compute.editing import editor
from agent.compute.editing.records import Asked
from agent.context.offload import refuse_a_placeholder
from agent.errors import Refused
from agent.events import Elsewhere
from agent.store import outgoing
from agent.store.content import Content, edited
from agent.store.files.adding import Conflict
from agent.store.standing import standing_of
from agent.store.versions import Act, Change, Version
from agent.text import lines as texts
from agent.text import paths
from agent.tools.elsewhere import other_thread
from agent.tools.spec import ON_FILES, Call, Result, Unsaid, cause, result, tool


def _require_text(version: Version) -> None:
    if not version.is_text:
        raise Refused(
            f"{version.path} is not a text file, so text cannot replace it. Write your text to a new file. "
            "edit_file changes the words of a .docx or a .pptx."
        )


async def _save(call: Call, path: str, content: Content | None, action: str, based_on: int | None) -> Version:
    paths.require_writable(path)
    if content is not None and content.reading is None and paths.is_binary(path):
        makers = [name for name in ("export_document", "make_chart", "run_python") if name in call.context.tools]
        way = f"{', '.join(makers)} can make real ones" if makers else "say that you cannot make one"
        raise Refused(f"Text is not a real {paths.ending(path)} file, so nothing was saved. Use .md or .csv; {way}.")
    turn = call.context.turn
    return await call.context.stores.files.save(
        turn.thread, path, content, turn.author, cause=cause(call), action=action, based_on=based_on
    )


@tool(
    "Writing {file_path}",
    "Create a file, or replace one that you have read. Earlier versions are kept.",
    writes=True,
    bodies=("content",),
    **ON_FILES,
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


async def _edited(call: Call, current: Version, asked: Asked) -> tuple[Content, tuple[str, ...]]:
    """With what the model should know of the change."""
    reader = call.context.stores.reader
    if not current.is_text:
        return await editor.edited(reader, current, asked, call.context.turn.zone)
    if asked.comment.strip():
        raise Refused("A comment can only be added in Word, so nothing was changed. Leave it out.")
    edit = partial(edited, old=asked.old, new=asked.new, everywhere=asked.everywhere, encoding=current.form)
    return await reader.on_text(current, edit), ("Only Word tracks changes.",) if asked.tracked else ()


@tool(
    "Editing {file_path}",
    "Replace exact text in a file, also a .docx or .pptx. old_string must occur once, unless replace_all is set. "
    "Leave out the line numbers that read_file shows.",
    more="Word tracks the change, and takes a comment, even with no change.",
    extras=("comment", "tracked"),
    writes=True,
    bodies=("old_string", "new_string"),
    **ON_FILES,
)
async def edit_file(
    runtime: Call,
    file_path: str,
    old_string: str,
    new_string: str,
    replace_all: bool = False,
    comment: str | Unsaid = None,
    tracked: bool | Unsaid = None,
) -> Result:
    store, turn = runtime.context.stores.files, runtime.context.turn
    path, remarks = paths.normalize(file_path), tuple[str, ...]()
    refuse_a_placeholder(new_string)
    if (version := await store.caused_by(turn.thread, cause(runtime))) is None:
        current = await store.require(turn.thread, path)
        asked = Asked(old_string, new_string, replace_all, comment or "", tracked, turn.author.name)
        async with large_files.holding(current.size):
            content, remarks = await _edited(runtime, current, asked)
            version = await _save(runtime, path, content, "edited", current.number)
    # Changing a few words in a teammate's version is not seeing it.
    seen = {path: version.number} if runtime.state.get("files", {}).get(path) == version.number - 1 else {}
    told = " ".join([f"Edited {path} (version {version.number}).", *remarks])
    return result(runtime, told, {"path": path}, files=seen)


@tool("Deleting {file_path}", "Delete a file. People can restore it.", writes=True, **ON_FILES)
async def delete_file(runtime: Call, file_path: str) -> Result:
    store, thread = runtime.context.stores.files, runtime.context.turn.thread
    path = paths.normalize(file_path)
    if await store.caused_by(thread, cause(runtime)) is None:
        await _save(runtime, path, None, "deleted", (await store.require(thread, path)).number)
    return result(runtime, f"Deleted {path}.", files={path: None})


@contextmanager
def _unless_unseen(path: str) -> Iterator[None]:
    try:
        yield
    except Conflict:
        raise Refused(
            f"{path} has a version that you have not seen, so nothing was done. Read it first, or use another name."
        ) from None


async def _copied(call: Call, source: str, destination: str, number: int | None, act: Act) -> Result:
    store, turn = call.context.stores.files, call.context.turn
    old, seen = paths.normalize(source), call.state.get("files", {})
    path = paths.destination(destination, old)
    if (version := await store.caused_by(turn.thread, cause(call))) is None:
        original = await store.at(turn.thread, old, number)
        based_on = seen.get(path, 0) if await store.latest(turn.thread, path) else 0
        with _unless_unseen(path):
            version = await store.copy(
                turn.thread, original, path, turn.author, cause=cause(call), based_on=based_on, act=act
            )
    original_now = await store.by_id(version.origin or 0)
    was_seen = original_now is not None and seen.get(old) == original_now.number
    files = {path: version.number if was_seen else None} | ({old: None} if act == Act.MOVED_HERE else {})
    return result(call, f"{path} (version {version.number}) was {version.action}.", {"path": path}, files=files)


async def _brought_here(call: Call, other: Elsewhere, source: str, destination: str, number: int | None) -> Result:
    """The copy has no trail, which would lead into the other thread for good."""
    stores, turn = call.context.stores, call.context.turn
    path = paths.destination(destination, old := paths.normalize(source))
    if (version := await stores.files.caused_by(turn.thread, cause(call))) is None:
        original = await stores.files.at(other.key, old, number)
        paths.require_a_true_name(path, None if original.is_text else old)
        based_on = call.state.get("files", {}).get(path, 0) if await stores.files.latest(turn.thread, path) else 0
        async with stores.reader.loaded(original) as data:
            content = Content(data, original.form, await stores.reader.reading(original))
            action = f"copied from {old} v{original.number} of {other.link}"
            change = Change(
                turn.thread, path, content, turn.author, cause(call), action, based_on, is_from_outside=True
            )
            with _unless_unseen(path):
                (version,) = await stores.files.save_all([change])
    return result(call, f"{path} (version {version.number}) was {version.action}.", {"path": path}, files={path: None})


@tool("Copying {source}", "Copy any file, an old version, or another thread's.", writes=True, core=False, **ON_FILES)
async def copy_file(
    runtime: Call, source: str, destination: str, version: int | Unsaid = None, thread: str | Unsaid = None
) -> Result:
    if other := await other_thread(runtime, thread):
        return await _brought_here(runtime, other, source, destination, version)
    return await _copied(runtime, source, destination, version, Act.COPIED)


@tool("Moving {source}", "Rename or move a file.", writes=True, core=False, **ON_FILES)
async def move_file(runtime: Call, source: str, destination: str) -> Result:
    return await _copied(runtime, source, destination, None, Act.MOVED_HERE)


@tool(
    "Attaching {file_path}",
    "Attach a file to your reply, so that people can download it.",
    for_subagents=False,
    **ON_FILES,
)
async def share_file(runtime: Call, file_path: str) -> Result:
    run = runtime.context
    version = await run.stores.files.require(run.turn.thread, paths.normalize(file_path))
    if version.unread:
        raise Refused(prompts.UNREAD.format(path=version.path))
    note = "".join(f" It is {old.mark}: say so." for old in (await standing_of(run.stores, [version])).values())
    members = await run.stores.files.members(version.space, version.path)
    if changed := [member.path for member in members if member.hash and member.act != Act.UNPACKED]:
        note += f" It is as it was uploaded, and lacks the changes to {', '.join(changed[:5])}: share those too."
    if await outgoing.gets_marks(run.stores, version):
        note += " Its cells that look like formulas go as text, after an apostrophe. Real formulas need a workbook."
    return result(runtime, f"{version.path} will be attached to your reply.{note}", shared=[version.id])
