"""One version of a file, who asked for it, and the change that is to make one."""

from dataclasses import dataclass
from enum import StrEnum

from agent.errors import Refused
from agent.store.content import DOCUMENT, IMAGE, OPAQUE, Content
from agent.store.spaces import is_a_channels
from agent.text import paths

BY_COMMAND, REBUILD = "move:", "rebuild:"  # begin the causes of a person's move, and of what their rebuild made
LEAVING = ":from"  # ends the cause of a move's deletion


class Act(StrEnum):
    """How a version came about, where code must know. Its `action` says that in words, and is only shown."""

    OTHER = ""
    KEPT = "kept"  # a page or a large result that a turn saved for itself
    UNPACKED = "unpacked"
    COPIED = "copied"
    MOVED_HERE = "moved_here"
    MOVED_AWAY = "moved_away"  # the deletion that a move leaves under the old name
    REMOVED = "removed"  # for good. It is empty, and keeps its number so that later versions keep theirs


@dataclass(frozen=True)
class Author:
    """Who asked for a change, and in which message."""

    name: str
    message_id: str = ""
    link: str = ""
    turn: int | None = None  # set when the agent made the change
    person: str = ""  # their id


@dataclass(frozen=True)
class Version:
    id: int
    space: str
    made_in: str  # the thread from which it was made. In a shared space, empty once that thread is erased
    person: str  # the author's id, in a shared space
    path: str
    number: int
    latest: int
    hash: str | None  # None marks a delete
    size: int
    stored: int  # bytes that the space holds, up to and with this version
    form: str
    reading: str | None
    act: str  # an Act
    action: str
    author: str
    message_id: str
    link: str
    turn: int | None
    saved_at: float
    cause: str
    origin: int | None  # the id of the version that it was copied or moved from
    outside: int  # this file has held a copy of one from outside
    sent_at: float | None  # when people were first given it
    recipe: str | None  # the cause of the recipe that made it
    made_as: str | None  # the path that the recipe knows it by
    unread: int  # its sentences were written for other figures, and the agent has yet to read it

    @property
    def is_from_outside(self) -> bool:
        """Any thread may have written in a channel's file. A skill is meant to be followed, and has its own rules."""
        is_everyones = is_a_channels(self.space) and not self.path.startswith(paths.CHANNEL_SKILLS)
        return bool(self.outside) or paths.is_from_outside(self.path) or is_everyones

    @property
    def is_of_a_move(self) -> bool:
        return self.act in (Act.MOVED_HERE, Act.MOVED_AWAY)

    @property
    def name(self) -> str:
        return self.path.rsplit("/", 1)[-1]

    @property
    def is_text(self) -> bool:
        return self.form not in (DOCUMENT, IMAGE, OPAQUE)

    @property
    def exists(self) -> bool:
        return self.hash is not None

    def with_content(self) -> "Version":
        if not self.exists:
            advice = " Try the one before it." if self.number > 1 else ""
            raise Refused(f"Version {self.number} of {self.path} is its deletion.{advice}")
        return self


# What a change must follow: that very version, or one of that number, where 0 is no file. With None, anything.
Base = Version | int | None


@dataclass(frozen=True)
class Change:
    space: str  # or the thread in which `path` leads to one
    path: str
    content: Content | None
    author: Author
    cause: str
    action: str
    based_on: Base
    source: Version | None = None  # whose bytes it takes. From another space, they are its `content` too
    recipe: str | None = None
    made_as: str | None = None
    is_from_outside: bool = False
    act: Act = Act.OTHER
    is_searchable: bool = True
    is_unread: bool = False  # unless it is the same as a version that was read
    is_in_place: bool = False  # it is to a file that `space` has or had, wherever its path leads now
    made_in: str = ""
