"""RTF's groups, control words and texts."""

import re

TOKEN = re.compile(
    rb"\{\s*(?:\\\*\s*)?(?=\\[a-z])|[{}]|\\([a-zA-Z]+)(-?\d+)? ?|\\'..|\\.|[\r\n]+|[^\\{}\r\n]+", re.DOTALL
)
_FALLBACK = re.compile(rb"(\\u-?\d+ ?)(?:\\'..|\?)")


def escaped(text: str) -> bytes:
    def unit(code: int) -> bytes:
        return rb"{\uc0\u%d }" % (code - 0x10000 if code > 0x7FFF else code)

    return b"".join(c.encode() if " " <= c <= "z" and c != "\\" else unit(min(ord(c), 0xFFFD)) for c in text)


def group_end(data: bytes, at: int) -> int:
    """Where the group that `at` is in has ended."""
    depth = 1
    while depth and (token := TOKEN.match(data, at)):
        at = token.end() + (max(int(token[2] or 0), 0) if token[1] == b"bin" else 0)
        depth += token[0].startswith(b"{") - (token[0] == b"}")
    return at


def characters(token: re.Match[bytes]) -> str:
    """A token's text, as if its code page were Latin-1. That is right for the fonts of signs."""
    if token[1] == b"u":
        return chr(int(token[2] or 32) % 0x10000)
    if re.fullmatch(rb"\\'[0-9a-fA-F]{2}", token[0]):
        return chr(int(token[0][2:], 16))
    if token[0] in (rb"\\", rb"\{", rb"\}"):
        return chr(token[0][1])
    return "" if token[0][0] in b"\\{}\r\n" else token[0].decode("latin-1")


def words_of(group: bytes) -> str:
    return "".join(map(characters, TOKEN.finditer(_FALLBACK.sub(rb"\1{}", group))))
