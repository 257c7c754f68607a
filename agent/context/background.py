"""What the model is shown beside the window: notes, skills, what is scheduled, and how a DM last went.

It is put in as each prompt is sent, and never saved with the window, so what is taken back is gone at the next turn.
Each stands where it came in time, so a new one leaves the start of the prompt, which providers cache, as it was.
"""

from collections.abc import Sequence
from dataclasses import replace

from langchain_core.messages import AnyMessage, HumanMessage

from agent import prompts
from agent.context.budget import Room, fitting
from agent.context.compaction import BRIEF_ID
from agent.context.offload import preview
from agent.context.skills import lines_on, quoted
from agent.context.state import Run
from agent.model.stamp import stamp_of
from agent.store.notes import Note
from agent.text.lines import head
from agent.text.tokens import tokens

_NOTES_TOKENS, _EARLIER_TOKENS, _NEARBY_TOKENS = 6000, 1500, 800


def _of_a_note(note: Note) -> str:
    return prompts.NOTE.format(id=note.id, author=quoted(note.author[:40]), text=quoted(note.text))


def _nearby(scheduled: Sequence[tuple[int, str]], room: float) -> list[tuple[int, str]]:
    """The oldest are kept, and the rest are not counted, so that a new one changes no earlier line."""
    shown = fitting([prompts.NEARBY.format(what=prompts.material(head(what, room))) for _, what in scheduled], room)
    return [(turn, text) for (turn, _), text in zip(scheduled, [*shown, prompts.MORE_NEARBY], strict=False)]


def _lines(run: Run) -> list[tuple[int, str]]:
    """Each with the turn after which it stands."""
    notes, window = run.turn.notes[::-1], run.budget.room().window
    shown = fitting([_of_a_note(note) for note in notes], min(window / 4, _NOTES_TOKENS))
    lines = [(note.turn, text) for note, text in zip(notes, shown, strict=False)][::-1]
    if len(shown) < len(notes):
        lines.insert(0, (0, prompts.MORE_NOTES.format(count=len(notes) - len(shown))))
    if not run.is_subagent:
        lines += [(turn, prompts.SCHEDULED.format(what=head(what, window / 40))) for turn, what in run.turn.scheduled]
        lines += _nearby(run.turn.scheduled_nearby, min(window / 30, _NEARBY_TOKENS))
    if run.turn.earlier and not run.is_subagent:
        room = min(window / 6, _EARLIER_TOKENS)
        said = [f"{e.speaker}, {e.when} {e.link}: {preview(e.text, room / 3)}" for e in run.turn.earlier[::-1]]
        lines.insert(0, (-1, prompts.EARLIER.format(said=prompts.material("\n".join(fitting(said, room)[::-1])))))
    return lines


def _skill_lines(run: Run) -> list[tuple[int, str]]:
    if (window := run.budget.room().window) not in run.skill_lines:
        run.skill_lines[window] = lines_on(run.skills, window)
    return run.skill_lines[window]


def _as_one(lines: Sequence[tuple[int, str]]) -> list[HumanMessage]:
    """There may be hundreds of skills, and each message has a cost of its own."""
    return [HumanMessage("\n".join(text for _, text in lines))] if lines else []


def background_tokens(run: Run) -> float:
    skills = sum(tokens(message.text) + 8 for message in _as_one(_skill_lines(run)))
    return skills + sum(tokens(text) + 8 for _, text in _lines(run))


def beside_the_background(run: Run, room: Room) -> Room:
    fixed = room.fixed + background_tokens(run)
    return replace(room, fixed=fixed, total=max(room.total, fixed + 400))


def with_background(run: Run, messages: Sequence[AnyMessage]) -> Sequence[AnyMessage]:
    lines, skills = _lines(run), _skill_lines(run)
    if not (lines or skills):
        return messages
    if messages and messages[0].id == BRIEF_ID:  # the thread has a past of its own by now
        lines = [(turn, text) for turn, text in lines if turn >= 0]
    outgoing: list[AnyMessage] = []
    for message in messages:
        if message.type == "human":
            turn = stamp_of(message).turn or 0
            due = [line for line in lines if line[0] < turn or turn == run.turn.id]
            outgoing += [HumanMessage(text) for _, text in due]
            lines = [line for line in lines if line not in due]
            outgoing += _as_one([line for line in skills if line[0] < turn or turn == run.turn.id])
            skills = [line for line in skills if line[0] >= turn and turn != run.turn.id]
        outgoing.append(message)
    return [*(HumanMessage(text) for _, text in lines), *_as_one(skills), *outgoing]
