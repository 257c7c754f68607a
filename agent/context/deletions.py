"""A deleted message or a purged file leaves the window, and so do the calls and lookups that may quote it."""

import json
import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, ToolCall

from agent import prompts
from agent.context.offload import no_longer_shown
from agent.context.reasoning import without_reasoning
from agent.context.steps import KnownTools, Step, calls_of, entry_id, turn_of
from agent.model.response import with_calls
from agent.model.stamp import revised, stamp_of
from agent.model.wrapping import SAVE_AS
from agent.store.transcript import Entry
from agent.text import paths
from agent.text.echoes import repeats

_UNASKED = "[No longer shown. The message that asked for this call has been deleted, so do not take it up again.]"
_TAKEN_BACK = "[No longer shown. A version of the file has been removed for good, with its message.]"
MAY_HAVE_QUOTED = "[No longer shown. It may quote a file that has been removed for good.]"


def without_deleted(
    steps: list[Step], entries: Sequence[Entry], tools: KnownTools, *, were_briefed: bool = False
) -> list[Step]:
    """`were_briefed`: the model may have met the purged files before the first of these steps."""
    first_met = -1 if were_briefed else len(steps)
    for entry in entries:
        if path := entry.purges:
            met = (place for place in range(first_met) if _shows(steps[place], path, entry.amends, tools))
            first_met = next(met, first_met)
            steps = [_without_the_file(step, path, entry.amends) for step in steps]
    steps = [*steps[: first_met + 1], *(_unquoting(step, tools) for step in steps[first_met + 1 :])]
    markers = [entry for entry in entries if entry.deletes]
    ids = {entry_id(marker.amends) for marker in markers if marker.amends}
    replies = {marker.turn for marker in markers if marker.turn}
    unasked, asked, kept = unasked_turns(steps, entries), set[int | None](), []
    for step in steps:
        first, turn = step[0], turn_of(step)
        if not isinstance(first, AIMessage):
            if first.id not in ids:
                kept.append(step)
                asked |= {turn} if stamp_of(first).request else set()
        elif first.tool_calls or turn not in replies:
            step = [_wordless(first, tools), *step[1:]] if turn in replies else step
            kept.append(without_its_request(step) if turn in unasked - asked else step)
    if not any(entry.takes_back for entry in entries):
        return kept
    return without_lookups([*map(without_reasoning, kept)], tools)


def unasked_turns(steps: Sequence[Step], entries: Sequence[Entry]) -> set[int | None]:
    """Those of which a request is among the deleted."""
    ids = {entry_id(entry.amends) for entry in entries if entry.deletes and entry.amends}
    return {turn_of(step) for step in steps if step[0].id in ids and stamp_of(step[0]).request}


def without_its_request(step: Step) -> Step:
    """Its words stay, since they are in the chat. Of its calls, the model need only know that they were made."""
    first = step[0]
    if not isinstance(first, AIMessage):
        return step
    first = with_calls(first, [_bare(call) for call in first.tool_calls])
    results = [revised(result, _UNASKED, shrunk=True, images=[], path=None, gone=True) for result in step[1:]]
    return [revised(first, unasked=True), *results]


def without_lookups(steps: Sequence[Step], tools: KnownTools) -> list[Step]:
    return [
        [step[0], *(_result(call, result, tools) for call, result in zip(calls_of(step), step[1:], strict=True))]
        for step in steps
    ]


def _is_a_lookup(call: ToolCall, tools: KnownTools) -> bool:
    return call["name"] in tools and tools[call["name"]].quotes_messages(call["args"])


def _result(call: ToolCall, result: AnyMessage, tools: KnownTools) -> AnyMessage:
    return no_longer_shown(call, result) if _is_a_lookup(call, tools) and not stamp_of(result).gone else result


def _bare(call: ToolCall) -> ToolCall:
    return ToolCall(**{**call, "args": {name: value for name, value in call["args"].items() if name == "file_path"}})


