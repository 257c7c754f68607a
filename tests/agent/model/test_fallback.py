"""THREADPAD_FALLBACK_MODEL takes over a turn while the first model is down."""

import asyncio
import json
import re

import pytest

from agent.context import lineup
from agent.middleware import outages, window
from agent.model import vigil
from bot import settings
from bot.chat.errors import SetupError
from bot.cli import doctor
from bot.turns import agent_turn
from tests.bot.turns.test_routines import routine
from tests.fakes import documents
from tests.fakes.asking import runs
from tests.fakes.model import Fail, Say, call, echo, write
from tests.fakes.providers import DeepSeek, Gemini
from tests.fakes.serving import until

on_sqlite = pytest.mark.only_on("sqlite")

FIRST, SPARE = "gpt-6.1-terra", "spare"
NOTICE = f"{FIRST} was unavailable, so spare stood in."
DOWN = Fail(503)
A_LONG_WAIT = Fail(429, {"message": "Rate limit reached"}, {"Retry-After": "60"})
FLAGGED = Fail(400, {"message": "Your prompt was flagged.", "code": "invalid_prompt"})
NO_SUCH = Fail(404, {"message": "The model `spare` does not exist", "code": "model_not_found"})


@pytest.fixture(autouse=True)
def in_a_hurry(monkeypatch):
    monkeypatch.setattr(lineup, "TAKEOVER_SECONDS", 0.1)
    monkeypatch.setattr(outages, "QUIET_SECONDS", 0)
    monkeypatch.setattr(outages, "LONGEST_PAUSE", 0.05)
    monkeypatch.setattr("agent.model.client.FIRST_PAUSE", 0.01)


class Models:
    """Each model follows its own list of steps, and repeats the last."""

    def __init__(self, world):
        self.world, self.steps = world, {FIRST: [echo], SPARE: [echo]}
        world.model.brain = world.model.summarizer = self._step
        world.model.listing.append({"id": SPARE, "object": "model"})
        world.env["THREADPAD_FALLBACK_MODEL"] = SPARE

    def _step(self, request):
        steps = self.steps[json.loads(request.raw)["model"]]
        step = steps.pop(0) if len(steps) > 1 else steps[0]
        return step(request) if callable(step) else step

    def first(self, *steps):
        self.steps[FIRST] = [*steps]

    def spare(self, *steps):
        self.steps[SPARE] = [*steps]

    def sent_to(self, name):
        everything = sorted([*self.world.model.requests, *self.world.model.summaries], key=lambda request: request.at)
        return [request for request in everything if json.loads(request.raw)["model"] == name]


@pytest.fixture
def models(idle):
    return Models(idle)


@on_sqlite
async def test_it_takes_over_from_each_kind_of_outage_and_the_next_turn_goes_back(idle, models):
    world = await idle.start()
    thread = await world.alice.starts()
    for trouble in (DOWN, A_LONG_WAIT, Say("Half of an answer", cut="abort", chunk=2)):
        models.first(call("ls"), trouble)
        models.spare(call("ls"), "Done.")
        assert await world.alice.asks("go", thread) == f"Done.\n\n{NOTICE}"
        assert [request.body["model"] for request in world.model.requests[-2:]] == [SPARE, SPARE]
    models.first(echo)
    assert await world.alice.asks("back?", thread) == "You said: back?"


@on_sqlite
async def test_a_short_outage_is_waited_out(idle, models, monkeypatch):
    monkeypatch.setattr(lineup, "TAKEOVER_SECONDS", 60)
    world = await idle.start()
    models.first(DOWN, DOWN, Fail(429, headers={"Retry-After": "0.1"}), "Back.")
    assert (await world.alice.starts()).replies == ["Back."]
    assert models.sent_to(SPARE) == []


