"""A result is taken off the wire as it came, and within a limit, on every transport."""

import asyncio
import json
import sys

import pytest
from aiohttp import web

from agent.config import McpServer
from agent.errors import Refused
from agent.tools import mcp_results, mcp_wire
from agent.tools.mcp_pool import Pool
from tests.fakes import mcp_verbatim
from tests.fakes.serving import Server

EXACT = r'{"n":[123456789012345678901234567890,0.12345678901234567890,1.50,1e400,NaN],"s":"\ud800 \\u00e9 %s"}'


class Verbatim(Server):
    def __init__(self, transport):
        self.transport, self._events = transport, asyncio.Queue()

    def routes(self):
        return [web.post("/mcp", self._post), web.get("/sse", self._stream)]

    async def _stream(self, http):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        await response.write(b"event: endpoint\ndata: /mcp\n\n")
        while True:
            await response.write(await self._events.get())

    async def _post(self, http):
        answer = mcp_verbatim.answer(await http.json())
        body = mcp_verbatim.encoded(answer)
        event = b"event: message\r\ndata: %b\r\n\r\n" % body.replace(b"\n", b"\r\ndata: ")
        if answer and self.transport == "sse":
            self._events.put_nowait(event)
        if not answer or self.transport == "sse":
            return web.Response(status=202)
        if self.transport == "events":
            return web.Response(body=event, content_type="text/event-stream")
        response = web.Response(body=body, content_type="application/json")
        response.enable_compression()
        return response


@pytest.fixture(params=["json", "events", "sse", "stdio"])
async def answered(request):
    async def answered(result, **how):
        answer = await pool.call(1, lambda client: client.call_tool("echo", {"result": result, **how}))
        async with mcp_results.opened(answer) as parts:
            return parts

    async with Verbatim(request.param) as fake:
        servers = {
            "stdio": McpServer("team", command=sys.executable, args=(mcp_verbatim.__file__,)),
            "sse": McpServer("team", url=f"{fake.url}/sse", sse=True),
        }
        pool = Pool(servers.get(request.param, McpServer("team", url=f"{fake.url}/mcp")))
        answered.pool = pool
        yield answered
        await pool.close()


async def test_numbers_and_half_characters_arrive_as_they_were_sent(answered):
    for padding, id_last in (("", True), ("x" * 200_000, False)):
        structured = EXACT % f"\\u00e9{padding}"
        content = json.dumps([{"type": "text", "text": "half \udc00"}])
        parts = await answered(f'{{"content":{content},"structuredContent":{structured}}}', id_last=id_last)
        assert parts.structured == EXACT % f"é{padding}"
        assert parts.texts == ["half \\udc00"]
    with pytest.raises(Refused, match=r"not a tool's result. The call has run"):
        await answered('{"content":[7],"structuredContent":{}}')


async def test_a_result_past_the_limit_is_refused_and_the_session_goes_on(answered, monkeypatch):
    monkeypatch.setattr("agent.tools.mcp_wire.MOST_BYTES", 100 << 10)
    for id_last in (False, True):
        with pytest.raises(Refused, match=r"more than the 100.* KB that one result can have. The call has run"):
            await answered(json.dumps({"content": [{"type": "text", "text": "x" * 400_000}]}), id_last=id_last)
        parts = await answered('{"content":[{"type":"text","text":"next"}]}')
        assert (parts.texts, parts.ours) == (["next"], "")


async def test_other_members_and_line_breaks_in_a_message_cost_no_digit(answered):
    structured = '{"n":0.12345678901234567890123}'
    result = f'{{\n"content":[],\n"structuredContent":{structured}}}\n'
    for how in ({}, {"before": '"_meta":{"a":1},'}, {"after": ',"error":null'}, {"after": ',"_meta":{"a":1}'}):
        assert (await asyncio.wait_for(answered(result, id_last=True, **how), 10)).structured == structured
    flat = await answered('{"content":[],"structuredContent":[1.50]}', before='"_meta":{},')
    assert flat.structured == "[1.50]"
    nested = answered('{"content":[],"structuredContent":{}}', id_last=True, after=',"_meta":{"a":{}}')
    assert (await asyncio.wait_for(nested, 10)).structured == "{}"


async def test_a_byte_that_is_no_letter_is_spelled_out_and_costs_no_list(answered):
    assert [tool.description for tool in (await answered.pool.listing()).tools] == ["Cut \\ud83d"]
    for padding in ("", "x" * 60_000):
        parts = await answered(f'{{"content":[{{"type":"text","text":"Zürich{padding}"}}]}}')
        assert parts.texts == [f"Z\\udcfcrich{padding}"]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_events_are_the_same_wherever_the_stream_is_cut(end):
    stream = b': hi\n\nid: 1\ndata: {"id":1,\ndata:"result":{}}\nevent: message\n\ndata: 2\n\n'
    sent = stream.replace(b"\n", end)
    for cut in range(1, len(sent)):
        lines = mcp_wire._Lines({})
        assert lines.add(sent[:cut]) + lines.add(sent[cut:]) == stream.replace(b'\ndata:"', b' "')
