"""Old steps leave the window for a brief. The transcript and the files still hold all of them."""

import asyncio
import contextlib
import json
import logging
import math
import uuid
from collections.abc import Sequence
from dataclasses import replace

from langchain_core.messages import AIMessage, HumanMessage

from agent import prompts
from agent.context.budget import Room, window_tokens
from agent.context.lineup import Seat
from agent.context.offload import preview
from agent.context.state import Run, ThreadState, Todo
from agent.context.steps import Step, calls_of, is_aside, turn_of
from agent.db.database import Transaction
from agent.errors import ModelFailed, Overflow, Refused
from agent.model.response import text_of
from agent.model.stamp import stamp_of
from agent.store.content import Content
from agent.store.stores import Stores
from agent.store.transcript import has_taken_back
from agent.store.versions import Author
from agent.text import paths
from agent.text.lines import head, storable
from agent.text.tokens import tokens

log = logging.getLogger(__name__)

BRIEF_ID = "brief"
MOST_CALLS = 4  # of the summarizer in one compaction; a longer backlog is left to search
_MOST_SMALLER_CALLS = 16  # of a fallback that takes less at a time
_LEAST_TOLD = 60  # tokens of a request or an answer


def cut(steps: Sequence[Step], turn: int, keep: float, most: int, pinned: float) -> tuple[list[Step], list[Step]]:
    """Part the steps into those that go and those that stay.

    The newest stay, up to `keep` tokens and `most` messages. So does the request that started `turn`,
    and its later requests, newest first, up to `pinned` tokens.
    """
    requests = [i for i, s in enumerate(steps) if turn_of(s) == turn and stamp_of(s[0]).request]
    # A request that an earlier turn failed to answer may stand before the one that started this turn.
    requests.sort(key=lambda index: not stamp_of(steps[index][0]).starter)
    staying = set(requests[:1])
    for index in reversed(requests[1:]):
        if (pinned := pinned - window_tokens(steps[index])) < 0:
            break
        staying.add(index)
    for index in reversed(range(len(steps))):
        if index not in staying:
            keep, most = keep - window_tokens(steps[index]), most - len(steps[index])
            if keep < 0 or most < 0:
                break
            staying.add(index)
    return [s for i, s in enumerate(steps) if i not in staying], [s for i, s in enumerate(steps) if i in staying]


def brief_message(brief: str, todos: Sequence[Todo]) -> HumanMessage:
    parts = [prompts.BRIEF_HEADER, brief]
    if still_open := [f"- ({todo['status']}) {todo['content']}" for todo in todos if todo["status"] != "completed"]:
        parts += [prompts.OPEN_TODOS, *still_open]
    return HumanMessage("\n".join(parts), id=BRIEF_ID)


def _told(step: Step, room: Room) -> str:
    first = step[0]
    if not isinstance(first, AIMessage):
        return preview(first.text, room.inline)
    lines = [f"[Assistant]\n{preview(text_of(first), room.inline / 2)}"] if first.text else []
    for call, result in zip(first.tool_calls, step[1:], strict=True):
        arguments = preview(json.dumps(call["args"], ensure_ascii=False), 100)
        is_told = not (stamp_of(result).shrunk or stamp_of(result).borrowed)
        outcome = preview(result.text, 100) if is_told else ""
        lines.append(f"[Assistant called {call['name']} {arguments}] {outcome}")
    return head("\n".join(lines), room.inline)


def batches(texts: Sequence[str], size: float) -> list[str]:
    groups: list[list[str]] = []
    left = 0.0
    for text in texts:
        if (left := left - tokens(text) - 2) < 0:
            groups.append([])
            left = size - tokens(text) - 2
        groups[-1].append(text)
    return ["\n\n".join(group) for group in groups]


def _is_an_exchange(step: Step) -> bool:
    """A request or an answer, as against the work between them."""
    return bool(stamp_of(step[0]).request) or (step[0].type == "ai" and not calls_of(step))


def _chosen(steps: Sequence[Step], going: Sequence[Step]) -> list[Step]:
    """A turn's work is told with its request and its answer, even where those stay in the window."""
    ids, turns = {step[0].id for step in going}, {turn_of(step) for step in going if not is_aside(step)}
    chosen = [step for step in steps if step[0].id in ids or (turn_of(step) in turns and _is_an_exchange(step))]
    return [step for step in chosen if not stamp_of(step[0]).unasked]


