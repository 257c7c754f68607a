"""Which piece of a server's result is the file that was asked for. Its bytes stay as they came.

The first that suits the file's ending is taken: an embedded file, else the text, else the structured result.
"""

import base64
import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agent.compute import kinds
from agent.compute.kinds import Kind

_REMARK_CHARS = 500  # other text that is this short is shown, since it may say that rows are missing
_MOST_COMPARED = 20  # texts; more are a list's items, or pages


class Embedded(NamedTuple):
    body: str
    mime_type: str
    is_base64: bool


@dataclass(frozen=True)
class Parts:
    """A result, as plain values."""

    texts: list[str] = field(default_factory=list)
    embedded: list[Embedded] = field(default_factory=list)
    structured: Any = None
    links: list[str] = field(default_factory=list)
    is_an_error: bool = False
    ours: str = ""  # our own remark on the call

    @property
    def size(self) -> int:
        """Without the structured result, which would take long to measure."""
        return sum(map(len, self.texts)) + sum(len(part.body) for part in self.embedded)


class Piece(NamedTuple):
    data: bytes
    kind: Kind

    @property
    def is_a_table(self) -> bool:
        return self.kind.columns > 1 and self.data.find(b"\n", 0, -2) > 0


class Sorted(NamedTuple):
    main: Piece
    others: list[Piece]
    said: str  # beside the data


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def repeats(structured: Any, texts: list[str]) -> bool:
    """Servers are asked to give a structured result as text too, and some wrap a plain one as {"result": …}."""
    parsed = [*map(_parsed, texts)]
    return bool(texts) and any(structured in (value, {"result": value}) for value in [*parsed, *texts, texts, parsed])


def _of_text(text: str) -> Piece:
    return Piece(text.encode(errors="replace"), kinds.of_text(text))


def _of_embedded(part: Embedded) -> Piece:
    if not part.is_base64:
        return _of_text(part.body)
    return Piece(data := base64.b64decode(part.body), kinds.of_bytes(data, part.mime_type))


def _joined(texts: list[str]) -> str:
    return "".join([*(text if text.endswith("\n") else f"{text}\n" for text in texts[:-1]), *texts[-1:]])


def _text_and_rest(texts: list[str], path: str) -> tuple[Piece, str]:
    """Several texts are one file, each on a new line, unless one is a table or JSON and the others only speak of it."""
    if len(texts) == 1:
        return _of_text(texts[0]), ""
    each = [*map(_of_text, texts[:_MOST_COMPARED])]
    data = [number for number, piece in enumerate(each) if piece.kind.shape or piece.is_a_table]
    header, *starts = (text.partition("\n")[0].strip() for text in texts)
    has_a_sentence = len(data) == 1 and any(", " in line for line in (header, *starts)) and ", " not in texts[data[0]]
    are_pages = len({piece.kind.columns for piece in each}) == 1 and header not in starts and not has_a_sentence
    if len(data) == 1 and len(each) == len(texts) and not are_pages and each[data[0]].kind.suits(path):
        return each[data[0]], _joined([text for number, text in enumerate(texts) if number != data[0]])
    whole = _of_text(_joined(texts))
    is_no_one_table = whole.kind.columns and not are_pages  # a second header would be read as a row
    return whole._replace(kind=Kind((".txt",))) if is_no_one_table else whole, ""


def sorted_out(parts: Parts, path: str) -> Sorted | None:
    """None if it holds no data: nothing at all, or links with a few words on them."""
    texts = [text for text in parts.texts if text.strip()]
    files = [piece for piece in map(_of_embedded, parts.embedded) if piece.data]
    text, rest = _text_and_rest(texts, path) if texts else (None, "")
    is_a_repeat = parts.structured is not None and repeats(parts.structured, texts)
    structured = None
    if parts.structured is not None and not (is_a_repeat and text and (len(texts) == 1 or text.kind.suits(path))):
        written = json.dumps(parts.structured, ensure_ascii=False)
        structured = Piece(written.encode(errors="replace"), kinds.of_json(parts.structured, written))
    pieces = [*files, *filter(None, (text, structured))]
    are_a_few_words = all(len(piece.data) <= _REMARK_CHARS and not piece.is_a_table for piece in pieces)
    if not pieces or (parts.links and not files and are_a_few_words):
        return None
    if text and len(pieces) > 1 and text.kind.endings[0] == ".txt" and len(text.data) <= _REMARK_CHARS:
        pieces, rest = [piece for piece in pieces if piece is not text], _joined(texts)  # a caption
    main = next((piece for piece in pieces if piece.kind.suits(path)), pieces[0])
    alike = [text, structured] if is_a_repeat and main in (text, structured) else []
    others = [piece for piece in pieces if piece is not main and piece not in alike]
    said = "\n".join(filter(None, [rest, *parts.links]))
    return Sorted(main, others, said) if len(said) <= _REMARK_CHARS else Sorted(main, [*others, _of_text(said)], "")
