"""Which answer to `ask` may leave a standing instruction: a skill or a note."""

import pytest

from tests.bot.turns.test_routines import routine
from tests.bot.turns.test_unasked_runs import in_an_hour
from tests.fakes.asking import runs
from tests.fakes.model import Say, call
from tests.fakes.questions import ask, asked, clicks
from tests.fakes.serving import until
from tests.fakes.skills import does, skill, stored


async def taught(world, person, thread, *, by_a_click):
    """How many skills and notes the model can keep after their answer."""
    world.model.will(Say(calls=[*skill().calls, *call("remember", note="Ship on Monday").calls]), "Tried.")
    if by_a_click:
        views = (person.sees(thread, nth) for nth in (-1, -2))
        await clicks(world, person, next(view for view in views if "Monday" in view.labels), "Monday")
    else:
        await person.says("yes", thread)
    await until(lambda: any("Tried." in reply for reply in thread.replies))
    return len(stored(world)), len(world.sql("SELECT 1 FROM notes"))


@pytest.mark.parametrize("by_a_click", [True, False])
async def test_the_askers_own_answer_teaches(world, by_a_click):
    assert await taught(world, world.alice, await asked(world, ask(None)), by_a_click=by_a_click) == (1, 1)


async def test_another_persons_answer_does_not(world):
    assert await taught(world, world.bob, await asked(world), by_a_click=False) == (0, 0)


@pytest.mark.parametrize("setting", [in_an_hour, routine])
async def test_nor_does_a_click_on_the_question_of_work_that_nobody_asked_for(clock, world, setting):
    world.expects_pings = True
    thread = await does(world, world.alice, setting())
    await runs(world, clock, ask(None))
    assert await taught(world, world.alice, thread, by_a_click=True) == (0, 0)
