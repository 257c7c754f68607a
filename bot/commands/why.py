"""`why`: how an answer came about, from the trail and with no model. All who read the thread see it."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from agent.errors import Refused
from agent.events import Grants, Use
from agent.store import transcript
from agent.store.trail import Ending, Purpose, TrailRow
from agent.store.transcript import Entry, Kind
from agent.store.versions import Act, Version
from agent.text import paths
from agent.text.lines import counted
from agent.text.secrets import without_secrets
from bot.chat.answer import Answer
from bot.chat.markdown import fenced, linked
from bot.commands.call import CommandCall
from bot.commands.sources import Sources, inline, named, once
from bot.commands.trail import ENDINGS, Followed, followed, visible
from bot.commands.work import ASK, asked_by, questions_put, work_of
from bot.store import inbox, threads, turns

_MOST_LINES, _MOST_EARLIER, _MOST_RUNS, _MOST_SERVER_CALLS, _MOST_INPUTS = 20, 8, 4, 10, 5
_CODE_CHARS, _PRINTED_CHARS, _ARGUMENT_CHARS = 3600, 1800, 2400  # each shared among the calls that are shown
_EARLIER_ROWS = 300
_ID_IN_A_LINK = re.compile(r"/archives/\w+/p(\d+)(\d{6})|/channels/(?:\d+|@me)/\d+/(\d+)")
_CODE, _CHART, _EXPORT, _EDIT = "run_python", "make_chart", "export_document", "edit_file"
_JOBS = {_CODE: "Code", _CHART: "Chart", _EXPORT: "Export"}

NO_TRAIL = "I have no record of its calls. It is from before I kept a trail, or I gave it without the model."
NO_RESPONSE = "The model completed no response."
WITHHELD = "not kept, as it may quote another thread or channel"
REMOVED = "removed, as it may have quoted something that was deleted, edited or purged"


async def _asked_about(call: CommandCall) -> tuple[int | None, Entry | None]:
    """The turn and its reply. A link may be to any part of that, or to the request."""
    record = call.stores.transcript
    if not call.argument:
        if (reply := await record.last_reply(call.thread)) is None:
            raise Refused("I have not answered anything in this thread yet.")
        return reply.turn, reply
    if not (link := _ID_IN_A_LINK.search(call.argument)):
        raise Refused(f"{call.misused()} LINK is the link of one of my answers in this thread.")
    message = replace(call.message, id=link[3] or f"{link[1]}.{link[2]}")
    entry, seen = await record.get(call.thread, message.id), await inbox.seen(call.database, message)
    if entry and entry.kind == Kind.REPLY:
        return entry.turn, entry
    is_a_request = entry is not None and entry.kind == Kind.REQUEST
    turn = seen.turn if seen and is_a_request else await turns.of_a_part(call.database, message)
    reply_id = await transcript.reply_of(call.database, call.thread, turn) if turn else None
    if reply_id is None:
        raise Refused(
            "That link leads to no answer of mine in this thread. Ask in the thread that the answer is in. A command's "
            f"reply has no trail, but {call.spelled('history PATH')} shows how a file was made or rebuilt."
        )
    return turn, await record.get(call.thread, reply_id)


def _section(title: str, lines: Sequence[str], most: int = _MOST_LINES, unlisted: int = 0) -> str:
    more = max(len(lines) - most, 0) + unlisted
    items = [*lines[:most], *([f"And {more:,} more."] if more else [])]
    return "\n".join([title, *(f"- {line}" for line in items)]) if lines else ""


def _tally(rows: Sequence[TrailRow]) -> str:
    others = Counter(row.ending for row in rows if row.ending != Ending.DONE)
    how = ", ".join(f"{count} {ENDINGS[ending]}" for ending, count in others.items())
    return counted(len(rows), "call") + (f" ({how})" if how else "")


def _by_name(rows: Sequence[TrailRow]) -> dict[str, list[TrailRow]]:
    return {name: [row for row in rows if row.name == name] for name in once(row.name for row in rows)}


def _models(rows: Sequence[TrailRow]) -> list[str]:
    lines, by_name = [], _by_name(rows)
    for name, its in by_name.items():
        tokens = sum((row.sent or 0) + (row.received or 0) for row in its)
        lines.append(f"Model: {inline(name)}, {_tally(its)}, {tokens:,} tokens.")
    if len(by_name) > 1 and (steps := _answered(rows)):
        lines.append(f"The last response was by {inline(steps[-1].name)}.")
    return lines


def _answered(rows: Sequence[TrailRow]) -> list[TrailRow]:
    """The model's calls whose text people may have been shown."""
    return [row for row in rows if row.is_a_step and row.ending in (Ending.DONE, Ending.STOPPED)]


