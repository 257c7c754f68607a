"""An attachment into `uploads/`. Whatever goes wrong with it, the message is still answered."""

import asyncio
import contextlib
import logging
from dataclasses import dataclass

from agent.documents.extract import extract, page_source
from agent.errors import Refused, StorageError
from agent.store.files import DOCUMENT, FILE_BYTES, OPAQUE, Author, FileStore, Version
from agent.text import paths
from agent.text.lines import size_label, storable
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Adapter
from bot.chat.records import Attachment, Message
from bot.chat.retry import persist

log = logging.getLogger(__name__)

_AT_ONCE = 4  # of the large files, since each is held in memory
_SMALL_BYTES = 5 << 20


@dataclass(frozen=True)
class Received:
    version: Version | None
    problem: str = ""


class Receiver:
    def __init__(self, adapter: Adapter, files: FileStore) -> None:
        self._adapter = adapter
        self._files = files
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def receive(self, message: Message) -> list[Received]:
        return [await self._one(message, n, attachment) for n, attachment in enumerate(message.attachments)]

    async def _one(self, message: Message, number: int, attachment: Attachment) -> Received:
        cause, path = f"upload:{message.id}:{number}", paths.upload_path(attachment.name)
        name = path.removeprefix(paths.UPLOADS)
        try:
            version = await self._files.caused_by(message.thread, cause)
            if version is None:
                async with self._slots if attachment.size > _SMALL_BYTES else contextlib.nullcontext():
                    content = await extract(name, await self._download(name, attachment))
                    author = Author(storable(message.speaker), message.id, message.link)
                    if content.form == DOCUMENT and (source := await asyncio.to_thread(page_source, content.data)):
                        await self._files.save(
                            message.thread,
                            paths.source_of(path),
                            source,
                            author,
                            cause=f"{cause}:source",
                            action="attached",
                            searchable=False,
                        )
                    version = await self._files.save(
                        message.thread, path, content, author, cause=cause, action="attached"
                    )
        except Refused as refusal:
            return Received(None, str(refusal))
        except (Rejected, Unavailable) as error:
            return Received(None, f"{name} could not be downloaded: {error}.")
        except StorageError:
            raise
        except Exception as error:
            log.error("An attachment could not be read: %s", type(error).__name__)
            return Received(None, f"{name} could not be read because of a fault on my side; please attach it again.")
        return Received(version, await self._files.text(version) if version.form == OPAQUE else "")

    async def _download(self, name: str, attachment: Attachment) -> bytes:
        if attachment.size <= FILE_BYTES:
            data = await persist(lambda: self._adapter.download(attachment, FILE_BYTES), tries=3)
            if len(data) <= FILE_BYTES:
                return data
        raise Refused(f"{name} is larger than the limit of {size_label(FILE_BYTES)} a file, so it was not saved.")
