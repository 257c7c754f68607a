"""What the model is told of routines and watches: its thread's, the rest of its channel's, and duplicates."""

import contextlib
import difflib
import json

from agent.db.database import Reader
from agent.store.transcript import zone_named
from agent.text.lines import shortened
from bot.chat import markdown
from bot.chat.errors import Rejected, Unavailable
from bot.chat.places import Directory
from bot.chat.records import Message
from bot.store import followups
from bot.store.followups import FollowUp, FollowUpKind

_NOTE_CHARS = 120  # as `routines` shows it
_ALIKE = 0.8  # the share of two notes that is the same
_MOST_NAMED = 3


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _when(item: FollowUp) -> str:
    if item.kind == FollowUpKind.WATCH:
        when = f"at each post by {_quoted(item.source)}"
    elif item.kind == FollowUpKind.ROUTINE:
        when = f"{item.rule} from {item.starts}"
    else:
        when = markdown.when(item.due_at, zone_named(item.asked.zone))
    return f"{'paused, ' if item.is_paused else ''}{when}{', in_channel' if item.in_channel else ''}"


def _whose(item: FollowUp) -> str:
    """Without its number, which in this thread would end another."""
    return f"{item.kind} for {_quoted(item.asked.speaker[:40])}"


def described(item: FollowUp) -> str:
    """It stays the same from run to run, or it would spoil the provider's cache."""
    return f"{item.name}, {_when(item)}: {_quoted(item.note)}"


def described_from_afar(item: FollowUp) -> str:
    return f"A {_whose(item)}, {_when(item)}: {_quoted(shortened(item.note, _NOTE_CHARS))}"


async def in_other_threads(reader: Reader, directory: Directory, asked: Message) -> list[FollowUp]:
    """Oldest first. They are a part of the channel's past, which not all of its readers may be allowed."""
    standing = await followups.standing_in(reader, [asked.channel])
    items = [item for item in standing if item.thread != asked.thread and item.key != asked.run_of]
    with contextlib.suppress(Rejected, Unavailable):
        if items and await directory.shows_its_past(asked.channel):
            return sorted(items, key=lambda item: (item.turn, item.key))
    return []


def _likeness(new: FollowUp, old: FollowUp) -> str:
    """A note in other words cannot be told from another job, so the same time is enough to mention it."""
    notes = difflib.SequenceMatcher(None, new.note.casefold().split(), old.note.casefold().split())
    signs = {
        "has much the same note": notes.ratio() >= _ALIKE,
        "runs next at the same time": old.is_timed and abs(old.due_at - new.due_at) < 60,
    }
    return " and ".join(sign for sign, holds in signs.items() if holds)


def duplicates(new: FollowUp, standing: list[FollowUp]) -> list[str]:
    """No note is quoted: it must go when the message that set it is deleted, and this is kept in another thread."""
    found = []
    for old in sorted(standing, key=lambda old: -len(_likeness(new, old))):  # the likest first
        if old.kind == FollowUpKind.ROUTINE and old.key != new.key and (likeness := _likeness(new, old)):
            name = old.name if old.thread == new.thread else f"A {_whose(old)} in another thread of this channel"
            found.append(f"{name} ({_when(old)}) {likeness}.")
    advice = "If that is the same job, say that it is a duplicate, and that !routines can end either."
    return [*found[:_MOST_NAMED], advice] if found else []
