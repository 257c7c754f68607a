"""Logging in, and what is kept of it."""

import pytest

from agent.config import AgentConfig, McpServer, ModelConfig
from agent.errors import Refused
from agent.logins.logins import Disconnected, Logins
from agent.text.callbacks import callbacks_in
from tests.fakes.oauth import KEY, ProtectedMcp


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
