"""Long Markdown into messages that each stand alone: a code fence is closed and reopened at each cut,
and a table gets its header again."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")
_LIST_MARKER = re.compile(r" *(?:[-*+]|\d+[.)]) {1,4}")
_LINES = re.compile(r"[^\n]*\n|[^\n]+")


@dataclass(frozen=True)
class _Block:
    """A fence or a table, which a cut must mend."""

    start: int
    opener: str
    fence: str = ""
    indent: str = ""  # what a list or a quote puts before each of its lines


@dataclass(frozen=True)
class _Piece:
    text: str
    merit: int  # of a cut just before it
    inside: _Block | None
    indent: str  # what a message that starts here must take off its lines, having lost their list or quote


def size(text: str) -> int:
    """Length as the strictest platform counts it, where an emoji is two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _blocks(text: str, lines: list[str], limit: int) -> tuple[dict[int, _Block], dict[int, str]]:
    """For each line: the block that a cut before it would fall in, and the indent of its list item."""
    inside: dict[int, _Block] = {}
    indents: dict[int, str] = {}
    for token in _PARSER.parse(text):
        if token.map is None:
            continue
        start, end = token.map
        if token.type == "list_item_open" and (marker := _LIST_MARKER.match(lines[start])):
            indents.update(dict.fromkeys(range(start, end), " " * marker.end()))
        elif token.type == "fence" and len(token.markup) < limit // 16:
            indent = re.sub(r"[^>\s]", " ", lines[start].partition(token.markup)[0])[: limit // 16]
            info = token.info.strip() if size(token.info) < limit // 16 else ""
            block = _Block(start, f"{token.markup}{info}\n", token.markup, indent)
            inside.update(dict.fromkeys(range(start + 1, end), block))
        elif token.type == "table_open" and size(header := "".join(lines[start : start + 2])) < limit // 4:
            inside.update(dict.fromkeys(range(start + 2, end), _Block(start, header)))
    return inside, indents


def _broken(line: str, most: int) -> list[str]:
    parts, at = [], 0
    while len(line) - at > most:
        end = line.rfind(" ", at + most // 2, at + most) + 1 or at + most
        # What starts a message must not look like a fence.
        end = next((i for i in range(end, at, -1) if line[i] not in "`~ \n"), end)
        parts.append(line[at:end])
        at = end
    return [*parts, line[at:]]


def _pieces(text: str, limit: int) -> list[_Piece]:
    lines = _LINES.findall(text)
    (inside, indents), pieces = _blocks(text, lines, limit), []
    for number, line in enumerate(lines):
        block = inside.get(number)
        if block:
            at_edge = block.fence and (number == block.start + 1 or inside.get(number + 1) is not block)
            merit = 1 if at_edge else 2
        else:
            merit = 3 if line[0].isspace() else 5 if number and not lines[number - 1].strip() else 4
        first, *rest = _broken(line, limit // 8)
        indent = block.indent if block and block.fence else indents.get(number, "")
        starts_item = not block and _LIST_MARKER.match(line)
        pieces.append(_Piece(first, merit, block, line[: len(line) - len(line.lstrip(" "))] if starts_item else indent))
        pieces += [_Piece(part, 0, block if block and block.fence else None, indent) for part in rest]
    return pieces


def _joined(pieces: list[_Piece], following: _Piece | None) -> str:
    reopened, indent = pieces[0].inside, pieces[0].indent
    text = reopened.opener if reopened else ""
    for piece in pieces:
        if piece.merit and not piece.text.startswith(indent) and piece.text.strip("> \n"):
            indent = ""  # the list or quote has ended
        text += piece.text.removeprefix(indent) if piece.merit else piece.text
    if following and (block := following.inside) and block.fence:
        margin = "" if block is reopened else block.indent.removeprefix(indent)
        text += ("" if text.endswith("\n") else "\n") + margin + block.fence
    return text


def split(text: str, limit: int) -> list[str]:
    if size(text) <= limit:
        return [text]
    pieces = _pieces(re.sub(r"\r\n?", "\n", text), limit)
    parts, start = [], 0
    while start < len(pieces):
        reopened = pieces[start].inside
        room = limit - limit // 8 - 1 - (size(reopened.opener) if reopened else 0)  # the rest is for a closing fence
        end, used, cuts = start, 0, []
        while end < len(pieces) and (used := used + size(pieces[end].text)) <= room:
            end += 1
            if used > room // 2 and end < len(pieces):
                cuts.append(end)
        if end < len(pieces):
            end = max(cuts, key=lambda cut: (pieces[cut].merit, cut), default=max(end, start + 1))
        parts.append(_joined(pieces[start:end], pieces[end] if end < len(pieces) else None))
        start = end
    return [part for part in parts if part.strip()] or [""]


def with_fence_closed(text: str) -> str:
    """Text that was cut off inside a code block would swallow whatever is put after it."""
    if "```" not in text and "~~~" not in text:
        return text
    last = _PARSER.parse(text + "\n\nafter")[-1]
    return f"{text.rstrip()}\n{last.markup}" if last.type == "fence" else text
