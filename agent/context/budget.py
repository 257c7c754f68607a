"""How large a prompt is, and how large it may be.

Tokenizers differ by model and download at run time, so sizes are estimates that err high. Where a
provider still counts more, the thread's `scale` makes up the difference.
"""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage

from agent.errors import ModelFailed
from agent.model.client import Model, for_the_prompt
from agent.model.ollama import HOW_TO_RAISE
from agent.model.stamp import measured_once, stamp_of
from agent.model.wrapping import in_call_tool
from agent.store.facts import Facts
from agent.text.tokens import tokens

IMAGE_TOKENS = 1200
DEFAULT_TOKENS, IN_A_TURN_TOKENS = 64_000, 160_000  # where no budget is set
LEAST_WINDOW = 1000  # tokens that must be left for the conversation
_LEAST_ON_OLLAMA = 500  # so that its default window also takes a team's instructions
_SMALLEST_CONTEXT = 4000  # that a model could have
REMEMBER_SECONDS = 7 * 86_400  # then the context size is learned again, in case it has been raised


def schema_tokens(schema: object) -> float:
    return tokens(json.dumps(schema, ensure_ascii=False, separators=(",", ":"))) + 1


def fitting(rows: Sequence[str], room: float) -> list[str]:
    """The first rows, as many as fit, and at least one."""
    kept: list[str] = []
    for row in rows:
        if (room := room - tokens(row) - 1) < 0 and kept:
            break
        kept.append(row)
    return kept


def message_tokens(message: BaseMessage) -> float:
    """Kept with the message, since the whole window is measured at every call."""
    return measured_once(message, _measured)


def _measured(message: BaseMessage) -> float:
    total = 8 + tokens(message.text) + IMAGE_TOKENS * len(stamp_of(message).images)
    if isinstance(message, AIMessage):
        for call in map(in_call_tool, message.tool_calls) if stamp_of(message).wrapped else message.tool_calls:
            total += 25 + tokens(call["name"] + json.dumps(call["args"], ensure_ascii=False))
        if kept := stamp_of(message).reasoning:
            total += len(json.dumps([kept["message"], kept["calls"]], ensure_ascii=False).encode()) / 3.5
        if isinstance(message.content, list):
            total += sum(len(b.get("encrypted_content") or "") for b in message.content if isinstance(b, dict)) / 4
    return total


def window_tokens(messages: Sequence[BaseMessage]) -> float:
    return sum(map(message_tokens, messages))


