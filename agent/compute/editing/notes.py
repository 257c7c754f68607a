"""A slide's first notes. They need a notes page, and that needs the deck to have a master for such pages."""

import copy
import re

from lxml import etree

from agent.compute.editing import planning, slides
from agent.compute.editing.finding import Match
from agent.compute.editing.records import Element
from agent.documents.package import attribute
from agent.errors import Refused

_SLIDE = re.compile(r"(?m)^\[Slide (\d+)")
_NOTES = re.compile(r"\n+Notes: (.*(?:\n+(?!\[Slide \d).+)*)")
_TYPE = "application/vnd.openxmlformats-officedocument.{}+xml"
_SHAPE = (
    '<p:sp><p:nvSpPr><p:cNvPr id="{key}" name="{name}"/><p:cNvSpPr/><p:nvPr><p:ph type="{kind}" idx="{key}"/></p:nvPr>'
    "</p:nvSpPr><p:spPr>{place}</p:spPr>{text}</p:sp>"
)
_PLACE = '<a:xfrm><a:off x="685800" y="{}"/><a:ext cx="5486400" cy="{}"/></a:xfrm><a:prstGeom prst="rect"/>'
_COLOURS = " ".join(f'{name}="{name}"' for name in (*(f"accent{n}" for n in range(1, 7)), "hlink", "folHlink"))


def taken_from(reading: str, match: Match) -> tuple[Match, dict[int, list[str]]]:
    """The match without the notes that it gives to slides that have none, and their lines by the slides' numbers."""
    has_notes = {int(n) for n, text in _sections(reading) if re.search(r"(?m)^Notes:", text)}
    old_lines, found = {*reading[match.start : match.end].split("\n")} - {""}, dict[int, list[str]]()
    before = reading[: match.start]

    def take(notes: re.Match[str]) -> str:
        numbers = _SLIDE.findall(before + match.new[: notes.start() + 1])
        lines = notes[1].split("\n")
        if not numbers or int(numbers[-1]) in has_notes or old_lines.intersection(lines):
            return notes[0]
        found.setdefault(int(numbers[-1]), []).extend(lines)
        return ""

    return match._replace(new=_NOTES.sub(take, match.new)), found


def _sections(reading: str) -> list[tuple[str, str]]:
    pieces = _SLIDE.split(reading)
    return [*zip(pieces[1::2], pieces[2::2], strict=True)]


class Pages:
    def __init__(self, deck: slides.Deck) -> None:
        self._deck, self._parts, self._top = deck, deck.parts, deck.parts.xml(deck.main)
        self._master = next(iter(deck.parts.package.related(deck.main, "notesMaster")), "")

    def _page(self, name: str, places: tuple[str, str] = ("", ""), more: str = "") -> Element:
        picture = _SHAPE.format(key=2, name="Slide Image", kind="sldImg", place=places[0], text="")
        body = _SHAPE.format(
            key=3, name="Notes", kind="body", place=places[1], text="<p:txBody><a:bodyPr/><a:p/></p:txBody>"
        )
        return etree.fromstring(
            f'<p:{name} xmlns:p="{etree.QName(self._top).namespace}" xmlns:a="{self._deck.space[1:-1]}"><p:cSld>'
            '<p:spTree><p:nvGrpSpPr><p:cNvPr id="1" name=""/><p:cNvGrpSpPr/><p:nvPr/></p:nvGrpSpPr><p:grpSpPr/>'
            f"{picture}{body}</p:spTree></p:cSld>{more}</p:{name}>"
        )

    def _add_a_master(self) -> str:
        parts, main = self._parts, self._deck.main
        themes, masters = parts.package.related(main, "theme"), self._top.find("{*}sldMasterIdLst")
        if not themes or masters is None:
            raise Refused("It has no theme or no master, from which a notes page could be made.")
        colours = f'<p:clrMap bg1="lt1" tx1="dk1" bg2="lt2" tx2="dk2" {_COLOURS}/>'
        root = self._page("notesMaster", (_PLACE.format(685800, 3086100), _PLACE.format(4114800, 4114800)), colours)
        name = parts.add("ppt/notesMasters/notesMaster", root, _TYPE.format("presentationml.notesMaster"))
        theme = parts.add("ppt/theme/theme", copy.deepcopy(parts.xml(themes[0])), _TYPE.format("theme"))
        parts.relate(name, theme, "theme")
        etree.strip_elements(self._top, "{*}notesMasterIdLst")
        masters.addnext(listing := etree.Element(masters.tag.replace("sldMaster", "notesMaster")))
        key = {f"{{{parts.relations}}}id": parts.relate(main, name, "notesMaster")}
        etree.SubElement(listing, listing.tag.removesuffix("Lst"), key)
        parts.change(self._top)
        return name

    def _of(self, slide: str) -> Element:
        if existing := self._parts.package.related(slide, "notesSlide"):
            return self._parts.xml(existing[0])
        self._master = self._master or self._add_a_master()
        root = self._page("notes")
        name = self._parts.add("ppt/notesSlides/notesSlide", root, _TYPE.format("presentationml.notesSlide"))
        self._parts.relate(name, self._master, "notesMaster")
        self._parts.relate(name, slide, "slide")
        self._parts.relate(slide, name, "notesSlide")
        return root

    def write(self, number: int, lines: list[str]) -> None:
        package, main = self._parts.package, self._deck.main
        names = [package.target(main, entry) for entry in package.xml(main).iterfind("{*}sldIdLst/{*}sldId")]
        if not 0 < number <= len(names):
            raise Refused(f"It has no slide {number}, and slides cannot be added.")
        shapes = self._of(names[number - 1]).iter("{*}sp")
        holders = (shape for shape in shapes if attribute(shape.find(".//{*}ph"), "type") == "body")
        if not (empty := [one for holder in holders for one in holder.iterfind("{*}txBody/{*}p")]):
            raise Refused(f"The notes page of slide {number} has no box for notes. One can be added in PowerPoint.")
        for line in lines:
            empty[0].addprevious(slides.Changes(self._deck).paragraph(empty[0], planning.words_of(line)))
        self._parts.change(empty[0])
        empty[0].getparent().remove(empty[0])
