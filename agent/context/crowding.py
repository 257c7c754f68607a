"""A turn whose results outgrow the window. The model is warned before any leaves, and is told where to read on."""

from langchain_core.messages import AnyMessage, ToolCall

from agent import prompts
from agent.context.budget import Room, message_tokens, window_tokens
from agent.context.offload import is_bulky, reading_on, shrunk, way_back
from agent.context.steps import KnownTools, Step, calls_of, flat, turn_of
from agent.model.stamp import revised, stamp_of
from agent.text.lines import head, numbers_in
from agent.text.tokens import tokens

_NOTE_TOKENS = 30  # beyond those of the pointer in it


def _cut_short(call: ToolCall, result: AnyMessage, share: float) -> AnyMessage:
    path = stamp_of(result).path
    pointer = way_back(call, revised(result, "") if path else result)
    if message_tokens(result) <= max(share, tokens(pointer) + _NOTE_TOKENS):
        return result
    kept = "" if stamp_of(result).images else head(result.text, share - tokens(pointer) - _NOTE_TOKENS)
    if call["name"] == "read_file" and path:
        whole_lines = kept.rpartition("\n")[0]
        kept, pointer = (whole_lines, reading_on(call, path, whole_lines)) if numbers_in(whole_lines) else ("", pointer)
    if kept.count("<material>") > kept.count("</material>"):
        kept += "\n</material>"
    return revised(result, f"{kept}\n[Cut short: too much at once. {pointer}]", images=[])


def clipped(step: Step, size: float) -> Step:
    """A step whose results, together, are cut down to fit."""
    if not (calls := calls_of(step)) or window_tokens(step) <= size:
        return step
    share = (size - message_tokens(step[0])) / len(calls)
    return [step[0], *(_cut_short(call, result, share) for call, result in zip(calls, step[1:], strict=True))]


def _bulky(steps: list[Step], turn: int) -> list[AnyMessage]:
    return [result for step in steps if turn_of(step) == turn for result in step[1:] if is_bulky(result)]


def _is_warned(steps: list[Step], turn: int) -> bool:
    """Since its results last left."""
    ends = (step[-1] for step in steps if turn_of(step) == turn)
    return any(stamp_of(end).warned and is_bulky(end) for end in ends)


def crowded(steps: list[Step], turn: int, room: Room, tools: KnownTools) -> list[Step]:
    """Earlier turns give way first. If the window fills before any warning, the newest results make room for one."""
    size = window_tokens(flat(steps))
    if size + room.page < room.window or not _bulky(steps, turn):
        return steps
    if size > room.window:
        steps = [*(step if turn_of(step) == turn else shrunk(step, tools) for step in steps[:-1]), steps[-1]]
    if not _bulky(steps[-1:], turn) or _is_warned(steps, turn):
        return steps
    free = room.window - window_tokens(flat(steps[:-1])) - tokens(prompts.NEARLY_FULL)
    last = clipped(steps[-1], free) if _bulky(steps[:-1], turn) else steps[-1]
    if not free - room.page < window_tokens(last) <= free:
        return steps
    return [*steps[:-1], [*last[:-1], revised(last[-1], last[-1].text + prompts.NEARLY_FULL, warned=True)]]
