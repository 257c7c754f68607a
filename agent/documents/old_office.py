"""The binary .doc and .ppt, where each of two libraries sees what the other misses.

anydoc has a .doc's true numbers, but runs deleted words into the rest. office-oxide leaves those out, and has
powers, comments and margins. So each of the first's paragraphs is set beside the second's.
"""

import difflib
import re
import struct
from collections.abc import Iterator
from typing import Any

from office_oxide import Document
from rapidfuzz import process
from rapidfuzz.distance import Indel

from agent.documents import blocks, marks, tables

_SHIFTS = {"superscript": 1, "subscript": -1}
_FENCES = re.compile(f"[{marks.UP}{marks.DOWN}{marks.LEVEL}]")
_TRACKERS_AT, _TABLE_FLAG_AT = 0x232, 0x0B  # [MS-DOC]: fcSttbfRMark, and the byte with fWhichTblStm


def _words(node: Any) -> str:
    if node.get("type") == "line_break":
        return "\n"
    return marks.shifted(node.get("text") or "", _SHIFTS.get(node.get("vertical_align"), 0))


def _paragraphs(node: Any, *, whole_tables: bool = False) -> Iterator[str]:
    if isinstance(node, list):
        for item in node:
            yield from _paragraphs(item, whole_tables=whole_tables)
    elif not isinstance(node, dict):
        return
    elif node.get("type") in ("paragraph", "heading"):
        if text := "".join(map(_words, node.get("content", ()))).strip():
            yield text
    elif whole_tables and node.get("type") == "image":
        yield marks.image(node.get("alt_text"))
    elif whole_tables and node.get("type") == "table":
        rows = (
            [tables.Cell("\n".join(_paragraphs(c)), c.get("col_span", 1), c.get("row_span", 1)) for c in row["cells"]]
            for row in node["rows"]
        )
        yield from tables.rows_of(tables.laid_out(rows))
    else:
        yield from _paragraphs(list(node.values()), whole_tables=whole_tables)


def _key(text: str) -> str:
    return re.sub(r"\[\^\d+\]|\[Image: [^\]]*\]|\]\([^)]*\)|[\W_]", "", text)


def _trackers(container: Any) -> list[str]:
    """Who has made tracked changes. The first name in Word's table is always "Unknown"."""
    header = container.openstream("WordDocument").read(_TRACKERS_AT + 8)
    start, size = struct.unpack_from("<II", header, _TRACKERS_AT)
    table = container.openstream("1Table" if header[_TABLE_FLAG_AT] & 2 else "0Table").read()[start + 6 : start + size]
    names = []
    while table:
        end = 2 + 2 * int.from_bytes(table[:2], "little")
        names.append(table[2:end].decode("utf-16-le", "replace"))
        table = table[end:]
    return names[1:]


def _with_deletions(whole: str, accepted: str) -> str:
    parts, at = [], 0
    steps = difflib.SequenceMatcher(None, whole, _FENCES.sub("", accepted), autojunk=False).get_opcodes()
    for start, end in (step[1:3] for step in steps if step[0] == "delete"):
        while start > at and whole[start - 1].isalnum() and whole[start - 1] == whole[end - 1]:
            start, end = start - 1, end - 1  # "forty" went from "fortyfifty", and not "ortyf"
        start += 2 * (whole.startswith("~~", start) and whole.count("~~", start, end) % 2)
        if _key(gone := whole[start:end]):
            parts += [whole[at:start], marks.marked(f"{marks.DELETED} or hidden", gone)]
            at = end
    return "".join([*parts, whole[at:]])


def _with_powers(text: str, twin: str) -> str:
    """Each is found by the few characters before it."""
    for power in re.findall(f".{{0,8}}?(?:[{marks.UP}{marks.DOWN}][^{marks.LEVEL}]*{marks.LEVEL})+", twin):
        text = text.replace(_FENCES.sub("", power), power, 1)
    return text


def read_doc(data: bytes, container: Any) -> str:
    document = blocks.parsed(data, "doc")
    theirs = {_key(text): text for text in _paragraphs(Document.from_bytes(data, "doc").to_ir()["sections"])}
    unseen, trackers = dict(theirs), _trackers(container)

    def amend(text: str) -> str:
        if not (key := _key(text)):
            return text
        label = next((n for n in range(min(len(key), 16)) if key[n:] in theirs), None)  # a heading's number
        if label is not None and (not label or not trackers or re.match(r"(\w+ )?[\dIVX.]+ ", text)):
            twin = theirs[key := key[label:]]
            unseen.pop(key, None)
            return _with_powers(text, twin)
        near = process.extractOne(key, list(unseen), scorer=Indel.normalized_similarity, score_cutoff=0.5)
        twin = unseen.pop(near[0]) if near else ""
        return _with_powers(_with_deletions(text, twin) if trackers else text, twin)

    body = blocks.Writer(document, amend).text()
    whole = _key(body)
    rest = [f"- {text}" for key, text in unseen.items() if key not in whole]
    lost = [f"which words {' and '.join(trackers)} inserted as tracked changes"] if trackers else []
    lost.append("form fields, equations and charts, if any. As .docx it keeps them")
    others = "\n".join(["[From its headers, footers, comments and text boxes]", *rest]) if rest else ""
    return marks.paragraphs(body, others, marks.left_out(lost))


def read_ppt(data: bytes) -> str:
    notes = blocks.Writer(blocks.parsed(data, "ppt"), str).text().split("\n")
    slides = []
    for number, slide in enumerate(Document.from_bytes(data, "ppt").to_ir()["sections"], 1):
        title = f"[Slide {number}{' (hidden)' if slide.get('hidden') else ''}]"
        slides.append("\n".join([title, *_paragraphs(slide["elements"], whole_tables=True)]))
    spoken = [f"Notes: {line[2:]}" for line in notes if line.startswith("> ") and _key(line)]
    lost = "charts, comments and which slide a note is for, if any. As .pptx it keeps them"
    return marks.paragraphs(*slides, "\n".join(spoken), marks.left_out([lost]))
