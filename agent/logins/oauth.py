"""The SDK's OAuth, on our vault. The SDK locks a login while it refreshes it, so that happens once among all workers.

Tokens are stored under their server's name and url, so a server that has moved never gets the old ones.
"""

import contextlib
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mcp.client.oauth import (
    AuthContext,
    AuthorizationRequiredError,
    Challenge,
    OAuthApp,
    OAuthError,
    RegisteredClient,
    ServerSettings,
    StoreKey,
    Tokens,
    UserAuth,
    issuer_hash,
)

from agent.config import McpServer
from agent.errors import Refused
from agent.logins.causes import A_COPY, ANOTHER_KEY, ANOTHER_URL, UNKNOWN, cause_of, to_register
from agent.logins.vault import Vault, apart
from agent.store.facts import Facts
from agent.store.logins import REPLACED, TOKENS, Slot
from agent.text.callbacks import PATH, state_of

_FLOW_SECONDS, _CHALLENGE_SECONDS = 3600, 86_400
_TEAM, _PERSON = "team", "person:"
_MOST_REPLACED = 20
_SESSION = "paste"  # the SDK ties a login to a browser's session. Ours is tied to its person
_GOOGLE = "https://accounts.google.com"  # gives a refresh token only when it is asked in its own way


class NoLogin(Exception):
    """There is none, or it can no longer be used."""

    def __init__(self, why: str) -> None:
        self.why = why


@dataclass(frozen=True)
class Login:
    person: str  # empty for the team's
    serial: str
    auth: UserAuth = field(compare=False, repr=False)


def _user(person: str) -> str:
    return _PERSON + person if person else _TEAM


def _slot(key: StoreKey) -> Slot:
    if key.context is None:
        return Slot(str(key), key.kind)
    return Slot(str(key), key.kind, key.context.account or "", key.context.user_id.partition(":")[2])


def _own_slot(kind: str, server: McpServer, person: str) -> Slot:
    return _slot(
        StoreKey(kind=kind, context=AuthContext(server_url=server.url, user_id=_user(person), account=server.name))
    )


def _flow_slot(state: str, server: str = "", person: str = "") -> Slot:
    return Slot(f"flow/{hashlib.sha256(state.encode(errors='replace')).hexdigest()}", "flow", server, person)


def _issuer_fact(server: McpServer) -> str:
    return "mcp_issuer:" + hashlib.sha256(f"{server.url} {server.oauth.client_id}".encode()).hexdigest()[:32]


def _redirect(server: McpServer) -> str:
    return server.oauth.redirect or f"http://127.0.0.1:{server.oauth.port}{PATH}/{{issuer_hash}}"


@contextlib.contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except OAuthError as error:
        raise Refused(f"{what} {cause_of(error)}") from None


@dataclass(frozen=True)
class _Store:
    vault: Vault

    async def get(self, key: StoreKey, /) -> str | None:
        return await self.vault.get(_slot(key))

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        return await self.vault.swap(_slot(key), expected, value, ttl)


