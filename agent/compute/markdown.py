"""Markdown as a small tree of plain data, from which each kind of document is written. HTML in it stays text."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from agent.errors import Refused
from agent.text import paths

WEB_IMAGE = re.compile(r"!\[[^\]\n]{0,500}\]\(<?https?:", re.IGNORECASE)
_LINKABLE = re.compile(r"(https?://|mailto:)\S", re.IGNORECASE)
_ADDRESS = re.compile(r"([a-z][a-z0-9+.-]+:|//)", re.IGNORECASE)
UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FRONT_MATTER = re.compile(r"\A---\r?\n((?:\w+: .*\n)+)---\r?\n")
_NUMBER = re.compile(r"[-+−(]?[^\w\s]?\s?\d[\d.,\s]*(%|[^\W\d]{1,2}|[^\w\s])?\)?|[-–—]")
_CJK = "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]"
# CommonMark does not end bold text between a bracket and a letter, where Korean, Japanese and Chinese have no space.
_LEFT_IN_TEXT = re.compile(
    rf"(?P<gap><br\s*/?>)|(?P<link>https?://[!-;=?-~]*[A-Za-z0-9/=])|\*\*(?P<bold>[^*\n]+)\*\*(?={_CJK})"
    rf"|(?<={_CJK})\*\*(?P<also>[^*\n]+)\*\*"
)
_MARKS = {"strong": "bold", "em": "italic", "s": "struck"}
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
PAGE_CHARS, LONGEST_WORD = 80, 24  # across a table; a longer word is broken
_WRAPPED_AT = 60  # a shorter line was ended on purpose, as in an address


@dataclass(frozen=True)
class Span:
    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    link: str = ""


Line = list[Span]


@dataclass(frozen=True)
class Block:
    kind: str  # heading, paragraph, code, quote, list, table, image or rule
    spans: Line = field(default_factory=list)  # of an image, its description
    level: int = 0  # of a heading
    text: str = ""  # code, or an image's address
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


def width_of(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _of_text(text: str, style: Span) -> Iterator[Span]:
    at = 0
    for found in _LEFT_IN_TEXT.finditer(text):
        yield replace(style, text=text[at : found.start()])
        if found["link"]:
            yield replace(style, text=found[0], link=style.link or found[0])
        else:
            yield Span("\n") if found["gap"] else replace(style, text=found["bold"] or found["also"], bold=True)
        at = found.end()
    yield replace(style, text=text[at:])


def _inline(node: SyntaxTreeNode, style: Span, out: list[Span | Block]) -> None:
    for child in node.children:
        if child.type == "text":
            out += [span for span in _of_text(child.content, style) if span.text]
        elif child.type == "code_inline":
            out.append(replace(style, text=child.content, code=True))
        elif child.type in ("softbreak", "hardbreak"):
            out.append(Span("\n" if child.type == "hardbreak" else "\r"))
        elif child.type == "image":
            address, words = unquote(str(child.attrs["src"])), _spans(child)
            if _LINKABLE.match(address):  # it is never fetched
                out.append(replace(style, text=text_of(words) or address, link=str(child.attrs["src"])))
            else:
                out.append(Block("image", words, text=address))
        elif child.type == "link":
            address = str(child.attrs["href"])
            _inline(child, replace(style, link=address if _LINKABLE.match(address) else ""), out)
        else:
            _inline(child, replace(style, **{_MARKS[child.type]: True}) if child.type in _MARKS else style, out)  # type: ignore[arg-type]


def _with_breaks(spans: Line) -> Line:
    """A line that was only wrapped runs on."""
    line, width = list[Span](), 0
    for span, following in zip(spans, [*spans[1:], Span("")], strict=False):
        if span.text == "\r":
            line.append(Span("\n" if width < _WRAPPED_AT or following.bold else " "))
            width = 0
        else:
            line.append(span)
            width += width_of(span.text)
    while line and not line[-1].text.strip():
        line.pop()
    return line[next((n for n, span in enumerate(line) if span.text.strip()), 0) :]


def _spans(node: SyntaxTreeNode) -> Line:
    out: list[Span | Block] = []
    _inline(node, Span(""), out)
    if image := next((item for item in out if isinstance(item, Block)), None):
        raise Refused(f"The image {image.text} stands in a heading or a table. Put it on a line of its own.")
    return _with_breaks([item for item in out if isinstance(item, Span)])


def _paragraphs(node: SyntaxTreeNode) -> Iterator[Block]:
    """An image is a block of its own."""
    out: list[Span | Block] = []
    _inline(node, Span(""), out)
    if out and isinstance(first := out[0], Span) and first.text[:4] in _BOXES:
        out[0] = replace(first, text=_BOXES[first.text[:4]] + first.text[4:])
    spans: Line = []
    for item in [*out, None]:
        if isinstance(item, Span):
            spans.append(item)
            continue
        if line := _with_breaks(spans):
            yield Block("paragraph", line)
        if item:
            yield item
        spans = []


def _widths(columns: Sequence[Sequence[str]]) -> list[float]:
    """In characters. Each column has room for its longest word, and what is left of a page goes to long cells."""
    words = (max((width_of(word) for cell in cells for word in cell.split()), default=1) for cells in columns)
    least = [min(word, LONGEST_WORD) + 3 for word in words]
    more = [max(min(max(map(width_of, cells)), 70) + 3 - own, 0) for cells, own in zip(columns, least, strict=True)]
    share = min(max(PAGE_CHARS - sum(least), 0) / (sum(more) or 1), 1)
    return [own + wanted * share for own, wanted in zip(least, more, strict=True)]


def _table(node: SyntaxTreeNode, lines: Sequence[str]) -> Block:
    found = [row for part in node.children for row in part.children]
    for number in (row.map[0] for row in found if row.map):
        cells = re.split(r"(?<!\\)\|", lines[number].strip(" \t>").removeprefix("|"))
        if "".join(cells[len(found[0].children) :]).strip():  # Markdown would drop them
            raise Refused(f"Line {number + 1} has more cells than its table has columns. Write a | in a cell as \\|.")
    rows = [[_spans(cell) for cell in row.children] for row in found]
    columns = [[text_of(cell) for cell in column] for column in zip(*rows, strict=True)]
    aligns = [
        str(head.attrs.get("style", "")).partition(":")[2]
        or ("right" if any(cells[1:]) and all(_NUMBER.fullmatch(cell) for cell in cells[1:] if cell) else "left")
        for head, cells in zip(found[0].children, columns, strict=True)
    ]
    widths = _widths(columns)
    return Block("table", rows=rows, aligns=aligns, shares=[w / sum(widths) for w in widths], across=sum(widths))


def _blocks(parent: SyntaxTreeNode, lines: Sequence[str]) -> list[Block]:
    blocks: list[Block] = []
    for node in parent.children:
        match node.type:
            case "heading":
                blocks.append(Block("heading", _spans(node), int(node.tag[1])))
            case "paragraph":
                blocks += _paragraphs(node)
            case "fence" | "code_block":
                blocks.append(Block("code", text=node.content.rstrip("\n").expandtabs(4)))
            case "blockquote":
                blocks.append(Block("quote", items=[_blocks(node, lines)]))
            case "bullet_list" | "ordered_list":
                start = int(node.attrs.get("start", 1)) if node.type == "ordered_list" else None
                blocks.append(Block("list", start=start, items=[_blocks(item, lines) for item in node.children]))
            case "table":
                blocks.append(_table(node, lines))
            case "hr":
                blocks.append(Block("rule"))
    return blocks


def _heading(front_matter: re.Match[str]) -> str:
    """On as many lines as before, which errors name."""
    values = [line.partition(": ") for line in front_matter[1].splitlines()]
    lines = [("# " if key == "title" else "") + value.strip('"') for key, _, value in values]
    return "\n".join(lines) + "\n\n\n"


def parse(text: str) -> list[Block]:
    text = _FRONT_MATTER.sub(_heading, unicodedata.normalize("NFC", UNPRINTABLE.sub(" ", text)))
    tokens = MarkdownIt("js-default").parse(text)
    if any(token.level > 40 for token in tokens):  # the parser drops what lies much deeper
        raise Refused("Its lists or quotations are nested too deeply.")
    return _blocks(SyntaxTreeNode(tokens), re.split(r"\r\n?|\n", text))


def each(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        for item in block.items:
            yield from each(item)


def all_text(blocks: Sequence[Block]) -> str:
    lines = (line for block in each(blocks) for line in (block.spans, *(cell for row in block.rows for cell in row)))
    return " ".join([*map(text_of, lines), *(block.text for block in each(blocks) if block.kind == "code")])


def is_wide(blocks: Sequence[Block]) -> bool:
    """Whether its pages must lie on their side."""
    return any(block.across > PAGE_CHARS * 1.3 for block in each(blocks))


def title_of(blocks: Sequence[Block]) -> str:
    return next((text_of(block.spans) for block in blocks if block.kind == "heading"), "")[:200]


def images_in(text: str) -> list[str]:
    return list(dict.fromkeys(block.text for block in each(parse(text)) if block.kind == "image"))


def image_paths(address: str, folder: str) -> list[str]:
    """The thread's files that an image's address may mean."""
    spellings = () if _ADDRESS.match(address) else (posixpath.join(folder, address), address)
    return list(filter(None, (paths.given(posixpath.normpath(spelling)) for spelling in spellings)))
