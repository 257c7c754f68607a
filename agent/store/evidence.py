"""What the tool call that is running has read and written. The stores note it here, so no tool can forget to.

It is a context variable, as the claim is. Outside a call, nothing is noted.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from agent.store.versions import Version


@dataclass
class Evidence:
    is_after_borrowing: bool = False  # the model had read beyond the thread when it wrote the call
    cursor: int = 0  # the last entry of the record that the model had been given by then
    read: dict[int, Version] = field(default_factory=dict)  # by id
    wrote: dict[int, Version] = field(default_factory=dict)
    entries: list[int] = field(default_factory=list)  # that it put on the record
    messages: list[tuple[str, int]] = field(default_factory=list)  # that it read: a thread's key, an entry's number
    places: list[str] = field(default_factory=list)  # other threads, channels and spaces, as `Reach` names them
    pages: list[str] = field(default_factory=list)  # addresses
    printed: str = ""  # by a job
    failure: str = ""  # why, if it ran and was then refused
    approver: tuple[str, str] | None = None  # their id and name


_current: ContextVar[Evidence | None] = ContextVar("evidence", default=None)


@contextmanager
def collected(evidence: Evidence) -> Iterator[None]:
    token = _current.set(evidence)
    try:
        yield
    finally:
        _current.reset(token)


def of_the_call() -> Evidence | None:
    return _current.get()


def current() -> Evidence:
    """Outside a call, one that nobody looks at."""
    return _current.get() or Evidence()


def note_read(versions: Iterable[Version]) -> None:
    if evidence := _current.get():
        evidence.read |= {version.id: version for version in versions}


def note_written(versions: Iterable[Version]) -> None:
    if evidence := _current.get():
        evidence.wrote |= {version.id: version for version in versions}


def narrow_to(was_used: Callable[[Version], bool]) -> None:
    """For a call that opens more files than its result draws on, such as a search."""
    if evidence := _current.get():
        evidence.read = {key: version for key, version in evidence.read.items() if was_used(version)}
