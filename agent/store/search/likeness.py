"""Vectors as they are stored, and how like a query each is. A byte a dimension loses nothing that a search needs.

To read every vector would take most of a large search. So their sketches, a bit a dimension, give an estimate,
and only the vectors that it puts first are read.
"""

import asyncio
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from agent.db.database import Database
from agent.store.search import vectors
from agent.store.search.ranking import Floats, Ints, Layout

CLOSEST = 1000  # vectors that are read for their own sake
SAMPLE = 256  # and those that stand for all
_SIGNS = 384  # of a vector's first dimensions
# Each record names its passage, so that a database can join any number of them in any order.
_SKETCH = np.dtype([("id", "<i8"), ("signs", "u1", (_SIGNS // 8,))])
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)  # of each byte

Records = NDArray[np.void]


def _record(dimensions: int) -> np.dtype[np.void]:
    return np.dtype([("id", "<i8"), ("scale", "<f4"), ("values", "i1", (dimensions,))])


def _sketched(vector: Floats) -> Floats:
    return np.pad(vector[:_SIGNS], (0, max(_SIGNS - len(vector), 0)))


def packed(passage: int, vector: Sequence[float]) -> vectors.Packed:
    exact = np.array(vector, dtype=np.float32)
    values = np.round(exact / (np.abs(exact).max() or 1) * 127)
    return vectors.Packed(
        np.array((passage, 1 / (np.linalg.norm(values) or 1), values), dtype=_record(len(vector))).tobytes(),
        np.array((passage, np.packbits(_sketched(exact) > 0)), dtype=_SKETCH).tobytes(),
    )


async def sketches(database: Database, threads: Sequence[int], model: int) -> Records:
    return np.frombuffer(await vectors.sketches(database, threads, model, _SKETCH.itemsize), dtype=_SKETCH)


def _standard(values: Floats, among: Floats) -> Floats:
    """Models differ in how alike they find any two texts, so only the distance from the mean counts."""
    return ((values - among.mean()) / (among.std() or 1)).astype(np.float32)


def _estimates(sketched: Records, query: Floats) -> Floats:
    sums = np.zeros(len(sketched), dtype=np.float32)
    for by_byte, column in zip(_sketched(query).reshape(-1, 8) @ _BITS.T, sketched["signs"].T, strict=True):
        sums += by_byte.take(column)
    return _standard(sums, sums)


async def to_a_query(
    database: Database, model: int, layout: Layout, sketched: Records, vector: Sequence[float]
) -> Floats | None:
    """By place, in standard deviations, and 0 where it is not known. None if it is known of none."""
    query, kind = np.array(vector, dtype=np.float32), _record(len(vector))
    scores = np.zeros(layout.size, dtype=np.float32)

    async def cosines(ids: Ints) -> tuple[Ints, Floats]:
        records = np.frombuffer(await vectors.of(database, ids.tolist(), model, kind.itemsize), dtype=kind)
        return records["id"], np.einsum("ij,j->i", records["values"].astype(np.float32), query) * records["scale"]

    def note(ids: Ints, values: Floats) -> None:
        places, is_here = layout.find(ids)
        scores[places] = values[is_here]

    are_few, everyone = len(sketched) <= CLOSEST + SAMPLE, sketched["id"]
    ids, sample = await cosines(everyone if are_few else np.random.default_rng(0).choice(everyone, SAMPLE))
    if not len(ids):
        return None
    closest = sample
    if not are_few:
        note(everyone, estimates := await asyncio.to_thread(_estimates, sketched, query))
        ids, closest = await cosines(everyone[np.argpartition(estimates, -CLOSEST)[-CLOSEST:]])
    note(ids, _standard(closest, sample))
    return scores
