"""What a purge takes with a file, and what it leaves. A purge stays in one space: the same in another is a copy."""

from pathlib import PurePosixPath

from agent.store import spaces
from agent.store.skills import publishing
from agent.store.stores import Stores
from agent.store.versions import Act, Version
from agent.text import paths
from bot.chat.markdown import code


async def names_of(stores: Stores, space: str, path: str) -> list[str]:
    """The file, and the names that it was moved from, unless they have been used again."""
    files = stores.unshared().files
    names, trail = [path], await files.trail(space, path)
    for name in dict.fromkeys(version.path for version in trail):
        latest = await files.latest(space, name)
        moved = await files.other_half(latest) if latest and latest.act == Act.MOVED_AWAY else None
        if moved and name not in names and moved.path in names:
            names.append(name)
    return names


async def members_of(stores: Stores, space: str, names: list[str]) -> list[str]:
    files = stores.unshared().files
    return [member.path for name in names for member in await files.members(space, name)]


async def going_with(stores: Stores, space: str, names: list[str]) -> list[str]:
    """Each with its markup, and with the files that were unpacked from it."""
    markup = (paths.source_of(name) for name in names if name.startswith(paths.UPLOADS))
    return [*names, *markup, *await members_of(stores, space, names)]


def _named(version: Version, thread: str) -> str:
    """Another thread's files are not named."""
    is_in_sight = version.space == thread or spaces.is_shared(version.space)
    return code(version.path) if is_in_sight else "the file of another thread that it came from"


async def what_stays(stores: Stores, thread: str, space: str, names: list[str]) -> str:
    """The other files that its content came from or went to. `stores` are as the thread sees them."""
    files, alone = stores.files, stores.unshared().files
    going = await going_with(stores, space, names)
    own = [version for name in names for version in await alone.history(space, name)]
    related = [await files.by_id(version.origin) for version in own if version.origin]
    related += [copy for name in going for copy in await files.made_from(thread, name)]
    for member in {version.path for version in own if version.act == Act.UNPACKED}:
        related += [await alone.latest(space, str(holder)) for holder in PurePosixPath(member).parents]
    others = dict.fromkeys(_named(v, thread) for v in related if v and not (v.space == space and v.path in going))
    said = f" The same content is in {', '.join(others)}, which must be purged too if it is to go." if others else ""
    results = set[str]()
    for holder in filter(None, (thread, files.spaces.channel)):
        for recipe in (await stores.recipes.of_thread(holder)).values():
            if any(read.path in going for read in recipe.inputs):
                results |= {version.path for version in await files.made_by(holder, recipe.cause)}
    if made := sorted(results - set(going)):
        said += f" What was made from it stays: {', '.join(map(code, made[:20]))}."
    if spaces.is_shared(space):
        said += " Copies and results that other threads have made for themselves stay."
    elif (channel := files.spaces.holding(thread, names[0])) and await alone.latest(channel, names[0]):
        said += " This one is the thread's own. The shared file of that name stays."
    for skill in await publishing.published_among(stores, space, names):
        said += f" What was published stays with the team, until an admin types {code(f'!skills withdraw {skill}')}."
    return said
