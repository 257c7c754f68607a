"""Looking at versions and bringing them back, for the commands and the browser's buttons alike."""

from dataclasses import replace

from agent.store import spaces
from agent.store.content import IMAGE, OPAQUE
from agent.store.reader import FileReader
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind
from agent.store.versions import Author, Change, Version
from agent.text import diff, paths
from agent.text.lines import shortened, size_label, stretch
from bot.store import threads

MEMBERS_STAY = "The files that were unpacked from it stay as they are, until it is attached again."
SHOWN_FIRST = 5  # of the channel's files. With a page of the thread's, they fill a menu on Discord
_AN_IMAGE = "(an image; download it to see it)"


def label(version: Version, path: str) -> str:
    """In the history of `path`, which goes on under the file's earlier names."""
    return f"v{version.number}" if version.path == path else f"{version.path} v{version.number}"


def summary(version: Version) -> str:
    size = f", {size_label(version.size)}" if version.exists else ""
    return f"{version.action} {'by' if version.turn is None else 'for'} {version.author}{size}"


def is_the_teams(version: Version) -> bool:
    return spaces.is_shared(version.space) and not spaces.is_a_channels(version.space)


def whose(version: Version) -> str:
    """Nothing, unless its path would mislead: a thread from before shared files can have its own under such a one."""
    return "this thread's own" if paths.is_shared(version.path) and not spaces.is_shared(version.space) else ""


async def made_from_where(stores: Stores, version: Version) -> str:
    """The thread from which a channel's version was made. The team's may come from where the reader cannot look."""
    if not (spaces.is_a_channels(version.space) and version.made_in):
        return ""
    if version.made_in == stores.files.spaces.thread:
        return "in this thread"
    title = await threads.title(stores.database, version.made_in)
    return f"in “{shortened(title, 40)}”" if title else "in another thread"


async def of_the_channel(stores: Stores) -> tuple[list[Version], int]:
    """Its newest files, and how many it has."""
    if not (channel := stores.files.spaces.channel):
        return [], 0
    return await stores.files.newest(channel, SHOWN_FIRST), (await stores.files.listing(channel, None, limit=0))[1]


async def readable(reader: FileReader, version: Version, start: int, length: int) -> tuple[str, int]:
    """A part of its text, and the length of the whole."""
    version = version.with_content()
    return stretch(_AN_IMAGE, start, length) if version.form == IMAGE else await reader.part(version, start, length)


async def difference(reader: FileReader, old: Version | None, new: Version) -> str:
    if old and old.hash == new.hash:
        return ""
    if {new.form, old.form if old else ""} & {IMAGE, OPAQUE}:
        return f"(not text: {size_label(old.size if old else 0)} before, {size_label(new.size)} after)"
    return (
        await reader.on_both(old, new, diff.unified) or "(the same text; only line ends, encoding or formatting differ)"
    )


async def change(stores: Stores, latest: Version, to: Version | None, author: Author, cause: str) -> Version:
    """Give a file the bytes of an older version, or delete it, and let the agent know."""
    wanted = Change(latest.space, latest.path, None, author, cause, "deleted", latest, is_in_place=True)
    if to and to.exists:
        async with stores.reader.as_content(to) as content:
            wanted = replace(wanted, content=content, action=f"restored from {label(to, latest.path)}")
            (version,) = await stores.files.save_all(
                [replace(wanted, recipe=to.recipe, made_as=to.made_as, is_unread=bool(to.unread))]
            )
    else:
        (version,) = await stores.files.save_all([wanted])
    text = f"{version.path} was {version.action}, and is now at version {version.number}."
    if version.exists and await stores.files.members(version.space, version.path):
        text += f" {MEMBERS_STAY}"
    if version.made_in:  # a channel's file can be restored from a screen that is in no thread
        await stores.transcript.add(version.made_in, Entry(cause, Kind.NOTE, author.name, text, link=author.link))
    await make_findable(stores, version)
    return version


async def make_findable(stores: Stores, version: Version) -> None:
    """Other threads search a shared file, and no worker of its own would index it."""
    if spaces.is_shared(version.space):
        await stores.finder.finish_indexing(version.space)
