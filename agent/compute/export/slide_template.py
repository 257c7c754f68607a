"""An empty deck, a team's or ours, with the layouts to use. They are chosen by what they hold, never by name."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pptx
from lxml import etree
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls, qn
from pptx.util import Inches

from agent.compute.export import look
from agent.compute.export.deck import Area, Room
from agent.compute.export.slide_contrast import Backdrop
from agent.compute.export.template import Template, remove
from agent.errors import Refused
from agent.text.lines import one_line, shortened

_INCH = 914400
_TITLES, _BODIES, _EDGES = ("title", "ctrTitle"), ("obj", "body"), ("dt", "ftr", "sldNum", "hdr")
_PLACEHOLDER = (
    '<p:sp><p:nvSpPr><p:cNvPr id="{key}" name="{name}"/><p:cNvSpPr/><p:nvPr><p:ph {which}/></p:nvPr></p:nvSpPr>'
    "<p:spPr/><p:txBody><a:bodyPr/><a:lstStyle>{style}</a:lstStyle><a:p/></p:txBody></p:sp>"
)
_SAMPLES_OWN = ("sldIdLst", "custShowLst", "photoAlbum", "custDataLst", "modifyVerifier", "smartTags", "extLst")


def xml(markup: str) -> Any:
    """Only ever our own markup, never a document's text."""
    return parse_xml(f"<a:all {nsdecls('a', 'p')}>{markup}</a:all>")[0]


def place(shape: Any, area: Area) -> None:
    shape.left, shape.top, shape.width, shape.height = map(Inches, area)


def kind_of(shape: Any) -> str:
    return str(shape.element.ph.get("type", "obj"))


def _held(page: Any, *kinds: str) -> list[Any]:
    return [shape for shape in page.placeholders if kind_of(shape) in kinds and shape.element.tag == qn("p:sp")]


class Holder:
    """A layout's placeholder, with what it inherits from the master."""

    def __init__(self, shape: Any, master: Any) -> None:
        self.shape, kind = shape, kind_of(shape)
        family = _TITLES if kind in _TITLES else (kind,) if kind in _EDGES else _BODIES
        self._shapes = [shape.element, *(above.element for above in _held(master, *family)[:1])]
        style = "title" if kind in _TITLES else "other" if kind in _EDGES else "body"
        self._styles = [found for own in self._shapes for found in own.xpath("p:txBody/a:lstStyle")]
        self._styles += master.element.xpath(f"p:txStyles/p:{style}Style")
        box = next((own for own in self._shapes if own.cx), None)
        self.area = Area(*((n or 0) / _INCH for n in (box.x, box.y, box.cx, box.cy))) if box is not None else None

    def inherited(self, *paths: str, level: int = 0) -> Any:
        """The nearest element at one of these paths below a level's properties."""
        steps = ["/".join(qn(f"a:{name}") for name in (f"lvl{level + 1}pPr", *path.split())) for path in paths]
        return next((found for style in self._styles for s in steps if (found := style.find(s)) is not None), None)

    def setting(self, path: str, name: str, default: str = "", level: int = 0) -> str:
        step = "/".join(qn(f"a:{part}") for part in (f"lvl{level + 1}pPr", *path.split()))
        found = (element.get(name) for style in self._styles for element in style.findall(step))
        return str(next(filter(None, found), default))

    def points(self, level: int = 0) -> float:
        return float(self.setting("defRPr", "sz", "1800", level)) / 100

    @property
    def leading(self) -> float:
        share = self.setting("lnSpc spcPct", "val", "100000")
        return max(float(share[:-1]) / 100 if share.endswith("%") else float(share) / 100_000, 0.9)

    @property
    def is_upright(self) -> bool:
        return all(way == "horz" for own in self._shapes for way in own.xpath("p:txBody/a:bodyPr/@vert"))

    @property
    def grows(self) -> bool:
        """With its text, so its own height is only that of the prompt."""
        return any(own.xpath("p:txBody/a:bodyPr/a:spAutoFit") for own in self._shapes)

    def better_colour(self, backdrop: Backdrop, level: int = 0) -> str | None:
        """None, too, if it has a background of its own."""
        fill = self.inherited("defRPr solidFill", "defRPr gradFill", level=level)
        grounds = "p:spPr/a:solidFill | p:spPr/a:gradFill | p:spPr/a:blipFill | p:style/a:fillRef[@idx != '0']"
        if self.area is None or any(own.xpath(grounds) for own in self._shapes):
            return None
        return backdrop.better(xml('<a:schemeClr val="tx1"/>') if fill is None else fill, self.area)

    def recolour(self, colour: str, level: int) -> None:
        text = self.shape.element.get_or_add_txBody()
        if (style := text.find(qn("a:lstStyle"))) is None:
            text.insert(1, style := xml("<a:lstStyle/>"))
            self._styles.insert(0, style)
        if (own := style.find(tag := qn(f"a:lvl{level + 1}pPr"))) is None:
            style.insert(
                sum(one.tag < tag and one.tag != qn("a:extLst") for one in style), own := style.makeelement(tag)
            )
        if (letters := own.find(qn("a:defRPr"))) is None:
            own.insert(len(own) - len(own.findall(qn("a:extLst"))), letters := xml("<a:defRPr/>"))
        letters.get_or_change_to_solidFill()[:] = [xml(f'<a:srgbClr val="{colour}"/>')]

    def has_a_bullet(self, level: int) -> bool:
        bullet = self.inherited("buNone", "buChar", "buBlip", "buAutoNum", level=level)
        return bullet is not None and bullet.tag in (qn("a:buChar"), qn("a:buBlip"))

    @property
    def written(self) -> list[Any]:
        """The paragraphs of a footer, if it says anything."""
        return next(
            (own.xpath("p:txBody/a:p") for own in self._shapes if "".join(own.xpath(".//a:t/text()")).strip()), []
        )


