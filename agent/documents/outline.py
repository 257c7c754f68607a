"""What a file holds, at a glance. It is made from the reading, so an old upload has one too."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from agent.documents import marks
from agent.documents.scans import scanned_pages
from agent.text.lines import counted, line_count, shortened
from agent.text.tables import delimiter_of, is_a_table, rows_of

_START_CHARS = 10_000
_MOST_NAMED = 40
_SHEET = re.compile(r"^\[Sheet: (.*)\]$\n?", re.MULTILINE)
_HEADING = re.compile(r"^```.*?^```|^#{1,3} +([^\n]+)", re.MULTILINE | re.DOTALL)
_COUNTED = {
    "page": r"^\[Page \d+\]$",
    "slide": r"^\[Slide \d+.*\]$",
    "cell": r"^\[Cell \d+\]$",
    "tracked change": rf"\[{marks.A_CHANGE}",
    "comment": rf"\[{marks.A_COMMENT}",
    "hidden passage": r"\[Hidden: ",
    "covered passage": re.escape(marks.COVERED),
    "form field": r"\[Field\b",
    "chart": r"\[Chart: ",
    "image": r"\[Image: ",
}


class Glance(NamedTuple):
    start: str
    length: int
    outline: str
    scans: list[int]  # the pages that are shown as pictures


def sheets_of(text: str) -> list[tuple[str, str]]:
    """A workbook's reading: each sheet's name and its text."""
    parts = _SHEET.split(text) if text.startswith("[Sheet: ") else [""]
    return list(zip(parts[1::2], parts[2::2], strict=True))


def _table(rows: Iterator[list[str]]) -> str:
    """Its columns are named by the first of its early rows that is about as full as any, and not by a title."""
    first = list(itertools.islice(rows, 10))
    count, most = len(first) + sum(1 for _ in rows), max((sum(map(bool, row)) for row in first), default=0)
    if not first:
        return "empty"
    place, names = next((n, row) for n, row in enumerate(first, 1) if sum(map(bool, row)) > most / 2 or not most)
    columns = ", ".join(shortened(name, 30) for name in names[:_MOST_NAMED])
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"{counted(count - place, 'row')} under the columns {columns}{more}"


def _of_a_document(text: str, scans: list[int]) -> Iterator[str]:
    counts = {noun: sum(1 for _ in re.finditer(mark, text, re.MULTILINE)) for noun, mark in _COUNTED.items()}
    facts = [counted(count, noun) for noun, count in counts.items() if count]
    if scans:
        facts.append(f"{counted(len(scans), 'page')} that read_file shows as an image")
    sheets = sheets_of(text)
    yield ", ".join(facts + [counted(len(sheets), "sheet")] * bool(sheets))
    yield from itertools.islice(dict.fromkeys(re.findall(r"\[Left out: .*", text)), 3)
    for name, cells in sheets[:_MOST_NAMED]:
        yield f"Sheet {name}: {_table(itertools.takewhile(bool, rows_of(cells)))}"
    if holds := re.search(r"^\[(Holds [\d,]+ files?)\]$", text, re.MULTILINE):
        listed = re.findall(r"^- (uploads/.+?), [\d.]+ [KMG]?B\b", text[holds.end() :], re.MULTILINE)
        yield f"{holds[1]}: {', '.join(listed[:_MOST_NAMED])}"
    if titles := re.findall(r"^\[Slide (\d+).*\]\n(.+)", text, re.MULTILINE):
        yield "Slides: " + "; ".join(f"{n} {shortened(title, 40)}" for n, title in titles[:_MOST_NAMED])


def _headings(text: str) -> str:
    found = itertools.islice((match for match in _HEADING.finditer(text) if match[1]), _MOST_NAMED)
    named = [f"{shortened(match[1], 60)} ({line_count(text[: match.start()])})" for match in found]
    return f"Headings, with their offsets: {'; '.join(named)}" if named else ""


def glance(text: str, name: str, *, is_a_document: bool) -> Glance:
    scans = list(scanned_pages(text).values()) if is_a_document else []
    if is_a_document:
        lines = [*_of_a_document(text, scans), "" if text.startswith(("[Sheet: ", "[Page ")) else _headings(text)]
    elif is_a_table(name):
        lines = [_table(filter(any, rows_of(text, delimiter_of(text))))]
    else:
        lines = [counted(line_count(text), "line"), _headings(text) if name.lower().endswith(".md") else ""]
    return Glance(text[:_START_CHARS], len(text), "\n".join(filter(None, lines)), scans)
