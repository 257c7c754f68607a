"""The one way to run heavy or untrusted work: in another process, which can be ended, and gets none of our secrets."""

import asyncio
import os
import sys
from pathlib import Path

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


async def run_script(script: Path, arguments: list[str], given: bytes, seconds: float) -> bytes | None:
    """What it printed, or None if it failed. Raises TimeoutError."""
    child = await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",  # nothing is imported from the script's own folder
        str(script),
        *arguments,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={name: os.environ[name] for name in _PASSED_ON if name in os.environ},
    )
    try:
        async with asyncio.timeout(seconds):
            output, _ = await child.communicate(given)
    finally:
        if child.returncode is None:
            child.kill()
            await child.wait()
    return None if child.returncode else output
