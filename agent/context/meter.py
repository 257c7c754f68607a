"""What a turn may spend. Its subagents and summaries draw on the same meter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage

from agent.config import AgentConfig
from agent.context.budget import window_tokens
from agent.context.chat_spans import report
from agent.context.model_rows import row_of
from agent.context.steps import turn_of
from agent.errors import ModelFailed
from agent.model.calls import ModelCall, Outcome, Tokens
from agent.model.client import Model
from agent.model.prices import address_of, price_of
from agent.model.request import Request, Watch
from agent.store.trail import Purpose, Trail
from agent.store.usage import Account, Spent, Usage
from agent.text.tokens import tokens

MOST_REPEATS = 4


async def _spent_on(call: ModelCall, estimate: float) -> Spent:
    """It is priced now, since a price may depend on the hour and on the size of this one request."""
    used = call.tokens or Tokens(int(estimate), received=int(tokens(call.output)) + 1)
    price = await price_of(address_of(call.provider, call.base_url), call.model)
    cost, total = price.of(used, call.began) if price else None, used.sent + used.received
    unpriced, estimated = total if cost is None else 0, 0 if call.tokens else total
    return Spent(1, used.sent, used.cache_read, used.received, cost or 0, unpriced, estimated)


@dataclass
class Meter:
    usage: Usage
    trail: Trail
    config: AgentConfig
    thread: str
    turn: int
    person: str
    account: Account
    calls: int = 0  # counted as they start, since subagents run side by side

    @property
    def steps_left(self) -> int:
        return self.config.max_steps - self.calls

    async def daily_refusal(self) -> str | None:
        cap = self.config.daily_tokens
        if cap is None or (await self.usage.today(self.person)).tokens < cap:
            return None
        return f"You have used your {cap:,} tokens for today. After midnight UTC, say “continue” and I will carry on."

    async def count(self, call: ModelCall, estimate: float, purpose: Purpose | None = None) -> None:
        """`estimate` is the prompt's size, for a server that does not report it, and for a response that broke off."""
        report(call)
        purpose = Purpose.PROBE if call.is_a_probe else purpose
        spent = await _spent_on(call, estimate) if call.is_billed else None
        row = row_of(call, spent, self.turn, self.person, purpose)
        if spent:
            also = partial(self.trail.put, thread=self.thread, call=row)
            is_a_step = call.outcome == Outcome.ANSWERED and not call.is_a_probe  # as `calls` counts them
            await self.usage.add(
                self.thread, self.turn, self.person, self.account, call.model, spent, also, is_a_step=is_a_step
            )
        else:
            await self.trail.add(self.thread, row)

    async def ask(
        self, model: Model, system: str, text: str, *, outage_seconds: float | None = None, watch: Watch | None = None
    ) -> str:
        """A call without tools, such as a summary. Raises ModelFailed or Overflow."""
        if refusal := await self.daily_refusal():
            raise ModelFailed(refusal)
        self.calls += 1
        request = Request(system, [HumanMessage(text)], watch=watch)
        count = partial(self.count, estimate=window_tokens([SystemMessage(system), *request.messages]))
        return (
            await model.respond(
                request, partial(count, purpose=Purpose.SUMMARY), tries=2, outage_seconds=outage_seconds
            )
        ).heard.text


def is_repeating(messages: Sequence[AnyMessage], turn: int) -> bool:
    """The last few steps made the very same calls. Results are no guide: a saved file's name differs each time."""
    seen = []
    for message in [message for message in messages if message.type != "tool"][-MOST_REPEATS:]:
        if message.type != "ai" or turn_of([message]) != turn:
            return False
        seen.append([(call["name"], call["args"]) for call in message.tool_calls])
    return len(seen) == MOST_REPEATS and all(calls == seen[0] for calls in seen)
