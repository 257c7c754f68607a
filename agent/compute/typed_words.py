"""The words that a recipe types into a chart or a sheet. A rebuild repeats them, whatever the new figures are."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from agent.compute.charts.chart_spec import Spec, listed, objects
from agent.documents.outline import sheets_of
from agent.store.content import OPAQUE
from agent.store.prose import WORDS
from agent.store.recipes import JobKind
from agent.store.stores import Stores
from agent.store.versions import Version
from agent.text.secrets import without_secrets
from agent.text.tables import delimiter_of, rows_of

_OF_A_VIEW = {"mark", "layer", "concat", "hconcat", "vconcat", "spec"}
# Not by `ast`, since the sandbox's Python may be newer than ours.
_LITERAL = re.compile(r"""#[^\n]*|("{3}|'{3}|["'])((?:\\.|[^\\])*?)(?:\1|\Z)""", re.DOTALL)
_BETWEEN_PHRASES = re.compile(r'[\r\n,;\t|"]|\\.|\{[^{}]*\}|%[-+\d.]*[sdf%]')
_MOST_PHRASES, _MOST_IN_A_NAME = 200, 3
_LOOKED_AT = 10_000  # characters of a table's start, and on each side of a phrase


def _shown_by(node: Spec) -> Iterator[object]:
    """An axis's or a legend's title only names a field, unless it has a figure."""
    if _OF_A_VIEW & node.keys() or re.search(r"\d", str(node.get("title"))):
        yield node.get("title")
    yield from (node.get("text"), node.get("subtitle"))
    if isinstance(text := node.get("text"), dict):
        yield from (case.get(key) for case in objects(text) for key in ("value", "datum"))
    label = (node.get("encoding") or {}).get("text") if "mark" in node else None
    if isinstance(label, dict) and isinstance(field := label.get("field"), str):
        yield from (row.get(field) for row in listed((node.get("data") or {}).get("values")) if isinstance(row, dict))


def in_a_chart(description: str) -> list[str]:
    """Its titles, and the notes among its marks."""
    shown = (listed(words) for node in objects(json.loads(description)) for words in _shown_by(node))
    texts = (" ".join(line for line in lines if isinstance(line, str)) for lines in shown)
    return [*dict.fromkeys(filter(str.strip, texts))]


def _phrases(code: str) -> list[str]:
    """The longest first."""
    texts = (found[2] for found in _LITERAL.finditer(code) if found[2])
    pieces = dict.fromkeys(piece.strip() for text in texts for piece in _BETWEEN_PHRASES.split(text))
    return sorted(filter(WORDS.search, pieces), key=len, reverse=True)[:_MOST_PHRASES]


def _names_of_columns(table: str, delimiter: str) -> list[str]:
    """The short cells of the first row that has several, which may be under a title."""
    rows = islice(rows_of(table[:_LOOKED_AT], delimiter), 10)
    header = next((row for row in rows if sum(map(bool, row)) > 1), [])
    return [cell for cell in header if len(cell.split()) <= _MOST_IN_A_NAME]


def in_a_sheet(text: str, code: str) -> list[str]:
    """The cells that hold a phrase of the code's, but for the names of columns, and without its secrets."""
    if not (phrases := [phrase for phrase in _phrases(code) if phrase in text]):
        return []
    sheets, found = [cells for _, cells in sheets_of(text)], list[str]()
    delimiter = "," if sheets else delimiter_of(text)
    for table in sheets or [text]:
        names = _names_of_columns(table, delimiter)
        for phrase in phrases:
            lines = re.finditer(f"{re.escape(phrase)}[^\r\n]{{0,{_LOOKED_AT}}}", table)
            for rest in islice(lines, 2):  # the first may be the header
                before = table[max(rest.start() - _LOOKED_AT, 0) : rest.start()].rpartition("\n")[2]
                cells = next(rows_of(before + rest[0], delimiter))
                found += [cell for cell in cells if phrase in cell and cell not in names]
    _, found = without_secrets([code, found])
    return [*dict.fromkeys(found)]


async def typed_into(stores: Stores, thread: str, result: Version) -> list[str]:
    details = await stores.recipes.details_for(thread, result)
    if details and details.job.body and details.job.kind == JobKind.CHART:
        return in_a_chart(details.job.body)
    if details and details.job.kind == JobKind.CODE and result.form != OPAQUE:
        return await stores.reader.on_text(result, partial(in_a_sheet, code=details.job.body))
    return []
