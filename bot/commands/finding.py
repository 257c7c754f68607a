"""Screens that find old work, for one person alone: by words, and what is recent."""

from datetime import datetime

from agent.bounds.slots import working_for
from agent.store.search.finder import FILE, Hit
from agent.store.spaces import is_shared
from agent.store.stores import Stores
from agent.store.transcript import zone_named
from agent.store.versions import Version
from agent.text import paths
from agent.text.lines import counted, shortened, size_label, storable
from bot.chat.access import Access
from bot.chat.actions import Action, Verb
from bot.chat.ports import Adapter
from bot.chat.records import Button, Screen, ScreenRow, Viewer
from bot.commands.visit import described
from bot.routines import listing
from bot.scope.rule import Scope, Scopes
from bot.store import followups, restores, spaces, threads

FOUND, _HITS, RECENT = 8, 60, 10
_CHANNELS, _OF_EACH = 5, 3  # on the Home tab; and of one channel's files, there and among other matches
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


def _file_row(version: Version, channel: str, zone: str) -> ScreenRow:
    text = f"{version.path}\n{_line(size_label(version.size), channel, day(version.saved_at, zone))}"
    return ScreenRow(text, (Button("Open", Action(Verb.OPEN, version.id)),))


class Finding:
    def __init__(self, adapter: Adapter, stores: Stores, access: Access, scopes: Scopes) -> None:
        self._adapter = adapter
        self._stores = stores
        self._database = stores.database
        self._access = access
        self._scopes = scopes

    async def _of_a_channel(self, viewer: Viewer, scope: Scope, hit: Hit) -> ScreenRow | None:
        space = await spaces.get(self._database, hit.thread)
        version = await self._stores.files.latest(hit.thread, hit.path)
        if space is None or version is None:
            return None
        zone = (await described(self._adapter, viewer, space)).zone
        text = _line(version.path, scope.label(space.channel), day(hit.sent_at, zone))
        buttons = Button("Open", Action(Verb.OPEN, version.id)), Button("Files", Action(Verb.FILES, space.number))
        return ScreenRow(f"{text}\n{shortened(hit.excerpt, 200)}", buttons, hit.link)

    async def _of_a_thread(self, viewer: Viewer, scope: Scope, hits: list[Hit]) -> ScreenRow | None:
        """Its best hit, with a button for the best of its files if one matches."""
        best, file = hits[0], next((hit for hit in hits if hit.kind == FILE), None)
        thread = await threads.get(self._database, best.thread)
        version = await self._stores.files.latest(file.thread, file.path) if file else None
        if thread is None or thread.channel not in scope.places:
            return None
        title = shortened(await threads.title(self._database, thread.key), 60)
        seen = await described(self._adapter, viewer, thread)
        # The path comes first, since Discord cuts a row's end off and opens the file when the row is chosen.
        text = _line(version.path if version else "", title, scope.label(thread.channel), day(best.sent_at, seen.zone))
        buttons = [Button("Open", Action(Verb.OPEN, version.id))] if version else []
        buttons.append(Button("Files", Action(Verb.FILES, thread.id)))
        return ScreenRow(f"{text}\n{shortened(best.excerpt, 200)}", tuple(buttons), best.link or seen.link)

    async def _best(self, numbers: list[int], words: str) -> list[list[Hit]]:
        """The hits of each thread, and of each channel's file. A channel's many files give way to other matches.

        If a few places take all the hits, the others are searched again without them.
        """
        found: dict[tuple[int, str], list[Hit]] = {}
        spare: dict[tuple[int, str], list[Hit]] = {}
        for _ in range(FOUND):
            hits = await self._stores.finder.search_among(numbers, words, _HITS)
            for hit in hits:
                if hit.kind != FILE or not paths.is_housekeeping(hit.path):
                    key = hit.number, hit.path if is_shared(hit.thread) else ""
                    has_room = key in found or sum(number == hit.number for number, _ in found) < _OF_EACH
                    (found if has_room else spare).setdefault(key, []).append(hit)
            if len(hits) < _HITS or len(found) >= FOUND:
                break
            done = {hit.number for hit in hits}
            numbers = [number for number in numbers if number not in done]
        return [*found.values(), *spare.values()][:FOUND]

    async def _match(self, viewer: Viewer, scope: Scope, hits: list[Hit]) -> ScreenRow | None:
        if is_shared(hits[0].thread):
            return await self._of_a_channel(viewer, scope, hits[0])
        return await self._of_a_thread(viewer, scope, hits)

    async def find(self, viewer: Viewer, words: str) -> Screen:
        """Each thread once, and each channel's file."""
        working_for.set(viewer.id)
        if refusal := self._access.refusal_of(viewer):
            return Screen("Find", refusal)
        scope = await self._scopes.of(viewer.channel, viewer.parent, alone=viewer.id)
        searched = await threads.in_channels(self._database, self._adapter.platform, scope.places)
        shared, left_out = await restores.in_reach(self._database, self._adapter.platform, scope.places)
        await self._stores.finder.finish_all([space.key for space in shared])
        best = await self._best([*(space.number for space in shared), *searched], storable(words))
        rows = tuple(filter(None, [await self._match(viewer, scope, hits) for hits in best]))
        text = "The best matches, which only you are shown." if rows else "Nothing that you can see matches."
        return Screen("Find", " ".join(filter(None, [text, _UNSURE if scope.is_unsure else "", left_out])), rows=rows)

    async def _routines(self, viewer: Viewer, scope: Scope) -> list[ScreenRow]:
        """The viewer's own come first."""
        items = await followups.standing_in(self._database, scope.places)
        items = sorted(items, key=lambda item: item.asked.speaker_id != viewer.id)[:RECENT]
        if not items or (thread := await threads.get(self._database, items[0].thread)) is None:
            return []
        found = await listing.listed(self._stores, items, (await described(self._adapter, viewer, thread)).zone)
        rows = (ScreenRow(_line(row.text, scope.label(row.item.channel)), row.buttons, row.link) for row in found)
        return [ScreenRow("Routines and watches", ()), *rows]

    async def _channels_files(self, viewer: Viewer, scope: Scope, theirs: set[str]) -> list[ScreenRow]:
        """First of the channels in which they have a thread, and then of those with the newest files."""
        files, rows = self._stores.files, list[ScreenRow]()
        shared, _ = await restores.in_reach(self._database, self._adapter.platform, scope.places)
        newest = {space: found for space in shared if (found := await files.newest(space.key, _OF_EACH))}
        for space in sorted(newest, key=lambda s: (s.channel not in theirs, -newest[s][0].saved_at))[:_CHANNELS]:
            channel, zone = scope.label(space.channel), (await described(self._adapter, viewer, space)).zone
            count = counted((await files.listing(space.key, None, limit=0))[1], "file")
            button = Button("Files", Action(Verb.FILES, space.number))
            rows.append(ScreenRow(_line(channel or "A conversation", count), (button,)))
            rows += [_file_row(version, channel, zone) for version in newest[space]]
        return [ScreenRow("Channels' files", ()), *rows] if rows else []

    async def home(self, viewer: Viewer) -> Screen:
        if refusal := self._access.refusal_of(viewer):
            return Screen("Home", refusal)
        scope = await self._scopes.of("", alone=viewer.id)
        recent = await threads.joined_by(self._database, self._adapter.platform, viewer.id, scope.places, RECENT)
        standing = await self._routines(viewer, scope)
        shared = await self._channels_files(viewer, scope, {thread.channel for thread in recent})
        if not recent:
            return Screen("Home", _UNSURE if scope.is_unsure else WELCOME, rows=(*shared, *standing))
        rows, files = [*shared, ScreenRow("Your recent threads", ())], []
        for thread, title in recent.items():
            seen, channel = await described(self._adapter, viewer, thread), scope.label(thread.channel)
            text = f"{title or '(only files)'}\n{_line(channel, day(thread.active_at, seen.zone))}"
            rows.append(ScreenRow(text, (Button("Files", Action(Verb.FILES, thread.id)),), seen.link))
            files += [(version, channel) for version in await self._stores.files.newest(thread.key, RECENT)]
        rows += [ScreenRow("Their newest files", ())] if files else []
        for version, channel in sorted(files, key=lambda pair: -pair[0].saved_at)[:RECENT]:
            rows.append(_file_row(version, channel, seen.zone))
        return Screen(
            "Home", "Type /files and a few words, in any channel, to find older work.", rows=(*rows, *standing)
        )
