"""Takes HTML comments out of Markdown before it is parsed, so that none is printed, whatever it holds or spans.

One that would run on past a table's cell is that cell's text, since tables are written from people's data.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from agent.compute import markdown_rules
from agent.errors import Refused

OPENING = re.compile(r"(?<!\\)<!--")
_NUMBERED = re.compile("<!--\ufffe(\\d+)\ufffe")  # no text that comes here has this character
_REST_OF_LINE = re.compile(r"[ \t]*(?:\n|\Z)")
_SPACES, _ROW_OR_COMMENT = re.compile(r"[ \t]*"), re.compile(r"[ \t>]*<!--|.*\|")
_END_OF_CELL = re.compile(r"(?<!\\)\||\n[ \t>]*\n")
_ONE_LINE = re.compile(r"<!--(?:(?!<!--).)*?-->")


class Uncommented(NamedTuple):
    text: str
    comments: dict[int, list[str]]  # by their line in `text`, from 0
    numbers: list[int]  # what each line of `text` was in the original, from 1


def _skip_inline(state: StateInline, silent: bool) -> bool:
    if found := _ONE_LINE.match(state.src, state.pos, state.posMax):
        state.pos = found.end()
    return bool(found)


def _skip_block(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """A comment of several lines, in which a fence begins no code."""
    start = state.bMarks[first] + state.tShift[first]
    line = state.src[start : state.eMarks[first]]
    if line.rfind("<!--") <= line.rfind("-->") or not (opening := OPENING.search(line)):
        return False
    if state.is_code_block(first) or line.count("`", 0, opening.start()) % 2 or "``" in line:
        return False
    if not silent:
        lines = range(first + 1, end)
        state.line = next((n + 1 for n in lines if "-->" in state.src[state.bMarks[n] : state.eMarks[n]]), end)
    return True


def _cells(tokens: Sequence[Token], lines: Sequence[str]) -> Iterator[Token]:
    """Of whole rows. A comment may stand between two rows, or run on from the end of one."""
    row = list[Token]()
    for token in tokens:
        if token.type == "tr_open":
            row = [token]
        elif row and token.type == "inline":
            row.append(token)
        elif token.type == "tr_close" and row[0].map:
            line = lines[row[0].map[0]].strip(" \t>")
            is_whole = line.endswith("|") if line.startswith("|") else not line.startswith("<!--")
            yield from row[1:] if is_whole and not markdown_rules.has_more_cells(line, len(row) - 1) else ()


def _numbers(texts: Iterable[str]) -> set[int]:
    return {int(number) for text in texts for number in _NUMBERED.findall(text)}


def _as_text(text: str) -> set[int]:
    """Which openings, by their count, the parser finds in code, or without an end in a cell."""
    parser, count = markdown_rules.parser(), itertools.count()
    parser.inline.ruler.before("escape", "comment", _skip_inline)
    parser.block.ruler.before("heading", "comment", _skip_block, {"alt": ["paragraph"]})
    env: dict[str, Any] = {}
    tokens = parser.parse(numbered := OPENING.sub(lambda _: f"<!--\ufffe{next(count)}\ufffe", text), env)
    in_cells = _numbers(child.content for cell in _cells(tokens, text.split("\n")) for child in cell.children or ())
    ended = _numbers(piece.rpartition("-->")[0] for piece in _END_OF_CELL.split(numbered))
    tokens += [token for note in env.get("footnotes", {}).get("list", {}).values() for token in note.get("tokens", ())]
    tokens += [child for token in tokens for child in token.children or ()]
    in_code = _numbers(token.content for token in tokens if token.type in ("fence", "code_block", "code_inline"))
    return in_code | (in_cells - ended)


def taken_out(text: str) -> Uncommented:
    as_text = _as_text(text) if "<!--" in text else set()
    lines, numbers, comments, at, number = [""], [1], dict[int, list[str]](), 0, 1

    def keep(piece: str) -> int:
        first, *others = piece.split("\n")
        lines[-1] += first
        lines.extend(others)
        numbers.extend(range(number + 1, number + 1 + len(others)))
        return number + len(others)

    for count, opening in enumerate(OPENING.finditer(text)):
        if opening.start() < at or count in as_text:
            continue
        number = keep(text[at : opening.start()])
        if (end := text.find("-->", opening.start() + 2)) < 0:
            raise Refused(f"The comment on line {number} has no end. Close it with -->, or write \\<!-- to show it.")
        comments.setdefault(len(lines) - 1, []).append(text[opening.end() : end].strip())
        at, begins_a_line = end + 3, not lines[-1].strip(" \t>")
        rest = _REST_OF_LINE.match(text, at)
        if rest and begins_a_line and len(lines) > 1 and "|" in lines[-2] and _ROW_OR_COMMENT.match(text, rest.end()):
            at, lines[-1] = rest.end(), ""  # an empty line would end the table
        elif (begins_a_line or lines[-1].endswith(" ")) and (spaces := _SPACES.match(text, at)):
            at = spaces.end()
        number += text.count("\n", opening.start(), at)
        if begins_a_line:
            numbers[-1] = number
    keep(text[at:])
    text = "\n".join(lines)
    as_text = _as_text(text) if "<!--" in text else set()
    for count, opening in enumerate(OPENING.finditer(text)):
        if count not in as_text:  # it only seemed to be in code, which an earlier comment had begun
            number = numbers[text.count("\n", 0, opening.start())]
            raise Refused(f"It is unclear whether line {number} is code. Take the backticks out of the comments.")
    return Uncommented(text, comments, numbers)
