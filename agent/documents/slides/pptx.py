"""PowerPoint: each slide's shapes, notes and comments."""

import copy
from collections.abc import Iterator

from agent.documents import marks
from agent.documents.drawings import Drawings
from agent.documents.package import Element, Package, attribute, name_of
from agent.text.lines import one_line, shortened

_MARGINS = {"hdr": "Header", "ftr": "Footer"}
_BULLETS = ("buNone", "buAutoNum", "buChar", "buBlip")


def _placeholder(shape: Element) -> Element:
    return shape.find("{*}nvSpPr/{*}nvPr/{*}ph")


def _notes(package: Package, slide: str) -> Iterator[str]:
    for part in package.related(slide, "notesSlide"):
        drawings = Drawings(package, part)
        for shape in package.xml(part).iter("{*}sp", "{*}graphicFrame"):
            role = attribute(_placeholder(shape), "type")
            if role not in ("sldImg", "sldNum", "dt") and (words := "\n".join(drawings.shapes(shape))):
                if role in _MARGINS:
                    yield f"[{_MARGINS[role]} of the notes page: {one_line(words)}]"
                else:
                    yield f"Notes:\n{words}" if words.startswith("|") else f"Notes: {words}"


def _list_styles(package: Package, slide: str, shape: Element) -> Iterator[Element]:
    """Those that a shape's paragraphs take after, the nearest first."""
    yield from shape.iterfind("{*}txBody/{*}lstStyle")
    if (place := _placeholder(shape)) is None:
        return
    for layout in package.related(slide, "slideLayout"):
        for other in package.xml(layout).iter("{*}sp"):
            if attribute(_placeholder(other), "idx", "none") == place.get("idx"):
                yield from other.iterfind("{*}txBody/{*}lstStyle")
        if place.get("type", "obj") in ("body", "obj"):
            for master in package.related(layout, "slideMaster"):
                yield from package.xml(master).iterfind("{*}txStyles/{*}bodyStyle")


def _spell_numbering(package: Package, slide: str) -> None:
    """Gives each paragraph the numbering that it has from its shape, its layout or its master."""
    for shape in package.xml(slide).iter("{*}sp"):
        styles = list(_list_styles(package, slide, shape))
        if all(style.find("*/{*}buAutoNum") is None for style in styles):
            continue
        for paragraph in shape.iterfind("{*}txBody/{*}p"):
            if (own := paragraph.find("{*}pPr")) is None:
                paragraph.insert(0, own := paragraph.makeelement(f"{paragraph.tag}Pr"))
            levels = (level for style in styles for level in style.iterfind(f"{{*}}lvl{int(own.get('lvl', 0)) + 1}pPr"))
            bullet = next((child for level in (own, *levels) for child in level if name_of(child) in _BULLETS), None)
            if bullet is not None and bullet.getparent() is not own:
                own.append(copy.copy(bullet))


def _comments(package: Package, slide: str, authors: dict[str, str]) -> Iterator[str]:
    for part in package.related(slide, "comments"):
        for item in package.xml(part).iter("{*}cm", "{*}reply"):
            bodies = map(Drawings(package, part).words, item.iterfind("{*}txBody"))
            words = item.findtext("{*}text") or " ".join(bodies)
            yield marks.comment(
                authors.get(item.get("authorId"), ""), words, is_resolved=item.get("status") == "resolved"
            )


def read(package: Package, main: str) -> str:
    people = (person for part in package.related(main, "commentAuthors", "authors") for person in package.xml(part))
    authors = {person.get("id"): person.get("name", "") for person in people}
    slides = []
    for number, entry in enumerate(package.xml(main).iterfind("{*}sldIdLst/{*}sldId"), 1):
        part = package.target(main, entry)
        slide = package.xml(part)
        state = " (missing)" if part not in package else " (hidden)" if slide.get("show") in ("0", "false") else ""
        _spell_numbering(package, part)
        shapes = Drawings(package, part).shapes(slide)
        slides.append(
            "\n".join([f"[Slide {number}{state}]", *shapes, *_notes(package, part), *_comments(package, part, authors)])
        )
    return marks.paragraphs(*slides, marks.left_out(_on_layouts(package)))


def _on_layouts(package: Package) -> Iterator[str]:
    """Such as "Confidential". A placeholder's text there is only a prompt."""
    for part in (
        name for name in package if name.endswith(".xml") and ("/slidemasters/" in name or "/slidelayouts/" in name)
    ):
        for shape in package.xml(part).iter("{*}sp"):
            words = Drawings(package, part).words(shape) if shape.find(".//{*}ph") is None else ""
            if words and marks.opening(marks.HIDDEN) not in words:
                yield f"“{shortened(words)}” on a layout"