def _verb(row: TrailRow, version: Version | None) -> str:
    if version and version.act == Act.KEPT:
        return f"Kept a result of {inline(row.name)} in"
    return "Edited" if row.name == _EDIT else "Wrote"


async def _files(
    sources: Sources, attached: Sequence[Version | None], calls: Sequence[Followed], rebuilt: Sequence[Version] = ()
) -> tuple[list[str], int]:
    """With the number of those that are left out. Reading back what it has written tells nothing."""
    wrote = {key: (_verb(one.row, version), version) for one in calls for key, version in one.wrote.items()}
    read = {key: version for one in calls for key, version in one.read.items() if key not in wrote}
    is_named = {key for one in calls if one.row.words.pages for key in one.wrote}  # among the sources
    kinds: list[list[tuple[str, Version | None]]] = [
        [("Read", version) for version in read.values()],
        [("Saw the start of", version) for version in attached if version is None or version.id not in read],
        [pair for key, pair in wrote.items() if key not in is_named],
        [("Rebuilt", version) for version in rebuilt],
    ]
    share = _MOST_LINES // max(sum(map(bool, kinds)), 1) if sum(map(len, kinds)) > _MOST_LINES else _MOST_LINES
    shown = [pair for kind in kinds for pair in kind[:share]]
    more = sum(map(len, kinds)) - len(shown) + sum(one.row.pointers.more_files for one in calls)
    return once([await sources.file(*pair) for pair in shown]), more


async def _attached(call: CommandCall, entries: Sequence[Entry]) -> list[Version | None]:
    ids = [item for entry in entries for item in entry.attached if isinstance(item, int)]
    versions = await call.stores.files.by_ids(ids)
    return [versions.get(one) for one in ids]


def _block(text: str, language: str, most: int) -> str:
    text = visible(text)
    more = f"\n({len(text) - most:,} more characters)" if len(text) > most else ""
    return fenced(text[:most], language) + more


async def _why_unshown(call: CommandCall, sources: Sources, one: Followed) -> str:
    """Why a call's arguments and output are not shown, if they are not."""
    words = one.row.words
    may_name = all([await sources.may_name(version) for version in (*one.read.values(), *one.wrote.values())])
    if not may_name or (not call.stores.files.spaces.channel and paths.CHANNEL in repr((one.arguments, words.error))):
        return "not shown, as it is about files that are out of reach here"
    if words.were_removed or (one.row.pointers.has_a_recipe and not one.arguments and not any(one.wrote.values())):
        return REMOVED
    return WITHHELD if one.row.pointers.is_withheld and not one.row.pointers.has_a_recipe else ""


def _how(row: TrailRow) -> str:
    by = f", approved by {named(row.pointers.approver[1])}" if row.pointers.approver else ""
    return f"{ENDINGS[row.ending]}{by}{', by a subagent' if row.pointers.is_of_a_subagent else ''}"


def _left_out(count: int, noun: str) -> list[str]:
    return [f"{counted(count, f'earlier {noun}')} left out."] if count > 0 else []


def _from_and_to(one: Followed) -> str:
    def listed(versions: dict[int, Version | None]) -> str:
        names = [f"{inline(version.path)} v{version.number}" for version in versions.values() if version]
        more = f" and {len(names) - _MOST_INPUTS:,} more" if names[_MOST_INPUTS:] else ""
        return ", ".join(names[:_MOST_INPUTS]) + more

    made, read = listed(one.wrote), listed(one.read)
    return f": {made}{f', from {read}' if read else ''}" if made else ""


