"""The folder that one job works in. It holds a thread's files, so it goes when the job ends, however that is."""

import asyncio
import contextlib
import os
import shutil
import stat
import uuid
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import NamedTuple

import platformdirs
from filelock import FileLock, Timeout

from agent.errors import Refused

UNTOUCHED = 1_000_000_000  # the time that a given file bears until it is written to
_JOB = "job-"


class Scratch(NamedTuple):
    """A job's code sees `work` and `tmp` alone, so it cannot forge what lies beside them."""

    root: str

    @property
    def work(self) -> Path:
        return Path(self.root, "work")

    @property
    def tmp(self) -> Path:
        return Path(self.root, "tmp")

    @property
    def printed(self) -> Path:
        return Path(self.root, "printed")

    @property
    def verdict(self) -> Path:
        """Why the job was ended, if it was."""
        return Path(self.root, "verdict")

    @property
    def lasting(self) -> Path:
        """What all jobs share. It holds nothing of any thread."""
        return Path(self.root).parent

    def give(self, name: str, data: bytes) -> None:
        path = self.work / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(data)
        except OSError as error:
            raise Refused(f"{name} cannot be put on my disk for this work: {error.strerror}.") from None
        os.utime(path, (UNTOUCHED, UNTOUCHED))

    def written(self) -> dict[str, int]:
        """The size of each file that the job wrote. A link may point anywhere on this machine, so none is followed."""
        found = ((path, status) for path, status in entries(self.work) if stat.S_ISREG(status.st_mode))
        return {str(p.relative_to(self.work)): s.st_size for p, s in sorted(found) if s.st_mtime != UNTOUCHED}


def entries(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with contextlib.suppress(OSError):  # a running job has just removed it
                yield Path(parent, name), Path(parent, name).lstat()


def home() -> Path:
    folder = platformdirs.user_cache_path("threadpad")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise Refused(f"My cache folder cannot be written ({error.strerror}). Set XDG_CACHE_HOME.") from None
    return folder


def _lock(root: str | Path) -> FileLock:
    return FileLock(f"{root}.lock", timeout=0, thread_local=False)


def _remove(root: str | Path) -> None:
    shutil.rmtree(root, ignore_errors=True)
    Path(f"{root}.lock").unlink(missing_ok=True)


@contextlib.asynccontextmanager
async def scratch_folder() -> AsyncIterator[Scratch]:
    scratch = Scratch(str(home() / f"{_JOB}{uuid.uuid4().hex}"))
    with _lock(scratch.root):
        try:
            scratch.work.mkdir(parents=True)
            scratch.tmp.mkdir()
            yield scratch
        finally:
            await asyncio.shield(asyncio.to_thread(_remove, scratch.root))


def sweep() -> None:
    """Remove what a killed process has left. A live one holds its folders' locks."""
    for left in platformdirs.user_cache_path("threadpad").glob(f"{_JOB}*"):
        root = left.with_suffix("")
        with contextlib.suppress(Timeout, OSError), _lock(root):
            _remove(root)
