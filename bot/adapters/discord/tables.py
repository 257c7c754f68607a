"""Discord draws no Markdown tables. A narrow one becomes aligned columns, and a wide one a list."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.cells import cell_len

from bot.chat.markdown import fenced

_PARSER = MarkdownIt("commonmark").enable("table")
_WIDEST = 72


def _words(cell: Token) -> str:
    return "".join(child.content for child in cell.children or ())


def _drawn(rows: list[list[Token]]) -> str:
    cells = [[_words(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    has_links = any(child.type == "link_open" for row in rows for cell in row for child in cell.children or ())
    if sum(widths) + 2 * len(widths) > _WIDEST or has_links:
        labelled = (
            [f"**{name}:** {cell.content}" if name else cell.content for name, cell in zip(cells[0], row, strict=True)]
            for row in rows[1:]
        )
        return "\n".join("- " + " · ".join(row) for row in labelled) or " · ".join(cells[0])
    cells.insert(1, ["-" * width for width in widths])
    padded = ([text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)] for row in cells)
    return fenced("\n".join("  ".join(row).rstrip() for row in padded))


def legible(text: str) -> str:
    if "|" not in text:
        return text
    tables: list[tuple[list[int], list[list[Token]]]] = []
    in_table = False
    for token in _PARSER.parse(text):
        if token.type == "table_open" and token.map:
            tables.append((token.map, []))
        elif token.type == "tr_open":
            tables[-1][1].append([])
        elif token.type == "inline" and in_table:
            tables[-1][1][-1].append(token)
        in_table = token.type == "table_open" or (in_table and token.type != "table_close")
    lines = re.split(r"\r\n?|\n", text)
    for (start, end), rows in reversed(tables):
        lines[start:end] = [_drawn(rows)]
    return "\n".join(lines)
