"""What a returning teammate missed. The model picks the points; authors and links come from the record."""

import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from agent import prompts
from agent.context.budget import Room
from agent.context.compaction import batches
from agent.context.lineup import Lineup, Seat
from agent.context.meter import Meter
from agent.context.offload import preview
from agent.errors import Overflow
from agent.model.client import for_the_prompt
from agent.store.transcript import Entry
from agent.text.lines import head, storable
from agent.text.tokens import tokens

Ask = Callable[[str], Awaitable[str]]

MOST_CALLS = 8
_SMALLER_TRIES = 3


async def catch_up(lineup: Lineup, meter: Meter, entries: Sequence[Entry]) -> str:
    """Raises ModelFailed or Overflow."""

    async def by(seat: Seat) -> str:
        summary = await _on(seat, partial(lineup.ask, seat, meter, prompts.CATCH_UP), entries)
        return summary if seat is lineup.first else f"{summary}\n\n{lineup.notice}"

    return await lineup.on_either(by)


async def _on(seat: Seat, ask: Ask, entries: Sequence[Entry]) -> str:
    room = seat.budget.room()
    for _ in range(_SMALLER_TRIES):
        try:
            return await _within(room, ask, entries)
        except Overflow as overflow:
            size = overflow.context_size or seat.model.ollama.window
            share = min(0.5, for_the_prompt(size) / room.total) if size else 0.5
            room = Room(room.total * share, room.fixed * share)
    return await _within(room, ask, entries)


async def _within(room: Room, ask: Ask, entries: Sequence[Entry]) -> str:
    told = [
        f"[#{entry.number}] {prompts.spoken(entry.speaker, entry.when, preview(entry.text, room.preview))}"
        for entry in entries
    ]
    parts = batches(told, room.total - room.brief - tokens(prompts.CATCH_UP) - 100)
    summary = ""
    for part in parts[-MOST_CALLS:]:
        earlier = f"Notes on earlier messages:\n{head(summary, room.brief)}\n\n" if summary else ""
        summary = await ask(earlier + part)
    by_number = {str(entry.number): entry for entry in entries}

    def source(match: re.Match[str]) -> str:
        if (entry := by_number.get(match[1])) is None:
            return ""
        name = re.sub(r"[\[\]\\]", "", entry.speaker)
        return f"([{name}]({entry.link}))" if entry.link else f"({name})"

    left_out = "\n\nThis covers only the newest part; search finds the rest." if len(parts) > MOST_CALLS else ""
    return re.sub(r"\[#(\d+)\]", source, storable(summary).strip()) + left_out
