"""A turn's way beyond its thread. Each read asks for the scope anew, and all that lies outside it gets one answer."""

from agent.errors import Refused
from agent.events import Elsewhere, Excerpt, Searched
from agent.store.stores import Stores
from agent.store.transcript import SPOKEN, Entry
from agent.text.lines import storable
from bot.chat.budget import Rank, at_most
from bot.chat.errors import Rejected, Unavailable
from bot.chat.places import Where
from bot.chat.ports import Adapter
from bot.chat.records import Message
from bot.scope.pastes import cleaned_chat
from bot.scope.rule import Scope, Scopes
from bot.scope.telling import told
from bot.store import restores, spaces, threads

NOT_FOUND = (
    "I find no such thread or channel. It may not exist, I may not be in it, or not everyone here can open it. "
    "In a DM I can use all that the person can open."
)
UNSURE = "The platform will not say just now who may see what, so only this channel can be used."
NO_HISTORY = "Not everyone who sees this channel may read its history, so I do not read it for them."
EARLIER_SECONDS, _EARLIER_MESSAGES = 4 * 3600, 8


class ThreadReach:
    def __init__(self, adapter: Adapter, stores: Stores, scopes: Scopes, asked: Message) -> None:
        self._adapter = adapter
        self._stores = stores
        self._database = stores.database
        self._scopes = scopes
        self._asked = asked

    async def _scope(self) -> Scope:
        asked = self._asked
        return await self._scopes.of(asked.channel, asked.parent, alone=asked.speaker_id if asked.direct else None)

    async def _require(self, channel: str | None) -> str:
        """Returns its name. It does the same work whether or not there is such a channel."""
        if channel == self._asked.channel:
            if not await self._adapter.directory.shows_its_past(channel):
                raise Refused(NO_HISTORY)
            return "this channel"
        scope = await self._scope()
        if channel is None or channel not in scope.places:
            raise Refused(UNSURE if scope.is_unsure else NOT_FOUND)
        return scope.label(channel) or "another conversation"

    async def searched(self, *, everywhere: bool) -> Searched:
        here, platform = self._asked.channel, self._adapter.platform
        labels, note = {here: "this channel"}, ""
        if everywhere or platform == "terminal":
            scope = await self._scope()
            labels, note = (
                {channel: scope.label(channel) for channel in scope.places} | labels,
                UNSURE if scope.is_unsure else "",
            )
        found = await threads.in_channels(self._database, platform, labels)
        shared, left_out = await restores.in_reach(self._database, platform, labels)
        found = {space.number: space.channel for space in shared} | found
        if not await self._adapter.directory.shows_its_past(here):
            own = await threads.number_of(self._database, self._asked.thread)
            found = {number: channel for number, channel in found.items() if channel != here or number == own}
            note = f"{note} {NO_HISTORY}".strip()
        await self._stores.finder.finish_all([space.key for space in shared if space.number in found])
        return Searched({number: labels[channel] for number, channel in found.items()}, f"{note} {left_out}".strip())

    async def _locate(self, text: str) -> Where | None:
        try:
            return await self._adapter.directory.locate(text)
        except (Rejected, Unavailable):
            return None

    async def thread(self, named: str) -> Elsewhere:
        """Or a channel's files, by the key that a search gave."""
        if space := await spaces.get(self._database, named := storable(named.strip())):
            label = await self._require(space.channel if space.platform == self._adapter.platform else None)
            restores.require_free(self._database, space.key)
            return Elsewhere(space.key, label, space.key)
        thread, label = await self._thread(named)
        return Elsewhere(thread.key, label, await self._stores.transcript.first_link(thread.key) or thread.key)

    async def channel_of(self, named: str) -> Elsewhere:
        """The channel's files, for whatever `thread` takes."""
        if await spaces.get(self._database, named := storable(named.strip())):
            return await self.thread(named)
        thread, label = await self._thread(named)
        restores.require_free(self._database, key := thread.channel_space)
        return Elsewhere(key, label, key)

    async def _thread(self, named: str) -> tuple[threads.Thread, str]:
        """With its channel's name."""
        thread = await threads.get(self._database, named)
        if thread is None and (where := await self._locate(named)):
            thread = await threads.get(self._database, where.thread)
        is_ours = thread is not None and thread.platform == self._adapter.platform
        label = await self._require(thread.channel if thread and is_ours else None)
        assert thread is not None
        return thread, label

    async def _where(self, named: str) -> Where | None:
        if not named:
            return Where(self._asked.channel)
        if where := await self._locate(named):
            return where
        places = (await self._scope()).places.values()
        same = [place for place in places if place.name.casefold() == named.removeprefix("#").casefold()]
        if len(same) > 1:
            raise Refused(f"{len(same)} channels have that name. Give a link to the one that you mean.")
        return Where(same[0].id) if same else None

    async def require(self, named: str) -> None:
        where = await self._where(named)
        await self._require(where.channel if where else None)

    async def named(self, key: str) -> Elsewhere:
        """Whatever has been read before: a thread, a channel's files, or a chat that we hold nothing of."""
        if await spaces.get(self._database, key) or await threads.get(self._database, key):
            return await self.thread(key)
        where = await self._locate(key)
        label = await self._require(where.channel if where else None)
        assert where is not None
        return Elsewhere(key, label, await self._adapter.directory.link_to(where))

    async def chat(self, named: str, since: float, until: float) -> Excerpt:
        where = await self._where(storable(named.strip()))
        label = await self._require(where.channel if where else None)
        assert where is not None
        since, until = (where.at - 1, where.at + 1) if where.at else (since, until)
        try:
            with at_most(Rank.ASKED):
                chat = await self._adapter.directory.read(where, since, until)
        except (Rejected, Unavailable) as error:
            raise Refused(f"That cannot be read just now: {error}.") from None
        what = f"a thread in {label}" if where.thread else label
        cuts = tuple(dict.fromkeys(chat.cuts))
        return Excerpt(
            where.thread or where.channel, since, until, what, told(cleaned_chat(chat), self._asked.zone), cuts
        )

    async def earlier(self) -> list[Entry]:
        """The last that was said in this DM before its thread began. It stays the same until it is erased."""
        if not self._asked.direct or (thread := await threads.get(self._database, self._asked.thread)) is None:
            return []
        since, found = thread.joined_at - EARLIER_SECONDS, list[Entry]()
        for key in await threads.before(self._database, thread, since):
            found += await self._stores.transcript.last_between(key, since, thread.joined_at, SPOKEN, _EARLIER_MESSAGES)
        return sorted(found, key=lambda entry: entry.sent_at)[-_EARLIER_MESSAGES:]
