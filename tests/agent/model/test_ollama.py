"""Ollama cuts a long prompt without saying so. Nothing is cut here, or else the cause is named."""

import asyncio
import base64
import json
import re

import pytest

from agent.config import ModelConfig
from agent.middleware import outages
from agent.model import probe, silence
from agent.model.ollama import is_ollamas
from tests.fakes import documents
from tests.fakes.model import Say, call, read, write
from tests.fakes.ollama import FakeOllama
from tests.fakes.serving import until

pytestmark = pytest.mark.only_on("sqlite")

PROSE = "The harbour opens at dawn, and the boats go out one by one. "
KOREAN = "항구는새벽에열리고배들은하나씩바다로나간다"


@pytest.fixture
async def ollama(idle):
    async with FakeOllama() as idle.model:
        idle.env |= {"OPENAI_BASE_URL": f"{idle.model.url}/v1", "THREADPAD_MODEL": "smol"}
        yield idle.model


async def fills(world, thread, turns=6, text=PROSE * 25):
    for number in range(turns):
        assert (await world.alice.asks(f"{number} {text}", thread)).startswith(f"You said: {number} ")


@pytest.mark.parametrize(
    "env",
    [
        {},
        {"THREADPAD_MODEL": "Smol:latest", "THREADPAD_CONTEXT_TOKENS": "32000", "THREADPAD_MODEL_API": "responses"},
    ],
)
async def test_the_main_job_stays_within_the_window(idle, ollama, env):
    world = await idle.start(**env)
    ollama.will(write("plan.md", "We sail on Friday."), "Saved.")
    thread = await world.alice.starts("save the plan")
    await fills(world, thread)
    ollama.will(read("plan.md"), lambda request: request.results[0])
    assert "We sail on Friday." in await world.alice.asks("read it back", thread)
    assert ollama.cuts == []
    assert ollama.refused == []
    assert ollama.summaries


async def test_a_subagent_stays_within_it(idle, ollama):
    world = await idle.start()
    writes = [write(f"{number}.md", PROSE * 25) for number in range(6)]
    ollama.will(call("task", description="write"), *writes, "Written.", "Done.")
    assert (await world.alice.starts()).replies == ["Done."]
    assert ollama.cuts == []


@pytest.mark.parametrize(("name", "value"), [("loaded", "its-parent:latest"), ("keeps_alive", False)])
async def test_the_window_is_learned_though_the_model_is_not_shown_as_loaded(idle, ollama, name, value):
    setattr(ollama, name, value)
    world = await idle.start()
    assert "of 3,414 tokens" in await world.alice.asks("!status", await world.alice.starts())


async def test_ollama_comes_up_while_a_turn_waits_for_it(idle, ollama, monkeypatch):
    monkeypatch.setattr(outages, "QUIET_SECONDS", 0)
    monkeypatch.setattr(outages, "LONGEST_PAUSE", 0.1)
    ollama.is_down = True
    world = await idle.start()
    thread = await world.alice.mentions(f"first {PROSE * 200}")
    await until(lambda: "Waiting for the model" in str(thread.posts))
    ollama.restart(4096)
    assert (await thread.answer()).startswith("You said: first")
    await fills(world, thread, turns=2)
    assert "export_document" not in ollama.last.tools
    assert ollama.cuts == []


async def test_an_answer_over_v1_is_not_used_when_ollama_has_taken_another_servers_address(idle, ollama):
    its_own, ollama.listing = ollama.listing, [{"id": "smol", "owned_by": "vllm"}]
    world = await idle.start()
    ollama.listing = its_own
    ollama.will("To a part of it.", "To all of it.")
    assert (await world.alice.starts()).replies == ["To all of it."]


async def test_the_default_window_has_room_for_a_teams_instructions(idle, ollama):
    (team := idle.folder / "team.md").write_text(PROSE * 12)
    world = await idle.start(THREADPAD_INSTRUCTIONS=str(team))
    assert (await world.alice.starts()).replies == ["You said: hello"]


async def test_the_budget_follows_a_restart_with_a_smaller_window_and_with_a_larger(idle, ollama):
    ollama.window = 32768
    world = await idle.start()
    await fills(world, thread := await world.alice.starts(), turns=3, text=PROSE * 100)
    ollama.restart(4096)
    await fills(world, thread, turns=1)
    assert ollama.cuts == []
    ollama.restart(12000)
    await fills(world, thread, turns=1)
    assert "of 10,000 tokens" in await world.alice.asks("!status", thread)


async def test_a_window_that_has_become_too_small_is_named_and_costs_the_thread_nothing(idle, ollama):
    ollama.window = 32768
    world = await idle.start()
    thread = await world.alice.starts(PROSE * 100 + "The code is 48213. " + PROSE * 100)
    ollama.restart(2048)
    for _ in range(2):
        assert "OLLAMA_CONTEXT_LENGTH" in await world.alice.asks("the code?", thread)
    ollama.restart(32768)
    assert await world.alice.asks("and now?", thread) == "You said: and now?"
    assert "The code is 48213." in ollama.last.text


