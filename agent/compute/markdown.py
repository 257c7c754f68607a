"""Markdown to a `Document`. What cannot be shown as it was meant is shown as typed, and named in a notice."""

import posixpath
import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from markdown_it.tree import SyntaxTreeNode

from agent.compute import markdown_comments, markdown_rules
from agent.compute.blocks import PAGE_CHARS, Block, Document, Line, Span, plain, width_of
from agent.compute.footnotes import Footnotes
from agent.errors import Refused
from agent.text import paths
from agent.text.lines import one_line, shortened

_LINKABLE = re.compile(r"(https?://|mailto:)\S", re.IGNORECASE)
_ADDRESS = re.compile(r"([a-z][a-z0-9+.-]+:|//)", re.IGNORECASE)
UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FRONT_MATTER = re.compile(r"\A---\n(\w[\w-]*:(?: .*)?\n(?:(?:\w[\w-]*:(?: .*)?|[ \t-].*)\n(?<!\n---\n))*)---(?:\n|\Z)")
_HTML = re.compile(r"</?([A-Za-z][A-Za-z0-9]*)(?:\s[^<>]*)?/?>")
_TEX = re.compile(r"\\(?:times|cdot|div|approx|[lg]eq|sum)(?![\w.\\])|\\[A-Za-z]+(?=\{)")
_NUMBER = re.compile(r"[-+−(]?[^\w\s]?\s?\d[\d.,\s]*(%|[^\W\d]{1,2}|[^\w\s])?\)?|[-–—]")
_CJK = "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]"
# CommonMark does not end bold text between a bracket and a letter, where Korean, Japanese and Chinese have no space.
_LEFT_IN_TEXT = re.compile(
    rf"(?P<gap><[Bb][Rr]\s*/?>)|(?P<link>https?://[!-;=?-~]*[A-Za-z0-9/=])|\*\*(?P<bold>[^*\n]+)\*\*(?={_CJK})"
    rf"|(?<={_CJK})\*\*(?P<also>[^*\n]+)\*\*"
)
_MARKS = {"strong": "bold", "em": "italic", "s": "struck"}
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
_DIAGRAMS = {"mermaid", "plantuml", "puml", "dot", "graphviz", "d2", "vega", "vega-lite", "tikz"}
_LONGEST_WORD = 24  # in a table; a longer one is broken
_WRAPPED_AT = 60  # a shorter line was ended on purpose, as in an address
_MOST_NAMED = 8


def notice(what: str, names: Sequence[str]) -> str:
    named = [shortened(one_line(name), 80) for name in dict.fromkeys(names) if name]
    more = f" and {len(named) - _MOST_NAMED:,} more" if len(named) > _MOST_NAMED else ""
    return f"{what}: {', '.join(named[:_MOST_NAMED])}{more}." if named else f"{what}."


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


def _widths(columns: Sequence[Sequence[str]]) -> list[float]:
    """In characters. Each column has room for its longest word, and what is left of a page goes to long cells."""
    words = (max((width_of(word) for cell in cells for word in cell.split()), default=1) for cells in columns)
    least = [min(word, _LONGEST_WORD) + 3 for word in words]
    more = [max(min(max(map(width_of, cells)), 70) + 3 - own, 0) for cells, own in zip(columns, least, strict=True)]
    share = min(max(PAGE_CHARS - sum(least), 0) / (sum(more) or 1), 1)
    return [own + wanted * share for own, wanted in zip(least, more, strict=True)]


def _paired(nodes: Sequence[SyntaxTreeNode]) -> set[SyntaxTreeNode]:
    """The tags that are both opened and closed among these."""
    waiting, paired = defaultdict[str, list[SyntaxTreeNode]](list), set[SyntaxTreeNode]()
    for node in nodes:
        if node.type == "start_tag":
            waiting[node.tag].append(node)
        elif node.type == "end_tag" and waiting[node.tag]:
            paired |= {waiting[node.tag].pop(), node}
    return paired


def _with(style: Span, mark: str, is_on: Any = True) -> Span:
    return replace(style, **{mark: is_on})


