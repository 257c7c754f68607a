"""Numbers a document's footnotes in the order of reading, and sees that none is lost."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

from agent.compute.blocks import Block, Line, Span, lines_of
from agent.errors import Refused

_BETWEEN = Span(",", raised=True)  # or 1 and 2 would read as 12


def _paragraphs(blocks: list[Block]) -> Iterator[Line]:
    """A footnote has only paragraphs."""
    for block in blocks:
        if block.kind == "image":
            raise Refused(f"The image {block.text} stands in a footnote. Put it in the text, on a line of its own.")
        if block.kind == "code":
            yield [Span(block.text, code=True)]
        elif block.spans:
            yield block.spans
        for row in block.rows:
            yield [span for cell in row for span in (Span(" | "), *cell)][1:]
        for number, item in enumerate(block.items, 1 if block.start is None else block.start):
            first, *others = list(_paragraphs(item)) or [[]]
            marker = "" if block.kind == "quote" else "• " if block.start is None else f"{number}. "
            yield from ([Span(marker), *first], *others)


class Footnotes:
    """Until `settle`, a citation's `note` is what `key` gave for its label."""

    def __init__(self, tell: Callable[[str, str], None]) -> None:
        self.numbered: list[list[Line]] = []
        self._tell = tell
        self._keys: dict[str, int] = {}
        self._defined: dict[int, list[Block]] = {}
        self._all: list[tuple[str, list[Block]]] = []
        self._numbers: dict[int, int] = {}
        self._unanchored = deque[int]()

    def key(self, label: str) -> int:
        return self._keys.setdefault(label.casefold(), len(self._keys) + 1)

    def define(self, label: str, blocks: list[Block]) -> None:
        self._defined.setdefault(self.key(label), blocks)
        self._all.append((label, blocks))

    def _cited(self, span: Span) -> Span:
        if span.note not in self._defined:
            self._tell("These footnotes have no text, so their marks stand as typed", span.text)
            return replace(span, note=0)
        if span.note not in self._numbers:
            self._numbers[span.note] = len(self._numbers) + 1
            self._unanchored.append(span.note)
        return Span(str(number := self._numbers[span.note]), raised=True, note=number)

    def _anchors(self) -> Iterator[Span]:
        """No format has a footnote in a footnote, so one that is cited there hangs beside the one that cites it."""
        while self._unanchored:
            blocks = self._defined[key := self._unanchored.popleft()]
            if any(block.rows for block in blocks):
                self._tell("A table in a footnote is shown as lines of text", "")
            self.numbered.append([self._settled(line, is_a_note=True) for line in _paragraphs(blocks)] or [[]])
            yield Span(str(self._numbers[key]), raised=True, note=self._numbers[key], is_anchor=True)

    def _settled(self, line: Line, *, is_a_note: bool = False) -> Line:
        out: Line = []
        for span in line:
            cited = self._cited(span) if span.note else span
            for mark in list(self._anchors()) if self._unanchored and not is_a_note else [cited]:
                out += [_BETWEEN, mark] if mark.note and out and out[-1].note else [mark]
        return out

    def _settle(self, blocks: list[Block]) -> list[Block]:
        for line in lines_of(blocks):
            line[:] = self._settled(line)
        return blocks

    def settle(self, blocks: list[Block]) -> list[Block]:
        """The blocks, and after them the text of each footnote that nothing cites."""
        blocks = [*self._settle(blocks)]
        for label, note in self._all:
            if self.key(label) not in self._numbers or self._defined[self.key(label)] is not note:
                self._tell("These footnotes are not cited, or are defined twice, and stand as text at the end", label)
                first, *others = [list(line) for line in _paragraphs(note)] or [[]]
                blocks += self._settle([Block("paragraph", line) for line in ([Span(f"[{label}] "), *first], *others)])
        return blocks
