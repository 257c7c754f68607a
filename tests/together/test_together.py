"""The features together, in a seeded order, against what must hold whatever the order. `make together` runs it long."""

import asyncio
import contextlib
import os
import re
import sqlite3

import pytest

from tests.fakes.serving import until
from tests.fakes.skills import offered
from tests.together import actions, channel_files, questions, skills  # noqa: F401 (each adds its cards to the deck)
from tests.together.expected import words
from tests.together.run import ACTIONS, AFTER, SECONDS, NotNow, Run

SEEDS = os.environ.get("TOGETHER_SEEDS", "1").split()
STEPS = int(os.environ.get("TOGETHER_STEPS", "0"))
MOST_EXTRA_STEPS = 100  # for the actions that have yet to find their moment

_ANSWER = re.compile(r"^Done: (\w+)")
_WORD_INDEX = re.compile(r"passage_terms_\d+")  # SQLite's keeps a deleted text's words for up to an hour


async def take_a_step(run, deck):
    """Plays the first card that can be played, and shuffles a new deck under the rest when there is none."""
    while True:
        for card in deck:
            for place in run.random.sample(run.expected.places, len(run.expected.places)):
                run.log.append(f"{place.name}: {card.__name__}")
                try:
                    await card(run, place)
                except NotNow:
                    run.log.pop()
                    continue
                deck.remove(card)
                return card, place
        cards = [card for card, count in ACTIONS.items() for _ in range(count - deck.count(card))]
        deck += run.random.sample(cards, len(cards))


def still_to_play(run, taken):
    """The actions that have not been played, and under them those that lead up to one."""
    deck, cards = [], [card for card in ACTIONS if card not in taken]
    while cards:
        deck += run.random.sample(cards, len(cards))
        cards = [first for card in cards for first in AFTER[card]]
    return deck


def check_the_answers(run):
    for place in (place for place in run.expected.places if place.thread):
        replies = place.thread.replies
        assert len(replies) == place.posts, (place.name, replies[-3:])
        assert [word for text in replies for word in _ANSWER.findall(text)] == place.answers
        assert not place.thread.spinning


def check_what_the_model_was_sent(run, removed):
    model = run.world.model
    for request in model.requests + model.summaries:
        assert words(request.text) & removed == set(), [item for item in request.items if words(item.text) & removed]
    model.requests.clear()
    model.summaries.clear()


def _dump(world):
    """On SQLite, opening the file costs more than reading a table."""
    tables = [table for table in world.tables() if not _WORD_INDEX.match(table)]
    if world.postgres_url:
        return {table: repr(world.sql(f"SELECT * FROM {table}")) for table in tables}
    with contextlib.closing(sqlite3.connect(world.database, timeout=SECONDS)) as connection:
        return {table: repr(connection.execute(f"SELECT * FROM {table}").fetchall()) for table in tables}


def _removed_words_by_table(run):
    removed, lingering = run.expected.removed(), set().union(*(place.lingering for place in run.expected.places))
    found = {}
    for table, rows in _dump(run.world).items():
        spared = lingering if table.startswith("checkpoint") else set()
        if back := words(rows) & removed - spared:
            found[table] = back
    return found


async def check_the_tables(run):
    """On Postgres, a turn's earlier checkpoints go only after it has ended."""
    await until(lambda: not _removed_words_by_table(run), SECONDS, lambda: _removed_words_by_table(run))
    taught = {note.word for place in run.expected.places for note in place.notes}  # a reply may quote any other
    assert words(repr(run.world.sql("SELECT * FROM notes"))) == taught


async def check_the_files(run, place):
    listing = "\n".join([await run.command(place, f"!files {folder}") for folder in ("", "context", "channel")])
    listed = dict(re.findall(r"- `([^`]+)` · .* · v(\d+) ", listing))
    listed.pop("context/brief.md", None)
    assert listed == {path: str(len(versions)) for path, versions in place.seen().items()}
    assert set(re.findall(r"`([^`]+)` · .*out of date", listing)) == set(place.out_of_date())
    shared = place.channel.kept() | run.expected.team.files
    unread = {path: versions for path, versions in shared.items() if (path, *versions) not in run.read_back}
    run.read_back |= {(path, *versions) for path, versions in shared.items()}
    for path, versions in (place.kept() | unread).items():
        for number, version in enumerate(versions, 1):
            data = [version.data] if version and version.data else []
            assert await run.download(place, path, number) == data, place.thread.replies[-1]


def _words_in_texts(place):
    return [word for path in actions.texts(place) for word in sorted(words(place.latest(path).data))]


