"""Which characters of a PDF page nobody sees, because something is painted over them.

Positions only name the suspects. Clips, blending and masks decide what a shape hides, so the page is drawn with and
without the suspects, and a character that changes no pixel is covered.
"""

import ctypes
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from PIL import Image, ImageChops
from pypdfium2 import PdfBitmap, raw

from agent.documents.pdf.pdf_paths import Box, Drawing, colour_of, painting_of, share_in_pictures

_THINNEST = 4  # in points: less is a rule or a stroke
_OPAQUE = 0.9
_FAINT = 16  # of 255: a smaller change of colour shows nothing
_DARK = 60
_SCALE, _MOST_PIXELS = 1.5, 2000
_BAND = 12  # points
_PAINTED_NOTES = {
    getattr(raw, f"FPDF_ANNOT_{kind}")
    for kind in ("SQUARE", "CIRCLE", "POLYGON", "POLYLINE", "LINE", "INK", "STAMP", "FREETEXT", "HIGHLIGHT")
}


@dataclass(eq=False)
class _Cover:
    order: int
    box: Box
    colour: tuple[int, ...] = ()  # of a fill
    image: Any = None
    is_plain: bool = False  # an opaque shape, where others may well let the text through
    is_a_redaction: bool = False


@dataclass(eq=False)
class _Text:
    order: int
    handle: Any
    box: Box
    covers: list[_Cover] = field(default_factory=list)
    is_a_layer: bool = False  # it is never seen, and says what a scan shows


_Owned = dict[_Text, list[int]]  # the indexes of each one's characters


class Hidden(NamedTuple):
    """Indexes among the page's characters."""

    covered: set[int]
    repeated: set[int]  # they are drawn again, as over a shadow


def _shared(one: Box, other: Box) -> Box:
    return max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])


def _area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def _overlap(box: Box, other: Box) -> bool:
    """By more than an edge."""
    if other[0] >= box[2] or other[2] <= box[0] or other[1] >= box[3] or other[3] <= box[1]:
        return False
    left, bottom, right, top = _shared(box, other)
    return min(right - left, top - bottom) > min(box[2] - box[0], box[3] - box[1], 8) * 0.3


def _repeats(box: Box, other: Box) -> bool:
    """Whether it is of the same size, and in about the same place, as a text is to its shadow."""
    left, bottom, right, top = (one - two for one, two in zip(box, other, strict=True))
    return abs(left - right) < 0.5 and abs(bottom - top) < 0.5 and _overlap(box, other)


def _address(handle: Any) -> int:
    return ctypes.addressof(handle.contents) if handle else 0


def _repeated(characters: Any, owned: _Owned, moved: list[tuple[_Text, _Text]]) -> set[int]:
    def codes(text: _Text) -> list[int]:
        return [code for index in owned.get(text, ()) if (code := raw.FPDFText_GetUnicode(characters, index)) > 0x20]

    same = (under for under, over in moved if _repeats(under.box, over.box) and codes(under) == codes(over))
    return {index for text in same for index in owned.get(text, ())}


def _notes(page: Any) -> Iterator[tuple[int, Box]]:
    """The kind and the places of each annotation that paints."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        if (kind := raw.FPDFAnnot_GetSubtype(note)) in _PAINTED_NOTES or kind == raw.FPDF_ANNOT_REDACT:
            quad, rect, places = raw.FS_QUADPOINTSF(), raw.FS_RECTF(), []
            for number in range(raw.FPDFAnnot_CountAttachmentPoints(note)):
                raw.FPDFAnnot_GetAttachmentPoints(note, number, quad)
                places.append(((quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)))
            raw.FPDFAnnot_GetRect(note, rect)
            for xs, ys in places or [((rect.left, rect.right), (rect.bottom, rect.top))]:
                yield kind, (min(xs), min(ys), max(xs), max(ys))
        raw.FPDFPage_CloseAnnot(note)


def _cover(order: int, drawing: Drawing) -> _Cover | None:
    box, handle = drawing.box, drawing.handle
    if min(box[2] - box[0], box[3] - box[1]) < _THINNEST:
        return None
    colour = colour_of(handle)
    if (is_a_path := drawing.kind == raw.FPDF_PAGEOBJ_PATH) and not painting_of(handle)[0]:
        raw.FPDFPageObj_GetStrokeWidth(handle, width := ctypes.c_float())
        if width.value < _THINNEST:
            return None
        colour = colour_of(handle, raw.FPDFPageObj_GetStrokeColor)
    if colour[3] / 255 * drawing.opacity < _OPAQUE:
        return None
    if is_a_path:
        return _Cover(order, box, colour[:3], is_plain=not raw.FPDFPageObj_HasTransparency(handle))
    return _Cover(order, box, image=handle if drawing.kind == raw.FPDF_PAGEOBJ_IMAGE else None)


def _is_the_colour_of(text: _Text, cover: _Cover) -> bool:
    """As a word processor's black highlight is."""
    if not cover.colour or min(cover.colour) > 255 - _FAINT:
        return False
    return all(abs(one - other) < _FAINT for one, other in zip(cover.colour, colour_of(text.handle), strict=False))