class Layout:
    def __init__(self, page: Any) -> None:
        self.page, self.kind = page, page.element.get("type", "")
        holders = [Holder(shape, page.slide_master) for shape in _held(page, *_TITLES, *_BODIES, *_EDGES, "subTitle")]
        holders = [holder for holder in holders if holder.area and holder.is_upright]
        holders.sort(key=lambda holder: -holder.area.width * holder.area.height if holder.area else 0)
        self.title, self.body, self.subtitle = (
            next((holder for holder in holders if kind_of(holder.shape) in kinds), None)
            for kinds in (_TITLES, _BODIES, ("subTitle",))
        )
        self.count = sum(kind_of(shape) not in (*_TITLES, *_EDGES) for shape in page.placeholders)
        switches = next(iter(page.element.xpath("p:hf") or page.slide_master.element.xpath("p:hf")), None)
        shown = [
            k
            for k in ("ftr", "sldNum", "dt")
            if (k != "dt" if switches is None else switches.get(k) not in ("0", "false"))
        ]
        self.edges = [h for h in holders if kind_of(h.shape) in shown and (kind_of(h.shape) == "sldNum" or h.written)]

    @property
    def is_a_cover(self) -> bool:
        return bool(self.title and (self.kind == "title" or self.subtitle or kind_of(self.title.shape) == "ctrTitle"))

    @property
    def room(self) -> float:
        return self.body.area.width * self.body.area.height if self.body and self.body.area else 0


@dataclass
class Design:
    presentation: Any
    cover: Layout
    with_text: Layout
    without_text: Layout
    room: Room
    is_ours: bool = False
    notices: list[str] = field(default_factory=list)  # what is left out or changed
    asides: list[str] = field(default_factory=list)  # what is kept


def _room(layout: Layout, width: float, height: float) -> Room:
    assert layout.body
    assert layout.body.area
    left, top, across, down = layout.body.area
    if layout.title and (title := layout.title.area) and title.top < top < title.top + title.height < top + down / 3:
        top, down = title.top + title.height, down - (title.top + title.height - top)
    if layout.body.grows:
        down = max(down, height * 0.88 - top)
    floors = [edge.area.top for edge in layout.edges if edge.area and edge.area.top > top + down * 0.7]
    area = Area(max(left, 0), top, min(across, width - max(left, 0)), min(top + down, height, *floors) - top)
    points = layout.body.points()
    spacing = sum(float(layout.body.setting(f"{s} spcPts", "val", "0")) / 100 for s in ("spcBef", "spcAft"))
    least = min(points, max(round(height * 2.4), 12))
    return Room(area, points, least, layout.body.leading, max(spacing, points * 0.25))


