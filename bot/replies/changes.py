"""What a turn did to the files and to what is made from them, in one line."""

from collections.abc import Iterable

from agent.store.not_updated import NOT_UPDATED, not_updated
from agent.store.results import OUT_OF_DATE, results_of
from agent.store.stores import Stores
from agent.store.versions import Version
from agent.text import diff, paths
from agent.text.lines import counted
from bot.chat.records import Message

_MOST_NAMED = 6


def spans(versions: Iterable[Version]) -> dict[str, tuple[int, Version]]:
    """For each path: the number of the version before the first of these, and the last of these."""
    found: dict[str, tuple[int, Version]] = {}
    for version in versions:
        found[version.path] = (found.get(version.path, (version.number - 1,))[0], version)
    return found


async def _lines_changed(stores: Stores, versions: list[Version]) -> tuple[int, int]:
    """By these versions of one file, and not by those that other threads made in between."""
    numbers, added, removed = {(version.space, version.number) for version in versions}, 0, 0
    starts = [version for version in versions if (version.space, version.number - 1) not in numbers]
    ends = [version for version in versions if (version.space, version.number + 1) not in numbers]
    for first, last in zip(starts, ends, strict=True):
        before = await stores.files.numbered(first.space, first.path, first.number - 1) if first.number > 1 else None
        more, fewer = await stores.reader.on_both(before, last, diff.counts)
        added, removed = added + more, removed + fewer
    return added, removed


async def _on_changes(stores: Stores, versions: list[Version]) -> list[str]:
    changed = {path: span for path, span in spans(versions).items() if span[1].exists or not span[1].is_of_a_move}
    parts = []
    for path, (_, last) in list(changed.items())[:_MOST_NAMED]:
        if not last.exists:
            parts.append(f"{path} deleted")
            continue
        if last.origin:
            parts.append(f"{path} v{last.number}, {last.action}")
            continue
        if last.recipe and not last.is_text:
            parts.append(f"{path} v{last.number}")
            continue
        added, removed = await _lines_changed(stores, [version for version in versions if version.path == path])
        parts.append(f"{path} v{last.number}, +{added} -{removed}")
    if len(changed) > _MOST_NAMED:
        parts.append(f"and {len(changed) - _MOST_NAMED} more")
    return parts


async def _on_results(stores: Stores, thread: str, ids: set[int]) -> tuple[list[str], bool]:
    """What the versions with these ids have left behind."""
    results = await results_of(stores, thread, only_if_used=True)
    stale = results.out_of_date
    can_rebuild = any(version.id in ids for why in stale.values() for version in why)
    behind = [
        path
        for path, why in (await not_updated(results)).items()
        if path not in stale and why.is_news and (why.because.id in ids or (can_rebuild and why.because.path in stale))
    ]
    parts = [f"{counted(len(stale), 'result')} {OUT_OF_DATE}"] if can_rebuild else []
    parts += [f"{behind[0] if len(behind) == 1 else counted(len(behind), 'file')} {NOT_UPDATED}"] if behind else []
    return parts, can_rebuild


async def changes_line(stores: Stores, turn: int, asked: Message) -> tuple[str, bool]:
    """Also returns whether the turn has left something to rebuild."""
    thread = asked.thread
    made = [version for version in await stores.files.of_turn(thread, turn) if not paths.is_housekeeping(version.path)]
    attached = await stores.files.came_with(thread, asked.id) if asked.attachments else []
    if not (made or attached):
        return "", False
    marks, can_rebuild = await _on_results(stores, thread, {version.id for version in [*made, *attached]})
    return " · ".join([*await _on_changes(stores, made), *marks]), can_rebuild
