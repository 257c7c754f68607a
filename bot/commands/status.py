"""Where a thread stands: its turn, plan, follow-ups and spending."""

from agent.errors import Refused
from agent.store.transcript import Entry, Kind
from bot.chat.answer import Answer
from bot.chat.markdown import counted, plain
from bot.commands.call import CommandCall
from bot.replies.presenter import checklist
from bot.store import approvals, followups, turns
from bot.store.inbox import AGENT


async def _doing(call: CommandCall) -> str:
    if (turn := await turns.current(call.database, call.thread, AGENT)) and turn.answer is None:
        return "Working."
    if await approvals.pending(call.database, call.thread):
        return f"Waiting for {call.spelled('approve')} or {call.spelled('deny')}."
    return "Idle."


async def status(call: CommandCall) -> Answer:
    spent = await call.stores.usage.of_thread(call.thread)
    today = await call.stores.usage.today(call.message.speaker_id)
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
        facts += [f"The MCP server {plain(name)} was down at start-up" for name in call.agent.toolbox.servers_down]
        facts += map(plain, call.agent.toolbox.omissions())
        sections["**Plan**"] = [plain(item.line) for item in checklist(now.plan)]
    sections[f"**Follow-ups** ({call.spelled('cancel ID')} drops one)"] = [
        f"#{item.number} · {call.when(item.due_at)} · {plain(' '.join(item.note.split()))}"
        for item in await followups.waiting(call.database, call.thread)
    ]
    sections = {await _doing(call): facts, **sections}
    return Answer("\n\n".join("\n- ".join([title, *lines]) for title, lines in sections.items() if lines))


async def cancel(call: CommandCall) -> Answer:
    number = call.argument.removeprefix("#")
    if not number.isdecimal() or len(number) > 9:
        raise call.misused()
    note = Entry(f"command:{call.message.id}", Kind.NOTE, call.author.name, f"Follow-up {number} was cancelled.")
    cancelled = await followups.close(call.database, call.thread, int(number))
    if not cancelled and not await call.stores.transcript.get(call.thread, note.message_id):
        raise Refused(f"No follow-up {number} is waiting. {call.spelled('status')} lists them.")
    await call.stores.transcript.add(call.thread, note)
    return Answer(note.text)
