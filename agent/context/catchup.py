"""What a returning teammate missed. The model picks the points; authors and links come from the record."""

import re
from collections.abc import Sequence

from agent import prompts
from agent.context.budget import Room
from agent.context.compaction import batches
from agent.context.meter import Meter
from agent.context.offload import preview
from agent.errors import Overflow
from agent.model.client import Model, for_the_prompt
from agent.store.transcript import Entry
from agent.text.lines import head, storable
from agent.text.tokens import tokens

MOST_CALLS = 8
_SMALLER_TRIES = 3


async def catch_up(model: Model, meter: Meter, entries: Sequence[Entry], room: Room) -> str:
    """Raises ModelFailed or Overflow."""
    for _ in range(_SMALLER_TRIES):
        try:
            return await _within(room, model, meter, entries)
        except Overflow as overflow:
            size = overflow.context_size or model.ollama.window
            share = min(0.5, for_the_prompt(size) / room.total) if size else 0.5
            room = Room(room.total * share, room.fixed * share)
    return await _within(room, model, meter, entries)


async def _within(room: Room, model: Model, meter: Meter, entries: Sequence[Entry]) -> str:
    told = [
        f"[#{entry.number}] {prompts.spoken(entry.speaker, entry.when, preview(entry.text, room.preview))}"
        for entry in entries
    ]
    parts = batches(told, room.total - room.brief - tokens(prompts.CATCH_UP) - 100)
    summary = ""
    for part in parts[-MOST_CALLS:]:
        earlier = f"Notes on earlier messages:\n{head(summary, room.brief)}\n\n" if summary else ""
        summary = await meter.ask(model, prompts.CATCH_UP, earlier + part)
    by_number = {str(entry.number): entry for entry in entries}

    def source(match: re.Match[str]) -> str:
        if (entry := by_number.get(match[1])) is None:
            return ""
        name = re.sub(r"[\[\]\\]", "", entry.speaker)
        return f"([{name}]({entry.link}))" if entry.link else f"({name})"

    left_out = "\n\nThis covers only the newest part; search finds the rest." if len(parts) > MOST_CALLS else ""
    return re.sub(r"\[#(\d+)\]", source, storable(summary).strip()) + left_out
