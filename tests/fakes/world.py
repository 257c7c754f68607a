"""The real bot between the local Slack, model and search: in this process, or as a process of its own."""

import asyncio
import contextlib
import os
import shutil
import signal
import sqlite3
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import psycopg

from bot import settings
from bot.server import app
from tests.fakes import postgres, slack
from tests.fakes.forked import Forked
from tests.fakes.model import FakeModel
from tests.fakes.people import Person
from tests.fakes.search import FakeSearch
from tests.fakes.serving import PATIENCE, free_port, until

ROOT = Path(__file__).parents[2]


@dataclass
class Ran:
    status: int
    out: str
    err: str


class World:
    def __init__(self, folder, postgres_url=None, forks=False, template=None):
        """`template` is a migrated SQLite file, of which `start` takes a copy. A real process makes its own."""
        self.forks, self._template = forks, template
        self.folder, self.postgres_url = Path(folder), postgres_url
        self.database = postgres_url or self.folder / "threadpad.db"
        self.processes = []
        self._task = self._connection = None
        self.expects_pings = False

    async def __aenter__(self):
        self._stack = contextlib.AsyncExitStack()
        self.slack = await self._stack.enter_async_context(slack.FakeSlack())
        self.model = await self._stack.enter_async_context(FakeModel())
        self.search = await self._stack.enter_async_context(FakeSearch())
        self.alice, self.bob = Person(self.slack, "Alice"), Person(self.slack, "Bob")
        self.env = {
            "SLACK_BOT_TOKEN": slack.BOT_TOKEN,
            "SLACK_APP_TOKEN": slack.APP_TOKEN,
            "SLACK_API_URL": f"{self.slack.url}/api/",
            "OPENAI_BASE_URL": f"{self.model.url}/v1",
            "SEARXNG_URL": self.search.url,
            "DATABASE_URL": self.postgres_url or f"sqlite:///{self.database}",
            "HOST": "127.0.0.1",
        }
        return self

    async def __aexit__(self, kind, *error):
        try:
            for process in self.processes:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
            await self.stop()
        finally:
            if self._connection:
                self._connection.close()
            await self._stack.aclose()
        if kind is None:
            assert self.slack.violations == [] and self.model.violations == []
            assert self.expects_pings or self.slack.pings == []

    def over_http(self):
        self.env |= {"SLACK_APP_TOKEN": "", "SLACK_SIGNING_SECRET": slack.SECRET, "PORT": str(free_port())}
        self.slack.events_url = f"http://127.0.0.1:{self.env['PORT']}/slack/events"

    async def get(self, path, port="PORT"):
        with contextlib.suppress(aiohttp.ClientError):
            async with (
                aiohttp.ClientSession() as http,
                http.get(f"http://127.0.0.1:{self.env[port]}{path}") as response,
            ):
                return response.status, await response.text()
        return None, ""

    async def _ready(self, connections, alive):
        async def ready():
            alive()
            if self.slack.events_url or self.env.get("DISCORD_BOT_TOKEN"):
                return (await self.get("/healthz"))[0] == 200
            return self.slack.connections > connections and await self.slack.is_heard()

        await until(ready)

    async def start(self, **env):
        self.env |= env
        if self._template and not self.postgres_url and not self.database.exists():
            shutil.copy(self._template, self.database)
        self._stop, connections = asyncio.Event(), self.slack.connections
        self._task = asyncio.create_task(app.serve(settings.parse(self.env), self._stop, grace=0))
        await self._ready(connections, lambda: self._task.done() and self._task.result())
        return self

    async def stop(self):
        if task := self._task:
            self._task = None
            self._stop.set()
            await task
            await self._all_hung_up()

    async def _all_hung_up(self):
        await until(lambda: bool(self.processes or self._task) or not self.slack.live_sockets)

    async def restart(self, **env):
        await self.stop()
        await self.start(**env)

    def environ(self, **env):
        names = ("PATH", "LANG", "XDG_CACHE_HOME", "SSL_CERT_DIR")
        kept = {name: os.environ[name] for name in names if name in os.environ}
        return {**kept, "HOME": str(self.folder), "PYTHONPATH": str(ROOT), "TZ": "UTC", **self.env, **env}

    async def launch(self, *arguments, env=None, **options):
        options = {"cwd": self.folder, "stdin": asyncio.subprocess.DEVNULL, **options}
        command = (sys.executable, "-m", "bot", *map(str, arguments))
        return await asyncio.create_subprocess_exec(*command, env=self.environ(**env or {}), **options)

    async def _run(self, arguments, env, *streams):
        if self.forks and "PYTHONPATH" not in env:
            return await Forked(arguments, self.environ(**env), self.folder, streams).start()
        with open(streams[0]) as stdin, open(streams[1], "a") as stdout, open(streams[2], "a") as stderr:
            return await self.launch(*arguments, env=env, stdin=stdin, stdout=stdout, stderr=stderr)

    async def spawn(self, **env):
        """`threadpad serve` as a real process. On Postgres, there may be several."""
        self.env |= env
        connections = self.slack.connections
        process = await self._run(["serve"], {}, os.devnull, *[self.folder / "serve.log"] * 2)
        self.processes.append(process)

        def alive():
            assert process.returncode is None, self.log

        await self._ready(connections, alive)
        return process

    @property
    def process(self):
        return self.processes[-1]

    @property
    def log(self):
        return (self.folder / "serve.log").read_text()

    async def kill(self, how=signal.SIGKILL, process=None):
        """When the last worker has gone, its heartbeat is put back, to spare the next one the wait."""
        self.processes.remove(process := process or self.process)
        with contextlib.suppress(ProcessLookupError):
            process.send_signal(how)
        status = await asyncio.wait_for(process.wait(), 25)
        await self._all_hung_up()
        if self.postgres_url and not (self.processes or self._task):
            self.sql("UPDATE procrastinate_workers SET last_heartbeat = last_heartbeat - interval '1 minute'")
        return status

    async def cli(self, *arguments, stdin="", **env):
        with tempfile.TemporaryDirectory() as folder:
            streams = [Path(folder, name) for name in ("in", "out", "err")]
            streams[0].write_bytes(stdin.encode())
            process = await self._run(arguments, env, *streams)
            try:
                ran = Ran(await process.wait(), *(stream.read_bytes().decode() for stream in streams[1:]))
            finally:
                if process.returncode is None:
                    process.kill()
        assert "Traceback" not in ran.err, ran.err
        return ran

    def sql(self, query, *values):
        if self.postgres_url:
            self._connection = self._connection or psycopg.connect(self.postgres_url, autocommit=True)
            return postgres.run(self._connection, query, values)
        with contextlib.closing(sqlite3.connect(self.database, timeout=10)) as connection, connection:
            return connection.execute(query, values).fetchall()

    def tables(self):
        if self.postgres_url:
            return [name for (name,) in self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
        return [name for (name,) in self.sql("SELECT name FROM sqlite_master WHERE type = 'table'")]

    def tables_holding(self, text):
        """The tables in which some row has `text`, whatever the column."""
        return {name for name in self.tables() if text.lower() in repr(self.sql(f"SELECT * FROM {name}")).lower()}

    def bytes_on_disk(self):
        return b"".join(file.read_bytes() for file in self.folder.glob("threadpad.db*")).lower()

    async def settled(self, seconds=PATIENCE):
        """Everything that was acknowledged has been dealt with."""
        busy = "SELECT id FROM turns UNION ALL SELECT id FROM inbox WHERE payload IS NOT NULL"
        busy += " AND COALESCE(turn, 0) >= 0"  # or it is held until a call has been approved
        busy += " UNION ALL SELECT id FROM loose_ends"
        await until(lambda: not self.sql(busy), seconds)

    async def caught_up(self, seconds=PATIENCE):
        """The last gap has been scanned, and what the scan found is answered."""
        await until(lambda: not self.sql("SELECT 1 FROM threads WHERE behind_since IS NOT NULL"), seconds)
        await self.settled(seconds)
