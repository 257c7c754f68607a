"""What a turn did to the channel's notes. It stands under the reply, whatever the model says."""

from agent.store.stores import Stores
from bot.chat.actions import Action, Verb
from bot.chat.commands import in_terminal
from bot.chat.markdown import code
from bot.chat.records import Button, Message


async def what_was_taught(stores: Stores, asked: Message, turn: int) -> tuple[str, tuple[Button, ...]]:
    """A note is shown as code, in which no link or mark can hide a part of it."""
    lines, taught = [], await stores.notes.of_turn(asked.thread, turn)
    for note in taught:
        old = await stores.notes.by_id(note.replaces) if note.replaces else None
        if note.text:
            place = f"note {note.id}" + (f", in place of {old.id}" if old else "")
            lines.append(f"Remembered for {'you' if asked.direct else 'this channel'} ({place}): {code(note.text)}")
        elif old:
            lines.append(f"Forgot note {old.id}: {code(old.text)}")
    if lines and in_terminal(asked):
        lines.append(f"{code('/memory')} lists the notes, and removes or restores one.")
    return "\n\n".join(lines), (Button("Undo", Action(Verb.UNDO, taught[0].id)),) if taught else ()