async def _job(call: CommandCall, sources: Sources, one: Followed, share: int) -> list[str]:
    """It gets one in `share` of the room."""
    heading, parts = f"**{_JOBS[one.row.name]}** ({_how(one.row)})", []
    if why := await _why_unshown(call, sources, one):
        return [f"{heading}: {why}."]
    if one.row.name == _CODE:
        parts.append(f"{heading}\n{_block(str(one.arguments.get('code', '')), 'python', _CODE_CHARS // share)}")
    elif spec := one.arguments.get("spec"):
        spec = spec if isinstance(spec, str) else json.dumps(spec, ensure_ascii=False)
        parts.append(f"{heading}{_from_and_to(one)}\n{_block(spec, 'json', _CODE_CHARS // share)}")
    else:
        parts.append(heading + _from_and_to(one))
    if one.printed:
        parts.append(f"It printed:\n{_block(one.printed, '', _PRINTED_CHARS // share)}")
    elif one.row.name == _CODE and (one.row.pointers.has_a_recipe or one.row.pointers.is_borrowed):
        parts.append("No printed output is kept.")
    elif one.row.name == _CODE and one.row.ending == Ending.DONE:
        parts.append("It printed nothing.")
    if error := one.row.words.error:
        parts.append(f"It ended with: {inline(error, 300)}")
    return parts


async def _jobs(call: CommandCall, sources: Sources, jobs: Sequence[Followed]) -> list[str]:
    """Charts and exports do not crowd out the code that their figures came from."""
    runs, others = ([one for one in jobs if (one.row.name == _CODE) == is_code] for is_code in (True, False))
    parts = [*_left_out(len(runs) - _MOST_RUNS, "run"), *_left_out(len(others) - _MOST_RUNS, "chart or export call")]
    for shown, factor in ((runs[-_MOST_RUNS:], 1), (others[-_MOST_RUNS:], 3)):
        for one in shown:
            parts += await _job(call, sources, one, len(shown) * factor)
    return parts


async def _server_calls(call: CommandCall, sources: Sources, calls: Sequence[Followed]) -> list[str]:
    """The thread has seen a call's arguments only in an approval, or in a file's history.

    The others are shown where the server may be used unasked: so to no guest, and never from a person's own login.
    """
    shown, grants = calls[-_MOST_SERVER_CALLS:], await call.grants() if calls else Grants()
    parts = _left_out(len(calls) - len(shown), "server call")
    for one in shown:
        pointers, most = one.row.pointers, _ARGUMENT_CHARS // len(shown)
        login = ", on the asker's own login" if pointers.is_personal else ""
        unasked = (
            "" if pointers.approver or one.row.ending not in (Ending.DONE, Ending.FAILED) else ", with no approval"
        )
        heading = f"**Server** {inline(pointers.server)}: {inline(one.row.name)}{login} ({_how(one.row)}{unasked})"
        approval = next((entry.text for entry in one.entries if entry.is_an_approval), "")
        why = await _why_unshown(call, sources, one)
        is_open = not pointers.is_personal and grants.of(pointers.server) == Use.TRUSTED
        if not (is_open or pointers.approver or pointers.has_a_recipe):
            parts.append(f"{heading}. Its arguments are not shown.")
        elif why == WITHHELD and approval:
            parts.append(f"{heading}\n{_block(without_secrets(approval), '', most)}")
        elif why:
            parts.append(f"{heading}. What it was given is {why}.")
        else:
            given = _block(json.dumps(one.arguments, ensure_ascii=False), "json", most)
            parts.append(f"{heading}\n{given}" if one.arguments else heading)
    return parts


def _was_put(row: TrailRow) -> bool:
    return row.name == ASK and row.ending in (Ending.WAITING, Ending.DONE)


def _other_calls(rows: Sequence[TrailRow]) -> str:
    told = []
    for name, its in _by_name(rows).items():
        approvers = once(named(row.pointers.approver[1]) for row in its if row.pointers.approver)
        told.append(f"{inline(name)}, {_tally(its)}{', approved by ' if approvers else ''}{', '.join(approvers)}")
    return f"Other tools: {'; '.join(told)}." if told else ""


