import asyncio
import sqlite3
import tempfile
from contextlib import AsyncExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.base import empty_checkpoint

from agent.errors import Refused, StorageError
from agent.store.content import Content
from agent.store.files.adding import Conflict
from agent.store.versions import Author
from bot.commands import workspace
from bot.store import erasure
from bot.store.opening import open_stores
from tests.conftest import add_threads
from tests.fakes import postgres

ALICE = Author("Alice")
places = st.tuples(st.sampled_from("ab"), st.sampled_from(["x", "d/x", "X"]))


async def data_of(stores, version):
    async with stores.reader.loaded(version) as data:
        return data


class StoreAgainstADictionary(RuleBasedStateMachine):
    def __init__(self, postgres_url):
        super().__init__()
        self.runner, self.stack = asyncio.Runner(), AsyncExitStack()
        location = postgres_url or Path(self.stack.enter_context(tempfile.TemporaryDirectory())) / "db"
        self.stores = self.runner.run(self.stack.enter_async_context(open_stores(location)))
        self.runner.run(add_threads(self.stores))
        self.model, self.done = {}, []

    def teardown(self):
        async def erase():
            for thread in "ab":
                await erasure.forget(self.stores, thread)
                await erasure.clear(self.stores, thread)

        self.runner.run(erase())
        self.runner.run(self.stack.aclose())
        self.runner.close()

    def save(self, place, data, cause, based_on=None):
        content = None if data is None else Content(data)
        saving = self.stores.files.save(*place, content, ALICE, cause=cause, action="written", based_on=based_on)
        return self.runner.run(saving)

    @rule(place=places, data=st.none() | st.binary(max_size=3), based_on=st.none() | st.integers(0, 3))
    def write_or_delete(self, place, data, based_on):
        versions, cause = self.model.setdefault(place, []), str(len(self.done))
        is_stale = versions and versions[-1] is not None and based_on not in (None, len(versions))
        if is_stale or (based_on or 0) > len(versions):
            with pytest.raises(Conflict):
                self.save(place, data, cause, based_on)
        else:
            versions.append(data)
            self.done.append((place, data, cause, self.save(place, data, cause, based_on).number))

    @precondition(lambda self: self.done)
    @rule(index=st.integers(0))
    def repeat_after_a_crash(self, index):
        *again, number = self.done[index % len(self.done)]
        assert self.save(*again, based_on=0).number == number

    @precondition(lambda self: self.done)
    @rule(index=st.integers(0))
    def restore(self, index):
        place, data, _, number = self.done[index % len(self.done)]
        latest, old = (
            self.runner.run(v) for v in (self.stores.files.latest(*place), self.stores.files.numbered(*place, number))
        )
        self.runner.run(workspace.change(self.stores, latest, old, ALICE, f"restore:{latest.id}"))
        self.model[place].append(data)

    @invariant()
    def agrees(self):
        async def check(files):
            for place, versions in self.model.items():
                kept = reversed(await files.history(*place))
                assert [await data_of(self.stores, v) if v.exists else None for v in kept] == versions
            for thread in "ab":
                present = [path for (t, path), v in self.model.items() if t == thread and v and v[-1] is not None]
                assert [v.path for v in (await files.listing(thread))[0]] == sorted(present)

        self.runner.run(check(self.stores.files))


def test_the_store_agrees_with_a_dictionary(postgres_url):
    runs = settings(max_examples=25, stateful_step_count=25)
    run_state_machine_as_test(lambda: StoreAgainstADictionary(postgres_url), settings=runs)


async def test_limits_refuse_clearly_and_change_nothing(stores, monkeypatch):
    for name, value in {"FILE_BYTES": 10, "THREAD_BYTES": 15, "THREAD_FILES": 2}.items():
        monkeypatch.setattr(f"agent.store.files.adding.{name}", value)

    async def save(path, data):
        return await stores.files.save("a", path, Content(data), ALICE, cause=f"{path}{data}", action="written")

    await save("one", b"1" * 10)
    await save("same bytes", b"1" * 10)
    for path, data, words in [
        ("big", b"2" * 11, "a file can hold"),
        ("one", b"3" * 6, "new thread"),
        ("third", b"", "2 files"),
    ]:
        with pytest.raises(Refused, match=words):
            await save(path, data)
    assert [(v.path, v.number) for v in (await stores.files.listing("a"))[0]] == [("one", 1), ("same bytes", 1)]
    assert (await save("context/brief.md", b"4" * 10)).exists


async def test_a_database_from_a_newer_release_is_refused_untouched(tmp_path):
    async with open_stores(path := tmp_path / "db") as stores:
        await stores.database.write("INSERT INTO migrations VALUES (999)")
    before = path.read_bytes()
    with pytest.raises(StorageError, match="Upgrade Threadpad"):
        async with open_stores(path):
            pass
    assert path.read_bytes() == before and path.stat().st_mode & 0o777 == 0o600


async def test_no_cancel_leaves_a_transaction_open(location, postgres_url):
    def can_lock():
        if postgres_url:
            return postgres.query(postgres_url, "SET lock_timeout = '5s'; LOCK facts, checkpoint_writes") == []
        with closing(sqlite3.connect(location, timeout=10)) as other:
            return other.execute("BEGIN IMMEDIATE").connection.in_transaction

    async with open_stores(location) as stores:
        saver = await stores.database.saver()
        config = {"configurable": {"thread_id": "a", "checkpoint_ns": "", "checkpoint_id": "1"}}

        async def work():
            while True:
                await saver.aput_writes(config, [("messages", "x")], "task")
                async with stores.database.transaction() as tx:
                    await tx.rows("UPDATE facts SET value = value")

        for spins in range(300):
            task = asyncio.create_task(work())
            for _ in range(spins):
                await asyncio.sleep(0)
            for _ in range(2):
                task.cancel()
                await asyncio.sleep(0)
            await asyncio.wait([task])
            assert await asyncio.to_thread(can_lock)
        assert await stores.facts.get("the pool has lost no connection") is None


@pytest.mark.only_on("postgres")
async def test_a_step_writes_only_the_end_of_its_window(stores):
    database, window, saver = stores.database, [], await stores.database.saver()
    config = {"configurable": {"thread_id": "a", "checkpoint_ns": ""}}

    async def save_and_measure(step):
        versions = {"messages": str(step)}
        checkpoint = empty_checkpoint() | {"channel_values": {"messages": window}, "channel_versions": versions}
        await saver.aput(config, checkpoint, {}, versions)
        assert (await saver.aget_tuple(config)).checkpoint == checkpoint
        return (await database.rows("SELECT SUM(length(blob)) AS size FROM checkpoint_blobs"))[0]["size"]

    for step in range(60):
        window.append(HumanMessage(f"<{step:02}>" * 750, id=str(step)))
        written = await save_and_measure(step)
    assert written < 60 * 3000 * 6  # saved whole at each step, it would be thirty times the window
    del window[3]
    await save_and_measure(60)
    await database.prune("a")
    assert await save_and_measure(60) < 60 * 3300
    assert not await database.rows("SELECT 1 FROM checkpoint_blobs WHERE position(? IN blob) > 0", b"<03>")
