"""An Outlook item's text, from the richest of its forms. The plain one has no tables, powers or struck-out words."""

import contextlib
import itertools
import re
from collections.abc import Iterator

import compressed_rtf  # type: ignore[import-untyped]

from agent.documents import html, marks
from agent.documents.outlook.properties import Item, codec
from agent.documents.text import decoded
from agent.documents.word import rtf

_PLAIN, _RTF, _HTML = 0x1000, 0x1009, 0x1013
_TOKEN = re.compile(rb"\\([a-zA-Z]+)(-?\d+)? ?|\\'([0-9a-fA-F]{2})|\\(.)|([{}])|([^\\{}\r\n\0]+)", re.DOTALL)
_FONT = re.compile(rb"\\f(\d+)[^;{}]{0,100}?\\fcharset(\d+)")
_CHARSETS = {128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255, 178: 1256}
_CHARSETS |= {0: 1252, 186: 1257, 204: 1251, 222: 874, 238: 1250}
_WORDS = {b"par": "\n", b"line": "\n", b"tab": "\t", b"lquote": "‘", b"rquote": "’", b"ldblquote": "“"}
_WORDS |= {b"rdblquote": "”", b"bullet": "•", b"endash": "–", b"emdash": "—"}
_SYMBOLS = {b"\\": b"\\", b"{": b"{", b"}": b"}", b"~": b" ", b"_": b"-", b"\n": b"\n", b"\r": b"\n"}


def _pieces(data: bytes) -> Iterator[tuple[str, bytes]]:
    """Of the web page that an RTF wraps, as [MS-OXRTFEX] describes, each with its encoding."""
    stated = re.search(rb"\\ansicpg(\d+)", data)
    usual = (stated and codec(int(stated[1]))) or "cp1252"
    fonts = {int(font): codec(_CHARSETS.get(int(charset), -1)) for font, charset in _FONT.findall(data)}
    outer: list[tuple[bool, bool, str, int]] = []
    is_aside, is_only_rtf, encoding, stand_ins, to_skip = False, False, usual, 1, 0
    for word, number, code, symbol, brace, text in (token.groups() for token in _TOKEN.finditer(data)):
        if brace == b"{":
            outer.append((is_aside, is_only_rtf, encoding, stand_ins))
        elif brace and outer:
            (is_aside, is_only_rtf, encoding, stand_ins), to_skip = outer.pop(), 0
        elif symbol == b"*" or word in (b"fonttbl", b"colortbl", b"stylesheet", b"pntext", b"pict"):
            is_aside = True
        elif word == b"htmltag":
            is_aside, is_only_rtf, encoding = False, False, usual
        elif word == b"htmlrtf":
            is_only_rtf = number != b"0"
        elif word == b"f" and usual != "utf-8":
            encoding = fonts.get(int(number or 0)) or usual
        elif word == b"uc":
            stand_ins = int(number or 0)
        elif is_aside or is_only_rtf:
            continue
        elif word == b"u":
            yield "utf-16-le", (int(number or 0) & 0xFFFF).to_bytes(2, "little")
            to_skip = stand_ins
        elif word in _WORDS:
            yield "utf-8", _WORDS[word].encode()
        elif piece := bytes.fromhex(code.decode()) if code else text or _SYMBOLS.get(symbol):
            piece, to_skip = piece[to_skip:], max(to_skip - len(piece), 0)
            if piece:
                yield encoding, piece


def _unwrapped(data: bytes) -> str:
    runs = itertools.groupby(_pieces(data), lambda piece: piece[0])
    return "".join(b"".join(piece for _, piece in run).decode(encoding, "replace") for encoding, run in runs)


def read(item: Item) -> str:
    markup = item.binary(_HTML).rstrip(b"\0")
    page = decoded(markup, declared=item.travelled_in, is_html=True)[0] if markup else item.text(_HTML)
    if page and (text := html.markdown(page)):
        return text
    plain = item.text(_PLAIN)
    if not item.binary(_RTF):
        return plain
    with contextlib.suppress(Exception):  # which is all that compressed_rtf raises
        data = compressed_rtf.decompress(item.binary(_RTF))
        if b"\\fromtext" in data[:200]:
            return plain or _unwrapped(data)
        return (html.markdown(_unwrapped(data)) if b"\\fromhtml" in data[:200] else rtf.read(data)) or plain
    return plain or marks.left_out(["its text, which is damaged"])
