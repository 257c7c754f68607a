"""A message's attachments, as the model first sees them: an outline and a start, or an image."""

from functools import partial

from agent import prompts
from agent.context.budget import Room
from agent.context.state import Run
from agent.documents import marks
from agent.documents.outline import glance
from agent.documents.text import is_a_guess
from agent.model.stamp import Picture
from agent.store import returns
from agent.store.content import DOCUMENT, IMAGE, OPAQUE
from agent.store.not_updated import not_updated
from agent.store.results import results_of
from agent.store.transcript import Entry
from agent.store.versions import Version
from agent.text import paths
from agent.text.lines import head, size_label
from agent.text.tokens import tokens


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
    if is_a_document and await run.stores.files.latest(version.space, paths.source_of(version.path)):
        lines.append(f"[Its markup, which you can edit, is in {paths.source_of(version.path)}.]")
    if len(start) < seen.length:
        lines.append("[Only the start is shown; read_file has the rest.]")
    return lines, seen.scans


async def _on_results(run: Run, room: Room) -> list[str]:
    results = await results_of(run.stores, run.turn.thread, only_if_used=True)
    old = await not_updated(results)
    behind = [path for path, why in old.items() if path not in results.out_of_date and why.is_news]
    told = {prompts.STALE: [*results.out_of_date], prompts.NOT_UPDATED: behind}
    return [words.format(names=head(", ".join(names), room.preview / 2)) for words, names in told.items() if names]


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
        if note := (await returns.judged(run.stores.files, version)).note:
            lines.append(f"[{note}]")
    return [*lines, *(await _on_results(run, room) if entry.attached else [])], images
