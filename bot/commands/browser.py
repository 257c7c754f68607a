"""The file browser, as screens that any platform can draw.

An action comes back from a client, so it proves nothing: each one is checked
against the channels that the viewer can see.
"""

import uuid
from collections.abc import Awaitable, Callable
from dataclasses import replace

from agent.bounds.slots import working_for
from agent.errors import Refused
from agent.store.results import results_of
from agent.store.spaces import READ_ONLY, is_shared, of_channel
from agent.store.stores import Stores
from agent.store.versions import Author, Version
from agent.text.lines import shortened, storable
from bot.chat.access import Access
from bot.chat.actions import Action, Verb
from bot.chat.commands import REBUILDING
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Adapter
from bot.chat.records import Button, Message, Origin, Screen, Viewer
from bot.commands import skills, workspace
from bot.commands.finding import RECENT, day
from bot.commands.list_screens import listed
from bot.commands.version_screens import on_version
from bot.commands.visit import Visit, described
from bot.routines import listing
from bot.routines.timers import Timers
from bot.scope.rule import Scopes
from bot.scope.spaces import seen_from
from bot.store import followups, restores, spaces, threads, turns
from bot.store.spaces import SharedSpace
from bot.store.threads import Thread

_CHANGING = (Verb.RESTORE, Verb.REBUILD, Verb.UNDO, Verb.UNTEACH, Verb.END, Verb.RESUME)
_OF_A_CHANNEL_TOO = (Verb.FILES, Verb.CHANNEL, Verb.DELETED)
HIDDEN = "I have no such thread, or it is in a channel that you are not in."
_NO_THREAD = "You have no thread with me in this channel yet. Mention me to start one."

Receive = Callable[[Message], Awaitable[None]]