async def check_the_search(run, place):
    """It asks in capitals, so that its own question is not taken for a word that has come back."""
    if removed := sorted(run.expected.removed()):
        some = run.random.sample(removed, min(len(removed), 20))
        assert words(await run.command(place, f"!search {' '.join(some).upper()}")) & set(removed) == set()
    kept, shared = [said.word for said in place.said] + _words_in_texts(place), _words_in_texts(place.channel)
    for word in run.random.sample(kept, min(len(kept), 2)) + run.random.sample(shared, min(len(shared), 1)):
        assert word in await run.command(place, f"!search {word.upper()}")


async def check_the_notes_and_routines(run, place):
    in_force = (await run.command(place, "!memory")).partition("No longer in use")[0]
    assert words(in_force) == {note.word for note in run.expected.notes_in_force()}
    assert words(await run.command(place, "!routines")) == {routine.word for _, routine in run.expected.routines()}


async def check_the_question(run, place):
    assert ("Carol" in await run.command(place, "!status")) == any(question.is_open for question in place.questions)


async def check_why(run, place):
    said = await run.command(place, "!why")
    assert re.search("came about|not answered anything", said), said
    assert words(said) & run.expected.removed() == set()


async def check_the_window(run, place):
    await run.ask(place)
    sent = run.world.model.last
    assert {said.word for said in place.said if said.person} - words(sent.text) == set()
    notes = "".join(re.findall(r"^\[Note \d.*", sent.text, re.MULTILINE))
    assert words(notes) == {note.word for note in run.expected.notes_in_force()}
    lines = sorted((re.search(r"\w+/skills/\S+\.md", line)[0], *words(line)) for line in offered(run.world))
    assert lines == sorted((path, skills.description(text)) for path, text in run.expected.skills().items())


def check_the_database(world):
    if world.postgres_url:  # which holds its own constraints at each write
        world.sql("CREATE EXTENSION IF NOT EXISTS amcheck")
        ours = "FROM pg_class WHERE relnamespace = 'public'::regnamespace"
        b_tree = "SELECT oid FROM pg_am WHERE amname = 'btree'"
        assert world.sql(f"SELECT bt_index_check(oid, true) {ours} AND relam = ({b_tree})")  # it raises at a fault
        assert world.sql(f"SELECT verify_heapam(oid) {ours} AND relkind = 'r'") == []
        return
    assert world.sql("PRAGMA integrity_check") == [("ok",)]
    assert world.sql("PRAGMA foreign_key_check") == []
    indexes = list(filter(_WORD_INDEX.fullmatch, world.tables()))
    assert indexes
    for index in indexes:
        world.sql(f"INSERT INTO {index} ({index}) VALUES ('integrity-check')")  # it raises at a fault


async def audit(run, place):
    """All that people can see of a thread. It takes a turn, which may mend things, so only some steps have one."""
    run.log.append(f"{place.name}: (audit)")
    removed = run.expected.removed()
    for check in (check_the_files, check_the_search, check_the_notes_and_routines, check_the_question, check_why):
        await check(run, place)
    await check_the_window(run, place)
    check_what_the_model_was_sent(run, removed)
    await asyncio.to_thread(check_the_database, run.world)  # the bot needs this loop to give up its lock


@pytest.fixture(params=SEEDS)
def run(request, clock, idle):
    idle.slack.rate, idle.slack.ack_seconds = 1000, SECONDS
    return Run(idle, clock, int(request.param))


@pytest.mark.usefixtures("sandbox")
async def test_nothing_is_lost_and_nothing_comes_back(run):
    try:
        await play(run)
        await audit_everything(run)
    finally:  # pytest shows it if the test fails
        print(f"To repeat: TOGETHER_SEEDS={run.seed} TOGETHER_STEPS={STEPS} make together", *run.log, sep="\n")


async def play(run):
    deck, taken = [], set()
    await run.start(THREADPAD_CONTEXT_TOKENS="12000")
    for step in range(1, STEPS + MOST_EXTRA_STEPS):
        removed = run.expected.removed()
        if step > STEPS:
            deck = still_to_play(run, taken)
        card, place = await take_a_step(run, deck)
        taken.add(card)
        await run.settled()
        check_the_answers(run)
        check_what_the_model_was_sent(run, removed & run.expected.removed())
        await check_the_tables(run)
        if place.owner and run.random.random() < 0.2:
            await audit(run, place)
        if step >= STEPS and taken == set(ACTIONS):
            break
    assert set(ACTIONS) - taken == set()


async def audit_everything(run):
    run.log.append("(a last restart)")
    await run.world.stop()
    await run.start()
    for place in (place for place in run.expected.places if place.owner):
        run.read_back.clear()  # so that each thread reads them all
        await audit(run, place)
    check_the_answers(run)
    await check_the_tables(run)

    def on_the_disk():
        data = b"".join(file.read_bytes() for file in run.world.folder.glob("threadpad.db*"))
        return words(data) & run.expected.removed() - run.expected.unscrubbed

    await until(lambda: not on_the_disk(), SECONDS, on_the_disk)
