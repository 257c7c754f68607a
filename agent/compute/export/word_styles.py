"""A Word document's styles and numbering. A style is known by its name, since its id is in the author's language."""

from typing import Any

from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.oxml.ns import qn
from docx.parts.numbering import NumberingPart
from docx.shared import Pt, RGBColor

from agent.compute.export import look
from agent.compute.export.template import remove
from agent.compute.export.word_xml import element, every, found, parsed, value

INDENT = 432  # twentieths of a point, a level
_HEADINGS = (20, 14, 12, 11, 11, 11)
_LINE = f'w:val="single" w:sz="4" w:space="0" w:color="{look.RULE}"'
_SHADE = f'<w:shd w:val="clear" w:color="auto" w:fill="{look.SHADE}"/>'
_TIGHT = '<w:spacing w:before="0" w:after="0" w:line="240" w:lineRule="auto"/><w:ind w:left="0" w:firstLine="0"/>'
_LIST = "<w:pPr><w:contextualSpacing/></w:pPr>"
_SUPPLIED = {  # where the document lacks them: each one's kind and properties
    **{
        f"heading {level}": (
            "paragraph",
            f'<w:qFormat/><w:pPr><w:keepNext/><w:spacing w:before="280" w:after="120"/><w:ind w:firstLine="0"/>'
            f'<w:outlineLvl w:val="{level - 1}"/></w:pPr><w:rPr><w:b/><w:sz w:val="{size * 2}"/></w:rPr>',
        )
        for level, size in enumerate(_HEADINGS, 1)
    },
    "List Bullet": ("paragraph", _LIST),
    "List Number": ("paragraph", _LIST),
    "Quote": ("paragraph", "<w:rPr><w:i/></w:rPr>"),
    "caption": ("paragraph", '<w:pPr><w:spacing w:after="160"/></w:pPr><w:rPr><w:sz w:val="18"/></w:rPr>'),
    "Table Text": ("paragraph", f'<w:pPr>{_TIGHT}</w:pPr><w:rPr><w:sz w:val="20"/></w:rPr>'),
    "footnote text": ("paragraph", f'<w:pPr>{_TIGHT}</w:pPr><w:rPr><w:sz w:val="18"/></w:rPr>'),
    "footnote reference": ("character", '<w:rPr><w:vertAlign w:val="superscript"/></w:rPr>'),
    "Hyperlink": ("character", f'<w:rPr><w:color w:val="{look.LINK}"/><w:u w:val="single"/></w:rPr>'),
    "Rule": ("paragraph", f'<w:pPr><w:pBdr><w:bottom {_LINE}/></w:pBdr></w:pPr><w:rPr><w:sz w:val="8"/></w:rPr>'),
    "Code": (
        "paragraph",
        f'<w:pPr>{_SHADE}<w:spacing w:line="240" w:lineRule="auto"/><w:ind w:firstLine="0"/><w:jc w:val="left"/>'
        f'</w:pPr><w:rPr><w:rFonts w:ascii="{look.MONOSPACE}" w:hAnsi="{look.MONOSPACE}"/>'
        f'<w:color w:val="{look.INK}"/><w:sz w:val="18"/></w:rPr>',
    ),
    "Figures": (
        "table",
        f"""<w:tblPr><w:tblBorders><w:top {_LINE}/><w:bottom {_LINE}/><w:insideH {_LINE}/></w:tblBorders><w:tblCellMar>
        <w:top w:w="60" w:type="dxa"/><w:left w:w="100" w:type="dxa"/><w:bottom w:w="60" w:type="dxa"/>
        <w:right w:w="100" w:type="dxa"/></w:tblCellMar></w:tblPr>
        <w:tblStylePr w:type="firstRow"><w:rPr><w:b/></w:rPr><w:tcPr>{_SHADE}</w:tcPr></w:tblStylePr>""",
    ),
}


