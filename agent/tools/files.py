"""The tools that change and share files. Each returns only the paths that it changed in the state's `files`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from langchain_core.messages import ToolMessage
from langgraph.types import Command

from agent import prompts
from agent.bounds import large_files
from agent.compute.editing import editor
from agent.compute.editing.records import Asked
from agent.context import seen
from agent.context.offload import refuse_a_placeholder
from agent.errors import Refused
from agent.events import Elsewhere
from agent.store import evidence, outgoing
from agent.store.content import Content, edited
from agent.store.files.adding import Conflict
from agent.store.skills.guards import if_no_skill
from agent.store.spaces import is_shared
from agent.store.standing import standing_of
from agent.store.versions import Act, Base, Change, Version
from agent.text import lines as texts
from agent.text import paths
from agent.tools.elsewhere import other_thread, stores_of
from agent.tools.folders import copied_whole, deleted_whole
from agent.tools.spec import ON_FILES, Call, Result, Unsaid, cause, result, tool

_EDIT_TRIES = 25  # each that fails does so because another has landed


def if_misplaced(version: Version) -> str:
    return _if_not_shared(version) + if_no_skill([version])


def _if_not_shared(version: Version) -> str:
    if is_shared(version.space):
        return ""
    if paths.is_shared(version.path):
        return f" {prompts.NOT_SHARED.format(path=version.path)}"
    return " Only channel/, in small letters, is shared." if version.path.lower().startswith(paths.CHANNEL) else ""


def _seen(call: Call) -> seen.Seen:
    return call.state.get("files", {})


def _require_text(version: Version) -> None:
    if not version.is_text:
        raise Refused(
            f"{version.path} is not a text file, so text cannot replace it. Write your text to a new file. "
            "edit_file changes the words of a .docx or a .pptx."
        )


async def _save(call: Call, path: str, content: Content | None, action: str, based_on: Base) -> Version:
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
    store, thread = runtime.context.stores.files, runtime.context.turn.thread
    if (version := await store.caused_by(thread, cause(runtime))) is None:
        current = await store.latest(thread, path)
        if current and current.exists:
            if seen.has_seen(_seen(runtime), current):
                _require_text(current)
        elif _was_taken_away(runtime, path, current):
            return _refused_once(runtime, path, current)
        try:
            version = await _save(
                runtime, path, Content(content.encode()), "written", seen.base(_seen(runtime), current)
            )
        except Conflict as conflict:
            raise Refused(
                f"{conflict} You have not seen that version, so nothing was written. Read it first with read_file."
            ) from None
    told = f"Saved {path} (version {version.number}, {texts.size_label(version.size)}).{if_misplaced(version)}"
    return result(runtime, told, {"path": path}, files=seen.noted(version))


def _was_taken_away(call: Call, path: str, deletion: Version | None) -> bool:
    """By another thread, since the agent saw it. To write what it remembers would bring it back, or fork it."""
    turn = call.context.turn
    is_our_doing = deletion is not None and deletion.made_in == turn.thread
    return bool(turn.spaces.channel) and seen.has_seen_a_shared(_seen(call), path) and not is_our_doing


def _refused_once(call: Call, path: str, deletion: Version | None) -> Result:
    """So it changes the state, which an exception cannot."""
    how = deletion.action if deletion else "removed for good"
    text = f"Error: {path} has been {how} since you saw it, so nothing was written. To start it anew, write it again."
    message = ToolMessage(text, tool_call_id=call.tool_call_id, status="error")
    return Command(update={"messages": [message], "files": seen.forgotten(path)})


async def _edited(call: Call, current: Version, asked: Asked) -> tuple[Content, tuple[str, ...]]:
    """With what the model should know of the change."""
    reader = call.context.stores.reader
    if not current.is_text:
        return await editor.edited(reader, current, asked, call.context.turn.zone)
    if asked.comment.strip():
        raise Refused("A comment can only be added in Word, so nothing was changed. Leave it out.")
    edit = partial(edited, old=asked.old, new=asked.new, everywhere=asked.everywhere, encoding=current.form)
    return await reader.on_text(current, edit), ("Only Word tracks changes.",) if asked.tracked else ()


async def _edit(call: Call, path: str, asked: Asked) -> tuple[Version, tuple[str, ...]]:
    """If another change lands first, the edit is made to that version, where its text must match again."""
    for _ in range(_EDIT_TRIES):
        current = await call.context.stores.files.require(call.context.turn.thread, path)
        async with large_files.holding(current.size):
            content, remarks = await _edited(call, current, asked)
            with suppress(Conflict):
                return await _save(call, path, content, "edited", current), remarks
    raise Refused(f"Others keep changing {path}, so nothing was changed. Try again.")


@tool(
    "Editing {file_path}",
    "Replace exact text in a file, also a .docx or .pptx. old_string must occur once, unless replace_all is set. "
    "Leave out the line numbers that read_file shows. "
    "Word tracks the change, and takes a comment, even with no change.",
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
        asked = Asked(old_string, new_string, replace_all, comment or "", tracked, turn.author.name)
        version, remarks = await _edit(runtime, path, asked)
    before = await store.numbered(version.space, path, version.number - 1)
    is_seen = before and seen.has_seen(_seen(runtime), before)  # to change a few words in a version is not to see it
    told = " ".join([f"Edited {path} (version {version.number}).{if_misplaced(version)}", *remarks])
    return result(runtime, told, {"path": path}, files=seen.noted(version) if is_seen else {})


@tool("Deleting {file_path}", "Delete a file. People can restore it.", writes=True, **ON_FILES)
async def delete_file(runtime: Call, file_path: str) -> Result:
    store, thread = runtime.context.stores.files, runtime.context.turn.thread
    path = paths.normalize(file_path)
    with _unless_unseen(path):
        if whole := await deleted_whole(runtime, path):
            return whole
    if await store.caused_by(thread, cause(runtime)) is None:
        seen.require_if_shared(_seen(runtime), thread, current := await store.require(thread, path))
        with _unless_unseen(path):
            await _save(runtime, path, None, "deleted", current)
    now = await store.latest(thread, path) if paths.is_shared(path) else None
    behind = " The channel has a file of that name, which now shows here." if now and now.exists else ""
    return result(runtime, f"Deleted {path}.{behind}", files=seen.forgotten(path))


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
    path = paths.destination(destination, old := paths.normalize(source))
    if (version := await store.caused_by(turn.thread, cause(call))) is None:
        original = await store.at(turn.thread, old, number)
        if act == Act.MOVED_HERE and not paths.is_shared(path):
            seen.require_if_shared(_seen(call), turn.thread, original)
        based_on = seen.base(_seen(call), await store.latest(turn.thread, path))
        with _unless_unseen(path):
            version = await store.copy(
                turn.thread, original, path, turn.author, cause=cause(call), based_on=based_on, act=act
            )
    original_now = await store.by_id(version.origin or 0)
    files = seen.noted(version) if original_now and seen.has_seen(_seen(call), original_now) else seen.forgotten(path)
    return _arrived(call, version, files | (seen.forgotten(old) if act == Act.MOVED_HERE else {}))


def _arrived(call: Call, version: Version, files: seen.Update) -> Result:
    told = f"{version.path} (version {version.number}) was {version.action}.{if_misplaced(version)}"
    return result(call, told, {"path": version.path}, files=files)


async def _brought_here(call: Call, other: Elsewhere, source: str, destination: str, number: int | None) -> Result:
    """The copy has no trail, which would lead into the other thread for good."""
    stores, turn = call.context.stores, call.context.turn
    path = paths.destination(destination, old := paths.normalize(source))
    if version := await stores.files.caused_by(turn.thread, cause(call)):
        evidence.note_written([version])
    else:
        original = await (await stores_of(call, other, old)).files.at(other.key, old, number)
        paths.require_a_true_name(path, None if original.is_text else old)
        based_on = seen.base(_seen(call), await stores.files.latest(turn.thread, path))
        async with stores.reader.as_content(original) as content:
            action = f"copied from {old} v{original.number} of {other.link}"
            change = Change(
                turn.thread, path, content, turn.author, cause(call), action, based_on, is_from_outside=True
            )
            with _unless_unseen(path):
                (version,) = await stores.files.save_all([change])
    return _arrived(call, version, seen.forgotten(path))


@tool(
    "Copying {source}",
    "Copy any file or folder, an old version, or another thread's.",
    writes=True,
    **ON_FILES,
)
async def copy_file(
    runtime: Call, source: str, destination: str, version: int | Unsaid = None, thread: str | Unsaid = None
) -> Result:
    other = await other_thread(runtime, thread)
    if not version and (whole := await copied_whole(runtime, source, destination, Act.COPIED, other)):
        return whole
    if other:
        return await _brought_here(runtime, other, source, destination, version)
    return await _copied(runtime, source, destination, version, Act.COPIED)


@tool("Moving {source}", "Rename or move a file or folder.", writes=True, **ON_FILES)
async def move_file(runtime: Call, source: str, destination: str) -> Result:
    whole = await copied_whole(runtime, source, destination, Act.MOVED_HERE)
    return whole or await _copied(runtime, source, destination, None, Act.MOVED_HERE)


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
    if changed := await outgoing.changes_it_lacks(run.stores, version):
        note += f" It is as it was uploaded, and lacks the changes to {', '.join(changed)}: share those too."
    if await outgoing.gets_marks(run.stores, version):
        note += " Its cells that look like formulas go as text, after an apostrophe. Real formulas need a workbook."
    return result(runtime, f"{version.path} will be attached to your reply.{note}", shared=[version.id])
