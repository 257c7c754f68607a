"""What the formats of Excel share: how a font changes a text's meaning, and the codes in a page's margins."""

import re

from agent.documents import marks
from agent.text.lines import one_line

_MARGIN_CODE = re.compile(r'&(?:(&)|"[^"]*"|K[\w+-]{6}|\d+|[A-Za-z])')
# Built in only where Excel is East Asian or Thai, so a file does not spell them out.
LOCAL_FORMATS = dict.fromkeys((*range(27, 37), *range(50, 59), 71, 72, 73, 74, 77, 81), "yyyy-mm-dd")
LOCAL_FORMATS |= dict.fromkeys((32, 33, 75, 76), "h:mm:ss")


def in_its_font(text: str, font: str, *, is_struck: bool) -> str:
    text = marks.in_font(font, text)
    return marks.struck(text) if is_struck and "~~" not in text else text


def margin(label: str, code: str) -> list[str]:
    """Nothing for one that only numbers the pages."""
    words = one_line(_MARGIN_CODE.sub(lambda found: found[1] or " ", code))
    return [] if re.fullmatch(r"(Page)?( of)?\W*", words) else [f"[{label}: {words}]"]