def _for_text(master: Any, width: float, height: float) -> list[Layout]:
    layouts = map(Layout, master.slide_layouts)
    return [
        one for one in layouts if one.title and kind_of(one.title.shape) == "title" and one.room > width * height / 5
    ]


def _supply_a_layout(master: Any, width: float, height: float) -> None:
    """Gives the plainest layout a title and a body: where the master has its own, or else in the usual places."""
    page = min(master.slide_layouts, key=lambda one: (Layout(one).count, len(one.shapes)))
    remove(shape.element for shape in page.placeholders if kind_of(shape) not in _EDGES)
    page.element.attrib.pop("type", None)
    for kind, top, down, size in (("title", 0.06, 0.14, 3200), ("body", 0.23, 0.65, 2000)):
        own = next((Holder(shape, master) for shape in _held(master, kind)), None)
        style = "" if own and own.setting("defRPr", "sz") else f'<a:lvl1pPr><a:defRPr sz="{size}"/></a:lvl1pPr>'
        key = max(map(int, page.element.xpath("//p:cNvPr/@id")), default=1) + 1
        which = 'type="title"' if kind == "title" else f'type="body" idx="{key + 100}"'
        made = xml(_PLACEHOLDER.format(key=key, name=kind.title(), which=which, style=style))
        page.shapes._spTree.insert_element_before(made, "p:extLst")
        is_large = own and own.area and own.area.width * own.area.height > width * height * down / 3
        place(
            page.shapes[-1],
            own.area
            if own and own.area and is_large
            else Area(width * 0.06, height * top, width * 0.88, height * down),
        )


def _design(presentation: Any, masters: list[Any]) -> Design:
    width, height = (side / _INCH for side in (presentation.slide_width, presentation.slide_height))
    if not (masters := [master for master in masters if len(master.slide_layouts)]):
        raise Refused("has no slide layouts")
    master, notices = next((m for m in masters if _for_text(m, width, height)), None), []
    if master is None:
        _supply_a_layout(master := masters[0], width, height)
        notices.append("The template has no layout for a title with text, so its plainest was made into one.")
    layouts, fit = [Layout(page) for page in master.slide_layouts], _for_text(master, width, height)
    text = min(fit, key=lambda one: (one.kind != "obj", one.kind != "tx", one.count, -round(one.room / 10)))
    assert text.title
    bare = (one for one in layouts if one.kind == "titleOnly" and one.title and one.title.area == text.title.area)
    others = (layout for other in masters for layout in map(Layout, other.slide_layouts))
    covers = [one for one in layouts if one.is_a_cover] or [one for one in others if one.is_a_cover]
    cover = min(covers, key=lambda one: one.kind != "title", default=text)
    return Design(presentation, cover, text, next(bare, text), _room(text, width, height), notices=notices)


def _flatten_gradients(page: Any) -> None:
    """Many templates colour their text by a gradient of one colour, which LibreOffice shows as black."""
    for fill in page.xpath("//a:defRPr/a:gradFill"):
        colours = [colour for stop in fill.iter(qn("a:gs")) for colour in stop]
        if len({etree.tostring(colour, with_tail=False) for colour in colours}) == 1:
            (solid := xml("<a:solidFill/>")).append(colours[0])
            fill.getparent().replace(fill, solid)


def _make_legible(design: Design) -> None:
    size, changed = (design.presentation.slide_width / _INCH, design.presentation.slide_height / _INCH), False
    for layout in dict.fromkeys((design.cover, design.with_text, design.without_text)):
        backdrop, body = Backdrop(layout.page, *size), design.with_text.body
        if layout is design.without_text is not design.with_text and body and body.better_colour(backdrop):
            design.without_text = design.with_text  # tables and captions have the body's colour
            continue
        for holder in filter(None, (layout.title, layout.subtitle, layout.body)):
            for level in range(9 if holder is body else 1):
                if colour := holder.better_colour(backdrop, level):
                    holder.recolour(colour, level)
                    changed = True
    if changed:
        design.notices.append("Text that could not be read on the template's background is black or white instead.")


