"""An answer that arrives faster than it can be read."""

import asyncio
import collections

import pytest
from langchain_core.messages import HumanMessage

from agent.config import ModelConfig
from agent.model.client import Model
from agent.model.request import Request
from tests.fakes.model import FakeModel, Say


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_other_work_goes_on_during_a_burst_of_pieces(api):
    rounds, pieces = 0, collections.Counter()

    async def other_work():
        nonlocal rounds
        while True:
            rounds += 1
            await asyncio.sleep(0)

    async with FakeModel() as server, Model(ModelConfig("fake", api, f"{server.url}/v1", "key")) as model:
        server.summarizer = lambda request: Say("word " * 400, chunk=1)
        task = asyncio.create_task(other_work())
        response = await model.respond(
            Request("Be brief.", [HumanMessage("Write.")]),
            on_call=lambda call: asyncio.sleep(0),
            on_text=lambda text: pieces.update([rounds]),
        )
        task.cancel()
    assert response.heard.text.split() == ["word"] * 400
    assert pieces.total() == 2000 and max(pieces.values()) <= 20
