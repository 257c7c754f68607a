"""A compound file, the container of Office's old formats, as [MS-CFB] lays it out."""

import struct

END, FREE = 0xFFFFFFFE, 0xFFFFFFFF


def _chained(data, size, store, table):
    """Where it begins."""
    first, count = len(table), -(-len(data) // size)
    store += data.ljust(count * size, b"\0")
    table += [*range(first + 1, first + count), END][:count]
    return first if count else END


def _packed(table):
    return struct.pack(f"<{len(table)}I", *table).ljust(-(-len(table) // 128) * 512, b"\xff")


def compound(tree):
    """`tree` has bytes for a stream, and another tree for a folder."""
    sectors, table, small, small_table, entries = bytearray(), [], bytearray(), [], []

    def add(name, node, kind):
        entries.append(entry := {"name": name, "kind": kind, "next": FREE, "child": FREE, "start": 0, "size": 0})
        if kind == 2:
            place = (64, small, small_table) if len(node) < 4096 else (512, sectors, table)
            entry |= {"start": _chained(node, *place), "size": len(node)}
            return entry
        last, link = entry, "child"
        for key in sorted(node, key=lambda key: (len(key), key.upper())):
            last[link] = len(entries)
            last, link = add(key, node[key], 1 if isinstance(node[key], dict) else 2), "next"
        return entry

    add("Root Entry", tree, 5).update(start=_chained(small, 512, sectors, table), size=len(small))
    small_at = _chained(_packed(small_table), 512, sectors, table)
    directory = b"".join(
        struct.pack("<64sHBB", e["name"].encode("utf-16-le"), 2 * len(e["name"]) + 2, e["kind"], 1)
        + struct.pack("<III36xIQ", FREE, e["next"], e["child"], e["start"], e["size"])
        for e in entries
    )
    directory_at, count = _chained(directory, 512, sectors, table), len(table) // 127 + 1
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H10x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<8I", count, directory_at, 0, 4096, small_at, -(-len(small_table) // 128), END, 0)
    header += _packed(range(len(table), len(table) + count))[:436]
    return header + bytes(sectors) + _packed(table + [0xFFFFFFFD] * count)
