"""In the bot: has each workbook that code wrote calculated, in a child of its own.

The sandbox leaves word in `scratch.asked` of which workbook each came from. Code could forge that, and so spoil only
its own results. Code that wants the new values at once leaves the workbook there too, and waits for the answer.
"""

import asyncio
import contextlib
import itertools
import os
import stat
from collections.abc import AsyncIterator
from datetime import datetime
from functools import partial

from pydantic import TypeAdapter

from agent.bounds import large_files, processes
from agent.compute import limits
from agent.compute.scratch import Scratch
from agent.compute.workbooks import child
from agent.compute.workbooks.records import Calculated, Origin, Sheets
from agent.errors import Refused
from agent.store.content import digest
from agent.store.transcript import zone_named

ENDINGS = (".xlsx", ".xlsm", ".xltx", ".xltm")
_NOTE = TypeAdapter(tuple[str, Sheets])  # the origin's hash, and what became of its sheets
_TOO_MUCH = f"the calculation went past the limit of {limits.SECONDS} s or {limits.CALCULATING_MEMORY >> 20} MB"


class Unreadable(Refused):
    pass


class Calculator:
    def __init__(self, scratch: Scratch, zone: str) -> None:
        self._scratch, self._now = scratch, datetime.now(zone_named(zone)).replace(tzinfo=None)
        self._seconds_left: float = limits.SECONDS * 3

    def _left(self, name: str) -> bytes | None:
        """A link may point anywhere on this machine, so none is followed."""
        with contextlib.suppress(OSError, ValueError):
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with open(os.open(self._scratch.asked / os.path.basename(name), flags), "rb") as file:
                status = os.fstat(file.fileno())
                if stat.S_ISREG(status.st_mode) and status.st_size <= limits.MADE_BYTES:
                    return file.read(status.st_size)
        return None

    def _is_asked(self, name: str) -> bool:
        return os.path.lexists(self._scratch.asked / name)

    def origin_of(self, data: bytes) -> Origin | None:
        with contextlib.suppress(ValueError):
            source, sheets = _NOTE.validate_json(self._left(f"{digest(data)}.origin") or b"")
            return Origin(earlier, sheets) if (earlier := self._left(source)) else None
        return None

    async def calculate(self, name: str, data: bytes, origin: Origin | None) -> Calculated:
        """If the engine takes too much, a second child stores what can be known without it. Raises Refused."""
        clock = asyncio.get_running_loop().time
        for unable in ("", _TOO_MUCH):
            if self._seconds_left <= 0:
                raise Refused(f"Its workbooks took more than the limit of {limits.SECONDS * 3} seconds to calculate.")
            began, work = clock(), partial(child.work, name, data, origin, self._now, unable)
            try:
                with contextlib.suppress(TimeoutError, processes.ChildFailed):
                    return await processes.run_apart(work, {}, limits.SECONDS)
            finally:
                self._seconds_left -= clock() - began
        raise Unreadable(f"The formulas of {name} could not be checked: it is damaged, or too large.")

    async def _answer(self, question: str) -> None:
        answers = self._scratch.answered
        async with large_files.holding((self._scratch.asked / question).lstat().st_size):
            data = await asyncio.to_thread(self._left, question) or b""
            try:
                origin = await asyncio.to_thread(self.origin_of, data)
                made = await self.calculate("the workbook", data, origin or Origin(data))
            except Refused as refusal:
                made = Calculated(b"", warnings=(str(refusal),))
            await asyncio.to_thread((answers / "book").write_bytes, made.data)
        (answers / "notes").write_text("\n".join(made.warnings), "utf-8")
        (answers / question).touch()

    @contextlib.asynccontextmanager
    async def answering(self) -> AsyncIterator[None]:
        """While the code runs. The sandbox can call nothing outside it, so the two look at folders."""

        async def answer_all() -> None:
            for question in map(str, itertools.count()):
                while not self._is_asked(question):  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
                await self._answer(question)

        task = asyncio.create_task(answer_all())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])
