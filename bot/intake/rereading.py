"""After a restore, a channel is searched for new threads and all of its threads are read, so that its hold can end."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence

from agent.db.database import Reader
from agent.errors import StorageError
from bot.chat.errors import Rejected
from bot.chat.ports import Adapter
from bot.chat.retry import backoff, persist
from bot.logs import loggable
from bot.store import threads

log = logging.getLogger(__name__)

_TRIES = 12  # over about five minutes

Read = Callable[[str], Awaitable[object]]


async def _failures(read: Read, names: Sequence[str]) -> list[str]:
    failed = []
    for name in names:
        try:
            await read(name)
        except StorageError:
            raise
        except Exception as error:
            log.info("The history of %s cannot be read for now: %s", name, loggable(error))
            failed.append(name)
    return failed


async def reread(adapter: Adapter, reader: Reader, channel: str, read_channel: Read, read_thread: Read) -> None:
    """What keeps failing is left to the scans."""
    for attempt in range(_TRIES):
        failed = await _failures(read_channel, [channel])
        at_home = await threads.at_home_in(reader, adapter.platform, channel)
        failed += await _failures(read_thread, [thread.key for thread in at_home if thread.behind_since is not None])
        if not failed:
            return
        await asyncio.sleep(backoff(attempt))
        with contextlib.suppress(Rejected):
            await persist(adapter.channels)  # an outage of the whole platform uses up no tries
    log.warning("A purge made in %s is repeated only once that can be read.", ", ".join(failed))
