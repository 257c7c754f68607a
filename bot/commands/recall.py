"""Commands that look back over a thread, or beyond it."""

from agent.errors import Refused
from agent.store.transcript import SPOKEN
from agent.text import paths
from bot.chat.answer import Answer
from bot.chat.commands import in_terminal
from bot.chat.errors import Rejected, Unavailable
from bot.chat.markdown import code, counted, linked, plain
from bot.chat.records import Viewer
from bot.commands import workspace
from bot.commands.call import CommandCall

_MOST_LISTED = 15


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


async def catchup(call: CommandCall) -> Answer:
    await call.recorder.record(call.thread)
    since = await call.stores.transcript.last_spoke(call.thread, call.message.speaker_id)
    entries = [entry for entry in await call.stores.transcript.since(call.thread, since or 0) if entry.kind in SPOKEN]
    changed = [
        v for v in await call.stores.files.changed_since(call.thread, since or 0) if not paths.is_housekeeping(v.path)
    ]
    start = f"you last spoke ({call.when(since)})" if since else "this thread began"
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
