"""An attachment into `uploads/`. Whatever goes wrong with it, the message is still answered."""

import logging
from dataclasses import dataclass

from agent import memory
from agent.documents.extract import extract, page_source
from agent.errors import Refused, StorageError
from agent.store.content import DOCUMENT, OPAQUE
from agent.store.files import FILE_BYTES, Author, Version
from agent.store.stores import Stores
from agent.text import paths
from agent.text.lines import size_label, storable
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Adapter
from bot.chat.records import Attachment, Message
from bot.chat.retry import persist

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Received:
    version: Version | None
    problem: str = ""


class Receiver:
    def __init__(self, adapter: Adapter, stores: Stores) -> None:
        self._adapter = adapter
        self._files = stores.files
        self._reader = stores.reader

    async def receive(self, message: Message, already: int = 0) -> list[Received]:
        """All but those that were taken `already`, one of which may have been purged since."""
        numbered = list(enumerate(message.attachments))[already:]
        return [await self._one(message, number, attachment) for number, attachment in numbered]

    async def _one(self, message: Message, number: int, attachment: Attachment) -> Received:
        cause, path = f"upload:{message.id}:{number}", paths.upload_path(attachment.name)
        name = path.removeprefix(paths.UPLOADS)
        try:
            version = await self._files.caused_by(message.thread, cause)
            if version is None:
                async with memory.holding(attachment.size or FILE_BYTES):
                    content = await extract(name, await self._download(name, attachment))
                    author = Author(storable(message.speaker), message.id, message.link)
                    if content.form == DOCUMENT and (source := await page_source(content.data)):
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
        return Received(version, await self._reader.start(version) if version.form == OPAQUE else "")

    async def _download(self, name: str, attachment: Attachment) -> bytes:
        if attachment.size <= FILE_BYTES:
            data = await persist(lambda: self._adapter.download(attachment, FILE_BYTES), tries=3)
            if len(data) <= FILE_BYTES:
                return data
        raise Refused(f"{name} is larger than the limit of {size_label(FILE_BYTES)} a file, so it was not saved.")
