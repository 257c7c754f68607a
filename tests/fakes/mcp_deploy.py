"""An MCP server on stdio with one tool, from the protocol's specification of 2025-06-18.

It is for the tests of approval, which start many servers. `mcp_server.py`, on the SDK, takes seconds to start.
"""

import json
import os
import sys

_ARGUMENTS = {"version": {"type": "string"}, "hang": {"type": "boolean"}, "config": {"type": "string"}}
_SCHEMA = {"type": "object", "properties": _ARGUMENTS, "required": ["version"]}


def deploy(version, hang=False, config=""):
    with open(os.environ["DEPLOY_LOG"], "a") as log:
        log.write(version + config + "\n")
    return None if hang else {"result": {"content": [{"type": "text", "text": f"deployed {version}"}]}}


def answer(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "deploy", "version": "1"}}
        return {"result": {"protocolVersion": "2025-06-18", **about}}
    if method == "tools/list":
        return {"result": {"tools": [{"name": "deploy", "description": "Deploy a version.", "inputSchema": _SCHEMA}]}}
    if method == "tools/call" and params["name"] == "deploy":
        return deploy(**params["arguments"])
    return {"result": {}} if method == "ping" else {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    if pid_file := os.environ.get("DEPLOY_PID"):
        with open(pid_file, "w") as file:
            file.write(str(os.getpid()))
    for asked in map(json.loads, sys.stdin):
        if "id" in asked and (answered := answer(asked["method"], asked.get("params"))):
            print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answered}), flush=True)