class _Reader:
    def __init__(self, text: str) -> None:
        self._told = defaultdict[str, list[str]](list)
        text, self._comments, self._numbers = markdown_comments.taken_out(text)
        text = _FRONT_MATTER.sub(self._front_matter, text)
        self._lines = text.split("\n")
        self._env = dict[str, Any](has_formulas=markdown_rules.has_formulas_in_brackets(text))
        self._tokens = markdown_rules.parser().parse(text, self._env)
        if any(token.level > 40 for token in self._tokens):  # the parser drops what lies much deeper
            raise Refused("Its lists or quotations are nested too deeply.")
        self._notes = Footnotes(self._tell)
        children = (child for token in self._tokens for child in token.children or ())
        self._linked = {child.meta.get("label") for child in children if child.type in ("link_open", "image")}

    def _tell(self, what: str, name: str = "") -> None:
        self._told[what].append(name)

    def _front_matter(self, found: re.Match[str]) -> str:
        """On as many lines as before, which errors name."""
        lines = []
        for line in found[1].split("\n")[:-1]:
            key, _, value = line.partition(": ")
            if key in ("title", "subtitle", "author", "date"):
                line = ("# " if key == "title" else "") + value.strip('"')
            elif key[0].isalnum():
                self._tell("Front matter sets nothing, and these lines of it are printed", key.rstrip(":"))
            lines.append(line)
        return "\n".join(lines) + "\n\n\n"

    def _link(self, node: SyntaxTreeNode, name: str) -> str:
        if title := node.attrs.get("title"):
            self._tell("The titles of links and images are left out", str(title))
        return str(node.attrs[name])

    def _citation(self, node: SyntaxTreeNode, style: Span) -> Span:
        if (label := node.meta.get("label")) is None:
            label = f"inline {node.meta['id']}"  # no label that is typed has a space
            tokens = self._env["footnotes"]["list"][node.meta["id"]]["tokens"]
            self._notes.define(label, list(self._paragraphs(SyntaxTreeNode(tokens))))
        return replace(style, text=f"[^{label}]", note=self._notes.key(label))

    def _inline(self, node: SyntaxTreeNode, style: Span) -> Iterator[Span | Block]:
        paired = _paired(node.children)
        for child in node.children:
            match child.type:
                case "start_tag" | "end_tag" if child in paired:
                    style = _with(style, markdown_rules.TAGS[child.tag], child.type == "start_tag")
                case "text" | "text_special" | "start_tag" | "end_tag":
                    for span in _of_text(child.content, style):
                        for tag in _HTML.findall(span.text):
                            self._tell("This HTML is not rendered, and is printed as typed", f"<{tag}>")
                        for command in _TEX.findall(span.text):
                            self._tell(
                                "A formula writes money as \\$. This TeX is in none, and stands as typed", command
                            )
                        yield from [span] if span.text else []
                case "code_inline":
                    yield replace(style, text=child.content, code=True)
                case "formula":
                    yield replace(style, text=child.markup, tex=child.content)
                case "footnote_ref":
                    yield self._citation(child, style)
                case "softbreak" | "hardbreak":
                    yield Span("\n" if child.type == "hardbreak" else "\r")
                case "image":
                    address, words = self._link(child, "src"), self._spans(child)
                    if _LINKABLE.match(address):
                        self._tell("An image on the web is not fetched, and stands as a link")
                        yield from (s if s.note else replace(s, link=address) for s in words or [Span(address)])
                    else:
                        yield Block("image", words, text=unquote(address))
                case "link":
                    if not _LINKABLE.match(address := self._link(child, "href")):
                        self._tell("Only web and mail addresses can be links, so these are left out", unquote(address))
                    yield from self._inline(child, replace(style, link=address if _LINKABLE.match(address) else ""))
                case _:
                    yield from self._inline(child, _with(style, _MARKS[child.type]) if child.type in _MARKS else style)

    def _spans(self, node: SyntaxTreeNode) -> Line:
        out = list(self._inline(node, Span("")))
        if image := next((item for item in out if isinstance(item, Block)), None):
            raise Refused(f"The image {image.text} stands in a heading or a table. Put it on a line of its own.")
        return _with_breaks([item for item in out if isinstance(item, Span)])

    def _paragraphs(self, node: SyntaxTreeNode) -> Iterator[Block]:
        """An image is a block of its own."""
        out = list(self._inline(node, Span("")))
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

    def _in_a_cell(self, span: Span) -> Span:
        """There, a number in brackets is a loss."""
        if span.tex and markdown_rules.may_be_brackets(span.text):
            self._tell("These cells may hold brackets or a formula, so they are printed as typed", span.text)
            return replace(span, tex="")
        return span

    def _table(self, node: SyntaxTreeNode) -> Block:
        found = [row for part in node.children for row in part.children]
        for at in (row.map[0] for row in found if row.map):
            for comment in self._comments.get(at, ()):
                self._tell("Only \\<!-- is printed, so these comments in a table are not", comment)
            if markdown_rules.has_more_cells(self._lines[at], len(found[0].children)):
                raise Refused(
                    f"Line {self._numbers[at]} has more cells than its table has columns. Write a | in a cell as \\|."
                )
        rows = [[[*map(self._in_a_cell, self._spans(cell))] for cell in row.children] for row in found]
        for row, cells in zip(found, rows, strict=True):
            if row.map and markdown_comments.OPENING.search(self._lines[row.map[0]]):
                for cell in (cell for cell in cells if any("<!--" in s.text and not s.code for s in cell)):
                    self._tell("A comment must end in its cell, so these are printed", plain(cell))
        columns = [[plain(cell) for cell in column] for column in zip(*rows, strict=True)]
        aligns = [
            str(head.attrs.get("style", "")).partition(":")[2]
            or ("right" if any(cells[1:]) and all(_NUMBER.fullmatch(cell) for cell in cells[1:] if cell) else "left")
            for head, cells in zip(found[0].children, columns, strict=True)
        ]
        widths = _widths(columns)
        return Block("table", rows=rows, aligns=aligns, shares=[w / sum(widths) for w in widths], across=sum(widths))

    def _definition(self, node: SyntaxTreeNode) -> Iterator[Block]:
        """Markdown prints no line such as `[1]: https://example.com`, even if no link uses it."""
        label, first, end = node.meta["label"], *(node.map or (0, 0))
        if node.meta["url"] in ("#", ""):  # the usual way to write a comment without HTML
            yield Block("comment", text=node.meta["title"])
        elif node.meta["id"] not in self._linked or self._env["references"][node.meta["id"]]["map"][0] != first:
            typed = " ".join(self._lines[first:end])
            yield Block(
                "paragraph", [s for s in _of_text(typed[max(typed.find(f"[{label}"), 0) :], Span("")) if s.text]
            )

    def _block(self, node: SyntaxTreeNode) -> Iterator[Block]:
        match node.type:
            case "heading":
                yield Block("heading", self._spans(node), int(node.tag[1]))
            case "paragraph":
                yield from self._paragraphs(node)
            case "displayed":
                yield Block("formula", [Span(node.markup, tex=node.content)])
            case "fence" if node.info.strip() == "math" and node.content.strip():
                yield Block("formula", [Span(node.content.strip(), tex=node.content)])
            case "fence" | "code_block":
                if (language := node.info.strip().partition(" ")[0].lower()) in _DIAGRAMS:
                    self._tell("A diagram is not drawn, and its source is printed as code", language)
                yield Block("code", text=node.content.rstrip("\n").expandtabs(4))
            case "blockquote":
                yield Block("quote", items=[self._blocks(node)])
            case "bullet_list" | "ordered_list":
                start = int(node.attrs.get("start", 1)) if node.type == "ordered_list" else None
                yield Block("list", start=start, items=[self._blocks(item) for item in node.children])
            case "table":
                yield self._table(node)
            case "hr":
                yield Block("rule")
            case "footnote_reference":
                self._notes.define(node.meta["label"], self._blocks(node))
            case "definition":
                yield from self._definition(node)

    def _blocks(self, parent: SyntaxTreeNode) -> list[Block]:
        return [block for node in parent.children for block in self._block(node)]

    def read(self) -> Document:
        blocks, comments = list[Block](), deque((at, text) for at, texts in self._comments.items() for text in texts)
        for node in SyntaxTreeNode(self._tokens).children:
            while comments and node.map and comments[0][0] < node.map[0]:
                blocks.append(Block("comment", text=comments.popleft()[1]))
            blocks += self._block(node)
        blocks = self._notes.settle([*blocks, *(Block("comment", text=text) for _, text in comments)])
        return Document(blocks, self._notes.numbered, [notice(what, names) for what, names in self._told.items()])


def parse(text: str) -> Document:
    text = unicodedata.normalize("NFC", UNPRINTABLE.sub(" ", text))
    return _Reader(re.sub(r"\r\n?", "\n", text)).read()


def images_in(text: str) -> list[str]:
    return parse(text).images


def image_paths(address: str, folder: str) -> list[str]:
    """The thread's files that an image's address may mean."""
    spellings = () if _ADDRESS.match(address) else (posixpath.join(folder, address), address)
    return list(filter(None, (paths.given(posixpath.normpath(spelling)) for spelling in spellings)))
