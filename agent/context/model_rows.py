"""A model call's row on the trail. It has no words."""

from agent.model.calls import ModelCall, Outcome
from agent.store import evidence
from agent.store.trail import Ending, Pointers, Purpose, Trail, TrailRow
from agent.store.usage import NO_TURN, Spent

_ENDINGS = {
    Outcome.ANSWERED: Ending.DONE,
    Outcome.FAILED: Ending.FAILED,
    Outcome.OVERFLOWED: Ending.TOO_LONG,
    Outcome.STOPPED: Ending.STOPPED,
}


def row_of(call: ModelCall, spent: Spent | None, turn: int, person: str, purpose: Purpose | None) -> TrailRow:
    pointers = Pointers(
        purpose=purpose,
        is_of_a_subagent=evidence.of_the_call() is not None,  # only a subagent asks the model during a tool's call
        person=person if turn == NO_TURN else "",
        blame=call.blame.name.lower() if call.blame else "",
    )
    sent, cached, received = (spent.sent, spent.cached, spent.received) if spent else (None, None, None)
    took, ending = round(call.seconds * 1000), _ENDINGS[call.outcome]
    return TrailRow(turn, call.model, int(call.began), took, ending, None, sent, cached, received, pointers=pointers)


async def note_as_cut_off(trail: Trail, thread: str, number: int, turn: int, model: str, since: float) -> None:
    """For a turn that is taken up at a step of the model, which was saved as due at `since`.

    If an attempt at that step has left a row, the process may have ended between two attempts, so nothing is noted.
    """
    steps = [row for row in await trail.of_turn(number, turn) if row.is_a_step]
    if not steps or steps[-1].is_of_a_tool:
        await trail.add(thread, TrailRow(turn, model, int(since), 0, Ending.INTERRUPTED))
