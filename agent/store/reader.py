"""Reading versions. A large file's text is worked on in a child process, and never enters this one."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

from agent.bounds import large_files, processes
from agent.db.database import Database
from agent.errors import Refused
from agent.store import blobs, evidence, packing
from agent.store.content import IMAGE, Content, PackedText, on_texts
from agent.store.packing import Chain
from agent.store.versions import Version
from agent.text.lines import stretch

T = TypeVar("T")


def _with_text(version: Version | None) -> Version | None:
    return version if version and version.exists and version.form != IMAGE else None


class FileReader:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def _chain(self, version: Version, digest: str | None) -> Chain:
        if chain := await blobs.chain(self._database, version.space, digest):
            evidence.note_read([version])
            return chain
        raise Refused(f"{version.path} has been removed for good.")

    async def _bytes(self, version: Version, digest: str | None) -> bytes:
        chain = await self._chain(version, digest)
        if len(chain) == 1 and chain[0].size is None:
            return chain[0].data
        size = packing.size_of(chain[-1])
        return await processes.run_if_heavy(partial(packing.unpack, chain), size)

    @asynccontextmanager
    async def loaded(self, version: Version) -> AsyncIterator[bytes]:
        """The bytes as they were saved. Be done with them when the block ends."""
        async with large_files.holding(version.size):
            yield await self._bytes(version, version.hash)

    @asynccontextmanager
    async def as_content(self, version: Version) -> AsyncIterator[Content]:
        """As `loaded`, with all that it takes to save it again."""
        async with self.loaded(version) as data:
            yield Content(data, version.form, await self.reading(version))

    async def reading(self, version: Version) -> bytes | None:
        return await self._bytes(version, version.reading) if version.reading else None

    async def text_size(self, version: Version | None) -> int:
        if (version := _with_text(version)) is None:
            return 0
        if version.reading:
            return await blobs.size(self._database, version.space, version.reading) or 0
        return version.size

    async def _packed(self, version: Version | None) -> PackedText:
        if (version := _with_text(version)) is None:
            return PackedText()
        chain = await self._chain(version, version.reading or version.hash)
        return PackedText(chain, "utf-8" if version.reading else version.form)

    async def _on(self, versions: Sequence[Version | None], work: Callable[..., T], seconds: float | None) -> T:
        size = max([await self.text_size(version) for version in versions])
        async with large_files.holding(size):
            whole = partial(on_texts, work, [await self._packed(version) for version in versions])
            if seconds is None:
                return await processes.run_if_heavy(whole, size)
            return await processes.run(whole, size=size, seconds=seconds)

    async def on_text(self, version: Version, work: Callable[[str], T], seconds: float | None = None) -> T:
        """`work` is as `child` takes it. Give `seconds` if it could be slow on a small text too."""
        return await self._on([version], work, seconds)

    async def on_both(self, old: Version | None, new: Version, work: Callable[[str, str], T]) -> T:
        return await self._on([old, new], work, None)

    async def part(self, version: Version, start: int = 0, length: int = 100_000) -> tuple[str, int]:
        """Some of the text, and the length of the whole."""
        return await self.on_text(version, partial(stretch, start=start, length=length))

    async def start(self, version: Version) -> str:
        """Enough for a preview, and all of a brief, or of the sentence on why a file cannot be read."""
        return (await self.part(version))[0]
