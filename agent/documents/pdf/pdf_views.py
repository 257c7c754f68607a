"""A part of a PDF page as it is drawn, which settles what its reader can see."""

import math
from collections.abc import Iterable
from typing import Any

from PIL import Image, ImageChops, ImageStat
from pypdfium2 import PdfPosConv, raw

from agent.documents.pdf.pdf_boxes import Box, area, inset, shared

FAINT = 16  # of 255: a smaller change of colour shows nothing
_SCALE, _MOST_PIXELS = 1.5, 2000


class View:
    """`without` has the handles of the objects that are not drawn."""

    def __init__(self, page: Any, region: Box, without: Iterable[Any] = ()) -> None:
        scale = min(_SCALE, _MOST_PIXELS / max(page.get_size()))
        width, height = (math.ceil(side * scale) for side in page.get_size())
        self._to_pixels = PdfPosConv(page, (0, 0, width, height, 0)).to_bitmap
        self._frame: Box = (0, 0, width, height)
        left, top, right, bottom = self._frame = self._pixels(inset(region, -2)) or (0, 0, 1, 1)
        crop = [max(side - 0.5, 0) / scale for side in (left, height - bottom, width - right, top)]  # it rounds up
        for handle in (handles := list(without)):
            raw.FPDFPageObj_SetIsActive(handle, False)
        self.image: Image.Image = page.render(scale, crop=crop, no_smoothimage=True).to_pil().convert("RGB")
        for handle in handles:
            raw.FPDFPageObj_SetIsActive(handle, True)

    def _pixels(self, box: Box) -> Box | None:
        xs, ys = zip(self._to_pixels(*box[:2]), self._to_pixels(*box[2:]), strict=True)
        pixels = shared((min(xs), min(ys), max(xs) + 1, max(ys) + 1), self._frame)
        return pixels if area(pixels) else None

    def _part(self, box: Box) -> Image.Image | None:
        """None if it lies off the page."""
        pixels, (x, y, _, _) = self._pixels(box), self._frame
        return self.image.crop((pixels[0] - x, pixels[1] - y, pixels[2] - x, pixels[3] - y)) if pixels else None

    def shades(self, box: Box) -> tuple[int, int] | None:
        """The darkest and the lightest there."""
        part = self._part(box)
        return part.convert("L").getextrema() if part else None  # type: ignore[return-value]

    def is_even(self, box: Box) -> bool:
        """Whether it has one colour, but for a scanner's grain."""
        part = self._part(box)
        return bool(part and max(ImageStat.Stat(part).stddev) < FAINT)

    def is_alike(self, other: "View", box: Box) -> bool:
        """To another view of the same region. False if the box lies off the page."""
        one, two = self._part(box), other._part(box)
        return bool(one and two and max(ImageChops.difference(one, two).tobytes()) <= FAINT)
