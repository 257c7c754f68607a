"""A model's reasoning may quote anything that came before it, so it goes when any of that does."""

from collections.abc import Sequence

from agent.context.offload import without_the_borrowed
from agent.context.steps import Step, turn_of
from agent.model.claude_prompt import is_sealed
from agent.model.response import text_of
from agent.model.stamp import revised, stamp_of


def without_reasoning(step: Step) -> Step:
    """Gemini's signatures stay. It takes no call back without one."""
    if not (kept := stamp_of(step[0]).reasoning):
        return step
    if isinstance(step[0].content, list):  # the Responses API's items, whose ids are checked against the reasoning
        return [revised(step[0], text_of(step[0]), reasoning=None), *step[1:]]
    fields = {name: value for name, value in kept["message"].items() if name == "extra_content"}
    details = kept["message"].get("reasoning_details", ())
    if signatures := [detail for detail in details if "data" in detail and "google" in str(detail.get("format"))]:
        fields["reasoning_details"] = signatures
    if fields == kept["message"]:
        return step
    return [revised(step[0], reasoning={**kept, "message": fields}), *step[1:]]


def with_the_borrowed_returned(steps: Sequence[Step], but_in_turn: int | None = None) -> list[Step]:
    """Without what was borrowed, nor any reasoning that came after it."""
    kept, may_quote = [], False
    for step in steps:
        bare = step if but_in_turn is not None and turn_of(step) == but_in_turn else without_the_borrowed(step)
        kept.append(without_reasoning(bare) if may_quote else bare)
        may_quote |= bare is not step
    return kept


def without_void_thinking(before: Sequence[Step], after: Sequence[Step]) -> list[Step]:
    """Claude's thinking is void from the first change to the window on, and would only take up room."""
    if not any(is_sealed(step[0]) for step in after):
        return [*after]
    same = next((place for place, (old, new) in enumerate(zip(before, after, strict=False)) if old != new), len(after))
    same += same < min(len(before), len(after)) and before[same][0] == after[same][0]  # only its results have changed
    return [*after[:same], *(without_reasoning(step) if is_sealed(step[0]) else step for step in after[same:])]