@on_sqlite
async def test_the_wait_for_our_own_slot_is_no_part_of_an_outage(idle, models, monkeypatch):
    monkeypatch.setattr(lineup, "TAKEOVER_SECONDS", 0.6)
    world = await idle.start(THREADPAD_MODEL_CONCURRENCY="1")
    models.first(Say("Slow.", keep_alive=5), DOWN, "Back.")
    await world.alice.mentions("one")
    await until(lambda: world.model.requests)
    assert (await world.bob.starts("two")).replies == ["Back."]


@on_sqlite
@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_model_that_hangs_is_told_from_one_that_thinks(idle, models, monkeypatch, api):
    monkeypatch.setattr(vigil, "FIRST_SECONDS", 0.3)
    monkeypatch.setattr(vigil, "LATER_SECONDS", 0.3)
    world = await idle.start(THREADPAD_MODEL_CONCURRENCY="1", THREADPAD_MODEL_API=api)
    held = asyncio.Event()
    hang = Say("Half of an answer that goes on", wait=held, midway=api == "responses", chunk=2)
    models.first(lambda request: Say("Thought.", wait=held) if request.tools else "Hello.")
    thread = await world.alice.mentions("think")
    await until(lambda: len(world.model.summaries) > 1)
    held.set()
    assert await thread.answer() == "Thought."
    assert world.sql("SELECT 1 FROM trail WHERE pointers LIKE '%probe%'")  # a greeting is no step of the turn
    held.clear()
    models.first(hang)
    assert await world.alice.asks("hang", thread) == f"You said: hang\n\n{NOTICE}"
    held.set()


@on_sqlite
async def test_a_server_that_takes_one_request_at_a_time_keeps_its_call(idle, models, monkeypatch):
    monkeypatch.setattr(vigil, "FIRST_SECONDS", 0.05)
    monkeypatch.setattr(vigil, "LATER_SECONDS", 0.05)
    world, busy = await idle.start(), asyncio.Event()
    models.first(Say("Thought.", wait=busy))
    models.spare(Say("Queued.", wait=busy))
    thread = await world.alice.mentions("think")
    await until(lambda: len(models.sent_to(SPARE)) > 1)
    monkeypatch.setattr(vigil, "FIRST_SECONDS", 60)
    monkeypatch.setattr(vigil, "LATER_SECONDS", 60)
    busy.set()
    assert await thread.answer() == "Thought."
    assert len(world.model.requests) == 1


@on_sqlite
async def test_a_local_server_that_is_reading_the_prompt_keeps_its_call(idle, models, monkeypatch):
    """Each model has a slot of its own there, so the fallback would answer a greeting and the first would not."""
    monkeypatch.setattr(vigil, "FIRST_SECONDS", 0.02)
    monkeypatch.setattr(vigil, "LATER_SECONDS", 0.02)
    idle.model.listing[0]["owned_by"] = "llamacpp"
    world = await idle.start()
    models.first(Say("Read.", keep_alive=2))
    assert (await world.alice.starts()).replies == ["Read."]
    assert world.model.summaries == []


@on_sqlite
async def test_a_subagents_refusal_outlasts_a_restart_while_another_subagent_works(idle, models):
    world, held = await idle.start(), asyncio.Event()
    both = Say(calls=call("task", description="one").calls + call("task", description="two").calls)
    models.first(both, Say("Lost.", wait=held), FLAGGED, A_LONG_WAIT)
    thread = await world.alice.mentions("go")
    await until(lambda: world.sql("SELECT 1 FROM writes WHERE instr(value, CAST('subagent failed' AS BLOB))"))
    models.first(*[DOWN] * 6, "Back.")
    await world.restart()
    await world.settled()
    held.set()
    assert thread.replies == ["Back."]
    assert models.sent_to(SPARE) == []


