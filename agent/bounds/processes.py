"""The one way to run heavy or untrusted work: in a bounded pool of processes, which get none of our secrets.

The work is a module's function, or a `partial` of one. It returns plain data, or the agent's named tuples.
Its limit counts processor time, so neither the wait for a slot nor a busy machine uses it up.
"""

import asyncio
import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from agent.bounds.slots import Slots
from agent.errors import Refused

T = TypeVar("T")

SIZE = min(max(os.cpu_count() or 1, 3), 6)
SECONDS = 60.0
_MAIN = Path(__file__).with_name("process_main.py")
INLINE_BYTES = 50_000  # work on no more than this takes a few milliseconds
_KEPT_BYTES = 1 << 20  # after more than this a child is ended, since Python gives little memory back
_RESERVED_SECONDS, _RESERVED_BYTES = 30.0, 4 << 20

# What Python needs to start, and to find its packages.
_PASSED_ON = (
    "PATH",
    "HOME",
    "LANG",
    "LC_ALL",
    "LD_LIBRARY_PATH",
    "PYTHONHOME",
    "PYTHONPATH",
    "PYTHONUSERBASE",
    "SYSTEMROOT",
)
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # openpyxl loads NumPy, which would start a busy thread for each core


class ChildFailed(Exception):
    """Its message names the exception, or says how the process ended."""


class _DataOnly(pickle.Unpickler):
    """A hostile file may have taken the child over, so its answer must not run code here."""

    def find_class(self, module: str, name: str) -> type:
        found = getattr(sys.modules.get(module), name, None) if module.startswith("agent.") else None
        if not (isinstance(found, type) and issubclass(found, tuple)):
            raise pickle.UnpicklingError(name)
        return found


class _Child:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self.file = ""  # once it has had an untrusted one, it serves no other
        self.expiry: asyncio.TimerHandle | None = None
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(_MAIN)],  # -P: import nothing from the script's folder
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: os.environ[name] for name in _PASSED_ON if name in os.environ} | _ONE_THREAD | dict(variables),
            start_new_session=True,  # Ctrl-C is for the bot
        )

    def exchange(self, work: Callable[[], object], seconds: float) -> tuple[str, Any]:
        """Blocks until the child answers or dies."""
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump((work, seconds), self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()
            return cast(tuple[str, Any], _DataOnly(self.process.stdout).load())
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.end()
        is_late = self.process.returncode == -getattr(signal, "SIGPROF", -1)
        return "late" if is_late else "failed", f"exit status {self.process.returncode}"

    def end(self) -> None:
        self.process.kill()
        with contextlib.suppress(OSError), self.process:  # which closes the pipes
            self.process.wait()


_slots = Slots(SIZE, most_each=SIZE - 1)
_idle: list[_Child] = []


@atexit.register
def _end_the_idle() -> None:
    while _idle:
        _idle.pop().end()


def _retire(child: _Child) -> None:
    if child in _idle:
        _idle.remove(child)
        child.end()


def _a_child(file: str = "") -> _Child:
    for child in [child for child in reversed(_idle) if child.file == file]:
        if child.process.poll() is None:
            _idle.remove(child)
            return child
        _retire(child)
    return _Child({})


async def _run_in(child: _Child, work: Callable[[], T], seconds: float, *, may_be_kept: bool) -> T:
    outcome = "failed"
    try:
        async with asyncio.timeout(seconds * 5 + 60):  # for one that waits, and uses no processor time
            outcome, value = await asyncio.to_thread(child.exchange, work, seconds)
    finally:
        if outcome in ("done", "refused") and may_be_kept:
            _idle.append(child)
        else:
            child.process.kill()
            await asyncio.shield(asyncio.to_thread(child.end))
    if outcome == "done":
        return cast(T, value)
    raise {"refused": Refused, "late": TimeoutError}.get(outcome, ChildFailed)(value)


async def run(work: Callable[[], T], *, size: int | None = None, seconds: float = SECONDS) -> T:
    """`size` is that of its input. Without one, the work is untrusted, and its child is given no other.

    Raises Refused if the work does, and else TimeoutError or ChildFailed.
    """
    async with _slots.one():
        return await _run_in(_a_child(), work, seconds, may_be_kept=size is not None and size <= _KEPT_BYTES)


async def run_on(file: str, work: Callable[[], T], *, size: int, seconds: float = SECONDS) -> T:
    """Like `run` for untrusted work. Its child is kept a little while for the same `file`, which saves a start."""
    async with _slots.one():
        child = _a_child(file)
        if child.expiry:
            child.expiry.cancel()
        for oldest in [other for other in _idle if other.file][: 1 - SIZE]:
            _retire(oldest)
        try:
            child.file = file
            return await _run_in(child, work, seconds, may_be_kept=size <= _RESERVED_BYTES)
        finally:
            child.expiry = asyncio.get_running_loop().call_later(_RESERVED_SECONDS, _retire, child)


async def run_apart(work: Callable[[], T], variables: Mapping[str, str], seconds: float) -> T:
    """Like `run`, in a new child with these variables too. The caller bounds how many there are."""
    return await _run_in(_Child(variables), work, seconds, may_be_kept=False)


async def run_if_heavy(work: Callable[[], T], size: int) -> T:
    """For our own code, whose time follows the `size` of its input."""
    return work() if size <= INLINE_BYTES else await run(work, size=size)
