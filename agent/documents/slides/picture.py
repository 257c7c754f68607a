"""A slide as a JPEG, in this machine's fonts. What the picture gets wrong is written under it."""

import io
import re
import unicodedata
import zipfile
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from PIL import Image, ImageDraw, ImageOps

from agent.documents import images
from agent.documents.package import Package, attribute, text_of
from agent.errors import Refused

_NEEDS = ("betteroffice_pptx", "typst", "fontTools")
_SANS = ("Liberation Sans", "Arial", "Helvetica")  # their widths are nearest to those of most decks' fonts
_EMU_A_PIXEL, _LINE_PIXELS = 9525, 22
_MOST_NAMED = 6  # of the deck's own fonts


def _alone(face: Any) -> bytes:
    """The renderer takes no collections."""
    from fontTools.ttLib import TTFont

    with TTFont(face.path, fontNumber=face.index, lazy=True, recalcBBoxes=False, recalcTimestamp=False) as font:
        font.save(out := io.BytesIO(), reorderTables=None)
    return out.getvalue()


def _register_fonts(deck: Any, wanted: set[int], named: set[str]) -> set[int]:
    """Returns the characters that it cannot draw. It looks in no second font, so the first must have the most."""
    from agent.documents import faces

    families: dict[str, dict[tuple[bool, bool], Any]] = {}
    for face in sorted(faces.installed(), key=lambda f: -abs(f.weight % 300 - 100)):
        if face.weight in range(350, 750):
            families.setdefault(face.family, {})[face.weight > 550, face.style != "normal"] = face
    usable = [name for name in families if (False, False) in families[name]]
    usable.sort(key=lambda name: ((*_SANS, *faces.SANS, name).index(name), faces.plain_first(name)))
    first, missing = "", wanted
    for name in usable:
        if len(lacking := wanted - faces.letters(families[name][False, False])) < len(missing) or not first:
            first, missing = name, lacking
        if not missing:
            break
    if not first:
        raise Refused("cannot be drawn, as this machine has no fonts")
    own = [name for name in usable if name in named][:_MOST_NAMED]
    for name in dict.fromkeys(
        [first, *(name for name in own if wanted - missing <= faces.letters(families[name][False, False]))]
    ):
        for (is_bold, is_italic), face in sorted(families[name].items()):
            deck.register_font(name, _alone(face), bold=is_bold, italic=is_italic)
    return missing


def _faults(package: Package, part: str, text: str, missing: set[int], skipped: int) -> Iterator[str]:
    slide = package.xml(part)
    if missing:
        yield "Some letters show as boxes, only in this picture."
    if any(unicodedata.bidirectional(char) in ("R", "AL") for char in text):
        yield "Right-to-left text may be in the wrong order, only in this picture."
    kinds = " ".join(attribute(data, "uri") for data in slide.iter("{*}graphicData"))
    if skipped or re.search(r"/(diagram|ole|chartex)\b", kinds) or slide.find(".//{*}oMath") is not None:
        yield "Some pictures, diagrams, objects or equations may be missing from this picture."


def _captioned(picture: Image.Image, lines: list[str]) -> Image.Image:
    framed = ImageOps.expand(picture.convert("RGBA"), (0, 0, 0, _LINE_PIXELS * len(lines)), "white")
    for number, line in enumerate(lines):
        ImageDraw.Draw(framed).text((4, picture.height + _LINE_PIXELS * number), f"[{line}]", "black", font_size=16)
    return framed


def _as_usual(package: Package) -> bytes:
    """With the namespaces that the renderer knows."""
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, spelled in package.spellings().items():
            archive.writestr(spelled, package.read(name))
    return out.getvalue()


def picture(data: bytes, number: int) -> bytes:
    """Slides are numbered as in the reading, hidden ones too. Raises Refused, with the end of a sentence."""
    package = Package(zipfile.ZipFile(io.BytesIO(data)))
    main = next((part for part in package.related("", "officeDocument") if part.startswith("ppt/")), "")
    if not main:
        raise Refused("is not a PDF or a PPTX, so it has no pages to show")
    slides = [package.target(main, entry) for entry in package.xml(main).iterfind("{*}sldIdLst/{*}sldId")]
    if not 0 < number <= len(slides):
        raise Refused(f"has no slide {number}: its slides are 1 to {len(slides)}" if slides else "has no slides")
    if not all(map(find_spec, _NEEDS)):
        raise Refused("cannot be drawn, as the compute extra is not installed")
    import betteroffice_pptx

    part = slides[number - 1]
    text = "".join(map(text_of, package.xml(part).iter("{*}t")))
    styled = (package.xml(name) for name in (part, *package.related(main, "theme")))
    named = {attribute(font, "typeface") for root in styled for font in root.iter("{*}latin")}
    try:
        deck = betteroffice_pptx.Presentation.open(_as_usual(package))
        if deck.slide_count != len(slides):
            raise Refused("lacks some of its slides, so it cannot be drawn")
        wanted = {ord(char) for char in f"{text}a0•" if unicodedata.category(char)[0] not in "CZ"}
        missing = _register_fonts(deck, wanted, named)
        drawn = deck.render_png(number - 1, scale=images.PIXELS * _EMU_A_PIXEL / max(deck.width_emu, deck.height_emu))
    except betteroffice_pptx.PptxError:
        raise Refused(f"has something that I cannot draw on or behind slide {number}; its text can be read") from None
    faults = [*_faults(package, part, text, missing, drawn.skipped_images)]
    return images.jpeg(_captioned(Image.open(io.BytesIO(drawn.bytes)), faults))
