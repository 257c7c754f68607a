"""Large text goes to a file, and text that a file already holds shrinks to a pointer."""

import re
from dataclasses import replace

from langchain_core.messages import AnyMessage, ToolCall

from agent import prompts
from agent.context.budget import Room
from agent.context.state import Run
from agent.context.steps import KnownTools, Step, calls_of
from agent.errors import Refused
from agent.model.response import with_calls
from agent.model.stamp import revised, stamp_of
from agent.store.content import Content
from agent.store.versions import Act
from agent.text import paths
from agent.text.lines import head, numbers_in, read_call, size_label
from agent.text.tokens import tokens

_KEPT_CHARS = 300  # anything this short costs less than fetching it again
_PLACEHOLDER = re.compile(r"^ *\[No longer shown\. .*\]\s*$", re.MULTILINE)  # stands for text that left the window
_UNFINISHED_LINE = re.compile(r" \[… \d+ more characters: (read_file\(.{0,400}\))\]$", re.MULTILINE)
_SAVED = re.compile(r"^Saved .+ \(version \d+, ", re.MULTILINE)
_HAS_RUN = "It ran and saved its files, so do not repeat it."
_GOES_ON = re.compile(r"^\[(Lines \d|Cut short)", re.MULTILINE)


def preview(text: str, room: float) -> str:
    """Both ends, since the question that goes with a paste sits at one of them."""
    if tokens(text[: int(room * 8)]) <= room:
        return text
    end = head(text[: -int(room * 8) : -1], room * 0.35)[::-1]
    start = head(text, room * 0.65)
    return f"{start}\n{prompts.gap(start, text[: len(text) - len(end)])}\n{end}"


async def offload(
    run: Run, path: str, text: str, room: Room, *, cause: str, recorded_in: str = ""
) -> tuple[str, str | None]:
    """Save `text` whole. Returns what the model sees in its place, and where all of it is, if it is anywhere.

    Text that the record has, at `recorded_in`, is indexed there, and can be read there if the thread is full.
    """
    content = Content(text.encode())
    author = replace(run.turn.author, turn=None)
    start = f"{preview(text, room.preview)}\n[Only the start and end are shown."
    try:
        await run.stores.files.save(
            run.turn.thread,
            path,
            content,
            author,
            cause=cause,
            action="saved",
            act=Act.KEPT,
            searchable=not recorded_in,
        )
    except Refused as refusal:
        rest = f"All of it is in {recorded_in}: use {read_call(recorded_in)}." if recorded_in else not_kept(refusal)
        return f"{start} {rest}]", recorded_in or None
    return f"{start} All {size_label(len(content.data))} is saved in {path}: use {read_call(path)} or grep.]", path


def not_kept(refusal: Refused) -> str:
    return f"{refusal} What is not shown here is not kept: tell people so."


def shrunk_results(step: Step) -> Step:
    return [step[0], *(_shrunk_result(call, result) for call, result in zip(calls_of(step), step[1:], strict=True))]


def is_bulky(result: AnyMessage) -> bool:
    stamp = stamp_of(result)
    return not stamp.shrunk and (len(result.text) > _KEPT_CHARS or bool(stamp.images) or stamp.warned)


def _shrunk_result(call: ToolCall, result: AnyMessage) -> AnyMessage:
    return no_longer_shown(call, result) if is_bulky(result) else result


def no_longer_shown(call: ToolCall, result: AnyMessage) -> AnyMessage:
    return revised(result, f"[No longer shown. {way_back(call, result)}]", shrunk=True, images=[])


def without_the_borrowed(step: Step) -> Step:
    """What was read from elsewhere lasts for its turn. To see it again takes the scope as it is then."""
    if not any(stamp_of(result).borrowed for result in step[1:]):
        return step
    again = "[No longer shown. Call {} again to see it.]"
    results = [
        revised(result, again.format(call["name"]), shrunk=True, images=[], borrowed=False)
        if stamp_of(result).borrowed
        else result
        for call, result in zip(calls_of(step), step[1:], strict=True)
    ]
    return [step[0], *results]


def _reading_again(call: ToolCall, path: str, offset: int | None = None) -> str:
    """The same read, or the one that goes on from `offset`."""
    names = ("version", "offset", "column", "page") if offset is None else ("version",)
    given = {name: call["args"][name] for name in names if call["name"] == "read_file" and call["args"].get(name)}
    return read_call(path, **given) if offset is None else read_call(path, offset=offset, **given)


def reading_on(call: ToolCall, path: str, page: str) -> str:
    """From the first place that `page` does not show."""
    if unfinished := _UNFINISHED_LINE.search(page):
        return f"Next: {unfinished[1]}"
    return f"Next: {_reading_again(call, path, numbers_in(page)[-1])}"


def way_back(call: ToolCall, result: AnyMessage) -> str:
    if path := stamp_of(result).path:
        goes_on = call["name"] == "read_file" and (_GOES_ON.search(result.text) or _UNFINISHED_LINE.search(result.text))
        rest = f" {reading_on(call, path, result.text)}" if goes_on and numbers_in(result.text) else ""
        where = (
            f"It was in {path}, which others may have changed since" if paths.is_shared(path) else f"It is in {path}"
        )
        return f"{where}: {_reading_again(call, path)}{rest}"
    if call["name"] == "run_python" and (_SAVED.search(result.text) or _HAS_RUN in result.text):
        return _HAS_RUN  # it may have added to a log
    if stamp_of(result).recorded:
        return "search_history finds it."
    return f"Call {call['name']} again to see it."


def shrunk(step: Step, tools: KnownTools) -> Step:
    """A step of a finished turn, without the bodies that files hold."""
    first = step[0]
    if stamp_of(first).shrunk:
        return step
    if stamp_of(first).images:
        return [revised(first, shrunk=True, images=[])]
    if first.type != "ai" or not first.tool_calls:
        return step
    calls, results = [], []
    for call, result in zip(first.tool_calls, shrunk_results(step)[1:], strict=True):
        is_saved = call["name"] in tools and getattr(result, "status", "") != "error"
        bodies = _bodies(call, tools[call["name"]].bodies) if is_saved else []
        calls.append(ToolCall(**{**call, "args": {k: v for k, v in call["args"].items() if k not in bodies}}))
        holder = "that version" if paths.is_shared(stamp_of(result).path or "") else "the file"
        note = f"\n[No longer shown. You gave {' and '.join(bodies)} in full, and {holder} has the text.]"
        results.append(revised(result, result.text + note) if bodies else result)
    first = with_calls(first, calls)
    return [revised(first, shrunk=True), *results]


def _bodies(call: ToolCall, names: tuple[str, ...]) -> list[str]:
    """They are left out and not replaced, since a model copies its old calls, and would save the replacement."""
    return [name for name in names if len(str(call["args"].get(name, ""))) > _KEPT_CHARS]


def refuse_a_placeholder(text: str) -> None:
    if _PLACEHOLDER.search(text):
        raise Refused("That is a note on text that you no longer see, so nothing was written. Read the file first.")
