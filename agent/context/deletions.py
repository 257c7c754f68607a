"""A deleted message or a purged file leaves the window, and so do the lookups that may quote it."""

import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, ToolCall

from agent import prompts
from agent.context.offload import no_longer_shown
from agent.context.steps import KnownTools, Step, entry_id, revised, turn_of
from agent.model.response import with_calls
from agent.store.transcript import Entry
from agent.text import paths


def without_deleted(steps: list[Step], entries: Sequence[Entry], tools: KnownTools) -> list[Step]:
    for path in filter(None, (entry.purges for entry in entries)):
        steps = [_without_the_file(step, path, tools) for step in steps]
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


def _is_on(call: ToolCall, path: str) -> bool:
    given = paths.given(call["args"].get("file_path"))
    return given in (path, paths.source_of(path)) or (path.startswith(paths.UPLOADS) and given.startswith(f"{path}/"))


def _without_the_file(step: Step, path: str, tools: KnownTools) -> Step:
    first = step[0]
    if not isinstance(first, AIMessage):
        # As `attached` wrote it. No text can end its own <material> tag.
        preview = rf"\[Attached: {re.escape(path)}, [^,]+, version \d+\](\n<material>\n.*?\n</material>)?"
        text, found = re.subn(preview, prompts.PURGED_ATTACHMENT, first.text, flags=re.DOTALL)
        return [revised(first, text)] if found else step
    calls, results = [], []
    for call, result in zip(first.tool_calls, step[1:], strict=True):
        is_on_it = _is_on(call, path) or result.response_metadata.get("path") == path
        calls.append(ToolCall(**{**call, "args": {"file_path": path}}) if _is_on(call, path) else call)
        results.append(revised(result, prompts.PURGED, images=[]) if is_on_it else _result(call, result, tools))
    first = with_calls(first, calls)
    return [revised(first, first.content), *results] if calls else step
