"""In whose name a follow-up, routine or watch is set, and for which message. It has their tokens and grants.

The model's word does not settle that. Where several people are asking, any of them may have told it whom to name.
"""

from collections.abc import Iterable
from itertools import takewhile

from langchain_core.messages import AnyMessage

from agent import prompts
from agent.context.steps import entry_number
from agent.errors import Refused
from agent.events import Question
from agent.model.stamp import stamp_of
from agent.store.search.terms import text_terms
from agent.store.transcript import Entry
from agent.tools.spec import Arguments, Call

_DECISIONS = (prompts.WAS_APPROVED, prompts.WAS_DENIED)


def _request_numbers(messages: Iterable[AnyMessage]) -> list[int]:
    return [number for message in messages if stamp_of(message).request and (number := entry_number(message))]


def _ends_the_work(message: AnyMessage, carries_on: bool) -> bool:
    if message.type == "ai":
        return not message.tool_calls
    return message.type == "tool" and message.content == prompts.ASKED and not carries_on


async def _open_requests(call: Call) -> list[Entry]:
    """People's, since the model last finished an answer, or put a question that this turn does not carry on from.

    The record has those that have left the window.
    """
    since = takewhile(lambda m: not _ends_the_work(m, call.context.carries_on), reversed(call.state["messages"]))
    if not (numbers := _request_numbers(since)):
        return []
    run = call.context
    return await run.stores.transcript.requests_between(run.turn.thread, min(numbers), call.state.get("cursor", 0))


async def _named(call: Call, requests: list[Entry], asker: object) -> Entry | None:
    """The work goes on in the turn that their approval starts, so they must be one who could have joined this one."""
    name, turn = str(asker or "").strip().removeprefix("@"), call.context.turn
    if name in ("", turn.author.name):
        return None
    request = next((request for request in reversed(requests) if request.speaker == name), None)
    if request and await turn.may_join(request.speaker_id):
        return request
    raise Refused(
        f"Nobody named {name} is asking you now, and nothing can be set in the name of anyone else. Give a speaker's "
        "exact name, or no asker. To remind another person, say in the note whom to notify."
    )


async def source_of(call: Call, note: str, person: str | None = None) -> Entry | None:
    """The request that a note came from, and whose deletion takes it back: the one that shares most words with it.

    It is one of this turn's, or of those whose work goes on after an approval. A follow-up is no person's.
    """
    run, words = call.context, set(text_terms(note))
    numbers = _request_numbers(m for m in call.state["messages"] if stamp_of(m).turn == run.turn.id)
    entries = [*(await run.stores.transcript.numbered(run.turn.thread, numbers)).values()]
    if run.carries_on and (person or not run.turn.has_anothers_answer):  # whose words must teach nothing in their name
        entries += await _open_requests(call)
    requests = [entry for entry in entries if entry.speaker_id and person in (None, entry.speaker_id)]

    def likeness(request: Entry) -> tuple[bool, int, int]:
        shared = words.intersection(text_terms(request.text[:10_000]))
        return request.text not in _DECISIONS, len(shared), request.number

    return max(requests, key=likeness, default=None)


async def request_of(call: Call, asker: str | None, note: str) -> Entry | None:
    """Its owner's. None if no person is asking, or if that one's message has left the record."""
    named = await _named(call, await _open_requests(call), asker)
    return await source_of(call, note, named.speaker_id if named else call.context.turn.asker) or named


async def gate(call: Call, arguments: Arguments) -> Question | None:
    """Its owner approves it, unless they alone are asking. Whoever spoke last may have a single follow-up."""
    turn, requests = call.context.turn, await _open_requests(call)
    named = await _named(call, requests, arguments.get("asker"))
    owner, name = (named.speaker_id, named.speaker) if named else (turn.asker, turn.author.name)
    askers = [turn.asker, *(request.speaker_id for request in requests)]
    if turn.has_anothers_answer:
        return Question(f"Another person has answered, and this would be set in the name of {name}.", owner)
    happens_once = not (arguments.get("repeat") or arguments.get("source"))
    if set(askers) == {owner} or (happens_once and askers[-1] == owner):
        return None
    return Question(f"Several people are asking, and this would be set in the name of {name}.", owner)
