"""Which characters of a PDF page nobody sees, because something is painted over them.

Positions only name the suspects. Clips, blending and masks decide what a shape hides, so the page is drawn with and
without the suspects, and a character that changes no pixel is covered.
"""

import ctypes
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from PIL import Image
from pypdfium2 import PdfBitmap, raw

from agent.documents.pdf.pdf_boxes import Box, area, around, inset, overlap, shared
from agent.documents.pdf.pdf_paths import Drawing, address_of, colour_of, matrix_of, painting_of, share_in_pictures
from agent.documents.pdf.pdf_views import FAINT, View

_THINNEST = 2  # in points: less is a rule
_OPAQUE = 0.9
_SLIVER = 0.25  # of a character
_DARK = 60
_UNPAINTED = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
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
class Text:
    order: int
    handle: Any
    box: Box
    window: Box
    opacity: float
    covers: list[_Cover] = field(default_factory=list)
    is_a_layer: bool = False  # it is never seen, and says what a scan shows
    is_on_an_image: bool = False
    may_be_blank: bool = False  # it is white, and seems to stand on white


Owned = dict[Text, list[int]]  # the indexes of each one's characters


class _Suspect(NamedTuple):
    character: int
    text: Text
    cover: _Cover
    box: Box  # the part of the character that lies within the cover


def _repeats(box: Box, other: Box) -> bool:
    """Whether it is of the same size, and in about the same place, as a text is to its shadow."""
    left, bottom, right, top = (one - two for one, two in zip(box, other, strict=True))
    return abs(left - right) < 0.5 and abs(bottom - top) < 0.5 and overlap(box, other)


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
        a, b, *_ = matrix_of(handle, drawing.matrix).get()
        if width.value * math.hypot(a, b) < _THINNEST:
            return None
        colour = colour_of(handle, raw.FPDFPageObj_GetStrokeColor)
    if colour[3] / 255 * drawing.opacity < _OPAQUE:
        return None
    if is_a_path:
        return _Cover(order, box, colour[:3], is_plain=not raw.FPDFPageObj_HasTransparency(handle))
    return _Cover(order, box, image=handle if drawing.kind == raw.FPDF_PAGEOBJ_IMAGE else None)


def _is_white(colour: tuple[int, ...]) -> bool:
    return min(colour[:3], default=0) > 255 - FAINT


def _is_the_colour_of(text: Text, cover: _Cover) -> bool:
    """As a word processor's black highlight is."""
    if not cover.colour or _is_white(cover.colour):
        return False
    return all(abs(one - other) < FAINT for one, other in zip(cover.colour, colour_of(text.handle), strict=False))


