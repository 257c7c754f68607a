"""`memory`: the channel's notes, which anyone who may use the bot there can remove or restore."""

import re

from agent.errors import Refused
from agent.store.notes import CHANNEL_CHARS, Note, in_force
from agent.text.lines import counted
from bot.chat.answer import Answer
from bot.chat.markdown import code, linked, plain
from bot.commands.call import CommandCall
from bot.store.threads import Thread

_CHANGE = re.compile(r"(rm|restore)\s+#?([0-9]{1,12})", re.IGNORECASE)
_MOST_REMOVED = 10


def _line(call: CommandCall, note: Note) -> str:
    return f"- {note.id}: {code(note.text)} · {plain(note.author)}, {linked(call.when(note.taught_at), note.link)}"


def _listing(call: CommandCall, notes: list[Note]) -> str:
    live = in_force(notes)
    gone = [note for note in notes if note.text and note not in live][-_MOST_REMOVED:]
    size = f"{sum(len(note.text) for note in live):,} of {CHANNEL_CHARS:,} characters"
    parts = ["No notes. Ask me to remember something."]
    if live:
        heading = f"**{counted(len(live), 'note')}**, {size}. {call.spelled('memory rm ID')} removes one."
        parts = ["\n".join([heading, *(_line(call, note) for note in live)])]
    if gone:
        lines = [
            f"{_line(call, n)} · {f'removed by {plain(n.removed_by)}' if n.removed_by else 'replaced or forgotten'}"
            for n in gone
        ]
        parts.append("\n".join([f"No longer in use. {call.spelled('memory restore ID')} brings one back.", *lines]))
    return "\n\n".join(parts)


async def memory(call: CommandCall) -> Answer:
    store = call.stores.notes
    notes = await store.of_channel(Thread.begun_by(call.message).home)
    if not call.argument:
        return Answer(_listing(call, notes))
    if not (change := _CHANGE.fullmatch(call.argument)):
        raise call.misused()
    if (note := next((note for note in notes if note.text and note.id == int(change[2])), None)) is None:
        raise Refused(f"There is no note {change[2]} here. {call.spelled('memory')} lists them.")
    if change[1].lower() == "restore":
        await store.restore(note)
        return Answer(f"Restored note {note.id}: {code(note.text)}")
    await store.remove(note, call.author.name)
    return Answer(f"Removed note {note.id}. {call.spelled(f'memory restore {note.id}')} brings it back.")
