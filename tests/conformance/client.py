"""What the suite runs, with a server's address: the bot's own settings, logins and tools, and a played browser."""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp

from agent.config import AgentConfig, ModelConfig
from agent.errors import Refused
from agent.events import Grants, Use
from agent.logins.logins import Logins
from agent.text.callbacks import callbacks_in
from agent.tools.mcp import open_servers
from agent.tools.spec import NotLoggedIn
from agent.tools.toolbox import Toolbox
from bot.settings.mcp_config import mcp_servers
from bot.store.opening import open_stores
from tests.fakes.oauth import KEY

GRANTS = Grants({"suite": Use.TRUSTED}, person="U1")
MOST_LOGINS = 10  # more than any scenario allows, so that it is the client that must give up


def entry(url):
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    if not (scenario := os.environ["MCP_CONFORMANCE_SCENARIO"]).startswith("auth/"):
        return {"url": url, "acceptFormDefaults": scenario.startswith("elicitation")}
    oauth = {name: given[name] for name in ("client_id", "client_secret") if name in given}
    return {"url": url, "login": "person", "oauth": oauth}


async def log_in(logins):
    link = await logins.start("suite", GRANTS.person)
    assert urlsplit(link).hostname in ("localhost", "127.0.0.1")
    async with aiohttp.ClientSession() as http, http.get(link, allow_redirects=False) as page:
        if "Location" not in page.headers:
            raise Refused(f"The login's page answered HTTP {page.status}.")
        (address,) = callbacks_in(page.headers["Location"])
    await logins.finish(address, GRANTS.person)


async def call_each(toolbox):
    """Returns whether a login is needed first."""
    specs = toolbox.specs
    if personal := toolbox.personal.get("suite"):
        if await personal.question_for(GRANTS.person):
            return True
        specs = (await personal.of(GRANTS.person)).specs
    try:
        for spec in [spec for spec in specs.values() if spec.remote]:
            await spec.remote.send(1, GRANTS, {"a": 2, "b": 3} if spec.name == "add_numbers" else {})
    except NotLoggedIn:
        return True
    return False


async def main(url):
    servers = mcp_servers(json.dumps({"mcpServers": {"suite": entry(url)}}), {})
    with tempfile.TemporaryDirectory() as folder:
        async with open_stores(Path(folder, "suite.db")) as stores:
            config = AgentConfig(ModelConfig("none", "chat"), mcp_servers=servers, secret_key=KEY)
            toolbox, logins = Toolbox(), Logins(config, stores)
            async with open_servers(servers, toolbox, stores.facts, logins):
                for _ in range(MOST_LOGINS):
                    if not await call_each(toolbox):
                        return
                    await log_in(logins)


if __name__ == "__main__":
    try:
        asyncio.run(main(sys.argv[-1]))
    except Refused as refusal:
        sys.exit(f"Refused: {refusal}")
