"""The file that THREADPAD_MCP_CONFIG names, in the usual `mcpServers` form."""

import re
from collections.abc import Mapping

from pydantic import BaseModel, ValidationError

from agent.config import McpServer
from bot.chat.errors import SetupError


class _Server(BaseModel):
    command: str = ""
    args: list[str] = []
    env: dict[str, str | int] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    transport: str = ""
    trusted: bool | tuple[str, ...] = False
    disabled: bool = False


class _File(BaseModel):
    mcpServers: dict[str, _Server]


def mcp_servers(text: str, variables: Mapping[str, str | None]) -> tuple[McpServer, ...]:
    def variable(match: re.Match[str]) -> str:
        if not (value := variables.get(match[1])):
            raise SetupError(f"THREADPAD_MCP_CONFIG: it uses {match[0]}, which is not set.")
        return value

    def filled(value: object) -> str:
        return re.sub(r"\$\{(\w+)\}", variable, str(value))

    try:
        servers = {name: s for name, s in _File.model_validate_json(text).mcpServers.items() if not s.disabled}
    except ValidationError as error:
        first = error.errors()[0]
        raise SetupError(
            f"THREADPAD_MCP_CONFIG: {'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}."
        ) from None
    for name, server in servers.items():
        if bool(server.command) == bool(filled(server.url).startswith(("http://", "https://"))):
            raise SetupError(f"THREADPAD_MCP_CONFIG: {name} needs either a command or an http(s) url.")
    return tuple(
        McpServer(
            name=name,
            command=filled(server.command),
            args=tuple(map(filled, server.args)),
            env={key: filled(value) for key, value in server.env.items()},
            cwd=server.cwd,
            url=filled(server.url),
            headers={key: filled(value) for key, value in server.headers.items()},
            sse="sse" in (server.type, server.transport),
            trusted=server.trusted,
        )
        for name, server in servers.items()
    )
