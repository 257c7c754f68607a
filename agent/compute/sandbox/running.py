"""Runs the model's code in CPython on WebAssembly. This is the only module that knows eryx. It runs in the child.

The guest has no network, variables or processes, and sees only the folders that are mounted here.
"""

import hashlib
import importlib.metadata
import importlib.resources
import shutil
from collections.abc import Callable
from pathlib import Path

import eryx

from agent.compute import limits, watchdog
from agent.compute.sandbox import guest_skills, unlocking
from agent.compute.scratch import Scratch
from agent.errors import Refused

_LIBRARIES = {
    "openpyxl": "paper-xlsx",
    "et_xmlfile": "et-xmlfile",
    "xlsxwriter": "xlsxwriter",
    "tzdata": "tzdata",
    "pypdf": "pypdf",
}
_OURS = {path.name: path.read_text() for path in sorted(Path(__file__).parent.glob("guest*.py"))}
_START = """\
import sys
sys.path.append("/libraries")
sys.pycache_prefix, sys.dont_write_bytecode = "/libraries/bytecode", False
from agent.compute.sandbox import guest
"""
_NO_MEMORY = f"It ran out of memory: the limit is {limits.CODE_MEMORY >> 20} MB. Read large files a row at a time."


def _sandbox(volumes: list[tuple[str, str, bool]], hear: Callable[[bytes], None] | None = None) -> eryx.Sandbox:
    """Its own clock is set out of the way, since `watch` keeps the time."""
    most = eryx.ResourceLimits(
        execution_timeout_ms=3_600_000, max_memory_bytes=limits.CODE_MEMORY, max_vfs_bytes=8 << 20
    )
    return eryx.Sandbox(resource_limits=most, volumes=volumes, on_stdout=hear, on_stderr=hear)


def _libraries(lasting: Path) -> Path:
    """Copies of them, with bytecode, without which each import takes seconds. Only our own code ever writes here."""
    versions = " ".join(map(importlib.metadata.version, ("pyeryx", *_LIBRARIES.values())))
    folder = lasting / f"libraries-{hashlib.sha256(f'{versions}{_OURS}'.encode()).hexdigest()[:12]}"
    if (folder / "ready").exists():
        return folder
    from filelock import FileLock  # it loads asyncio, which would add a sixth to every call

    with FileLock(f"{folder}.lock"):
        if not (folder / "ready").exists():
            shutil.rmtree(folder, ignore_errors=True)
            for name in _LIBRARIES:
                source = str(importlib.resources.files(name))
                shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
            (package := folder / "agent/compute/sandbox").mkdir(parents=True)
            for name, source in (_OURS | {"../../__init__.py": ""}).items():
                (package / name).write_text(source)
            _sandbox([(str(folder), "/libraries", False)]).execute(f"{_START}guest.warm_up()")
            (folder / "ready").touch()
    return folder


def run(scratch: Scratch, code: str, seconds: float, zone: str) -> list[str]:
    """Returns the names of the files that the code read. Raises Refused with its exception."""
    volumes = [
        (str(scratch.work), "/work", False),
        (str(scratch.tmp), "/tmp", False),
        (str(scratch.asked), "/asked", False),
        (str(scratch.answered), "/answered", True),
        (str(_libraries(scratch.lasting)), "/libraries", True),
    ]
    with scratch.printed.open("wb", buffering=0) as printed:

        def hear(chunk: bytes) -> None:
            printed.write(chunk)
            if printed.tell() > limits.PRINTED_BYTES:
                most = f"{limits.PRINTED_BYTES >> 20} MB"
                watchdog.end(scratch, f"It printed more than the limit of {most}. Print a summary, or write a file.")

        sandbox = _sandbox(volumes, hear)
        watchdog.watch(scratch, seconds)
        if "pypdf" in code + guest_skills.libraries_of(guest_skills.scripts_in(str(scratch.work))):
            unlocking.unlock_pdfs(scratch)
        try:
            report = sandbox.execute(f"{_START}result = guest.main({code!r}, {zone!r})").result
        except eryx.EryxError as error:
            is_memory = "memory" in str(error).lower() and "out of bounds" not in str(error)
            raise Refused(_NO_MEMORY if is_memory else "Python crashed, perhaps on too deep a recursion.") from None
    match report:
        case {"error": "", "read": list(read)}:
            return [name for name in read if isinstance(name, str)]
        case {"error": "MemoryError"}:
            raise Refused(_NO_MEMORY)
        case {"error": str(trace)}:
            raise Refused(trace[-4000:])
    raise Refused("The code ended without a result.")
