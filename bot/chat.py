"""The boundary between the core and a platform. Text crosses it as Markdown."""

import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol

DECISIONS = ("approve:", "deny:")  # how the actions for `Host.decide` begin
_MARKS = {"pending": "○", "in_progress": "⏳", "complete": "✓", "error": "✗"}


class Unavailable(Exception):
    """The platform cannot do this now. With `unsure`, it may have done it without saying so."""

    def __init__(self, reason: str, *, retry_after: float = 0, unsure: bool = False) -> None:
        super().__init__(reason)
        self.retry_after = retry_after
        self.unsure = unsure


class NotYet(Unavailable):
    """We hold this back ourselves, to keep within a rate limit."""


class Rejected(Exception):
    """The platform will not do this, however often it is asked. The message names the cause."""


class SetupError(Exception):
    """Something that the operator must put right. The message says what, and how."""


class Caution(Exception):
    """A check found that one feature will not work, and all else will. The message says how to mend it."""


Check = Callable[[], Awaitable[str]]  # returns what it found, or raises
RunCheck = Callable[[str, Check], Awaitable[bool]]  # prints a check's name and outcome, and returns whether it passed


@dataclass(frozen=True)
class Quote:
    """Another message, which this one forwards, links to or answers."""

    author: str
    link: str
    text: str


@dataclass(frozen=True)
class Attachment:
    name: str
    source: str  # only the adapter knows what this means
    size: int = 0


@dataclass(frozen=True)
class Message:
    thread: str
    channel: str
    id: str
    speaker_id: str
    text: str  # without a leading mention of the bot
    sent_at: float
    parent: str = ""  # where threads are channels of their own, the channel that holds this one
    speaker: str = ""
    zone: str = ""
    link: str = ""
    mentions_bot: bool = False
    mentions_other: bool = False
    direct: bool = False
    starts_thread: bool = False
    thread_at: float = 0  # of a reply: when its thread's first message was sent
    unseen: bool = False  # it came from a menu, a button or a timer, and is not in the thread itself
    follow_up: int = 0  # how many follow-ups in a row have led to it
    from_bot: bool = False
    from_self: bool = False
    outsider: bool = False  # from another organisation
    edited_at: float = 0
    deleted: bool = False  # all that it says is that the message with this id is gone
    placeholder: str = ""  # what the platform shows until the reply comes; only the adapter knows what this means
    attachments: tuple[Attachment, ...] = ()
    quotes: tuple[Quote, ...] = ()

    def standing_in(self, message_id: str, text: str) -> "Message":
        """A message that we write now, in this speaker's name."""
        fresh = replace(self, id=message_id, text=text, sent_at=time.time(), edited_at=0, attachments=(), quotes=())
        return replace(fresh, mentions_bot=True, mentions_other=False, unseen=True, placeholder="")

    @classmethod
    def deletion(cls, thread: str, message_id: str) -> "Message":
        return cls(thread, "", message_id, "", "", time.time(), deleted=True)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Message":
        fields = json.loads(text)
        fields["attachments"] = tuple(Attachment(**item) for item in fields["attachments"])
        fields["quotes"] = tuple(Quote(**item) for item in fields.get("quotes", ()))
        return cls(**fields)


@dataclass(frozen=True)
class Button:
    label: str
    action: str


@dataclass(frozen=True)
class Activity:
    id: str
    label: str
    status: str  # pending, in_progress, complete or error

    @property
    def line(self) -> str:
        return f"{_MARKS[self.status]} {self.label}"


@dataclass(frozen=True)
class Draft:
    """A reply as it should look now."""

    text: str = ""
    activities: tuple[Activity, ...] = ()
    plan: tuple[Activity, ...] = ()
    mention: bool = False  # it pings the asker, so its text must be our own
    footer: str = ""  # one quiet line of plain text
    buttons: tuple[Button, ...] = ()
    choices: tuple[Button, ...] = ()
    failed: bool = False
    waits: bool = False  # for a decision on a call


@dataclass(frozen=True)
class Posted:
    id: str
    link: str = ""