def briefed_after(state: ThreadState, steps: Sequence[Step], going: Sequence[Step]) -> list[str]:
    """The ids of the steps that are then both in the brief and in the window."""
    ids = set(state.get("briefed", ())) | {str(step[0].id) for step in _chosen(steps, going)}
    return sorted(ids & {str(step[0].id) for step in steps} - {str(step[0].id) for step in going})


def _parts(steps: Sequence[Step], going: Sequence[Step], room: Room, size: float, most: int) -> list[str]:
    """Of too long a backlog, the rest is left out from the middle, and only then are requests and answers shortened."""
    chosen = _chosen(steps, going)
    told = {index: _told(step, room) for index, step in enumerate(chosen)}
    if len(parts := batches([*told.values()], size)) <= most:
        return parts
    exchanges = {index for index, step in enumerate(chosen) if _is_an_exchange(step)}
    spare = most * (size - room.inline)
    if sum(tokens(told[index]) + 2 for index in exchanges) > spare:
        told |= {index: preview(told[index], max(spare / len(exchanges) - 8, _LEAST_TOLD)) for index in exchanges}
    spare -= sum(tokens(told[index]) + 2 for index in exchanges)
    for index in sorted(told.keys() - exchanges, key=lambda index: min(3 * index, len(chosen) - index)):
        if (spare := spare - tokens(told[index]) - 2) < 0:
            del told[index]
    parts = batches([*told.values()], size)
    return parts if len(parts) <= most else [parts[0], *parts[1 - most :]]


async def summarize(
    run: Run, brief: str, steps: Sequence[Step], going: Sequence[Step], room: Room, *, can_wait: bool = False
) -> str | None:
    """The brief with those of `steps` that are `going` merged in, or None if the model could not write it.

    One that `can_wait` is not written by a fallback that would have to make it shorter.
    """

    async def by(seat: Seat) -> str | None:
        total = room.total if seat is run.lineup.first else seat.budget.room(run.lineup.scale).total
        its = room if room.total <= total else Room(total, 0)
        size, so_far = min(room.brief, its.brief), brief
        if can_wait and size < room.brief:
            return None
        rules = prompts.SUMMARIZE.format(words=int(size / 2.2))
        most = min(math.ceil(MOST_CALLS * room.total / its.total), _MOST_SMALLER_CALLS)
        async with asyncio.timeout(run.config.model.timeout * 2 * most / MOST_CALLS):
            for part in _parts(steps, going, its, its.total - size - tokens(rules) - 100, most):
                ask = f"The brief so far:\n{head(so_far, size) or '(none)'}\n\nNew messages:\n{part}"
                if run.meter.steps_left <= 1:  # the last one is for saying where things stand
                    return None
                so_far = head(storable(await run.lineup.ask(seat, run.meter, rules, ask)).strip(), size)
        return so_far or None

    try:
        return await run.lineup.on_either(by)
    except (ModelFailed, Overflow, TimeoutError) as error:
        log.warning("The brief could not be written: %s", type(error).__name__)
        return None


def without_a_model(brief: str, going: Sequence[Step], room: Room) -> str:
    """When the window must shrink and no summary can be had: the old brief, and how the newest steps began."""
    old = head(brief, room.brief * 0.6)
    starts = "\n".join("- " + " ".join(_told(step, room).split())[:160] for step in _chosen(going, going)[-40:])
    newest = head(starts[::-1], room.brief - tokens(old) - 40)[::-1]
    return f"{old}\n\n## Not summarized (search_history has these in full)\n{newest}".strip()


async def published(stores: Stores, thread: str) -> str:
    current = await stores.files.latest(thread, paths.BRIEF)
    with contextlib.suppress(Refused):  # it has just been removed
        return await stores.reader.start(current) if current else ""
    return ""


async def publish(stores: Stores, thread: str, brief: str, author: Author, seen: int) -> None:
    """`seen` is the last entry that the window has looked at. What a later one takes back may be in this brief."""

    async def unless_overtaken(tx: Transaction) -> None:
        if await has_taken_back(tx, thread, seen):
            raise Refused("The window has yet to be cleaned.")

    if brief and await published(stores, thread) != brief:
        content, author = Content(brief.encode()), replace(author, name="Threadpad", turn=None)
        with contextlib.suppress(Refused):  # the window has it, even if the disk has no room for the file
            await stores.files.save(
                thread, paths.BRIEF, content, author, cause=uuid.uuid4().hex, action="summarized", also=unless_overtaken
            )
