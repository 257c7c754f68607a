"""Finished turns lose the bodies that files hold. That spoils the provider's cache, so it goes in batches."""

from collections import defaultdict

from agent.context.budget import Room, window_tokens
from agent.context.offload import shrunk
from agent.context.reasoning import with_the_borrowed_returned, without_void_thinking
from agent.context.steps import KnownTools, Step, calls_of, turn_of
from agent.model.stamp import stamp_of


def _bulk(steps: list[Step]) -> float:
    whole = (step for step in steps if calls_of(step) and not stamp_of(step[0]).shrunk)
    return sum(map(window_tokens, whole))


def _has_images(steps: list[Step]) -> bool:
    return any(stamp_of(message).images for step in steps for message in step)


def _tells_nothing(step: Step, named: set[str], tools: KnownTools) -> bool:
    """All that it would leave is a stale listing, or a pointer to a file that its turn has `named` already."""
    if not calls_of(step) or step[0].text:
        return False
    for call, result in zip(calls_of(step), step[1:], strict=True):
        tool = tools.get(call["name"])
        if tool is None or tool.writes or not (tool.fleeting or stamp_of(result).path in named):
            return False
    return True


def _all_but(steps: list[Step], turns: tuple[int | None, ...], tools: KnownTools) -> list[Step]:
    kept: list[Step] = []
    named: defaultdict[int | None, set[str]] = defaultdict(set)
    for step in steps:
        if (turn := turn_of(step)) in turns:
            kept.append(step)
        elif not _tells_nothing(step, named[turn], tools):
            kept.append(shrunk(step, tools))
            named[turn].update(filter(None, (stamp_of(result).path for result in step[1:])))
    return without_void_thinking(steps, kept)


def _turn_before(steps: list[Step], turn: int | None) -> int | None:
    return next((turn_of(step) for step in reversed(steps) if turn_of(step) != turn), None)


def _must_stay_whole(last: list[Step]) -> bool:
    is_unanswered = bool(calls_of(last[-1]))  # such as an approved call, whose result the model has yet to see
    return is_unanswered or _has_images(last)


def aged(steps: list[Step], turn: int, room: Room, tools: KnownTools) -> list[Step]:
    """The turns before the last one shrink when that spoils little, since the last is small beside them.

    Else they pile up to a batch, and the last turn goes with them. To keep it would be to send it again uncached,
    which costs as much as reading it again, and the model may not need to. Only an image stays for exactly two turns.
    """
    steps = with_the_borrowed_returned(steps, but_in_turn=turn)
    before = _turn_before(steps, turn)
    older = [step for step in steps if turn_of(step) not in (turn, before)]
    last = [step for step in steps if turn_of(step) == before]
    bulk = _bulk(older)
    if bulk > 4 * _bulk(last) or _has_images(older):
        return _all_but(steps, (turn, before), tools)
    if bulk > room.batch:
        return _all_but(steps, (turn, before) if _must_stay_whole(last) else (turn,), tools)
    return steps


def at_their_smallest(steps: list[Step], tools: KnownTools, *, last_too: bool = False) -> list[Step]:
    """Between turns: all but the one that has just ended. That goes too where the cache is spoilt anyway."""
    ended = _turn_before(steps, -1)
    last = [step for step in steps if turn_of(step) == ended]
    return _all_but(steps, () if last_too and last and not _must_stay_whole(last) else (ended,), tools)
