"""The operator's commands on stored data. They work beside a running server, and load no model."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC
from pathlib import Path

from agent.errors import Refused, StorageError
from agent.store.spaces import is_a_channels, is_shared
from agent.store.stores import Stores
from agent.text.lines import counted, storable
from bot.attachments.export import export as export_thread
from bot.chat.markdown import when
from bot.intake import shared_purges
from bot.store import erasure, spaces, threads


async def _require(stores: Stores, key: str) -> None:
    if key != storable(key) or not (await threads.get(stores.database, key) or await spaces.get(stores.database, key)):
        raise Refused(f"There is no thread {key}. `threadpad threads` lists them.")


async def list_threads(stores: Stores, as_json: bool) -> None:
    """And after them, the channels and teams that have files."""
    found = [(t.key, title, t.active_at) for t, title in (await threads.all_titled(stores.database)).items()]
    for space in await spaces.every(stores.database):
        kept = [*await stores.files.newest(space.key, 1), *await stores.files.deleted(space.key)]
        if kept:
            count = counted((await stores.files.listing(space.key, None, limit=0))[1], "file")
            title = f"The {'channel' if space.channel else 'team'}'s files: {count}"
            found.append((space.key, title, max(version.saved_at for version in kept)))
    if as_json:
        print(json.dumps([{"key": key, "title": title, "active_at": at} for key, title, at in found]))
        return
    for key, title, at in found:
        print(f"{key}  {when(at, UTC)}  {_printable(title)}")


def _printable(text: str) -> str:
    return "".join(char for char in text if char.isprintable())


async def search(stores: Stores, key: str, queries: Iterable[str], limit: int, as_json: bool) -> None:
    await _require(stores, key)
    for query in queries:
        hits = await stores.finder.search(key, query, limit)
        if as_json:
            print(json.dumps([asdict(hit) for hit in hits]), flush=True)
            continue
        for hit in hits:
            place = hit.path if hit.kind == "file" else hit.link
            print(
                _printable(f"{hit.speaker}, {when(hit.sent_at, UTC)} {place}"),
                f"    {_printable(hit.excerpt)}",
                sep="\n",
            )
        if not hits:
            print("Nothing matches.")


async def export(stores: Stores, key: str, folder: Path) -> None:
    await _require(stores, key)
    try:
        count = await export_thread(stores, key, folder)
    except OSError as error:
        raise Refused(f"Cannot write {error.filename}: {error.strerror}.") from None
    except UnicodeEncodeError:
        raise Refused("This locale cannot spell a file's name. Export to a new folder with PYTHONUTF8=1.") from None
    print(f"Wrote {counted(count, 'file')}{'' if is_shared(key) else ' and transcript.md'} to {folder}.")


async def forget(stores: Stores, key: str) -> None:
    if await erasure.find_erased(stores.database, storable(key)) is None:  # else it may be a second try
        await _require(stores, key)
    if await threads.get(stores.database, key):
        await erasure.forget(stores, key)
    elif is_shared(key):
        await erasure.forget_files(stores, key)
        if is_a_channels(key):
            await shared_purges.tell_that_all_are_gone(stores, key)
    try:
        await erasure.scrub(stores)
    except StorageError as error:
        raise Refused(
            f"It is erased, but traces of it may still be on the disk. {error} "
            "Run this again, or a running server will within the hour."
        ) from None
    later = " What a thread has read of the files stays on the disk until that thread next has work."
    print(f"Erased {key}.{later if is_a_channels(key) else ''}")