def of_a_team(data: bytes) -> Design:
    template = Template(data, ".pptx")
    package, slides = template.package, template.package.related(template.main, "slide")
    layouts = (layout for slide in slides for layout in package.related(slide, "slideLayout"))
    used = Counter(master.lower() for layout in layouts for master in package.related(layout, "slideMaster"))
    remove(child for child in template.root if child.tag.rpartition("}")[2] in _SAMPLES_OWN)
    template.root.attrib.pop("firstSlideNum", None)
    for part in template.parts("presProps", "viewProps"):
        remove(part.iter(qn("p:showPr"), qn("p:sldLst")))
    kept = ("theme", "tableStyles", "presProps", "viewProps", "notesMaster")
    presentation: Any = pptx.Presentation(template.emptied(*kept))
    if not presentation.slide_width:
        presentation.slide_width, presentation.slide_height = Inches(10), Inches(7.5)
    for master in presentation.slide_masters:
        for page in (master, *master.slide_layouts):
            _flatten_gradients(page.element)
    design = _design(presentation, sorted(presentation.slide_masters, key=lambda m: -used[m.part.partname[1:].lower()]))
    _make_legible(design)
    if any(next(package.xml(slide).iter(qn("p:pic"), qn("p:bg")), None) is not None for slide in slides):
        design.notices.append("Pictures and backgrounds on the template's slides are left out. Its layouts' stay.")
    footers = (edge for edge in design.with_text.edges if kind_of(edge.shape) == "ftr")
    if said := " ".join(words.text or "" for edge in footers for p in edge.written for words in p.iter(qn("a:t"))):
        design.asides.append(f"The template's footer is kept, and says: {shortened(one_line(said), 300)}")
    return design


def our_own() -> Design:
    """The library's is 4:3, with centred black titles."""
    made: Any = pptx.Presentation()
    master, stretch = made.slide_master, Inches(13.333) / made.slide_width
    made.slide_width, made.slide_height = Inches(13.333), Inches(7.5)
    for shape in (shape for page in (master, *made.slide_layouts) for shape in page.placeholders):
        if shape.element.xfrm is not None:
            shape.left, shape.width = round(shape.left * stretch), round(shape.width * stretch)
    place(master.placeholders[0], Area(0.7, 0.4, 11.93, 1))
    place(master.placeholders[1], Area(0.7, 1.5, 11.93, 5.3))
    (title,) = master.element.xpath("//p:titleStyle/a:lvl1pPr")
    title.set("algn", "l")
    (letters,) = title.findall(qn("a:defRPr"))
    letters.attrib.update({"sz": "3000", "b": "1"})
    letters.replace(letters[0], xml(f'<a:solidFill><a:srgbClr val="{look.ACCENT}"/></a:solidFill>'))
    for letters in master.element.xpath("//p:bodyStyle/*/a:defRPr"):
        letters.set("sz", "2000")
    for spacing in master.element.xpath("//p:bodyStyle/*/a:spcBef"):
        spacing[:] = [xml('<a:spcPts val="800"/>')]
    title, subtitle = made.slide_layouts[0].placeholders[0], made.slide_layouts[0].placeholders[1]
    place(title, Area(1, 1.6, 11.3, 2.3))
    place(subtitle, Area(1, 4, 11.3, 2))
    title.element.xpath("p:txBody/a:bodyPr")[0].set("anchor", "b")
    title.element.xpath("p:txBody/a:lstStyle")[0].append(xml('<a:lvl1pPr><a:defRPr sz="4400"/></a:lvl1pPr>'))
    subtitle.element.xpath("p:txBody/a:lstStyle/a:lvl1pPr")[0].set("algn", "l")
    design = _design(made, [master])
    design.is_ours, design.room = True, design.room._replace(least_points=20)
    return design