@dataclass(frozen=True)
class Room:
    """One thread's budget, shared out. All in estimated tokens."""

    total: float
    fixed: float  # the system prompt and the tools' schemas

    @property
    def window(self) -> float:
        return self.total - self.fixed

    @property
    def inline(self) -> float:
        """A message or tool result above this is saved to a file."""
        return min(self.window / 4, 5000)

    @property
    def page(self) -> float:
        return min(self.window / 3, 24_000)

    @property
    def images(self) -> int:
        """In one message or result."""
        return int(max(self.page, min(IMAGE_TOKENS, self.window / 2)) // IMAGE_TOKENS)

    @property
    def batch(self) -> float:
        """Of tool calls and results from finished turns, which then shrink together."""
        return min(self.window / 10, 3000)

    @property
    def preview(self) -> float:
        return min(self.window / 12, 600)

    @property
    def brief(self) -> float:
        return min(self.window / 6, 2000)


class Budget:
    def __init__(self, configured: int | None, model: Model, facts: Facts) -> None:
        self.fixed = 0.0
        self.largest_taken = 0.0  # of the prompts that the model has answered in this process
        self._configured = configured
        self._model = model
        self._facts = facts
        self._fact = f"window:{model.config.base_url}:{model.config.name}"
        self._advertised: int | None = None
        self._learned: dict[str, float] | None = None  # a context size from an overflow, and when it came
        self._fit: Callable[[], None] = lambda: None
        self._fitted_to = 0
        model.has_a_set_budget = configured is not None

    async def load(self) -> None:
        self._learned = await self._facts.get(self._fact)
        self._advertised = await self._model.advertised_context_size()

    async def measure(self) -> None:
        """Ollama loads the model for it."""
        await self._model.ollama.measure(load=True)
        if self.limit != self._fitted_to:
            self.keep_fitted(self._fit)

    async def learn(self, context_size: int | None) -> bool:
        """Returns whether it is smaller than was thought."""
        if not context_size or (self._context_size is not None and context_size >= self._context_size):
            return False
        self._learned = {"tokens": context_size, "at": time.time()}
        await self._facts.set(self._fact, self._learned)
        return True

    def keep_fitted(self, fit: Callable[[], None]) -> None:
        """`fit` cuts the tools down to `limit`, and sets `fixed`. It is called now, and if the context size shrinks."""
        self._fit, self._fitted_to = fit, self.limit
        fit()

    def _refit(self) -> None:
        if self.limit < self._fitted_to:
            self._fitted_to = self.limit
            self._fit()

    @property
    def is_cramped(self) -> bool:
        """Ollama's window leaves no room to talk, even with the fewest tools."""
        window = self._model.ollama.window
        return window is not None and for_the_prompt(window) < self.fixed + _LEAST_ON_OLLAMA

    @property
    def too_small(self) -> str:
        """What people are told when nothing will fit."""
        if not self._model.ollama.is_here:
            return "The model's context window is too small for me, so ask whoever runs me to raise it."
        size = f" of {window:,} tokens" if (window := self._model.ollama.window) else ""
        return f"Ollama's window{size} is too small for me. {HOW_TO_RAISE}"

    @property
    def _context_size(self) -> int | None:
        if self._model.ollama.window:
            return self._model.ollama.window
        known = [self._advertised] if self._advertised else []
        if self._learned and time.time() - self._learned["at"] < REMEMBER_SECONDS:
            known.append(int(self._learned["tokens"]))
        return min(known, default=None)

    def _within_the_model(self, wanted: int) -> int:
        if (context_size := self._context_size) is None:
            return wanted
        return min(wanted, for_the_prompt(context_size))

    @property
    def limit(self) -> int:
        return self._within_the_model(self._configured or DEFAULT_TOKENS)

    @property
    def limit_in_a_turn(self) -> int:
        """What a turn's own reading may grow to."""
        return self.limit if self._configured or not self._context_size else self._within_the_model(IN_A_TURN_TOKENS)

    def room(self, scale: float = 1.0, *, in_a_turn: bool = False) -> Room:
        self._refit()
        limit = self.limit_in_a_turn if in_a_turn else self.limit
        if self.is_cramped:  # no thread is compacted for a window that has to be raised anyway
            limit = self._configured or DEFAULT_TOKENS
        return Room(max(limit / scale, self.fixed + 400), self.fixed)

    async def overflowed(self, sent: float, context_size: int | None, scale: float, *, again: bool) -> float:
        """Learn from a prompt that did not fit. Returns the thread's new scale, or raises ModelFailed.

        An overflow that names no size may be a mistake, so it costs only its own thread a quarter of its budget.
        It counts for all threads only if it comes `again`, on a prompt that is larger than any that was taken.
        """
        self._refit()
        if self.is_cramped:
            raise ModelFailed(self.too_small)
        if self._model.ollama.window:  # it has just been measured, and is not remembered: a restart may raise it
            limit = self.limit_in_a_turn / scale
            return scale if sent > limit and not again else scale * max(limit / sent, 1) / 0.75
        if context_size is None and again and sent > self.largest_taken and sent * 0.8 >= _SMALLEST_CONTEXT:
            context_size = int(max(sent * 0.8, self.largest_taken))
        await self.learn(context_size)
        limit = self.limit_in_a_turn if sent > self.limit / scale else self.limit
        if limit / scale < sent * 0.9:  # the next prompt is smaller already
            return scale
        return limit / (sent * 0.75) if context_size or again else scale / 0.75
