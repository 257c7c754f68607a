"""The reference server through the real bot. Its tool that fetches from outside is never called."""

import asyncio
import contextlib
import json
import tempfile

from tests.fakes.model import call
from tests.fakes.serving import free_port, until
from tests.fakes.world import World

TRANSPORTS = {"stdio": None, "sse": "/sse", "streamableHttp": "/mcp"}
CALLS = (  # each with what its result must hold
    ("echo", {"message": "héllo"}, "Echo: héllo"),
    ("get-sum", {"a": 2, "b": 3}, "is 5"),
    ("get-sum", {"a": "two", "b": 3}, "do not suit"),
    ("get-structured-content", {"location": "Chicago"}, "temperature"),
    ("get-tiny-image", {}, "saved in"),
    ("get-resource-links", {"count": 2}, "demo://resource/dynamic/text/2"),
    ("everything_open_link", {"uri": "demo://resource/dynamic/text/2"}, "Resource 2"),
    ("trigger-long-running-operation", {"duration": 1, "steps": 2}, "completed"),
)


async def _listens(port):
    with contextlib.suppress(OSError):
        (await asyncio.open_connection("127.0.0.1", port))[1].close()
        return True
    return False


@contextlib.asynccontextmanager
async def _served(command, transport, env):
    """Gives its entry in the MCP file."""
    if (path := TRANSPORTS[transport]) is None:
        yield {"command": command[0], "args": [*command[1:], transport]}
        return
    port, nowhere = free_port(), asyncio.subprocess.DEVNULL
    env = {**env, "PORT": str(port)}
    process = await asyncio.create_subprocess_exec(*command, transport, env=env, stdout=nowhere, stderr=nowhere)
    try:
        await until(lambda: _listens(port), 30)
        yield {"url": f"http://127.0.0.1:{port}{path}", "type": "sse" if transport == "sse" else "http"}
    finally:
        process.kill()
        await process.wait()


async def faults_on(transport, command, env):
    faults = []
    with tempfile.TemporaryDirectory() as folder:
        async with _served(command, transport, env) as entry, World(folder) as world:
            file = world.folder / "mcp.json"
            file.write_text(json.dumps({"mcpServers": {"everything": {**entry, "trusted": True}}}))
            await world.spawn(THREADPAD_MCP_CONFIG=str(file))
            thread = await world.alice.starts()
            for tool, arguments, expected in CALLS:
                world.model.will(call(tool, **arguments), "Done.")
                await world.alice.asks(f"try {tool}", thread)
                if expected not in (result := "\n".join(world.model.last.texts("tool")[-1:])):
                    faults.append(f"{tool}: {result[:200]!r}")
    return faults