@on_sqlite
async def test_a_refusal_a_wrong_key_and_a_bad_request_are_never_passed_on(idle, models):
    world = await idle.start()
    later = [*[DOWN] * 6, "Back."]
    for steps, answer in [
        ([FLAGGED], "content policy"),
        ([Fail(401)], "refused my API key"),
        ([Fail(400)], "rejects even a greeting"),
        ([call("task", description="look"), FLAGGED, *later], "Back."),
        ([call("task", description="look"), Say(refusal="I cannot help."), *later], "Back."),
        ([Say("So", call("ls").calls, filtered=True), *later], "Back."),
        ([Fail(400), *later], "Back."),
    ]:
        models.first(*steps)
        assert answer in (await world.alice.starts()).replies[0]
        assert models.sent_to(SPARE) == []


async def test_a_restart_keeps_the_notice_and_the_refusal(idle, models):
    world, held = await idle.start(), asyncio.Event()
    models.first(A_LONG_WAIT)
    models.spare(write("a.md", "x"), Say("Lost.", wait=held), "Done.")
    thread = await world.alice.mentions("go")
    await until(lambda: len(models.sent_to(SPARE)) == 2)
    await world.restart()
    await world.settled()
    assert thread.replies == [f"Done.\n\n{NOTICE}"]
    assert len(models.sent_to(FIRST)) == 1
    models.first(call("task", description="look"), FLAGGED, Say("Lost.", wait=held), *[DOWN] * 6, "Back.")
    thread = await world.alice.mentions("again")
    await until(lambda: len(models.sent_to(FIRST)) == 4)
    await world.restart()
    await world.settled()
    held.set()
    assert thread.replies == ["Back."]


@on_sqlite
async def test_while_both_are_down_both_are_tried_and_a_missing_one_hides_nothing(idle, models, monkeypatch):
    world = await idle.start()
    models.first(DOWN)
    models.spare(DOWN)
    thread = await world.alice.mentions("go")
    await until(lambda: len(models.sent_to(SPARE)) > 2)
    models.first(echo)
    assert await thread.answer() == "You said: go"
    monkeypatch.setattr(agent_turn, "OUTAGE_SECONDS", 0.5)
    models.first(DOWN)
    models.spare(NO_SUCH)
    answer = await world.alice.asks("again", thread)
    assert answer.startswith("The model keeps failing")
    assert "THREADPAD_FALLBACK_MODEL" in answer


@on_sqlite
@pytest.mark.parametrize("is_advertised", [True, False])
async def test_a_small_fallback_has_its_own_window_and_the_thread_keeps_all_of_its(idle, models, is_advertised):
    def small(request):
        if request.tokens > 5000:
            return Fail(400, {"message": "This model's maximum context length is 5000 tokens."})
        if request.images:
            return Fail(400, {"message": "Images are not supported."})
        return "A brief." if not request.tools else "Done." if request.step else call("ls")

    idle.model.listing[-1] |= {"max_model_len": 5000} if is_advertised else {}
    world = await idle.start()
    thread = await world.alice.starts("the door code is 4711. " + "some words " * 900)
    await world.alice.asks("other words " * 900, thread)
    whole = world.model.last
    models.first(A_LONG_WAIT)
    models.spare(small)
    assert await world.alice.asks("go", thread) == f"Done.\n\n{NOTICE}"
    assert "find_tools" in world.model.last.tools
    assert "A brief." in world.model.last.text
    assert all(request.at < world.model.requests[-2].at for request in world.model.summaries)
    models.first(echo)
    await world.alice.asks("back", thread)
    assert world.model.last.items[: len(whole.items)] == whole.items
    assert world.model.last.body["tools"] == whole.body["tools"]
    assert world.sql("SELECT path FROM versions") == []


@on_sqlite
async def test_what_only_the_fallback_refuses_is_kept_for_the_first_model(idle, models):
    def choosy(request):
        if "grep" in request.tools:
            return Fail(400, {"message": "Invalid schema for function 'grep'"})
        return Fail(400, {"message": "Images are not supported."}) if request.images else "Done."

    world = await idle.start()
    models.first(A_LONG_WAIT)
    models.spare(choosy)
    await world.alice.starts()
    thread = await world.alice.starts("look", files=[("a.jpg", documents.picture(form="JPEG"))])
    assert thread.replies == [f"Done.\n\n{NOTICE}"]
    models.first(echo)
    await world.alice.asks("and now?", thread)
    assert world.model.last.images
    assert "grep" in world.model.last.tools


