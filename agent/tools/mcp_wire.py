"""Takes a result out of a server's message before the SDK parses that, and leaves a ticket in its place.

The SDK parses on the event loop, in forty times the message's size, with no limit on most transports. It also rounds
decimals, and refuses a whole message for half a character. A result waits in a nameless file until it has its turn.
"""

import codecs
import json
import re
import secrets
from collections.abc import AsyncIterator
from contextvars import ContextVar
from tempfile import SpooledTemporaryFile
from typing import Any

import httpx2

from agent.bounds.processes import INLINE_BYTES
from agent.compute import limits
from agent.tools.mcp_results import Held

MOST_BYTES = limits.GIVEN_BYTES  # of one message
TICKET = "threadpad/ticket"
ENCODING = "threadpad_mcp"  # UTF-8. A decoder is the only hook that the SDK has on a process's output

_ENDS_BYTES = 400
_DATA = b"data:"
_MEMBER = rb'\s*"(?!result")\w+"\s*:\s*(?:"[^"\\]*"|[-\w.]+|\{[^{}]*\})\s*'
_BEFORE = re.compile(rb'(?:data:)?\s*\{(?:%b,)*\s*"result"\s*:\s*(?=\{)' % _MEMBER)
_AFTER = re.compile(rb"(?<=\})\s*(?:,%b)*\}\s*\Z" % _MEMBER)
_AT_RISK = re.compile(rb'"structuredContent"|\\u[dD][89a-fA-F]')
_UNFINISHED = re.compile(rb'"resultType"\s*:\s*"input_required"')  # which the SDK itself must see


Shelf = dict[str, Held | None]  # by ticket. None stands for one that was too large
shelf_of_the_process: ContextVar[Shelf] = ContextVar("shelf")


def _is_at_risk(message: bytes) -> bool:
    return bool(_AT_RISK.search(message)) or message.decode(errors="ignore").encode() != message


class _Message:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._file = SpooledTemporaryFile(1 << 20)  # noqa: SIM115
        self.head, self._tail, self._size = b"", b"", 0
        self._is_refused = False

    def _with_a_ticket(self, held: Held | None, before: bytes, after: bytes) -> bytes:
        self._shelf[ticket := secrets.token_hex(8)] = held
        return before + json.dumps({TICKET: ticket}).encode() + after

    def add(self, data: bytes) -> bytes:
        """Returns the refusal as soon as it is known which request that is for."""
        self.head += data[: _ENDS_BYTES - len(self.head)]
        self._tail = (self._tail + data[-_ENDS_BYTES:])[-_ENDS_BYTES:]
        self._size += len(data)
        if self._size <= MOST_BYTES:
            self._file.write(data)
            return b""
        self._file.close()
        before = _BEFORE.match(self.head)
        if self._is_refused or not (before and b'"id"' in before[0]):
            return b""
        self._is_refused = True
        return self._with_a_ticket(None, before[0], b',"jsonrpc":"2.0"}')

    def end(self) -> bytes:
        if self._is_refused:
            return b""
        before, after = _BEFORE.match(self.head), _AFTER.search(self._tail)
        if before and after and b'"id"' in before[0] + after[0]:
            if self._size > MOST_BYTES:
                return self._with_a_ticket(None, before[0], after[0])
            self._file.seek(0)
            start = self._file.read(INLINE_BYTES)
            if (self._size > INLINE_BYTES or _is_at_risk(start)) and not _UNFINISHED.search(start):
                held = Held(self._file, before.end(), self._size - before.end() - len(after[0]))
                return self._with_a_ticket(held, before[0], after[0])
        if self._size > MOST_BYTES:
            raise httpx2.ReadError("The message is too large.")
        with self._file as file:
            file.seek(0)
            return file.read()

    def close(self) -> None:
        self._file.close()


class _Lines:
    """Each is a message, on a process's output as in a stream of events. An event's lines of data are made one."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._message: _Message | None = None
        self._undecided: bytes | None = None  # after a line of data: the start of the next, which may hold more
        self._half_an_end = b""  # the LF that may follow a CR

    def _end(self) -> bytes:
        message, self._message = self._message, None
        return message.end() + b"\n" if message else b""

    def add(self, data: bytes) -> bytes:
        passed = []
        data, self._half_an_end = data.removeprefix(self._half_an_end), b"\n" * data.endswith(b"\r")
        for line in data.splitlines(keepends=True):
            if self._undecided is not None:
                line, self._undecided = self._undecided + line, None
                if _DATA.startswith(line):
                    self._undecided = line
                    break
                if line.startswith(_DATA):
                    line = b" " + line.removeprefix(_DATA)
                else:
                    passed.append(self._end())
            self._message = self._message or _Message(self._shelf)
            if refusal := self._message.add(body := line.rstrip(b"\r\n")):
                passed.append(refusal + (b"\n\n" if refusal.startswith(_DATA) else b"\n"))
            if body != line and self._message.head.startswith(_DATA):
                self._undecided = b""
            elif body != line:
                passed.append(self._end())
        return b"".join(passed)

    def __del__(self) -> None:  # nothing tells a decoder that its process has ended
        if self._message:
            self._message.close()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, shelf: Shelf, *, has_events: bool) -> None:
        self._source = httpx2.Response(200, headers=response.headers, stream=response.stream, request=response.request)
        self._shelf, self._has_events = shelf, has_events

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if self._has_events:
            lines = _Lines(self._shelf)
            async for data in self._source.aiter_bytes():
                yield lines.add(data)
            return
        message = _Message(self._shelf)
        try:
            async for data in self._source.aiter_bytes():
                if refusal := message.add(data):
                    yield refusal
                    return
        except BaseException:
            message.close()
            raise
        yield message.end()

    async def aclose(self) -> None:
        await self._source.aclose()


def watch(response: httpx2.Response, shelf: Shelf) -> None:
    """Before its body is read. The limit is on what that unpacks to."""
    kind = response.headers.get("content-type", "").lower()
    if response.is_success and kind.startswith(("application/json", "text/event-stream")):
        response.stream = _Body(response, shelf, has_events=kind.startswith("text"))
        response.headers.pop("content-encoding", None)


class _Decoder(codecs.IncrementalDecoder):
    def __init__(self, errors: str = "strict") -> None:
        super().__init__(errors)
        self._lines = _Lines(shelf_of_the_process.get())

    def decode(self, input: Any, final: bool = False) -> str:
        return self._lines.add(bytes(input)).decode(errors=self.errors)


_UTF8 = codecs.lookup("utf-8")
codecs.register({ENCODING: codecs.CodecInfo(_UTF8.encode, _UTF8.decode, incrementaldecoder=_Decoder)}.get)
