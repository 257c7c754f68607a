"""Which way text runs. Its letters decide; where it has none, or the two ways are about even, its surroundings do."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from agent.compute.blocks import Line, Span

_RIGHT = "\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"  # without Arabic's own digits
_RIGHT_WORD = re.compile(f"[{_RIGHT}]+")
_LEFT_LETTER = rf"[^\W\d_{_RIGHT}]"
_LEFT_WORD = re.compile(f"{_LEFT_LETTER}+")
# From a letter of the other direction to the last letter or digit of that stretch, with brackets that open in it.
_LEFT_STRETCH = re.compile(rf"{_LEFT_LETTER}(?:[^{_RIGHT}\n]*[^\W{_RIGHT}])?[+#%]*")
_RIGHT_STRETCH = re.compile(rf"[{_RIGHT}](?:[\W\d]*[{_RIGHT}])*")
_LANGUAGES = {"he-IL": "[\u0590-\u05ff]", "ur-PK": "[ٹڈڑںے]", "fa-IR": "[پچژگکی]"}


def has_any(text: str) -> bool:
    return bool(_RIGHT_WORD.search(text))


def language_of(text: str) -> str:
    """Of text that runs from the right."""
    return next((tag for tag, letters in _LANGUAGES.items() if re.search(letters, text)), "ar-SA")


def is_from_right(lines: Iterable[Line], around: bool | None = None) -> bool:
    text = " ".join(
        span.text for line in lines for span in line if not (span.code or span.tex or span.text == span.link)
    )
    if not (first := _RIGHT_WORD.search(text)):
        return bool(around) and not _LEFT_WORD.search(text)
    right, left = len(_RIGHT_WORD.findall(text)), len(_LEFT_WORD.findall(text))
    if around is None:
        return right >= left
    begins_so = not _LEFT_WORD.search(text, 0, first.start())
    if around:
        return begins_so or right * 2 >= left
    return right >= left if begins_so else right > left * 2


def runs(line: Line, from_right: bool) -> Iterator[tuple[Span, bool]]:
    """Each span, cut where the direction changes, with whether it runs from the right. Office must be told that."""
    text = "".join("x" * len(span.text) if span.tex else span.text for span in line)
    if not (from_right or has_any(text)):
        yield from ((span, False) for span in line)
        return
    ways = bytearray([from_right]) * len(text)
    for found in (_LEFT_STRETCH if from_right else _RIGHT_STRETCH).finditer(text):
        end = found.end() + (text.startswith(")", found.end()) and found[0].count("(") > found[0].count(")"))
        ways[found.start() : end] = bytes([not from_right]) * (end - found.start())
    at = 0
    for span in line:
        own, at = bytes(ways[at : at + len(span.text)]), at + len(span.text)
        if span.tex or span.note or (span.code and not has_any(span.text)):
            yield span, from_right and bool(span.note)
            continue
        for same in re.finditer(b"\0+|\1+", own):
            yield replace(span, text=span.text[same.start() : same.end()]), bool(same[0][0])


def of_a_cell(line: Line, align: str, table_from_right: bool) -> tuple[bool, str]:
    """Its direction, and the side that it keeps to. A bare number runs from the left, so that -5 is not 5-."""
    from_right = any(has_any(span.text) for span in line) and is_from_right([line], table_from_right)
    return from_right, "right" if table_from_right and align == "left" else align
