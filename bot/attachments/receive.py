"""An attachment into `uploads/`. Whatever goes wrong with it, the message is still answered."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from agent.bounds import large_files
from agent.documents import marks
from agent.documents.extract import page_source, unpacked
from agent.errors import Refused, StorageError
from agent.store import returns, spaces, uploads
from agent.store.content import DOCUMENT, OPAQUE, Content, digest
from agent.store.files.adding import FILE_BYTES, Conflict
from agent.store.files.store import Also, FileStore
from agent.store.stores import Stores
from agent.store.versions import Act, Author, Change, Version
from agent.text import paths
from agent.text.callbacks import PATH, callbacks_in, state_of
from agent.text.lines import size_label, storable
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Adapter
from bot.chat.records import Attachment, Message, Speech
from bot.chat.retry import persist
from bot.store import threads

log = logging.getLogger(__name__)

Item = int | str  # an attachment as the record has it: the id of its version, or a sentence on why there is none
Save = Callable[..., Awaitable[Version]]  # `FileStore.save`, for one message
Void = Callable[[list[str]], Awaitable[bool]]  # given logins' addresses. None where no server has a login

_SNIPPET_BYTES = 1 << 16
_LEAST_STATE = 20  # characters. With fewer, an address is only an example
_UNHEARD = {
    Speech.AWAITED: "Slack's transcript of {} has not come, and I cannot listen to audio. Please type what it says.",
    Speech.MISSING: "Slack has no transcript of {}, and I cannot listen to audio. Please type what it says.",
}


@dataclass(frozen=True)
class Received:
    version: Version | None
    problem: str = ""

    @property
    def item(self) -> Item:
        return self.version.id if self.version else self.problem


class Overtaken(Exception):
    """The message has been edited or deleted while its attachments were fetched."""


def _logins_in(data: bytes) -> list[str]:
    if len(data) > _SNIPPET_BYTES and PATH.encode() not in data:
        return []
    text = data.replace(b"\0", b"").decode(errors="replace")  # so that UTF-16 is read too
    return [address for address in callbacks_in(text, or_queries=False) if len(state_of(address)) >= _LEAST_STATE]


class Receiver:
    def __init__(self, adapter: Adapter, stores: Stores, void: Void | None = None) -> None:
        self._void = void
        self._adapter = adapter
        self._stores = stores
        self._files = stores.files
        self._reader = stores.reader

    async def taken(self, message: Message, known: Sequence[Item]) -> list[Item | None]:
        """For each attachment that the message has now: which of those `known` it is, or None if it is new."""
        versions = [v for item in known if isinstance(item, int) and (v := await self._files.by_id(item))]
        spent = [item for item in known if item not in {version.id for version in versions}]
        found: dict[int, Item] = {}
        for is_it in (uploads.is_of, uploads.is_named_like, uploads.looks_like):
            for place, file in enumerate(message.attachments):
                marks_of_it = uploads.cause_of(message.id, file.source), paths.upload_path(file.name), file.size
                others = [v for v in versions if file.speech != Speech.TRANSCRIPT or v.path.endswith(".vtt")]
                alike = (v.id for v in others if v.id not in found.values() and is_it(v, *marks_of_it))
                if place not in found and (same := next(alike, None)):
                    found[place] = same
        # What was purged or refused is not fetched again. But a late transcript is not its clip, which was refused.
        for place, file in enumerate(message.attachments):
            if place not in found and spent:
                item = spent.pop(0)
                if not (file.speech == Speech.TRANSCRIPT and isinstance(item, str)):
                    found[place] = item
        return [found.get(place) for place in range(len(message.attachments))]

    async def receive(self, message: Message, attachment: Attachment, check: Also) -> Received:
        """`check` runs in the transaction of each save, and raises Overtaken."""
        cause, path = uploads.cause_of(message.id, attachment.source), paths.upload_path(attachment.name)
        name = path.removeprefix(paths.UPLOADS)
        if attachment.speech in _UNHEARD:
            return Received(None, _UNHEARD[attachment.speech].format(name))
        try:
            author = Author(storable(message.speaker), message.id, message.link)
            version = await self._files.caused_by(message.thread, cause)
            if version is None:
                async with large_files.holding(attachment.size or FILE_BYTES):
                    data = await self._download(name, attachment)
                    await self._refuse_a_paste(name, data)
                    version = await self._save(message.thread, path, data, author, cause, check)
                    del data  # or it would stay in memory while what follows waits for a slot
            await self._take_back(version, author, check)
            return Received(version, await self._reader.start(version) if version.form == OPAQUE else "")
        except Refused as refusal:
            return Received(None, str(refusal))
        except (Rejected, Unavailable) as error:
            return Received(None, f"{name} could not be downloaded: {error}.")
        except (StorageError, Overtaken):
            raise
        except Exception as error:
            log.error("An attachment could not be read: %s", type(error).__name__)
            return Received(None, f"{name} could not be read because of a fault on my side; please attach it again.")

    async def _save(self, thread: str, path: str, data: bytes, author: Author, cause: str, check: Also) -> Version:
        """The attachment itself comes last, so that after a crash all that goes with it is taken up again."""
        save = partial(self._files.save, thread, author=author, also=check)
        async with unpacked(path, data) as (content, members):
            if content.form != OPAQUE and (notes := await self._save_members(save, thread, path, members, cause)):
                content = content._replace(reading=b"\n".join([content.reading or b"", *map(str.encode, notes)]))
        changes = [Change(thread, path, content, author, cause, "attached", None)]
        if content.form == DOCUMENT and (source := await page_source(path, data)):
            beside = paths.source_of(path)
            changes += [
                Change(thread, beside, source, author, f"{cause}:source", "attached", None, is_searchable=False)
            ]
        try:
            return (await self._files.save_all(changes, check))[0]
        except Refused as refusal:
            if members and any(member.exists for member in await self._files.members(thread, path)):
                raise Refused(f"{refusal} The files that were unpacked from it are kept, in {path}/.") from None
            raise

    async def _save_members(
        self, save: Save, thread: str, path: str, members: dict[str, Content], cause: str
    ) -> list[str]:
        """They follow the archive, but for one that has been changed here and not there. Returns what is to be said."""
        notes = []
        earlier = {old.path: old for old in await self._files.members(thread, path) if old.exists}
        for old in earlier.values():
            if old.act == Act.UNPACKED and old.path not in members:
                await save(old.path, None, cause=f"{cause}:{old.id}:gone", action="deleted")
        for number, (inside, member) in enumerate(members.items()):
            if (changed := earlier.get(inside)) and changed.act != Act.UNPACKED:
                last = next(v for v in await self._files.history(thread, inside) if v.act == Act.UNPACKED)
                if last.hash == await asyncio.to_thread(digest, member.data):
                    notes.append(f"[{inside} has been changed here, and keeps that change.]")
                    continue
                notes.append(f"[{inside} replaced version {changed.number}, which had been changed here.]")
            try:
                await save(inside, member, cause=f"{cause}:member:{number}", action="unpacked", act=Act.UNPACKED)
            except Refused as refusal:
                return [*notes, marks.left_out([f"the last {len(members) - number:,} of these files. {refusal}"])]
        return notes

    async def _with_the_channels(self, key: str) -> FileStore:
        """Only to tell what an attachment may be a copy of. None of them is shown or changed, so no scope is needed."""
        thread = await threads.get(self._stores.database, key)
        channel = thread.channel_space if thread else ""
        return self._stores.seen_from(spaces.Spaces(key, channel)).files

    async def _take_back(self, upload: Version, author: Author, check: Also) -> None:
        """A file that we sent has its next version, unless that would lose a change."""
        with_the_channels = await self._with_the_channels(upload.space)
        bare = await self._unmarked(with_the_channels, upload, author, check)
        if target := (await returns.judged(with_the_channels, upload)).target:
            markup = await self._files.caused_by(upload.space, f"{upload.cause}:source")  # which can still be edited
            source, cause = markup if markup and target.form != DOCUMENT else bare, returns.cause_of(upload)
            with contextlib.suppress(Conflict):
                await self._files.copy(
                    upload.space,
                    source,
                    target.path,
                    author,
                    cause=cause,
                    based_on=target.number,
                    act=Act.OTHER,
                    action=returns.CAME_BACK,
                )

    async def _unmarked(self, files: FileStore, upload: Version, author: Author, check: Also) -> Version:
        """Code must read a table that has come back as it was written, so that is the attachment's next version."""
        thread, cause = upload.space, returns.cause_of_unmarking(upload)
        async with large_files.holding(upload.size):
            if (content := await returns.unmarked(files, self._reader, upload)) is None:
                return upload
            return await self._files.save(
                thread, upload.path, content, author, cause=cause, action=returns.UNMARKED, also=check
            )

    async def _refuse_a_paste(self, name: str, data: bytes) -> None:
        """A platform turns a long paste into a file. Taking the address out would change a person's file unasked."""
        if self._void and (addresses := await asyncio.to_thread(_logins_in, data)):
            await self._void(addresses)
            raise Refused(
                f"{name} holds the address of a login, so it was not saved, and that address is void. "
                "To log in, start again, and paste the address as a plain message in a DM with me. "
                "If Discord makes a file of it, give it to the menu's /connect in that DM."
            )

    async def _download(self, name: str, attachment: Attachment) -> bytes:
        if attachment.size <= FILE_BYTES:
            data = await persist(lambda: self._adapter.download(attachment, FILE_BYTES), tries=3)
            if len(data) <= FILE_BYTES:
                return data
        raise Refused(f"{name} is larger than the limit of {size_label(FILE_BYTES)} a file, so it was not saved.")
