"""What the core and an adapter ask of each other. Text crosses as Markdown."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from typing import Protocol

from bot.chat.actions import Action
from bot.chat.history import History
from bot.chat.memo import ReplyMemo
from bot.chat.places import Directory
from bot.chat.records import Attachment, Draft, Message, Posted, Screen, Sender, Viewer

Check = Callable[[], Awaitable[str]]  # returns what it found, or raises
RunCheck = Callable[[str, Check], Awaitable[bool]]  # prints a check's name and outcome, and returns whether it passed
IsRead = Callable[[str], Awaitable[bool]]  # of a thread


class Reply(Protocol):
    interval: float  # the least time between two calls of `show`

    async def begin(self) -> None:
        """Show that work has started. May fail without harm."""

    async def show(self, draft: Draft) -> None:
        """Show progress. May fail without harm. While nothing changes, it is still called now and then."""

    async def finish(self, draft: Draft) -> Posted:
        """Leave exactly `draft` in the thread. It can be called again after any failure or crash."""

    def close(self) -> None:
        """Give up the calls that it holds in the budget."""


class ChannelIds(Protocol):
    """What the core keeps for an adapter whose channels can get new ids. The core itself knows only first ids."""

    async def later_ids(self) -> dict[str, list[str]]:
        """By first id, oldest first."""

    async def add(self, old: str, new: str) -> bool:
        """Returns False if threads are stored under the new id already."""

    async def channels(self) -> list[str]:
        """Those that have threads or files."""

    async def some_threads(self, channel: str) -> list[str]: ...


class Host(Protocol):
    """What an adapter calls."""

    @property
    def channel_ids(self) -> ChannelIds: ...

    async def connected(self) -> None:
        """Call after each gap in listening, and before passing on any new message."""

    async def receive(self, message: Message) -> None:
        """Returns once the message is stored. Acknowledge it only then."""

    def missed(self) -> None:
        """An event could not be passed on, so the platform's history must be read for it."""

    def processes(self) -> int:
        """How many share the platform's rate limits now, this one too."""

    async def has_joined(self, thread: str) -> bool: ...

    async def has_threads_in(self, channels: Collection[str]) -> bool: ...

    async def thread_holding(self, channel: str, message_id: str) -> str | None: ...

    async def starter_of(self, thread: str) -> str | None:
        """Who brought the bot in, if anybody has."""

    async def gone(self, thread: str) -> None:
        """The whole thread was deleted in chat, so nobody can ask there for it to be erased."""

    async def channel_gone(self, channel: str) -> None:
        """The same, for a channel that was deleted: each of its threads, and its files."""

    def refusal(self, viewer: Viewer) -> str | None:
        """Why this person may not use the bot here. All that follows checks it too."""

    async def stop(self, viewer: Viewer) -> bool: ...

    async def browse(self, viewer: Viewer, action: Action) -> Screen: ...

    async def find(self, viewer: Viewer, words: str) -> Screen: ...

    async def home(self, viewer: Viewer) -> Screen: ...

    async def changed(self, subjects: Collection[str]) -> None:
        """See `Directory.forget`. Returns once every process will know."""

    async def decide(self, viewer: Viewer, action: Action) -> str:
        """Approve, Deny or a question's choice was pressed. Returns a line for that person alone."""

    async def log_in(self, viewer: Viewer, command: str, argument: str) -> str:
        """`connect` or `disconnect`, from the platform's menu. Returns Markdown for that person alone."""

    async def paths(self, viewer: Viewer, typed: str) -> list[str]:
        """The thread's paths that hold what has been typed so far."""


class Adapter(Protocol):
    """What the core calls. Whatever reaches the platform may raise Unavailable or Rejected.

    Its calls have the caller's rank in the budget.
    """

    platform: str
    installation: str  # processes with the same one serve the same threads
    hears_all: bool  # each process gets every event, and not just a share of them
    rest_seconds: float  # between two reads that can wait, so that they use little of a rate limit

    @property
    def directory(self) -> Directory: ...

    @property
    def has_reads_to_spare(self) -> bool:
        """Whether a thread can be read now without taking from what answers need."""

    @property
    def heard_at(self) -> float:
        """The last moment at which the connection was known to work."""

    def serves(self, thread: str) -> bool: ...

    def reply(self, message: Message, memo: ReplyMemo) -> Reply: ...

    async def why_not_in_channel(self, asked: Message) -> str:
        """Why a reply to this speaker could not show in its thread's channel too. Nothing if it could."""

    async def has_a_thread(self, asked: Message) -> bool:
        """Whether the reply to it goes into a thread, where what people say next is heard."""

    async def standing_of(self, person: str, asked: Message) -> Sender:
        """What a message of theirs would come as, in that one's thread."""

    async def describe(self, message: Message) -> Message:
        """The message with its speaker's name and zone, its link, and text that reads plainly."""

    async def channel_name(self, message: Message) -> str:
        """Of the channel that its thread is in. Empty if the platform will not say."""

    async def history(self, thread: str, after: float) -> list[Message]: ...

    async def reread(self, thread: str, home: str, held: Mapping[str, str]) -> History:
        """All of a thread in the channel `home`. `held` has the ids that we hold, with their links where known."""

    async def channels(self) -> dict[str, float]:
        """The bot's, each with when it was last posted in, or 0 if that is unknown."""

    def missed(self, channel: str, after: float, is_read_anyway: IsRead) -> AsyncIterator[Message]:
        """What was posted there since then. No call is spent on a thread that `is_read_anyway`."""

    def missed_further_back(self, channel: str, after: float) -> AsyncIterator[Message]:
        """What `missed` does not show: replies since then in its older threads, and edits of its older posts."""

    async def mark(self, thread: str, message_id: str, *, waiting: bool) -> None: ...

    async def end_status(self, thread: str, *, waits: bool) -> None:
        """For a reply that has finished with `has_status` still set. `waits` is for a decision on a call."""

    async def retitle(self, thread: str, title: str) -> None:
        """The request that the thread was named after has been edited or deleted."""

    async def download(self, attachment: Attachment, most: int) -> bytes:
        """Stops reading once it has more than `most` bytes."""

    async def upload(self, asked: Message, name: str, data: bytes) -> None: ...

    async def is_admin(self, message: Message) -> bool:
        """Whether its speaker runs the workspace or the server."""

    async def whisper(self, message: Message, text: str) -> None:
        """Answer so that only its speaker sees it."""

    async def show(self, message: Message, screen: Screen) -> None:
        """The same, for a screen."""

    async def send_dm(self, person: str, text: str, link: str) -> str:
        """Plain text and a link, if any, in their DM. The link arrives exactly as it is, and nothing fetches it.

        Returns the DM's channel if it is one thread, which no list of channels would show after a gap.
        """