class OAuth:
    def __init__(self, servers: Mapping[str, McpServer], vault: Vault, facts: Facts) -> None:
        self._servers = servers
        self._vault = vault
        self._facts = facts
        self._issuers = {name: server.oauth.issuer for name, server in servers.items()}
        self._app = OAuthApp("Threadpad", store=_Store(vault), server_settings=self._settings)

    async def _issuer(self, server: McpServer) -> str:
        if server.oauth.client_id and not self._issuers[server.name]:
            self._issuers[server.name] = await apart(self._facts.get(_issuer_fact(server))) or ""
        return self._issuers[server.name]

    async def _settings(self, context: AuthContext) -> ServerSettings | None:
        if (server := self._servers.get(context.account or "")) is None:
            return None
        given, issuer = server.oauth, await self._issuer(server)
        client = RegisteredClient(issuer=issuer, client_id=given.client_id, client_secret=given.client_secret or None)
        return ServerSettings(
            client=client if given.client_id and issuer else None,
            issuer=given.issuer or None,
            scopes=given.scopes,
            redirect_uri=_redirect(server),
            allow_fixed_redirect_uri=bool(given.redirect),
            authorization_params={"access_type": "offline", "prompt": "consent"} if issuer == _GOOGLE else {},
        )

    def _auth(self, server: McpServer, person: str) -> UserAuth:
        return self._app.auth(server.url, user_id=_user(person), account=server.name)

    async def redirect(self, server: McpServer) -> str:
        """Asks the server who issues its logins. A registered client's secret goes only to the first that it names."""
        with _refusing(f"No login to {server.name} can be begun."):
            issuer = (await self._auth(server, "").discover()).authorization_server.issuer
        if server.oauth.client_id and not await self._issuer(server):
            await apart(self._facts.set(_issuer_fact(server), issuer))
        return _redirect(server).replace("{issuer_hash}", issuer_hash(issuer))

    async def check(self, server: McpServer) -> str:
        """Says how a login can be begun, or raises Refused. It registers nothing."""
        redirect = await self.redirect(server)
        if server.oauth.client_id:
            return f"your app there must allow the redirect address {redirect}"
        with _refusing(f"No login to {server.name} can be begun."):
            authority = (await self._auth(server, "").discover()).authorization_server
        if not authority.registration_endpoint:
            raise Refused(to_register(authority.issuer, redirect))
        return "it lets the bot register itself"

    async def start(self, server: McpServer, person: str) -> str:
        if server.oauth.client_id and not await self._issuer(server):
            await self.redirect(server)
        wanted = await self._vault.get(_own_slot("challenge", server, person))
        challenge = Challenge.model_validate_json(wanted) if wanted else None
        with _refusing(f"No login to {server.name} can be begun."):
            begun = await self._auth(server, person).start_authorization(challenge, session_id=_SESSION)
        whose = json.dumps([server.name, server.url, person])
        await self._vault.put(_flow_slot(begun.state, server.name, person), whose, _FLOW_SECONDS)
        return begun.url

    async def finish(self, address: str, person: str) -> str:
        if not (state := state_of(address)) or (whose := await self._vault.get(_flow_slot(state))) is None:
            raise Refused(f"{UNKNOWN} Copy the whole address, or begin again.")
        name, url, owner = json.loads(whose)
        if owner != person or (server := self._servers.get(name)) is None or server.url != url:
            await self.void(address)
            raise Refused(f"{UNKNOWN} It works only for the person who asked for it.")
        with _refusing(f"The login to {name} failed, and must be begun again."):
            old = await self._auth(server, person).get_tokens() if person else None
            done = await self._app.finish_authorization(address, user_id=_user(person), session_id=_SESSION)
        if await self._vault.get(_flow_slot(state)) is None and not done.repeated:
            await self.revoke(server, person)
            raise Refused(f"The login to {name} was called off meanwhile.")
        if old and not done.repeated:
            # Many servers revoke all of an account's tokens with any one of them, so these wait for the disconnect.
            await self._keep_to_revoke(server, person, old)
        await apart(self._vault.rows.new_serial(_own_slot(TOKENS, server, person).name))
        await self._vault.put(_own_slot("challenge", server, person), None)
        return str(name)

    async def void(self, address: str) -> bool:
        slot = _flow_slot(state := state_of(address))
        if (whose := await self._vault.get(slot)) is None:
            return False
        await self._vault.put(slot, None)
        with contextlib.suppress(OAuthError):  # an answer with no code makes the SDK drop the verifier
            user = _user(json.loads(whose)[2])
            await self._app.finish_authorization(f"{PATH}?state={state}", user_id=user, session_id=_SESSION)
        return True

    async def _to_revoke(self, server: McpServer, person: str) -> list[str]:
        return list(json.loads(await self._vault.get(_own_slot(REPLACED, server, person)) or "[]"))

    async def _keep_to_revoke(self, server: McpServer, person: str, tokens: Tokens) -> None:
        kept = [*await self._to_revoke(server, person), tokens.model_dump_json()][-_MOST_REPLACED:]
        await self._vault.put(_own_slot(REPLACED, server, person), json.dumps(kept))

    async def _revoke_copies(self, server: McpServer, person: str, copies: Sequence[str]) -> bool:
        aside = self._app.auth(server.url, user_id=f"{REPLACED}:{person}", account=server.name)  # no call uses it
        for tokens in copies:
            try:
                await aside.set_tokens(Tokens.model_validate_json(tokens))
                if not await aside.delete_tokens():
                    return False
            except OAuthError:
                return False
        return True

    async def revoke(self, server: McpServer, person: str) -> bool:
        """With those of their earlier logins. Returns whether the server has revoked them all.

        The SDK deletes tokens before it revokes them. So a copy stays until then, for a second try after a crash.
        """
        auth, earlier = self._auth(server, person), await self._to_revoke(server, person)
        with _refusing(f"The login to {server.name} could not be removed."):
            if tokens := await auth.get_tokens():
                await self._keep_to_revoke(server, person, tokens)
            is_revoked = await auth.delete_tokens() or bool(earlier and not tokens)
        is_revoked &= await self._revoke_copies(server, person, earlier)
        await self._vault.rows.drop([_own_slot(REPLACED, server, person)])
        return is_revoked

    async def serial(self, server: McpServer, person: str) -> str:
        stored = await self._vault.rows.get(_own_slot(TOKENS, server, person).name)
        return stored.serial if stored else ""

    async def stands(self, server: McpServer, person: str) -> bool:
        """As far as is known here."""
        with _refusing(f"The login to {server.name} cannot be read."):
            return (await self._auth(server, person).status()).state == "authorized"

    async def why_lost(self, server: McpServer, person: str) -> str:
        """A sentence, if they had a login and it was lost by a change on our side."""
        if await self.serial(server, person):
            return ANOTHER_KEY if await self._vault.get(_own_slot(TOKENS, server, person)) is None else ""
        earlier = await self._vault.rows.are_from_a_copy(server.name, person)
        return A_COPY if any(earlier) else ANOTHER_URL if earlier else ""

    async def login(self, server: McpServer, person: str) -> Login:
        """Refreshed if that is due. Raises NoLogin, or Refused if it may work later."""
        if not (serial := await self.serial(server, person)):
            raise NoLogin(await self.why_lost(server, person))
        auth = self._auth(server, person)
        with _refusing("It could not be renewed."):
            try:
                await auth.get_access_token()
            except AuthorizationRequiredError:
                raise NoLogin(await self.why_lost(server, person)) from None
        return Login(person, serial, auth)

    async def may_be_mended(self, server: McpServer, login: Login, challenge: Challenge | None) -> bool:
        """Whether logging in again could satisfy the server. If so, the next link asks for what it wants."""
        if challenge is None:
            return True
        slot = _own_slot("challenge", server, login.person)
        if challenge.insufficient_scope:
            with _refusing(f"The login to {server.name} cannot be read."):
                tokens = await login.auth.get_tokens()
            if tokens and set(challenge.scopes) <= set(tokens.requested_scopes):
                return False
        await self._vault.put(slot, challenge.model_dump_json(), _CHALLENGE_SECONDS)
        return True
