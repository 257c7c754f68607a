"""The text of a Word document's body, notes, headers and footers, and the fields that it lies in."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from lxml import etree

from agent.compute.editing.document import Document, above
from agent.compute.editing.parts import Parts
from agent.compute.editing.records import NOTE, SIGN, Atom, Element
from agent.documents.package import attribute, name_of

_CHARS = {
    **dict.fromkeys(("tab", "ptab"), "\t"),
    **dict.fromkeys(("br", "cr"), "\n"),
    **dict.fromkeys(("footnoteReference", "endnoteReference"), NOTE),
    "noBreakHyphen": "-",
    "softHyphen": "\u00ad",
    "sym": SIGN,
}
_SIGN_FONTS = ("symbol", "wingdings", "wingdings 2")


@dataclass(eq=False)
class Field:
    """Text that Word works out from a code, such as a page's number or a cross-reference."""

    code: str = ""
    frame: list[Element] = field(default_factory=list)  # its start, its code, and what ends the code and the field
    shown: list[Element] = field(default_factory=list)  # the elements of its text
    has_code_open: bool = True

    @property
    def kind(self) -> str:
        return next(iter(self.code.upper().split()), "")


def _pictures(root: Element) -> str:
    """The reading shows them, so a header with a logo is not the same as one without."""
    pictures = (one for one in root.iter("{*}blip", "{*}imagedata") if above(one, "Fallback") is None)
    drawings = (above(picture, "drawing") for picture in pictures)
    return "".join(f"[{'' if one is None else attribute(one.find('.//{*}docPr'), 'descr')}]" for one in drawings)


class WordText(Document):
    def __init__(self, parts: Parts, main: str) -> None:
        self.main, related = main, parts.package.related
        names = dict.fromkeys([main, *related(main, "footnotes", "endnotes", "header", "footer")])
        roots = [parts.xml(name) for name in names]
        super().__init__(parts, roots, f"{{{etree.QName(roots[0]).namespace}}}")
        self._fields = dict[Element, dict[Element, list[Field]]]()
        alike = defaultdict[tuple[str, str], list[Element]](list)
        for root in (root for root in roots if name_of(root) in ("hdr", "ftr")):
            words = (node.text or "" for node in self.pieces(root) if above(node, "Fallback") is None)
            if key := "".join("".join(words).split()):
                alike[root.tag, key + _pictures(root)].append(root)
        self.repeats = {first: others for first, *others in alike.values() if others}

    def pieces(self, root: Element) -> Iterator[Element]:
        yield from root.iter(*(self.space + name for name in ("t", "delText", "sym", "noBreakHyphen")))

    def probe(self, beside: Element) -> tuple[Element, Element]:
        text = etree.Element(f"{self.space}t")
        if name_of(beside) != "p":
            beside.addprevious(text)
            return text, text
        etree.SubElement(beside, f"{self.space}r").append(text)
        return beside[-1], text

    def takes_paragraphs(self, atom: Atom) -> bool:
        return atom.paragraph.getroottree().getroot() is self.roots[0]

    def _find_fields(self, root: Element) -> dict[Element, list[Field]]:
        found, opened = dict[Element, list[Field]](), list[Field]()
        if next(root.iter(f"{self.space}fldChar"), None) is not None:
            names = ("fldChar", "instrText", "delInstrText", "t", "delText", *_CHARS)
            for node in root.iter(*(self.space + name for name in names)):
                role = attribute(node, "fldCharType") if node.tag.endswith("}fldChar") else ""
                if role == "begin":
                    opened.append(Field())
                if not opened:
                    continue
                found[node] = [*opened]
                for one in opened:
                    is_frame = one.has_code_open or (role and one is opened[-1])
                    (one.frame if is_frame else one.shown).append(node)
                if node.tag.endswith("nstrText"):
                    opened[-1].code += node.text or ""
                elif role == "separate":
                    opened[-1].has_code_open = False
                elif role == "end":
                    opened.pop()
        for simple in root.iter(f"{self.space}fldSimple"):
            one = Field(attribute(simple, "instr"), [simple], [*simple.iterfind(".//{*}r/*")])
            for node in one.shown:
                found[node] = [*found.get(node, ()), one]
        return found

    def fields_of(self, node: Element) -> list[Field]:
        """The outermost first, as they were before any change."""
        if (root := node.getroottree().getroot()) not in self._fields:
            self._fields[root] = self._find_fields(root)
        return self._fields[root].get(node, [])

    def _read(self, paragraph: Element) -> Iterator[Atom]:
        for run in paragraph.iter(f"{self.space}r"):
            if above(run, "p", "r") is not paragraph:  # it is in a text box, or is a ruby's
                continue
            wrappers = [*_up_to(run, paragraph)]
            is_deleted = any(name_of(one) in ("del", "moveFrom") for one in wrappers)
            holder = next((one for one in wrappers if name_of(one) in ("hyperlink", "sdt")), None)
            is_shifted = attribute(run.find("{*}rPr/{*}vertAlign"), "val", "baseline") != "baseline"
            has_signs = attribute(run.find("{*}rPr/{*}rFonts"), "ascii").lower() in _SIGN_FONTS
            for node in run:
                text = node.text or "" if name_of(node) in ("t", "delText") else _CHARS.get(name_of(node), "")
                if name_of(node) == "br" and attribute(node, "type") in ("page", "column"):
                    continue
                held = fields[-1] if text and (fields := self.fields_of(node)) else holder
                for offset, char in enumerate(text):
                    shown = SIGN if has_signs and not char.isspace() and char != NOTE else char
                    yield Atom(paragraph, 0, node, offset, shown, is_deleted, is_shifted, held)


def _up_to(element: Element, top: Element) -> Iterator[Element]:
    while (element := element.getparent()) is not top:
        yield element