def set_our_look(document: Any, language: str) -> None:
    """On python-docx's own styles."""
    styles = document.styles
    for chosen in every(styles.element, "rFonts"):
        if chosen.get(qn("w:asciiTheme")):
            chosen.attrib.clear()
            chosen.attrib.update({qn("w:ascii"): "Calibri", qn("w:hAnsi"): "Calibri", qn("w:cs"): "Arial"})
            if language in look.EAST_ASIAN:
                chosen.set(qn("w:eastAsia"), look.EAST_ASIAN[language][1])
    for tag in every(styles.element, "lang") if language in look.EAST_ASIAN else ():
        tag.set(qn("w:eastAsia"), look.EAST_ASIAN[language][0])
    styles["Normal"].paragraph_format.space_after, styles["Normal"].paragraph_format.line_spacing = Pt(8), 1.1
    if language == "ko":  # which has spaces of its own, where Word would add some around each number
        defaults = found(styles.element, "docDefaults/pPrDefault/pPr")
        defaults[:0] = [element(f"w:autoSpace{before}", val=0) for before in ("DE", "DN")]
    for level, size in enumerate(_HEADINGS, 1):
        heading = styles[f"Heading {level}"]
        heading.font.size, heading.font.color.rgb = Pt(size), RGBColor.from_string(look.ACCENT)
        heading.paragraph_format.space_before, heading.paragraph_format.space_after = Pt(14), Pt(6)
    for name in ("Caption", "Quote", "Footer"):
        styles[name].font.color.rgb = RGBColor.from_string(look.QUIET)
    styles["Caption"].font.bold = False
    remove(every(styles.element, "szCs", "bCs"))  # so that they follow the sizes above
    for setting in every(document.settings.element, "compatSetting"):
        if setting.get(qn("w:name")) == "compatibilityMode":
            setting.set(qn("w:val"), "15")


class Styles:
    def __init__(self, document: Any, used: list[str]) -> None:
        self._root = document.styles.element
        self._by_id = {style.get(qn("w:styleId")): style for style in every(self._root, "style")}
        self._ids = {(s.get(qn("w:type")), value(s, "name").lower()): key for key, s in self._by_id.items()}
        defaults = (key for key, s in self._by_id.items() if s.get(qn("w:default")) in ("1", "true", "on"))
        self._normal = next((key for key in defaults if self._by_id[key].get(qn("w:type")) == "paragraph"), None)
        self.has_a_direction = bool(every(self._root, "bidi"))
        body = self._ids.get(("paragraph", "body text"))
        self.body = body if body in used else None
        tables = (key for key in used if self._inherited(key, "tblPr/tblBorders", "tblStylePr") is not None)
        self.table = next(tables, None) or self["Figures"]

    def own(self, name: str) -> str | None:
        return self._ids.get(("paragraph", name.lower()))

    def __getitem__(self, name: str) -> str:
        """The id of a style, which is added if it is missing."""
        kind, properties = _SUPPLIED[name]
        if (kind, name.lower()) not in self._ids:
            key, taken = name.title().replace(" ", ""), {value(style, "name").lower() for style in self._by_id.values()}
            while key in self._by_id:
                key += "X"
            self._root.append(style := parsed(f'<w:style w:type="{kind}" w:styleId="{key}">{properties}</w:style>'))
            if kind == "paragraph" and (base := self.body or self._normal):
                style.insert(0, element("w:basedOn", val=base))
            style.insert(0, element("w:name", val=f"{name} ({kind})" if name.lower() in taken else name))
            self._by_id[key], self._ids[kind, name.lower()] = style, key
        return str(self._ids[kind, name.lower()])

    def _inherited(self, key: str | None, *paths: str) -> Any:
        for _ in range(20):  # styles can be based on each other in a circle
            style = self._by_id.get(key)
            if style is None:
                break
            if matches := [match for path in paths if (match := found(style, path)) is not None]:
                return matches[0]
            key = value(style, "basedOn")
        return None

    def numbering(self, key: str | None) -> tuple[str, int] | None:
        """The list, and the level in it, that a style gives its paragraphs."""
        given = self._inherited(key, "pPr/numPr")
        return None if value(given, "numId") in ("", "0") else (value(given, "numId"), int(value(given, "ilvl") or 0))

    def cover_complex_scripts(self) -> None:
        """Arabic and Hebrew have a bold, an italic and a size of their own, which a style may not have set."""
        for name in ("b", "i", "sz"):
            for latin in every(self._root, name):
                if (own := found(latin.getparent(), f"{name}Cs")) is None:
                    latin.addnext(own := element(f"w:{name}Cs"))
                    own.attrib.update(latin.attrib)


