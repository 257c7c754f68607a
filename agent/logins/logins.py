"""What the bot and the operator can do with logins. A method that fails raises Refused, with a cause fit to show."""

import base64
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

from agent.config import AgentConfig, McpServer
from agent.errors import Refused, needs_extra
from agent.store.logins import REPLACED, TOKENS, LoginRows
from agent.store.stores import Stores

if TYPE_CHECKING:
    from agent.logins.oauth import OAuth
    from agent.logins.vault import Cipher

TEAM = ""  # in place of a person, for a shared login
NEEDS_THE_EXTRA = needs_extra("THREADPAD_MCP_CONFIG", "mcp")


@dataclass(frozen=True)
class Disconnected:
    had_a_login: bool
    is_revoked: bool  # at the server too


class Logins:
    def __init__(self, config: AgentConfig, stores: Stores) -> None:
        self._servers = {server.name: server for server in config.mcp_servers if server.login}
        self.personal = tuple(name for name, server in self._servers.items() if server.login == "person")
        self.on_disconnect: dict[str, Callable[[str], Awaitable[None]]] = {}  # by server; given the person
        self._key = config.secret_key
        self._rows = LoginRows(stores.database)
        self._facts = stores.facts

    @cached_property
    def _cipher(self) -> "Cipher":
        from agent.logins.vault import Cipher

        if not self._key:
            raise Refused("THREADPAD_SECRET_KEY is not set, so no login can be kept.")
        return Cipher(self._key)

    @cached_property
    def oauth(self) -> "OAuth":
        if not find_spec("mcp"):
            raise Refused(NEEDS_THE_EXTRA)
        from agent.logins.oauth import OAuth
        from agent.logins.vault import Vault

        return OAuth(self._servers, Vault(self._rows, self._cipher), self._facts)

    def _server(self, name: str, person: str) -> McpServer | None:
        server = self._servers.get(name)
        return server if server and (server.login == "person") == bool(person) else None

    async def start(self, server: str, person: str) -> str:
        """Returns the link, which is for that person alone."""
        if (found := self._server(server, person)) is None:
            raise Refused(f"There is no server {server} with a {'personal' if person else 'shared'} login.")
        return await self.oauth.start(found, person)

    async def finish(self, address: str, person: str) -> str:
        """Returns the server's name. It may be repeated. Another person's address is refused, and is then void."""
        return await self.oauth.finish(address, person)

    async def void(self, address: str) -> bool:
        """That address finishes no login from now on, whoever has it. Returns whether it was known."""
        return bool(self._servers) and await self.oauth.void(address)

    async def connected(self, person: str) -> list[str]:
        """The servers to which their login still works, as far as is known without asking."""
        return [name for name in self.personal if await self.oauth.stands(self._servers[name], person)]

    async def people(self) -> list[str]:
        """All of whom anything is stored."""
        return await self._rows.people()

    async def disconnect(self, server: str, person: str) -> Disconnected:
        """It also ends the logins that they have begun. The next scrub takes the bytes off the disk."""
        from agent.logins.vault import apart

        return await apart(self._disconnect(server, person))

    async def _disconnect(self, server: str, person: str) -> Disconnected:
        slots = [slot for slot in await self._rows.slots_of(person) if slot.server == server]
        found, tokens = self._server(server, person), [slot for slot in slots if slot.kind in (TOKENS, REPLACED)]
        await self._rows.drop([slot for slot in slots if slot not in tokens])  # so that none can be finished now
        if close_sessions := self.on_disconnect.get(server):  # which needs the token
            await close_sessions(person)
        is_revoked = bool(found and await self.oauth.revoke(found, person))
        await self._rows.drop(tokens)
        return Disconnected(bool(tokens), is_revoked)

    async def forget(self, person: str) -> None:
        """Disconnects them from every server, even one that is no longer configured."""
        for server in {slot.server for slot in await self._rows.slots_of(person)}:
            await self.disconnect(server, person)

    def seal(self, text: str) -> str:
        """For a paste that must be stored until it is finished."""
        return base64.b64encode(self._cipher.seal(text, "paste")).decode()

    def unseal(self, sealed: str) -> str:
        try:
            text = self._cipher.open(base64.b64decode(sealed), "paste")
        except ValueError:
            text = None
        if text is None:
            raise Refused("THREADPAD_SECRET_KEY has changed since that was pasted, so the login must be begun again.")
        return text