class Browser:
    def __init__(
        self, adapter: Adapter, stores: Stores, access: Access, scopes: Scopes, receive: Receive, timers: Timers
    ) -> None:
        self._scopes = scopes
        self._receive = receive
        self._timers = timers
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
        place: Thread | SharedSpace | None
        if action.verb == Verb.UNDO:
            note = await self._stores.notes.by_id(action.target)
            place = await threads.get(self._database, note.thread) if note else None
        elif not action.lists_files:
            version = await self._files.by_id(action.target)
            place = await self._place_of(viewer, version, action.thread) if version else None
        elif action.target:
            place = await threads.by_id(self._database, action.target)
            if place is None and action.verb in _OF_A_CHANNEL_TOO:
                place = await spaces.by_number(self._database, action.target)
        elif viewer.thread:
            place = await threads.get(self._database, viewer.thread)
        else:
            place = await threads.latest_of(self._database, viewer.id, viewer.channel)
        if place is None and action.lists_files and not action.target:
            place = await self._channels_files(viewer) if action.verb in _OF_A_CHANNEL_TOO else None
            if place is None and not viewer.thread:
                return Screen("Files", _NO_THREAD, threads=await self._picker(viewer, viewer.channel))
        if place is None or not await self._may_see(viewer, place):
            return Screen("Files", HIDDEN)
        restores.require_free(self._database, of_channel(place.platform, place.channel))
        stores = await self._seen_from(place) if isinstance(place, Thread) else self._stores
        visit = Visit(viewer, await described(self._adapter, viewer, place), place, stores)
        if action.verb in _CHANGING and version and workspace.is_the_teams(version):
            return Screen("Files", READ_ONLY)
        if action.verb in _CHANGING and not await self._scopes.may_change(viewer.id, viewer.channel, place):
            return Screen("Files", "Join that channel to change anything in it.")
        if note:
            await self._stores.notes.take_back(note, storable(visit.person.speaker))
            return Screen("Notes", "Undone: the notes are as they were before that reply. !memory lists them.")
        if version and action.verb == Verb.UNTEACH:
            author = Author(storable(visit.person.speaker), link=visit.person.link, person=viewer.id)
            return Screen("Skills", await skills.take_back(self._stores, version, author))
        if version:
            return await on_version(visit, action.verb, version, action.page)
        if action.verb in (Verb.END, Verb.RESUME):
            return Screen("Routines", await self._on_a_routine(visit, action))
        if action.verb == Verb.REBUILD:
            return await self._rebuild(visit)
        screen = await listed(visit, action.verb, action.page)
        return replace(screen, threads=await self._picker(viewer, place.channel, visit.person.zone))

    async def _seen_from(self, thread: Thread) -> Stores:
        return await seen_from(self._stores, self._adapter.directory, thread, self._scopes)

    async def _channels_files(self, viewer: Viewer) -> SharedSpace | None:
        """Of the channel that they are in, unless they have linked to a thread of another."""
        if viewer.thread:
            where = await self._adapter.directory.locate(viewer.thread)
            if where is None or where.channel != viewer.channel:
                return None
        space = await spaces.get(self._database, of_channel(self._adapter.platform, viewer.channel))
        return space if space and await self._may_see(viewer, space) else None

    async def _place_of(self, viewer: Viewer, version: Version, number: int) -> Thread | SharedSpace | None:
        """A shared version is opened from the thread of that number, or the viewer's, if that sees it.

        A channel's needs no thread.
        """
        if not is_shared(version.space):
            return await threads.get(self._database, version.space)
        is_the_teams = workspace.is_the_teams(version)
        here = await threads.by_id(self._database, number) or await threads.get(self._database, viewer.thread)
        for thread in [here] if here else await self._threads_of(viewer) if is_the_teams else []:
            shared = (await self._seen_from(thread)).files.spaces.shared_with(thread.key)
            if version.space in shared and await self._may_see(viewer, thread):
                return thread
        return None if is_the_teams else await spaces.get(self._database, version.space)

    async def _threads_of(self, viewer: Viewer) -> list[Thread]:
        """Their latest in the channel, or anywhere for a modal, which is in none."""
        channels = [viewer.channel] if viewer.channel else (await self._scopes.of("", alone=viewer.id)).places
        return [*await threads.joined_by(self._database, self._adapter.platform, viewer.id, channels, RECENT)]

    async def _on_a_routine(self, visit: Visit, action: Action) -> str:
        item = await followups.get(self._database, (visit.place.key, action.page))
        if item is None or item.has_ended:
            return "That has ended already."
        if action.verb == Verb.END:
            cause = f"button:end:{item.number}"
            return await listing.end(self._stores, item, visit.person.speaker, cause, self._timers.wake)
        if item.is_paused:
            await self._timers.resume(item)
        now = await followups.get(self._database, item.key)
        return f"{item.name} runs again." if now and not now.has_ended else f"{item.name} has no runs left."

    async def _rebuild(self, visit: Visit) -> Screen:
        """As if the viewer had typed the command in the thread. A second click, while that runs, adds nothing."""
        thread, text = visit.place, "Nothing is out of date."
        if (await results_of(visit.stores, thread.key)).out_of_date:
            text = "Rebuilding. I will say in the thread what changed."
            if not await turns.is_open(self._database, thread.key, REBUILDING):
                click = visit.person.standing_in(Origin.CLICK, f"rebuild:{uuid.uuid4().hex}", "!rebuild")
                await self._receive(replace(click, parent=thread.parent))
        return Screen("Rebuild", text, buttons=(visit.all_files,))

    async def paths(self, viewer: Viewer, typed: str) -> list[str]:
        thread = await threads.get(self._database, viewer.thread)
        if thread is None or self._access.refusal_of(viewer) or not await self._may_see(viewer, thread):
            return []
        if restores.hold_on(self._database, thread.channel_space):
            return []
        return await (await self._seen_from(thread)).files.paths_holding(thread.key, typed, 50)

    async def _may_see(self, viewer: Viewer, place: Thread | SharedSpace) -> bool:
        return await self._scopes.may_open(viewer.id, viewer.channel, place)

    async def _picker(self, viewer: Viewer, channel: str, zone: str = "") -> tuple[Button, ...]:
        if channel == viewer.channel and not await self._scopes.may_look_back(viewer.id, channel):
            return ()
        titled = await threads.titled_in(self._database, channel, 100)
        return tuple(
            Button(f"{shortened(title, 55) or '(only files)'} · {day(t.active_at, zone)}", Action(Verb.FILES, t.id))
            for t, title in titled.items()
        )