class _Picture:
    """The page, drawn with only the given texts."""

    def __init__(self, page: Any, texts: list[_Text], shown: set[_Text]) -> None:
        for text in texts:
            raw.FPDFPageObj_SetIsActive(text.handle, text in shown)
        bitmap = page.render(min(_SCALE, _MOST_PIXELS / max(page.get_size())), no_smoothimage=True)
        self.image, self._to_pixels = bitmap.to_pil().convert("RGB"), bitmap.get_posconv(page).to_bitmap
        for text in texts:
            raw.FPDFPageObj_SetIsActive(text.handle, True)

    def part(self, box: Box, of: Image.Image | None = None) -> Image.Image | None:
        """None if it lies off the page."""
        xs, ys = zip(self._to_pixels(*box[:2]), self._to_pixels(*box[2:]), strict=True)
        pixels = _shared((min(xs), min(ys), max(xs) + 1, max(ys) + 1), (0, 0, self.image.width, self.image.height))
        return (of or self.image).crop(pixels) if _area(pixels) else None


def _inset(box: Box, by: float) -> Box:
    return box[0] + by, box[1] + by, box[2] - by, box[3] - by


class Covers:
    """Make it before the page's text is loaded."""

    def __init__(self, page: Any, drawings: list[Drawing]) -> None:
        self._page = page
        covers = [
            _Cover(len(drawings), box, is_a_redaction=kind == raw.FPDF_ANNOT_REDACT) for kind, box in _notes(page)
        ]
        others = ((n, drawing) for n, drawing in enumerate(drawings) if drawing.kind != raw.FPDF_PAGEOBJ_TEXT)
        covers += filter(None, (_cover(*other) for other in others))
        texts = ((n, drawing) for n, drawing in enumerate(drawings) if covers and drawing.kind == raw.FPDF_PAGEOBJ_TEXT)
        self._texts = [_Text(n, drawing.handle, drawing.box) for n, drawing in texts]
        self._bottom, self._top = page.get_bbox()[1::2]
        self._solid: dict[_Cover, bool] = {}
        self._suspect(covers, is_a_scan=share_in_pictures(page, drawings) > 0.5)
        self._moved: list[tuple[_Text, _Text]] = []  # each after a text that it lies over
        self._set_apart()

    def _bands(self, box: Box) -> range:
        size = max(_BAND, (self._top - self._bottom) / 100)
        return range(int(max(box[1], self._bottom) // size), int(min(box[3], self._top) // size) + 1)

    def _is_solid(self, cover: _Cover) -> bool:
        """A watermark's image is mostly clear."""
        if cover.image and cover not in self._solid:
            self._solid[cover] = True
            if drawn := raw.FPDFImageObj_GetRenderedBitmap(self._page.pdf, self._page, cover.image):
                counts = PdfBitmap.from_raw(drawn).to_pil().convert("RGBA").getchannel("A").histogram()
                self._solid[cover] = sum(counts[int(255 * _OPAQUE) :]) > sum(counts) / 3
        return self._solid.get(cover, True)

    def _suspect(self, covers: list[_Cover], *, is_a_scan: bool) -> None:
        """A scan's text layer is invisible, or lies under the scan. Only what is painted over the scan hides it."""
        by_band = defaultdict[int, list[_Cover]](list)
        for cover in covers:
            for band in self._bands(cover.box):
                by_band[band].append(cover)
        for text in self._texts:
            near = {cover for band in self._bands(text.box) for cover in by_band[band] if _overlap(text.box, cover.box)}
            if not near:
                continue
            wide = (c for c in near if c.image and max(c.box[2] - c.box[0], c.box[3] - c.box[1]) > self._width / 2)
            scan = min(wide, key=lambda cover: cover.order, default=None) if is_a_scan else None
            is_unseen = raw.FPDFTextObj_GetTextRenderMode(text.handle) in (3, 7)
            if scan and (is_unseen or (scan.order > text.order and (len(near) == 1 or self._is_solid(scan)))):
                text.is_a_layer, text.covers = True, [cover for cover in near if cover.order > scan.order]
                continue
            text.is_a_layer = is_unseen
            text.covers = [
                cover
                for cover in near
                if (self._is_solid(cover) if cover.order > text.order else _is_the_colour_of(text, cover))
            ]

    @property
    def _width(self) -> float:
        return float(min(self._page.get_size()))

    def _set_apart(self) -> None:
        """PDFium drops a character that repeats another in its place, so what replaces covered text is moved a little.

        Where the very same text is drawn again, it may still drop all of it. The first then stands for it.
        """
        by_band = defaultdict[int, list[tuple[_Text, int]]](list)
        for text in self._texts:
            near = {one for band in self._bands(text.box) for one, until in by_band[band] if until < text.order}
            if under := [(one, text) for one in near if _overlap(text.box, one.box)]:
                self._moved += under
                raw.FPDFPageObj_Transform(text.handle, 1, 0, 0, 1, 1, 0)
            if later := [cover.order for cover in text.covers if cover.order > text.order]:
                for band in self._bands(text.box):
                    by_band[band].append((text, min(later)))

    def _characters(self, characters: Any, owned: _Owned) -> Iterator[tuple[int, _Text, _Cover, Box]]:
        """Those that lie mostly within a cover, each with the part that does."""
        sides = [ctypes.c_double() for _ in range(4)]
        dropped = [text for text in self._texts if text not in owned and _area(text.box)]
        for text in (text for text in owned if text.covers):
            last = max((other.order for other in dropped if _repeats(other.box, text.box)), default=0)
            covers = [cover for cover in text.covers if last < max(text.order, cover.order)]
            for index in owned[text] if covers else ():
                raw.FPDFText_GetCharBox(characters, index, *sides)
                box = sides[0].value, sides[2].value, sides[1].value, sides[3].value
                box = box if _area(box) else _inset(box, -0.5)
                for cover in (cover for cover in covers if _area(_shared(box, cover.box)) > _area(box) / 2):
                    yield index, text, cover, _shared(_inset(box, -0.3), _inset(cover.box, 1))

    def hidden(self, characters: Any) -> Hidden:
        if not any(text.covers for text in self._texts):
            return Hidden(set(), set())
        owners, owned = {_address(text.handle): text for text in self._texts}, defaultdict[_Text, list[int]](list)
        for index in range(characters.count_chars()):
            if text := owners.get(_address(raw.FPDFText_GetTextObject(characters, index))):
                owned[text].append(index)
        repeated = _repeated(characters, owned, self._moved)
        suspects = [suspect for suspect in self._characters(characters, owned) if suspect[0] not in repeated]
        return Hidden(self._covered(suspects), repeated)

    def _covered(self, suspects: list[tuple[int, _Text, _Cover, Box]]) -> set[int]:
        hidden = {index for index, _, cover, _ in suspects if cover.is_a_redaction}
        if not (suspects := [suspect for suspect in suspects if suspect[0] not in hidden]):
            return hidden
        bare = _Picture(self._page, self._texts, set())
        layers = {(text, cover) for _, text, cover, _ in suspects if text.is_a_layer}
        blank = {(text, cover) for text, cover in layers if _is_blank(bare, text, cover)}
        hidden |= {index for index, text, cover, _ in suspects if (text, cover) in blank}
        for are_plain in (True, False):  # apart, since a figure's replacement may lie under a stamp too
            if some := [s for s in suspects if not s[1].is_a_layer and s[2].is_plain == are_plain]:
                shown = _Picture(self._page, self._texts, {text for _, text, _, _ in some})
                changes = ImageChops.difference(bare.image, shown.image).point(lambda value: 255 * (value > _FAINT))
                parts = ((index, bare.part(box, changes)) for index, _, _, box in some)
                hidden |= {index for index, part in parts if part and not part.getbbox()}
        return hidden


def _is_blank(picture: _Picture, text: _Text, cover: _Cover) -> bool:
    """Whether the scan shows nothing there. A pale image may be a part of the scan, so only a dark one counts."""
    if not (part := picture.part(_shared(text.box, _inset(cover.box, 2)))):
        return False
    shades = [shade for shade, count in enumerate(part.convert("L").histogram()) if count]
    return shades[-1] - shades[0] < _FAINT and (not cover.image or shades[-1] < _DARK)


def black_out(page: Any, bitmap: Any) -> Image.Image:
    """The drawn page, without what is marked for redaction."""
    image: Image.Image = bitmap.to_pil()
    place = bitmap.get_posconv(page).to_bitmap
    for box in (box for kind, box in _notes(page) if kind == raw.FPDF_ANNOT_REDACT):
        xs, ys = zip(place(*box[:2]), place(*box[2:]), strict=True)
        image.paste("black", (min(xs), min(ys), max(xs), max(ys)))
    return image
