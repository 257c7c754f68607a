"""An authorization server and an MCP server that it protects.

From MCP's authorization specification, and RFCs 6749, 6750, 7009, 7591, 7636, 8414, 8707, 9207 and 9728.
"""

import base64
import hashlib
import json
import secrets
from dataclasses import dataclass, field
from urllib.parse import unquote, urlencode

import aiohttp
from aiohttp import web

from tests.fakes.mcp_http import FakeMcp, LockedSse
from tests.fakes.serving import Server

KEY = "7d1f0c9a5be34862a0c4e97b13d8f6254e0b9a71c3d52f86"
ACCOUNT = web.RequestKey("account", str)


@dataclass
class Grant:
    """One consent, and with it a family of tokens."""

    account: str
    client: str
    resource: str
    scopes: set
    redirect: str
    challenge: str
    access: set = field(default_factory=set)
    refresh: str = ""
    is_revoked: bool = False


def _error(code, status=400):
    return web.json_response({"error": code}, status=status)


class FakeAuthority(Server):
    def __init__(self):
        self.resources = set()
        self.clients = {}  # by id: its `redirect_uris`, and perhaps a `client_secret`
        self.registers = self.revokes = True
        self.withheld = set()  # scopes that it never grants
        self.lifetime = 3600
        self.is_down = False
        self.wait = None  # an Event, for which the answer to a refresh is held once the tokens have been rotated
        self.on_revoke = None  # awaited in place of a revocation
        self.grants = []
        self.refreshes = self.reuses = 0
        self.secrets = []  # every code, verifier and token that has passed through it
        self._codes, self._spent, self._refresh_tokens = {}, {}, {}

    def routes(self):
        return [
            web.get("/.well-known/oauth-authorization-server", self._metadata),
            web.post("/register", self._register),
            web.get("/authorize", self._authorize),
            web.post("/token", self._token),
            web.post("/revoke", self._revoke),
        ]

    async def browse(self, link, account, *, agrees=True):
        """Plays the browser of somebody who is signed in as `account`. Returns the address that it ends at."""
        cookie = {"Cookie": f"account={account}; agrees={int(agrees)}"}
        async with aiohttp.ClientSession() as http, http.get(link, headers=cookie, allow_redirects=False) as page:
            assert page.status == 302, await page.text()
            return page.headers["Location"]

    def expire(self):
        """Every access token."""
        for grant in self.grants:
            grant.access.clear()

    def revoke(self, account):
        for grant in self.grants:
            grant.is_revoked |= grant.account == account

    @property
    def accounts(self):
        """Those for which some token still works."""
        return {grant.account for grant in self.grants if grant.refresh and not grant.is_revoked}

    def grant_of(self, token):
        return next((grant for grant in self.grants if token in grant.access and not grant.is_revoked), None)

    def _secret(self, kind):
        self.secrets.append(f"{kind}-{secrets.token_hex(12)}")
        return self.secrets[-1]

    async def _metadata(self, http):
        return web.json_response(
            {
                "issuer": self.url,
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "response_types_supported": ["code"],
                "grant_types_supported": ["authorization_code", "refresh_token"],
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["none", "client_secret_basic", "client_secret_post"],
                "authorization_response_iss_parameter_supported": True,
                **({"registration_endpoint": f"{self.url}/register"} if self.registers else {}),
                **({"revocation_endpoint": f"{self.url}/revoke"} if self.revokes else {}),
            }
        )

    async def _register(self, http):
        asked = await http.json()
        if not self.registers:
            return web.Response(status=404)
        if not asked.get("redirect_uris"):
            return _error("invalid_redirect_uri")
        if asked.get("token_endpoint_auth_method") != "none":
            asked |= {"client_secret": self._secret("secret"), "client_secret_expires_at": 0}
        self.clients[client := f"client-{len(self.clients)}"] = asked
        return web.json_response({**asked, "client_id": client}, status=201)

    async def _authorize(self, http):
        asked = http.query
        if asked.get("redirect_uri") not in self.clients.get(asked.get("client_id"), {}).get("redirect_uris", ()):
            return web.Response(status=400, text="Unknown client, or a redirect address that it has not registered")
        if asked.get("response_type") != "code":
            answer = {"error": "unsupported_response_type"}
        elif asked.get("code_challenge_method") != "S256" or not asked.get("code_challenge"):
            answer = {"error": "invalid_request"}
        elif asked.get("resource") not in self.resources:
            answer = {"error": "invalid_target"}
        elif http.cookies["agrees"] != "1":
            answer = {"error": "access_denied"}
        else:
            scopes = set(asked.get("scope", "").split()) - self.withheld
            account, client, redirect = http.cookies["account"], asked["client_id"], asked["redirect_uri"]
            self.grants.append(Grant(account, client, asked["resource"], scopes, redirect, asked["code_challenge"]))
            answer = {"code": self._secret("code")}
            self._codes[answer["code"]] = self.grants[-1]
        query = urlencode({**answer, "state": asked.get("state", ""), "iss": self.url})
        return web.Response(status=302, headers={"Location": f"{asked['redirect_uri']}?{query}"})

    def _client(self, http, form):
        client, secret = form.get("client_id"), form.get("client_secret")
        if basic := http.headers.get("Authorization", "").removeprefix("Basic "):
            client, secret = map(unquote, base64.b64decode(basic).decode().split(":", 1))
        return client if client in self.clients and self.clients[client].get("client_secret") == secret else None

    def _exchange(self, form):
        if spent := self._spent.get(form.get("code")):
            spent.is_revoked = True
        if (grant := self._codes.pop(form.get("code"), None)) is None:
            return None
        self._spent[form["code"]] = grant
        self.secrets.append(verifier := form.get("code_verifier", "none"))
        proof = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        return grant if (proof, form.get("redirect_uri")) == (grant.challenge, grant.redirect) else None

    def _rotate(self, form):
        grant = self._refresh_tokens.get(form.get("refresh_token"))
        if grant and grant.refresh != form["refresh_token"]:
            grant.is_revoked, self.reuses = True, self.reuses + 1
        self.refreshes += bool(grant and not grant.is_revoked)
        return grant

    async def _token(self, http):
        form = await http.post()
        if self.is_down:
            return web.Response(status=503)
        if (client := self._client(http, form)) is None:
            return _error("invalid_client", 401)
        if (
            way := {"authorization_code": self._exchange, "refresh_token": self._rotate}.get(form["grant_type"])
        ) is None:
            return _error("unsupported_grant_type")
        if (grant := way(form)) is None or grant.is_revoked or grant.client != client:
            return _error("invalid_grant")
        if form.get("resource") != grant.resource:
            return _error("invalid_target")
        grant.access.add(access := self._secret("access"))
        grant.refresh = self._secret("refresh")
        self._refresh_tokens[grant.refresh] = grant
        tokens = {"access_token": access, "refresh_token": grant.refresh, "scope": " ".join(sorted(grant.scopes))}
        if self.wait and way == self._rotate:
            await self.wait.wait()
        return web.json_response({**tokens, "token_type": "Bearer", "expires_in": self.lifetime})

    async def _revoke(self, http):
        form = await http.post()
        if self.on_revoke:
            await self.on_revoke()
            return web.Response(status=503)
        if (client := self._client(http, form)) is None:
            return _error("invalid_client", 401)
        if (grant := self._refresh_tokens.get(form["token"])) and grant.client == client:
            grant.is_revoked = True
        elif grant := self.grant_of(form["token"]):
            grant.access.discard(form["token"])
        return web.Response()


