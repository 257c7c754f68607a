"""People's own logins: the link goes to their DM and nowhere else, and once they are in, the work that waited goes on.

Each step may be made twice. What is returned is Markdown, and what is refused is too.
"""

import time
from functools import partial
from typing import TYPE_CHECKING

from agent.db.fence import unclaimed
from agent.errors import Refused
from agent.store.stores import Stores
from agent.text.callbacks import callbacks_in
from agent.text.lines import counted
from bot.chat.access import Access
from bot.chat.commands import spelled
from bot.chat.errors import Rejected, Unavailable
from bot.chat.markdown import code, plain
from bot.chat.ports import Adapter
from bot.chat.records import Viewer
from bot.chat.retry import persist
from bot.intake import awaited
from bot.intake.workers import GetWorkers
from bot.scope.grants import holder
from bot.store import erasure, inbox, questions, threads, turns
from bot.store.scrubber import Scrubber
from bot.store.threads import Thread

if TYPE_CHECKING:
    from agent.api import Agent
    from agent.logins.logins import Logins

NONE_HERE = "No server here has a login."
ONLY_MEMBERS = "Only the team's full members can log in to its servers."
NOT_AN_ARGUMENT = "That address is now void. Start again, and paste the next one as a plain message in your DM with me."
HOW = (
    "To connect your account at {server}:\n"
    "1. Open the link below within 30 minutes, and agree. It is for you alone, so do not pass it on.\n"
    "2. Your browser then says that it cannot load a page. That is as it should be.\n"
    "3. Copy the whole address from its address bar, and paste it here. Anywhere else, it becomes void."
)


