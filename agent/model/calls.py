"""What a caller is told of each call of a model, however it ended. One answer may take several."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import StrEnum, auto

from agent.errors import Blame


@dataclass(frozen=True)
class Tokens:
    sent: int  # the whole prompt, with what was read from the cache or written to it
    cache_read: int = 0
    cache_written: int = 0
    received: int = 0  # with the reasoning


class Outcome(StrEnum):
    ANSWERED = auto()
    FAILED = auto()  # an empty answer too
    OVERFLOWED = auto()
    STOPPED = auto()  # by us


@dataclass(frozen=True)
class ModelCall:
    model: str
    provider: str  # "openai" for any server with its API, "ollama" or "anthropic"
    base_url: str | None  # None for the provider's own
    began: float  # seconds since the epoch
    seconds: float
    outcome: Outcome
    blame: Blame | None  # if it failed
    finish: str  # the reason that the server gave for ending, if it got so far
    tokens: Tokens | None  # as the server reported them
    is_billed: bool  # the response came to its end, or the server had begun to write or to count
    output: str = field(repr=False)  # all that the model wrote, for an estimate where there are no `tokens`
    is_a_probe: bool = False  # as its request was


OnCall = Callable[[ModelCall], Awaitable[None]]
