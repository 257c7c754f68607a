"""Claude's own API, one call at a time, and its set-up."""

import asyncio

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agent.config import ModelConfig
from agent.errors import Blame, ModelFailed, Overflow, Refused
from agent.model import probe
from agent.model.calls import Outcome, Tokens
from agent.model.client import Model
from agent.model.request import Request, greeting
from bot import settings
from bot.chat.errors import SetupError
from tests.fakes import claude
from tests.fakes.model import Fail, FakeModel, Say
from tests.fakes.serving import until


@pytest.fixture
async def server(monkeypatch):
    monkeypatch.setattr("agent.model.client.FIRST_PAUSE", 0.01)
    async with FakeModel() as server:
        yield server
    assert server.violations == []


def config(server, name=claude.MODEL, key=claude.KEY, api="anthropic"):
    return ModelConfig(name, api, f"{server.url}/v1", key)


async def unheard(call):
    pass


@pytest.mark.parametrize("api", ["anthropic", "chat"])
async def test_the_caller_is_told_of_every_call(server, api):
    calls, texts = [], []
    steps = [Fail(529), Say("Hello."), Say("word " * 20, chunk=5, wait=asyncio.Event(), midway=True)]
    server.summarizer = lambda request: steps.pop(0)

    async def note(call):
        calls.append(call)

    async with Model(config(server, api=api)) as model:
        await model.respond(greeting(), note)
        stopped = asyncio.create_task(model.respond(greeting(), note, texts.append))
        await until(lambda: texts)
        stopped.cancel()
        await asyncio.wait([stopped])
    assert [(call.outcome, call.blame, call.is_billed) for call in calls] == [
        (Outcome.FAILED, Blame.OUTAGE, False),
        (Outcome.ANSWERED, None, True),
        (Outcome.STOPPED, None, True),
    ]
    assert {call.provider for call in calls} == {"openai" if api == "chat" else "anthropic"}
    assert api == "chat" or calls[2].tokens.received > 1


async def test_what_is_sent_includes_what_the_cache_read_and_wrote(server):
    counts = []

    async def note(call):
        counts.append(call.tokens)

    server.summarizer = lambda request: Say("Yes")
    async with Model(config(server)) as model:
        for said in ("one", "two"):
            await model.respond(Request(" word" * 2000, [HumanMessage(said)], cache_key="k"), note)
    assert counts == [Tokens(2001, 0, 2001, 2), Tokens(2001, 2000, 1, 2)]


async def test_thinking_goes_back_only_behind_the_prompt_that_it_followed_and_with_its_own_words(server):
    server.summarizer = lambda request: Say("Yes.", thought="Plums.")
    asked, more = HumanMessage("Well?"), HumanMessage("And?")
    async with Model(config(server)) as model:
        [answer] = (await model.respond(Request("Be brief.", [asked]), unheard)).to_store(turn=1, room=0)
        for request in (
            Request("Be brief.", [asked, answer, more], cache_key="k"),
            Request("Be kind.", [asked, answer, more]),
            Request("Be brief.", [HumanMessage("Edited."), answer, more]),
            Request("Be brief.", [asked, answer.model_copy(update={"content": "No."}), more]),
        ):
            await model.respond(request, unheard)
    assert ["Plums." in request.raw for request in server.summaries[1:]] == [True, False, False, False]


async def test_a_window_may_begin_and_end_with_the_model_and_hold_empty_texts(server):
    made = AIMessage(" ", tool_calls=[{"name": "functions.ls", "args": {}, "id": "a:0"}])
    empty = ToolMessage("", tool_call_id="a:0", status="error")
    window = [made, empty, HumanMessage(""), AIMessage(""), AIMessage("One."), AIMessage("Two.")]
    async with Model(config(server)) as model:
        await model.respond(Request("Be brief.", window, cache_key="k"), unheard)
    assert server.summaries[0].texts("assistant") == ["", "One.", "Two."]


async def test_an_overflow_names_the_window_however_it_is_told(server):
    too_long = {"type": "invalid_request_error", "message": "prompt is too long: 210000 tokens > 200000 maximum"}
    steps = [Fail(400, too_long), Say("A", stop="model_context_window_exceeded")]
    server.summarizer = lambda request: steps.pop(0)
    async with Model(config(server)) as model:
        for size in (200_000, 503):
            with pytest.raises(Overflow) as overflow:
                await model.respond(Request("word", [HumanMessage(" word" * 500)]), unheard)
            assert overflow.value.context_size == size


async def test_the_limits_and_the_end_of_a_model_are_read_from_its_alias_too(server):
    ending = {"lifecycle": "deprecated", "retires_at": "2999-01-01T00:00:00Z"}
    server.claude.models["claude-old-1"] = {"max_input_tokens": 50_000, "max_tokens": 8192, **ending}
    server.claude.aliases["claude-old"] = "claude-old-1"
    async with Model(config(server, "claude-old")) as model:
        await model.respond(greeting(), unheard)
        assert await model.advertised_context_size() == 50_000
    assert server.summaries[0].sent["max_tokens"] == 8192
    assert "shuts down on 2999-01-01" in await probe.model_is_offered(config(server, "claude-old"))
    with pytest.raises(Refused, match=f"such as: {claude.MODEL}"):
        await probe.model_is_offered(config(server, "gpt-6.1-terra"))
    with pytest.raises(Refused, match="Check ANTHROPIC_API_KEY"):
        await probe.model_is_offered(config(server, key="wrong"))


async def test_ollama_is_not_asked_over_an_api_on_which_it_may_cut_the_prompt(server):
    server.claude.models = {"smol:latest": {"owned_by": "library"}}
    async with Model(config(server, "smol:latest")) as model:
        with pytest.raises(ModelFailed, match="set OPENAI_BASE_URL"):
            await model.respond(greeting(), unheard)


def test_each_key_goes_only_to_its_own_provider():
    both = {"OPENAI_API_KEY": "sk-openais", "ANTHROPIC_API_KEY": claude.KEY, "THREADPAD_EMBEDDING_MODEL": "small"}
    chosen = {**both, "THREADPAD_MODEL_API": "anthropic"}
    assert settings.parse(both).model.api_key == "sk-openais"
    assert settings.parse(chosen).model.api_key == claude.KEY
    assert settings.parse(chosen).embedding.api_key == "sk-openais"
    assert not settings.parse({**chosen, "ANTHROPIC_API_KEY": ""}).has_model
    with pytest.raises(SetupError, match="Anthropic has no embeddings"):
        settings.parse({**chosen, "OPENAI_API_KEY": ""})


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setattr("agent.model.client.find_spec", lambda name: None)
    with pytest.raises(Refused, match="needs the anthropic extra"):
        Model(ModelConfig(claude.MODEL, "anthropic"))


@pytest.mark.only_on("sqlite")
async def test_init_takes_an_anthropic_key_and_doctor_tries_it(idle):
    unset = dict.fromkeys(["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "OPENAI_BASE_URL"], "")
    ran = await idle.cli("init", stdin=f"{claude.KEY}\n", **unset)
    assert "Embedding model" not in ran.out
    assert f"THREADPAD_MODEL_API=anthropic\nANTHROPIC_API_KEY={claude.KEY}\n" in (idle.folder / ".env").read_text()
    idle.model.will(Say(calls=[("ls", {})]), "None.")
    ran = await idle.cli("doctor", ANTHROPIC_BASE_URL=idle.model.url, **unset)
    assert f"ok    Model: {claude.MODEL}\nok    Tool call: works over the anthropic API" in ran.out
