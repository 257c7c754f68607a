"""Pure operations on a file's text: lines, pages and edits."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from agent.errors import Refused
from agent.text.tokens import tokens

LINE_CHARS = 2000
_BLOCK_CHARS = 1 << 20

_LINE_END = re.compile(r"\r\n|\r|\n")
_NUMBERED = re.compile(r"^ *(\d+)\t", re.MULTILINE)
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """JSON can carry half a surrogate pair or a NUL, which databases and UTF-8 cannot."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


def lines_of(text: str) -> list[str]:
    lines = _LINE_END.split(text) if "\r" in text else text.split("\n")
    return lines[:-1] if lines[-1] == "" else lines


def blocks(text: str) -> Iterator[str]:
    """Whole lines, about a megabyte at a time. A list of all of a large text's lines takes many times its size."""
    start = 0
    while start < len(text):
        line_end = _LINE_END.search(text, start + _BLOCK_CHARS)
        end = line_end.end() if line_end else len(text)
        yield text[start:end]
        start = end


def each_line(text: str) -> Iterator[str]:
    return itertools.chain.from_iterable(map(lines_of, blocks(text)))


def line_count(text: str) -> int:
    ends = text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
    return ends if not text or text.endswith(("\n", "\r")) else ends + 1


def stretch(text: str, start: int, length: int) -> tuple[str, int]:
    """A part of the text, and the length of the whole."""
    return text[start : start + length], len(text)


def one_line(text: str) -> str:
    return " ".join(text.split())


def shortened(text: str, most: int = 80) -> str:
    text = one_line(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def size_label(size: int) -> str:
    for unit, scale in (("GB", 1 << 30), ("MB", 1 << 20), ("KB", 1 << 10)):
        if size >= scale:
            return f"{size / scale:.1f}".removesuffix(".0") + f" {unit}"
    return f"{size} B"


def read_call(path: str, **arguments: int | str) -> str:
    """The call that reaches a place in a file, spelled out for the model."""
    rest = "".join(f", {name}={json.dumps(value)}" for name, value in arguments.items() if value or name == "offset")
    return f"read_file(file_path={json.dumps(path, ensure_ascii=False)}{rest})"


def head(text: str, room: float) -> str:
    """A start of `text` that has no more than `room` tokens, and is nearly as long as it can be."""
    text = text[: int(max(room, 0) * 8)]
    while text and (spent := tokens(text)) > room:
        text = text[: int(len(text) * min(room / spent, 0.97))]
    return text


class Asked(NamedTuple):
    """What `read_file` was asked for."""

    offset: int = 0
    limit: int = 2000
    column: int = 0
    version: int = 0  # or the latest
    thread: str = ""  # if it is another


def numbers_in(page: str) -> list[int]:
    """Of the lines that it shows."""
    return [int(number) for number in _NUMBERED.findall(page)]


def page(text: str, path: str, asked: Asked, room: float) -> str:
    """Numbered lines like `cat -n`, within `room`. Whatever is left out, the page says how to reach it."""
    offset, limit, column, version, thread = asked
    if offset < 0 or column < 0 or limit < 1:
        raise Refused("offset and column cannot be negative, and limit must be 1 or more. Start at offset=0.")
    if not (total := line_count(text)):
        return f"{path} exists but is empty."
    if offset >= total:
        raise Refused(
            f"offset {offset} is past the end: {path} has {total} lines. Use an offset from 0 to {total - 1}."
        )
    shown: list[str] = []
    stop = min(offset + (1 if column else limit), total)
    for index, line in enumerate(itertools.islice(each_line(text), offset, stop), offset):
        if column and column >= len(line):
            raise Refused(f"column {column} is past the end: that line has {len(line)} characters.")
        part = line[column : column + (int(room * 8) if column else LINE_CHARS)]
        if not shown:
            part = head(part, room) or part[:1]
        row = f"{index + 1:6d}\t{part}"
        if (end := column + len(part)) < len(line):
            rest = read_call(path, offset=index, column=end, version=version, thread=thread)
            row += f" [… {len(line) - end} more characters: {rest}]"
        room -= tokens(row) + 0.5
        if shown and room < 0:
            break
        shown.append(row)
    if (following := offset + len(shown)) < total:
        rest = read_call(path, offset=following, version=version, thread=thread)
        shown.append(f"[Lines {offset + 1}-{following} of {total}. Next: {rest}]")
    return "\n".join(shown)


def edit(text: str, old: str, new: str, *, everywhere: bool) -> str:
    """Replace `old`, whichever line ends the file uses, and keep them."""
    if not old:
        raise Refused("old_string is empty. Give the exact text to replace, or use write_file.")
    if old == new:
        raise Refused("old_string and new_string are the same, so nothing would change.")
    pattern = re.compile(r"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(map(re.escape, _LINE_END.split(old))))
    count = sum(1 for _ in pattern.finditer(text))
    if not count:
        raise Refused("old_string was not found. Read the file and copy the text exactly, without line numbers.")
    if count > 1 and not everywhere:
        raise Refused(f"old_string occurs {count} times. Include more of its surroundings, or set replace_all.")
    if first_end := _LINE_END.search(text):
        new = first_end.group().join(_LINE_END.split(new))
    if not _LINE_END.search(old):
        return text.replace(old, new)  # which takes a third less memory
    return pattern.sub(lambda _: new, text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def as_visible_json(value: object, indent: int) -> str:
    """A character that cannot be seen is spelled out, so that nothing hides in what a person reads or approves."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return "".join(char if char.isprintable() or char == "\n" else json.dumps(char)[1:-1] for char in text)
