"""The window and the brief follow what has been taken back: a deletion, a purge or an edit.

A brief cannot be told to forget, so one that may hold such words is never used again. A stand-in takes its place at
once, made from the record without a model. The next turn makes the brief again, once for any number of deletions.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from langchain_core.messages import AIMessage, HumanMessage

from agent import prompts
from agent.context import compaction, seen
from agent.context.budget import Room
from agent.context.compaction import BRIEF_ID
from agent.context.deletions import MAY_HAVE_QUOTED, unasked_turns, unquoted, without_deleted, without_lookups
from agent.context.state import Run, ThreadState
from agent.context.steps import KnownTools, Step, calls_of, entry_id, turn_of
from agent.model.stamp import revised, stamp_of
from agent.store.purge import DREW_ON_CHANNEL
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind
from agent.store.versions import Author
from agent.text import paths
from agent.text.lines import head

_FILES_NAMED = 40

Update = dict[str, Any]  # to the state, but for its messages


def not_yet_followed(state: ThreadState, entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.takes_back and entry.number > state.get("cleaned", 0)]


async def cleaned(
    stores: Stores,
    thread: str,
    state: ThreadState,
    steps: list[Step],
    entries: Sequence[Entry],
    room: Room,
    tools: KnownTools,
) -> tuple[list[Step], Update]:
    """`entries` are those after the cursor. If the update is not saved, the next call comes to the same."""
    if not (markers := not_yet_followed(state, entries)):
        return steps, {}
    purged = {key: None for marker in markers if marker.purges for key in seen.forgotten(marker.purges)}
    update: Update = {"cleaned": markers[-1].number, "files": purged}
    if state.get("planned") in unasked_turns(steps, markers):
        update["todos"] = []
    brief, is_stale = state.get("brief", ""), await _is_stale(stores, thread, state, steps, markers)
    steps = without_deleted(steps, markers, tools, were_briefed=bool(purged and brief and is_stale))
    if purged:
        steps = [await _with_results_as_recorded(stores, thread, step) for step in steps]
    steps = await _with_runs_as_recorded(stores, thread, steps, markers)
    if is_stale:
        async with stores.database.transaction(thread) as tx:
            await stores.files.drop_versions(tx, thread, paths.BRIEF)
        past = await _past(stores, thread, state, steps) if brief else []
        brief = compaction.without_a_model(head(past[0][0].text, room.brief / 4), past[1:], room) if past else ""
        update |= {"brief": brief, "briefed": [], "brief_is_due": bool(brief), "brief_tried": 0}
        steps = without_lookups(steps, tools)  # one may have read the brief's file
    if is_stale or "todos" in update:
        steps = _with_brief(cast(ThreadState, {**state, **update}), steps, brief)
    await compaction.publish(stores, thread, brief, Author("Threadpad"), markers[-1].number)
    return steps, update


async def _with_results_as_recorded(stores: Stores, thread: str, step: Step) -> Step:
    """A result that a purge has taken from either the window or the record leaves the other too."""
    kept = step[:1]
    for call, result in zip(calls_of(step), step[1:], strict=True):
        stamp, is_unquoted = stamp_of(result), result.text == MAY_HAVE_QUOTED
        if stamp.recorded and (is_unquoted or not stamp.gone):
            its_id = f"{DREW_ON_CHANNEL if stamp.drew_on_channel else ''}{step[0].id}:{call['id']}"
            if (entry := await stores.transcript.get(thread, its_id)) is None:
                result = unquoted(result)
            elif is_unquoted:
                await stores.transcript.add(thread, replace(entry, text=MAY_HAVE_QUOTED))
        kept.append(result)
    return kept


async def _with_runs_as_recorded(stores: Stores, thread: str, steps: list[Step], markers: list[Entry]) -> list[Step]:
    """A deleted report has been taken out of the runs that were given it."""
    amended = await stores.transcript.numbered(thread, [marker.amends for marker in markers if marker.amends])
    runs = {entry_id(n): prompts.spoken(run.speaker, run.when, run.text) for n, run in amended.items() if run.is_ours}
    return [[revised(step[0], runs[step[0].id])] if step[0].id in runs else step for step in steps]


async def with_the_brief_made_again(
    run: Run, state: ThreadState, steps: list[Step], room: Room
) -> tuple[list[Step], Update]:
    """If it is due. While the model cannot write it, the stand-in stays, and each turn tries once."""
    if not (state.get("brief_is_due") and state.get("brief")) or state.get("brief_tried") == run.turn.id:
        return steps, {}
    stores, thread = run.stores, run.turn.thread
    past = await _past(stores, thread, state, steps)
    if names := [version.path for version in await stores.files.newest(thread, _FILES_NAMED)]:
        past.append([HumanMessage(f"[The thread's newest files: {', '.join(names)}]", id="files")])
    if (brief := await compaction.summarize(run, "", past, past, room)) is None:
        return steps, {"brief_tried": run.turn.id}
    upto = max(state.get("cursor", 0), state.get("cleaned", 0))
    await compaction.publish(stores, thread, brief, run.turn.author, upto)
    return _with_brief(state, steps, brief), {"brief": brief, "briefed": [], "brief_is_due": False}


def _with_brief(state: ThreadState, steps: list[Step], brief: str) -> list[Step]:
    rest = [step for step in steps if step[0].id != BRIEF_ID]
    return [[compaction.brief_message(brief, state.get("todos", []))], *rest] if brief else rest


async def _is_stale(stores: Stores, thread: str, state: ThreadState, steps: list[Step], markers: list[Entry]) -> bool:
    """Whether the brief, or a version of its file, may hold what one of these takes back."""
    if not (state.get("brief") or await stores.files.latest(thread, paths.BRIEF)):
        return False
    briefed, in_view = set(state.get("briefed", ())), {step[0].id for step in steps}
    for marker in markers:
        if marker.turn:  # a reply
            its_turn = {step[0].id for step in steps if turn_of(step) == marker.turn}
            is_in_it = not its_turn or not briefed.isdisjoint(its_turn)
        elif marker.amends:
            message = entry_id(marker.amends)
            is_in_it = marker.amends <= state.get("cursor", 0) and (message not in in_view or message in briefed)
        elif paths.is_shared(marker.purges or ""):  # another thread purged it, perhaps while the brief was written
            is_in_it = True
        else:  # a purge, which has withheld the file of a brief that is newer than what it removed
            is_in_it = await compaction.published(stores, thread) != state.get("brief", "")
        if is_in_it:
            return True
    return False


async def _past(stores: Stores, thread: str, state: ThreadState, steps: Sequence[Step]) -> list[Step]:
    """What was said before the window, as the record has it now.

    A reply is left out if its request or that one's attachment is gone, since it is the likeliest to repeat them.
    """
    in_view, answered = {step[0].id for step in steps}, {turn_of(step) for step in steps if step[0].type == "ai"}
    past: list[tuple[float, Step]] = []
    is_asked = False
    for entry in await stores.transcript.without_results(thread):
        own_id = entry_id(entry.number)
        if entry.kind == Kind.REPLY:
            if is_asked and entry.turn not in answered:
                past.append((entry.sent_at, [AIMessage(entry.text, id=own_id)]))
            is_asked = False
            continue
        attached = [await stores.files.by_id(item) for item in entry.attached if isinstance(item, int)]
        is_a_request = entry.kind == Kind.REQUEST
        is_asked = all(attached) if is_a_request else is_asked
        if entry.amends is None and entry.number <= state.get("cursor", 0) and own_id not in in_view:
            text = "\n".join([entry.text, *(f"[Attached: {version.path}]" for version in attached if version)])
            said = prompts.spoken(entry.speaker, entry.when, text)
            past.append((entry.sent_at, [revised(HumanMessage(said, id=own_id), request=is_a_request)]))
    return [step for _, step in sorted(past, key=lambda pair: pair[0])]
