"""Follow-ups. The agent names a time; its caller keeps them, and wakes the thread."""

import time
from datetime import datetime

from agent.errors import Refused
from agent.store.transcript import zone_named
from agent.tools.spec import Call, Result, cause, result, tool

_FURTHEST_DAYS = 366
_SLACK_SECONDS = 60  # the model knows the time only to the minute


@tool(
    "Setting a follow-up for {when}",
    "Wake yourself in this thread once, later, with a note on what to do. when is ISO 8601; with no offset it is "
    "in the asker's time zone. Name the asker if several people are talking to you.",
    for_subagents=False,
)
async def schedule(runtime: Call, when: str, note: str, asker: str | None = "") -> Result:
    turn, request = runtime.context.turn, None
    if asker and asker != turn.author.name:
        request = await runtime.context.stores.transcript.last_request(turn.thread, asker.strip().removeprefix("@"))
        if request is None:
            raise Refused(f"Nobody named {asker} has asked you anything. Give a speaker's exact name, or no asker.")
    zone = zone_named(request.zone if request else turn.zone)
    try:
        due = datetime.fromisoformat(when.strip())
        due = due if due.tzinfo else due.replace(tzinfo=zone)
        ahead = due.timestamp() - time.time()
    except (ValueError, OverflowError):
        raise Refused("when must be ISO 8601, like 2027-03-05T09:00.") from None
    if not -_SLACK_SECONDS < ahead <= _FURTHEST_DAYS * 86_400:
        raise Refused(f"when must be within the next year. It is now {datetime.now(zone):%A %Y-%m-%dT%H:%M} {zone}.")
    if not 0 < len(note.strip()) <= 1000:
        raise Refused("note must say, in at most 1000 characters, what to do then.")
    number = await turn.schedule(due.timestamp(), note.strip(), cause(runtime), request)
    return result(runtime, f"Follow-up {number} is set for {due.astimezone(zone):%A %Y-%m-%d %H:%M} {zone}.")
