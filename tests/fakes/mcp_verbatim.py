"""An MCP server whose result is, byte for byte, the call's argument `result`. As a script it speaks stdio."""

import json
import sys

_ABOUT = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "v", "version": "1"}}


def encoded(reply):
    """As a program on Windows may write it."""
    return reply.encode("cp1252")


def answer(asked):
    if "id" not in asked:
        return ""
    arguments = (asked.get("params") or {}).get("arguments", {})
    results = {"initialize": json.dumps(_ABOUT), "ping": "{}", "tools/call": arguments.get("result")}
    results["tools/list"] = json.dumps({"tools": [{"name": "echo", "description": "Cut \ud83d", "inputSchema": {}}]})
    result = results.get(asked["method"])
    body = f'"result":{result}' if result else '"error":{"code":-32601,"message":"Method not found"}'
    head = f'"jsonrpc":"2.0","id":{json.dumps(asked["id"])}'
    members = [body, head] if arguments.get("id_last") else [head, body]  # as the TypeScript SDK has it
    return "{" + arguments.get("before", "") + ",".join(members) + arguments.get("after", "") + "}"


if __name__ == "__main__":
    for line in sys.stdin:
        if reply := answer(json.loads(line)):
            sys.stdout.buffer.write(b"a log \xff\n" + encoded(reply.replace("\n", "")) + b"\r\n")
            sys.stdout.flush()
