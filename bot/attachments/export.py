"""A space's files on a real disk or in a zip, under names that are safe on every system."""

import asyncio
import io
import itertools
import re
import time
import zipfile
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path, PurePosixPath

from agent.bounds import large_files
from agent.errors import Refused
from agent.store import outgoing, spaces
from agent.store.stores import Stores
from agent.text.lines import size_label
from bot.chat.answer import ARCHIVE
from bot.chat.filenames import numbered, safe_name
from bot.chat.records import Message
from bot.store.threads import Thread

ZIP_BYTES = 200 << 20
_PIECE = 1 << 20
CHANNELS_ARCHIVE = -1  # in an answer's `uploads`, a zip of the channel's files
ARCHIVES = {ARCHIVE: "files.zip", CHANNELS_ARCHIVE: "channel.zip"}


def safe_paths(paths: Iterable[str]) -> list[str]:
    """One relative path each. None collides with another, or with a folder, even where case is ignored."""
    wanted = ["/".join(map(safe_name, re.split(r"[/\\]", path))) for path in paths]
    taken = {str(parent).casefold() for path in wanted for parent in PurePosixPath(path).parents}
    safe = []
    for path in wanted:
        names = (numbered(path, n) for n in itertools.count(1))
        safe.append(next(name for name in names if name.casefold() not in taken))
        taken.add(safe[-1].casefold())
    return safe


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name, time.localtime()[:6])
    member.compress_type, member.external_attr = zipfile.ZIP_DEFLATED, 0o600 << 16
    return member


def space_of(archive: int, asked: Message) -> str:
    """The command has checked that its thread sees the channel's files."""
    thread = Thread.begun_by(asked)
    return thread.channel_space if archive == CHANNELS_ARCHIVE else thread.key


@asynccontextmanager
async def zipped(stores: Stores, thread: str) -> AsyncIterator[bytes]:
    versions, _ = await stores.files.listing(thread, None)
    if (size := sum(version.size for version in versions)) > ZIP_BYTES:
        raise Refused(
            f"the files come to {size_label(size)}, and a zip holds {size_label(ZIP_BYTES)}; "
            "`threadpad export` has no such limit"
        )
    async with large_files.holding(size):
        out = io.BytesIO()
        with zipfile.ZipFile(out, "w") as archive:
            for version, name in zip(versions, safe_paths(v.path for v in versions), strict=True):
                async with outgoing.loaded(stores, version) as data:
                    with archive.open(_member(name), "w") as member:
                        for at in range(0, len(data), _PIECE):  # zlib lets the event loop run meanwhile
                            await asyncio.to_thread(member.write, data[at : at + _PIECE])
        yield out.getvalue()


def _prepare(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refused(f"{folder} is not an empty folder, and an export overwrites nothing. Name a new one.")
    folder.mkdir(parents=True, exist_ok=True)


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(data)


async def export(stores: Stores, thread: str, folder: Path) -> int:
    """Write `files/`, and a thread's `transcript.md`. Returns the number of files."""
    await asyncio.to_thread(_prepare, folder)
    versions, count = await stores.files.listing(thread, None)
    for version, name in zip(versions, safe_paths(v.path for v in versions), strict=True):
        async with outgoing.loaded(stores, version) as data:
            await asyncio.to_thread(_write, folder / "files" / name, data)
    if spaces.is_shared(thread):
        return count
    parts = [f"# {thread}"]
    for entry in await stores.transcript.since(thread, -1):
        parts += [f"## {entry.speaker}, {entry.when}", entry.link, entry.text]
        for item in entry.attached:
            attached = await stores.files.by_id(item) if isinstance(item, int) else None
            missing = item if isinstance(item, str) else "An attachment has been removed for good."
            parts.append(f"Attached: {attached.path}, version {attached.number}" if attached else missing)
    await asyncio.to_thread(_write, folder / "transcript.md", ("\n\n".join(filter(None, parts)) + "\n").encode())
    return count
