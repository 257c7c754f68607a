"""A real Postgres server that lives for one run, on a free loopback port."""

import glob
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.fakes.serving import free_port

MISSING = "Postgres is not installed: there is no initdb on PATH or in /usr/lib/postgresql"
_OWNER = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}  # it will not run as root


def programs():
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class PostgresServer:
    def __init__(self, durable=False):
        self._durable = durable
        self._numbers = itertools.count(1)

    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="threadpad-postgres-")), free_port()
        if _OWNER:
            shutil.chown(self.folder, _OWNER["user"])
        self._run("initdb", "-U", "threadpad", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *error):
        if (self.folder / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", "data", *arguments]
        ran = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **_OWNER)
        assert ran.returncode == 0, ran.stdout + ran.stderr

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={'on' if self._durable else 'off'}"
        self._run("pg_ctl", "start", "--wait", "-l", "log", "-o", options)

    def stop(self):
        """As in a crash: nothing is written out, and nobody is warned."""
        self._run("pg_ctl", "stop", "--wait", "-m", "immediate")

    def url(self, name):
        return f"postgres://threadpad:database-password@127.0.0.1:{self.port}/{name}"

    def new_database(self, options=""):
        name = f"test{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            # Since version 15 the default is to copy the template through the log, which takes twice as long.
            strategy = "STRATEGY FILE_COPY" if connection.info.server_version >= 150_000 else ""
            connection.execute(f"CREATE DATABASE {name} {options} {strategy}")
        return self.url(name)

    def drop(self, url):
        query(self.url("postgres"), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


def query(url, sql, *values):
    with psycopg.connect(url, autocommit=True) as connection:
        return run(connection, sql, values)


def run(connection, sql, values):
    cursor = connection.execute(sql.replace("?", "%s") if values else sql, values or None)
    return cursor.fetchall() if cursor.description else []
