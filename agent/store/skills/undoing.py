"""Taking back what one turn did to a channel's skills: all of it, and only if that wipes no later change."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from agent.errors import Refused
from agent.store import spaces
from agent.store.files.adding import Conflict
from agent.store.files.rows import IS_THERE, caused_by, select
from agent.store.skills.catalogue import is_of_a_skill, versions_under
from agent.store.skills.publishing import content_of
from agent.store.stores import Stores
from agent.store.versions import LEAVING, Author, Change, Version
from agent.text.skill_format import folder_of, name_of

_CHANGED = "Nothing was undone, since {who} has changed {name} meanwhile. !history and !restore reach each version."


def _state(history: Iterable[Version]) -> dict[str, Version]:
    """The files that these versions leave."""
    return {path: last for path, last in {version.path: version for version in history}.items() if last.exists}


def _hashes(history: Iterable[Version]) -> dict[str, str | None]:
    return {path: version.hash for path, version in _state(history).items()}


async def _putting_back(stores: Stores, latest: Version, old: Version | None, author: Author, thread: str) -> Change:
    """Gives the file the bytes of `old`, or deletes it."""
    cause = f"unteach:{latest.id}"
    change = Change(latest.space, latest.path, None, author, cause, "deleted", latest, made_in=thread, is_in_place=True)
    if old is None:
        return change
    change = replace(change, recipe=old.recipe, made_as=old.made_as, is_from_outside=old.is_from_outside)
    return replace(change, content=await content_of(stores.reader, old), action=f"restored from v{old.number}")


async def _moved_in(stores: Stores, made: Sequence[Version]) -> list[tuple[Version, Version]]:
    """The deletion and the last version of each file that was moved into a skill, unless its name is in use again."""
    found = []
    for version in made:
        for space in (version.made_in, version.space):
            gone = await caused_by(stores.database, space, version.cause + LEAVING)
            if gone and gone.latest and not is_of_a_skill(gone.space, gone.path):
                old = await stores.unshared().files.numbered(gone.space, gone.path, gone.number - 1)
                found += [(gone, old)] if old and old.exists else []
    return found


async def undo(stores: Stores, one: Version, author: Author) -> list[Version]:
    """`one` is any version that the turn made. Returns the new ones, or raises Refused.

    Once its thread is erased, a version no longer says which turn made it.
    """
    of_the_turn = await select(stores.database, "thread = ? AND turn = ? ORDER BY id", one.space, one.turn or -1)
    made = [version for version in of_the_turn if is_of_a_skill(version.space, version.path)]
    if not (spaces.is_a_channels(one.space) and made):
        raise Refused("There is nothing to undo: that reply's changes to skills are no longer known.")
    history, firsts = list[Version](), {version.path: version.id for version in reversed(made)}
    for folder in sorted({folder_of(path) for path in firsts} - {""}):
        history += await versions_under(stores.database, one.space, folder, IS_THERE)
    before = _state(version for version in history if version.id < firsts.get(version.path, 0))
    now, latest = _hashes(history), {version.path: version for version in history}
    differing = [path for path in firsts if now.get(path) != (before[path].hash if path in before else None)]
    if not differing:
        raise Refused("There is nothing to undo: the skills are as they were before that reply.")
    others = [v for v in history if v.turn != one.turn and v.id > firsts.get(v.path, made[-1].id)]
    is_as_it_was_left = now == _hashes(version for version in history if version.id <= made[-1].id)
    if others and (not is_as_it_was_left or any(other.id < made[-1].id for other in others)):
        raise Refused(_CHANGED.format(who=others[-1].author, name=name_of(others[-1].path)))
    files = [*((latest[path], before.get(path)) for path in differing), *await _moved_in(stores, made)]
    changes = [await _putting_back(stores, last, old, author, one.made_in) for last, old in files]
    try:
        return await stores.unshared().files.save_all(changes)
    except Conflict:
        raise Refused(_CHANGED.format(who="somebody", name=name_of(one.path))) from None
