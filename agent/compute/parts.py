"""A server's result as plain values. Its structured data stays the JSON that came, so no number is rounded."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_SPACE = re.compile(r"[\s,:]*")
_ESCAPE = re.compile(r"\\\\|(\\ud[89ab]..\\ud[c-f]..|\\u(?!00[0-7]|d[89a-f])....)", re.IGNORECASE)
_HALF = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


class Embedded(NamedTuple):
    body: str
    mime_type: str
    is_base64: bool
    uri: str = ""


class Link(NamedTuple):
    markdown: str


class Parts(NamedTuple):
    items: list[str | Embedded | Link]
    structured: str | None
    is_a_repeat: bool  # the texts say what the structured data says
    is_an_error: bool
    size: int
    ours: str = ""  # our own remark on the call

    @property
    def texts(self) -> list[str]:
        return [item for item in self.items if isinstance(item, str)]

    @property
    def embedded(self) -> list[Embedded]:
        return [item for item in self.items if isinstance(item, Embedded)]

    @property
    def links(self) -> list[str]:
        return [item.markdown for item in self.items if isinstance(item, Link)]


def _mark(members: dict[str, Any]) -> tuple[int]:
    """Stands for an object, so that a million of them can be compared in little memory."""
    return (hash(repr(sorted(members.items()))),)


_MARKING, _SKIPPING, _PLAIN = json.JSONDecoder(object_hook=_mark), json.JSONDecoder(object_hook=len), json.JSONDecoder()


def _marked(text: str) -> Any:
    try:
        return _MARKING.decode(text)
    except (ValueError, RecursionError):
        return text


def _repeats(structured: str, texts: list[str]) -> bool:
    """Servers are asked to give a structured result as text too, and some wrap a plain one as {"result": …}."""
    if not texts or structured in texts:
        return bool(texts)
    whole, parsed = _marked(structured), [*map(_marked, texts)]
    return any(whole in (value, _mark({"result": value})) for value in [parsed, texts, *parsed, *texts])


def _whole(text: str) -> str:
    """Half a character is spelled as in JSON, since no file or prompt can hold it."""
    if not isinstance(text, str):
        raise TypeError("Not a text.")
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _decoded(data: bytes) -> str:
    """JSON. A byte that is no UTF-8 counts as half a character, so it is not lost."""
    return _whole(data.decode(errors="surrogateescape"))


def with_whole_characters(data: bytes) -> str:
    """JSON, for a parser that would refuse all of it for half a character."""
    return _HALF.sub(lambda found: f"\\{found[1]}" if found[1] else found[0], _decoded(data))


def _item(part: dict[str, Any]) -> str | Embedded | Link:
    if part["type"] == "text":
        return _whole(part["text"])
    if part["type"] == "resource_link":
        label = part.get("title") or part["name"]
        return Link(_whole(f"[{label}]({part['uri']}) {part.get('description') or ''}".rstrip()))
    held = part.get("resource", part)
    body = held["text" if "text" in held else "blob" if part["type"] == "resource" else "data"]
    return Embedded(_whole(body), held.get("mimeType") or "", "text" not in held, _whole(held.get("uri", "")))


def parts(content: list[dict[str, Any]], structured: str | None, is_an_error: bool) -> Parts:
    items = [*map(_item, content)]
    is_a_repeat = structured is not None and _repeats(structured, [item for item in items if isinstance(item, str)])
    size = sum(len(item if isinstance(item, str) else item[0]) for item in [*items, structured or ""])
    return Parts(items, structured, is_a_repeat, is_an_error, size)


def _members(text: str) -> Iterator[tuple[str, Any]]:
    def after_space(at: int) -> int:
        return found.end() if (found := _SPACE.match(text, at)) else at

    end = 1
    while text[start := after_space(end)] != "}":
        key, end = _PLAIN.raw_decode(text, start)
        is_kept_as_text = key == "structuredContent"
        value, end = (_SKIPPING if is_kept_as_text else _PLAIN).raw_decode(text, start := after_space(end))
        yield key, text[start:end] if is_kept_as_text and value is not None else value


def unpacked(data: bytes) -> Parts | None:
    """`data` is the JSON of a tool's result. None if it is no such thing."""
    try:
        result = dict(_members(_decoded(data)))
        if structured := result.get("structuredContent"):
            structured = _ESCAPE.sub(lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], structured)
        content = result.get("content") or [] if structured else result["content"]
        return parts(content, structured, bool(result.get("isError")))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
