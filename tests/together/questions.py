"""Questions to Carol. She asks for nothing, so every other action may come between a question and her answer."""

import copy
import time

from tests.fakes.questions import DAYS, ask, clicks
from tests.together.actions import MOST_ROUTINES, delete, set_a_routine
from tests.together.expected import Question, Said
from tests.together.run import COMMON, action, answer_with, need

WEEK = 7 * 86_400


def waiting(place):
    return [question for question in place.questions if question.is_open]


def recent(place):
    return [question for question in waiting(place) if time.time() - question.at < WEEK]


async def is_ignored(run, doing):
    before = len(run.world.model.requests)
    await doing
    await run.settled()
    assert len(run.world.model.requests) == before


def says(run, place, person):
    person.writes(f"{COMMON} {(word := run.expected.word())}", place.thread)
    place.said.append(Said(person.last, word, person))
    run.tell(word)
    return person.last


def will_resume(run):
    run.world.model.will(answer_with(word := run.expected.word()))
    run.tell(f"(gets {word})")
    return word


@action(6)
async def put_a_question(run, place):
    need(not waiting(place))
    word = run.expected.word()
    run.world.model.will(ask("Carol", question=answer_with(word)))
    request = await run.request(place)
    run.tell(f"(asks {request.word}, gets {word})")
    posted = await run.answered(place, word)
    place.posts += 1  # which mentions her
    buttons = run.carol.sees(place.thread)
    assert (buttons.labels, f"<@{run.carol.id}>" in place.thread.replies[-1]) == (DAYS, True)
    buttons.origin = copy.deepcopy(buttons.origin)
    place.questions.append(Question(request, posted, buttons, time.time()))


@action(1, put_a_question)
async def answer_by_a_click(run, place):
    question, day, word = run.pick(waiting(place)), run.pick(DAYS), will_resume(run)
    await clicks(run.world, run.carol, question.buttons, day)
    await run.answered(place, word)
    assert day in "".join(run.world.model.last.said[-2:])
    question.is_open = False


@action(1, put_a_question)
async def answer_by_a_message(run, place):
    question, word = run.pick(recent(place)), will_resume(run)
    assert await run.world.slack.announce(place.thread.channel, says(run, place, run.carol))
    await run.answered(place, word)
    question.is_open = False


@action(1, put_a_question)
async def answer_while_the_bot_is_down(run, place):
    question, word = run.pick(recent(place)), will_resume(run)
    await run.world.stop()
    says(run, place, run.carol)
    await run.start()
    await run.answered(place, word)
    question.is_open = False


@action(1, put_a_question)
async def talk_and_click_as_a_bystander(run, place):
    question = run.pick(waiting(place))
    await is_ignored(run, run.world.slack.announce(place.thread.channel, says(run, place, run.dan)))
    await is_ignored(run, clicks(run.world, run.dan, question.buttons, DAYS[0]))


@action(1)
async def click_when_the_question_is_over(run, place):
    question = run.pick(question for question in place.questions if not question.is_open)
    run.tell(question.posted.word)
    await is_ignored(run, clicks(run.world, run.carol, question.buttons, DAYS[1]))


@action(1)
async def set_a_routine_while_a_question_waits(run, place):
    """Who asked for the question is not asking now, so nobody has to approve."""
    need(len(run.expected.routines()) < MOST_ROUTINES)
    await put_a_question(run, place)
    asker = place.questions[-1].request.person
    before = len(run.world.slack.calls)
    await set_a_routine(run, place, run.world.alice if asker is run.world.bob else run.world.bob)
    assert "Asking Carol" not in str(run.world.slack.calls[before:])


@action(1, put_a_question)
async def stop_the_wait(run, place):
    question = run.pick(waiting(place))
    await run.command(place, "!stop")
    question.is_open = False
    await is_ignored(run, clicks(run.world, run.carol, question.buttons, DAYS[0]))


@action(1, put_a_question)
async def delete_a_question_or_its_request(run, place):
    question = run.pick(waiting(place))
    await delete(run, place, [question.request, question.posted])