@dataclass
class Memo:
    """What a reply has done so far. Saved, it survives a crash, so that nothing is posted twice."""

    tag: str  # unique to the reply
    data: dict[str, Any]
    save: Callable[[], Awaitable[None]]
    check: Callable[[], Awaitable[None]]  # raises if the reply is now another worker's; call it before each write


class Reply(Protocol):
    interval: float  # the least time between two calls of `show`

    async def begin(self) -> None:
        """Show that work has started. May fail without harm."""

    async def show(self, draft: Draft) -> None:
        """Show progress. May fail without harm. While nothing changes, it is still called now and then."""

    async def finish(self, draft: Draft) -> Posted:
        """Leave exactly `draft` in the thread. It can be called again after any failure or crash."""


@dataclass(frozen=True)
class Row:
    text: str
    buttons: tuple[Button, ...]


@dataclass(frozen=True)
class Download:
    name: str
    data: bytes


@dataclass(frozen=True)
class Screen:
    """One view of the file browser, for one person. All of its text is plain."""

    title: str
    text: str = ""
    code: str = ""
    rows: tuple[Row, ...] = ()
    buttons: tuple[Button, ...] = ()
    threads: tuple[Button, ...] = ()
    download: Download | None = None  # to be sent to the viewer, and to nobody else


@dataclass(frozen=True)
class Viewer:
    id: str
    channel: str = ""  # where the platform says that they are, if it does
    thread: str = ""  # the thread that they ask about, which they may not be allowed to see
    page_chars: int = 2800
    parent: str = ""
    outsider: bool = False


class Host(Protocol):
    """What an adapter calls."""

    async def connected(self) -> None:
        """Call after each gap in listening, and before passing on any new message."""

    async def receive(self, message: Message) -> None:
        """Returns once the message is stored. Acknowledge it only then."""

    def missed(self) -> None:
        """An event could not be passed on, so the platform's history must be read for it."""

    async def has_joined(self, thread: str) -> bool: ...

    async def gone(self, thread: str) -> None:
        """The whole thread was deleted in chat, so nobody can ask there for it to be erased."""

    def refusal(self, viewer: Viewer) -> str | None:
        """Why this person may not use the bot here. All that follows checks it too."""

    async def stop(self, viewer: Viewer) -> bool: ...

    async def browse(self, viewer: Viewer, action: str) -> Screen: ...

    async def decide(self, viewer: Viewer, action: str) -> str:
        """An Approve or Deny button was pressed. Returns a line for that person alone."""

    async def paths(self, viewer: Viewer, typed: str) -> list[str]:
        """The thread's paths that hold what has been typed so far."""


class Adapter(Protocol):
    """What the core calls. Whatever reaches the platform may raise Unavailable or Rejected."""

    platform: str
    installation: str  # processes with the same one serve the same threads
    hears_all: bool  # each process gets every event, and not just a share of them

    @property
    def heard_at(self) -> float:
        """The last moment at which the connection was known to work."""

    def serves(self, thread: str) -> bool: ...

    def reply(self, message: Message, memo: Memo) -> Reply: ...

    async def describe(self, message: Message) -> Message:
        """The message with its speaker's name and zone, its link, and text that reads plainly."""

    async def history(self, thread: str, after: float, *, urgent: bool) -> list[Message]: ...

    def missed(self, after: float) -> AsyncIterator[Message]:
        """What was posted in the bot's channels since then. It gives way to live traffic."""

    async def mark(self, thread: str, message_id: str, *, waiting: bool) -> None: ...

    async def download(self, attachment: Attachment, most: int) -> bytes:
        """Stops reading once it has more than `most` bytes."""

    async def upload(self, asked: Message, name: str, data: bytes) -> None: ...

    async def can_see(self, user: str, channel: str) -> bool: ...

    async def is_admin(self, message: Message) -> bool:
        """Whether its speaker runs the workspace or the server."""

    async def whisper(self, message: Message, text: str) -> None:
        """Answer so that only its speaker sees it."""
