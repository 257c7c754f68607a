"""A call that waits for a person's word. One that is approved then runs at most once."""

import json
from dataclasses import asdict

from langchain_core.messages import ToolCall
from langgraph.types import interrupt

from agent import prompts
from agent.errors import Refused
from agent.events import Noticed, Question
from agent.store import addresses
from agent.store.transcript import Entry, Kind
from agent.tools.spec import Call, Spec, cause


def _shown(call: ToolCall) -> str:
    """A character that cannot be seen is spelled out, so that nothing hides in what a person approves."""
    text = json.dumps(call["args"], ensure_ascii=False, indent=2)
    return "".join(char if char.isprintable() or char == "\n" else json.dumps(char)[1:-1] for char in text)


async def question_on(runtime: Call, spec: Spec, call: ToolCall) -> Question | None:
    """None if the call may simply run. Raises Refused if no approval would do.

    A call that was asked about goes by its answer, even if by now there would be no need to ask.
    """
    if spec.gate is None:
        return None
    run = runtime.context
    proposed = [] if run.stepped else run.proposed
    earlier = [p.question for p in proposed if (p.tool, json.loads(p.arguments)) == (call["name"], call["args"])]
    if earlier and earlier[0].text:  # it has been posted, whatever has become of its person since
        return earlier[0]
    return await spec.gate(runtime, call["args"]) or (Question() if earlier else None)


async def wait_for_a_person(runtime: Call, call: ToolCall, question: Question) -> None:
    run, name, arguments = runtime.context, call["name"], _shown(call)
    if run.is_subagent:
        raise Refused(prompts.NOT_FOR_A_SUBAGENT.format(why=question.why))
    answer = interrupt({"tool": name, "arguments": arguments, **asdict(question)})
    if question.text:  # its answer is a message, and may be yet to come
        return
    if not run.stepped and any(proposal.question.text for proposal in run.proposed):
        raise Refused(prompts.PUT_OFF)
    if not answer["approved"]:
        raise Refused(prompts.LAPSED if answer.get("has_lapsed") else prompts.DENIED)
    # On the record before it runs. Finding it there means that a crash fell in the middle of the call.
    mark = f"approved:{cause(runtime)}"
    if await run.stores.transcript.get(run.turn.thread, mark):
        run.turn.emit(Noticed(f"I restarted during the call to {name}. It may have run, and I did not repeat it."))
        raise Refused(prompts.INTERRUPTED)
    if answer.get("covers_the_site") and question.site:
        await addresses.add(run.stores.database, run.turn.thread, run.turn.author.message_id, [question.site])
    entry = Entry(mark, Kind.TOOL, name, f"Approved by {run.turn.author.name}: {arguments}", link=run.turn.author.link)
    await run.stores.transcript.add(run.turn.thread, entry)
