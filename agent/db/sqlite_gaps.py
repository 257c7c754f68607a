"""The one place that `secure_delete` misses. This runs in a child process, whose file locks are its own.

When SQLite rearranges a page of a table, copies of its rows can stay in the unused middle of that page, and
outlast the rows. No statement clears them, short of VACUUM. So zeros are written there directly, and nowhere
else: see "B-tree Pages" in sqlite.org/fileformat.html. What the database holds is the same before and after.
"""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # by the first byte of a b-tree's page
_MOST_PAGES = 1 << 25  # other pages begin with a page's number, whose first byte stays under 2 until then
_BUSY_SECONDS = 0.1  # for which the others cannot write either


def _stale_gap(page: bytes) -> range | None:
    if (header := _HEADER_BYTES.get(page[0])) is None:  # the first page too, which holds only the schema
        return None
    start, end = header + 2 * int.from_bytes(page[3:5]), int.from_bytes(page[5:7]) or 65_536
    return range(start, end) if start < end <= len(page) and page.count(0, start, end) < end - start else None


def _page_size(file: BinaryIO) -> int | None:
    """None for a file whose pages cannot be told apart by their first byte."""
    header = file.read(100)
    size = 65_536 if header[16:18] == b"\0\1" else int.from_bytes(header[16:18])
    has_pointer_maps = any(header[52:56])
    return None if has_pointer_maps or int.from_bytes(header[28:32]) >= _MOST_PAGES else size


def find(path: Path, start: int, length: int) -> list[int] | None:
    """Where the pages with stale bytes begin, in one stretch of the file. It takes no lock."""
    found: list[int] = []
    with path.open("rb") as file:
        if (size := _page_size(file)) is None:
            return None
        file.seek(start)
        for offset in range(start, start + length, size):
            if len(page := file.read(size)) < size:
                break
            if _stale_gap(page):
                found.append(offset)
    return found


def clear(path: Path, offsets: list[int]) -> bool:
    """Returns False if the database was too busy."""
    with (
        path.open("r+b", buffering=0) as file,  # closed last, since closing it would drop the connection's locks
        closing(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)) as db,
    ):
        try:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            db.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return False
        if Path(f"{path}-wal").stat().st_size or (size := _page_size(file)) is None:
            return False
        # The WAL is empty and nobody else can add to it, so nothing else writes to the file.
        for offset in offsets:
            file.seek(offset)
            if len(page := file.read(size)) == size and (gap := _stale_gap(page)):
                file.seek(offset + gap.start)
                file.write(bytes(len(gap)))
        os.fsync(file.fileno())
        (mark,) = db.execute("PRAGMA user_version").fetchone()
        db.execute(f"PRAGMA user_version = {mark}")  # a write, after which no connection trusts the pages it has kept
        db.execute("COMMIT")
    return True
