"""What `doctor --live` tries on every platform, once it has a thread of its own there."""

from abc import ABC, abstractmethod

from bot.chat.errors import Rejected
from bot.chat.ports import RunCheck

HELLO = "Threadpad is checking its set-up. This will be deleted in a moment."
EDITED = "This message has been edited."
FILE_NAME = "threadpad-check.txt"
_DATA = b"Threadpad can upload and download.\n"


class Trial(ABC):
    """Each step is a check: it returns what it found, or raises."""

    @abstractmethod
    async def stream(self) -> str: ...

    @abstractmethod
    async def edit(self) -> str: ...

    @abstractmethod
    async def react(self) -> str: ...

    @abstractmethod
    async def upload(self, data: bytes) -> None: ...

    @abstractmethod
    async def download(self) -> bytes: ...

    @abstractmethod
    async def read_back(self) -> str: ...

    async def _check_upload(self) -> str:
        await self.upload(_DATA)
        return f"{len(_DATA)} bytes"

    async def _check_download(self) -> str:
        if await self.download() != _DATA:
            raise Rejected("The bytes differ from those that were uploaded")
        return "the same bytes"

    async def try_replying(self, check: RunCheck) -> None:
        await check("stream", self.stream)
        await check("edit", self.edit)
        await check("react", self.react)
        if await check("upload", self._check_upload):
            await check("download", self._check_download)
        await check("read back", self.read_back)
