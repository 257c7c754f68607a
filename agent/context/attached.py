"""A message's attachments, as the model first sees them: an outline and a start, or an image."""

from functools import partial

from agent import prompts
from agent.context.budget import Room
from agent.context.state import Run
from agent.documents import marks
from agent.documents.outline import glance
from agent.documents.text import is_a_guess
from agent.store.content import DOCUMENT, IMAGE, OPAQUE
from agent.store.files import RETURNED, FileStore, Version
from agent.store.transcript import Entry
from agent.text import paths
from agent.text.lines import head, size_label
from agent.text.tokens import tokens

Picture = int | list[int]  # see `pictures`


async def _as_a_return(files: FileStore, upload: Version) -> list[str]:
    """What became of it, if it has the name of a file that was sent."""
    if returned := await files.caused_by(upload.thread, upload.cause + RETURNED):
        return [
            f"[{returned.path} was sent earlier and has come back, so this is now also its version {returned.number}.]"
        ]
    if (sent := await files.last_sent(upload)) is None:
        return []
    was = f"{sent.path} was sent earlier as version {sent.number}"
    if sent.hash == upload.hash:
        return [f"[{was}, and has come back unchanged.]"]
    if sent.path == upload.path:
        before = await files.numbered(sent.thread, sent.path, upload.number - 1)
        lacking = f" It was changed meanwhile, so this may lack what version {upload.number - 1} has."
        return [f"[{was}, and has come back.{lacking if before and before.hash != sent.hash else ''}]"]
    why = "this cannot be read" if upload.form == OPAQUE else "it has changed since, so the two may need merging"
    return [f"[{was}. It was not replaced by this attachment: {why}.]"]


async def _of_a_text(run: Run, version: Version, size: float) -> tuple[list[str], list[int]]:
    """Also returns the numbers of its scanned pages."""
    is_a_document = version.form == DOCUMENT
    seen = await run.stores.reader.on_text(version, partial(glance, name=version.name, is_a_document=is_a_document))
    start = head(seen.start, size)
    if seen.outline and (is_a_document or len(start) < seen.length):
        outline = head(seen.outline, size * 0.6)
        start = head(start, max(size - tokens(outline), size / 2))
        lines = [prompts.material(f"[Outline: {outline}{'…' * (outline != seen.outline)}]\n{start}")]
    else:
        lines = [prompts.material(start)]
    if not is_a_document and is_a_guess(version.form):
        lines.append(marks.guessed(version.form))
    if is_a_document and await run.stores.files.latest(version.thread, paths.source_of(version.path)):
        lines.append(f"[Its markup, which you can edit, is in {paths.source_of(version.path)}.]")
    if len(start) < seen.length:
        lines.append("[Only the start is shown; read_file has the rest.]")
    return lines, seen.scans


async def attachments(run: Run, entry: Entry, room: Room) -> tuple[list[str], list[Picture]]:
    lines: list[str] = []
    images: list[Picture] = []
    for item in entry.attached:
        version = await run.stores.files.by_id(item) if isinstance(item, int) else None
        if version is None:
            lines.append(f"[Attachment: {item}]" if isinstance(item, str) else prompts.PURGED_ATTACHMENT)
            continue
        lines.append(f"[Attached: {version.path}, {size_label(version.size)}, version {version.number}]")
        if version.form == IMAGE:
            if len(images) < room.images:
                images.append(version.id)
            else:
                lines.append("[There is no room for this image here; read_file shows it.]")
        elif version.form == OPAQUE:
            lines.append(f"[{await run.stores.reader.start(version)}]")
        else:
            told, scans = await _of_a_text(run, version, min(room.preview, room.inline / 2 / len(entry.attached)))
            lines += told
            if scans and len(images) < room.images:
                images.append([version.id, scans[0]])
        lines += await _as_a_return(run.stores.files, version)
    return lines, images
