"""Logging in, and what is kept of it."""

import asyncio
import shutil
import sys
from asyncio.subprocess import PIPE

import pytest

from agent.config import AgentConfig, McpServer, ModelConfig, OAuthClient
from agent.db import fence
from agent.errors import Refused
from agent.logins.logins import Disconnected, Logins
from agent.store import logins as rows
from agent.store import traces
from agent.text.callbacks import callbacks_in
from agent.tools.mcp_pool import Pool
from agent.tools.spec import NotLoggedIn
from bot.cli import transfer
from bot.store.opening import open_stores
from tests.fakes.oauth import KEY, ProtectedMcp, ProtectedSse
from tests.fakes.serving import until
from tests.fakes.world import ROOT

on_both = pytest.mark.only_on("sqlite", "postgres")


@pytest.fixture
async def crm():
    async with ProtectedMcp() as fake:
        yield fake


def logins_to(crm, stores, key=KEY, **fields):
    server = McpServer("crm", **{"url": f"{crm.url}/mcp", "login": "person", **fields})
    return Logins(AgentConfig(ModelConfig("m", "chat"), mcp_servers=(server,), secret_key=key), stores)


async def begun(crm, logins, person="U1", account="ann", **how):
    (address,) = callbacks_in(await crm.browse(await logins.start("crm", person), account, **how))
    return address


async def connected(crm, stores, **fields):
    logins = logins_to(crm, stores, **fields)
    await logins.finish(await begun(crm, logins), "U1")
    return logins


async def auth_of(crm, logins):
    return (await logins.oauth.login(McpServer("crm", url=f"{crm.url}/mcp"), "U1")).auth


@on_both
async def test_a_login_is_finished_by_any_worker_and_goes_with_a_disconnect(crm, stores):
    one, other = logins_to(crm, stores), logins_to(crm, stores)
    address = other.unseal(one.seal(await begun(crm, one)))
    assert await other.finish(address, "U1") == "crm"
    assert await one.finish(address, "U1") == "crm"  # as after a crash
    assert [await one.connected("U1"), await one.connected("U2")] == [["crm"], []]
    assert await one.people() == ["U1"]
    assert await one.disconnect("crm", "U1") == Disconnected(had_a_login=True, is_revoked=True)
    assert crm.authority.accounts == set()
    assert await one.people() == []
    with pytest.raises(Refused, match="no login that is still open"):
        await one.finish(address, "U1")


async def test_an_address_is_void_once_another_has_it(crm, stores):
    logins = logins_to(crm, stores)
    seen, taken = await begun(crm, logins), await begun(crm, logins)
    assert await logins.void(seen)
    with pytest.raises(Refused, match="only for the person who asked"):
        await logins.finish(taken, "U2")
    for address in (seen, taken):
        with pytest.raises(Refused, match="no login that is still open"):
            await logins.finish(address, "U1")
    assert crm.authority.accounts == set()


async def test_a_failure_names_its_cause(crm, stores):
    logins = logins_to(crm, stores)
    with pytest.raises(Refused, match="Access was not granted"):
        await logins.finish(await begun(crm, logins, agrees=False), "U1")
    with pytest.raises(Refused, match="not whole"):
        await logins.finish((await begun(crm, logins)).partition("&iss=")[0], "U1")
    with pytest.raises(Refused, match="no server crm with a shared login"):
        await logins.start("crm", "")


async def test_an_abandoned_login_is_cleared_away(crm, stores, clock):
    logins = await connected(crm, stores)
    await logins.start("crm", "U2")
    clock.move(minutes=61)
    await rows.drop_stale(stores.database)
    assert await stores.database.rows("SELECT kind, person FROM logins") == [{"kind": "tokens", "person": "U1"}]


async def test_no_secret_is_on_the_disk_and_a_disconnect_leaves_no_bytes(crm, stores, location):
    def on_disk():
        return b"".join(file.read_bytes() for file in location.parent.glob("stores.db*"))

    logins = await connected(crm, stores)
    (row,) = await stores.database.rows("SELECT sealed FROM logins WHERE kind = 'tokens'")
    assert row["sealed"][:40] in on_disk()
    assert [secret for secret in crm.authority.secrets if secret.encode() in on_disk()] == []
    await logins.forget("U1")
    await traces.scrub(stores.database)
    assert row["sealed"][:40] not in on_disk()


