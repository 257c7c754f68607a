"""When the model rejects a request, find a smaller one that it takes, so that no rejection ends a thread.

What one turn brought in is set aside with that turn. Only when the next is rejected too can the cause be
older, and only then is anything else of the conversation given up.
"""

import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from langchain_core.messages import AnyMessage

from agent import prompts
from agent.context.steps import Step, flat, is_aside, steps_of, turn_of, was_set_aside
from agent.errors import Blame, ModelFailed
from agent.model.refused_tools import Schemas
from agent.model.response import Response, text_of
from agent.model.stamp import revised, stamp_of

_TOOL_NUMBER = re.compile(r"function_declarations\[(\d+)|tools[\[.](\d+)(?!\]\.function_declarations)")
_TOO_MANY_IMAGES = re.compile(r"too much media|too many images|(at most|maximum of) [1-9]\d* image", re.IGNORECASE)


@dataclass(frozen=True)
class Attempt:
    messages: list[AnyMessage]
    tools: dict[str, dict[str, Any]]  # schemas, by name

    def without(self, names: Collection[str]) -> "Attempt":
        return replace(self, tools={name: schema for name, schema in self.tools.items() if name not in names})


Send = Callable[[Attempt], Awaitable[Response]]


async def respond_somehow(
    send: Send,
    attempt: Attempt,
    turn: int,
    find_refused: Callable[[Schemas, ModelFailed], Awaitable[list[str]]],
    *,
    in_an_outage: bool,
) -> tuple[Response, Attempt]:
    """The answer, and the attempt that got it."""
    try:
        return await send(attempt), attempt
    except ModelFailed as error:
        failure = error
    if in_an_outage and failure.blame == Blame.OUTAGE:  # or the try that finds the model back could be a smaller one
        raise failure
    plainer = [*_plainer(attempt, failure)]
    if answered := await _first_answered(send, [*_without_the_named(attempt, failure), *plainer]):
        return answered
    if refused := await find_refused(attempt.tools, failure):
        return await respond_somehow(send, attempt.without(refused), turn, find_refused, in_an_outage=in_an_outage)
    if answered := await _first_answered(send, _shorter(plainer[-1] if plainer else attempt, failure, turn)):
        return answered
    raise failure


async def _first_answered(send: Send, attempts: Iterable[Attempt]) -> tuple[Response, Attempt] | None:
    for attempt in attempts:
        try:
            return await send(attempt), attempt
        except ModelFailed as error:
            if not (error.blames_content or error.may_blame_a_tool):
                raise
    return None


def _without_the_named(attempt: Attempt, failure: ModelFailed) -> Iterator[Attempt]:
    """Without the tools that the server numbers, or the one that it names. A second name may be an argument's."""
    names = list(attempt.tools)
    numbers = {int(first or second) for first, second in _TOOL_NUMBER.findall(failure.words)}
    numbered = {names[number] for number in numbers if number < len(names)}
    named = {*re.findall(r"['\"`]([\w-]+)['\"`]", failure.words)} & {*names}
    if failure.blame == Blame.TOOLS and (numbered or len(named) == 1):
        yield attempt.without(numbered or named)


def _plainer(attempt: Attempt, failure: ModelFailed) -> Iterator[Attempt]:
    """Images, and reasoning from another key, are what a server most often cannot take. Not all say so."""
    if failure.status == 413 or _TOO_MANY_IMAGES.search(failure.words):
        whole, kept = attempt.messages, sum(len(stamp_of(message).images) for message in attempt.messages)
        while kept:
            attempt = replace(attempt, messages=_with_the_newest_images(whole, kept := kept // 2))
            yield attempt
    changes = [_without_images] if failure.blame == Blame.FORM or failure.status in (404, 500) else []
    changes += [_without_reasoning] if failure.blame == Blame.FORM else []
    if "`thinking`" in failure.words:  # so the images are not to blame
        changes.reverse()
    for change in changes:
        if (messages := list(map(change, attempt.messages))) != attempt.messages:
            attempt = replace(attempt, messages=messages)
            yield attempt


def _shorter(attempt: Attempt, failure: ModelFailed, turn: int) -> Iterator[Attempt]:
    steps = steps_of(attempt.messages)
    if failure.status == 403 and failure.blame == Blame.SETUP and (unanswered := _unanswered(steps)):
        # It may be moderation in words that we do not know.
        yield replace(attempt, messages=flat(step for step in steps if step not in unanswered))
    earlier = [step for step in steps if turn_of(step) != turn]
    if not failure.blames_content or not earlier or not was_set_aside(earlier[-1]):
        return
    answered = [turn_of(step) for step in earlier if step[0].type == "ai"]
    last_answered = answered[-1] if answered else 0
    settled = [step for step in steps if not _is_a_new_aside(step, last_answered or 0)]
    choices = (settled, [s for s in settled if turn_of(s) != last_answered], [s for s in settled if turn_of(s) == turn])
    for kept in choices:
        if len(kept) < len(steps):
            steps = kept
            yield replace(attempt, messages=flat(kept))


def _is_a_new_aside(step: Step, last_answered: int) -> bool:
    return is_aside(step) and (turn_of(step) or 0) > last_answered


def _unanswered(steps: list[Step]) -> list[Step]:
    """What stands between the model's last answer and the request that started this turn."""
    starters = [place for place, step in enumerate(steps) if stamp_of(step[0]).starter]
    before = steps[: starters[-1]] if starters else []
    return list(takewhile(lambda step: len(step) > 1 or stamp_of(step[0]).request is not None, reversed(before)))


def _with_the_newest_images(messages: list[AnyMessage], most: int) -> list[AnyMessage]:
    fewer: list[AnyMessage] = []
    for message in reversed(messages):
        images = stamp_of(message).images
        if (gone := len(images) - most) > 0:
            note = prompts.TOO_MANY_IMAGES.format(gone=gone, count=len(images))
            message = revised(message, f"{message.text}\n{note}", images=[*images[gone:]])
        most = max(-gone, 0)
        fewer.append(message)
    return fewer[::-1]


def _without_images(message: AnyMessage) -> AnyMessage:
    if stamp_of(message).images:
        return revised(message, f"{message.text}\n{prompts.NO_IMAGES}", images=[])
    return message


def _without_reasoning(message: AnyMessage) -> AnyMessage:
    if isinstance(message.content, list) or stamp_of(message).reasoning:
        return revised(message, text_of(message), reasoning=None)
    return message
