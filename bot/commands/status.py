"""Where a thread stands: its turn, plan, follow-ups and spending."""

from agent.errors import Refused
from agent.store.transcript import Entry, Kind
from bot.chat.answer import Answer
from bot.chat.markdown import counted, plain
from bot.commands.call import Call
from bot.replies.presenter import checklist
from bot.store import approvals
from bot.store.followups import FollowUps
from bot.store.inbox import AGENT


async def _doing(call: Call) -> str:
    if (turn := await call.inbox.current(call.thread, AGENT)) and turn.answer is None:
        return "Working."
    if await approvals.pending(call.stores.database, call.thread):
        return f"Waiting for {call.spelled('approve')} or {call.spelled('deny')}."
    return "Idle."


async def status(call: Call) -> Answer:
    spent, today = (
        await call.stores.usage.of_thread(call.thread),
        await call.stores.usage.today(call.message.speaker_id),
    )
    cap = call.agent.config.daily_tokens if call.agent else None
    facts = [
        f"Tokens: {spent.sent:,} sent ({spent.cached:,} cached) and {spent.received:,} received, "
        f"in {counted(spent.calls, 'model call')}",
        f"Yours today, in all threads: {today.tokens:,}" + (f" of {cap:,}" if cap else ""),
    ]
    sections = {}
    if call.agent:
        now = await call.agent.status(call.thread)
        share = now.window_tokens / now.budget_tokens
        facts.append(f"Context: {share:.0%} full (about {now.window_tokens:,} of {now.budget_tokens:,} tokens)")
        facts += [f"The MCP server {plain(name)} was down at start-up" for name in call.agent.mcp.down]
        facts += map(plain, call.agent.mcp.omissions())
        sections["**Plan**"] = [plain(item.line) for item in checklist(now.plan)]
    sections[f"**Follow-ups** ({call.spelled('cancel ID')} drops one)"] = [
        f"#{item.number} · {call.when(item.due_at)} · {plain(' '.join(item.note.split()))}"
        for item in await FollowUps(call.stores.database).waiting(call.thread)
    ]
    sections = {await _doing(call): facts, **sections}
    return Answer("\n\n".join("\n- ".join([title, *lines]) for title, lines in sections.items() if lines))


async def cancel(call: Call) -> Answer:
    number = call.argument.removeprefix("#")
    if not number.isdecimal() or len(number) > 9:
        raise call.misused()
    note = Entry(f"command:{call.message.id}", Kind.NOTE, call.author.name, f"Follow-up {number} was cancelled.")
    cancelled = await FollowUps(call.stores.database).close(call.thread, int(number))
    if not cancelled and not await call.stores.transcript.holds(call.thread, note.message_id):
        raise Refused(f"No follow-up {number} is waiting. {call.spelled('status')} lists them.")
    await call.stores.transcript.add(call.thread, note)
    return Answer(note.text)


async def approve(call: Call) -> Answer:
    """The intake hands a good decision to the agent, so only a refused one comes here."""
    said = call.message
    reason = await approvals.refusal(call.stores.database, call.thread, said.speaker_id, sent_at=said.sent_at)
    raise Refused(reason or "Nothing was waiting when you sent that.")


deny = approve