async def test_a_login_opens_only_in_its_own_row_with_its_own_key_and_url(crm, stores):
    logins = await connected(crm, stores)
    await logins.finish(await begun(crm, logins, "U2", "ben"), "U2")
    anns = "SELECT sealed FROM logins WHERE kind = 'tokens' AND person = 'U1'"
    await stores.database.write(f"UPDATE logins SET sealed = ({anns}) WHERE person = 'U2'")
    assert await logins.connected("U2") == []
    assert await logins_to(crm, stores, url=f"{crm.url}/moved").connected("U1") == []
    assert await logins_to(crm, stores, key=KEY[::-1]).connected("U1") == []
    assert await (await connected(crm, stores, key=KEY[::-1])).connected("U1") == ["crm"]


@on_both
async def test_two_processes_refresh_a_login_once(crm, stores, location, monkeypatch):
    auth = await auth_of(crm, await connected(crm, stores))
    old = await auth.get_access_token()
    command = (sys.executable, "-m", "tests.agent.logins.renewing", str(location), f"{crm.url}/mcp", KEY)
    other = await asyncio.create_subprocess_exec(*command, cwd=ROOT, stdin=PIPE, stdout=PIPE)
    assert await other.stdout.readline() == b"ready\n"
    crm.authority.expire()
    crm.authority.wait = asyncio.Event()
    other.stdin.write(b"go\n")
    await until(lambda: crm.authority.refreshes)  # and its answer is held
    ours = asyncio.gather(*(auth.get_access_token(rejected_token=old) for _ in range(5)))
    looks, get = [], rows.LoginRows.get
    monkeypatch.setattr(rows.LoginRows, "get", lambda *given: looks.append(1) or get(*given))
    await until(lambda: len(looks) > 12 or crm.authority.reuses)  # each has looked twice, and one is waiting
    crm.authority.wait.set()
    (token,) = {(await other.communicate())[0].decode().strip(), *await ours}
    assert (crm.authority.refreshes, crm.authority.reuses) == (1, 0)
    assert crm.authority.grant_of(token).account == "ann"


@on_both
async def test_a_turn_that_is_stopped_and_loses_its_claim_still_saves_the_rotated_token(crm, stores):
    async def claim():
        async with stores.database.transaction("a") as tx:
            return await fence.raise_epoch(tx, "a", "agent")

    async def turn():
        fence.held.set(await claim())
        await auth.refresh()

    auth = await auth_of(crm, await connected(crm, stores))
    crm.authority.wait = asyncio.Event()
    running = asyncio.create_task(turn())
    await until(lambda: crm.authority.refreshes)
    await claim()
    running.cancel()
    crm.authority.wait.set()
    await asyncio.wait([running])
    await auth.refresh()
    assert (crm.authority.refreshes, crm.authority.reuses) == (2, 0)


async def test_a_registered_app_is_asked_for_and_its_secret_goes_only_to_its_first_issuer(crm, stores):
    crm.authority.registers = False
    with pytest.raises(Refused, match=r"register an app at .* oauth\.clientId") as refusal:
        await logins_to(crm, stores).start("crm", "U1")
    (redirect,) = [word for word in str(refusal.value).split() if "/threadpad-login/" in word]
    crm.authority.clients["app"] = {"client_secret": "hush", "redirect_uris": [redirect]}
    app = OAuthClient("app", "hush", scopes=("read", "write"))
    await connected(crm, stores, oauth=app)
    await (await auth_of(crm, logins_to(crm, stores, oauth=app))).refresh()
    assert crm.authority.grants[0].scopes == {"read", "write"}
    async with ProtectedMcp() as other:
        own, crm.authority = crm.authority, other.authority
        with pytest.raises(Refused, match=r"oauth\.issuer"):
            await logins_to(crm, stores, oauth=app).start("crm", "U2")
        crm.authority = own


