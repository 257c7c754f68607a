"""Looking at versions and bringing them back, for the commands and the browser's buttons alike."""

import asyncio

from agent.errors import Refused
from agent.store.files import IMAGE, OPAQUE, Author, FileStore, Version
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind
from agent.text import diff
from agent.text.lines import size_label


async def numbered(files: FileStore, latest: Version, number: int) -> Version:
    version = await files.numbered(latest.thread, latest.path, number) if number <= latest.number else None
    if version is None:
        raise Refused(f"{latest.path} has no version {number}. Its versions are 1 to {latest.number}.")
    return version


def summary(version: Version) -> str:
    size = f", {size_label(version.size)}" if version.exists else ""
    return f"{version.action} {'for' if version.turn else 'by'} {version.author}{size}"


async def readable(files: FileStore, version: Version) -> str:
    if not version.exists:
        raise Refused(f"Version {version.number} of {version.path} is its deletion. Try the one before it.")
    return "(an image; download it to see it)" if version.form == IMAGE else await files.text(version)


async def difference(files: FileStore, old: Version | None, new: Version) -> str:
    if old and old.hash == new.hash:
        return ""
    if {new.form, old.form if old else ""} & {IMAGE, OPAQUE}:
        return f"(not text: {size_label(old.size if old else 0)} before, {size_label(new.size)} after)"
    before = await files.lines(old) if old else []
    lines = await asyncio.to_thread(diff.unified, before, await files.lines(new))
    return "\n".join(lines) or "(the same text; only line ends, encoding or formatting differ)"


async def change(stores: Stores, latest: Version, to: Version | None, author: Author, cause: str) -> Version:
    """Give a file the bytes of an older version, or delete it, and let the agent know."""
    content = await stores.files.content(to) if to and to.exists else None
    action = f"restored from v{to.number}" if to and content else "deleted"
    version = await stores.files.save(
        latest.thread, latest.path, content, author, cause=cause, action=action, based_on=latest.number
    )
    text = f"{version.path} was {version.action}, and is now at version {version.number}."
    await stores.transcript.add(latest.thread, Entry(cause, Kind.NOTE, author.name, text, link=author.link))
    return version
