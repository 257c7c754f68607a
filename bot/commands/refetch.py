"""`rebuild` and the files that came from a server. A call is repeated only for a person who names its file."""

import asyncio
import hashlib
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace

from agent.compute import fetched
from agent.errors import Refused, StorageError
from agent.events import Use
from agent.store import evidence
from agent.store.evidence import Evidence
from agent.store.recipes import Called, JobKind
from agent.store.results import DEPTH, Results, reached
from agent.store.spaces import is_shared
from agent.store.trail import Ending, Pointers, Purpose, TrailRow, mark_of
from agent.store.transcript import Entry, Kind
from agent.store.usage import NO_TURN
from agent.store.versions import Version
from agent.text.lines import one_line
from bot.chat.markdown import code, fenced, plain
from bot.commands.arguments import present, target
from bot.commands.call import CommandCall
from bot.commands.recipes import shown_arguments
from bot.store import inbox, threads

_CONFIRMED = re.compile(r"(.*\S)\s+confirm\s+([0-9a-f]{6})", re.DOTALL | re.IGNORECASE)
_MOST_NAMED = 5
_MOVED = "The server's address or command has changed since this file was fetched, so it may hold other data. "


async def named(call: CommandCall) -> tuple[Version, str]:
    """The file, and any code that confirms its call."""
    found = _CONFIRMED.fullmatch(call.argument)
    file, _ = await target(replace(call, argument=found[1]) if found else call)
    return present(call, file), found[2].lower() if found else ""


async def _is_fetched(call: CommandCall, version: Version) -> bool:
    details = await call.stores.recipes.details_for(call.thread, version) if version.recipe else None
    return details is not None and details.job.kind == JobKind.CALL


def _never_again(called: Called) -> str:
    return f"A rebuild never repeats {called.tool}, which was not both trusted and declared read-only when it ran."