async def test_a_window_that_is_too_small_stops_the_start(idle, ollama):
    ollama.window = 2048
    ran = await idle.cli("chat", "hello")
    assert ran.status == 1
    assert "2,048 tokens" in ran.err
    assert "OLLAMA_CONTEXT_LENGTH" in ran.err


async def test_text_that_counts_far_more_than_the_estimate_is_not_cut(idle, ollama):
    world = await idle.start()
    await fills(world, await world.alice.starts(), turns=4, text=KOREAN * 20)
    assert ollama.cuts == []


async def test_catching_up_on_such_text_takes_smaller_parts(idle, ollama):
    world = await idle.start()
    thread = await world.bob.starts()
    for _ in range(16):
        await world.alice.says(KOREAN * 6, thread)
    ollama.summarizer = "**Decisions**\n- Boats"
    assert "Boats" in await world.bob.asks("!catchup", thread)
    assert ollama.cuts == []


async def test_an_answer_that_fills_the_window_says_so_and_pushes_nothing_out(idle, ollama):
    world = await idle.start()
    ollama.will(PROSE * 250)
    assert "reached its length limit" in (await world.alice.starts()).replies[-1]
    assert ollama.cuts == []


async def test_an_answer_that_a_miscounted_prompt_left_no_room_for_is_asked_for_again(idle, ollama):
    world = await idle.start()
    await fills(world, thread := await world.alice.starts(), turns=1, text=PROSE * 10)
    ollama.of_the_template = 4096 - ollama.last.tokens - 100
    ollama.brain = PROSE * 8
    assert await world.alice.asks("go on", thread) == (PROSE * 8).strip()


async def test_a_call_that_no_window_holds_names_the_setting(idle, ollama):
    world = await idle.start()
    ollama.brain = write("long.md", PROSE * 250)
    assert "OLLAMA_CONTEXT_LENGTH" in (await world.alice.starts()).replies[0]


@pytest.mark.parametrize("broken", [Say("Half", cut="end"), Say("Half", error={"message": "the runner has stopped"})])
async def test_a_stream_that_breaks_off_is_tried_again(idle, ollama, broken):
    world = await idle.start()
    ollama.will(broken, "Whole\x85now.")
    assert (await world.alice.starts()).replies[0].split() == ["Whole", "now."]


async def test_an_image_and_a_tools_name_reach_it(idle, ollama):
    ollama.window = 32768
    world = await idle.start()
    ollama.will(call("ls"), "A square.")
    await world.alice.starts("what is this?", files=[("a.png", documents.picture((64, 64)))])
    assert base64.b64decode(ollama.last.images[0], validate=True).startswith(b"\xff\xd8")
    assert json.loads(ollama.last.raw)["messages"][-1]["tool_name"] == "ls"


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("version", "0.12.5", "0.12.6"), ("hidden", "/api", "/api/"), ("hidden", ("/api", "/v1/models"), "/api/")],
)
async def test_an_ollama_that_cannot_be_kept_from_cutting_needs_a_budget(idle, ollama, name, value, cause):
    setattr(ollama, name, value)
    world = await idle.start()
    thread = await world.alice.starts()
    assert cause in thread.replies[0]
    assert "You said" not in thread.replies[0]
    await world.restart(THREADPAD_CONTEXT_TOKENS="4000")
    assert await world.alice.asks("again", thread) == "You said: again"


@pytest.mark.parametrize(
    ("changes", "env"),
    [({"listing": [], "fingerprint": None}, {}), ({"version": "0.12.5"}, {"THREADPAD_CONTEXT_TOKENS": "32000"})],
)
async def test_an_answer_to_a_prompt_that_was_cut_over_v1_is_not_given(idle, ollama, changes, env):
    vars(ollama).update(changes, window=2048)
    world = await idle.start(**env)
    thread = await world.alice.starts(PROSE * 100 + "The code is 48213. " + PROSE * 100)
    [reply] = thread.replies
    assert "read only 2,048 tokens" in reply
    assert "OLLAMA_CONTEXT_LENGTH" in reply
    assert "You said" not in reply
    ollama.restart(32768)
    assert await world.alice.asks("and now?", thread) == "You said: and now?"
    assert "The code is 48213." in ollama.last.text


async def test_doctor_warns_of_an_old_ollama_even_with_a_budget(idle, ollama):
    ollama.version = "0.12.5"
    assert re.search("warn .*0.12.6", (await idle.cli("doctor", THREADPAD_CONTEXT_TOKENS="4000")).out)


async def test_doctor_tells_the_window_and_how_to_raise_it(idle, ollama):
    ollama.will(call("ls"), "None yet.")
    printed = (await idle.cli("doctor")).out
    assert re.search("Model: smol. Ollama gives it a window of 4,096 tokens.*OLLAMA_CONTEXT_LENGTH", printed)
    assert "ok    Tool call" in printed
    assert ollama.cuts == []


async def test_init_says_how_to_raise_it_and_loads_no_model(idle, ollama):
    assert "OLLAMA_CONTEXT_LENGTH" in (await idle.cli("init", stdin="")).out
    assert ollama.loaded is None


