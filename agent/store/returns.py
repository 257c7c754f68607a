"""An attachment that has the name of a file that was sent. Whether it is that file's next version is judged here."""

from typing import NamedTuple

from agent.store.content import OPAQUE
from agent.store.files import FileStore
from agent.store.versions import Version

CAME_BACK = "came back as"  # the action of the version that it then becomes


class Return(NamedTuple):
    target: Version | None  # the version that it follows, if it does
    note: str  # for the agent


def cause_of(upload: Version) -> str:
    return f"{upload.cause}:returned"


def _as_downloaded(name: str) -> str:
    """Discord writes _ for a space."""
    return name.casefold().replace(" ", "_")


async def _sent_as(files: FileStore, upload: Version) -> dict[str, list[Version]]:
    """What was sent under its name before it came, oldest first, by the path that each file has now."""
    found: dict[str, list[Version]] = {}
    for sent in await files.sent_before(upload):
        if _as_downloaded(sent.name) == _as_downloaded(upload.name):
            now = await files.followed(sent.thread, sent.path)
            found.setdefault(now.path if now else sent.path, []).append(sent)
    return found


async def judged(files: FileStore, upload: Version) -> Return:
    """As things stood when it came, so the answer is the same before and after it is taken back."""
    candidates = await _sent_as(files, upload)
    if len(candidates) != 1:
        names = " and ".join(candidates)
        return Return(None, names and f"{names} were sent under this name. It replaced none, as it could be either.")
    ((path, sent),) = candidates.items()
    was = f"{path} was sent earlier"
    if any(version.hash == upload.hash for version in sent):
        return Return(None, f"{was}, and has come back unchanged.")
    before = next((version for version in await files.trail(upload.thread, path) if version.id < upload.id), None)
    is_changed = before is None or before.hash != sent[-1].hash
    if path == upload.path:
        lacking = f" It was changed meanwhile, so this may lack what version {upload.number - 1} has."
        return Return(None, f"{was}, and has come back.{lacking if is_changed else ''}")
    returned = await files.caused_by(upload.thread, cause_of(upload))
    if upload.form == OPAQUE or before is None or is_changed:
        why = "this cannot be read" if upload.form == OPAQUE else "it has changed since, so the two may need merging"
        return Return(None, f"{was}. It was not replaced by this attachment: {why}.")
    note = f"{was} and has come back, so this is now also its version {returned.number}." if returned else ""
    if older := [version for version in sent if version.hash != before.hash]:
        note += f" Its version {older[-1].number} was sent too: if this was made from that, it lacks later changes."
    return Return(before, note if returned else f"{was}. It was not replaced by this attachment.")
