"""Pure operations on a file's text: lines, pages and edits."""

import json
import re
from collections.abc import Callable, Sequence

from agent.errors import Refused

LINE_CHARS = 2000

_LINE_END = re.compile(r"\r\n|\r|\n")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """JSON can carry half a surrogate pair or a NUL, which databases and UTF-8 cannot."""
    return _UNSTORABLE.sub("\ufffd", text)


def lines_of(text: str) -> list[str]:
    lines = _LINE_END.split(text) if "\r" in text else text.split("\n")
    return lines[:-1] if lines[-1] == "" else lines


def size_label(size: int) -> str:
    for unit, scale in (("GB", 1 << 30), ("MB", 1 << 20), ("KB", 1 << 10)):
        if size >= scale:
            return f"{size / scale:.1f}".removesuffix(".0") + f" {unit}"
    return f"{size} B"


def read_call(path: str, **arguments: int) -> str:
    """The call that reaches a place in a file, spelled out for the model."""
    rest = "".join(f", {name}={value}" for name, value in arguments.items())
    return f"read_file(file_path={json.dumps(path, ensure_ascii=False)}{rest})"


def head(text: str, room: float, cost: Callable[[str], float]) -> str:
    """A start of `text` that costs no more than `room`, and is nearly as long as it can be."""
    text = text[: int(max(room, 0) * 8)]
    while text and (spent := cost(text)) > room:
        text = text[: int(len(text) * min(room / spent, 0.97))]
    return text


def page(
    path: str,
    lines: Sequence[str],
    offset: int,
    limit: int,
    column: int,
    room: float,
    cost: Callable[[str], float],
) -> str:
    """Numbered lines like `cat -n`, within `room`. Whatever is left out, the page says how to reach it."""
    if offset < 0 or column < 0 or limit < 1:
        raise Refused("offset and column cannot be negative, and limit must be 1 or more. Start at offset=0.")
    if not lines:
        return f"{path} exists but is empty."
    if offset >= len(lines):
        raise Refused(
            f"offset {offset} is past the end: {path} has {len(lines)} lines. Use an offset from 0 to {len(lines) - 1}."
        )
    if column and column >= len(lines[offset]):
        raise Refused(f"column {column} is past the end: that line has {len(lines[offset])} characters.")
    shown: list[str] = []
    for index in range(offset, min(offset + (1 if column else limit), len(lines))):
        line = lines[index]
        part = line[column : column + (int(room * 8) if column else LINE_CHARS)]
        if not shown:
            part = head(part, room, cost) or part[:1]
        row = f"{index + 1:6d}\t{part}"
        if (end := column + len(part)) < len(line):
            row += f" [… {len(line) - end} more characters: {read_call(path, offset=index, column=end)}]"
        room -= cost(row) + 0.5
        if shown and room < 0:
            break
        shown.append(row)
    if (following := offset + len(shown)) < len(lines):
        shown.append(f"[Lines {offset + 1}-{following} of {len(lines)}. Next: {read_call(path, offset=following)}]")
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
    return pattern.sub(lambda _: new, text)
