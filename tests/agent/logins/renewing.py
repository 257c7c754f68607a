"""A worker in a process of its own. At a line on stdin, five of its threads need the same login."""

import asyncio
import sys
from pathlib import Path

from agent.config import AgentConfig, McpServer, ModelConfig
from agent.logins.logins import Logins
from bot.store.opening import open_stores


async def main(location, url, key):
    server = McpServer("crm", url=url, login="person")
    async with open_stores(location if "://" in location else Path(location)) as stores:
        oauth = Logins(AgentConfig(ModelConfig("m", "chat"), mcp_servers=(server,), secret_key=key), stores).oauth
        auth = (await oauth.login(server, "U1")).auth
        old = await auth.get_access_token()
        print("ready", flush=True)
        sys.stdin.readline()
        asking = asyncio.gather(*(auth.get_access_token(rejected_token=old) for _ in range(5)))
        print("asking", flush=True)
        print(*set(await asking))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
