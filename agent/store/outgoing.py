"""A file's bytes as people get them. Every way out goes through here.

In a CSV that we made, text that a spreadsheet would run is marked as text. What is stored stays as it was written, and
a person's own attachment goes back as it came.
"""

import io
import zipfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from agent.bounds import processes
from agent.errors import Refused
from agent.store import returns, uploads
from agent.store.stores import Stores
from agent.store.versions import Act, Version
from agent.text import formulas
from agent.text.lines import size_label
from agent.text.tables import is_a_table

_ZIPPED_BYTES = 300 << 20  # in a zip with tables, once unpacked


def _marked(data: bytes, encoding: str) -> bytes | None:
    """None if nothing needs a mark."""
    text = data.decode(encoding, "surrogateescape")
    return None if (safe := formulas.marked(text)) == text else safe.encode(encoding, "surrogateescape")


def _with_members_marked(data: bytes) -> bytes | None:
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return None
    out, is_changed = io.BytesIO(), False
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out, "w") as new:
        if not any(map(is_a_table, old.namelist())):
            return None
        if sum(member.file_size for member in old.infolist()) > _ZIPPED_BYTES:
            raise Refused(f"it holds over {size_label(_ZIPPED_BYTES)}, which is too much to check for formulas")
        for member in old.infolist():
            held = old.read(member)
            encoding = "utf-16" if held.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8"
            safe = _marked(held, encoding) if is_a_table(member.filename) else None
            new.writestr(member, safe or held)
            is_changed |= safe is not None
    return out.getvalue() if is_changed else None


async def _as_attached(stores: Stores, version: Version) -> Version | None:
    """The attachment that it is, under whatever name it has been given since, unless that name changes its kind."""
    for earlier in [] if version.recipe else await stores.files.trail(version.space, version.path):
        is_alike = earlier.hash == version.hash and is_a_table(earlier.name) == is_a_table(version.name)
        if is_alike and earlier.space == version.space and uploads.is_an_upload(earlier):
            return await returns.as_it_came(stores.files, earlier)
    return None


async def _changed(version: Version, data: bytes) -> bytes | None:
    try:
        if is_a_table(version.name):
            encoding = version.form if version.is_text else "utf-8"
            return await processes.run_if_heavy(partial(_marked, data, encoding), version.size)
        return await processes.run(partial(_with_members_marked, data))
    except (TimeoutError, UnicodeError, processes.ChildFailed):
        raise Refused(f"{version.path} could not be checked for text that a spreadsheet would run") from None


@asynccontextmanager
async def loaded(stores: Stores, version: Version) -> AsyncIterator[bytes]:
    """Be done with them when the block ends. Raises Refused."""
    may_hold_cells = is_a_table(version.name) or version.name.lower().endswith(".zip")
    attached = await _as_attached(stores, version) if may_hold_cells else version
    async with stores.reader.loaded(attached or version) as data:
        yield data if attached else await _changed(version, data) or data


async def changes_it_lacks(stores: Stores, version: Version) -> list[str]:
    """An archive goes out as it came. These are the first few of its members that have been changed since."""
    members = await stores.files.members(version.space, version.path)
    return [member.path for member in members if member.exists and member.act != Act.UNPACKED][:5]


async def gets_marks(stores: Stores, version: Version) -> bool:
    if not is_a_table(version.name) or await _as_attached(stores, version):
        return False
    async with stores.reader.loaded(version) as data:
        return await _changed(version, data) is not None
