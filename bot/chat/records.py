"""What passes between the core and an adapter: messages in, and drafts and screens out."""

import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

DECISIONS = ("approve:", "deny:")  # how the actions for `Host.decide` begin
_MARKS = {"pending": "○", "in_progress": "⏳", "complete": "✓", "error": "✗"}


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
