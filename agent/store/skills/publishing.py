"""The team's copy of a skill. All of its files change at once, and nothing in it leads back to its channel."""

from collections.abc import Sequence
from dataclasses import replace

from agent.bounds import large_files
from agent.db.database import under
from agent.errors import Refused
from agent.store import purge, spaces
from agent.store.content import Content, digest
from agent.store.files import rows
from agent.store.files.adding import Conflict
from agent.store.reader import FileReader
from agent.store.skills.catalogue import require_within_limits, versions_under
from agent.store.stores import Stores
from agent.store.versions import Author, Change, Version
from agent.text.skill_format import MAIN, OF_THE_TEAM, folder_of, name_of


async def content_of(reader: FileReader, version: Version) -> Content:
    """The caller holds a slot for large files until it has saved this."""
    async with reader.as_content(version) as content:
        return content


def inside(file: Version) -> str:
    """Its path within its skill."""
    return file.path.removeprefix(folder_of(file.path))


def are_the_same(some: Sequence[Version], others: Sequence[Version]) -> bool:
    return {inside(file): file.hash for file in some} == {inside(file): file.hash for file in others}


def _mark(channel: str) -> str:
    """Begins the cause of all that is published from there."""
    return f"publish:{digest(channel.encode())[:16]}:"


def is_from(published: Version, channel: str) -> bool:
    return published.cause.startswith(_mark(channel))


def is_by(published: Version, channel: str, message_id: str) -> bool:
    return published.cause.startswith(f"{_mark(channel)}{message_id}:")


async def published(stores: Stores, team: str, name: str) -> list[Version]:
    return await versions_under(stores.database, team, f"{OF_THE_TEAM}{name}/")


async def published_among(stores: Stores, channel: str, paths: Sequence[str]) -> list[str]:
    """The names of the skills with such files that the channel has published, whether or not it sees the team's."""
    names, start = {name_of(path) for path in paths} - {""}, spaces.of_team("", "").removesuffix(":")
    mains = [f"{OF_THE_TEAM}{name}/{MAIN}" for name in sorted(names)]
    condition = f"thread > ? AND thread < ? AND path = ? AND {rows.PRESENT}"
    found = [v for main in mains for v in await rows.select(stores.database, condition, *under(start), main)]
    return [name_of(main.path) for main in found if is_from(main, channel)]


async def _changes(
    stores: Stores, team: str, name: str, files: Sequence[Version], old: Sequence[Version], author: Author
) -> list[Change]:
    before, now = {inside(file): file for file in old}, {inside(file): file for file in files}
    by, changes = replace(author, message_id="", link=""), []
    for number, path in enumerate(sorted({*before, *now})):
        was, file = before.get(path), now.get(path)
        if was and file and was.hash == file.hash and path != MAIN:
            continue
        changes.append(
            Change(
                team,
                f"{OF_THE_TEAM}{name}/{path}",
                await content_of(stores.reader, file) if file else None,
                by,
                f"{_mark(files[0].space)}{author.message_id}:{number}",
                f"published from v{file.number}" if file else "deleted",
                was.number if was else 0,
                is_from_outside=bool(file and file.is_from_outside),
            )
        )
    return changes


async def publish(
    stores: Stores, team: str, name: str, files: Sequence[Version], old: Sequence[Version], author: Author
) -> None:
    """The channel's `files` take the place of the team's `old` ones.

    SKILL.md always gets a version. That says who published the whole, and makes the later of two at once fail.
    """
    require_within_limits(files, name)
    try:
        async with large_files.holding(sum(file.size for file in files)):
            changes = await _changes(stores, team, name, files, old, author)
            await stores.unshared().files.save_all(changes)  # to a thread that sees it, the team's is read-only
    except Conflict:
        raise Refused(f"Somebody has just published or withdrawn {name}, so nothing was published.") from None


async def withdraw(stores: Stores, team: str, name: str) -> None:
    """With every version that was ever published. It may be run again."""
    async with stores.database.transaction(team) as tx:
        await stores.files.drop(tx, team, await versions_under(tx, team, f"{OF_THE_TEAM}{name}/", rows.IS_THERE))
    await purge.free_bytes(stores, team)