async def _earlier(call: CommandCall, sources: Sources, rows: Sequence[TrailRow], before: int) -> list[str]:
    """What the model may still have had in view, the latest first."""
    used = [row for row in rows if row.ending == Ending.DONE and not row.pointers.is_borrowed]
    used = [row for row in used if row.read or row.wrote or row.pointers.server or row.name == _CODE][:_MOST_EARLIER]
    lines = []
    for one in await followed(call.stores, call.thread, used):
        if one.row.pointers.server or one.row.name == _CODE:
            reply_id = await transcript.reply_of(
                call.database, call.thread, max([one.row.turn, *one.row.pointers.resumed_in])
            )
            reply = await call.stores.transcript.get(call.thread, reply_id or "")
            when = f"for {linked('an earlier answer', reply.link)}" if reply else "in an earlier turn"
            when = "for a rebuild" if one.row.pointers.purpose == Purpose.REBUILD else when
            lines.append(f"Ran {inline(one.row.name)} {when}")
        is_a_rebuild = one.row.pointers.purpose == Purpose.REBUILD  # its row points to the old version for the recipe
        lines += (await _files(sources, [], [replace(one, read={}) if is_a_rebuild else one]))[0]
    attached = await _attached(call, await call.stores.transcript.with_attachments(call.thread, before, _MOST_EARLIER))
    lines += [await sources.file("Was given", version) for version in attached[:_MOST_EARLIER]]
    return once(lines)[:_MOST_EARLIER]


async def why(call: CommandCall) -> Answer:
    stores, thread, sources = call.stores, call.thread, Sources(call)
    turn, reply = await _asked_about(call)
    heading = f"**How {linked('this answer', reply.link if reply else '')} came about**"
    if not turn:
        return Answer(f"{heading}\n\n{NO_TRAIL}")
    number = await threads.number_of(call.database, thread)
    earlier = await stores.trail.tools_before(number, turn, _EARLIER_ROWS)
    work = await work_of(call, turn, earlier)
    rows = [row for one in work.turns for row in await stores.trail.of_turn(number, one)]
    if not rows:
        wrote = [await sources.file("Wrote", v) for v in (await stores.files.of_turn(thread, turn))[:_MOST_LINES]]
        parts = [heading, asked_by(call, work), NO_TRAIL, _section("**Files**", wrote)]
        return Answer("\n\n".join(filter(None, parts)))
    models = [row for row in rows if not row.is_of_a_tool and row.pointers.purpose != Purpose.PROBE]
    calls = await followed(stores, thread, [row for row in rows if row.is_of_a_tool])
    rebuilt = [v for one in work.askers if one.command for v in await stores.files.rebuilt_by(thread, one.command)]
    files, more = await _files(sources, await _attached(call, work.messages), calls, rebuilt)
    ours = [one for one in calls if not one.row.pointers.server]
    others = [one.row for one in ours if one.row.name not in _JOBS and not _was_put(one.row)]
    first = min((request.number for request in work.messages), default=reply.number if reply else 0)
    before = await _earlier(call, sources, [row for row in earlier if row.turn not in work.turns], first)
    also = "It may also draw on" if calls else "It called no tool, so it rests on what the model knows, and on"
    latest = ", and on what was read or made earlier. The latest of that:" if before else "."
    rest = f"{also} this conversation and the channel's notes{latest}"
    parts = [
        heading,
        " ".join(filter(None, [asked_by(call, work), *_models(models)])),
        _section("**Files**", files, unlisted=more),
        *await _jobs(call, sources, [one for one in ours if one.row.name in _JOBS]),
        *await _server_calls(call, sources, [one for one in calls if one.row.pointers.server]),
        _section("**Questions**", questions_put(work)),
        _section("**Sources**", await sources.of(calls)),
        _other_calls(others),
        (_section(rest, before) or rest) if calls or _answered(models) else NO_RESPONSE,
    ]
    return Answer("\n\n".join(filter(None, parts)))
