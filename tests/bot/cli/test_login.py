"""The operator's side of logins: the settings, `threadpad login`, `doctor` and `init`."""

import asyncio
import json
import os
import re

import aiohttp
import pytest

from agent.config import OAuthClient
from bot import settings
from bot.chat.errors import SetupError
from bot.cli import doctor, init, login
from bot.settings.mcp_config import mcp_servers
from bot.store.opening import open_stores
from tests.fakes.model import call
from tests.fakes.oauth import ProtectedMcp
from tests.fakes.serving import free_port, until

URL = "https://crm.example/mcp"
MUST_RUN = "The operator must run `threadpad login crm`"


def parsed(**fields):
    return mcp_servers(json.dumps({"mcpServers": {"crm": {"url": URL, **fields}}}), {"SECRET": "hush"})[0]


@pytest.fixture
async def crm(idle, monkeypatch):
    monkeypatch.setattr("agent.tools.mcp.LOOK_SECONDS", 0.02)
    monkeypatch.setattr("agent.tools.mcp.PAUSE_SECONDS", 0.01)
    async with ProtectedMcp() as fake:
        fake.configure(idle, crm={"login": "shared", "trusted": True, "oauth": {"callbackPort": free_port()}})
        yield fake
        await idle.stop()


@pytest.fixture
def log_in(idle, crm, capsys, monkeypatch):
    async def run(account, *, pastes):
        reading, writing = os.pipe()
        with open(reading) as stdin, open(writing, "w") as typing:
            monkeypatch.setattr("sys.stdin", stdin)
            async with open_stores(idle.database) as stores:
                running = asyncio.create_task(login.login(settings.parse(idle.env), stores, "crm"))
                link = await until(lambda: re.search(r"\S+/authorize\S+", capsys.readouterr().out))
                address = await crm.browse(link[0], account)
                if pastes:
                    print("what?", address, sep="\n", file=typing, flush=True)
                else:
                    async with aiohttp.ClientSession() as http, http.get(address) as page:
                        assert page.status == 200
                await running

    return run


async def test_the_running_bot_picks_up_the_teams_login_and_says_when_it_needs_one(idle, crm, log_in):
    async def status():
        return (await idle.alice.asks("!status", thread)).replace("\\", "")

    async def tries(tool):
        idle.model.will(call(tool), "Done.")
        return (await idle.alice.asks("try", thread)).replace("\\", "")

    async def is_offered():
        await idle.alice.asks("hello", thread)
        return "whoami" in idle.model.last.tools

    await idle.start()
    thread = await idle.alice.starts()
    assert "threadpad login crm" in await status()
    assert "threadpad login crm" in await tries("connect_crm")
    await log_in("robot", pastes=True)
    await until(is_offered)
    crm.authority.expire()
    await tries("whoami")
    assert "threadpad login" not in await status()

    crm.authority.revoke("robot")
    assert "threadpad login crm" in await tries("whoami")
    assert f"{MUST_RUN}. The call did not run." in idle.model.last.results[0]
    assert "threadpad login crm" in await status()
    await log_in("android", pastes=False)
    await tries("whoami")
    assert crm.ran == [("robot", "whoami"), ("android", "whoami")]
    assert [secret for secret in crm.authority.secrets if idle.tables_holding(secret)] == []


async def test_doctor_says_what_each_server_needs(idle, crm, log_in, capsys, monkeypatch):
    async def lines():
        await doctor.doctor(settings.parse(idle.env), None)
        return capsys.readouterr().out

    checks = doctor._checks
    monkeypatch.setattr(doctor, "_checks", lambda *given: (c for c in checks(*given) if "MCP" in c[0]))
    assert MUST_RUN in await lines()
    await log_in("robot", pastes=True)
    crm.configure(idle, crm={"login": "shared"}, own={"login": "person"}, bare={})
    said = await lines()
    assert "ok    MCP server crm: HTTP, answered, 2 tools" in said
    assert "ok    MCP server own: HTTP, each person connects their own account" in said
    assert 'It offers OAuth, so the operator can set "login"' in said
    crm.authority.registers = False
    assert re.search(
        r"FAIL  MCP server own: .* redirect address http://127.0.0.1:47823/threadpad-login/", await lines()
    )
    idle.env["THREADPAD_SECRET_KEY"] = idle.env["THREADPAD_SECRET_KEY"][::-1]
    assert "THREADPAD_SECRET_KEY has changed" in await lines()


@pytest.mark.parametrize("key", ["", "hunter2", "ab" * 32])
def test_a_missing_or_weak_key_stops_the_start(tmp_path, key):
    (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"crm": {"url": URL, "login": "person"}}}))
    with pytest.raises(SetupError, match=r"THREADPAD_SECRET_KEY is .* `threadpad init` makes one"):
        settings.parse({"THREADPAD_MCP_CONFIG": str(file), "THREADPAD_SECRET_KEY": key}).agent()


def test_init_makes_a_key_and_never_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    init._make_a_secret_key()
    made = settings.load().threadpad_secret_key
    init._make_a_secret_key()
    assert len(made) == 64
    assert settings.load().threadpad_secret_key == made


@pytest.mark.parametrize(
    "fields",
    [
        {"oauth": {"enabled": True, "clientId": "app", "clientSecret": "${SECRET}", "scopes": ["read", "write"]}},
        {"oauth": {"client_id": "app", "client_secret": "hush", "scope": "read write"}},
        {"auth": {"CLIENT_ID": "app", "CLIENT_SECRET": "${env:SECRET}", "scopes": ["read", "write"]}},
    ],
)
def test_a_registered_app_is_written_as_in_other_clients(fields):
    assert parsed(login="person", **fields).oauth == OAuthClient("app", "hush", scopes=("read", "write"))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"login": "me"}, "'shared' or 'person'"),
        ({"oauth": {}}, "whose login"),
        ({"login": "shared", "url": "http://crm.example/mcp"}, "https://"),
        ({"login": "shared", "url": "", "command": "crm"}, "needs a url"),
        ({"login": "shared", "headers": {"authorization": "Bearer x"}}, "Keep one"),
        ({"login": "shared", "oauth": {"clientSecret": "hush"}}, "needs the clientId"),
        ({"login": "shared", "oauth": {"clientIdd": "app"}}, 'nearest is "clientId"'),
        ({"login": "shared", "oauth": {"clientId": "app", "redirectUri": "https://a.example/cb"}}, "/threadpad-login"),
    ],
)
def test_a_login_that_cannot_work_stops_the_start(fields, words):
    with pytest.raises(SetupError, match=words):
        parsed(**fields)
