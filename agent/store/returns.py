"""An attachment that has the name of a file that was sent. Whether it is that file's next version is judged here.

It never replaces a file of the channel, which may have been sent in any thread, and which others rely on.
"""

from functools import partial
from typing import NamedTuple

from agent.store.content import OPAQUE, Content
from agent.store.files.store import FileStore
from agent.store.reader import FileReader
from agent.store.spaces import is_shared
from agent.store.versions import Version
from agent.text import formulas, paths
from agent.text.tables import is_a_table

CAME_BACK = "came back as"  # the action of the version that it then becomes
UNMARKED = "cleared of added apostrophes"  # that of a table's version after it came back
_RETURNED, _UNMARKED = ":returned", ":unmarked"  # end their causes


class Return(NamedTuple):
    target: Version | None  # the version that it follows, if it does
    note: str  # for the agent


def cause_of(upload: Version) -> str:
    return upload.cause + _RETURNED


def cause_of_unmarking(upload: Version) -> str:
    return upload.cause + _UNMARKED


async def as_it_came(files: FileStore, brought: Version) -> Version | None:
    """What was attached, given a version that an attachment brought. None for the next version of a file of ours."""
    if brought.cause.endswith(_RETURNED):
        return None
    return await files.caused_by(brought.space, brought.cause.removesuffix(_UNMARKED))


def _as_downloaded(name: str) -> str:
    """Discord writes _ for a space."""
    return name.casefold().replace(" ", "_")


async def _sent_as(files: FileStore, upload: Version) -> dict[str, list[Version]]:
    """What was sent under its name before it came, oldest first, by the path that each file has now."""
    found: dict[str, list[Version]] = {}
    name, versions = _as_downloaded(upload.name), await files.sent_before(upload)
    if channel := files.spaces.holding(upload.space, paths.CHANNEL):
        for path in await files.paths_sent(channel, upload.saved_at):
            if _as_downloaded(path.rpartition("/")[2]) == name:
                versions += [v for v in await files.history(channel, path) if v.sent_at and v.sent_at < upload.saved_at]
    for sent in sorted(versions, key=lambda version: version.id):
        if _as_downloaded(sent.name) == name:
            now = await files.followed(upload.space, sent.path)
            found.setdefault(now.path if now else sent.path, []).append(sent)
    return found


def _unmarked(text: str, written: str, encoding: str) -> Content | None:
    return None if (bare := formulas.unmarked(text, written)) == text else Content.of(bare, encoding)


async def unmarked(files: FileStore, reader: FileReader, upload: Version) -> Content | None:
    """A table that has come back, without the apostrophes that `outgoing` gave it. None if it has none."""
    if not (upload.is_text and is_a_table(upload.name)):
        return None
    sent = [version for versions in (await _sent_as(files, upload)).values() for version in versions]
    if not sent or any(version.hash == upload.hash for version in sent):
        return None
    return await reader.on_both(upload, sent[-1], partial(_unmarked, encoding=upload.form))


async def judged(files: FileStore, upload: Version) -> Return:
    """As things stood when it came, so the answer is the same before and after it is taken back."""
    bare = await files.caused_by(upload.space, cause_of_unmarking(upload))
    target, note = await _judged(files, upload, (bare or upload).hash)
    return Return(target, f"{note} Version {bare.number} of {bare.path} is the same, {UNMARKED}." if bare else note)


async def _judged(files: FileStore, upload: Version, digest: str | None) -> Return:
    candidates = await _sent_as(files, upload)
    if len(candidates) != 1:
        names = " and ".join(candidates)
        return Return(None, names and f"{names} were sent under this name. It replaced none, as it could be either.")
    ((path, sent),) = candidates.items()
    was = f"{path} was sent earlier"
    if any(version.hash == digest for version in sent):
        return Return(None, f"{was}, and has come back unchanged.")
    before = next((version for version in await files.trail(upload.space, path) if version.id < upload.id), None)
    is_changed = before is None or before.hash != sent[-1].hash
    if before and is_shared(before.space):
        since = " It has changed since, so the two may need merging." if is_changed else ""
        return Return(None, f"{was}. It is the channel's, so this attachment did not replace it.{since}")
    if path == upload.path:
        lacking = f" It was changed meanwhile, so this may lack what version {upload.number - 1} has."
        return Return(None, f"{was}, and has come back.{lacking if is_changed else ''}")
    returned = await files.caused_by(upload.space, cause_of(upload))
    if upload.form == OPAQUE or before is None or is_changed:
        why = "this cannot be read" if upload.form == OPAQUE else "it has changed since, so the two may need merging"
        return Return(None, f"{was}. It was not replaced by this attachment: {why}.")
    note = f"{was} and has come back, so this is now also its version {returned.number}." if returned else ""
    if older := [version for version in sent if version.hash != before.hash]:
        note += f" Its version {older[-1].number} was sent too: if this was made from that, it lacks later changes."
    return Return(before, note if returned else f"{was}. It was not replaced by this attachment.")
