"""A file's bytes as they are stored: compressed, and where that pays, against the version before.

zstd looks back at most 16 MB into what it compresses against. So a file goes in pieces, each against the
stretch of the earlier version that lies around it. A piece is its length in four bytes, and then a zstd frame.
"""

import io
from collections.abc import Sequence
from typing import NamedTuple

import zstandard

_PIECE, _REACH = 2 << 20, 1 << 20  # stored files rely on these
_SMALL = 50_000  # bytes, which take no time to compress harder
_MOST_LINKS = 50
_MOST_UNPACKED = 256 << 20  # to read one version


class Link(NamedTuple):
    data: bytes
    size: int | None  # unpacked; None if `data` is the bytes themselves


Chain = Sequence[Link]  # each is packed against the one before it


def size_of(link: Link) -> int:
    return len(link.data) if link.size is None else link.size


def _around(earlier: bytes, at: int) -> zstandard.ZstdCompressionDict | None:
    stretch = earlier[max(at - _REACH, 0) : at + _PIECE + _REACH]
    return zstandard.ZstdCompressionDict(stretch, zstandard.DICT_TYPE_RAWCONTENT) if len(stretch) >= 8 else None


def _packed(data: bytes, earlier: bytes = b"") -> bytes:
    out = io.BytesIO()
    for at in range(0, len(data), _PIECE):
        piece, known = data[at : at + _PIECE], _around(earlier, at)
        bits = max((len(piece) + len(known or b"")).bit_length(), 10)
        # The usual tables are too small to find all of the earlier version again.
        tables = {"window_log": bits, "hash_log": bits - 2} if known else {}
        level = 9 if len(data) < _SMALL and not known else 3
        tuned = zstandard.ZstdCompressionParameters.from_level(
            level, source_size=len(piece), write_checksum=1, **tables
        )
        frame = zstandard.ZstdCompressor(dict_data=known, compression_params=tuned).compress(piece)
        out.write(len(frame).to_bytes(4) + frame)
    return out.getvalue()


def _unpacked(packed: bytes, earlier: bytes) -> bytes:
    pieces, out = io.BytesIO(packed), io.BytesIO()
    while length := pieces.read(4):
        frame = pieces.read(int.from_bytes(length))
        out.write(zstandard.ZstdDecompressor(_around(earlier, out.tell())).decompress(frame))
    return out.getvalue()


def unpack(chain: Chain) -> bytes:
    data = b""
    for link in chain:
        data = link.data if link.size is None else _unpacked(link.data, data)
    return data


def is_near(size: int, other: int) -> bool:
    """Or a small file could take the unpacking of a large one to read."""
    return max(size, other) <= 2 * min(size, other) + 64_000


def alone(data: bytes) -> bytes | None:
    """None if it is no smaller so."""
    return packed if len(packed := _packed(data)) < len(data) else None


def against(data: bytes, earlier: Chain) -> bytes | None:
    """None if that saves little, or would make it slow to read."""
    sizes = list(map(size_of, earlier))
    if not 0 < len(sizes) < _MOST_LINKS or sum(sizes) + len(data) > _MOST_UNPACKED:
        return None
    if not all(is_near(len(data), size) for size in sizes):
        return None
    return packed if len(packed := _packed(data, unpack(earlier))) < len(data) / 4 else None
