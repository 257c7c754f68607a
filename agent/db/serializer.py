"""Checkpoints as bytes. Whichever database wrote one, it reads."""

from typing import Any

import zstandard
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

_PACKED, _PACKED_FROM = "+zstd", 16_000


class Serializer(JsonPlusSerializer):
    def __init__(self, *, packs: bool = False) -> None:
        """Postgres compresses large values by itself. For SQLite, this `packs` them."""
        super().__init__(allowed_msgpack_modules=None)  # the default would call any callable that a stored blob names
        self._packs = packs

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        kind, data = super().dumps_typed(obj)
        if self._packs and len(data) > _PACKED_FROM:
            return kind + _PACKED, zstandard.compress(data, 1)
        return kind, data

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        kind, stored = data
        if kind.endswith(_PACKED):
            return super().loads_typed((kind.removesuffix(_PACKED), zstandard.decompress(stored)))
        return super().loads_typed(data)
