"""`remember`. A note is put down to the request that it came from, since deleting that takes it back."""

import time

from agent.errors import Refused
from agent.store.notes import Note
from agent.store.search.terms import text_terms
from agent.store.transcript import Entry
from agent.text.lines import storable
from agent.tools.spec import Call, Result, Unsaid, cause, result, tool


async def _teacher(call: Call, note: str) -> Entry:
    """Of this turn's requests by people, the one that shares most words with it. A follow-up is no person's."""
    turn, transcript = call.context.turn, call.context.stores.transcript
    asked = [m for m in call.state["messages"] if m.response_metadata.get("request")]
    turns = list(dict.fromkeys(m.response_metadata.get("turn") for m in asked))
    ours = turns[-2:] if call.context.carries_on else [turn.id]
    numbers = [int(str(m.id).rpartition(":")[2]) for m in asked if m.response_metadata.get("turn") in ours]
    entries = (await transcript.numbered(turn.thread, numbers)).values()
    if not (requests := sorted((entry for entry in entries if entry.speaker_id), key=lambda entry: -entry.number)):
        raise Refused("Only a person's request can teach a note, so nothing was kept.")
    words = set(text_terms(note))
    return max(requests, key=lambda entry: len(words.intersection(text_terms(entry.text[:10_000]))))


@tool(
    "Remembering",
    "Keep a short note for all threads of this channel, when asked to. replaces is a note's number; with an empty "
    "note it removes that.",
    ordered=True,
    recorded=False,
    for_subagents=False,
    core=False,
)
async def remember(runtime: Call, note: str, replaces: int | Unsaid = None) -> Result:
    turn, text = runtime.context.turn, " ".join(storable(note).split())
    if not text and not replaces:
        raise Refused("The note is empty. To remove one, give its number as replaces.")
    by = await _teacher(runtime, text)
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
