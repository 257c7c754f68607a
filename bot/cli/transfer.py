"""`threadpad backup`, `restored` and `migrate`: all that a database holds, to somewhere else."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, cast

from agent.db.sqlite import Sqlite
from agent.errors import Refused
from agent.store.stores import Stores
from agent.text.lines import counted
from bot.intake.backfill import answer_nothing_missed
from bot.settings import is_postgres
from bot.store import jobs, questions, restores, threads
from bot.store.opening import open_stores
from bot.store.schema import DISPOSABLE

if TYPE_CHECKING:
    from agent.db.postgres import Postgres


def _existing(location: Path | str, on_postgres: str) -> Path:
    if isinstance(location, str):
        raise Refused(on_postgres)
    if not location.is_file():
        raise Refused(f"There is no database at {location}. Check DATABASE_URL.")
    return location


async def _copy(source: Path, empty_file: Path) -> None:
    async with open_stores(source) as stores:
        await cast(Sqlite, stores.database).copy_to(empty_file)
    async with open_stores(empty_file) as copy:
        await questions.restored(copy.database)  # the calls may run before the copy is restored
        await restores.mark_as_a_copy(copy.database)


async def backup(location: Path | str, file: Path) -> None:
    source = _existing(location, "This backs up SQLite. For Postgres, use pg_dump or your provider's backups.")
    if os.path.lexists(file):  # noqa: ASYNC240
        raise Refused(f"{file} exists already, and was left as it is. Name a new file.")
    try:
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:  # never half a backup
            draft = Path(folder, "draft.db")
            draft.touch(mode=0o600)  # noqa: ASYNC240
            await _copy(source, draft)
            draft.rename(file)  # noqa: ASYNC240
    except OSError as error:
        raise Refused(f"Cannot write {file}: {error.strerror}.") from None
    print(f"Wrote {file}.")


async def restored(stores: Stores) -> None:
    await answer_nothing_missed(stores)
    await restores.mark_as_a_copy(stores.database)
    print("At its next start, the bot will remember what has been said since this copy, and not answer it again.")
    print("Logins to MCP servers do not come back with a copy, and must be made again.")


async def migrate(location: Path | str, url: str) -> None:
    source = _existing(location, "DATABASE_URL must name the SQLite database to move from, and it names Postgres.")
    if not is_postgres(url):
        raise Refused("--to must look like postgres://USER:PASSWORD@HOST/NAME.")
    async with contextlib.AsyncExitStack() as stack:
        old = (await stack.enter_async_context(open_stores(source))).database
        for platform in ("slack", "discord"):
            if not await stack.enter_async_context(old.exclusively(platform)):
                raise Refused("A `threadpad serve` is running on the SQLite database. Stop it first.")
        for thread in await threads.on_platform(old, "terminal"):
            async with old.exclusively(thread.key) as is_free:
                if not is_free:
                    raise Refused(f"A `threadpad chat` has {thread.key} open. Leave it first.")
        new = (await stack.enter_async_context(open_stores(url))).database
        if await jobs.has_a_live_worker(new):
            raise Refused("A `threadpad serve` is running on the new database. Stop it first.")
        from agent.db.moving import move

        counts = await move(cast(Sqlite, old), cast("Postgres", new), DISPOSABLE)
        await restores.carry_over(old, new)
    nouns = {"threads": "thread", "messages": "message", "versions": "file version", "checkpoints": "checkpoint"}
    moved = ", ".join(counted(counts.get(table, 0), noun) for table, noun in nouns.items())
    print(f"Moved and verified: {moved}. Now point DATABASE_URL at Postgres. {source} is unchanged.")
