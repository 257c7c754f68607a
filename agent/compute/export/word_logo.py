"""Tells a letterhead's pictures from the sample's, where both stand in a template's body."""

import math
import re
from collections.abc import Iterator
from typing import Any

from docx.oxml.ns import qn

from agent.compute.export.template import remove
from agent.compute.export.word_xml import element, every, found, is_on, twips, value

_EMUS = 635  # in a twentieth of a point
_TALLEST = 2.2 * 1440  # of a logo
_A_PAGE = 3000  # characters, where nothing says that the first page has ended
_MOST_LOGOS = 3  # more are a gallery
_VML, _OLD_WRAP = "{urn:schemas-microsoft-com:vml}", "{urn:schemas-microsoft-com:office:word}wrap"
_PICTURES = {qn("pic:pic"), f"{_VML}imagedata"}
_CONTENT = {qn(name) for name in ("w:t", "a:t", "c:chart", "dgm:relIds", "w:object", "w:control")}


def _first_page(body: Any) -> Iterator[tuple[Any, bool]]:
    """What its runs hold, each with whether text stands above it."""
    length, line, follows_text = 0, None, False
    for paragraph in every(body, "p"):
        if next(paragraph.iterancestors(qn("w:txbxContent")), None) is not None:
            continue
        if (own := next(paragraph.iterancestors(qn("w:tr")), paragraph)) is not line:  # a row's cells are side by side
            line, follows_text = own, length > 0
        if length > _A_PAGE or (follows_text and is_on(paragraph, "pPr/pageBreakBefore")):
            return
        for run in every(paragraph, "r"):
            if next(run.iterancestors(*map(qn, ("w:p", "w:del", "w:moveFrom")))) is not paragraph:
                continue
            for item in run:
                if item.tag == qn("w:lastRenderedPageBreak") or item.get(qn("w:type")) == "page":
                    return
                length += len((item.text or "").strip()) if item.tag == qn("w:t") else 0
                yield item, follows_text
        if found(paragraph, "pPr/sectPr") is not None and value(paragraph, "pPr/sectPr/type") != "continuous":
            return


def _size(item: Any, name: str) -> float | None:
    """From the style of a picture that an old Word placed."""
    sizes = (
        re.search(rf"(?:^|;)\s*{name}:(-?\d+\.?\d*)(pt|in)", shape.get("style", "")) for shape in item.iter("{*}*")
    )
    return next((float(size[1]) * (20 if size[2] == "pt" else 1440) for size in sizes if size), None)


def _height(item: Any) -> float:
    extent = next(item.iter(qn("wp:extent")), None)
    return (_size(item, "height") or math.inf) if extent is None else int(extent.get("cy", 0)) / _EMUS


def _offset(item: Any) -> float:
    """How far down it floats."""
    if item.findtext(f".//{qn('wp:positionV')}/{qn('wp:align')}") in ("center", "bottom"):
        return math.inf
    given = item.findtext(f".//{qn('wp:positionV')}/{qn('wp:posOffset')}")
    return int(given) / _EMUS if given else _size(item, "margin-top") or 0


def _keep_text_off(item: Any) -> None:
    """The sample left room for it with empty lines."""
    for wrap in item.iter(qn("wp:wrapNone")):
        wrap.tag = qn("wp:wrapTopAndBottom")
    for shape in item.iterfind(f"{_VML}shape"):
        if "position:absolute" in shape.get("style", "") and shape.find(_OLD_WRAP) is None:
            shape.append(shape.makeelement(_OLD_WRAP, type="topAndBottom"))


def _strip_hidden_words(item: Any) -> None:
    """Its description, file name and link, which may tell of a person or of a folder."""
    remove(item.iter(qn("a:hlinkClick"), qn("a:hlinkHover")))
    for part in item.iter("{*}docPr", "{*}cNvPr", f"{_VML}*"):
        for key in list(part.attrib):
            if key.rpartition("}")[2] in ("descr", "title", "alt", "href"):
                del part.attrib[key]
        if "name" in part.attrib:
            part.set("name", "Logo")


def _edge(anchor: Any, page: Any) -> str:
    """The margin that it reaches into, top or bottom, if it is fixed to the page and not to the text."""
    if (position := anchor.find(qn("wp:positionV"))) is None:
        return ""
    start, side = position.get("relativeFrom", ""), position.findtext(qn("wp:align"))
    if start not in ("page", "margin"):
        return {"topMargin": "top", "bottomMargin": "bottom"}.get(start, "")
    if side in ("top", "bottom"):
        return str(side) if start == "page" else ""
    margin, height = twips(page, "pgMar", "top"), twips(page, "pgSz", "h")
    top = (height - _height(anchor)) / 2 if side else _offset(anchor) + (margin if start == "margin" else 0)
    return (
        "top" if top < margin else "bottom" if top + _height(anchor) > height - twips(page, "pgMar", "bottom") else ""
    )


def letterhead(body: Any, page: Any) -> list[Any]:
    """Takes out of the body a small picture before all text, and what page one has at its edges, as a paragraph.

    Nothing with words is taken, since a text box in the margin may be a recipient's address.
    """
    breaks = [*body.iterfind(f".//{qn('w:pPr')}/{qn('w:sectPr')}"), *every(body, "br")]
    may_have_a_cover = any(end.tag == qn("w:sectPr") or end.get(qn("w:type")) == "page" for end in breaks)
    kept, leading = list[Any](), list[Any]()
    for item, follows_text in list(_first_page(body)):
        tags = {part.tag for part in item.iter()}
        if not tags & {qn("w:drawing"), qn("w:pict")} or tags & _CONTENT:
            continue
        anchor, is_small = next(item.iter(qn("wp:anchor")), None), _height(item) <= _TALLEST
        is_stationery = anchor is not None and anchor.get("behindDoc") in ("1", "true") and not may_have_a_cover
        edge = _edge(anchor, page) if anchor is not None and (is_small or is_stationery) else ""
        leads = is_small and not follows_text and tags & _PICTURES and _offset(item) < _TALLEST / 2
        if edge or leads:
            (kept if edge else leading).append(item)
            if is_small and edge != "bottom":
                _keep_text_off(item)
    if not (kept := kept + (leading if len(leading) <= _MOST_LOGOS else [])):
        return []
    for item in kept:
        _strip_hidden_words(item)
    side = value(next(kept[-1].iterancestors(qn("w:p"))), "pPr/jc")
    spacing = element("w:spacing", line=240, lineRule="auto")  # an exact height would cut a picture off
    properties = element("w:pPr", spacing, bool(side) and element("w:jc", val=side))
    return [element("w:p", properties, *(element("w:r", item) for item in kept))]
