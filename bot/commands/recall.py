"""Commands that look back over a thread, or beyond it."""

import itertools
import re

from agent import prompts, spans
from agent.errors import Refused
from agent.store.transcript import SPOKEN, Entry, zone_named
from agent.text import paths
from agent.text.lines import counted
from agent.text.recurrence import moment_of
from bot.chat.answer import Answer
from bot.chat.commands import in_terminal
from bot.chat.errors import Rejected, Unavailable
from bot.chat.markdown import code, linked, plain
from bot.chat.records import Message, Viewer
from bot.commands import workspace
from bot.commands.call import CommandCall
from bot.scope.accounts import account_of

_MOST_LISTED = 15
_A_MOMENT, _AN_ABSENCE, _LATELY = 900, 1200, 3600  # seconds
_SPAN = re.compile(r"(\d{1,5}) ?(m|min|minutes?|h|hours?|d|days?|w|weeks?)", re.IGNORECASE)
_UNITS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}


async def search(call: CommandCall) -> Answer:
    if not call.argument:
        raise call.misused()
    await call.recorder.record(call.thread)
    lines = []
    for hit in await call.stores.finder.search(call.thread, call.argument, channel=call.stores.files.spaces.channel):
        own = " (this thread's own)" if hit.thread == call.thread and paths.is_shared(hit.path) else ""
        source = f"{code(hit.path)}{own}, " if hit.kind == "file" else ""
        words = plain(hit.excerpt if source else prompts.for_people(hit.title or hit.excerpt))
        lines.append(f"- {source}**{plain(hit.speaker)}**, {linked(call.when(hit.sent_at), hit.link)}: {words}")
    return Answer("\n".join(lines) or "Nothing in this thread matches those words.")


async def find(call: CommandCall) -> Answer:
    """Others read the thread, so what it says there is the same whatever is found."""
    if not call.argument:
        raise call.misused()
    said = call.message
    screen = await call.finding.find(Viewer(said.speaker_id, said.channel, parent=said.parent), call.argument)
    try:
        await call.adapter.show(said, screen)
    except (Rejected, Unavailable) as error:
        raise Refused(f"I could not show you the results in private: {error}.") from None
    return Answer("" if in_terminal(said) else "I have shown the results to you alone.")


def _moment(call: CommandCall) -> float:
    if span := _SPAN.fullmatch(call.argument):
        return max(call.message.sent_at - int(span[1]) * _UNITS[span[2][0].lower()], 0)
    try:
        return max(moment_of(call.argument, str(zone_named(call.message.zone))).timestamp(), 0)
    except (ValueError, KeyError, OverflowError):
        raise Refused("SINCE is a date, like 2026-03-31, or a span, like 90m, 12h, 3d or 2w.") from None


def _last_present(said: list[Entry], asking: Message) -> float | None:
    """A short visit after an absence does not count if it was lately, or if nobody has spoken since."""
    theirs = [entry.sent_at for entry in said if entry.speaker_id == asking.speaker_id]
    others = [entry.sent_at for entry in said if entry.speaker_id not in (asking.speaker_id, "")]
    last_other = max(others, default=0)
    steps = itertools.pairwise([*(entry.sent_at for entry in said[:1]), *theirs])
    if absences := [(left, back) for left, back in steps if back - left > _AN_ABSENCE]:
        left, back = absences[-1]
        is_a_hello = theirs[-1] - back <= _A_MOMENT and theirs[-1] > min(asking.sent_at - _LATELY, last_other)
        if is_a_hello and any(left <= at < back for at in others):
            return left if left in theirs else None
    return max((at for at in theirs if at < max(asking.sent_at - _A_MOMENT, last_other)), default=None)


async def _summary(call: CommandCall, entries: list[Entry]) -> str | None:
    if call.agent is None:
        return None
    channel = "" if call.message.direct else await call.adapter.channel_name(call.message)
    account = await account_of(call.database, call.message, channel)
    with spans.agent("catchup", call.thread):
        return await call.agent.catch_up(call.thread, call.message.speaker_id, account, entries)


async def catchup(call: CommandCall) -> Answer:
    await call.recorder.record(call.thread)
    everything = await call.stores.transcript.since(call.thread, 0)
    said = [entry for entry in everything if entry.kind in SPOKEN and not entry.is_ours]
    since = _moment(call) if call.argument else _last_present(said, call.message)
    entries = [entry for entry in said if entry.sent_at > (since or 0)]
    changed = [
        v for v in await call.stores.files.changed_since(call.thread, since or 0) if not paths.is_housekeeping(v.path)
    ]
    start = f"you last spoke ({call.when(since)})" if since else "this thread began"
    start = call.when(since or 0) if call.argument else start
    if not entries and not changed:
        return Answer(f"Nothing has changed since {start}. To go further back, try {call.spelled('catchup')} 2w.")
    parts = [f"Since {start}: {counted(len(entries), 'message')}."]
    if entries:
        newest = [
            f"- {linked(entry.speaker, entry.link)}: {plain(' '.join(entry.text[:200].split()))}"
            for entry in entries[-_MOST_LISTED:]
        ]
        summary = await _summary(call, entries)
        parts.append(summary or "\n".join(["I have no model to sum them up just now. The newest:", *newest]))
    if changed:
        rows = [f"- {code(v.path)} v{v.number}, {linked(workspace.summary(v), v.link)}" for v in changed[:_MOST_LISTED]]
        more = [f"- and {len(changed) - _MOST_LISTED} more"] if len(changed) > _MOST_LISTED else []
        parts.append("\n".join(["**Changed files**", *rows, *more]))
    return Answer("\n\n".join(parts))
