"""The tree of records in a .ppt, as [MS-PPT] lays it out. The kinds are known by that document's numbers."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from agent.documents.reading import LOCKED
from agent.errors import Refused

_DOCUMENT, _EDIT, _TAG_DATA, _DIRECTORY, _STRING = 1000, 4085, 5003, 6002, 4026
_ENCRYPTED = b"\xdf\xc4\xd1\xf3"
_HEADER = struct.Struct("<HHI")


class Record(NamedTuple):
    kind: int = 0
    instance: int = 0
    body: memoryview = memoryview(b"")
    holds_others: bool = False

    def number(self, at: int = 0, size: int = 4) -> int:
        return int.from_bytes(self.body[at : at + size], "little")

    def children(self, *kinds: int) -> Iterator["Record"]:
        at = 0
        while self.holds_others and at + _HEADER.size <= len(self.body):
            child = self.at(at)
            at += _HEADER.size + len(child.body)
            if not kinds or child.kind in kinds:
                yield child

    def at(self, offset: int) -> "Record":
        if (start := offset + _HEADER.size) > len(self.body):
            return Record()
        version, kind, size = _HEADER.unpack_from(self.body, offset)
        return Record(kind, version >> 4, self.body[start : start + size], version & 15 == 15 or kind == _TAG_DATA)

    def child(self, kind: int, instance: int | None = None) -> "Record":
        """An empty record if there is none."""
        return next((child for child in self.children(kind) if instance in (None, child.instance)), Record())

    def under(self, kind: int) -> Iterator["Record"]:
        for child in self.children():
            yield from [child] if child.kind == kind else child.under(kind)

    def string(self, instance: int) -> str:
        return wide(self.child(_STRING, instance).body)


def wide(data: memoryview) -> str:
    return str(data, "utf-16-le", "replace").partition("\0")[0]


def _saves(stream: Record, last: int) -> list[tuple[Record, Record]]:
    """Each with its directory, the oldest first. A quick save adds what changed, and leaves the old records behind."""
    edits: dict[int, Record] = {}
    while last not in edits and (edit := stream.at(last)).kind == _EDIT:
        edits[last], last = edit, edit.number(8)
    if edits and not last:
        return [(edit, stream.at(edit.number(12))) for edit in reversed(edits.values())]
    return [(edit, stream.at(edit.number(12))) for edit in stream.children(_EDIT)]  # the chain is broken


def current(container: Any) -> tuple[Record, dict[int, Record]]:
    """The document, and what it refers to by id."""
    folder = "PP97_DUALSTORAGE/" if container.exists("PP97_DUALSTORAGE") else ""  # saved for PowerPoint 95 too
    stream = Record(body=memoryview(container.openstream(f"{folder}PowerPoint Document").read()), holds_others=True)
    users = (name for name in (f"{folder}Current User", "Current User") if container.exists(name))
    user = next((container.openstream(name).read() for name in users), b"")
    saves = _saves(stream, int.from_bytes(user[16:20], "little"))
    if user[12:16] == _ENCRYPTED or saves[-1][0].number(28):
        raise Refused(LOCKED)
    found: dict[int, Record] = {}
    for _, directory in saves:
        at = 0
        while directory.kind == _DIRECTORY and at < len(directory.body):
            count, first = divmod(directory.number(at), 1 << 20)
            found |= {first + n: stream.at(directory.number(at + 4 + 4 * n)) for n in range(count)}
            at += 4 + 4 * count
    if (document := found[saves[-1][0].number(16)]).kind != _DOCUMENT:
        raise ValueError("no document where the directory says")
    return document, found
