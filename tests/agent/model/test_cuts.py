"""A low count of a prompt's tokens does not stop a server that reads all of it."""

import asyncio

import pytest
from langchain_core.messages import HumanMessage

from agent.config import ModelConfig
from agent.model.client import Model
from agent.model.request import Request
from tests.fakes.model import Fail, FakeModel

PROMPT = Request("Be brief.", [HumanMessage("The harbour opens at dawn. " * 1000)])
TOO_LONG = Fail(400, {"message": "This model's maximum context length is 6000 tokens."})


class Counting(FakeModel):
    def _usage(self, step, request):
        return self.count(request), 1


def is_ours(request):
    return "harbour" in request.text


@pytest.mark.parametrize(
    ("count", "to_the_test", "tests"),
    [
        pytest.param(lambda request: request.tokens, "?", 0, id="all of it"),
        pytest.param(lambda request: 0, "?", 0, id="nothing"),
        pytest.param(lambda request: 3, "?", 0, id="what follows a cache mark"),
        pytest.param(lambda request: 1500 if is_ours(request) else request.tokens, "?", 1, id="what was not cached"),
        pytest.param(lambda request: 1500, lambda request: request.asked[:40], 1, id="always the same"),
        pytest.param(lambda request: 1500, "", 2, id="and the test's answer is empty"),
        pytest.param(lambda request: 1500, TOO_LONG, 1, id="and it refuses what does not fit"),
        pytest.param(lambda request: 1500, Fail(402), 2, id="and is out of quota, which is no pass"),
    ],
)
async def test_a_server_that_counts(count, to_the_test, tests):
    calls = []

    async def note(call):
        calls.append(call)

    def answer(request):
        return "Whole." if is_ours(request) else to_the_test(request) if callable(to_the_test) else to_the_test

    async with Counting() as server, Model(ModelConfig("any", "chat", f"{server.url}/v1")) as model:
        server.count, server.summarizer = count, answer
        for _ in range(2):
            assert (await model.respond(PROMPT, note)).heard.text == "Whole."
    assert len(calls) == 2 + tests


async def test_padding_raises_no_doubt():
    report = "".join(f"{'harbour':<120}{number}\n" for number in range(400))
    async with FakeModel() as server, Model(ModelConfig("any", "chat", f"{server.url}/v1")) as model:
        await model.respond(Request("Be brief.", [HumanMessage(report)]), lambda call: asyncio.sleep(0))
    assert len([*server.requests, *server.summaries]) == 1


@pytest.mark.only_on("sqlite")
async def test_the_test_is_no_step_of_the_turn(world):
    counted = world.model._usage
    world.model._usage = lambda step, request: (1500, 1) if request.tools else counted(step, request)
    thread = await world.alice.starts()
    assert ", 1 call, 1,501 tokens." in await world.alice.asks("!why", thread)
    assert world.sql("SELECT SUM(calls), SUM(turn_calls) FROM usage") == [(2, 1)]