async def test_over_sse_a_login_is_refreshed_and_a_dead_one_is_asked_for(stores):
    async def whoami():
        return (await pool.call(1, lambda client: client.call_tool("whoami", {}), "U1")).content

    async with ProtectedSse() as crm:
        server = McpServer("crm", url=f"{crm.url}/mcp", sse=True, login="person")
        pool = Pool(server, (await connected(crm, stores)).oauth)
        await whoami()
        crm.authority.expire()
        assert [part.text for part in await whoami()] == ["It ran."]
        crm.authority.revoke("ann")
        with pytest.raises(NotLoggedIn):
            await whoami()
        await pool.close()


async def test_no_copy_brings_a_login_back(crm, tmp_path):
    async def is_connected(name):
        async with open_stores(tmp_path / name) as stores:
            return await logins_to(crm, stores).connected("U1") == ["crm"]

    async with open_stores(tmp_path / "live.db") as stores:
        await connected(crm, stores)
    await transfer.backup(tmp_path / "live.db", tmp_path / "backup.db")
    shutil.copy(tmp_path / "live.db", tmp_path / "by-hand.db")
    assert [await is_connected(name) for name in ("live.db", "backup.db", "by-hand.db")] == [True, False, False]
    async with open_stores(tmp_path / "live.db") as stores:
        await transfer.restored(stores)
    assert not await is_connected("live.db")


@on_both
@pytest.mark.parametrize("how", ["by another tool", "by a backup"])
async def test_a_copy_keeps_no_token_and_says_why_a_login_is_needed(crm, stores, clock, how):
    async def why():
        await rows.drop_stale(stores.database)
        return await logins.oauth.why_lost(McpServer("crm", url=f"{crm.url}/mcp"), "U1")

    logins = await connected(crm, stores)
    if how == "by a backup":
        await rows.void_all(stores.database)
    else:
        await stores.database.write("UPDATE logins SET home = 'another'")
    assert "restored or copied" in await why()
    assert [bytes(row["sealed"]) for row in await stores.database.rows("SELECT sealed FROM logins")] == [b""]
    clock.move(days=31)
    assert await why() == ""


async def test_a_changed_url_is_given_as_the_reason(crm, stores):
    moved = McpServer("crm", url=f"{crm.url}/moved")
    assert "address has changed" in await (await connected(crm, stores)).oauth.why_lost(moved, "U1")


async def test_a_disconnect_revokes_the_logins_that_were_replaced_too(crm, stores):
    logins = await connected(crm, stores)
    for account in ("annie", "anna"):
        await logins.finish(address := await begun(crm, logins, account=account), "U1")
        await logins.finish(address, "U1")
    assert await logins.disconnect("crm", "U1") == Disconnected(had_a_login=True, is_revoked=True)
    assert crm.authority.accounts == set()
    assert await logins.people() == []


async def test_the_teams_new_account_ends_the_old_sessions_and_list(crm, stores):
    logins = logins_to(crm, stores, login="shared")
    pool = Pool(McpServer("crm", url=f"{crm.url}/mcp", login="shared"), logins.oauth)
    for account in ("robot", "android"):
        await logins.finish(await begun(crm, logins, "", account), "")
        await pool.call(1, lambda client: client.call_tool("whoami", {}))
    try:
        assert pool.has_changed.is_set()
        assert len(pool._held) == 1
    finally:
        await pool.close()


async def test_the_move_to_postgres_keeps_a_login(crm, tmp_path, empty_postgres):
    async with open_stores(tmp_path / "live.db") as stores:
        await connected(crm, stores)
    await transfer.migrate(tmp_path / "live.db", empty_postgres)
    async with open_stores(empty_postgres) as stores:
        assert await logins_to(crm, stores).connected("U1") == ["crm"]


async def test_a_disconnect_that_is_cut_off_before_the_revocation_can_be_finished(crm, stores):
    logins = await connected(crm, stores)
    await logins.finish(await begun(crm, logins, account="annie"), "U1")

    async def crash():
        first.cancel()

    crm.authority.on_revoke = crash
    await asyncio.wait([first := asyncio.create_task(logins._disconnect("crm", "U1"))])
    crm.authority.on_revoke, later = None, logins_to(crm, stores)
    assert await later.connected("U1") == []
    assert await later.people() == ["U1"]  # so the sweep finds one who has left
    assert await later.disconnect("crm", "U1") == Disconnected(had_a_login=True, is_revoked=True)
    assert crm.authority.accounts == set()
    assert await later.people() == []