async def test_another_server_is_asked_for_nothing_of_ollamas(idle, ollama):
    ollama.listing = [{"id": "smol", "object": "model", "created": 1, "owned_by": "vllm"}]
    world = await idle.start(THREADPAD_MODEL_API="responses")
    assert (await world.alice.starts()).replies == ["You said: hello"]
    assert await probe.window_advice(ModelConfig("smol", "chat", f"{ollama.url}/v1")) == ""
    assert ollama.paths == ["/v1/models", "/v1/responses", "/v1/models"]


@pytest.mark.parametrize(
    ("owners", "expected"),
    [
        ({"smol:latest": "library", "me/mine:latest": "me", "hf.co/Some/Repo:Q4": "Some"}, True),
        ({"gpt-oss:20b": "ollama"}, False),
        ({"meta/llama": "meta", "meta/llama:free": "meta"}, False),
        ({"openai.gpt-oss-20b-1:0": "system"}, False),
        ({"smol:latest": None}, False),
        ({}, False),
    ],
)
def test_ollama_is_known_by_its_list_of_models(owners, expected):
    assert is_ollamas([{"id": name, "owned_by": owner} for name, owner in owners.items()]) is expected


OVER_V1 = {"THREADPAD_CONTEXT_TOKENS": "4000"}  # with an Ollama that is too old for its own API


@pytest.mark.parametrize(("version", "env"), [("0.24.0", {}), ("0.12.5", OVER_V1)])
async def test_a_call_that_it_composes_in_silence_finishes(idle, ollama, version, env):
    ollama.version, composed = version, asyncio.Event()
    world = await idle.start(THREADPAD_MODEL_TIMEOUT="1", **env)
    ollama.will(Say(calls=write("plan.md", "We sail.").calls, wait=composed), "Saved.")
    thread = await world.alice.mentions("save the plan")
    await until(lambda: ollama.requests)
    ollama.paths.clear()
    await until(lambda: len(ollama.paths) >= 2)  # it is asked twice whether it is there, or else the call is made anew
    composed.set()
    assert await thread.answer() == "Saved."
    assert thread.footer.startswith("plan.md v1")


async def test_a_silent_call_can_be_stopped(idle, ollama):
    world = await idle.start()
    ollama.will(Say("Never.", wait=asyncio.Event()))
    thread = await world.alice.mentions("go")
    await until(lambda: ollama.requests)
    assert await world.alice.asks("!stop", thread) == "Stopped. The files are kept."


@pytest.mark.parametrize("death", ["is_down", "is_frozen"])
async def test_an_ollama_that_dies_in_a_silent_call_is_noticed_and_waited_for(idle, ollama, monkeypatch, death):
    monkeypatch.setattr(outages, "QUIET_SECONDS", 0)
    monkeypatch.setattr(outages, "LONGEST_PAUSE", 0.1)
    world = await idle.start(THREADPAD_MODEL_TIMEOUT="1")
    ollama.will(Say("Never.", wait=asyncio.Event()))
    thread = await world.alice.mentions("go")
    await until(lambda: ollama.requests)
    setattr(ollama, death, True)
    await until(lambda: "Waiting for the model" in str(thread.posts))
    ollama.restart(4096)
    assert await thread.answer() == "You said: go"


async def test_a_call_that_never_ends_on_a_live_ollama_names_the_setting(idle, ollama, monkeypatch):
    monkeypatch.setattr(silence, "LONGEST_ON_OLLAMA", 0)
    world = await idle.start(THREADPAD_MODEL_TIMEOUT="1")
    ollama.brain = Say("Never.", wait=asyncio.Event())
    assert "THREADPAD_MODEL_TIMEOUT" in (await world.alice.starts()).replies[0]
    assert len(ollama.requests) == 1


@pytest.mark.parametrize(("version", "env", "field"), [("0.24.0", {}, "thinking"), ("0.12.5", OVER_V1, "reasoning")])
async def test_its_reasoning_goes_back_and_is_not_shown(idle, ollama, version, env, field):
    ollama.version = version
    world = await idle.start(**env)
    ollama.will(Say(calls=call("ls").calls, thought="A secret look first.", chunk=5), "None yet.")
    assert (await world.alice.starts()).replies == ["None yet."]
    assert json.loads(ollama.last.raw)["messages"][-2][field] == "A secret look first."
    assert "A secret" not in str(world.slack.calls)


async def test_long_reasoning_leaves_room_for_what_its_call_reads(idle, ollama):
    world = await idle.start()
    ollama.will(write("plan.md", PROSE * 5 + "We sail on Friday."), "Saved.")
    thread = await world.alice.starts()
    ollama.will(Say(calls=read("plan.md").calls, thought=PROSE * 80 + "So I read it."), "Friday.")
    assert await world.alice.asks("when?", thread) == "Friday."
    assert "We sail on Friday." in ollama.last.results[0]
    assert json.loads(ollama.last.raw)["messages"][-2]["thinking"].endswith("So I read it.")
