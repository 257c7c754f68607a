"""The fields for which Word saves no result, and works one out each time."""

import re

from agent.documents import marks

_SYMBOL = re.compile(r'\s*SYMBOL\s+(0x[0-9a-f]{1,4}|\d{1,4})\b(?:.*\\f\s*(?:"([^"]*)"|(\S+)))?', re.IGNORECASE)
_BUTTON = re.compile(r"\s*(?:MACRO|GOTO)BUTTON\s+\S+\s(.*)", re.IGNORECASE | re.DOTALL)
_UNKNOWN = re.compile(r"\s*(EQ|LISTNUM|AUTONUM\w*|SYMBOL)\b", re.IGNORECASE)
_LINK = re.compile(r'\s*HYPERLINK\s+(?:"([^"]*)"|([^\s\\]\S*))', re.IGNORECASE)


def address_in(code: str) -> str:
    """Empty unless the field is a link that leads out of the document."""
    return link[1] or link[2] or "" if (link := _LINK.match(code)) else ""


def shown_by(code: str) -> str:
    """Empty for a field that has its result saved with it."""
    if symbol := _SYMBOL.match(code):
        number = int(symbol[1], 16 if "x" in symbol[1].lower() else 10)
        if number >= ord(" ") and chr(number).isprintable() | bool(font := symbol[2] or symbol[3] or ""):
            return marks.sign(font, number)
    if button := _BUTTON.match(code):
        return button[1].strip()
    return marks.left_out([code.strip()]) if _UNKNOWN.match(code) else ""
