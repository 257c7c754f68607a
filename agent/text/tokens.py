"""A text's size in tokens, estimated from its character classes."""

import string


def _other(byte: int) -> bytes:
    """ASCII punctuation, the first byte of any other character, or one of its later bytes."""
    return b"." if byte < 0x80 else b"w" if byte >= 0xC0 else b" "


_CLASSES = {b"a": string.ascii_lowercase, b"A": string.ascii_uppercase, b"0": string.digits, b" ": " "}
_CLASS_OF_BYTE = b"".join(
    next((name for name, members in _CLASSES.items() if chr(byte) in members), _other(byte)) for byte in range(256)
)


def tokens(text: str) -> float:
    classes = text.encode(errors="replace").translate(_CLASS_OF_BYTE)
    lower, upper, digits, marks, wide = (classes.count(name) for name in b"aA0.w")
    light = len(classes) - lower - upper - digits - marks - wide
    mixed = min(lower, upper)  # as in base64, where nearly every change of case starts a token
    return (lower + light) * 0.27 + (upper + digits + mixed) * 0.6 + marks * 0.9 + wide * 0.73
