"""The file browser, as screens that any platform can draw.

An action comes back from a client, so it proves nothing: each one is checked
against the channels that the viewer can see.
"""

import math
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

from agent.bounds.slots import working_for
from agent.errors import Refused
from agent.store import outgoing
from agent.store.results import results_of
from agent.store.standing import standing_of
from agent.store.stores import Stores
from agent.store.transcript import zone_named
from agent.store.versions import Author, Version
from agent.text.lines import counted, shortened, size_label, storable, stretch
from bot.chat import markdown
from bot.chat.access import Access
from bot.chat.actions import Action, Verb
from bot.chat.commands import REBUILDING
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Adapter
from bot.chat.records import Button, Download, Message, Origin, Screen, ScreenRow, Viewer
from bot.commands import recipes, workspace
from bot.commands.finding import day
from bot.routines import listing
from bot.scope.rule import Scopes
from bot.store import followups, threads, turns
from bot.store.threads import Thread

FILES_A_PAGE = 20
VERSIONS_A_PAGE = 10
_CHANGING = (Verb.RESTORE, Verb.REBUILD, Verb.UNDO, Verb.END, Verb.RESUME)
_NOTE_CHARS = 150
_TITLES = {Verb.OPEN: "File", Verb.DIFF: "Changes", Verb.RECIPE: "Recipe"}
HIDDEN = "I have no such thread, or it is in a channel that you are not in."

Receive = Callable[[Message], Awaitable[None]]
Resume = Callable[[followups.FollowUp], Awaitable[None]]


@dataclass(frozen=True)
class _Visit:
    viewer: Viewer
    person: Message  # the viewer's name and zone, and the thread's link
    thread: Thread

    def when(self, moment: float) -> str:
        return markdown.when(moment, zone_named(self.person.zone))


def _paging(verb: Verb, target: int, page: int, pages: int) -> tuple[Button, ...]:
    steps = (("Previous", page - 1), ("Next", page + 1))
    return tuple(Button(label, Action(verb, target, to)) for label, to in steps if 0 <= to < pages)


def _page_note(page: int, pages: int) -> str:
    return f" · page {page + 1} of {pages}" if pages > 1 else ""


