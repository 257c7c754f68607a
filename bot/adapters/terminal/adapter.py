"""The terminal, as the core sees it: one person, one thread, and the current folder for files."""

import asyncio
import contextlib
import getpass
import itertools
import re
import sys
import time
import uuid
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.spinner import Spinner
from rich.text import Text
from tzlocal import get_localzone_name

from bot.adapters.terminal.directory import TerminalDirectory
from bot.chat.errors import Rejected
from bot.chat.filenames import numbered, safe_name
from bot.chat.history import History
from bot.chat.memo import ReplyMemo
from bot.chat.ports import IsRead, Reply
from bot.chat.records import Attachment, Draft, Message, Posted, Screen, Sender

_ESCAPES = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")  # a model's text must not drive the terminal
_HOW_TO_ANSWER = "Type your answer, or a choice's number"


def _harmless(text: str) -> str:
    return _ESCAPES.sub("", re.sub("\r\n?", "\n", text))


@contextlib.contextmanager
def _on_this_computer() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Rejected(error.strerror) from None
    except ValueError:
        raise Rejected("this computer cannot spell that file name; check its locale") from None


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "You"


def _zone() -> str:
    try:
        return get_localzone_name() or ""
    except (LookupError, ValueError, OSError):
        return ""


class TerminalReply:
    interval = 0.08

    def __init__(self, adapter: "TerminalAdapter", memo: ReplyMemo) -> None:
        self._adapter = adapter
        self._console = adapter.console
        self._memo = memo
        self._live: Live | None = None

    def _drawn(self, draft: Draft) -> list[RenderableType]:
        steps = [Text(_harmless(a.line), style="dim") for a in (*draft.activities, *draft.plan)]
        return [*steps, Markdown(_harmless(draft.text), hyperlinks=False)]

    async def begin(self) -> None:
        if self._console.is_terminal:
            self._live = Live(Spinner("dots"), console=self._console, transient=True, refresh_per_second=12)
            self._live.start()

    async def show(self, draft: Draft) -> None:
        if self._live:
            lines = self._console.render_lines(Group(*self._drawn(draft)), pad=False)
            newest = lines[-max(self._console.height - 2, 1) :]  # what scrolls off cannot be redrawn
            rows = [Text.assemble(*((piece.text, piece.style or "") for piece in line)) for line in newest]
            self._live.update(Group(*rows, Spinner("dots")))

    async def finish(self, draft: Draft) -> Posted:
        if draft.mention:  # whoever asked is looking at this screen
            return Posted("")
        if self._live:
            self._live.stop()
        if draft.asks:
            draft = replace(draft, footer=" · ".join(filter(None, [draft.footer, _HOW_TO_ANSWER])))
        try:
            self._print(draft)
        except OSError as error:
            self._adapter.cut_off = error.strerror
            raise Rejected(error.strerror) from None
        self._adapter.failed = draft.failed
        return Posted(f"reply:{self._memo.tag}")

    def close(self) -> None:
        """The terminal has no rate limit."""

    def _print(self, draft: Draft) -> None:
        if self._console.is_terminal:
            self._console.print(*self._drawn(draft), *([Text(_harmless(draft.footer), "dim")] if draft.footer else []))
        else:
            print(
                _harmless("\n\n".join(filter(None, [draft.text, draft.footer]))),
                file=self._console.file,
                flush=True,
            )


class TerminalAdapter:
    platform = installation = "terminal"
    hears_all = has_reads_to_spare = True
    rest_seconds = 0.0
    heard_at = 0.0  # nothing can be said here while we are away

    def __init__(self, name: str, console: Console) -> None:
        self.directory = TerminalDirectory()
        self.thread = f"terminal:{name}"
        self.console = console
        self.failed = False  # the last reply
        self.cut_off: str | None = None  # why nothing can be printed, as after `| head`
        self._speaker, self._zone = _user(), _zone()

    def message(self, text: str, files: Sequence[Path] = ()) -> Message:
        return Message(
            thread=self.thread,
            channel=self.thread,
            id=uuid.uuid4().hex,
            speaker_id="terminal",
            speaker=self._speaker,
            zone=self._zone,
            text=text,
            sent_at=time.time(),
            mentions_bot=True,
            direct=True,
            starts_thread=True,
            attachments=tuple(Attachment(file.name, str(file.absolute())) for file in files),
        )

    def serves(self, thread: str) -> bool:
        return thread == self.thread

    def reply(self, message: Message, memo: ReplyMemo) -> Reply:
        return TerminalReply(self, memo)

    async def describe(self, message: Message) -> Message:
        return message

    async def why_not_in_channel(self, asked: Message) -> str:
        return "a terminal has none"

    async def has_a_thread(self, asked: Message) -> bool:
        return True

    async def standing_of(self, person: str, asked: Message) -> Sender:
        return Sender.MEMBER

    async def channel_name(self, message: Message) -> str:
        return ""

    async def history(self, thread: str, after: float) -> list[Message]:
        return []

    async def reread(self, thread: str, home: str, held: Mapping[str, str]) -> History:
        return History()

    async def channels(self) -> dict[str, float]:
        return {}

    def missed(self, channel: str, after: float, is_read_anyway: IsRead) -> AsyncIterator[Message]:
        return self.missed_further_back(channel, after)

    async def missed_further_back(self, channel: str, after: float) -> AsyncIterator[Message]:
        for message in await self.history(self.thread, after):
            yield message

    async def mark(self, thread: str, message_id: str, *, waiting: bool) -> None:
        """The prompt returns only after the reply, so nothing here waits unseen."""

    async def end_status(self, thread: str, *, waits: bool) -> None:
        """The spinner ends with its reply."""

    async def retitle(self, thread: str, title: str) -> None:
        """Here a thread has the name that it was given."""

    async def download(self, attachment: Attachment, most: int) -> bytes:
        def read() -> bytes:
            with open(attachment.source, "rb") as file:
                return file.read(most + 1)

        with _on_this_computer():
            return await asyncio.to_thread(read)

    async def upload(self, asked: Message, name: str, data: bytes) -> None:
        def write() -> str:
            for number in itertools.count(1):
                # A leading dot could plant settings, such as .env, for the next run in this folder.
                free = numbered(re.sub(r"^\.", "_.", safe_name(name)), number)
                try:
                    with open(free, "xb") as file:
                        file.write(data)
                    break
                except FileExistsError:
                    continue
            return free

        with _on_this_computer():
            print(f"Saved ./{await asyncio.to_thread(write)}", file=sys.stderr)

    async def is_admin(self, message: Message) -> bool:
        return True  # whoever can open the database can do anything to it

    async def whisper(self, message: Message, text: str) -> None:
        print(text, file=sys.stderr)

    async def send_dm(self, person: str, text: str, link: str) -> str:
        print(_harmless(f"{text}\n{link}".strip()), file=sys.stderr)
        return ""

    async def show(self, message: Message, screen: Screen) -> None:
        for text in (screen.text, *(row.text for row in screen.rows)):
            print(_harmless(text))
