"""Finds a layout's text that cannot be read on what lies behind it. Its slides may have had colours of their own."""

import colorsys
import io
from collections.abc import Iterator
from typing import Any

from PIL import Image, ImageColor
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import qn

from agent.compute.export.deck import Area

Colour = tuple[int, ...]
_INCH, _SIDE = 914400, 48  # of the picture of a slide, in pixels
_LEAST_CONTRAST = 1.4  # white on a brand's orange has about 2
_UNKNOWN = (0, 0, 0, 0)
_PICTURES = ("PNG", "JPEG", "GIF", "BMP", "TIFF")
_FILLS = [qn(f"a:{name}Fill") for name in ("solid", "grad", "blip", "patt", "grp", "no")]


def _luminance(colour: Colour) -> float:
    return sum(
        share * float((part / 255) ** 2.2) for share, part in zip((0.2126, 0.7152, 0.0722), colour, strict=False)
    )


def _hidden(colour: Colour, behind: list[float]) -> float:
    """The share of these luminances on which it cannot be read."""
    own = _luminance(colour) + 0.05
    return sum(1 / _LEAST_CONTRAST < own / (other + 0.05) < _LEAST_CONTRAST for other in behind) / (len(behind) or 1)


def _fill_of(properties: Any) -> Any:
    return None if properties is None else next(properties.iterchildren(*_FILLS), None)


class Backdrop:
    """A coarse picture of a layout without its text. It is transparent where the colour is not known."""

    def __init__(self, page: Any, width: float, height: float) -> None:
        master, self._scale = page.slide_master, (_SIDE / width, _SIDE / height)
        themes = (link.target_part for link in master.part.rels.values() if link.reltype == RELATIONSHIP_TYPE.THEME)
        self._themes = [parse_xml(theme.blob) for theme in themes]
        maps = page.element.xpath("p:clrMapOvr/a:overrideClrMapping") or master.element.xpath("p:clrMap")
        self._names = dict(maps[0].attrib) if maps else {}
        self._picture = Image.new("RGBA", (_SIDE, _SIDE), "white")
        for owner in (master, page):
            for ground in owner.element.xpath("p:cSld/p:bg/*"):
                is_plain = ground.get("idx") == "1001"  # the theme's other backgrounds are shaded or have a picture
                self._paint(Area(0, 0, width, height), ground if is_plain else _fill_of(ground), owner.part)
        self._background = self._picture.copy()
        for owner in (page,) if page.element.get("showMasterSp") in ("0", "false") else (master, page):
            for shape in owner.shapes:
                if not shape.is_placeholder and shape.width and shape.height:
                    box = (shape.left, shape.top, shape.width, shape.height)
                    self._draw(shape.element, Area(*((n or 0) / _INCH for n in box)), owner.part)

    def _colours(self, fill: Any) -> Iterator[Colour]:
        for given in fill.iter(*map(qn, ("a:srgbClr", "a:sysClr", "a:schemeClr", "a:prstClr"))):
            name = self._names.get(given.get("val"), given.get("val"))
            listed = (one for theme in self._themes for scheme in theme.iter(qn("a:clrScheme")) for one in scheme)
            base = next((one[0] for one in listed if one.tag.endswith(f"}}{name}") and len(one)), given)
            try:
                spelled = base.get("val") if base.tag == qn("a:prstClr") else f"#{base.get('lastClr', base.get('val'))}"
                hue, light, strength = colorsys.rgb_to_hls(*(n / 255 for n in ImageColor.getrgb(spelled)[:3]))
                by = {change.tag.rpartition("}")[2]: int(change.get("val", "0")) / 100_000 for change in given}
            except ValueError:
                yield _UNKNOWN
                continue
            light = (light * by.get("lumMod", 1) + by.get("lumOff", 0)) * by.get("shade", 1) ** 0.45
            light = min(max(1 - (1 - light) * by.get("tint", 1), 0), 1)
            yield tuple(round(n * 255) for n in (*colorsys.hls_to_rgb(hue, light, strength), by.get("alpha", 1)))

    def _box(self, area: Area) -> tuple[int, int, int, int]:
        across, down = self._scale
        left, top = round(area.left * across), round(area.top * down)
        return left, top, left + min(round(area.width * across), 999), top + min(round(area.height * down), 999)

    def _layer(self, fill: Any, part: Any) -> Image.Image | None:
        if fill is None or fill.tag == qn("a:pattFill"):
            return None
        if (blip := fill.find(qn("a:blip"))) is None:
            colours = list(self._colours(fill))
            if not colours or _UNKNOWN in colours:
                return None
            return Image.new("RGBA", (1, 1), tuple(sum(c) // len(c) for c in zip(*colours, strict=True)))
        is_as_stored = all(one.tag == qn("a:extLst") or not (len(one) or one.attrib) for one in blip)
        if not is_as_stored or any(crop.attrib for crop in fill.iter(qn("a:srcRect"))):
            return None
        try:
            with Image.open(io.BytesIO(part.related_part(blip.get(qn("r:embed"))).blob), formats=_PICTURES) as picture:
                picture.thumbnail((_SIDE, _SIDE))
                return picture.convert("RGBA")
        except (KeyError, OSError, ValueError, Image.DecompressionBombError):
            return None

    def _paint(self, area: Area, fill: Any, part: Any) -> None:
        left, top, right, bottom = box = self._box(area)
        if right <= left or bottom <= top:
            return
        if (layer := self._layer(fill, part)) is None:
            self._picture.paste(_UNKNOWN, box)
        else:
            self._picture.alpha_composite(layer.resize((right - left, bottom - top)), (left, top))

    def _draw(self, shape: Any, area: Area, part: Any) -> None:
        if shape.tag == qn("p:cxnSp"):
            return
        if shape.get("useBgFill") in ("1", "true"):
            self._picture.paste(self._background.crop(box := self._box(area)), box)
            return
        fills = shape.xpath("p:blipFill") or [_fill_of(shape.find(qn("p:spPr")))]
        fill = next(iter(shape.xpath("p:style/a:fillRef[@idx != '0']")), None) if fills[0] is None else fills[0]
        if shape.tag == qn("p:sp") and (fill is None or fill.tag == qn("a:noFill")):
            return
        is_a_box = shape.xpath("p:spPr[not(a:xfrm/@rot != 0)]/a:prstGeom[@prst = 'rect' or @prst = 'roundRect']")
        self._paint(area, fill if is_a_box else None, part)

    def better(self, fill: Any, area: Area) -> str | None:
        """Black or white, if text with this fill would be lost in a third of the area."""
        pixels = self._picture.crop(self._box(area)).tobytes() if area.width > 0 and area.height > 0 else b""
        behind = [_luminance(tuple(pixels[n : n + 3])) for n in range(0, len(pixels), 4) if pixels[n + 3] == 255]
        colour = next(self._colours(fill), _UNKNOWN)
        if colour == _UNKNOWN or len(behind) * 8 < len(pixels) or (lost := _hidden(colour, behind)) < 1 / 3:
            return None
        best = "000000" if sum(behind) / len(behind) > 0.18 else "FFFFFF"
        return best if _hidden(ImageColor.getrgb(f"#{best}"), behind) < lost / 2 else None