class Browser:
    def __init__(
        self, adapter: Adapter, stores: Stores, access: Access, scopes: Scopes, receive: Receive, resume: Resume
    ) -> None:
        self._scopes = scopes
        self._receive = receive
        self._resume = resume
        self._access = access
        self._adapter = adapter
        self._stores = stores
        self._database = stores.database
        self._files = stores.files

    async def browse(self, viewer: Viewer, action: Action) -> Screen:
        working_for.set(viewer.id)
        if refusal := self._access.refusal_of(viewer):
            return Screen("Files", refusal)
        try:
            return await self._screen(viewer, action)
        except Refused as refused:
            return Screen("Files", str(refused))
        except (Rejected, Unavailable) as error:
            return Screen("Files", f"I cannot check your access just now ({error}). Please try again.")

    async def _screen(self, viewer: Viewer, action: Action) -> Screen:
        version = note = None
        if action.verb == Verb.UNDO:
            note = await self._stores.notes.by_id(action.target)
            thread = await threads.get(self._database, note.thread) if note else None
        elif not action.lists_files:
            version = await self._files.by_id(action.target)
            thread = await threads.get(self._database, version.space) if version else None
        elif action.target:
            thread = await threads.by_id(self._database, action.target)
        elif viewer.thread:
            thread = await threads.get(self._database, viewer.thread)
        elif not (thread := await threads.latest_of(self._database, viewer.id, viewer.channel)):
            text = "You have no thread with me in this channel yet. Mention me to start one."
            return Screen("Files", text, threads=await self._picker(viewer, viewer.channel))
        if thread is None or not await self._may_see(viewer, thread):
            return Screen("Files", HIDDEN)
        person = await self._adapter.describe(Message(thread.key, thread.channel, "", viewer.id, "", 0))
        visit = _Visit(viewer, person, thread)
        if action.verb in _CHANGING and not await self._scopes.may_change(viewer.id, viewer.channel, thread):
            return Screen("Files", "Join that channel to change anything in it.")
        if note:
            await self._stores.notes.take_back(note, storable(person.speaker))
            return Screen("Notes", "Undone: the notes are as they were before that reply. !memory lists them.")
        if version:
            return await self._on_version(visit, action.verb, version, action.page)
        if action.verb in (Verb.END, Verb.RESUME):
            return Screen("Routines", await self._on_a_routine(visit, action))
        if action.verb == Verb.REBUILD:
            return await self._rebuild(visit)
        return await self._list(visit, action.verb, action.page)

    async def _on_a_routine(self, visit: _Visit, action: Action) -> str:
        item = await followups.get(self._database, (visit.thread.key, action.page))
        if item is None or item.has_ended:
            return "That has ended already."
        if action.verb == Verb.END:
            return await listing.end(self._stores, item, visit.person.speaker, f"button:end:{item.number}")
        if item.is_paused:
            await self._resume(item)
        now = await followups.get(self._database, item.key)
        return f"{item.name} runs again." if now and not now.has_ended else f"{item.name} has no runs left."

    async def _rebuild(self, visit: _Visit) -> Screen:
        """As if the viewer had typed the command in the thread. A second click, while that runs, adds nothing."""
        thread, text = visit.thread, "Nothing is out of date."
        buttons = (Button("All files", Action(Verb.FILES, thread.id)),)
        if (await results_of(self._stores, thread.key)).out_of_date:
            text = "Rebuilding. I will say in the thread what changed."
            if not await turns.is_open(self._database, thread.key, REBUILDING):
                click = visit.person.standing_in(Origin.CLICK, f"rebuild:{uuid.uuid4().hex}", "!rebuild")
                await self._receive(replace(click, parent=thread.parent))
        return Screen("Rebuild", text, buttons=buttons)

    async def paths(self, viewer: Viewer, typed: str) -> list[str]:
        thread = await threads.get(self._database, viewer.thread)
        if thread is None or self._access.refusal_of(viewer) or not await self._may_see(viewer, thread):
            return []
        return await self._files.paths_holding(thread.key, typed, 50)

    async def _may_see(self, viewer: Viewer, thread: Thread) -> bool:
        return await self._scopes.may_open(viewer.id, viewer.channel, thread)

    async def _picker(self, viewer: Viewer, channel: str, zone: str = "") -> tuple[Button, ...]:
        if channel == viewer.channel and not await self._scopes.may_look_back(viewer.id, channel):
            return ()
        titled = await threads.titled_in(self._database, channel, 100)
        return tuple(
            Button(f"{shortened(title, 55) or '(only files)'} · {day(t.active_at, zone)}", Action(Verb.FILES, t.id))
            for t, title in titled.items()
        )

    async def _list(self, visit: _Visit, verb: Verb, page: int) -> Screen:
        thread, start = visit.thread, page * FILES_A_PAGE
        deleted = await self._files.deleted(thread.key)
        if verb == Verb.DELETED:
            versions, total = deleted[start : start + FILES_A_PAGE], len(deleted)
        else:
            folder = "context" if verb == Verb.CONTEXT else ""
            versions, total = await self._files.listing(thread.key, folder, start, FILES_A_PAGE)
        pages = math.ceil(total / FILES_A_PAGE)
        if page and not versions:
            return await self._list(visit, verb, 0)
        buttons = list(_paging(verb, thread.id, page, pages))
        if verb != Verb.FILES:
            buttons.append(Button("All files", Action(Verb.FILES, thread.id)))
        elif saved := (await self._files.listing(thread.key, "context", limit=0))[1]:
            buttons.append(Button(f"context/ ({saved})", Action(Verb.CONTEXT, thread.id)))
        if verb == Verb.FILES and deleted:
            buttons.append(Button(f"Deleted ({len(deleted)})", Action(Verb.DELETED, thread.id)))
        stale = (await results_of(self._stores, thread.key)).out_of_date
        old = await standing_of(self._stores, versions)
        if stale:
            buttons.append(Button(f"Rebuild ({len(stale)})", Action(Verb.REBUILD, thread.id)))
        rows = tuple(
            ScreenRow(
                f"{v.path}\n{size_label(v.size) if v.exists else 'deleted'} · v{v.number} · {visit.when(v.saved_at)}"
                + (f" · {old[v.path].mark}" if v.path in old else ""),
                (
                    Button("Open", Action(Verb.OPEN, v.id))
                    if v.exists
                    else Button("History", Action(Verb.HISTORY, v.id)),
                ),
            )
            for v in versions
        )
        count = counted(total, "file") if total else "No files yet"
        text = f"{await threads.title(self._database, thread.key)}\n{count}{_page_note(page, pages)}".strip()
        return Screen(
            "Files",
            text,
            rows=rows,
            buttons=tuple(buttons),
            threads=await self._picker(visit.viewer, thread.channel, visit.person.zone),
        )

    @asynccontextmanager
    async def _loaded(self, version: Version) -> AsyncIterator[bytes]:
        try:
            async with outgoing.loaded(self._stores, version) as data:
                yield data
        except Refused as refusal:  # which an adapter does not know
            raise Rejected(str(refusal).removesuffix(".")) from None

    async def _on_version(self, visit: _Visit, verb: Verb, version: Version, page: int) -> Screen:
        if verb == Verb.HISTORY:
            return await self._history(visit, version, page)
        note, download = "", None
        if verb == Verb.RESTORE and version.exists:
            latest = await self._files.followed(version.space, version.path) or version
            note = "The file already has this content."
            if latest.hash != version.hash:
                author = Author(storable(visit.person.speaker), link=visit.person.link)
                note, cause = f"Restored from v{version.number}.", f"button:{version.id}:{latest.id}"
                version = await workspace.change(self._stores, latest, version, author, cause)
        elif verb == Verb.GET and version.exists:
            download = Download(version.name, partial(self._loaded, version))
            if not any(v.sent_at for v in await self._files.history(version.space, version.path)):
                await self._files.note_sent(version)  # else others may be at work on what the thread was sent
        screen = await self._text(visit, verb if verb in _TITLES else Verb.OPEN, version, page)
        return replace(screen, text=f"{note}\n{screen.text}".strip(), download=download)

    async def _text(self, visit: _Visit, verb: Verb, version: Version, page: int) -> Screen:
        size, told = visit.viewer.page_chars, await recipes.recipe_of(self._stores, version)
        if verb == Verb.DIFF:
            before = await self._files.numbered(version.space, version.path, version.number - 1)
            before = before or await self._files.by_id(version.origin or 0)
            whole = await workspace.difference(self._stores.reader, before, version) or "(no difference)"
            text, length = stretch(whole, page * size, size)
        elif verb == Verb.RECIPE and told:
            parts = [f"# {told.sentence}", told.body, f"\n# It printed:\n{told.printed}" if told.printed else ""]
            text, length = stretch("\n".join(filter(None, parts)), page * size, size)
        else:
            text, length = await workspace.readable(self._stores.reader, version, page * size, size)
        pages = max(math.ceil(length / size), 1)
        if page >= pages:
            return await self._text(visit, verb, version, pages - 1)
        about = f"{version.path} v{version.number} · {workspace.summary(version)} · {visit.when(version.saved_at)}"
        old = (await standing_of(self._stores, [version])).get(version.path)
        notes = [told.sentence if told else "", recipes.staleness(old) if old else ""]
        buttons = (
            *_paging(verb, version.id, page, pages),
            *([Button("Recipe", Action(Verb.RECIPE, version.id))] if told and verb != Verb.RECIPE else []),
            *([Button("Rebuild", Action(Verb.REBUILD, visit.thread.id))] if old and old.can_be_rebuilt else []),
            *(button for button in _actions(version) if button.action.verb != verb),
            Button("History", Action(Verb.HISTORY, version.id)),
            Button("All files", Action(Verb.FILES, visit.thread.id)),
        )
        code = text.replace("\r", "") if length else "(empty)"
        about = "\n".join([about + _page_note(page, pages), *(shortened(note, _NOTE_CHARS) for note in notes if note)])
        return Screen(_TITLES[verb], about, code, buttons=buttons)

    async def _history(self, visit: _Visit, version: Version, page: int) -> Screen:
        versions = await self._files.trail(version.space, version.path)
        pages = math.ceil(len(versions) / VERSIONS_A_PAGE)
        rows = tuple(
            ScreenRow(
                f"{workspace.label(v, version.path)} · {workspace.summary(v)} · {visit.when(v.saved_at)}", _actions(v)
            )
            for v in versions[page * VERSIONS_A_PAGE : (page + 1) * VERSIONS_A_PAGE]
        )
        buttons = (
            *_paging(Verb.HISTORY, version.id, page, pages),
            Button("All files", Action(Verb.FILES, visit.thread.id)),
        )
        return Screen("History", version.path + _page_note(page, pages), rows=rows, buttons=buttons)


def _actions(version: Version) -> tuple[Button, ...]:
    verbs = {"Open": Verb.OPEN, "Diff": Verb.DIFF, "Restore": Verb.RESTORE, "Download": Verb.GET}
    if not version.exists:
        verbs = {"Diff": Verb.DIFF}
    elif version.latest:
        del verbs["Restore"]
    return tuple(Button(label, Action(verb, version.id)) for label, verb in verbs.items())