class Lists:
    """Each list has a numbering of its own, so that it counts from its own start."""

    def __init__(self, document: Any, styles: Styles, *, is_a_teams: bool) -> None:
        self._styles, self._is_a_teams = styles, is_a_teams
        if not any(link.reltype == RELATIONSHIP_TYPE.NUMBERING for link in document.part.rels.values()):
            name, empty = PackURI("/word/numbering.xml"), element("w:numbering")
            part = NumberingPart(name, CONTENT_TYPE.WML_NUMBERING, empty, document.part.package)
            document.part.relate_to(part, RELATIONSHIP_TYPE.NUMBERING)
        root = document.part.numbering_part.element
        kinds = {kind.get(qn("w:abstractNumId")): kind for kind in every(root, "abstractNum")}
        self._kinds = {n.get(qn("w:numId")): kinds.get(value(n, "abstractNumId")) for n in every(root, "num")}
        self._last = max((int(key) for key in (*kinds, *self._kinds) if key and key.isdigit()), default=0)
        self._root, self._new_kinds, self._new = root, list[Any](), list[Any]()

    def _teams(self, name: str, level: int, *, is_numbered: bool) -> tuple[str, Any, int] | None:
        """The template's own style for such a list, with its kind of numbering and its level."""
        style = self._styles.own(f"{name} {level + 1}" if level else name)
        if not (self._is_a_teams and style and (given := self._styles.numbering(style))):
            return None
        if (kind := self._kinds.get(given[0])) is None:
            return None
        own = next((item for item in every(kind, "lvl") if item.get(qn("w:ilvl")) == str(given[1])), None)
        fits = own is not None and (value(own, "numFmt") != "bullet") == is_numbered
        return (style, kind, given[1]) if fits else None

    def _our_kind(self, start: int | None, level: int) -> Any:
        levels = (
            element(
                "w:lvl",
                element("w:start", val=1 if start is None else start),
                element("w:numFmt", val="bullet" if start is None else "decimal"),
                element("w:lvlText", val="•–"[n % 2] if start is None else f"%{n + 1}."),
                element("w:pPr", element("w:ind", left=INDENT * (n + 1), hanging=340)),
                ilvl=n,
            )
            for n in range(level + 1)
        )
        self._new_kinds.append(element("w:abstractNum", *levels, abstractNumId=self._last))
        return self._new_kinds[-1]

    def begin(self, start: int | None, level: int) -> tuple[str, int, int]:
        """The style, the number and the level that its items take."""
        name, self._last = "List Bullet" if start is None else "List Number", self._last + 1
        teams = self._teams(name, level, is_numbered=start is not None)
        style, kind, level = teams or (self._styles[name], self._our_kind(start, level), level)
        anew = start is not None and element("w:lvlOverride", element("w:startOverride", val=start), ilvl=level)
        named = element("w:abstractNumId", val=kind.get(qn("w:abstractNumId")))
        self._new.append(element("w:num", named, anew, numId=self._last))
        return style, self._last, level

    def finish(self) -> None:
        order = [qn(f"w:{name}") for name in ("numPicBullet", "abstractNum", "num")]
        children = [*self._root, *self._new_kinds, *self._new]
        self._root[:] = sorted(children, key=lambda child: order.index(child.tag) if child.tag in order else len(order))