class Covers:
    """Make it before the page's text is loaded."""

    def __init__(self, page: Any, drawings: list[Drawing]) -> None:
        self._page = page
        covers = [
            _Cover(len(drawings), box, is_a_redaction=kind == raw.FPDF_ANNOT_REDACT) for kind, box in _notes(page)
        ]
        others = ((n, drawing) for n, drawing in enumerate(drawings) if drawing.kind != raw.FPDF_PAGEOBJ_TEXT)
        covers += filter(None, (_cover(*other) for other in others))
        texts = ((n, drawing) for n, drawing in enumerate(drawings) if drawing.kind == raw.FPDF_PAGEOBJ_TEXT)
        self._texts = [Text(n, drawing.handle, drawing.box, drawing.window, drawing.opacity) for n, drawing in texts]
        self._bottom, self._top = page.get_bbox()[1::2]
        self._solid: dict[_Cover, bool] = {}
        self._suspect(covers, is_a_scan=share_in_pictures(page, drawings) > 0.5)
        self._moved: list[tuple[Text, Text]] = []  # each after a text that it lies over
        if any(text.covers for text in self._texts):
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
            near = {cover for band in self._bands(text.box) for cover in by_band[band] if overlap(text.box, cover.box)}
            colour, mode = colour_of(text.handle), raw.FPDFTextObj_GetTextRenderMode(text.handle)
            text.is_a_layer = is_unseen = mode in _UNPAINTED or (mode == 0 and colour[3] * text.opacity < FAINT / 2)
            if _is_white(colour) and not is_unseen:
                ground = max((c for c in near if c.order < text.order), key=lambda cover: cover.order, default=None)
                text.may_be_blank = not ground or _is_white(ground.colour)
            if not near:
                continue
            text.is_on_an_image = any(cover.image for cover in near)
            wide = (c for c in near if c.image and max(c.box[2] - c.box[0], c.box[3] - c.box[1]) > self._width / 2)
            scan = min(wide, key=lambda cover: cover.order, default=None) if is_a_scan else None
            if scan and (is_unseen or (scan.order > text.order and (len(near) == 1 or self._is_solid(scan)))):
                text.is_a_layer, text.covers = True, [cover for cover in near if cover.order > scan.order]
                continue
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
        by_band = defaultdict[int, list[tuple[Text, int]]](list)
        for text in self._texts:
            near = {one for band in self._bands(text.box) for one, until in by_band[band] if until < text.order}
            if under := [(one, text) for one in near if overlap(text.box, one.box)]:
                self._moved += under
                raw.FPDFPageObj_Transform(text.handle, 1, 0, 0, 1, 1, 0)
            if later := [cover.order for cover in text.covers if cover.order > text.order]:
                for band in self._bands(text.box):
                    by_band[band].append((text, min(later)))

    def owned(self, characters: Any) -> Owned:
        """It is empty where every text plainly shows."""
        owners, owned = {address_of(text.handle): text for text in self._texts}, defaultdict[Text, list[int]](list)
        if any(t.covers or t.is_a_layer or t.may_be_blank or shared(t.box, t.window) != t.box for t in self._texts):
            for index in range(characters.count_chars()):
                if text := owners.get(address_of(raw.FPDFText_GetTextObject(characters, index))):
                    owned[text].append(index)
        return dict(owned)

    def repeated(self, characters: Any, owned: Owned) -> set[int]:
        """The characters that are drawn again, as over a shadow."""

        def codes(text: Text) -> list[int]:
            return [
                code for index in owned.get(text, ()) if (code := raw.FPDFText_GetUnicode(characters, index)) > 0x20
            ]

        same = (under for under, over in self._moved if _repeats(under.box, over.box) and codes(under) == codes(over))
        return {index for text in same for index in owned.get(text, ())}

    def _suspects(self, characters: Any, owned: Owned) -> Iterator[_Suspect]:
        """The characters that lie mostly within a cover, or within several, such as a pen's strokes."""
        sides = [ctypes.c_double() for _ in range(4)]
        dropped = [text for text in self._texts if text not in owned and area(text.box)] if owned else []
        for text in (text for text in owned if text.covers):
            last = max((other.order for other in dropped if _repeats(other.box, text.box)), default=0)
            covers = [cover for cover in text.covers if last < max(text.order, cover.order)]
            for index in owned[text] if covers else ():
                raw.FPDFText_GetCharBox(characters, index, *sides)
                box = sides[0].value, sides[2].value, sides[1].value, sides[3].value
                box = box if area(box) else inset(box, -0.5)
                shares = {cover: area(shared(box, cover.box)) / area(box) for cover in covers}
                for cover in (cover for cover in covers if shares[cover] > 0.5):
                    within = shared(inset(box, -0.3), inset(cover.box, 1))  # a sliver may well miss the ink
                    yield _Suspect(index, text, cover, within if area(within) > area(box) * _SLIVER else box)
                if sum(share for share in shares.values() if share < 1) > _OPAQUE and not text.is_a_layer:
                    yield _Suspect(index, text, max(covers, key=shares.__getitem__), box)

    def covered(self, characters: Any, owned: Owned, *, may_draw: bool) -> set[int]:
        """Without drawing, every suspect counts."""
        suspects = list(self._suspects(characters, owned))
        hidden = {s.character for s in suspects if s.cover.is_a_redaction or not may_draw}
        if not (suspects := [s for s in suspects if s.character not in hidden]):
            return hidden
        region = around(s.cover.box if s.text.is_a_layer else s.box for s in suspects)
        bare = View(self._page, region, (text.handle for text in self._texts))
        layers = {(s.text, s.cover) for s in suspects if s.text.is_a_layer}
        blank = {(text, cover) for text, cover in layers if _is_blank(bare, text, cover)}
        hidden |= {s.character for s in suspects if (s.text, s.cover) in blank}
        for are_plain in (True, False):  # apart, since a figure's replacement may lie under a stamp too
            if some := [s for s in suspects if not s.text.is_a_layer and s.cover.is_plain == are_plain]:
                texts = {s.text for s in some}
                shown = View(self._page, region, (text.handle for text in self._texts if text not in texts))
                hidden |= {s.character for s in some if bare.is_alike(shown, s.box)}
        return hidden


def _is_blank(view: View, text: Text, cover: _Cover) -> bool:
    """Whether the scan shows nothing there. A pale image may be a part of the scan, so only a dark one counts."""
    if not (shades := view.shades(shared(text.box, inset(cover.box, 2)))):
        return False
    return shades[1] - shades[0] < FAINT and (not cover.image or shades[1] < _DARK)


def redactions(page: Any) -> list[Box]:
    return [box for kind, box in _notes(page) if kind == raw.FPDF_ANNOT_REDACT]


def black_out(page: Any, bitmap: Any) -> Image.Image:
    """The drawn page, without what is marked for redaction."""
    image: Image.Image = bitmap.to_pil()
    place = bitmap.get_posconv(page).to_bitmap
    for box in redactions(page):
        xs, ys = zip(place(*box[:2]), place(*box[2:]), strict=True)
        image.paste("black", (min(xs), min(ys), max(xs), max(ys)))
    return image
