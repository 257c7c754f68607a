"""The people, and what an action is: one function under `@action`, which acts and changes what is expected.

It makes its choices first, with `run.pick` or `need`. If there is nothing to choose from, it waits for a later step.
"""

import os
import random
import re

from tests.fakes.people import Person, text_of
from tests.fakes.serving import PATIENCE, until
from tests.fakes.slack import BOT
from tests.together.expected import Expected, Said, Version, words

SECONDS = int(os.environ.get("TOGETHER_PATIENCE", PATIENCE))  # after which a wait has failed
COMMON = "zebra"  # is in every text, so that the model can look them up without naming any
FILLER = "Some plain words that only take up room. "
AS_LETTERS = str.maketrans("0123456789", "kbcxzhgqpv")  # numbered results would be a series, which is not rebuilt
_RECENT = 30  # messages of the channel, among which is an answer that is waited for

ACTIONS = {}  # each with its number of cards in the deck
AFTER = {}


class NotNow(Exception):
    pass


def action(cards, *after):
    """`after` are the actions that give this one something to choose from."""

    def register(function):
        ACTIONS[function], AFTER[function] = cards, after
        return function

    return register


def need(condition):
    if not condition:
        raise NotNow


def answer_with(word):
    return f"Done: {word} {COMMON}"


class Run:
    """The people, their dice, and what they expect."""

    def __init__(self, world, clock, seed):
        self.world, self.clock, self.random, self.expected = world, clock, random.Random(seed), Expected()
        self.seed = seed
        self.log = []  # a line for each action
        self.reports = {}  # the word of each routine's next report, by the routine's
        self.read_back = set()  # the shared files that an audit has read, each with the versions that it then had
        self.errands = {}  # the calls that a routine makes before that, by its word
        self.carol, self.dan = Person(world.slack, "Carol"), Person(world.slack, "Dan")  # who is asked, and who is not
        world.slack.users[world.alice.id]["is_admin"] = world.expects_pings = True
        world.model.brain = self._report
        world.model.summarizer = lambda request: "## Goal\n" + " ".join(sorted(words(request.text)))

    def _report(self, request):
        due = words(request.asked) & self.reports.keys()
        for word in due & self.errands.keys():
            return self.errands.pop(word)
        return answer_with(self.reports.pop(due.pop())) if due else "Nobody asked for this."

    def pick(self, options):
        need(options := list(options))
        return self.random.choice(options)

    def tell(self, *details):
        self.log[-1] += " " + " ".join(map(str, details))

    def name(self):
        return str(self.expected.number()).translate(AS_LETTERS)

    def another(self, place):
        return self.pick(other for other in self.expected.places if other is not place and other.owner)

    def text(self):
        """Some are long and alike, so that a version is packed against the one before."""
        lines = [f"{COMMON} {self.expected.word()} café", *[FILLER] * self.pick([0, 0, 30]), ""]
        return self.pick(["\n", "\r\n"]).join(lines)

    async def settled(self):
        await self.world.settled(SECONDS)

    async def answered(self, place, word):
        def answers():
            return [post for post in self._posts_since(place, -_RECENT) if word in text_of(post)]

        await until(answers, SECONDS, lambda: place.thread.replies[-3:])
        await self.settled()
        post = answers()[0]
        place.said.append(Said(post, word))
        place.answers.append(word)
        place.posts += 1
        place.lingering.clear()
        return place.said[-1]

    async def request(self, place, text="", files=(), person=None):
        person, word = person or self.pick([self.world.alice, self.world.bob]), self.expected.word()
        place.thread = await person.mentions(f"{COMMON} {word} {text}", place.thread, files=files)
        place.owner = place.owner or person
        place.said.append(Said(person.last, word, person))
        return place.said[-1]

    async def ask(self, place, *calls, text="", files=(), person=None):
        """A whole turn, in which the model makes these calls. Returns the request."""
        answer = self.expected.word()
        self.world.model.will(*calls, answer_with(answer))
        said = await self.request(place, text, files, person)
        self.tell(f"(asks {said.word}, gets {answer})")
        await self.answered(place, answer)
        return said

    def number_in_the_result(self, pattern):
        return int(re.search(pattern, self.world.model.last.results[0])[1])

    def _posts_since(self, place, start):
        """`Thread.posts` goes through the whole channel, which is too slow to wait on."""
        new = [m for m in self.world.slack.messages[place.thread.channel][start:] if m.get("user") == BOT]
        return [message for message in new if message.get("thread_ts") == place.thread.ts and "files" not in message]

    async def command(self, place, text, person=None):
        await (person or place.owner).says(text, place.thread)
        before = self.world.slack.messages[place.thread.channel].index((person or place.owner).last)
        (post, *_) = await until(lambda: self._posts_since(place, before), SECONDS)
        await self.settled()
        place.posts += 1
        return text_of(post)

    async def download(self, place, path, number):
        before = len(place.thread.uploads)
        await self.command(place, f"!get {path} {number}")
        return [data for _, data in place.thread.uploads[before:]]

    async def start(self, **env):
        await self.world.start(**{"THREADPAD_RETENTION_DAYS": "", **env})
        await self.world.caught_up(SECONDS)

    def expect_reports(self):
        """Before the clock moves. Returns what `reported` waits for."""
        due = [(place, routine, self.expected.word()) for place, routine in self.expected.routines()]
        self.reports = {routine.word: word for _, routine, word in due}
        return due

    async def reported(self, due):
        for place, routine, word in due:
            self.tell(place.name, "gets", word, "from", routine.word)
            report, routine.has_run = await self.answered(place, word), True
            place.save(f"context/routine-{routine.number}.md", Version(answer_with(word).encode(), report))