@on_sqlite
async def test_a_message_deleted_in_the_turn_leaves_the_fallbacks_window(idle, models):
    world, held = await idle.start(), asyncio.Event()
    thread = await world.alice.starts()
    await world.bob.says("the door code is 4711", thread)
    models.first(A_LONG_WAIT)
    models.spare(Say(calls=call("ls").calls, wait=held), "Done.")
    await world.alice.mentions("go", thread)
    await until(lambda: models.sent_to(SPARE))
    assert "4711" in world.model.last.text
    await world.bob.deletes(thread, world.bob.last)
    held.set()
    await thread.answer()
    assert "4711" not in world.model.last.text


@on_sqlite
@pytest.mark.parametrize(("provider", "api"), [(Gemini, "chat"), (DeepSeek, "chat"), (None, "responses")])
async def test_reasoning_goes_back_only_to_the_model_that_wrote_it(idle, models, provider, api):
    class Each:
        """Neither model knows what the other has signed."""

        def __init__(self):
            self.of = {FIRST: provider(), SPARE: provider()}

        def refusal(self, request):
            self.deltas = (own := self.of[request.body["model"]]).deltas
            self.cached = own.cached
            return own.refusal(request)

    if provider:
        idle.model.provider = Each()
    world = await idle.start(THREADPAD_MODEL_API=api)
    models.first(call("ls"), A_LONG_WAIT, "Back.")
    models.spare(call("ls"), "Done.")
    thread = await world.alice.starts()
    assert thread.replies == [f"Done.\n\n{NOTICE}"]
    sent = world.model.last.raw
    assert sum(map(sent.count, ("s-call_", "Let me think", "sealed-"))) == 1
    assert await world.alice.asks("more", thread) == "Back."


@on_sqlite
async def test_one_claude_stands_in_for_another_in_the_middle_of_its_calls(idle, models):
    first, spare = "claude-sonnet-5-6", "claude-opus-5-5"
    idle.model.claude.models[spare] = idle.model.claude.models[first]
    world = await idle.start(**idle.model.claude.env, THREADPAD_FALLBACK_MODEL=spare)
    models.steps[first] = [Say(calls=call("ls").calls, thought="The first thinks."), Fail(529), Fail(529), A_LONG_WAIT]
    models.steps[spare] = [Say(calls=call("ls").calls, thought="The other thinks."), "Done."]
    thread = await world.alice.starts()
    assert thread.replies == [f"Done.\n\n{first} was unavailable, so {spare} stood in."]
    assert re.findall(r"The \w+ thinks", world.model.last.raw) == ["The other thinks"]
    models.steps[first] = [echo]
    assert await world.alice.asks("more", thread) == "You said: more"
    assert "The other thinks" not in world.model.last.raw


@on_sqlite
async def test_what_one_claude_refuses_does_not_go_to_another(idle, models):
    first, spare = "claude-sonnet-5-6", "claude-opus-5-5"
    idle.model.claude.models[spare] = idle.model.claude.models[first]
    world = await idle.start(**idle.model.claude.env, THREADPAD_FALLBACK_MODEL=spare)
    refusal, models.steps[spare] = Say("It begins", filtered=True), [echo]
    models.steps[first] = [call("task", description="look"), refusal, *[Fail(529)] * 6, "Back."]
    assert (await world.alice.starts()).replies == ["Back."]
    models.steps[first] = [refusal, A_LONG_WAIT]
    thread = await world.alice.starts("kumquat")
    assert "content policy" in thread.replies[0]
    assert models.sent_to(spare) == []
    assert "stood in" in await world.alice.asks("something else", thread)
    assert "kumquat" not in world.model.last.raw


