"""A skill is a standing instruction, so only a person changes one: by a command, or in a turn of their own.

These guards stand in the file store, which every tool saves through.
"""

import asyncio
from collections.abc import Sequence

from agent.errors import Refused
from agent.store.content import Content
from agent.store.files.store import Guard
from agent.store.reader import FileReader
from agent.store.skills.catalogue import NOT_TEXT, front_of, is_of_a_skill
from agent.store.spaces import Spaces
from agent.store.stores import Stores
from agent.store.versions import REBUILD, Change, Version
from agent.text import skill_format
from agent.text.skill_format import FORMAT, FRONT_CHARS, MAIN, OF_THE_CHANNEL, Front, folder_of, name_of

_AN_ATTACHMENT = "upload:"  # begins the cause of each version that one brings
ONLY_A_PERSON = (
    "{path} is part of a skill, and only a person's own request can change one. So it is as it was. "
    "Whoever wants the change must ask for it in a new message."
)
NOT_BY_CODE = (
    "{path} is in a skill, which code, charts and exports can only read, so nothing was saved. Write to another "
    "folder. If a person has asked for that file to be in the skill, copy_file then puts it there."
)
_NO_SKILL = f"It is no skill there: one goes in {OF_THE_CHANNEL}NAME/{MAIN}, in just those letters."


def if_no_skill(files: Sequence[Version]) -> str:
    """What to add to a result, if one of the files looks as if it was meant for a skill and is in none."""
    for file in files:
        is_meant = file.path.lower().startswith(("skills/", OF_THE_CHANNEL)) or file.name.lower() == MAIN.lower()
        if is_meant and file.exists and not is_of_a_skill(file.space, file.path):
            return f" {_NO_SKILL}"
    return ""


def _to_skills(changes: Sequence[Change]) -> list[Change]:
    return [change for change in changes if is_of_a_skill(change.space, change.path)]


def invalid(path: str, why: Refused) -> Refused:
    return Refused(f"{path} is no valid skill, so nothing was saved. {why}\n{FORMAT}")


async def outside_a_turn(changes: Sequence[Change]) -> None:
    """A person's command says what it changes. A rebuild or an attachment would change a skill in passing."""
    for change in _to_skills(changes):
        if change.author.turn is not None or change.cause.startswith((REBUILD, _AN_ATTACHMENT)):
            raise Refused(ONLY_A_PERSON.format(path=change.path))


async def _nobodys(changes: Sequence[Change]) -> None:
    for change in _to_skills(changes):
        raise Refused(ONLY_A_PERSON.format(path=change.path))


def _front_in(content: Content) -> Front:
    if content.reading is not None:
        raise Refused(NOT_TEXT)
    return skill_format.read(content._replace(data=content.data[: FRONT_CHARS * 4]).text)


async def _require_the_format(reader: FileReader, change: Change) -> None:
    path, folder = change.path, folder_of(change.path)
    if not (folder and path.startswith(folder)):
        raise Refused("It is not inside a skill's folder.")
    skill_format.require_a_name(name_of(path))
    if path != folder + MAIN:
        if path.lower() == (folder + MAIN).lower():
            raise Refused(f"The file must be named {MAIN}, in just those capitals.")
    elif change.source:
        skill_format.require_its_folder(await front_of(reader, change.source), path)
    elif change.content:
        skill_format.require_its_folder(await asyncio.to_thread(_front_in, change.content), path)


def _a_persons(reader: FileReader) -> Guard:
    async def guard(changes: Sequence[Change]) -> None:
        for change in _to_skills(changes):
            if change.recipe and not change.source:
                raise Refused(NOT_BY_CODE.format(path=change.path))
            try:
                if change.content or change.source:
                    await _require_the_format(reader, change)
            except Refused as why:
                raise invalid(change.path, why) from None

    return guard


def for_a_turn(stores: Stores, spaces: Spaces, *, is_a_persons_own: bool) -> Stores:
    return stores.seen_from(spaces, _a_persons(stores.reader) if is_a_persons_own else _nobodys)
