"""Threads in which the bot has put a question."""

from tests.fakes.model import call
from tests.fakes.serving import until

DAYS = ["Monday", "Friday"]


def ask(person="Bob", choices=DAYS, question="Which day?"):
    return call("ask", question=question, choices=choices, person=person)


async def asked(world, step=None, thread=None, by=None):
    """Alice's request, which ends in a question. Its reply and its ping have been read."""
    world.expects_pings = True
    world.model.will(step or ask())
    thread = await (by or world.alice).mentions("plan the launch", thread)
    await thread.reply()
    await thread.answer()
    await world.settled()
    return thread


async def clicks(world, person, view, label):
    """Returns the line that only they see."""
    before = len(world.slack.ephemerals)
    button = next(node for node in view.nodes if "value" in node and node["text"]["text"].startswith(label))
    action = button if "action_id" in button else {"action_id": "threadpad:pick", "selected_option": button}
    await person.presses({"type": "block_actions", "actions": [action], **view.origin})
    return (await until(lambda: world.slack.ephemerals[before:]))[0]["text"]


async def is_heard(world, person, text, thread):
    """Whether it starts a turn."""
    before = len(world.model.requests)
    await person.says(text, thread)
    await world.settled()
    return len(world.model.requests) > before
