"""What passes between the core and an adapter: messages in, and drafts and screens out."""

import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from enum import StrEnum

from bot.chat.actions import Action

_MARKS = {"pending": "○", "in_progress": "⏳", "complete": "✓", "error": "✗"}


@dataclass(frozen=True)
class Quote:
    """Another message, which this one forwards, links to or answers."""

    author: str
    link: str
    text: str


class Speech(StrEnum):
    """What an attachment has to do with a clip."""

    NONE = ""
    UNKNOWN = "unknown"  # a file of which the platform has sent only the id
    AWAITED = "awaited"  # a clip that the platform is still transcribing
    MISSING = "missing"  # a clip that has no transcript, and will get none by itself
    TRANSCRIPT = "transcript"  # the whole of one, whose start is in the message


@dataclass(frozen=True)
class Attachment:
    name: str
    source: str  # only the adapter knows what this means
    size: int = 0
    speech: Speech = Speech.NONE


class Origin(StrEnum):
    POST = "post"
    EDIT = "edit"
    DELETION = "deletion"  # all that it says is that the message with this id is gone
    CLICK = "click"  # a button, or a command from the platform's menu
    TIMER = "timer"  # a follow-up that has come due
    ALERT = "alert"  # a watch that a post has set off
    COMMAND = "command"  # work that a person's command has left to the agent
    ANSWER = "answer"  # work that goes on for its asker, since somebody has answered its question
    LOGIN = "login"  # a person's request goes on, since they have logged in


class Sender(StrEnum):
    MEMBER = "member"
    OUTSIDER = "outsider"  # a person from another organisation
    LATECOMER = "latecomer"  # in another's thread, whose past the platform keeps from them
    BOT = "bot"
    SELF = "self"


@dataclass(frozen=True)
class Message:
    thread: str
    channel: str
    id: str
    speaker_id: str
    text: str  # without a leading mention of the bot
    sent_at: float
    origin: Origin = Origin.POST
    sender: Sender = Sender.MEMBER
    parent: str = ""  # where threads are channels of their own, the channel that holds this one
    speaker: str = ""
    zone: str = ""
    link: str = ""
    mentions_bot: bool = False
    mentions_other: bool = False
    direct: bool = False
    starts_thread: bool = False
    thread_at: float = 0  # of a reply: when its thread's first message was sent
    edited_at: float = 0
    chain: int = 0  # how many follow-ups in a row have led to it
    run_of: tuple[str, int] | None = None  # a routine or a watch: the thread that set it, and its number there
    is_for_unasked_work: bool = False  # it decides on a call of a turn that no person asked for
    is_for_a_watch: bool = False  # it carries on from a watch's run: by a decision, an answer or a follow-up
    resumes: str = ""  # after an answer, an approval or a login: the id of the message that began the work
    answerers: tuple[str, ...] = ()  # the people, besides its speaker, whose answers that work has taken in
    answer_id: str = ""  # of the message with the latest answer, if that is not this one
    title: str = ""  # what people are shown in place of `text`, where that is worded for the model
    placeholder: str = ""  # what the platform shows until the reply comes; only the adapter knows what this means
    attachments: tuple[Attachment, ...] = ()
    quotes: tuple[Quote, ...] = ()
    choice: tuple[int, str] | None = None  # of a question, that it picks: its number, and its words
    question: int = 0  # the turn whose question it answers, if other turns have come between
    had_a_paste: bool = False  # a login's address was taken out of it, so it asks for nothing
    sealed: str = ""  # that address, encrypted, in the command that finishes the login

    @property
    def is_in_chat(self) -> bool:
        """Whether the platform has a message with this id."""
        return self.origin in (Origin.POST, Origin.EDIT, Origin.DELETION)

    @property
    def is_unattended(self) -> bool:
        """No person has sent it."""
        return self.origin in (Origin.TIMER, Origin.ALERT, Origin.COMMAND, Origin.ANSWER)

    @property
    def can_wait(self) -> bool:
        """Nobody waits for its answer, so it gives way to people."""
        return self.origin in (Origin.TIMER, Origin.ALERT)

    @property
    def only_resumes(self) -> bool:
        """It takes up the work that waited for a person, and asks for nothing else. So it has a turn of its own."""
        return self.origin in (Origin.ANSWER, Origin.LOGIN) or (self.origin == Origin.CLICK and self.choice is not None)

    @property
    def stems_from_a_watch(self) -> bool:
        return self.origin == Origin.ALERT or self.is_for_a_watch

    @property
    def is_top_level(self) -> bool:
        return self.thread.endswith(f":{self.id}")

    @property
    def is_from_a_bot(self) -> bool:
        return self.sender in (Sender.BOT, Sender.SELF)

    @property
    def is_a_persons_own(self) -> bool:
        """An approval or a click in a run or a follow-up is a part of that, and asks for nothing in its speaker's name.

        Nor does one in work that another person's answer has resumed.
        """
        is_anothers_work = self.run_of or self.is_for_unasked_work or self.answerers
        return not (self.is_unattended or self.is_from_a_bot or is_anothers_work)

    def wordless(self) -> "Message":
        """Who spoke and where, without what they said."""
        bare = replace(self, text="", title="", attachments=(), quotes=(), choice=None, question=0)
        return replace(bare, had_a_paste=False, sealed="")

    def standing_in(self, origin: Origin, message_id: str, text: str) -> "Message":
        """A message that we write now, in this speaker's name."""
        chain = self.chain + 1 if origin in (Origin.TIMER, Origin.ALERT) else 0
        fresh = replace(self.wordless(), origin=origin, id=message_id, text=text, sent_at=time.time(), chain=chain)
        fresh = replace(fresh, resumes="", answerers=(), answer_id="", is_for_a_watch=self.stems_from_a_watch)
        return replace(fresh, edited_at=0, mentions_bot=True, mentions_other=False, placeholder="", run_of=None)

    @classmethod
    def deletion(cls, thread: str, message_id: str) -> "Message":
        return cls(thread, "", message_id, "", "", time.time(), Origin.DELETION)


@dataclass(frozen=True)
class Button:
    label: str
    action: Action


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
    mention: bool = False  # it pings the asker, so its text is plain
    people: tuple[str, ...] = ()  # with `mention`, their ids in place of the asker's
    footer: str = ""  # one quiet line of plain text
    buttons: tuple[Button, ...] = ()
    choices: tuple[Button, ...] = ()
    failed: bool = False
    waits: bool = False  # for a decision on a call
    asks: bool = False  # it ends in a question
    needs_a_login: bool = False
    only_edits: bool = False  # if its message is gone, no other is posted
    in_channel: bool = False  # it shows in the channel too


@dataclass(frozen=True)
class Posted:
    id: str
    link: str = ""


@dataclass(frozen=True)
class ScreenRow:
    text: str
    buttons: tuple[Button, ...]
    link: str = ""  # to its place in the chat


@dataclass(frozen=True)
class Download:
    name: str
    load: Callable[[], AbstractAsyncContextManager[bytes]]  # only so many large files are in memory at once


@dataclass(frozen=True)
class Screen:
    """One view of the file browser, for one person. All of its text is plain."""

    title: str
    text: str = ""
    code: str = ""
    rows: tuple[ScreenRow, ...] = ()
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
    sender: Sender = Sender.MEMBER
