"""Versions are stored against each other, and come back byte for byte."""

import asyncio
import random
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.store import blobs, packing, purge
from agent.store.content import Content
from agent.store.packing import Link
from agent.store.search import index
from tests.agent.store.test_store import ALICE, data_of


def noise(size, seed=1):
    return random.Random(seed).randbytes(size)


async def save(stores, path, data, form="latin-1"):
    cause = f"{path}:{len(await stores.files.history('a', path))}"
    return await stores.files.save("a", path, Content(data, form), ALICE, cause=cause, action="written")


@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 900), st.binary(max_size=40)), max_size=6))
def test_any_run_of_edits_comes_back_across_pieces(edits):
    with mock.patch.multiple(packing, _PIECE=1024, _REACH=512):
        chain = [Link(data := noise(3000), None)]
        for at, removed, added in edits:
            data = data[:at] + added + data[at + removed :]
            if packed := packing.against(data, chain):
                chain.append(Link(packed, len(data)))
            else:
                chain = [Link(packed, len(data)) if (packed := packing.alone(data)) else Link(data, None)]
            assert packing.unpack(chain) == data


def test_an_edit_of_a_file_beyond_zstds_reach_is_small_too():
    old = noise(20 << 20)
    new = b"first" + old[: 9 << 20] + old[(9 << 20) + 5000 :]
    packed = packing.against(new, [Link(old, None)])
    assert len(packed) < len(new) / 200 and packing.unpack([Link(old, None), Link(packed, len(new))]) == new


async def test_many_edits_cost_little_and_no_version_is_far_from_a_whole_one(stores):
    data, saved = noise(20_000), []
    for number in range(110):
        data = data[: number * 100] + b"edited" + data[number * 100 + 3 :]
        saved.append((await save(stores, "a.txt", data), data))
    assert await blobs.total(stores.database, "a") < 4 * 20_000
    for version, data in saved:
        assert await data_of(stores, version) == data
        assert len(await blobs.chain(stores.database, "a", version.hash)) <= 50


async def test_a_copy_outlives_the_purge_of_the_versions_that_it_was_stored_against(stores):
    first = noise(5000) + b"a secret"
    second, third = noise(5000), noise(5000) + b"more"
    for data in (first, second, third):
        await save(stores, "a.txt", data)
    copies = [await save(stores, "copy.txt", second), await save(stores, "copy.txt", second + b"of its own")]
    async with stores.database.transaction("a") as tx:
        assert await stores.files.drop_versions(tx, "a", "a.txt") == 3
    await purge.free_bytes(stores, "a")
    assert [await data_of(stores, copy) for copy in copies] == [second, second + b"of its own"]
    rows = await stores.database.rows("SELECT data FROM blobs")
    assert len(rows) == 2 and b"a secret" not in b"".join(row["data"] for row in rows)


async def test_a_version_is_stored_whole_if_the_one_before_is_purged_meanwhile(stores, monkeypatch):
    await save(stores, "a.txt", noise(5000))
    read = blobs.chain

    async def read_and_purge(*arguments):
        monkeypatch.setattr(blobs, "chain", read)
        chain = await read(*arguments)
        async with stores.database.transaction("a") as tx:
            await stores.files.drop_versions(tx, "a", "a.txt")
        await purge.free_bytes(stores, "a")
        return chain

    monkeypatch.setattr(blobs, "chain", read_and_purge)
    assert await data_of(stores, await save(stores, "a.txt", noise(5000) + b"!")) == noise(5000) + b"!"


@pytest.mark.parametrize("steps", [0, 1, 3, 5])
async def test_a_large_file_whose_indexing_was_cut_short_is_found_whole(stores, monkeypatch, steps):
    def text(word):
        return " ".join(f"{word}{number}" for number in range(20_000)).encode()

    await save(stores, "a.txt", text("old"))
    assert await stores.finder.search("a", "old7")
    await save(stores, "a.txt", text("new"))
    in_steps = index.in_steps

    async def cut_short(database, thread, step):
        for _ in range(steps):
            async with database.transaction(thread) as tx:
                await step(tx)
        raise asyncio.CancelledError

    monkeypatch.setattr(index, "in_steps", cut_short)
    with pytest.raises(asyncio.CancelledError):
        await stores.finder.finish_indexing("a")
    monkeypatch.setattr(index, "in_steps", in_steps)
    for number in (7, 10_007, 19_999):
        assert [f"new{number}" in hit.text for hit in await stores.finder.search("a", f"new{number}")] == [True]
        assert await stores.finder.search("a", f"old{number}") == []
