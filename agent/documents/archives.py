"""Zip, tar and compressed files. Nothing touches the disk, and no more is unpacked than the allowance has room for."""

import bz2
import gzip
import io
import lzma
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from agent.documents.reading import Allowance, Member, Reading
from agent.documents.text import decoded

_OPENERS: dict[bytes, Callable[[io.BytesIO], Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_A_LINK = "is a link or a device, not a file"
_NAMED_IN_UTF8, _ENCRYPTED = 0x800, 0x1
_TAR_BYTES_A_FILE = 4096  # of headers and padding
_FINDERS_OWN = re.compile(r"(^|/)(__MACOSX/|\.DS_Store$|\._[^/]*$)")


def _listing(members: list[Member]) -> Reading:
    kept = tuple(member for member in members if not _FINDERS_OWN.search(member.name))
    lost = f"[Left out: {len(members) - len(kept)} of macOS's own hidden files]" if len(kept) < len(members) else ""
    return Reading(lost if members else "[An empty archive]", kept)


def _unzipped(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str) -> Member:
    if entry.flag_bits & _ENCRYPTED:
        return Member(name, problem="is locked with a password")
    if stat.S_ISLNK(entry.external_attr >> 16):
        return Member(name, problem=_A_LINK)
    try:
        with archive.open(entry) as file:
            return Member(name, file.read(entry.file_size + 1))  # in one go, it would unpack more than was declared
    except NotImplementedError:
        return Member(name, problem="is compressed in a way that I cannot read")
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError):
        return Member(name, problem="is corrupt")


def read_zip(archive: zipfile.ZipFile, allowance: Allowance, only: str = "") -> Reading:
    entries = [entry for entry in archive.infolist() if not entry.is_dir() and only in ("", entry.filename)]
    allowance.after(sum(entry.file_size for entry in entries), len(entries))
    # Windows and macOS write names in their own encodings, which Python takes for that of DOS.
    unlabelled = {
        e: e.filename.encode("cp437")
        for e in entries
        if not e.flag_bits & _NAMED_IN_UTF8 and e.filename == e.orig_filename
    }
    _, encoding = decoded(b"\n".join(unlabelled.values()))
    names = {entry: name.decode(encoding, "replace") for entry, name in unlabelled.items()}
    return _listing([_unzipped(archive, entry, names.get(entry, entry.filename)) for entry in entries])


def _untarred(data: bytes, allowance: Allowance) -> Iterator[Member]:
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for entry in (entry for entry in archive if not entry.isdir()):
            allowance = allowance.after(entry.size, 1)
            file = archive.extractfile(entry) if entry.isfile() else None
            yield Member(entry.name, file.read()) if file else Member(entry.name, problem=_A_LINK)


def read(name: str, data: bytes, allowance: Allowance) -> Reading:
    """A tar, or one compressed file, which may be a tar."""
    if data[257:262] != b"ustar":
        most = allowance.size + allowance.files * _TAR_BYTES_A_FILE
        data = _OPENERS[data[:2]](io.BytesIO(data)).read(most + 1)
        allowance.after(len(data) if len(data) > most else 0)
    if data[257:262] == b"ustar":
        return _listing(list(_untarred(data, allowance)))
    allowance.after(len(data), 1)
    return _listing([Member(re.sub(r"\.(gz|gzip|bz2|xz)$", "", name, flags=re.IGNORECASE), data)])
