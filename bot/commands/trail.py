"""The trail's rows with what they point to, for `why` and for the operator. It applies no scope."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from agent.store.recipes import JobKind
from agent.store.stores import Stores
from agent.store.trail import Ending, Purpose, TrailRow
from agent.store.transcript import Entry, has_taken_back
from agent.store.versions import Version
from agent.text.secrets import without_secrets
from bot.store import followups
from bot.store.followups import FollowUpKind
from bot.store.inbox import past

ENDINGS = {
    Ending.DONE: "done",
    Ending.FAILED: "failed",
    Ending.REFUSED: "refused",
    Ending.DENIED: "denied",
    Ending.STOPPED: "stopped",
    Ending.WAITING: "waited for a person, and has not run",
    Ending.INTERRUPTED: "cut off by a restart, and may have run",
    Ending.TOO_LONG: "too long for the model",
}
_BODIES = {JobKind.CODE: "code", JobKind.CHART: "spec", JobKind.DOCUMENT: "source_path"}  # as the tools call them


@dataclass(frozen=True)
class Followed:
    row: TrailRow
    read: dict[int, Version | None]  # by id. None has been removed for good
    wrote: dict[int, Version | None]
    arguments: dict[str, Any]
    printed: str
    entries: list[Entry]


@dataclass(frozen=True)
class Asker:
    id: str
    name: str
    message_id: str
    request: Entry | None  # none for a command, and once it is deleted
    started_by: str = ""  # what asked in their name, such as "routine 2"
    is_a_watch: bool = False
    command: str = ""  # the id of the rebuild that did


async def askers_of(stores: Stores, thread: str, turn: int, *, only_first: bool = False) -> list[Asker]:
    """Whoever began the turn, and then those whose requests it took in."""
    found = []
    for asked in await past.asked_in(stores.database, thread, turn, only_first=only_first):
        request = await stores.transcript.get(thread, asked.message_id)
        name = (request and request.speaker) or await stores.transcript.name_of(thread, asked.speaker_id)
        asker = Asker(asked.speaker_id, name, asked.message_id, request)
        if asked.command:
            asker = replace(asker, started_by="rebuild", command=asked.command)
        elif asked.scheduled and (item := await followups.get(stores.database, asked.scheduled)):
            asker = replace(asker, started_by=item.name.lower(), is_a_watch=item.kind == FollowUpKind.WATCH)
        elif asked.scheduled:  # only a watch runs outside the thread that set it, and so can outlast that
            asker = replace(asker, started_by="a watch of an erased thread", is_a_watch=True)
        found.append(asker)
    return found


async def _may_quote_what_is_gone(stores: Stores, thread: str, row: TrailRow) -> bool:
    """Of its approval, which has the call's arguments and outlasts every deletion and purge.

    A row without words of its own is told of none of those, so any since its request counts.
    """
    if row.words.were_removed or not (row.pointers.is_withheld or row.pointers.has_a_recipe):
        return row.words.were_removed
    first = next(iter(await askers_of(stores, thread, row.turn, only_first=True)), None)
    return not (first and first.request) or await has_taken_back(stores.database, thread, first.request.number)


async def _from_its_recipe(
    stores: Stores, thread: str, results: Sequence[Version | None]
) -> tuple[dict[str, Any], str]:
    for result in filter(None, results):
        if result.recipe and (details := await stores.recipes.details(thread, result.recipe)):
            job, called = details.job, details.job.called
            arguments = json.loads(called.arguments) if called else {_BODIES.get(job.kind, "body"): job.body}
            arguments, printed = await asyncio.to_thread(without_secrets, [arguments, details.printed])
            return arguments, printed
    return {}, ""


async def followed(stores: Stores, thread: str, rows: Sequence[TrailRow]) -> list[Followed]:
    versions = await stores.files.by_ids({one for row in rows for one in (*row.read, *row.wrote)})
    found = []
    for row in rows:
        read, wrote = ({one: versions.get(one) for one in ids} for ids in (row.read, row.wrote))
        arguments, printed = row.words.arguments, row.words.printed
        if row.pointers.has_a_recipe:
            results = read if row.pointers.purpose == Purpose.REBUILD else wrote
            arguments, printed = await _from_its_recipe(stores, thread, [*results.values()])
        numbered = await stores.transcript.numbered(thread, row.pointers.entries)
        entries = [numbered[number] for number in sorted(numbered)]
        if any(entry.is_an_approval for entry in entries) and await _may_quote_what_is_gone(stores, thread, row):
            entries = [entry for entry in entries if not entry.is_an_approval]
        found.append(Followed(row, read, wrote, arguments, printed, entries))
    return found


def visible(text: str) -> str:
    """A character that cannot be seen is spelled out, so that it hides nothing and steers no terminal."""
    return "".join(char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text)
