"""A document as a small tree of plain data. `markdown.py` makes it, and each kind of file is written from it."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

PAGE_CHARS = 80  # across a table


@dataclass(frozen=True)
class Span:
    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    underlined: bool = False
    raised: bool = False
    lowered: bool = False
    code: bool = False
    link: str = ""
    tex: str = ""  # of a formula, whose text is its source with the delimiters
    note: int = 0  # the footnote that it cites, whose number is its text
    is_anchor: bool = False  # the one citation that the footnote hangs from, which is never inside a footnote


Line = list[Span]


@dataclass(frozen=True)
class Block:
    kind: str  # heading, paragraph, formula, code, quote, list, table, image, rule or comment
    spans: Line = field(default_factory=list)  # of an image, its description
    level: int = 0  # of a heading
    text: str = ""  # code, a comment, or an image's address
    start: int | None = None  # of a numbered list
    items: list[list["Block"]] = field(default_factory=list)  # a quotation has one
    rows: list[list[Line]] = field(default_factory=list)  # the first is the header
    aligns: list[str] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)  # of the table's width, by column
    across: float = 0  # the characters that a table needs

    def points(self, inches: float, most: float) -> float:
        """The size of type at which a table fits that width."""
        return max(min(int(inches * 72 / self.across / 0.58 * 2) / 2, most), 5)


def text_of(spans: Sequence[Span]) -> str:
    return "".join(span.text for span in spans)


def plain(spans: Sequence[Span]) -> str:
    """Without the marks of footnotes."""
    return text_of([span for span in spans if not span.note])


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def each(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        for item in block.items:
            yield from each(item)


def lines_of(blocks: Sequence[Block]) -> Iterator[Line]:
    """In the order of reading. Blocks of code have none."""
    for block in each(blocks):
        yield block.spans
        yield from (cell for row in block.rows for cell in row)


@dataclass(frozen=True)
class Document:
    blocks: list[Block]
    notes: list[list[Line]]  # each footnote's paragraphs. The first is number 1
    notices: list[str]  # for the model: what is not shown as it was meant

    @property
    def lines(self) -> list[Line]:
        return [*lines_of(self.blocks), *(line for note in self.notes for line in note)]

    @property
    def text(self) -> str:
        """All that is printed."""
        code = (block.text for block in each(self.blocks) if block.kind == "code")
        return " ".join([*map(text_of, self.lines), *code])

    @property
    def title(self) -> str:
        return next((plain(block.spans) for block in self.blocks if block.kind == "heading"), "")[:200]

    @property
    def is_wide(self) -> bool:
        """Whether its pages must lie on their side."""
        return any(block.across > PAGE_CHARS * 1.3 for block in each(self.blocks))

    @property
    def images(self) -> list[str]:
        return list(dict.fromkeys(block.text for block in each(self.blocks) if block.kind == "image"))
