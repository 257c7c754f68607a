import asyncio
import contextvars
import os
import pickle
import time
from functools import partial

import pytest

from agent.bounds import large_files, processes
from agent.bounds.slots import Slots, working_for
from agent.errors import Refused
from agent.text.lines import edit
from tests.fakes.serving import until


def python(source):
    return partial(eval, source)


async def test_a_child_gets_none_of_the_bots_secrets(monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-secret")
    monkeypatch.setenv("A_TEAMS_OWN_KEY", "another-secret")
    monkeypatch.setattr(processes, "_idle", [])
    shown = await processes.run(python("str(dict(__import__('os').environ)) + __import__('pypdf').__name__"))
    assert "PATH" in shown and "pypdf" in shown and "secret" not in shown


async def test_only_a_child_that_had_small_and_trusted_work_is_used_again():
    first, second, untrusted = [await processes.run(os.getpid, size=size) for size in (10, 10, None)]
    large, after = [await processes.run(os.getpid, size=size) for size in (1 << 30, 10)]
    assert first == second == untrusted and len({untrusted, large, after}) == 3
    with pytest.raises(ProcessLookupError):
        os.kill(large, 0)


@pytest.mark.parametrize(
    ("work", "error", "words"),
    [
        (partial(edit, "a", "b", "c", everywhere=False), Refused, "was not found"),
        (python("1 / 0"), processes.ChildFailed, "ZeroDivisionError"),
        (partial(os._exit, 3), processes.ChildFailed, "exit status 3"),
        (python("bytes(3 << 30) + b'x'"), processes.ChildFailed, "MemoryError"),
        (python("sum(range(10 ** 12))"), TimeoutError, None),
        (python("__import__('os').getpid"), processes.ChildFailed, None),  # an answer that is not data
    ],
)
async def test_each_way_to_fail(work, error, words):
    with pytest.raises(error, match=words):
        await processes.run(work, seconds=0.5)
    assert await processes.run(partial(pickle.dumps, 1), size=0) == pickle.dumps(1)


async def test_waiting_is_not_timed_as_work_and_one_person_cannot_take_every_child(tmp_path):
    def held_until(name):
        return python(f"(open({str(tmp_path / name)!r}, 'w').close(), open({str(tmp_path / 'pipe')!r}).read())[1]")

    os.mkfifo(tmp_path / "pipe")
    working_for.set("alice")
    flood = [
        asyncio.create_task(processes.run(held_until(f"began{n}"), seconds=0.2)) for n in range(processes.SIZE + 2)
    ]
    await until(lambda: len(list(tmp_path.glob("began*"))) == processes.SIZE - 1)
    working_for.set("bob")
    await processes.run(partial(time.sleep, 0.4), seconds=0.2)
    assert len(list(tmp_path.glob("began*"))) == processes.SIZE - 1 and not any(task.done() for task in flood)
    for task in flood:
        task.cancel()
    await asyncio.wait(flood)
    working_for.set("alice")
    assert await processes.run(python("1 + 1")) == 2


async def test_the_next_place_goes_to_whoever_holds_the_fewest():
    slots, order, done = Slots(2), [], asyncio.Semaphore(0)

    async def work(person):
        working_for.set(person)
        async with slots.one():
            order.append(person)
            await done.acquire()

    tasks = [asyncio.create_task(work(person)) for person in "aaaaabcb"]
    await until(lambda: len(order) == 2)
    tasks.pop(2).cancel()
    for count in range(3, 8):
        done.release()
        await until(lambda: len(order) == count)  # noqa: B023
    done.release(), done.release()
    await asyncio.gather(*tasks)
    assert "".join(order[:4]) == "aabc"


async def test_large_files_are_held_one_at_a_time_and_hold_up_no_small_one():
    async def hold(size):
        async with large_files.holding(size), large_files.holding(size):
            return size

    async with large_files.holding(40 << 20):
        others = [asyncio.create_task(hold(size), context=contextvars.Context()) for size in (20 << 20, 2 << 20)]
        assert await others[1] and not others[0].done()
    assert await others[0]


async def test_a_child_that_has_had_one_file_serves_that_file_again_and_no_other():
    first, again, other = [await processes.run_on(file, os.getpid, size=1) for file in ("a", "a", "b")]
    assert first == again != other
    assert await processes.run(os.getpid) not in (first, other)


async def test_a_child_that_has_had_a_file_is_ended_soon(monkeypatch):
    monkeypatch.setattr(processes, "_RESERVED_SECONDS", 0)
    child = await processes.run_on("c", os.getpid, size=1)
    await until(lambda: all(kept.process.pid != child for kept in processes._idle))
    assert await processes.run_on("c", os.getpid, size=1) != child
