"""What kind of file some bytes are, by the bytes alone. A server's result is never saved under an ending that lies."""

import csv
import io
import itertools
import json
import mimetypes
import re
import zipfile
from collections import Counter
from typing import NamedTuple

from agent.documents.text import decoded, is_text
from agent.text import paths
from agent.text.lines import counted, each_line, shortened
from agent.text.tables import delimiter_of, rows_of

_SIGNATURES = {
    ".pdf": rb"%PDF-",
    ".png": rb"\x89PNG",
    ".jpg": rb"\xff\xd8\xff",
    ".gif": rb"GIF8[79]a",
    ".webp": rb"RIFF....WEBP",
    ".gz": rb"\x1f\x8b",
    ".parquet": rb"PAR1[\x00-\x1f]",
    ".zip": rb"PK\x03\x04",
}
_ZIPPED = {"xl/": (".xlsx", ".xlsm"), "word/": (".docx", ".docm"), "ppt/": (".pptx", ".pptm")}
_TABLES, _LINES, _MARKUP = (".csv", ".tsv"), (".jsonl", ".ndjson"), (".xml", ".html", ".htm", ".svg")
_OF_A_FORM = {*_SIGNATURES, *itertools.chain(*_ZIPPED.values()), *_TABLES, *_LINES, *_MARKUP, ".json"}
_PLAIN = (".txt", ".md")
_NO_TABLE = re.compile(r"""\s*(\[\s*[\[{("']|\{\s*["']|<[?!])|.*\n[ |+:]*-{3}[- |+:]*[|+]""", re.IGNORECASE)
_FRAMED = re.compile(  # after a few words: JSON, the rule of a drawn table, or a list in YAML
    r"""(.*\n){0,5}? *(\[\s*[{(]|\{\s*["']|```|(?=.*[|+┬┼])[-|+:─┌┐┬├┤┼ ]{7,}\r?\n|- \w+: )"""
)
_FLAG = re.compile(
    r"(?i)truncat|cursor|page_?token|(has|is)_?(more|partial)|^(next(_?(page|token|offset))?|warnings?)$"
)
_SAMPLE_CHARS, _SAMPLE_ROWS, _LEAST_ALIKE = 100_000, 200, 0.8
_MOST_KEYS, _DEEPEST = 30, 3


class Kind(NamedTuple):
    endings: tuple[str, ...]  # that are true of it, the best first
    is_text: bool = True
    columns: int = 0  # of a table
    shape: str = ""  # of JSON, without its values
    flags: tuple[str, ...] = ()  # those members of JSON by which it says that it is not whole

    def suits(self, path: str) -> bool:
        """An ending that promises no form that we know is taken on trust."""
        ending = paths.ending(path)
        untrue = paths.is_binary(path) if self.is_text else ending in _PLAIN or self.endings != (".bin",)
        return ending in self.endings or not (ending in _OF_A_FORM or untrue)


def _shape(value: object, depth: int = _DEEPEST) -> str:
    if isinstance(value, list):
        first = _shape(value[0], depth - 1) if value and depth else ""
        return f"[{counted(len(value), 'item')}{f', the first {first}' if first else ''}]"
    if not isinstance(value, dict):
        return ""
    shown = itertools.islice(value.items(), _MOST_KEYS if depth else 0)
    keys = [f"{shortened(key, 30)} {_shape(item, depth - 1)}".strip() for key, item in shown]
    return "{" + ", ".join([*keys, *["…"] * (len(keys) < len(value))]) + "}"


def _flags(value: object, depth: int = 2) -> tuple[str, ...]:
    found: list[str] = []
    for key, item in itertools.islice(value.items(), 100) if isinstance(value, dict) and depth else ():
        if item and _FLAG.search(key) and not isinstance(item, dict):
            found.append(shortened(f"{json.dumps(key)}: {json.dumps(item)}", 300))
        found += _flags(item, depth - 1)
    return tuple(found)


def _as_json(text: str) -> Kind | None:
    flat: dict[tuple[str, ...], object] = {}

    def shared(members: dict[str, object]) -> object:
        """Rows with the same keys have the same shape, so one stands for all."""
        is_flat = {dict, list}.isdisjoint(map(type, members.values()))
        return flat.setdefault(tuple(members), members) if is_flat else members

    try:
        value = json.loads(text, object_hook=shared)
    except (ValueError, RecursionError):
        try:
            are_objects = {isinstance(json.loads(line), dict | list) for line in each_line(text) if line.strip()}
        except (ValueError, RecursionError):
            return None
        return Kind(_LINES) if are_objects == {True} else None
    endings = (".json", *(() if "\n" in text.strip() else _LINES))
    return Kind(
        endings if isinstance(value, dict | list) else (".txt", *endings, *_TABLES),
        shape=_shape(value),
        flags=_flags(value),
    )


def _as_a_table(text: str) -> Kind | None:
    """Most of its first rows are equally wide."""
    if _NO_TABLE.match(sample := text[:_SAMPLE_CHARS]) or _FRAMED.match(sample):
        return None
    delimiter = delimiter_of(sample)
    try:
        rows = [*itertools.islice(filter(None, rows_of(sample, delimiter)), _SAMPLE_ROWS)]
    except csv.Error:
        return None
    widths = Counter(map(len, rows[:-1] if len(sample) < len(text) and len(rows) > 1 else rows))
    if not widths or (most := widths.most_common(1)[0])[1] < widths.total() * _LEAST_ALIKE:
        return None
    if len(rows[0]) == 1 < most[0]:  # a sentence would be read as its header
        return None
    if most[0] == 1:
        return Kind((".txt", *_TABLES), columns=1)
    return Kind((".tsv" if delimiter == "\t" else ".csv",), columns=most[0])


def of_text(text: str) -> Kind:
    text = text.removeprefix("\ufeff")
    if re.match(r"\s*<[?!a-zA-Z]", text) and ("</" in text or "/>" in text or text.lstrip().startswith("<!")):
        start = text[:1000].lower()
        if re.search(r"<(!doctype html|html|table|div|p)\b", start):
            return Kind((".html", ".htm"))
        return Kind((".svg", ".xml") if "<svg" in start else (".xml",))
    return _as_json(text) or _as_a_table(text) or Kind((".txt",))


def _of_a_zip(data: bytes) -> tuple[str, ...]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return (".bin",)
    if "mimetype" in names:
        return (".zip", ".ods", ".odt", ".odp", ".epub")
    is_a_document = "[Content_Types].xml" in names
    found = (its for folder, its in _ZIPPED.items() if is_a_document and any(n.startswith(folder) for n in names))
    return (*next(found, ()), ".zip")


def of_bytes(data: bytes, mime_type: str) -> Kind:
    """The server's word for it counts only where the bytes say nothing."""
    for ending, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return Kind(_of_a_zip(data) if ending == ".zip" else (ending,), is_text=False)
    if is_text(text := decoded(data)[0]):
        return of_text(text)
    stated = paths.ending(f"a{mimetypes.guess_extension(mime_type) or ''}")
    return Kind((stated if stated and stated not in (*_OF_A_FORM, *_PLAIN) else ".bin",), is_text=False)
