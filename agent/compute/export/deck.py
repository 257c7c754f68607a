"""Parts a document into slides. A slide does not grow, so what would overflow goes on to the next. All is in inches."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from agent.compute.blocks import Block, Document, Line, Span, each, lines_of, text_of, width_of
from agent.compute.export import direction
from agent.compute.export.look import Picture
from agent.errors import Refused

INDENT, GAP, CAPTION, CODE_POINTS, NOTE_POINTS = 0.4, 0.2, 0.4, 14, 11
_BESIDE = 0.38  # the share of the width for text that stands beside an image
_LEAST_IMAGE = 0.6  # of the height


class Area(NamedTuple):
    left: float
    top: float
    width: float
    height: float


class Room(NamedTuple):
    """What a layout leaves for a slide's content."""

    area: Area
    points: float  # of its text
    least_points: float  # to which that may shrink, to save a slide
    leading: float = 1  # lines apart
    spacing: float = 8  # points between paragraphs


@dataclass(frozen=True)
class Paragraph:
    spans: Line
    from_right: bool = False
    depth: int = 0
    marker: str | int = ""  # a bullet, or its number
    points: float = 0  # if it is not ordinary text


@dataclass
class Box:
    area: Area
    content: list[Paragraph] | Block  # a table or an image
    from_right: bool = False
    picture: Area | None = None  # the rest of an image's box is for its caption


@dataclass
class Slide:
    title: Line
    points: float = 0
    boxes: list[Box] = field(default_factory=list)
    subtitle: Line | None = None  # only the first slide may have one, and then has no boxes
    footnotes: dict[int, list[Paragraph]] = field(default_factory=dict)
    comments: list[str] = field(default_factory=list)


def height_of(text: str, points: float, width: float) -> float:
    """A little too much, since the reader's font is not known."""
    across = max(width * 72 / (points * 0.56), 1)
    return sum(max(math.ceil(width_of(line) / across), 1) for line in text.split("\n")) * points * 1.25 / 72


def footnotes_height(notes: Iterable[list[Paragraph]], width: float) -> float:
    heights = [height_of(text_of(line.spans), NOTE_POINTS, width - 0.2) for note in notes for line in note]
    return sum(heights) + 0.15 if heights else 0


def table_points(table: Block, width: float) -> float:
    return table.points(width * 0.92, 16 if width > 10 else 14)


def row_height(table: Block, row: list[Line], width: float) -> float:
    cells = zip(row, table.shares, strict=True)
    return max(height_of(text_of(c), table_points(table, width), width * share - 0.2) for c, share in cells) + 0.12


