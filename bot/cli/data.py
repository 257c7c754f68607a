"""The operator's commands on stored data. They work beside a running server, and load no model."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC
from pathlib import Path

from agent.errors import Refused, StorageError
from agent.store.stores import Stores
from agent.text.lines import counted, storable
from bot.attachments.export import export as export_thread
from bot.chat.markdown import when
from bot.store import erasure, threads


async def _require(stores: Stores, key: str) -> None:
    if key != storable(key) or await threads.get(stores.database, key) is None:
        raise Refused(f"There is no thread {key}. `threadpad threads` lists them.")


async def list_threads(stores: Stores, as_json: bool) -> None:
    found = await threads.all_titled(stores.database)
    if as_json:
        print(json.dumps([{"key": t.key, "title": title, "active_at": t.active_at} for t, title in found.items()]))
        return
    for thread, title in found.items():
        print(f"{thread.key}  {when(thread.active_at, UTC)}  {_printable(title)}")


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
    print(f"Wrote {counted(count, 'file')} and transcript.md to {folder}.")


async def forget(stores: Stores, key: str) -> None:
    if await erasure.find_erased(stores.database, storable(key)) is None:  # else it may be a second try
        await _require(stores, key)
    if await threads.get(stores.database, key):
        await erasure.forget(stores, key)
    try:
        await erasure.scrub(stores)
    except StorageError as error:
        raise Refused(
            f"The thread is erased, but traces of it may still be on the disk. {error} "
            "Run this again, or a running server will within the hour."
        ) from None
    print(f"Erased {key}.")
