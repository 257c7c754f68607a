"""Which piece of a server's result is the file that was asked for. Its bytes stay as they came, less any frame.

The first that suits the file's ending is taken: an embedded file, else the text, else the structured result.
"""

import base64
import io
import zipfile
from typing import NamedTuple

from agent.compute import kinds
from agent.compute.frames import unframed
from agent.compute.kinds import Kind
from agent.compute.notices import notices, tells_of_more
from agent.compute.parts import Embedded, Parts

_REMARK_CHARS = 500  # other text that is this short is shown, since it may say that rows are missing
MOST_OTHERS = 20  # pieces that get a file each
_MOST_COMPARED = 20  # texts; more are a list's items, or pages


class Piece(NamedTuple):
    data: bytes
    kind: Kind

    @property
    def is_a_table(self) -> bool:
        return self.kind.columns > 1 and self.data.find(b"\n", 0, -2) > 0


class Sorted(NamedTuple):
    main: Piece
    others: list[Piece]
    said: str  # beside the data, or in it of what is missing
    is_partial: bool


def _of_text(text: str) -> Piece:
    return Piece(text.encode(), kinds.of_text(text))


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


def _archive(pieces: list[Piece]) -> Piece:
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for number, (data, kind) in enumerate(pieces, MOST_OTHERS + 1):
            archive.writestr(f"{number}{kind.endings[0]}", data)
    return Piece(out.getvalue(), Kind((".zip",), is_text=False))


def sorted_out(parts: Parts, path: str) -> Sorted | None:
    """None if it holds no data: nothing at all, or links with a few words on them."""
    texts = [text for text in map(unframed, parts.texts) if text.strip()]
    files = [piece for piece in map(_of_embedded, parts.embedded) if piece.data]
    text, rest = _text_and_rest(texts, path) if texts else (None, "")
    is_a_repeat, structured = parts.is_a_repeat, None
    if parts.structured is not None and not (is_a_repeat and text and (len(texts) == 1 or text.kind.suits(path))):
        structured = _of_text(unframed(parts.structured))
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
    if len(said) > _REMARK_CHARS:
        others, said = [*others, _of_text(said)], ""
    noticed = [line for piece in (main, *others[:MOST_OTHERS], *others[-1:]) for line in notices(*piece)]
    if others[MOST_OTHERS:]:
        others[MOST_OTHERS:] = [_archive(others[MOST_OTHERS:])]
    said = "\n".join(filter(None, [said, "\n".join(dict.fromkeys(noticed))[:_REMARK_CHARS]]))
    return Sorted(main, others, said, is_partial=bool(noticed) or tells_of_more(rest))
