"""The state's `files`: the version of each file that the agent last read or wrote, and so may replace.

A thread's own file is known by its path and its version's number. A shared one is known by its version's id, since
another thread may purge it and make it again, and the numbers then start afresh. Its key is one that no path has.
"""

from collections.abc import Mapping

from agent.errors import Refused
from agent.store.spaces import is_a_channels, is_shared
from agent.store.versions import Version
from agent.text import paths

Seen = Mapping[str, int]
Update = dict[str, int | None]


def _shared_key(path: str) -> str:
    return f"/{path}"


def noted(version: Version) -> Update:
    return {_shared_key(version.path): version.id} if is_shared(version.space) else {version.path: version.number}


def forgotten(path: str) -> Update:
    return dict.fromkeys([path, _shared_key(path)] if paths.is_shared(path) else [path])


def has_seen(seen: Seen, version: Version) -> bool:
    return noted(version).items() <= seen.items()


def has_seen_a_shared(seen: Seen, path: str) -> bool:
    """Any version of it."""
    return _shared_key(path) in seen


def require_if_shared(seen: Seen, thread: str, file: Version) -> None:
    """Before it is taken from the other threads."""
    is_ours = file.made_in == thread and not has_seen_a_shared(seen, file.path)
    if is_a_channels(file.space) and not (is_ours or has_seen(seen, file)):
        raise Refused(
            f"{file.path} is shared, and you have not seen its version {file.number}, so nothing was done. "
            "Read it first."
        )


def shared_ids(seen: Seen) -> dict[str, int]:
    """By path."""
    return {key[1:]: mark for key, mark in seen.items() if key == _shared_key(key[1:])}


def base(seen: Seen, latest: Version | None) -> Version | int:
    """What a write must follow: the version that has been seen, or else no file."""
    return latest if latest and latest.exists and has_seen(seen, latest) else 0
