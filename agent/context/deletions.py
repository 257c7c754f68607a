"""A message that was deleted in chat leaves the window, and so do the lookups that may quote it."""

from collections.abc import Iterable

from langchain_core.messages import AIMessage, AnyMessage, ToolCall

from agent.context.offload import no_longer_shown
from agent.context.steps import KnownTools, Step, entry_id, revised, turn_of
from agent.store.transcript import Entry


def without_deleted(steps: list[Step], entries: Iterable[Entry], tools: KnownTools) -> list[Step]:
    markers = [entry for entry in entries if entry.deletes]
    if not markers:
        return steps
    ids = {entry_id(marker.amends) for marker in markers if marker.amends}
    turns = {marker.turn for marker in markers if marker.turn}  # whose replies are gone
    kept = []
    for step in steps:
        first = step[0]
        if not isinstance(first, AIMessage):
            if first.id not in ids:
                kept.append(step)
        elif first.tool_calls or turn_of(step) not in turns:
            results = [_result(call, result, tools) for call, result in zip(first.tool_calls, step[1:], strict=True)]
            kept.append([_wordless(first) if turn_of(step) in turns else first, *results])
    return kept


def _result(call: ToolCall, result: AnyMessage, tools: KnownTools) -> AnyMessage:
    may_quote = call["name"] in tools and tools[call["name"]].quotes_messages(call["args"])
    return no_longer_shown(call, result) if may_quote else result


def _wordless(message: AIMessage) -> AIMessage:
    if isinstance(message.content, str):
        return revised(message, "")
    return revised(message, [block for block in message.content if isinstance(block, dict) and block["type"] != "text"])
