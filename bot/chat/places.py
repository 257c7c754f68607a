"""Channels, as the platform knows them. An adapter states these facts, and `bot/scope/rule.py` alone judges them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from bot.chat.records import Message


@dataclass(frozen=True)
class Place:
    id: str
    name: str = ""
    is_public: bool = False  # every full member of its workspace or server can open it
    parent: str = ""


@dataclass(frozen=True)
class Member:
    id: str
    names: tuple[str, ...]  # the one that is shown comes first


@dataclass(frozen=True)
class Where:
    """What a link or a key points to. Nobody has yet been found to be allowed there."""

    channel: str
    thread: str = ""  # one of that channel's
    at: float = 0  # the time of a message that has no thread


@dataclass(frozen=True)
class Mark:
    """What is shown with a message, besides its speaker's words."""

    wording: str  # ours alone, with {} for each value
    values: tuple[str, ...] = ()
    text: str = ""  # that it quotes


@dataclass
class Chat:
    threads: list[list[Message]] = field(default_factory=list)  # oldest first, each a post and its replies
    cuts: list[str] = field(default_factory=list)  # a sentence on each thing that is left out
    marks: dict[str, list[Mark]] = field(default_factory=dict)  # by the message's id

    def mark(self, message_id: str, mark: Mark) -> None:
        self.marks.setdefault(message_id, []).append(mark)


class Directory(Protocol):
    """No answer is more than a minute old. Each raises Unavailable or Rejected if the platform will not say."""

    async def places(self, here: str, stored: Mapping[str, str]) -> dict[str, Place]:
        """Those that the bot is in, in the same workspace or server. `stored` has its threads' channels and parents."""

    async def has_only_full_members(self, channel: str) -> bool: ...

    async def team_of(self, channel: str) -> str:
        """The id of its workspace or server. Empty for one person's DM."""

    async def teams_of(self, person: str) -> list[str]:
        """Those that the bot serves, and of which this person is a full member. The oldest comes first."""

    async def is_a_guest(self, person: str) -> bool: ...

    async def has_left(self, person: str) -> bool:
        """Whether they are certainly no full member any more: deactivated, gone, or made a guest."""

    async def shows_its_past(self, channel: str) -> bool:
        """Whether all who see what is said there can also read what was said before. If that is not known, no."""

    async def opened_by(self, person: str, places: Mapping[str, Place]) -> set[str]:
        """Those of them that this person can open, and perhaps their DM with the bot."""

    async def is_in(self, person: str, channel: str, as_of: float | None = None) -> bool:
        """Asked afresh, unless it has been asked since the moment `as_of`."""

    async def members(self, channel: str, sought: Sequence[str], speakers: Sequence[str]) -> list[Member]:
        """Its people, and no bot. Where not all can be listed: those with `sought` names, or among `speakers`."""

    def forget(self, changed: Collection[str]) -> None:
        """What is remembered of these channels and people, or of `THE_CHANNELS`, is no longer true."""

    async def locate(self, text: str) -> Where | None:
        """`text` is a link, a thread's key or a channel's id."""

    async def link_to(self, where: Where) -> str:
        """Empty if it has none, or that cannot be had just now."""

    async def read(self, where: Where, since: float, until: float, *, with_replies: bool = True) -> Chat: ...


THE_CHANNELS = "*"  # which there are, and of what kind
MOST_POSTS, MOST_THREADS, MOST_REPLIES = 300, 15, 1000  # in one reading of a channel; and of a thread
NEWEST_POSTS = f"Only the newest {MOST_POSTS} posts were read."
NEWEST_REPLIES = f"Only the newest {MOST_REPLIES:,} messages of a thread were read."
OLDER = Mark("This thread began earlier. Only its replies since the time asked for are shown")
UNREAD = Mark("Its replies were not read")


def reactions(counts: Mapping[str, int]) -> list[Mark]:
    given = {emoji: count for emoji, count in counts.items() if count > 0}
    wording = ", ".join(f"{count:d} of {{}}" for count in given.values())
    return [Mark(f"Reactions: {wording}", tuple(given))] if given else []


def unread_threads(count: int) -> list[str]:
    return [f"The replies of {count} of the posts were not read. A post's link reads them."] if count else []
