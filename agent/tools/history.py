"""Recall: search the thread or those around it, and read the exact words around a hit."""

from datetime import UTC, datetime
from typing import Literal

from agent import prompts
from agent.context.budget import fitting
from agent.context.state import Run
from agent.errors import Refused
from agent.events import Searched
from agent.store import evidence
from agent.store.search.finder import FILE, Hit
from agent.store.transcript import Kind
from agent.text import paths
from agent.text.lines import read_call
from agent.tools.elsewhere import borrowed
from agent.tools.spec import Call, Result, Unsaid, result, room, tool

_REACH = 3  # messages shown on each side of a hit
_NEIGHBOUR_CHARS = 1500


async def _is_here(run: Run, hit: Hit) -> bool:
    """Whether its path alone reads it. A file of the thread's own can hide the channel's."""
    if hit.thread != run.stores.files.spaces.channel:
        return hit.thread == run.turn.thread
    latest = await run.stores.files.latest(run.turn.thread, hit.path)
    return latest is None or latest.space == hit.thread


def _row(hit: Hit, channel: str | None) -> str:
    """`channel` is None for this thread."""
    day = datetime.fromtimestamp(hit.sent_at, UTC)
    place: dict[str, int | str] = {"offset": hit.line} if hit.line else {}
    source = f"{hit.path}, saved for {hit.speaker}" if hit.kind == FILE else hit.speaker
    if channel is not None:
        place["thread"], source = hit.thread, f"{source}, in {channel or 'another conversation'}"
    outside = (
        channel is not None or hit.is_from_outside or hit.kind == Kind.TOOL.value or prompts.has_material(hit.text)
    )
    words = prompts.material(hit.excerpt) if outside else hit.excerpt
    return f"{source}, {day:%Y-%m-%d %H:%M} UTC {hit.link}\n{words}\nExact text: {read_call(hit.path, **place)}"


def _note(hits: list[Hit]) -> None:
    """Of the files that a search opens, some only to index them, the trail has those that it found."""
    files = {(hit.thread, hit.path) for hit in hits if hit.kind == FILE}
    evidence.narrow_to(lambda version: (version.space, version.path) in files)
    evidence.current().messages += [(hit.thread, hit.entry) for hit in hits if hit.kind != FILE]


@tool(
    "Searching for {query}",
    "Search all that was ever said, found or saved in this thread. Use a few key words. "
    "Use scope all for what may be in another thread.",
    paged=True,
    recorded=False,
    quotes_messages=lambda arguments: True,
)
async def search_history(
    runtime: Call, query: str, limit: int = 10, scope: Literal["thread", "channel", "all"] | Unsaid = None
) -> Result:
    run, limit, searched = runtime.context, min(max(limit, 1), 50), Searched({})
    if scope in ("channel", "all"):
        searched = await run.turn.reach.searched(everywhere=scope == "all")
        await run.stores.finder.finish_indexing(run.turn.thread)
        hits = await run.stores.finder.search_among([*searched.threads], query, limit + 1)
    else:
        hits = await run.stores.finder.search(run.turn.thread, query, limit + 1, run.stores.files.spaces.channel)
    # The question being answered always matches its own words.
    hits = [hit for hit in hits if hit.kind == FILE or hit.message_id != run.turn.author.message_id][:limit]
    places = [None if await _is_here(run, hit) else searched.threads.get(hit.number, "this channel") for hit in hits]
    rows = [_row(hit, place) for hit, place in zip(hits, places, strict=True)]
    other = "grep for an exact string" if searched.threads else "scope all, or grep for an exact string"
    rows = fitting(rows, room(runtime).page)
    _note(hits[: len(rows)])
    found = "\n\n".join(rows) or f"Nothing found. Try other words, or {other}."
    text = f"{found}\n\n{searched.note}".strip()
    return borrowed(runtime, text) if any(place is not None for place in places) else result(runtime, text)


async def history_text(run: Run, thread: str, path: str) -> str:
    name = path.removeprefix(paths.HISTORY)
    number = int(name) if name.isdecimal() and len(name) < 10 else 0
    entries = await run.stores.transcript.around(thread, number, _REACH)
    if not number or not entries:
        raise Refused(f"{path} was not found. Use a path that search_history gave, or {paths.history_path(1)}.")
    told = []
    evidence.current().messages.append((thread, number))
    for entry in entries:
        text = entry.text
        if entry.number != number and len(text) > _NEIGHBOUR_CHARS:
            text = text[:_NEIGHBOUR_CHARS] + "\n[… read this message's own path for the rest]"
        place = f"{paths.history_path(entry.number)} {entry.link}".rstrip()
        told.append(prompts.spoken(entry.speaker, entry.when, text, place))
    return "\n".join(told)