class Connecting:
    def __init__(
        self,
        adapter: Adapter,
        stores: Stores,
        agent: "Agent | None",
        access: Access,
        scrubber: Scrubber,
        workers: GetWorkers,
    ) -> None:
        self._adapter = adapter
        self._database = stores.database
        self._agent = agent
        self._access = access
        self._scrubber = scrubber
        self._workers = workers
        self._holder = partial(holder, adapter.platform)
        self.spelled = partial(spelled, terminal=adapter.platform == "terminal")
        self._kinds = {s.name: s.login for s in (agent.config.mcp_servers if agent else ()) if s.login}
        self.has_servers = bool(self._kinds)
        self.is_in_use = "person" in self._kinds.values()

    @property
    def logins(self) -> "Logins":
        if self._agent is None:
            raise Refused(NONE_HERE)
        return self._agent.logins

    async def connected(self, person: str) -> list[str]:
        return await self.logins.connected(self._holder(person))

    async def void(self, addresses: list[str]) -> bool:
        """Returns whether any could have finished a login."""
        return bool(self._kinds) and any([await self.logins.void(address) for address in addresses])

    async def _is_a_member(self, person: str) -> bool:
        try:
            return not await persist(lambda: self._adapter.directory.has_left(person), tries=3)
        except (Rejected, Unavailable) as error:
            raise Refused(f"I cannot tell just now whether you are a full member: {plain(str(error))}.") from None

    def _named(self, typed: str) -> str:
        """What was typed is not repeated, since it may be a part of an address."""
        alike = [name for name in self._kinds if name.casefold() == typed.strip("`").casefold()]
        if not (name := typed if typed in self._kinds else next(iter(alike), "")):
            raise Refused(f"No server of that name has a login. {self.spelled('connect')} lists those that do.")
        return name

    async def _listed(self, person: str) -> str:
        theirs = await self.connected(person)

        def state(name: str) -> str:
            if self._kinds[name] == "shared":
                return "shared by the team, so the operator logs in"
            if name in theirs:
                return f"connected. {self.spelled(f'disconnect {name}')} removes your login"
            return f"not connected. {self.spelled(f'connect {name}')} sends you a link"

        return "\n".join(["Your logins:", *(f"- {plain(name)}: {state(name)}" for name in self._kinds)])

    async def command(self, person: str, name: str, argument: str) -> str:
        """`connect` or `disconnect`."""
        if not self._kinds:
            raise Refused(NONE_HERE)
        if name == "connect":
            if not await self._is_a_member(person):
                raise Refused(ONLY_MEMBERS)
            if not argument:
                return await self._listed(person)
        if self._kinds[server := self._named(argument)] == "shared":
            how = code(f"threadpad login {server}")
            return f"{plain(server)} has one login for the whole team. The operator logs in, with {how}."
        return await (self.send_link if name == "connect" else self._disconnect)(person, server)

    async def from_the_menu(self, viewer: Viewer, name: str, argument: str) -> str:
        if addresses := callbacks_in(argument):
            await self.void(addresses)
            return NOT_AN_ARGUMENT
        try:
            return self._access.refusal_of(viewer) or await self.command(viewer.id, name, argument.strip())
        except Refused as refusal:
            return str(refusal)

    async def send_link(self, person: str, server: str) -> str:
        try:
            link = await self.logins.start(server, self._holder(person))
            direct = await persist(lambda: self._adapter.send_dm(person, HOW.format(server=server), link), tries=3)
        except Refused as refusal:
            raise Refused(plain(str(refusal))) from None
        except (Rejected, Unavailable) as error:
            raise Refused(
                f"I could not send you the link in a DM: {plain(str(error))}. It is shown nowhere else. "
                f"See that I may send you DMs, and then type {self.spelled(f'connect {server}')}."
            ) from None
        if direct:
            await self._listen_to(direct, person)
        where = "above" if self._adapter.platform == "terminal" else "in a DM"
        return f"Your link to log in to {plain(server)} is {where}, with what to do."

    async def _listen_to(self, direct: str, person: str) -> None:
        """Only a thread that was joined is read back, and they may paste while we are away."""
        key, now = f"{self._adapter.platform}:{direct}", time.time()
        with unclaimed():
            async with self._database.transaction(key) as tx:
                erased = await erasure.find_erased(tx, key)
                if await threads.get(tx, key) is None and (erased is None or erased.clearing is None):
                    await threads.add(tx, Thread(key, self._adapter.platform, direct, "", person, now, now))

    async def _disconnect(self, person: str, server: str) -> str:
        done = await self.logins.disconnect(server, self._holder(person))
        await self._scrubber.scrub(0)
        if not done.had_a_login:
            return f"You have no login to {plain(server)}."
        there = (
            "It is revoked there too." if done.is_revoked else "It was not revoked there, so do that in its settings."
        )
        return f"I have removed your login to {plain(server)}. {there}"

    async def finish(self, person: str, addresses: list[str]) -> str:
        """Of those that they have pasted in their own DM."""
        return "\n\n".join([await self._finish(person, address) for address in addresses])

    async def _finish(self, person: str, address: str) -> str:
        try:
            if not await self._is_a_member(person):
                await self.void([address])
                return f"{ONLY_MEMBERS} Nothing was connected, and that address is now void."
        except Refused as refusal:
            return f"{refusal} Nothing was connected. Paste it again in a minute."
        try:
            server = await self.logins.finish(address, self._holder(person))
        except Refused as refusal:
            waits = await questions.for_logins_of(self._database, person)
            names = [wait.name for wait in waits[-1:]] or self.logins.personal
            again = self.spelled(f"connect {names[0] if len(names) == 1 else 'SERVER'}")
            rest = ", and the work that waits goes on once you are in" if waits else ""
            return f"{plain(str(refusal))} {again} gives you a new link{rest}."
        count = await self.resume(person, server)
        going_on = f" I am going on with {counted(count, 'request')} that waited for it." if count else ""
        return f"You are connected to {plain(server)}.{going_on}"

    async def resume(self, person: str, server: str) -> int:
        """Returns how many requests go on."""
        count = 0
        for wait in await questions.for_logins_of(self._database, person):
            asked = wait.asked
            if wait.name != server or self._access.refusal(person, asked.channel, asked.parent):
                continue
            with unclaimed():
                async with self._database.transaction(asked.thread) as tx:
                    for still in await questions.for_logins(tx, asked.thread):
                        if still.turn == wait.turn:
                            await awaited.logged_in(tx, still)
                            count += 1
            if self._adapter.serves(asked.thread):
                for lane in (inbox.AGENT, turns.NOTICES):
                    self._workers().wake(asked.thread, lane)
        return count
