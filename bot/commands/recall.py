"""Commands that look back over a thread, or beyond it."""

import re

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

_MOST_LISTED = 15
_JUST_NOW, _AN_ABSENCE = 900, 3600  # seconds
_SPAN = re.compile(r"(\d{1,5}) ?(m|min|minutes?|h|hours?|d|days?|w|weeks?)", re.IGNORECASE)
_UNITS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}


async def search(call: CommandCall) -> Answer:
    if not call.argument:
        raise call.misused()
    await call.recorder.record(call.thread)
    lines = []
    for hit in await call.stores.finder.search(call.thread, call.argument):
        source = f"{code(hit.path)}, " if hit.kind == "file" else ""
        lines.append(
            f"- {source}**{plain(hit.speaker)}**, {linked(call.when(hit.sent_at), hit.link)}: {plain(hit.excerpt)}"
        )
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
    """What they have said on coming back does not count: after an absence, or after all that others have said."""
    theirs = [entry.sent_at for entry in said if entry.speaker_id == asking.speaker_id]
    others = [entry.sent_at for entry in said if entry.speaker_id not in (asking.speaker_id, "")]
    before = [at for at in theirs if at < asking.sent_at - _JUST_NOW]
    lately = theirs[len(before) :]
    if lately and lately[0] - max(before, default=said[0].sent_at) > _AN_ABSENCE:
        return max(before, default=None)
    return max([*before, *(at for at in lately if at < max(others, default=0))], default=None)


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
        return Answer(f"Nothing has changed since {start}.")
    parts = [f"Since {start}: {counted(len(entries), 'message')}."]
    if entries:
        newest = [
            f"- {linked(entry.speaker, entry.link)}: {plain(' '.join(entry.text[:200].split()))}"
            for entry in entries[-_MOST_LISTED:]
        ]
        summary = await call.agent.catch_up(call.thread, call.message.speaker_id, entries) if call.agent else None
        parts.append(summary or "\n".join(["I have no model to sum them up just now. The newest:", *newest]))
    if changed:
        rows = [f"- {code(v.path)} v{v.number}, {linked(workspace.summary(v), v.link)}" for v in changed[:_MOST_LISTED]]
        more = [f"- and {len(changed) - _MOST_LISTED} more"] if len(changed) > _MOST_LISTED else []
        parts.append("\n".join(["**Changed files**", *rows, *more]))
    return Answer("\n\n".join(parts))
