"""Follow-ups, routines, watches and mentions. The agent says what it wants; its caller keeps that, and does it."""

import json
import time
from datetime import datetime, tzinfo
from functools import partial

from agent.bounds import processes
from agent.errors import Refused
from agent.events import Planned, Question
from agent.store.transcript import zone_named
from agent.text import recurrence
from agent.text.lines import storable
from agent.tools import owners
from agent.tools.spec import Arguments, Call, Result, Unsaid, cause, result, tool

_FURTHEST_DAYS = 366
_SLACK_SECONDS = 60  # the model knows the time only to the minute
_TRAITS = {"for_subagents": False, "ordered": True}


def _note(note: str) -> str:
    if not 0 < len(note.strip()) <= 1000:
        raise Refused("note must say, in at most 1000 characters, what to do then.")
    return storable(note.strip())


def _moment(when: str, zone: tzinfo, *, may_be_past: bool) -> datetime:
    try:
        due = recurrence.moment_of(when, str(zone))
        ahead = due.timestamp() - time.time()
    except (ValueError, OverflowError, KeyError, OSError):
        raise Refused("when must be ISO 8601, like 2027-03-05T09:00, or 2027-03-05T09:00[Europe/Paris].") from None
    furthest = _FURTHEST_DAYS * 86_400
    if not (-furthest if may_be_past else -_SLACK_SECONDS) < ahead <= furthest:
        why = "That time has passed" if ahead < 0 else "That is over a year ahead"
        raise Refused(f"{why}, so nothing was set. It is now {datetime.now(zone):%A %Y-%m-%dT%H:%M} {zone}.")
    return due


def _told(moment: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%A %Y-%m-%d %H:%M}"


async def _gate(call: Call, arguments: Arguments) -> Question | None:
    """Nobody is asked to approve what would then be refused."""
    if arguments.get("repeat") or arguments.get("source"):
        call.context.turn.agenda.refuse_in_a_run()
    return await owners.gate(call, arguments)


@tool(
    "Setting a follow-up for {when}",
    "Wake yourself in this thread later, with a note on what to do. when is ISO 8601, by default in the asker's time "
    "zone. Name the asker if several people are talking to you. "
    "repeat is an RRULE, like FREQ=WEEKLY;BYDAY=MO. Set in_channel if asked to post.",
    gate=_gate,
    **_TRAITS,
)
async def schedule(
    runtime: Call,
    when: str,
    note: str,
    asker: str | Unsaid = None,
    repeat: str | Unsaid = None,
    in_channel: bool | Unsaid = None,
) -> Result:
    turn, request = runtime.context.turn, await owners.request_of(runtime, asker, note)
    zone = zone_named(request.zone if request else turn.zone)
    due, note = _moment(when, zone, may_be_past=bool(repeat)), _note(note)
    if not repeat:
        planned = Planned(note, due.timestamp(), in_channel=bool(in_channel))
        number = await turn.agenda.add(planned, cause(runtime), request)
        said = f"Follow-up {number} is set for {_told(due.timestamp(), zone)} {zone}."
        return result(runtime, " ".join([said, *await turn.agenda.remarks_on(number)]))
    rule, starts = recurrence.tidied(repeat), recurrence.spelled(due)
    if not (has_a_zone := starts.endswith("]")) and due.utcoffset() == datetime.now(zone).utcoffset():
        raise Refused(f"{zone} has another offset on that day. Give when with no offset, or with a [zone].")
    check = partial(recurrence.checked, rule, starts, time.time() - _SLACK_SECONDS)
    try:
        times = await processes.run(check, size=0, seconds=recurrence.SECONDS)
    except TimeoutError:
        raise Refused("No time fits that rule, as far as I can see. Check its parts.") from None
    planned = Planned(note, times[0], rule, starts, in_channel=bool(in_channel))
    number = await turn.agenda.add(planned, cause(runtime), request)
    following = "; ".join(_told(moment, due.tzinfo or zone) for moment in times)
    fixed = (
        ""
        if has_a_zone
        else " To follow daylight saving, unschedule it and set one at, say, 2027-03-05T09:00[Europe/Paris]."
    )
    said = f"Routine {number} is set. It runs next on {following} ({due.tzinfo}).{fixed}"
    return result(runtime, " ".join([said, *await turn.agenda.remarks_on(number)]))


@tool(
    "Watching {source}",
    "Work on each new post in this channel by the app or bot named source, as note says.",
    gate=_gate,
    **_TRAITS,
)
async def watch(runtime: Call, source: str, note: str, asker: str | Unsaid = None) -> Result:
    if not 0 < len(name := storable(source).strip().removeprefix("@")) <= 100:
        raise Refused("source must be the name of an app or a bot.")
    agenda, request = runtime.context.turn.agenda, await owners.request_of(runtime, asker, note)
    source_id, apps = await agenda.app_named(name)
    number = await agenda.add(Planned(_note(note), source=name, source_id=source_id), cause(runtime), request)
    said = f"Watch {number} is set. Each post by {name} will be taken up in its own thread."
    if not source_id:
        others = f"If you meant one of {json.dumps(apps, ensure_ascii=False)}, unschedule this and watch that. "
        said += f" No app has lately posted here under that name. {others if apps else ''}Say that it must be exact."
    return result(runtime, said)


@tool("Ending {id}", "End a follow-up, routine or watch. To change one, end it and set another.", **_TRAITS)
async def unschedule(runtime: Call, id: int) -> Result:
    return result(runtime, f"{await runtime.context.turn.agenda.end(id)} has ended.")


@tool(
    "Looking up {people}",
    "Mention up to five members of this channel, by name, after your reply. Nothing else pings.",
    **_TRAITS,
)
async def notify(runtime: Call, people: list[str], note: str) -> Result:
    if not people or not 0 < len(note.strip()) <= 250:
        raise Refused("Give people's names, and a note of at most 250 characters.")
    names = await runtime.context.turn.agenda.notify(people, " ".join(storable(note).split()))
    return result(runtime, f"{', '.join(names)} will be mentioned after your reply.")
