"""What a turn did to the files, in one line."""

from collections.abc import Iterable

from agent.store.stores import Stores
from agent.store.versions import Version
from agent.text import diff, paths

_MOST_NAMED = 6


def spans(versions: Iterable[Version]) -> dict[str, tuple[int, Version]]:
    """For each path: the number of the version before the first of these, and the last of these."""
    found: dict[str, tuple[int, Version]] = {}
    for version in versions:
        found[version.path] = (found.get(version.path, (version.number - 1,))[0], version)
    return found


async def changes_line(stores: Stores, thread: str, turn: int) -> str:
    files = stores.files
    changed = spans(v for v in await files.of_turn(thread, turn) if not paths.is_housekeeping(v.path))
    changed = {path: span for path, span in changed.items() if span[1].exists or not span[1].is_of_a_move}
    parts = []
    for path, (number, last) in list(changed.items())[:_MOST_NAMED]:
        if not last.exists:
            parts.append(f"{path} deleted")
            continue
        if last.origin:
            parts.append(f"{path} v{last.number}, {last.action}")
            continue
        if last.recipe and not last.is_text:
            parts.append(f"{path} v{last.number}")
            continue
        before = await files.numbered(thread, path, number) if number else None
        added, removed = await stores.reader.on_both(before, last, diff.counts)
        parts.append(f"{path} v{last.number}, +{added} -{removed}")
    if len(changed) > _MOST_NAMED:
        parts.append(f"and {len(changed) - _MOST_NAMED} more")
    return " · ".join(parts)
