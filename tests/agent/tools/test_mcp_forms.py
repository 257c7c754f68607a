"""A server's forms, which are accepted only with their defaults and on the operator's word."""

import json

import pytest
from aiohttp import web
from mcp.types import ElicitRequestFormParams, ElicitRequestURLParams

from agent.tools.mcp_forms import MOST_FORMS, Forms
from agent.tools.mcp_results import read
from agent.tools.mcp_session import Session
from bot.settings.mcp_config import mcp_servers
from tests.fakes.mcp_http import FakeMcp
from tests.fakes.serving import until

SIZE, NAME = {"type": "integer", "default": 0}, {"type": "string"}


def form(required=(), **fields):
    schema = {"type": "object", "properties": fields, "required": [*required]}
    return ElicitRequestFormParams(message="How many rows?", requested_schema=schema)


class Asking(FakeMcp):
    """It sends a form on its stream, and holds the call until the answer has come."""

    capabilities = answer = None

    async def _post(self, http):
        asked = await http.json()
        if "method" not in asked:
            self.answer = asked
            return web.Response(status=202)
        if asked["method"] == "initialize":
            self.capabilities = asked["params"]["capabilities"]
        if asked["method"] == "tools/call":
            params = form(["size"], size=SIZE, name=NAME).model_dump(by_alias=True, exclude_none=True)
            (stream,) = await until(lambda: self.streams)
            stream.put_nowait({"jsonrpc": "2.0", "id": "f", "method": "elicitation/create", "params": params})
            await until(lambda: self.answer)
        return await super()._post(http)


async def called(fake, **fields):
    (server,) = mcp_servers(json.dumps({"mcpServers": {"team": {"url": f"{fake.url}/mcp", **fields}}}), {})
    session = Session(server, lambda: None, None)
    try:
        return (await read(await session.call(lambda client: client.call_tool("count", {})), None))[0]
    finally:
        await session.close()


async def test_a_trusted_server_is_offered_no_forms():
    async with Asking() as fake:
        await called(fake, trusted=True)
    assert "elicitation" not in fake.capabilities
    assert "error" in fake.answer


async def test_on_the_operators_word_a_form_gets_its_defaults_and_the_model_is_told():
    async with Asking() as fake:
        text = await called(fake, acceptFormDefaults=True)
    assert fake.capabilities["elicitation"] == {"form": {}}
    assert fake.answer["result"] == {"action": "accept", "content": {"size": 0}}
    assert "accepted with its defaults" in text
    assert 'How many rows?\n{"size": 0}' in text


@pytest.mark.parametrize(
    "asked",
    [
        form(["size", "name"], size=SIZE, name=NAME),
        form(),
        form(name=NAME),
        form(size={"default": {"not": "a value"}}),
        ElicitRequestURLParams(message="Pay here", url="https://pay.example", elicitation_id="1"),
    ],
)
async def test_any_other_form_is_declined(asked):
    with (forms := Forms()).during_a_call() as told:
        assert (await forms.answer(None, asked)).action == "decline"
    assert "declined" in told[0]


async def test_no_form_is_accepted_that_the_model_would_not_hear_of():
    forms, sound = Forms(), form(size=SIZE)
    assert (await forms.answer(None, sound)).action == "decline"
    with forms.during_a_call() as told:
        actions = [(await forms.answer(None, sound)).action for _ in range(20)]
    assert actions.count("accept") == sum("accepted" in one for one in told) == MOST_FORMS
