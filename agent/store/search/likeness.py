"""Vectors as they are stored, and how like a query each is. A byte a dimension loses nothing that a search needs."""

from collections.abc import Sequence

import numpy as np

from agent.store.search.ranking import Floats, Layout

_BLOCK = 2048  # rows that are turned into floats at once


def _record(dimensions: int) -> np.dtype[np.void]:
    """Each names its passage, so that a database can join any number of them in any order."""
    return np.dtype([("id", "<i8"), ("scale", "<f4"), ("values", "i1", (dimensions,))])


def record_size(dimensions: int) -> int:
    return _record(dimensions).itemsize


def packed(passage: int, vector: Sequence[float]) -> bytes:
    exact = np.array(vector, dtype=np.float64)
    values = np.round(exact * (127 / (np.abs(exact).max() or 1)))
    return np.array((passage, 1 / (np.linalg.norm(values) or 1), values), dtype=_record(len(vector))).tobytes()


class Likeness:
    def __init__(self, layout: Layout, query: Sequence[float]) -> None:
        self._layout = layout
        self._query = np.array(query, dtype=np.float32)
        self._cosines = np.full(layout.size, np.nan, dtype=np.float32)

    def add(self, joined: bytes) -> None:
        records = np.frombuffer(joined, dtype=_record(len(self._query)))
        for block in (records[at : at + _BLOCK] for at in range(0, len(records), _BLOCK)):
            places, is_here = self._layout.find(block["id"])
            cosines = np.einsum("ij,j->i", block["values"].astype(np.float32), self._query) * block["scale"]
            self._cosines[places] = cosines[is_here]

    def standard_scores(self) -> Floats | None:
        """Models differ in how alike they find any two texts, so only the distance from the mean counts."""
        known = self._cosines[~np.isnan(self._cosines)]
        if not len(known):
            return None
        return np.nan_to_num((self._cosines - known.mean()) / (known.std() or 1)).astype(np.float32)
