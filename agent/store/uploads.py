"""Which versions go with an attachment whose message is deleted, or no longer has it.

An attachment brings versions: itself, a page's markup, an archive's members, and the next version of a file that came
back. Each goes, with what was moved or restored from it, unless somebody has since changed it. A later file of the
same name is no change, and neither is a deletion.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

from agent.db.database import Reader
from agent.store.files import rows
from agent.store.versions import LEAVING, Act, Version

_UPLOAD = "upload:"  # begins the cause of each version that an attachment brings
_DIGITS = 16

Histories = Mapping[str, Sequence[Version]]  # by path, oldest first


def cause_of(message_id: str, source: str) -> str:
    """Of the attachment itself. The causes of all else that it brings add a colon and more."""
    lasting = source.partition("?")[0]  # an address may be signed anew at each edit
    return f"{_UPLOAD}{message_id}:{hashlib.sha256(lasting.encode()).hexdigest()[:_DIGITS]}"


def is_of(version: Version, cause: str, path: str, size: int) -> bool:
    return version.cause == cause


def is_named_like(version: Version, cause: str, path: str, size: int) -> bool:
    return (version.path, version.size) == (path, size)


def looks_like(version: Version, cause: str, path: str, size: int) -> bool:
    """A file's address changes when it is renamed, and a platform may state no more of one than its id."""
    return version.size == size or not size


def is_an_upload(version: Version) -> bool:
    return version.cause.startswith(_UPLOAD)


def _holding(brought: Version, histories: Histories, moves: Mapping[int, list[Version]]) -> list[Version]:
    """It, and the versions that have its bytes by a move or a restore."""
    found = [brought]
    for version in found:  # it grows
        same = [other for other in histories[version.path] if other.hash == brought.hash and other not in found]
        is_only_its = not any(map(is_an_upload, same))  # else a restore may be of the other upload
        found += [other for other in same if is_only_its and other.id > version.id]
        found += [moved for moved in moves.get(version.id, ()) if moved not in found]
    return found


def _was_changed(version: Version, history: Sequence[Version]) -> bool:
    place = history.index(version) + 1
    if place == len(history) or not (after := history[place]).exists:
        return False
    is_restored = any(earlier.hash == after.hash for earlier in history[:place])
    return not (is_restored or after.origin or is_an_upload(after))


def _going(brought: Sequence[Version], versions: Sequence[Version]) -> list[Version]:
    histories, moves = defaultdict[str, list[Version]](list), defaultdict[int, list[Version]](list)
    for version in versions:
        histories[version.path].append(version)
        if version.origin and version.act == Act.MOVED_HERE:
            moves[version.origin].append(version)
    going = [version for version in brought if not version.exists]  # of a member that its archive no longer had
    for version in brought:
        holding = _holding(version, histories, moves) if version.exists else []
        if not any(_was_changed(each, histories[each.path]) for each in holding):
            going += holding
    halves = {version.cause + LEAVING for version in going}
    return going + [version for version in versions if version.cause in halves]


async def going_with(reader: Reader, thread: str, message_id: str, kept: Sequence[int | str] = ()) -> list[Version]:
    """`kept` are the attachments that the message still has, as the record lists them."""
    brought = await rows.with_a_cause_under(reader, thread, f"{_UPLOAD}{message_id}:")
    staying = tuple(f"{version.cause}:" for version in brought if version.id in kept)
    if not (brought := [version for version in brought if not f"{version.cause}:".startswith(staying)]):
        return []
    names = [*(version.path for version in brought), *await rows.moved_to(reader, thread)]
    return _going(brought, await rows.of_paths(reader, thread, names))
