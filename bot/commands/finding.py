"""Screens that find old work, for one person alone: by words, and what is recent."""

from datetime import datetime

from agent.bounds.slots import working_for
from agent.store.search.finder import FILE, Hit
from agent.store.stores import Stores
from agent.store.transcript import zone_named
from agent.text import paths
from agent.text.lines import shortened, size_label, storable
from bot.chat.access import Access
from bot.chat.actions import Action, Verb
from bot.chat.ports import Adapter
from bot.chat.records import Button, Message, Screen, ScreenRow, Viewer
from bot.routines import listing
from bot.scope.rule import Scope, Scopes
from bot.store import followups, threads
from bot.store.threads import Thread

FOUND, _HITS, RECENT = 8, 60, 10
WELCOME = (
    "Hello! Mention me in a channel, or write to me under Messages. Each thread gets its own files, and can go on "
    "for months. Attach a document or a workbook, ask for a chart or a memo, or ask what was decided last week. "
    "Your threads and files will be listed here. In a thread, !help lists the commands."
)
_UNSURE = "I cannot tell just now which channels you are in, so this may lack some."


def day(moment: float, zone: str) -> str:
    return f"{datetime.fromtimestamp(moment, zone_named(zone)):%Y-%m-%d}"


def _line(*parts: str) -> str:
    return " · ".join(filter(None, parts))


class Finding:
    def __init__(self, adapter: Adapter, stores: Stores, access: Access, scopes: Scopes) -> None:
        self._adapter = adapter
        self._stores = stores
        self._database = stores.database
        self._access = access
        self._scopes = scopes

    async def _seen_by(self, viewer: Viewer, thread: Thread) -> Message:
        """The viewer's zone, and the thread's link."""
        return await self._adapter.describe(Message(thread.key, thread.channel, "", viewer.id, "", 0))

    async def _of_a_thread(self, viewer: Viewer, scope: Scope, hits: list[Hit]) -> ScreenRow | None:
        """Its best hit, with a button for the best of its files if one matches."""
        best, file = hits[0], next((hit for hit in hits if hit.kind == FILE), None)
        thread = await threads.get(self._database, best.thread)
        version = await self._stores.files.latest(file.thread, file.path) if file else None
        if thread is None or thread.channel not in scope.places:
            return None
        title = shortened(await threads.title(self._database, thread.key), 60)
        seen = await self._seen_by(viewer, thread)
        # The path comes first, since Discord cuts a row's end off and opens the file when the row is chosen.
        text = _line(version.path if version else "", title, scope.label(thread.channel), day(best.sent_at, seen.zone))
        buttons = [Button("Open", Action(Verb.OPEN, version.id))] if version else []
        buttons.append(Button("Files", Action(Verb.FILES, thread.id)))
        return ScreenRow(f"{text}\n{shortened(best.excerpt, 200)}", tuple(buttons), best.link or seen.link)

    async def _best_threads(self, numbers: list[int], words: str) -> list[list[Hit]]:
        """The hits of each. If a few threads take all the hits, the others are searched again without them."""
        found: dict[int, list[Hit]] = {}
        for _ in range(FOUND):
            hits = await self._stores.finder.search_among(numbers, words, _HITS)
            for hit in hits:
                if hit.kind != FILE or not paths.is_housekeeping(hit.path):
                    found.setdefault(hit.number, []).append(hit)
            if len(hits) < _HITS or len(found) >= FOUND:
                break
            done = {hit.number for hit in hits}
            numbers = [number for number in numbers if number not in done]
        return [*found.values()][:FOUND]

    async def find(self, viewer: Viewer, words: str) -> Screen:
        """Each thread once."""
        working_for.set(viewer.id)
        if refusal := self._access.refusal_of(viewer):
            return Screen("Find", refusal)
        scope = await self._scopes.of(viewer.channel, viewer.parent, alone=viewer.id)
        searched = await threads.in_channels(self._database, self._adapter.platform, scope.places)
        best = await self._best_threads([*searched], storable(words))
        rows = tuple(filter(None, [await self._of_a_thread(viewer, scope, hits) for hits in best]))
        text = "The best matches, which only you are shown." if rows else "Nothing that you can see matches."
        return Screen("Find", f"{text} {_UNSURE}" if scope.is_unsure else text, rows=rows)

    async def _routines(self, viewer: Viewer, scope: Scope) -> list[ScreenRow]:
        """The viewer's own come first."""
        items = await followups.standing_in(self._database, scope.places)
        items = sorted(items, key=lambda item: item.asked.speaker_id != viewer.id)[:RECENT]
        if not items or (thread := await threads.get(self._database, items[0].thread)) is None:
            return []
        found = await listing.listed(self._stores, items, (await self._seen_by(viewer, thread)).zone)
        rows = (ScreenRow(_line(row.text, scope.label(row.item.channel)), row.buttons, row.link) for row in found)
        return [ScreenRow("Routines and watches", ()), *rows]

    async def home(self, viewer: Viewer) -> Screen:
        if refusal := self._access.refusal_of(viewer):
            return Screen("Home", refusal)
        scope = await self._scopes.of("", alone=viewer.id)
        recent = await threads.joined_by(self._database, self._adapter.platform, viewer.id, scope.places, RECENT)
        standing = await self._routines(viewer, scope)
        if not recent:
            return Screen("Home", _UNSURE if scope.is_unsure else WELCOME, rows=tuple(standing))
        rows, files = [ScreenRow("Your recent threads", ())], []
        for thread, title in recent.items():
            seen, channel = await self._seen_by(viewer, thread), scope.label(thread.channel)
            text = f"{title or '(only files)'}\n{_line(channel, day(thread.active_at, seen.zone))}"
            rows.append(ScreenRow(text, (Button("Files", Action(Verb.FILES, thread.id)),), seen.link))
            files += [(version, channel) for version in await self._stores.files.newest(thread.key, RECENT)]
        rows += [ScreenRow("Their newest files", ())] if files else []
        for version, channel in sorted(files, key=lambda pair: -pair[0].saved_at)[:RECENT]:
            text = f"{version.path}\n{_line(size_label(version.size), channel, day(version.saved_at, seen.zone))}"
            rows.append(ScreenRow(text, (Button("Open", Action(Verb.OPEN, version.id)),)))
        return Screen(
            "Home", "Type /files and a few words, in any channel, to find older work.", rows=(*rows, *standing)
        )
