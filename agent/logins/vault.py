"""Values that are encrypted with THREADPAD_SECRET_KEY. Each opens only in the row that it was written for."""

import asyncio
import contextvars
import secrets
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from agent.store.logins import LoginRows, Slot

_NONCE_BYTES = 12
_T = TypeVar("_T")


class Cipher:
    def __init__(self, key: str) -> None:
        self._aes = AESGCM(HKDF(SHA256(), 32, salt=None, info=b"threadpad logins 1").derive(key.encode()))

    def seal(self, text: str, place: str) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, text.encode(errors="replace"), place.encode())

    def open(self, sealed: bytes | None, place: str) -> str | None:
        """None if it was sealed with another key, or for another place."""
        try:
            data = sealed or b""
            return self._aes.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], place.encode()).decode()
        except (InvalidTag, ValueError):
            return None


async def apart(work: Coroutine[Any, Any, _T]) -> _T:
    """Under no claim, and to its end. A refresh token works once, so even a stopped turn must save the next."""
    task = asyncio.create_task(work, context=contextvars.Context())
    task.add_done_callback(lambda done: done.cancelled() or done.exception())  # its caller may have gone
    return await asyncio.shield(task)


class Vault:
    """What another key has sealed counts as absent."""

    def __init__(self, rows: LoginRows, cipher: Cipher) -> None:
        self.rows = rows
        self._cipher = cipher

    async def get(self, slot: Slot) -> str | None:
        stored = await apart(self.rows.get(slot.name))
        return self._cipher.open(stored.sealed, slot.name) if stored else None

    async def _write(self, slot: Slot, value: str | None, seconds: float | None, only_if: Callable[..., bool]) -> bool:
        sealed = None if value is None else self._cipher.seal(value, slot.name)
        return await apart(self.rows.replace(slot, sealed, seconds, only_if))

    async def put(self, slot: Slot, value: str | None, seconds: float | None = None) -> None:
        await self._write(slot, value, seconds, lambda _: True)

    async def swap(self, slot: Slot, expected: str | None, value: str | None, seconds: float | None) -> bool:
        return await self._write(slot, value, seconds, lambda old: self._cipher.open(old, slot.name) == expected)
