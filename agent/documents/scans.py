"""A PDF's reading is paged and searched in its own way: its scans go as pictures, and its lines are wrapped.

A page whose text is garbled, or whose table is in doubt, counts as a scan here.
"""

import re

from agent.documents import marks
from agent.text import grep, lines

_SHOWN = "|".join(map(re.escape, (marks.SCANNED, marks.GARBLED, marks.DOUBTFUL)))
_SCAN = re.compile(rf"^\[Page (\d+)\]\n(?:{_SHOWN})$", re.MULTILINE)


def is_a_pdf(text: str) -> bool:
    return text.startswith("[Page 1]\n")


def scanned_pages(text: str) -> dict[int, int]:
    """Their numbers, by the index of the line that says so."""
    found, index, at = {}, 1, 0
    for scan in _SCAN.finditer(text) if is_a_pdf(text) else ():
        index, at = index + lines.line_count(text[at : scan.start()]), scan.start()
        found[index] = int(scan[1])
    return found


def page(text: str, path: str, asked: lines.Asked, room: float, most: int, each: float) -> tuple[str, list[int]]:
    """Like `lines.page`, with the scans among those lines. It ends early rather than hold more than `most`."""
    scans = {i: n for i, n in scanned_pages(text).items() if asked.offset <= i < asked.offset + asked.limit}
    if len(scans) > most > 0:
        asked = asked._replace(limit=list(scans)[most] - 1 - asked.offset)
    shown = lines.page(text, path, asked, max(room - each * min(len(scans), most), room / 4))
    end = lines.numbers_in(shown)[-1] if scans else 0
    return shown, [number for index, number in scans.items() if index < end]


def matching(text: str, pattern: str, *, as_plain_text: bool, most: int) -> grep.Matches:
    return grep.matching(text, pattern, as_plain_text=as_plain_text, most=most, is_wrapped=is_a_pdf(text))
