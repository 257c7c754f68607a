"""Calls that miss their mark, where the channel's files, skills, questions and routines meet."""

import pytest

from tests.agent.tools.test_channel_files import as_its_own
from tests.bot.turns.test_late_answers import routine_asks
from tests.bot.turns.test_reports_in_channel import broadcast, posting
from tests.fakes.asking import runs, told
from tests.fakes.model import call, read, write
from tests.fakes.questions import is_heard
from tests.fakes.report import results
from tests.fakes.skills import copy, stored, text_of, zipped


async def test_a_folder_is_called_a_folder(world):
    calls = read("channel"), write("a/b/c.md", "c"), read("a"), call("delete_file", file_path="a/b"), read("a/b/c")
    _, (empty, _, *said) = await results(world, *calls)
    assert empty.startswith("Error: channel is a folder.")
    assert ["is a folder. Name a file in it, like a/b/c.md." in text for text in said] == [True, True, False]


async def test_a_skill_in_the_wrong_place_is_said_to_be_none(world):
    wrong = ("channel/Skills/x/SKILL.md", "skills/x.md", "channel/x/skill.md", "channel/skills/x.md")
    calls = [*(write(path, text_of("x")) for path in wrong), copy("uploads/x.zip", "skills/y")]
    right = write("channel/skills/x/SKILL.md", text_of("x")), write("channel/skillset.md", "x")
    _, said = await results(world, *calls, *right, files=[("x.zip", zipped({"SKILL.md": text_of("x")}))])
    assert ["channel/skills/NAME/SKILL.md" in text for text in said] == [True] * 5 + [False] * 2


async def test_a_routine_that_used_its_threads_own_folder_shares_no_new_file(clock, world):
    thread, _ = await results(world, posting())
    await runs(world, clock, write("old.md", "first"), "Saved.")
    as_its_own(world, thread, "channel/week-1.md")
    await runs(world, clock, write("channel/week-2.md", "second"), "Saved.")
    assert "other threads do not see it" in world.model.last.results[0]
    await results(world, write("channel/asked.md", "a"), call("unschedule", id=1), posting(), thread=thread)
    await runs(world, clock, write("channel/new.md", "of a new routine"), "Saved.")
    assert stored(world, "channel") == ["asked.md", "new.md"]


async def test_nobody_is_asked_to_approve_a_routine_that_a_run_cannot_set(clock, world):
    thread = await routine_asks(world, clock, "Bob")
    world.model.will(posting(), call("watch", source="Pager", note="Triage it"), "I cannot.")
    await is_heard(world, world.bob, "Friday, daily", thread)
    assert ["Only a person's own request" in text for text in world.model.last.texts("tool")[-2:]] == [True, True]


@pytest.mark.parametrize("by_button", [True, False])
async def test_ending_a_routine_takes_the_buttons_off_its_question(clock, world, by_button):
    thread = await routine_asks(world, clock, "Bob")
    if by_button:
        await (await world.alice.opens_home()).click("End")
    else:
        await results(world, call("unschedule", id=1), thread=thread)
    await world.settled()
    assert "<@UBOB> no longer needs to answer." in thread.replies


def limit_posting(world, **to):
    world.slack.channels["C1"]["properties"] = {"posting_restricted_to": to}


async def test_on_slack_only_one_who_may_post_in_the_channel_has_reports_shown_there(clock, world):
    limit_posting(world, type=["admin"], user=[world.alice.id])
    assert "Nothing was set" in (await told(world, world.bob, "C1", posting()))[0]
    thread, _ = await results(world, posting())
    limit_posting(world, type=["ra"])
    await runs(world, clock, "One is open.")
    limit_posting(world, type=["admin"])
    await runs(world, clock, "Two are open.")
    assert broadcast(world) == ["One is open."]
    assert thread.replies[-1].startswith("Two are open.\n\nThis could not be shown in the channel")
