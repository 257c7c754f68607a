"""A fault in our own code comes back at every try. It must cost at most one answer, and be reported."""

import pytest

from agent.api import Agent
from agent.store.transcript import Kind, Transcript
from bot import background
from bot.adapters.slack.adapter import SlackAdapter
from bot.chat import parts
from bot.store import erasure
from bot.turns import agent_turn
from bot.turns.lane import CANNOT_SHOW
from tests.fakes.model import call, write
from tests.fakes.serving import until


def break_when(monkeypatch, holder, name, condition=lambda *arguments: True):
    working = getattr(holder, name)

    def broken(*arguments, **named):
        if condition(*arguments):
            raise ZeroDivisionError
        return working(*arguments, **named)

    monkeypatch.setattr(holder, name, broken)


@pytest.mark.parametrize(
    ("holder", "name", "condition", "shown"),
    [
        (agent_turn, "changes_line", lambda *_: True, "The odd answer."),
        (SlackAdapter, "upload", lambda *_: True, "The odd answer."),
        (parts, "split", lambda text, limit: "odd" in text, CANNOT_SHOW),
        (Transcript, "put", lambda *arguments: arguments[-1].kind == Kind.REPLY, "The odd answer."),
    ],
    ids=["the footer", "an upload", "the reply", "the record"],
)
async def test_a_fault_after_the_model_has_answered_ends_the_turn(
    world, monkeypatch, faults, holder, name, condition, shown
):
    break_when(monkeypatch, holder, name, condition)
    world.model.will(write("a.md", "x"), call("share_file", file_path="a.md"), "The odd answer.")
    thread = await world.alice.mentions("go")
    await world.settled()
    assert (await thread.answer()).startswith(shown) and len(world.model.requests) == 3
    await world.alice.says("next", thread)
    await world.settled()
    assert thread.replies[1:] == ["You said: next"] and faults()


async def test_a_fault_between_turns_holds_up_no_later_message(world, monkeypatch, faults):
    thread = await world.alice.starts()
    break_when(monkeypatch, SlackAdapter, "describe", lambda adapter, message: "odd" in message.text)
    break_when(monkeypatch, Agent, "drop_deleted")
    await world.bob.says("an odd aside", thread)
    await world.bob.says("to be deleted", thread)
    await world.bob.deletes(thread, world.bob.last)
    await world.settled()
    assert await (await world.alice.mentions("next", thread)).answer() == "You said: next"
    assert "an odd aside" in world.model.last.text and len(set(faults())) == 2


async def test_a_background_loop_that_fails_says_so_and_runs_again(idle, monkeypatch, faults):
    runs = []
    monkeypatch.setattr(background, "RESTART_SECONDS", 0)
    break_when(monkeypatch, erasure, "scrub", lambda stores: runs.append(1) or len(runs) == 1)
    await idle.start()
    await until(lambda: len(runs) == 2)
    assert faults() == ["Housekeeping failed"]