def _pieces(spans: Line, longest: int) -> Iterator[Line]:
    """A paragraph too long for one slide is cut at a space, and one of many lines at each."""
    piece, size = list[Span](), 0
    for span in spans:
        rest, weight = span.text, 1 if width_of(span.text) < len(span.text) * 1.3 else 2
        while size + len(rest) * weight > longest and not (span.note or span.tex):
            room = (longest - size) // weight
            cut = rest.rfind(" ", 0, room) + 1 or room
            yield [*piece, replace(span, text=rest[:cut])]
            piece, size, rest = [], 0, rest[cut:]
        piece.append(replace(span, text=rest))
        size = min(size + len(rest) * weight + longest // 7 * rest.count("\n"), longest)
    yield piece


Part = Paragraph | tuple[Block, bool]  # a table or an image comes with its direction


def _flat(blocks: list[Block], longest: int, around: bool, depth: int = 0) -> Iterator[Part]:
    for block in blocks:
        way = around if depth and not block.rows else direction.is_from_right(lines_of([block]), around)
        match block.kind:
            case "heading":
                yield Paragraph([replace(span, bold=True) for span in block.spans], way, depth)
            case "paragraph" | "formula":
                yield from (Paragraph(piece, way, depth) for piece in _pieces(block.spans, longest))
            case "code":
                pieces = (p for line in block.text.split("\n") for p in _pieces([Span(line, code=True)], longest))
                yield from (Paragraph(piece, False, depth, points=CODE_POINTS) for piece in pieces)
            case "quote":
                for part in _flat(block.items[0], longest, way, depth + 1):
                    if isinstance(part, Paragraph):
                        part = replace(part, spans=[replace(span, italic=True) for span in part.spans])
                    yield part
            case "list":
                for number, item in enumerate(block.items, block.start or 1):
                    parts = list(_flat(item, longest, way, depth + 1))
                    if parts and isinstance(parts[0], Paragraph) and not parts[0].marker:
                        marker = "•–"[depth % 2] if block.start is None else number
                        parts[0] = replace(parts[0], marker=marker)
                    yield from parts
            case "table" | "image":
                yield block, way


@dataclass
class _Deck:
    """What all the slides share."""

    room: Room
    pictures: dict[str, Picture]
    from_right: bool
    longest: int  # of a paragraph's piece, in characters
    notes: dict[int, list[Paragraph]]

    def cited(self, lines: Iterable[Line]) -> dict[int, list[Paragraph]]:
        """With the footnotes that those cite."""
        waiting, found = [span.note for line in lines for span in line if span.note], {}
        for number in waiting:
            if number not in found:
                found[number] = self.notes[number]
                waiting += [span.note for line in found[number] for span in line.spans if span.note]
        return found


class _Section:
    """The slides under one title."""

    def __init__(self, deck: _Deck, title: Line, points: float) -> None:
        self._deck, self._area, self._points = deck, deck.room.area, points
        self._spilled: dict[int, list[Paragraph]] = {}  # footnotes too long to share a slide with what cites them
        self.slides = [Slide(title, points)]
        self._place(self._area.height / 2, [title])

    def _height(self, paragraph: Paragraph, width: float) -> float:
        room, across = self._deck.room, width - INDENT * paragraph.depth - 0.2
        lines = height_of(text_of(paragraph.spans), paragraph.points or self._points, across) * room.leading
        return lines + (not paragraph.points) * room.spacing / 72

    def _top(self) -> float:
        boxes = self.slides[-1].boxes
        return boxes[-1].area.top + boxes[-1].area.height + GAP if boxes else self._area.top

    def _left(self, notes: dict[int, list[Paragraph]]) -> float:
        """The height that would be left on this slide, with these footnotes too."""
        below = footnotes_height((self.slides[-1].footnotes | notes).values(), self._area.width)
        return self._area.top + self._area.height - below - self._top()

    def _place(self, needed: float, lines: Iterable[Line]) -> float:
        """Finds room, on this slide or a new one, with the footnotes that the lines cite. Returns all that is left."""
        notes = self._deck.cited(lines)
        if self.slides[-1].boxes and self._left(notes) < needed:
            self.slides.append(Slide([span for span in self.slides[0].title if not span.note], self._points))
        for number, note in notes.items():
            if number in self.slides[-1].footnotes or self._left({number: note}) >= needed:
                self.slides[-1].footnotes[number] = note
            else:
                self._spilled[number] = note
        return self._left({})

    def _add(self, height: float, content: list[Paragraph] | Block, from_right: bool = False) -> None:
        self.slides[-1].boxes.append(Box(self._area._replace(top=self._top(), height=height), content, from_right))

    def _paragraph(self, paragraph: Paragraph, *, cites: bool = True) -> None:
        height, boxes = self._height(paragraph, self._area.width), self.slides[-1].boxes
        goes_on = bool(boxes) and isinstance(boxes[-1].content, list)
        self._place(height - GAP * goes_on, [paragraph.spans] if cites else [])
        boxes = self.slides[-1].boxes
        if not boxes or not isinstance(boxes[-1].content, list):
            self._add(0, [])
        assert isinstance(boxes[-1].content, list)
        boxes[-1].content.append(paragraph)
        boxes[-1].area = boxes[-1].area._replace(height=boxes[-1].area.height + height)

    def _table(self, table: Block, from_right: bool) -> None:
        header, *rows = table.rows
        (top, *heights), at = [row_height(table, row, self._area.width) for row in table.rows], 0
        if top + max(heights, default=0) > self._area.height:
            raise Refused("A row of a table is too long for a slide. Shorten it, or make it a list.")
        while True:
            self._place(top + sum(heights[at : at + 3]), [])
            self._place(height := top + sum(heights[at : at + 1]), [*header, *(rows[at] if rows else [])])
            first, at = at, min(at + 1, len(rows))
            while at < len(rows) and height + heights[at] <= self._left(notes := self._deck.cited(rows[at])):
                self.slides[-1].footnotes |= notes
                height, at = height + heights[at], at + 1
            self._add(height, replace(table, rows=[header, *rows[first:at]]), from_right)
            if at == len(rows):
                return

    def _image(self, image: Block, from_right: bool, within: Area) -> None:
        caption = max(height_of(text_of(image.spans), 12, within.width - 0.2) + 0.15, CAPTION) if image.spans else 0
        down = max(within.height - caption, 0.3)
        _, width, height = self._deck.pictures[image.text].within(within.width, down, may_grow=True)
        picture = Area(within.left + (within.width - width) / 2, within.top, width, height)
        self.slides[-1].boxes.append(Box(within._replace(height=height + caption), image, from_right, picture))

    def _side_by_side(self, texts: list[Paragraph], image: Block, from_right: bool) -> bool:
        left, top, width, _ = self._area
        notes, beside = self._deck.cited([image.spans, *(text.spans for text in texts)]), width * _BESIDE
        down = self._left(notes)
        if max(sum(self._height(text, beside) for text in texts), self._area.height * _LEAST_IMAGE) > down:
            return False
        self.slides[0].footnotes |= notes
        lefts = (left + width - beside, left) if texts[0].from_right else (left, left + beside + GAP)
        self.slides[0].boxes.append(Box(Area(lefts[0], top, beside, down), texts))
        self._image(image, from_right, Area(lefts[1], top, width - beside - GAP, down))
        return True

    def fill(self, parts: list[Part]) -> list[Slide]:
        texts, others = [p for p in parts if isinstance(p, Paragraph)], [p for p in parts if isinstance(p, tuple)]
        if texts and [block.kind for block, _ in others] == ["image"] and self._side_by_side(texts, *others[0]):
            parts = []
        for part in parts:
            if isinstance(part, Paragraph):
                self._paragraph(part)
            elif part[0].kind == "table":
                self._table(*part)
            else:
                down = self._place(self._area.height * _LEAST_IMAGE, [part[0].spans])
                self._image(*part, self._area._replace(top=self._top(), height=down))
        for line in (line for note in self._spilled.values() for line in note):
            self._paragraph(line, cites=False)
        return self.slides


def _section(deck: _Deck, title: Line, body: list[Block]) -> list[Slide]:
    """In the largest type that takes the fewest slides."""
    parts, (_, points, least, *_) = list(_flat(body, deck.longest, deck.from_right)), deck.room
    slides = _Section(deck, title, points).fill(parts)
    for smaller in (round((points + least) / 2), least) if least < points else ():
        if len(slides) > 1:
            slides = min(slides, _Section(deck, title, smaller).fill(parts), key=len)
    slides[0].comments = [block.text for block in each(body) if block.kind == "comment"]
    return slides


def _deck(document: Document, pictures: dict[str, Picture], room: Room) -> _Deck:
    from_right, (_, _, width, height) = direction.is_from_right(document.lines), room.area
    fits = width * height * 72 * 72 / (room.least_points**2 * 0.56 * 1.25 * room.leading)
    longest, notes = max(min(int(fits * 0.6), 600), 40), {}
    for number, (first, *others) in enumerate(document.notes, 1):
        notes[number] = [
            Paragraph(piece, direction.is_from_right([line], from_right), points=NOTE_POINTS)
            for line in ([Span(str(number), raised=True), Span(" "), *first], *others)
            for piece in _pieces(line, longest * 2)
        ]
    return _Deck(room, pictures, from_right, longest, notes)


def slides_of(document: Document, pictures: dict[str, Picture], room: Room) -> list[Slide]:
    """A first heading of the top level makes the title slide. The two highest levels, and a rule, begin a slide."""
    deck, slides, title, body = _deck(document, pictures, room), list[Slide](), list[Span](), list[Block]()
    blocks, has_a_slide, follows_a_rule = document.blocks, False, False
    deepest = max(sorted({block.level for block in blocks if block.kind == "heading"})[:2], default=0)
    first, *following = [block for block in blocks if block.kind != "comment"][:2]
    if first.kind == "heading" and first.level == 1:
        subtitle = [block for block in following if block.kind == "paragraph" and len(text_of(block.spans)) < 200]
        title, notes = first.spans, deck.cited(lines_of([first, *subtitle]))
        if footnotes_height(notes.values(), room.area.width) < room.area.height / 5:
            slides.append(Slide(title, subtitle=subtitle[0].spans if subtitle else [], footnotes=notes))
            blocks = [block for block in blocks if all(block is not taken for taken in (first, *subtitle))]
    for block in [*blocks, Block("rule")]:
        is_a_title = block.kind == "heading" and block.level <= deepest
        if not (is_a_title or block.kind == "rule"):
            body.append(block)
            continue
        if has_a_slide or any(other.kind != "comment" for other in body):
            slides += _section(deck, title, body)
            body = []
        elif slides and not (follows_a_rule and is_a_title):  # after a rule, comments are the next slide's
            slides[-1].comments += [comment.text for comment in body]
            body = []
        title, has_a_slide = block.spans if is_a_title else [span for span in title if not span.note], is_a_title
        follows_a_rule = not is_a_title
    return slides
