"""Search by meaning."""

import asyncio
import re

import numpy as np
import pytest

from agent.db.words import THREAD_SHIFT
from agent.store.search import likeness, meaning, ranking, vectors
from agent.store.transcript import Entry, Kind
from bot.store import threads
from tests.fakes.asking import search, told
from tests.fakes.embeddings import FakeEmbeddings
from tests.fakes.model import write
from tests.fakes.serving import until

UNEMBEDDED = "SELECT 1 FROM passages WHERE id NOT IN (SELECT passage FROM vectors)"
ORPHANS = "SELECT passage FROM vectors UNION SELECT passage FROM sketches EXCEPT SELECT id FROM passages"


@pytest.fixture
async def server(monkeypatch):
    monkeypatch.setattr(meaning, "RETRY_SECONDS", 0.1)
    async with FakeEmbeddings() as running:
        yield running


async def embedded(world):
    await world.settled()
    await until(lambda: not world.sql(UNEMBEDDED))


async def test_old_and_new_messages_and_files_are_found_by_meaning(world, server):
    world.model.will(write("visit.md", "see the doctor on Monday"), "Saved.")
    old = await world.alice.starts("my car is blue")
    assert "Nothing" in await world.alice.asks("!search automobile", old)
    await world.restart(**server.env, OPENAI_API_KEY="sk-the-models")
    await world.alice.asks("the car needs a wash", old)
    await embedded(world)
    cars, doctors = await told(
        world, world.bob, "C1", search("Alice's automobile", limit=2), search("physician", limit=1)
    )
    assert "my car is blue" in cars and "needs a wash" in cars and "visit.md" in doctors
    assert "automobile" in server.texts and server.keys == {"Bearer none"}
    assert "car" in (await world.cli("search", "--thread", old.key, "--limit", 1, "automobile")).out
    await embedded(world)
    count = len(world.sql("SELECT 1 FROM vectors"))
    await world.alice.deletes(old, old.messages[0])
    await embedded(world)
    await world.alice.asks("!forget confirm", old)
    await world.settled()
    assert len(world.sql("SELECT 1 FROM vectors")) < count - 3
    assert not world.sql(ORPHANS)


@pytest.mark.only_on("sqlite")
async def test_a_server_that_is_down_or_choosy_costs_no_search_and_no_message(idle, server):
    server.down, server.most_chars = True, 400
    world = await idle.start(**server.env)
    thread = await world.alice.starts("my car is blue " + "and so on " * 200)
    assert "my car" in await world.alice.asks("!search blue", thread)
    server.down = False
    await embedded(world)
    assert not world.sql("SELECT 1 FROM vectors WHERE data IS NULL")
    server.models, server.texts = {"other"}, []
    await world.restart(THREADPAD_EMBEDDING_MODEL="other")
    await until(lambda: len(server.texts) >= 3)


@pytest.mark.only_on("sqlite")
async def test_a_message_that_is_deleted_while_the_server_works_leaves_no_vector(idle, server):
    world = await idle.start(**server.env)
    thread = await world.alice.starts()
    await embedded(world)
    server.wait = asyncio.Event()
    await world.bob.says("a secret", thread)
    secret = world.bob.last
    await until(lambda: "a secret" in server.texts)
    await world.bob.deletes(thread, secret)
    server.wait.set()
    await world.alice.starts("another thread")
    await embedded(world)
    assert not world.sql(ORPHANS)


@pytest.mark.only_on("sqlite")
async def test_init_offers_it_and_doctor_checks_it(idle, server):
    url = {"THREADPAD_EMBEDDING_URL": server.env["THREADPAD_EMBEDDING_URL"]}
    ran = await idle.cli("init", stdin="\n\n\nwrong\nmini\n", **url)
    assert "HTTP 404" in ran.out
    assert re.fullmatch(
        r"THREADPAD_EMBEDDING_MODEL=mini\nTHREADPAD_SECRET_KEY=\w+\n", (idle.folder / ".env").read_text()
    )
    assert "ok    Embeddings: mini, 384 dimensions" in (await idle.cli("doctor", **url)).out
    server.down = True
    assert "FAIL  Embeddings" in (await idle.cli("doctor", **url)).out


async def test_a_search_over_many_threads_keeps_to_them(stores):
    numbers = []
    for name in map(str, range(12)):
        async with stores.database.transaction(name) as tx:
            numbers.append((await threads.add(tx, threads.Thread(name, "", "", "", "", 0, 0))).id)
            await stores.transcript.put(tx, name, Entry("1", Kind.ASIDE, "Alice", "we were painting"))
    hits = await stores.finder.search_among([*numbers[1:5], *numbers[6:11]], "paints", 50)
    assert sorted(int(hit.thread) for hit in hits) == [1, 2, 3, 4, 6, 7, 8, 9, 10]


@pytest.mark.parametrize(("dimensions", "in_common"), [(384, 0), (384, 4), (100, 0), (1536, 2)])
async def test_among_many_vectors_the_closest_are_found_from_their_signs(stores, monkeypatch, dimensions, in_common):
    monkeypatch.setattr(likeness, "CLOSEST", 150)
    random, first = np.random.default_rng(1), (1 << THREAD_SHIFT) + 1
    made = random.normal(size=(1501, 30)) @ random.normal(size=(30, dimensions)) / 30**0.5
    made += in_common * random.normal(size=dimensions)
    query, *others = made / np.linalg.norm(made, axis=1)[:, None]
    async with stores.database.transaction() as tx:
        await vectors.put(tx, 7, {key: likeness.packed(key, vector) for key, vector in enumerate(others, first)})
    layout, sketches = ranking.Layout({1: (1500, 0)}), await likeness.sketches(stores.database, [1], 7)
    scores, exact = await likeness.to_a_query(stores.database, 7, layout, sketches, query), np.array(others) @ query
    assert set(layout.ids(np.argsort(-scores)[:10])) >= set(np.argsort(-exact)[:5] + first)
    assert scores.max() == pytest.approx((exact.max() - exact.mean()) / exact.std(), abs=0.5)
    assert await likeness.to_a_query(stores.database, 7, layout, sketches, query[:50]) is None


async def test_past_the_most_that_a_search_compares_the_last_threads_are_left_out(stores, monkeypatch):
    monkeypatch.setattr(vectors, "MOST_SKETCHES", 4)
    keys = [(thread << THREAD_SHIFT) + n for thread in (1, 2, 3) for n in (1, 2)]
    async with stores.database.transaction() as tx:
        await vectors.put(tx, 7, {key: likeness.packed(key, [1.0]) for key in keys})
    assert {*(await likeness.sketches(stores.database, [3, 1, 2], 7))["id"]} == {*keys[:2], *keys[4:]}
