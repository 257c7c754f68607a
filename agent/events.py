"""All that passes between a turn's caller and the agent."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from agent.store.notes import Note
from agent.store.spaces import Spaces
from agent.store.transcript import Entry
from agent.store.usage import Account
from agent.store.versions import Author


@dataclass(frozen=True)
class TextChanged:
    """The answer so far is exactly this. A model call that was cut short leaves no trace."""

    text: str


@dataclass(frozen=True)
class ToolChanged:
    id: str
    label: str
    status: str  # in_progress, pending (it waits for a person), complete or error


Plan = tuple[tuple[str, str], ...]  # each todo's content and status


@dataclass(frozen=True)
class PlanChanged:
    plan: Plan


@dataclass(frozen=True)
class Noticed:
    """Something that people must be told, whatever the model says."""

    text: str


@dataclass(frozen=True)
class StoodIn:
    """The fallback model has done some of the work. A reply says so, but this is no reason for a reply."""

    text: str


Event = TextChanged | ToolChanged | PlanChanged | Noticed | StoodIn


class Use(Enum):
    NONE = auto()
    APPROVED = auto()  # each call waits for approval
    TRUSTED = auto()  # what the operator trusts runs at once


@dataclass(frozen=True)
class Grants:
    """What a turn may do with the team's own systems."""

    servers: Mapping[str, Use] = field(default_factory=dict)  # MCP, by name
    private_hosts: Use = Use.NONE
    notice: str = ""  # for people, if it is less than it may be later
    person: str = ""  # whose own logins it may use. Set only where a server with such logins is granted

    def of(self, server: str) -> Use:
        return self.servers.get(server, Use.NONE)


@dataclass(frozen=True)
class Question:
    """Why a call must wait, and for whom. Without a `text`, it is whether the call may run."""

    why: str = ""
    person: str = ""  # their id, if it is not the turn's asker
    site: str = ""  # that the approval may cover, for the rest of the thread
    text: str = ""  # what the model asks
    choices: Sequence[str] = ()
    name: str = ""  # the person's
    login: str = ""  # the server that the asker must first log in to


@dataclass(frozen=True)
class Proposal:
    """A tool call that waits for a person."""

    id: str
    tool: str
    arguments: str
    question: Question
    call_id: str = ""  # the model's
    round: int = 0  # how many questions on this call came before
    is_approved: bool = False  # in one of those


@dataclass(frozen=True)
class Decision:
    """On the calls with these ids. Any other that waits is denied, unless one of the two is a login that is made."""

    ids: tuple[str, ...]
    approved: bool  # of `ask`: this turn carries on from an answer
    covers_the_site: bool = False
    has_lapsed: bool = False  # nobody could decide, since a message was waiting already


@dataclass(frozen=True)
class Elsewhere:
    """A thread that may be read from here."""

    key: str
    channel: str  # as people call it
    link: str


@dataclass(frozen=True)
class Searched:
    threads: dict[int, str]  # each one's channel by its number, the most recently active first
    note: str = ""


@dataclass(frozen=True)
class Excerpt:
    """Of a chat. Its first three fields read the same again."""

    name: str
    since: float
    until: float
    what: str
    text: str
    cuts: tuple[str, ...]


class Reach(Protocol):
    """The only way beyond the thread. What lies outside the scope is Refused, just as what does not exist."""

    async def searched(self, *, everywhere: bool) -> Searched:
        """This channel's threads, or all."""

    async def thread(self, named: str) -> Elsewhere: ...

    async def channel_of(self, named: str) -> Elsewhere:
        """The files of the channel that this thread is in."""

    async def chat(self, named: str, since: float, until: float) -> Excerpt: ...

    async def require(self, named: str) -> None:
        """Only that `chat` would be allowed."""


@dataclass(frozen=True)
class Planned:
    """A follow-up. With a `rule` it is a routine, and with a `source` a watch."""

    note: str
    due_at: float = 0
    rule: str = ""
    starts: str = ""  # the rule's first time, with its zone
    source: str = ""
    source_id: str = ""
    in_channel: bool = False  # its reports show in the channel too


class Agenda(Protocol):
    """What a turn can have done later. Each may be repeated with the same `cause`, and raises Refused."""

    async def add(self, planned: Planned, cause: str, by: Entry | None = None) -> int:
        """`by` is a request of the person whom it is for, if that is not the asker. Returns its number."""

    def refuse_in_a_run(self) -> None:
        """Of a routine or a watch, which cannot set another."""

    async def remarks_on(self, number: int) -> list[str]:
        """What the model should know of one that it has set: where it reports, and what it may duplicate."""

    async def app_named(self, name: str) -> tuple[str, list[str]]:
        """The id of the app that has lately posted here under that name, if any, and the names of all that have."""

    async def end(self, number: int) -> str:
        """Returns what it was."""

    async def notify(self, people: Sequence[str], note: str) -> list[str]:
        """After the reply. Returns their names as the platform has them."""


@dataclass(frozen=True)
class Turn:
    id: int
    thread: str
    number: Callable[[], Awaitable[int]]  # the thread's. One that begins again after an erasure has another
    set_in: str  # the thread whose watch this is a run of, or else its own
    author: Author
    asker: str  # whose daily tokens it spends
    account: Account
    zone: str
    place: str  # a sentence on where the thread is
    reach: Reach
    grants: Callable[[], Awaitable[Grants]]  # as they are now
    may_join: Callable[[str], Awaitable[bool]]  # whether that person's request may be a part of it
    question_for: Callable[[str, bool], Awaitable[Question]]  # given a name, and whether it has choices. May refuse
    has_anothers_answer: bool  # its work was resumed by somebody other than its asker
    answer_id: str  # of the message that resumed it, if that is not its own
    spaces: Spaces  # whose files it sees
    channel: str  # that its notes belong to
    notes: Sequence[Note]  # as they stood when it began
    earlier: Sequence[Entry]  # what was said in this DM just before the thread
    emit: Callable[[Event], None]
    collect: Callable[[], Awaitable[None]]  # before each model call, so that the caller can record new messages
    progressed: Callable[[], Awaitable[None]]  # a whole step has been saved since this run began
    patience: float  # the seconds for which an outage of the model is waited out
    resting: Callable[[], AbstractAsyncContextManager[None]]  # entered for each pause in one
    agenda: Agenda
    scheduled: Sequence[tuple[int, str]]  # a line on each thing that is, with the turn that set it
    scheduled_nearby: Sequence[tuple[int, str]]  # the same for the channel's other threads, oldest first
    is_a_persons_own: bool = False  # and so may change a skill


@dataclass(frozen=True)
class Outcome:
    text: str
    uploads: tuple[int, ...] = ()  # ids of the file versions to send with the reply
    untidy: bool = False  # it is time for `Agent.tidy`
    proposals: tuple[Proposal, ...] = ()
    is_cut_short: bool = False  # a limit has ended it before the work was done
    last_words: str = ""  # the end of `text`: what the model said after its last call