@on_sqlite
async def test_it_stands_in_for_a_retired_model_and_each_reply_names_the_setting(idle, models):
    world = await idle.start()
    notice = (
        f"{FIRST} was not found or has been retired, so spare stood in. Ask whoever runs me to check THREADPAD_MODEL."
    )
    models.first(NO_SUCH)
    models.spare(DOWN, call("ls"), "Done.")
    thread = await world.alice.starts()
    assert thread.replies == [f"Done.\n\n{notice}"]
    assert len(models.sent_to(FIRST)) == 1
    assert notice in await world.bob.asks("!catchup", thread)
    models.spare(NO_SUCH)
    answer = await world.alice.asks("again", thread)
    assert answer.startswith(f"The model {FIRST} was not found")
    assert "THREADPAD_FALLBACK_MODEL" in answer


@on_sqlite
async def test_a_model_that_thinks_over_a_greeting_too_keeps_its_call(idle, models, monkeypatch):
    monkeypatch.setattr(vigil, "FIRST_SECONDS", 0.3)
    world = await idle.start()
    models.first(lambda request: Say("Thought.", keep_alive=6))  # the headers come at once
    assert (await world.alice.starts()).replies == ["Thought."]
    assert models.sent_to(SPARE) == []


@on_sqlite
async def test_subagents_catchup_and_tidying_are_covered(idle, models, monkeypatch):
    monkeypatch.setattr(window, "MOST_MESSAGES", 3)
    world = await idle.start()
    models.first(call("task", description="look"), DOWN)
    models.spare("Found.", "Done.", "A brief.")
    thread = await world.alice.starts()
    assert thread.replies == [f"Done.\n\n{NOTICE}"]
    await until(lambda: world.sql("SELECT 1 FROM versions WHERE path LIKE '%brief%'"))
    assert len(models.sent_to(SPARE)) == 3
    assert f"A brief.\n\n{NOTICE}" in await world.bob.asks("!catchup", thread)


@on_sqlite
async def test_a_summary_that_the_turn_needs_is_written_by_the_fallback(idle, models):
    world = await idle.start()
    thread = await world.alice.starts("some words " * 900)
    await world.alice.asks("other words " * 900, thread)
    await world.restart(THREADPAD_CONTEXT_TOKENS="5000")
    models.first(DOWN)
    models.spare(lambda request: "Done." if request.tools else "A brief.")
    assert await world.alice.asks("go", thread) == f"Done.\n\n{NOTICE}"
    assert "A brief." in world.model.last.text


@on_sqlite
async def test_a_quiet_routine_stays_quiet(clock, idle, models):
    world = await idle.start()
    world.model.will(routine(), "Set.")
    thread = await world.alice.starts()
    await runs(world, clock, A_LONG_WAIT, "[quiet]")
    await runs(world, clock, A_LONG_WAIT, "One is red.")
    assert thread.replies == ["Set.", f"One is red.\n\n{NOTICE}"]


@on_sqlite
async def test_the_terminal_has_it_and_doctor_checks_it(idle, models, monkeypatch, capsys):
    models.first(A_LONG_WAIT)
    assert NOTICE in (await idle.cli("chat", "hello")).out
    models.first(call("ls"), "Done.")
    models.spare(NO_SUCH)
    idle.model.listing[-1]["id"] = "another"
    monkeypatch.setattr("agent.tools.toolbox.why_not", lambda kind: "it is slow to start")
    assert not await doctor.doctor(settings.parse(idle.env), None)
    assert "spare is not offered. Set THREADPAD_FALLBACK_MODEL" in capsys.readouterr().out


@pytest.mark.parametrize(("first", "name"), [("", FIRST), ("qwen3", "Qwen3:latest")])
def test_the_same_name_twice_is_refused(first, name):
    with pytest.raises(SetupError, match="THREADPAD_FALLBACK_MODEL: must name another model"):
        settings.parse({"THREADPAD_MODEL": first, "THREADPAD_FALLBACK_MODEL": name})
