"""Looking at versions and bringing them back, for the commands and the browser's buttons alike."""

from dataclasses import replace

from agent.store.content import IMAGE, OPAQUE, Content
from agent.store.reader import FileReader
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind
from agent.store.versions import Author, Change, Version
from agent.text import diff
from agent.text.lines import size_label, stretch

MEMBERS_STAY = "The files that were unpacked from it stay as they are, until it is attached again."
_AN_IMAGE = "(an image; download it to see it)"


def label(version: Version, path: str) -> str:
    """In the history of `path`, which goes on under the file's earlier names."""
    return f"v{version.number}" if version.path == path else f"{version.path} v{version.number}"


def summary(version: Version) -> str:
    size = f", {size_label(version.size)}" if version.exists else ""
    return f"{version.action} {'for' if version.turn else 'by'} {version.author}{size}"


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
    wanted = Change(latest.space, latest.path, None, author, cause, "deleted", latest.number, is_in_place=True)
    if to and to.exists:
        async with stores.reader.loaded(to) as data:
            content, action = Content(data, to.form, await stores.reader.reading(to)), label(to, latest.path)
            wanted = replace(wanted, content=content, action=f"restored from {action}")
            (version,) = await stores.files.save_all(
                [replace(wanted, recipe=to.recipe, made_as=to.made_as, is_unread=bool(to.unread))]
            )
    else:
        (version,) = await stores.files.save_all([wanted])
    text = f"{version.path} was {version.action}, and is now at version {version.number}."
    if version.exists and await stores.files.members(version.space, version.path):
        text += f" {MEMBERS_STAY}"
    await stores.transcript.add(version.made_in, Entry(cause, Kind.NOTE, author.name, text, link=author.link))
    return version
