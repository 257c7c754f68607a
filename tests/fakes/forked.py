"""The real command in a process of its own, forked from one that has done the imports, which take seconds."""

import asyncio
import multiprocessing
import os
import sys
import time

from tests.fakes.serving import until

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.fakes.preloaded"])


def _run(arguments, environ, folder, streams):
    from bot.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environ)
    time.tzset()
    for number, (name, path) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND if number else os.O_RDONLY), number)
        setattr(sys, name, open(number, "w" if number else "r", buffering=1, closefd=False))  # noqa: SIM115
    sys.argv = ["threadpad", *arguments]
    main()


class Forked:
    """As much of asyncio's Process as the tests use. Its three streams are files."""

    def __init__(self, arguments, environ, folder, streams):
        self._process = _FORKS.Process(target=_run, args=(list(map(str, arguments)), environ, folder, streams))

    async def start(self):
        await asyncio.to_thread(self._process.start)
        self.pid = self._process.pid
        return self

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def kill(self):
        self._process.kill()

    async def wait(self):
        await until(lambda: self.returncode is not None, 170)
        return self.returncode
