"""Which skills a space holds. It takes a few queries, however many there are: each SKILL.md is parsed once."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from agent.db.database import Reader, under
from agent.errors import Refused
from agent.store import spaces
from agent.store.files.rows import PRESENT, select
from agent.store.reader import FileReader
from agent.store.stores import Stores
from agent.store.versions import Version
from agent.text import skill_format
from agent.text.lines import size_label
from agent.text.skill_format import FRONT_CHARS, MAIN, OF_THE_CHANNEL, OF_THE_TEAM, Front, folder_of, name_of

MOST_FILES, MOST_BYTES = 1000, 50 << 20  # that are copied or published at once
NOT_TEXT = "It is not a text file."
_UNDER = "thread = ? AND path > ? AND path < ?"
_MOST_KNOWN = 10_000

_known: dict[str, Front | str] = {}  # by the hash of a SKILL.md: its front matter, or what is wrong with it


@dataclass(frozen=True)
class Skill:
    folder: str  # with its slash
    main: Version | None  # its SKILL.md
    description: str = ""
    problem: str = ""  # why it is not offered
    turn: int = 0  # in which it first came

    @property
    def name(self) -> str:
        return name_of(self.folder)


def is_of_a_skill(space: str, path: str) -> bool:
    """A thread's own file of such a path is from before skills, and is none."""
    return spaces.is_shared(space) and f"{path}/".startswith((OF_THE_CHANNEL, OF_THE_TEAM))


def _top(space: str) -> str:
    return OF_THE_CHANNEL if spaces.is_a_channels(space) else OF_THE_TEAM


async def versions_under(reader: Reader, space: str, folder: str, condition: str = PRESENT) -> list[Version]:
    """Oldest first. `folder` ends in a slash."""
    return await select(reader, f"{_UNDER} AND {condition} ORDER BY id", space, *under(folder))


async def has_any(reader: Reader, team: str) -> bool:
    return bool(await select(reader, f"thread = ? AND {PRESENT} LIMIT 1", team))


async def any_is_published(reader: Reader, platform: str) -> bool:
    start = spaces.of_team(platform, "")
    return bool(await select(reader, f"thread > ? AND thread < ? AND {PRESENT} LIMIT 1", *under(start)))


def require_within_limits(files: Sequence[Version], what: str) -> None:
    if len(files) > MOST_FILES or sum(file.size for file in files) > MOST_BYTES:
        raise Refused(
            f"{what} holds {len(files):,} files and {size_label(sum(file.size for file in files))}. The limit is "
            f"{MOST_FILES:,} files and {size_label(MOST_BYTES)} at once, so nothing was done."
        )


async def front_of(reader: FileReader, main: Version) -> Front:
    """Raises Refused with the reason."""
    if not (main.is_text and main.hash):
        raise Refused(NOT_TEXT)
    if (front := _known.get(main.hash)) is None:
        start, _ = await reader.part(main, 0, FRONT_CHARS)
        try:
            front = await asyncio.to_thread(skill_format.read, start)  # deeply nested YAML takes a second
        except Refused as refusal:
            front = str(refusal)
        if len(_known) >= _MOST_KNOWN:
            del _known[next(iter(_known))]
        _known[main.hash] = front
    if isinstance(front, str):
        raise Refused(front)
    return front


async def skill_of(reader: FileReader, folder: str, main: Version | None, turn: int = 0) -> Skill:
    if main is None or not main.exists:
        return Skill(folder, None, problem=f"It has no {folder}{MAIN}.")
    try:
        skill_format.require_its_folder(front := await front_of(reader, main), main.path)
    except Refused as refusal:
        return Skill(folder, main, problem=str(refusal))
    return Skill(folder, main, front.description, turn=turn)


async def among(reader: FileReader, folder: str, files: Sequence[Version]) -> Skill:
    return await skill_of(reader, folder, next((file for file in files if file.path == folder + MAIN), None))


async def hidden_folders(stores: Stores) -> set[str]:
    """Those in which the thread has files of its own from before skills, which would be read in the skill's place."""
    thread = stores.files.spaces.thread
    own = [await versions_under(stores.database, thread, top) for top in (OF_THE_CHANNEL, OF_THE_TEAM)]
    return {folder_of(file.path) for files in own for file in files}


async def _valid_in(stores: Stores, space: str) -> list[Skill]:
    """In the order in which they came, which no edit changes."""
    top = _top(space)
    condition = f"{_UNDER} AND path LIKE ? AND (number = 1 OR latest = 1) ORDER BY id"
    turns, latest = dict[str, int](), dict[str, Version]()
    for version in await select(stores.database, condition, space, *under(top), f"%/{MAIN}"):
        if version.path == folder_of(version.path) + MAIN:
            turns.setdefault(version.path, version.turn or 0)
            latest[version.path] = version
    skills = [await skill_of(stores.reader, folder_of(path), main, turns[path]) for path, main in latest.items()]
    return [skill for skill in skills if not skill.problem]


async def offered(stores: Stores) -> list[Skill]:
    """To the thread that the stores are seen from: the channel's, and then the team's that have other names."""
    seen, by_name = stores.files.spaces, dict[str, Skill]()
    skills = [skill for space in seen.shared_with(seen.thread) for skill in await _valid_in(stores, space)]
    hidden = await hidden_folders(stores) if skills else set()
    for skill in skills:
        if skill.folder not in hidden:
            by_name.setdefault(skill.name, skill)
    return [*by_name.values()]


async def with_their_files(stores: Stores, space: str) -> dict[Skill, list[Version]]:
    """Every folder of a space, valid or not, by name."""
    folders = dict[str, list[Version]]()
    for file in await versions_under(stores.database, space, _top(space)) if space else ():
        folders.setdefault(folder_of(file.path), []).append(file)
    return {await among(stores.reader, folder, files): files for folder, files in sorted(folders.items())}
