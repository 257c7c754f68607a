"""What a PDF page draws: its objects in order, and the level and upright lines that make strokes and tables."""

import ctypes
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from pypdfium2 import PdfMatrix, raw

from agent.documents.pdf.pdf_boxes import Box, around, shared, turned

_MOST_POINTS = 20_000  # more is a map or a chart
_STRAIGHT, _SHORTEST, _THICKEST = 0.7, 2.5, 2.5  # in points
_SMALLEST_SHAPE, _MOST_SHAPES = 20, 500
_DEEPEST = 15  # forms inside forms

Point = tuple[float, float]


class Drawing(NamedTuple):
    """One of a page's objects: a text, a path, an image or a shading."""

    handle: Any
    kind: int
    matrix: Any  # of the forms that hold it, or None
    opacity: float  # of those forms
    window: Box  # where it can show, given the page's edges and the clips. A path's own clip is not counted

    @property
    def box(self) -> Box:
        left, bottom, right, top = ctypes.c_float(), ctypes.c_float(), ctypes.c_float(), ctypes.c_float()
        raw.FPDFPageObj_GetBounds(self.handle, left, bottom, right, top)
        box = left.value, bottom.value, right.value, top.value
        return self.matrix.on_rect(*box) if self.matrix else box


class Rule(NamedTuple):
    start: float
    end: float
    at: float  # a level one's height on the page, or an upright one's distance from the left


class Drawn(NamedTuple):
    level: list[Rule]
    upright: list[Rule]
    has_more: bool  # such as a tick, a signature or a chart
    shapes: tuple[Box, ...] = ()  # those that could hold words, as a flowchart's boxes do

    def turned(self, quarters: int) -> "Drawn":
        """As it stands to a text that runs so many quarter turns to the left."""
        level, upright = self.level, self.upright
        for _ in range(quarters):
            level, upright = [Rule(a, b, -at) for a, b, at in upright], [Rule(-b, -a, at) for a, b, at in level]
        return Drawn(level, upright, self.has_more, tuple(turned(box, quarters) for box in self.shapes))


def colour_of(handle: Any, getter: Any = raw.FPDFPageObj_GetFillColor) -> tuple[int, ...]:
    """Red, green, blue and alpha. A pattern counts as opaque black."""
    parts = [ctypes.c_uint(value) for value in (0, 0, 0, 255)]
    getter(handle, *parts)
    return tuple(part.value for part in parts)


def matrix_of(handle: Any, outer: Any) -> Any:
    raw.FPDFPageObj_GetMatrix(handle, own := raw.FS_MATRIX())
    return PdfMatrix.from_raw(own).multiply(outer) if outer else PdfMatrix.from_raw(own)


def address_of(handle: Any) -> int:
    return ctypes.addressof(handle.contents) if handle else 0


def _clipped(window: Box, handle: Any, matrix: Any, known: dict[int, Box]) -> Box:
    """Many objects share one clip, so `known` keeps each one's bounds."""
    clip, x, y = raw.FPDFPageObj_GetClipPath(handle), ctypes.c_float(), ctypes.c_float()
    for path in range(raw.FPDFClipPath_CountPaths(clip)):
        if (key := address_of(raw.FPDFClipPath_GetPathSegment(clip, path, 0))) and key not in known:
            corners = []
            for index in range(raw.FPDFClipPath_CountPathSegments(clip, path)):
                raw.FPDFPathSegment_GetPoint(raw.FPDFClipPath_GetPathSegment(clip, path, index), x, y)
                corners.append((x.value, y.value, x.value, y.value))
            known[key] = around(corners)
        if key:
            window = shared(window, matrix.on_rect(*known[key]) if matrix else known[key])
    return window


def drawings_of(page: Any) -> list[Drawing]:
    """Each is painted over those before it."""
    clips: dict[int, Box] = {}

    def within(handles: Iterator[Any], matrix: Any, opacity: float, window: Box, depth: int) -> Iterator[Drawing]:
        for handle in handles:
            kind = raw.FPDFPageObj_GetType(handle)
            own = window if kind == raw.FPDF_PAGEOBJ_PATH else _clipped(window, handle, matrix, clips)
            if kind != raw.FPDF_PAGEOBJ_FORM:
                yield Drawing(handle, kind, matrix, opacity, own)
            elif depth < _DEEPEST:
                inner = (raw.FPDFFormObj_GetObject(handle, n) for n in range(raw.FPDFFormObj_CountObjects(handle)))
                yield from within(
                    inner, matrix_of(handle, matrix), opacity * colour_of(handle)[3] / 255, own, depth + 1
                )

    handles = (raw.FPDFPage_GetObject(page, n) for n in range(raw.FPDFPage_CountObjects(page)))
    return list(within(handles, None, 1, page.get_bbox(), 0))


def share_in_pictures(page: Any, drawings: list[Drawing]) -> float:
    boxes = (drawing.box for drawing in drawings if drawing.kind == raw.FPDF_PAGEOBJ_IMAGE)
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return float(area / (page.get_width() * page.get_height() or 1))


def _outlines(drawing: Drawing) -> Iterator[list[Point]]:
    """Each with its points as they stand on the page."""
    path, matrix = drawing.handle, matrix_of(drawing.handle, drawing.matrix)
    points: list[Point] = []
    x, y = ctypes.c_float(), ctypes.c_float()
    for index in range(min(raw.FPDFPath_CountSegments(path), _MOST_POINTS)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        if raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_MOVETO and points:
            yield points
            points = []
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        points.append(matrix.on_point(x.value, y.value))
    if points:
        yield points


def painting_of(path: Any) -> tuple[bool, bool]:
    """Whether it is filled, and whether it is stroked."""
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, fill, stroke)
    return bool(fill.value), bool(stroke.value)


def _sides(points: list[Point], *, is_stroked: bool) -> list[tuple[Point, Point]]:
    """A thin filled box is a line, and a thick one only a background."""
    xs, ys = zip(*points, strict=True)
    left, right, bottom, top = min(xs), max(xs), min(ys), max(ys)
    if top - bottom < _THICKEST:
        return [((left, (bottom + top) / 2), (right, (bottom + top) / 2))]
    if right - left < _THICKEST:
        return [(((left + right) / 2, bottom), ((left + right) / 2, top))]
    return list(itertools.pairwise(points)) if is_stroked or len(points) > 5 else []


def drawn(drawings: list[Drawing]) -> Drawn:
    level, upright, shapes, has_more, count = list[Rule](), list[Rule](), list[Box](), False, 0
    for path in (drawing for drawing in drawings if drawing.kind == raw.FPDF_PAGEOBJ_PATH):
        _, is_stroked = painting_of(path.handle)
        if min((box := path.box)[2] - box[0], box[3] - box[1]) > _SMALLEST_SHAPE:
            shapes.append(box)
        for points in _outlines(path):
            if (count := count + len(points)) > _MOST_POINTS:
                return Drawn([], [], True)
            for (x, y), (to_x, to_y) in _sides(points, is_stroked=is_stroked):
                across, up = abs(to_x - x), abs(to_y - y)
                if up < _STRAIGHT and across > _SHORTEST:
                    level.append(Rule(min(x, to_x), max(x, to_x), y))
                elif across < _STRAIGHT and up > _SHORTEST:
                    upright.append(Rule(min(y, to_y), max(y, to_y), x))
                has_more |= min(across, up) > _SHORTEST
    return Drawn(level, upright, has_more, tuple(shapes[:_MOST_SHAPES]))