def _wordless(message: AIMessage, tools: KnownTools) -> AIMessage:
    if posted := [call for call in message.tool_calls if call["name"] in tools and tools[call["name"]].is_posted]:
        message = with_calls(message, [_bare(call) if call in posted else call for call in message.tool_calls])
    if isinstance(message.content, str):
        return revised(message, "")
    return revised(message, [block for block in message.content if isinstance(block, dict) and block["type"] != "text"])


def _is_on(given: str, path: str) -> bool:
    return given in (path, paths.source_of(path)) or (path.startswith(paths.UPLOADS) and given.startswith(f"{path}/"))


def _has_read(call: ToolCall, result: AnyMessage, path: str) -> bool:
    is_distinct = path.startswith(paths.UPLOADS) or paths.is_shared(path)  # so that to name it is to mean it
    is_named = is_distinct and path in json.dumps(call["args"], ensure_ascii=False)
    may_quote_it = path.startswith(paths.CHANNEL) and stamp_of(result).drew_on_channel
    return is_named or may_quote_it or stamp_of(result).path == path or _works_on(call, result, path)


def _works_on(call: ToolCall, result: AnyMessage, path: str) -> bool:
    was_renamed = SAVE_AS in call["args"] and stamp_of(result).path == path
    return was_renamed or any(_is_on(paths.given(call["args"].get(name)), path) for name in ("file_path", SAVE_AS))


def _shows(step: Step, path: str, message: int | None, tools: KnownTools) -> bool:
    """Whether the model may have had the file's text from it. Of a lookup that has been cut, nobody can tell."""
    if not isinstance(step[0], AIMessage):
        return f"[Attached: {path}, " in step[0].text and (message is None or step[0].id == entry_id(message))
    for call, result in zip(calls_of(step), step[1:], strict=True):
        stamp, is_a_lookup = stamp_of(result), _is_a_lookup(call, tools)
        has_found_it = is_a_lookup and (stamp.shrunk or stamp.gone or path in f"{result.text}{call['args']}")
        if has_found_it or _has_read(call, result, path):
            return True
    return False


def unquoted(result: AnyMessage) -> AnyMessage:
    return revised(result, MAY_HAVE_QUOTED, images=[], path=None, gone=True)


def _unquoting(step: Step, tools: KnownTools) -> Step:
    """For a step after the model had met a purged file. What it put into a file or a reply stays, as it does there."""
    if not isinstance(first := step[0], AIMessage) or not first.tool_calls:
        return step
    calls, results = [], []
    for call, result in zip(first.tool_calls, step[1:], strict=True):
        tool = tools.get(call["name"])
        stays = not call["args"] or (tool and not tool.foreign and (tool.is_posted or "file_path" in call["args"]))
        is_as_it_was = stays or stamp_of(result).gone or not repeats(result.text, call["args"])
        calls.append(call if stays else ToolCall(**{**call, "args": {}}))
        results.append(result if is_as_it_was else unquoted(result))
    return [revised(with_calls(first, calls)), *results]


def _without_the_file(step: Step, path: str, message: int | None) -> Step:
    """With the number of a `message`, only what that one brought is gone, and the file may have other versions."""
    first = step[0]
    if not isinstance(first, AIMessage):
        if message is not None and first.id != entry_id(message):
            return step
        # As `attached` wrote it. No text can end its own <material> tag.
        preview = rf"\[Attached: {re.escape(path)}, [^,]+, version \d+\](\n<material>\n.*?\n</material>)?"
        text, found = re.subn(preview, prompts.PURGED_ATTACHMENT, first.text, flags=re.DOTALL)
        return [revised(first, text)] if found else step
    calls, results, notice = [], [], prompts.PURGED if message is None else _TAKEN_BACK
    for call, result in zip(first.tool_calls, step[1:], strict=True):
        has_read_it = _has_read(call, result, path)
        calls.append(_bare(call) if _works_on(call, result, path) else call)
        results.append(revised(result, notice, images=[], path=None, gone=True) if has_read_it else result)
    return [revised(with_calls(first, calls)), *results] if calls else step
