"""The lists that a binary .doc defines. anydoc numbers no paragraph in a table, and so miscounts those that follow."""

import io
import struct

from agent.documents import marks
from agent.documents.word import doc_file
from agent.documents.word.lists import LEVELS, Level, List

_DEFINITIONS_AT, _USES_AT = 0x2E2, 0x2EA  # in the file's header
_DEFINITION, _USE, _LEVEL, _OVERRIDE = map(struct.Struct, ("<i22xBx", "<i8xB3x", "<iBB18xBBBx", "<iI"))
FONT = 0x4A4F
_STYLES = {
    **dict(enumerate(["upperRoman", "lowerRoman", "upperLetter", "lowerLetter", "ordinal", "cardinalText"], 1)),
    **dict(enumerate(["aiueoFullWidth", "irohaFullWidth", "decimalZero", "bullet", "ganada", "chosung"], 0x14)),
    **dict(enumerate(["hebrew1", "arabicAlpha", "hebrew2", "arabicAbjad"], 0x2D)),
    **dict.fromkeys((0x0B, 0x21, 0x23, 0x25, 0x27), "chineseCounting"),
    **dict.fromkeys((0x12, 0x1C), "decimalEnclosedCircle"),
    0x07: "ordinalText",
    0x1E: "ideographTraditional",
    0x1F: "ideographZodiac",
    0x22: "ideographLegalTraditional",
    0x35: "thaiLetters",
    0x3A: "russianLower",
    0x3B: "russianUpper",
    0xFF: "none",
}
_PLACES = {depth: f"%{depth + 1}" for depth in range(LEVELS)}


def _next(table: io.BytesIO, record: struct.Struct) -> tuple[int, ...]:
    return record.unpack(table.read(record.size))


def _level(table: io.BytesIO, fonts: dict[int, str]) -> Level:
    start, code, flags, looks_size, indents_size, restarted_by = _next(table, _LEVEL)
    looks = doc_file.properties(table.read(indents_size + looks_size)[indents_size:])
    pattern = table.read(2 * doc_file.number(table.read(2), 0)).decode("utf-16-le", "replace").translate(_PLACES)
    if (style := _STYLES.get(code, "decimal")) == "bullet":
        pattern = marks.in_font(fonts.get(looks.get(FONT, -1), ""), pattern)
    elif looks.get(doc_file.HIDDEN, 0) & 1:
        pattern = ""
    return Level(style, pattern, start, restarted_by if flags & 8 else LEVELS, is_legal=bool(flags & 4))


def read(file: doc_file.File) -> dict[int, List]:
    """By the number that paragraphs give."""
    table = io.BytesIO(file.table(_DEFINITIONS_AT, runs_on=True))
    heads = [_next(table, _DEFINITION) for _ in range(doc_file.number(table.read(2), 0))]
    definitions = {
        key: {depth: _level(table, file.fonts) for depth in range(1 if flags & 1 else LEVELS)} for key, flags in heads
    }
    table, found = io.BytesIO(file.table(_USES_AT, runs_on=True)), {}
    uses = [_next(table, _USE) for _ in range(doc_file.number(table.read(4), 0, 4))]
    for index, (key, overrides) in enumerate(uses, 1):
        levels, restarts = dict(definitions.get(key, {})), set()
        table.read(4)
        for _ in range(overrides):
            start, flags = _next(table, _OVERRIDE)
            depth = flags & 0x0F
            if flags & 0x20:
                levels[depth] = _level(table, file.fonts)
            elif flags & 0x10 and depth in levels:
                levels[depth] = levels[depth]._replace(start=start)
            if flags & 0x10:
                restarts.add(depth)
        found[index] = List(str(key), levels, frozenset(restarts))
    return found
