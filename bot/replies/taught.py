"""What a turn did to the channel's notes and skills. It stands under the reply, whatever the model says."""

from agent.store.skills import catalogue
from agent.store.stores import Stores
from agent.store.versions import Version
from agent.text.skill_format import MAIN, folder_of
from bot.chat.actions import Action, Verb
from bot.chat.commands import in_terminal
from bot.chat.markdown import code, plain
from bot.chat.records import Button, Message


async def _on_a_skill(stores: Stores, asked: Message, folder: str, made: list[Version]) -> str:
    files = await catalogue.versions_under(stores.database, made[0].space, folder)
    skill, whom = await catalogue.among(stores.reader, folder, files), "you" if asked.direct else "this channel"
    if not files or (skill.main is None and any(version.path == folder + MAIN for version in made)):
        return f"Removed the skill {code(skill.name)}."
    if skill.problem:
        return f"Changed the skill {code(skill.name)}, which is not offered. {plain(skill.problem)}"
    verb = "Saved" if any(version.path == folder + MAIN and version.number == 1 for version in made) else "Changed"
    return f"{verb} the skill {code(skill.name)} for {whom}: {code(skill.description)}"


async def _on_skills(stores: Stores, asked: Message, turn: int) -> tuple[list[str], Version | None]:
    """With a version that stands for them all."""
    made = [v for v in await stores.files.of_turn(asked.thread, turn) if catalogue.is_of_a_skill(v.space, v.path)]
    folders = dict[str, list[Version]]()
    for version in made:
        if folder := folder_of(version.path):
            folders.setdefault(folder, []).append(version)
    lines = [await _on_a_skill(stores, asked, folder, its) for folder, its in folders.items()]
    if lines and in_terminal(asked):
        lines.append(f"{code('/undo')} takes that back, and {code('/skills')} lists the skills.")
    return lines, made[0] if lines else None


async def what_was_taught(stores: Stores, asked: Message, turn: int) -> tuple[str, tuple[Button, ...]]:
    """A note or a description is shown as code, in which no link or mark can hide a part of it."""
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
    skills, changed = await _on_skills(stores, asked, turn)
    buttons = [Button("Undo", Action(Verb.UNDO, taught[0].id))] if taught else []
    if changed:
        buttons.append(Button("Undo skills" if taught else "Undo", Action(Verb.UNTEACH, changed.id)))
    return "\n\n".join([*lines, *skills]), tuple(buttons)