@dataclass
class Refetch:
    call: CommandCall
    file: Version
    code: str
    lines: list[str] = field(default_factory=list)
    question: str = ""  # that the person must answer first
    has_failed: bool = False  # so all files are to stay as they are

    def _leave(self, why: str) -> None:
        self.lines.append(f"- {code(self.file.path)} was not fetched again. {why}")

    async def run(self) -> None:
        call, stores = self.call, self.call.stores
        if await fetched.was_fetched_for(stores, call.thread, call.author):
            return
        if called := await fetched.called_for(stores, call.thread, self.file):
            try:
                await self._again(called)
            except Refused as refusal:
                self.has_failed = True
                self._leave(plain(one_line(str(refusal))))
        elif await _is_fetched(call, self.file):
            recipe = await stores.recipes.get(self.file.space, self.file.recipe or "")
            thread = recipe.kept_in if recipe else ""
            where = thread and (await stores.transcript.first_link(thread) or thread)
            self._leave(f"Only the thread that fetched it has the call{f': {where}' if where else ', and is erased.'}")
        elif before := await self._last_fetched():
            way = call.spelled(f"restore {self.file.path} {before.number}")
            back = f" {way} brings back what the server gave." if before.path == self.file.path else ""
            self._leave(f"It has been changed since it was fetched, and that work would be lost.{back}")

    async def _last_fetched(self) -> Version | None:
        made = [
            version
            for version in await self.call.stores.files.trail(self.call.thread, self.file.path)
            if version.recipe
        ]
        for version in made[:DEPTH]:
            if await _is_fetched(self.call, version):
                return version
        return None

    async def _again(self, called: Called) -> None:
        call, agent, person = self.call, self.call.agent, self.call.message.speaker_id
        if not called.was_repeatable:
            return self._leave(f"{plain(_never_again(called))} Ask me if you want it called again.")
        if agent is None or not call.message.is_a_persons_own:
            return self._leave("That takes a person's own command, and a bot that is connected to the server.")
        grants = await call.grants()
        if (use := grants.of(called.server)) == Use.NONE:
            raise Refused(grants.notice or f"The server {called.server} is not offered to you here.")
        fetch = await agent.repeat_of(called, await threads.number_of(call.database, call.thread), grants)
        is_personal = agent.config.is_personal(called.server)
        is_anothers = is_personal and called.person != person
        place = fetched.place_of(agent.config, called.server)
        has_moved = place != called.place
        now = called.model_copy(update={"person": person, "is_personal": is_personal, "place": place})
        was_asked = use == Use.APPROVED or is_anothers or has_moved
        if was_asked and self.code != self._code(now):
            self.question = (_MOVED if has_moved else "") + self._asking(now)
            return None
        async with self._on_the_trail(now, was_approved=was_asked), fetch() as parts:
            if parts.ours:  # the agent would have been told with its next call
                note = Entry(f"renewed:{call.message.id}", Kind.NOTE, "", f"{called.server}: {parts.ours}")
                await call.stores.transcript.add(call.thread, note)
            new, said = await fetched.fetch_again(call.stores, call.thread, self.file, now, parts, call.author)
        if new is None:
            self.lines.append(f"- {code(self.file.path)} is unchanged: {plain(called.server)} gave the same data.")
        if said:
            self.lines.append(f"- {plain(called.server)} also said: {code(one_line(said))}")
        return None

    @asynccontextmanager
    async def _on_the_trail(self, called: Called, *, was_approved: bool) -> AsyncIterator[None]:
        """Its arguments are in the recipe of the version that it replaces."""
        call, found, ending, at = self.call, Evidence(), Ending.FAILED, time.time()
        seen = await inbox.seen(call.database, call.message)
        try:
            with evidence.collected(found):
                yield
            ending = Ending.DONE
        except asyncio.CancelledError:
            ending = Ending.STOPPED
            raise
        finally:
            pointers = Pointers(
                purpose=Purpose.REBUILD,
                person=called.person,
                server=called.server,
                is_personal=called.is_personal,
                approver=(called.person, call.author.name) if was_approved else None,
                has_a_recipe=True,
            )
            took, mark = round((time.time() - at) * 1000), mark_of(call.message.id)
            row = TrailRow(seen.id if seen else NO_TURN, called.tool, int(at), took, ending, mark, pointers=pointers)
            with suppress(StorageError) if ending == Ending.STOPPED else nullcontext():
                await call.stores.trail.add(call.thread, replace(row, read=[self.file.id], wrote=[*found.wrote]))

    def _code(self, called: Called) -> str:
        """It comes only with the question, and holds for one person, one version and one call."""
        facts = (self.call.message.speaker_id, self.call.thread, self.file.id, self.file.cause, called)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:6]

    def _asking(self, called: Called) -> str:
        login = ", on your own login" if called.is_personal else ""
        readers = "Everyone who can read this thread"
        readers = "Everyone who can read this channel, in any thread," if is_shared(self.file.space) else readers
        return (
            f"To fetch {code(self.file.path)} again, I would run {code(called.tool)} on the server "
            f"{plain(called.server)}{login}, with:\n{fenced(shown_arguments(called), 'json')}\n"
            f"{readers} would see the result and what is made from it, guests and outsiders too. To go ahead, type "
            f"{self.call.spelled(f'rebuild {self.file.path} confirm {self._code(called)}')}."
        )


async def _as_of(call: CommandCall, file: Version) -> str:
    if (called := await fetched.called_for(call.stores, call.thread, file)) is None:
        return f"- {code(file.path)} came from a server, and was not fetched again."
    way = f"{call.spelled(f'rebuild {file.path}')} does that." if called.was_repeatable else plain(_never_again(called))
    source = f"{plain(called.server)} as of {call.when(called.at)}"
    return f"- {code(file.path)} is from {source}, and was not fetched again. {way}"


async def not_fetched(call: CommandCall, results: Results, path: str | None) -> list[str]:
    """A line on each fetched file that `path`, or any result, rests on. Else "up to date" would be misread."""
    sources = {name: [read.path for read in results.recipe_of(name).inputs] for name in results.made}
    now = await results.sight.followed({read for its in sources.values() for read in its})
    links = {name: [now[read].path for read in its if read in now] for name, its in sources.items()}
    names = reached([path], links) - {path} if path else {*sources}
    files = [results.made[name] for name in sorted(names) if sources.get(name) == []]
    found = [file for file in files if await _is_fetched(call, file)]
    lines = [await _as_of(call, file) for file in found[:_MOST_NAMED]]
    return [*lines, f"- Nor were {len(found) - _MOST_NAMED:,} more."] if len(found) > _MOST_NAMED else lines
