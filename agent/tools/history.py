"""Recall: search the thread, and read the exact words around a hit."""

from datetime import UTC, datetime

from agent import prompts
from agent.context.budget import fitting
from agent.context.state import Run
from agent.errors import Refused
from agent.store.transcript import Kind
from agent.text import paths
from agent.text.lines import read_call
from agent.tools.spec import Call, Result, result, room, tool

_REACH = 3  # messages shown on each side of a hit
_NEIGHBOUR_CHARS = 1500


@tool(
    "Searching this thread for {query}",
    "Search all that was ever said, found or saved in this thread. Use a few key words.",
    paged=True,
    recorded=False,
    quotes_messages=lambda arguments: True,
)
async def search_history(runtime: Call, query: str, limit: int = 10) -> Result:
    run, limit = runtime.context, min(max(limit, 1), 50)
    hits = await run.stores.finder.search(run.turn.thread, query, limit + 1)
    # The question being answered always matches its own words.
    hits = [hit for hit in hits if hit.kind == "file" or hit.message_id != run.turn.author.message_id][:limit]
    rows = []
    for hit in hits:
        day = datetime.fromtimestamp(hit.sent_at, UTC)
        place = read_call(hit.path, offset=hit.line) if hit.line else read_call(hit.path)
        source = f"{hit.path}, saved for {hit.speaker}" if hit.kind == "file" else hit.speaker
        outside = hit.is_from_outside or hit.kind == Kind.TOOL.value
        words = prompts.material(hit.excerpt) if outside else hit.excerpt
        rows.append(f"{source}, {day:%Y-%m-%d %H:%M} UTC {hit.link}\n{words}\nExact text: {place}")
    rows = fitting(rows, room(runtime).page)
    return result(runtime, "\n\n".join(rows) or "Nothing found. Try other words, or grep for an exact string.")


async def history_text(run: Run, path: str) -> str:
    name = path.removeprefix(paths.HISTORY)
    number = int(name) if name.isdecimal() and len(name) < 10 else 0
    entries = await run.stores.transcript.around(run.turn.thread, number, _REACH)
    if not number or not entries:
        raise Refused(f"{path} was not found. Use a path that search_history gave, or {paths.history_path(1)}.")
    told = []
    for entry in entries:
        text = entry.text
        if entry.number != number and len(text) > _NEIGHBOUR_CHARS:
            text = text[:_NEIGHBOUR_CHARS] + "\n[… read this message's own path for the rest]"
        place = f"{paths.history_path(entry.number)} {entry.link}".rstrip()
        told.append(prompts.spoken(entry.speaker, entry.when, text, place))
    return "\n".join(told)
