"""`remember`. A note is put down to the request that it came from, since deleting that takes it back."""

import time

from agent.errors import Refused
from agent.store.notes import Note
from agent.text.lines import storable
from agent.tools import owners
from agent.tools.spec import Call, Result, Unsaid, cause, result, tool


@tool(
    "Remembering",
    "Keep a short note for all threads of this channel, when asked to. replaces is a note's number; with an empty "
    "note it removes that.",
    ordered=True,
    recorded=False,
    for_subagents=False,
)
async def remember(runtime: Call, note: str, replaces: int | Unsaid = None) -> Result:
    turn, text = runtime.context.turn, " ".join(storable(note).split())
    if not text and not replaces:
        raise Refused("The note is empty. To remove one, give its number as replaces.")
    if (by := await owners.source_of(runtime, text)) is None:
        raise Refused("Only a person's request can teach a note, so nothing was kept.")
    taught = Note(
        turn.channel,
        turn.thread,
        turn.id,
        cause(runtime),
        text,
        by.speaker,
        by.message_id,
        by.link,
        time.time(),
        replaces or None,
    )
    kept = await runtime.context.stores.notes.add(taught)
    return result(runtime, f"That is note {kept.id}." if text else f"Note {replaces} is removed.")
