"""What people do with skills. One word is in a skill's description, and another in its body."""

import re

from tests.fakes.model import read, write
from tests.fakes.skills import TOP, text_of
from tests.together.expected import Lesson, Version, words
from tests.together.run import COMMON, action, need


def description(text):
    return re.search(r"description: (\w+)", text.decode())[1]


def taught(place):
    return [path for path in place.channel.files if path.startswith(TOP)]


async def teach(run, place, path, *first):
    word, body = run.expected.word(), run.expected.word()
    run.tell(path, word, body)
    text = text_of(path.split("/")[2], description=word, body=f"{COMMON} {body}")
    await run.ask(place, *first, write(path, text))
    place.said[-1].quotes = {word}
    place.save(path, version := Version(text.encode()))
    place.lessons.append(Lesson(place.said[-1], path, version))


@action(2)
async def teach_a_skill(run, place):
    need(len(taught(place)) < 2)
    await teach(run, place, f"{TOP}/{run.name()}/SKILL.md")


@action(1, teach_a_skill)
async def change_a_skill(run, place):
    path = run.pick(taught(place))
    await teach(run, place, path, read(path))


@action(1, teach_a_skill)
async def undo_a_skill(run, place):
    """It takes back nothing if the skill has changed since."""
    lesson = run.pick(each for each in place.lessons if each.reply in place.said and each.path in taught(place))
    run.tell(lesson.path, description(lesson.version.data))
    place.lessons.remove(lesson)
    reply = run.world.bob.sees(place.thread, place.thread.posts.index(lesson.reply.message))
    versions, told = place.channel.files[lesson.path], (await reply.click("Undo")).text
    is_unchanged = versions[-1].data == lesson.version.data
    assert ("Undone" in told) == is_unchanged, told
    if is_unchanged:
        before = versions[: versions.index(lesson.version)]
        place.save(lesson.path, Version(before[-1].data if before else None))


@action(2, teach_a_skill)
async def publish_a_skill(run, place):
    need(place.owner)
    path, team = run.pick(taught(place)), run.expected.team
    copy, data = path.replace("channel/", "team/"), place.latest(path).data
    need(copy in team.files or len(team.files) < 3)
    run.tell(path)
    await run.command(place, f"!skills publish {path.split('/')[2]}", run.world.alice)
    if copy not in team.files or team.latest(copy).data != data:
        team.save(copy, Version(data))


@action(1, publish_a_skill)
async def read_and_withdraw_a_skill(run, place):
    run.tell(path := run.pick(run.expected.team.files))
    await run.ask(place, read(path))
    published = run.expected.team.latest(path).data
    run.expected.let_linger(place, words(published))  # like all that is read from elsewhere
    assert description(published) in run.world.model.last.texts("tool")[-1]
    await run.command(place, f"!skills withdraw {path.split('/')[2]}", run.world.alice)
    assert await run.download(place, path, 1) == []
    run.expected.team.purge(path)
