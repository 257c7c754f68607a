"""What a turn has done outside the database so far. Saved, it survives a crash, so that nothing is done twice."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field


@dataclass
class Slot:
    """The place of one of a reply's messages."""

    id: str | None = None
    tried_at: float | None = None  # set before a post. Without an id, the post may or may not have been made
    digests: list[str] = field(default_factory=list)  # Discord: of the texts that were tried


@dataclass
class Progress:
    """Of one reply."""

    slots: list[Slot] = field(default_factory=list)
    receipt: str = ""  # encoded, once there is an answer
    why_not_in_channel: str = ""  # of a report that was to show there too
    # Slack
    may_stream: bool = False  # it is the agent's, and not a command's
    has_status: bool = False  # the session may be showing "processing"
    is_posted: bool = False  # its first message is not, or no longer, a stream
    # Discord
    channel: int | None = None
    why_no_thread: str = ""
    deletions: int = 0  # of its messages, each of which has used up a nonce
    copy: "Progress | None" = None  # of the same report in the thread's channel


@dataclass
class TurnMemo:
    reply: Progress = field(default_factory=Progress)
    ping: Progress = field(default_factory=Progress)
    uploads: dict[int, str] = field(default_factory=dict)  # by version: what went wrong, if anything
    notices: list[str] = field(default_factory=list)  # to stand under the answer
    began_at: float | None = None
    untidy: bool = False  # the window is to be compacted after the reply
    mentions: Progress = field(default_factory=Progress)
    to_notify: dict[str, tuple[str, str]] = field(default_factory=dict)  # by id: the name, and the note
    is_for_the_channel: bool = False  # its report is to show there too
    first_login: str = ""  # the server that it waits for, if its asker had no login there when it began


@dataclass(frozen=True)
class ReplyMemo:
    """A reply's part of its turn's memo."""

    tag: str  # unique to the reply
    progress: Progress
    save: Callable[[], Awaitable[None]]
    check: Callable[[], Awaitable[None]]  # raises if the reply is now another worker's; call it before each write
