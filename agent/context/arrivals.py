"""New entries of the transcript, as the model sees them."""

import hashlib
from itertools import takewhile

from langchain_core.messages import HumanMessage

from agent import prompts
from agent.context import seen
from agent.context.attached import attachments
from agent.context.budget import Room, fitting
from agent.context.offload import offload
from agent.context.state import Run
from agent.context.steps import Step, entry_id, turn_of
from agent.model.stamp import revised, stamp_of
from agent.store.transcript import Entry, Kind
from agent.text import paths
from agent.text.tokens import tokens

_NEWS_TOKENS = 100
_CHANGED = "[Changed since you saw them: {names}. Read them again before you rely on them.]"


async def take_in(run: Run, steps: list[Step], entries: list[Entry], room: Room) -> list[Step]:
    steps = list(steps)
    # Replies and tool results are in the window already. Earlier history is recorded late, hence the sort.
    heard = [entry for entry in entries if entry.kind not in (Kind.REPLY, Kind.TOOL) and not entry.deletes]
    fresh = {entry.number for entry in heard}
    for entry in sorted(heard, key=lambda entry: (entry.sent_at, entry.number)):
        if entry.amends is None:
            steps.append([await _message(run, entry, room, run.turn.id)])
        elif entry.amends not in fresh:
            await _amend(run, steps, entry.amends, room, asks=entry.kind == Kind.REQUEST)
    return steps


async def with_word_of_changes(run: Run, steps: list[Step], files: seen.Seen) -> list[Step]:
    """The request that has just come says which of the channel's files are no longer as the window shows them."""
    channel, known = run.stores.files.spaces.channel, seen.shared_ids(files)
    unanswered = takewhile(lambda at: isinstance(steps[at][0], HumanMessage), reversed(range(len(steps))))
    place = next((at for at in unanswered if stamp_of(steps[at][0]).request), None)
    if place is None or not (channel and known):
        return steps
    said = "\n".join(step[0].text for step in steps if isinstance(step[0], HumanMessage))
    now = await run.stores.files.latest_at([(channel, path) for path in known])
    changed = sorted((file for file in now if file.id != known[file.path]), key=lambda file: -file.id)
    names = [f"{file.path} ({'version' if file.exists else 'gone in version'} {file.number})" for file in changed]
    if not (news := [name for name in names if name not in said]):
        return steps
    listed = fitting(news, _NEWS_TOKENS)
    word = _CHANGED.format(names=", ".join(listed) + (", and more" if len(listed) < len(news) else ""))
    request = steps[place][0]
    return [*steps[:place], [revised(request, f"{request.text}\n{word}")], *steps[place + 1 :]]


async def _amend(run: Run, steps: list[Step], number: int, room: Room, *, asks: bool) -> None:
    """An edit changes a message where it stands, unless it is what first addresses the agent."""
    entry = (await run.stores.transcript.numbered(run.turn.thread, [number])).get(number)
    place = next((i for i, step in enumerate(steps) if step[0].id == entry_id(number)), None)
    old = steps.pop(place) if place is not None else None
    if entry and asks:
        steps.append([await _message(run, entry, room, run.turn.id)])
    elif entry and old and place is not None:
        steps.insert(place, [await _message(run, entry, room, turn_of(old))])


async def _message(run: Run, entry: Entry, room: Room, turn: int | None) -> HumanMessage:
    text = entry.text
    if tokens(text) > room.inline:
        path = paths.pasted_path(entry.number)
        cause = f"{entry_id(entry.number)}:{hashlib.sha256(text.encode()).hexdigest()[:16]}"
        text, _ = await offload(run, path, text, room, cause=cause, recorded_in=paths.history_path(entry.number))
    mark = {Kind.ASIDE: "not to you", Kind.NOTE: "done without you"}.get(entry.kind, "")
    mark = "answers your question" if entry.message_id == run.turn.answer_id else mark
    attached, images = await attachments(run, entry, room)
    said = prompts.spoken(entry.speaker, entry.when, "\n".join([text, *attached]), mark)
    return revised(
        HumanMessage(said, id=entry_id(entry.number)),
        turn=turn,
        request=entry.kind == Kind.REQUEST,
        images=images,
        starter=entry.message_id == run.turn.author.message_id,
    )