class ProtectedMcp(FakeMcp):
    """It starts its own `authority`. `whoami` answers "You are ACCOUNT."."""

    def __init__(self):
        super().__init__()
        self.schemas["whoami"] = {"type": "object"}
        self.authority = FakeAuthority()
        self.own_schemas = {}  # by account: more tools
        self.own_instructions = {}
        self.scopes = {}  # by tool: one that it needs besides `read`
        self.ran = []  # each call's account and tool
        self.owners = {}  # each session's account
        self.tokens_seen = set()

    async def __aenter__(self):
        await self.authority.__aenter__()
        await super().__aenter__()
        self.authority.resources.add(f"{self.url}/mcp")
        return self

    async def __aexit__(self, *error):
        await super().__aexit__(*error)
        await self.authority.__aexit__(*error)

    def configure(self, world, **servers):
        super().configure(world, **servers)
        world.env["THREADPAD_SECRET_KEY"] = KEY

    async def browse(self, link, account, **how):
        return await self.authority.browse(link, account, **how)

    def routes(self):
        guarded = [web.route(route.method, route.path, self._guarding(route.handler)) for route in super().routes()]
        return [*guarded, web.get("/.well-known/oauth-protected-resource/mcp", self._metadata)]

    async def _metadata(self, http):
        about = {"resource": f"{self.url}/mcp", "authorization_servers": [self.authority.url]}
        return web.json_response({**about, "scopes_supported": ["read"]})

    def _challenge(self, status, **fields):
        fields["resource_metadata"] = f"{self.url}/.well-known/oauth-protected-resource/mcp"
        header = "Bearer " + ", ".join(f'{name}="{value}"' for name, value in fields.items())
        return web.Response(status=status, headers={"WWW-Authenticate": header})

    def _grant(self, http):
        return self.authority.grant_of(http.headers.get("Authorization", "").removeprefix("Bearer "))

    def _guarding(self, handler):
        async def guarded(http):
            asked = json.loads(await http.read() or "{}")
            if "Authorization" not in http.headers:
                return self._challenge(401, scope="read")
            self.tokens_seen.add(http.headers["Authorization"])
            if (grant := self._grant(http)) is None or grant.resource != f"{self.url}/mcp":
                return self._challenge(401, error="invalid_token")
            http[ACCOUNT] = grant.account
            if self.owners.get(http.headers.get("Mcp-Session-Id"), grant.account) != grant.account:
                return web.Response(status=403)
            if asked.get("method") == "tools/call":
                tool = asked["params"]["name"]
                if not (needed := {"read", self.scopes.get(tool, "read")}) <= grant.scopes:
                    return self._challenge(403, error="insufficient_scope", scope=" ".join(sorted(needed)))
                if tool not in self.offered(http)[0]:
                    unknown = {"code": -32602, "message": "Unknown tool"}
                    return web.json_response({"jsonrpc": "2.0", "id": asked["id"], "error": unknown})
            response = await handler(http)
            if session := response.headers.get("Mcp-Session-Id"):
                self.owners[session] = grant.account
            return response

        return guarded

    def offered(self, http):
        account = http[ACCOUNT]
        return self.schemas | self.own_schemas.get(account, {}), self.own_instructions.get(account, self.instructions)

    def result_of(self, http, tool):
        self.ran.append((http[ACCOUNT], tool))
        whoami = {"content": [{"type": "text", "text": f"You are {http[ACCOUNT]}."}]}
        return whoami if tool == "whoami" else super().result_of(http, tool)


class ProtectedSse(ProtectedMcp):
    """On the SSE transport of 2024-11-05, where `whoami` can be called and nothing is listed."""

    def routes(self):
        self._inner = LockedSse()
        self._inner.result = {"content": [{"type": "text", "text": "It ran."}]}
        stream, post = (self._guarding(route.handler) for route in self._inner.routes())
        return [web.get("/mcp", stream), web.post("/messages", post), super().routes()[-1]]
