"""Where a thread stands: its turn, plan, follow-ups and spending."""

from dataclasses import replace

from agent.errors import Refused
from agent.store.files import adding
from agent.text.lines import counted, size_label
from bot.chat.answer import Answer
from bot.chat.markdown import linked, plain
from bot.commands.call import CommandCall
from bot.replies.money import cost_line
from bot.replies.presenter import checklist
from bot.routines.listing import end, listed, next_run
from bot.store import approvals, followups, questions, turns
from bot.store.inbox import AGENT

_MOST_LISTED = 12  # each may have two buttons, and a message 25
_ONLY_HERE = "Other threads' routines are not listed, since not everybody here may read this channel's history."


async def _doing(call: CommandCall) -> str:
    waits = await questions.with_work(call.database, call.thread)
    names = dict.fromkeys(plain(wait.name) for wait in waits if wait.can_be_answered)
    asking = f"Waiting for an answer from {', '.join(names)}." if names else ""
    if servers := dict.fromkeys(plain(wait.name) for wait in waits if wait.awaits_a_login):
        asking = f"{asking} Waiting for a login to {', '.join(servers)}.".strip()
    if (turn := await turns.current(call.database, call.thread, AGENT)) and turn.answer is None:
        return f"Working. {asking}".strip()
    if await approvals.pending(call.database, call.thread):
        return f"Waiting for {call.spelled('approve')} or {call.spelled('deny')}. {asking}".strip()
    return asking or "Idle."


async def status(call: CommandCall) -> Answer:
    spent = await call.stores.usage.of_thread(call.thread)
    today = await call.stores.usage.today(call.message.speaker_id)
    cap = call.agent.config.daily_tokens if call.agent else None
    facts = [
        f"Tokens: {spent.sent:,} sent ({spent.cached:,} cached) and {spent.received:,} received, "
        f"in {counted(spent.calls, 'model call')}",
        *([cost_line(spent)] if spent.calls else []),
        f"Yours today, in all threads: {today.tokens:,}" + (f" of {cap:,}" if cap else ""),
    ]
    files = call.stores.files
    if files.spaces.channel and (stored := await files.stored(files.spaces.channel)):
        count = (await files.listing(files.spaces.channel, None, limit=0))[1]
        facts.append(
            f"The channel's files: {count:,} of {adding.SHARED_FILES:,}, "
            f"and {size_label(stored)} of {size_label(adding.SHARED_BYTES)} with their old versions"
        )
    sections = {}
    if call.agent:
        now = await call.agent.status(call.thread)
        share = now.window_tokens / now.budget_tokens
        facts.append(f"Context: {share:.0%} full (about {now.window_tokens:,} of {now.budget_tokens:,} tokens)")
        facts += [
            f"The MCP server {plain(name)} is down, and will be tried again" for name in call.agent.toolbox.servers_down
        ]
        facts += map(plain, call.agent.toolbox.omissions())
        sections["**Plan**"] = [plain(item.line) for item in checklist(now.plan)]
    sections[f"**Follow-ups** ({call.spelled('cancel ID')} drops one)"] = [
        f"#{item.number} · "
        + plain(" · ".join(filter(None, [next_run(item, call.message.zone), item.rule, " ".join(item.note.split())])))
        for item in await followups.waiting(call.database, call.thread)
    ]
    sections = {await _doing(call): facts, **sections}
    return Answer("\n\n".join("\n- ".join([title, *lines]) for title, lines in sections.items() if lines))


async def cancel(call: CommandCall) -> Answer:
    number = call.argument.removeprefix("#")
    if not number.isdecimal() or len(number) > 9:
        raise call.misused()
    item, cause = await followups.get(call.database, (call.thread, int(number))), f"command:{call.message.id}"
    if item is None or (item.has_ended and not await call.stores.transcript.get(call.thread, cause)):
        lists = (
            f"{call.spelled('status')} lists those, and {call.spelled('routines')} the channel's routines and watches."
        )
        raise Refused(f"No follow-up {number} is waiting in this thread. {lists}")
    return Answer(await end(call.stores, item, call.author.name, cause, call.workers.wake))


async def routines(call: CommandCall) -> Answer:
    items = await followups.standing_in(call.database, [call.message.channel])
    if hides := not await call.adapter.directory.shows_its_past(call.message.channel):
        items = [item for item in items if item.thread == call.thread]
    if not (rows := await listed(call.stores, items[:_MOST_LISTED], call.message.zone)):
        none = f"This {'thread' if hides else 'channel'} has no routines or watches. Ask me for one."
        return Answer(f"{none} {_ONLY_HERE}" if hides else none)
    lines = [
        f"{place}. {plain(row.text.replace(chr(10), ' · '))}"
        + (f" · {linked('its thread', row.link)}" if row.link else "")
        for place, row in enumerate(rows, 1)
    ]
    lines += [f"\nAnd {len(items) - _MOST_LISTED} more, which are due later."] if items[_MOST_LISTED:] else []
    lines += [f"\n{_ONLY_HERE}"] if hides else []
    buttons = [replace(b, label=f"{b.label} {place}.") for place, row in enumerate(rows, 1) for b in row.buttons]
    return Answer("\n".join(lines), buttons=tuple(buttons))
