"""Word. anydoc reads the body, with its numbers and equations. All that it would drop is first made into text."""

import itertools
from collections.abc import Iterator

from lxml import etree

from agent.documents import blocks, marks
from agent.documents.drawings import EMBEDDED, Drawings
from agent.documents.package import Element, Package, attribute, name_of, text_of

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_CHANGES = {
    f"{W}ins": marks.INSERTED,
    f"{W}del": marks.DELETED,
    f"{W}moveTo": f"{marks.INSERTED} (moved here)",
    f"{W}moveFrom": f"{marks.DELETED} (moved away)",
}
_SHIFTS = {"superscript": 1, "subscript": -1}


def _is_on(switch: Element) -> bool:
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


def _run(text: str, space: str = W) -> Element:
    run = etree.Element(f"{space}r")
    for number, line in enumerate(text.split("\n")):
        if number:
            etree.SubElement(run, f"{W}br")
        _become_text(etree.SubElement(run, "t"), line, space)
    return run


def _become_text(element: Element, text: str, space: str = W) -> None:
    element.clear()
    element.tag, element.text = f"{space}t", text
    element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


def _replace_in_its_run(element: Element, text: str) -> None:
    for piece in _run(text):
        element.addprevious(piece)
    element.getparent().remove(element)


def _plain(root: Element) -> str:
    pieces = root.iter(f"{W}t", f"{_MATH}t", f"{W}p", f"{W}br", f"{W}tab")
    return marks.one_line("".join(piece.text or "" if name_of(piece) == "t" else " " for piece in pieces))


def _spell_changes(root: Element) -> None:
    for change in list(root.iter(*_CHANGES)):
        parent, kind = change.getparent(), _CHANGES[change.tag]
        if name_of(parent).endswith("Pr"):  # it is about a paragraph's end or a row, whose words have their own marks
            if kind.startswith(marks.DELETED) and name_of(style := parent.getparent()) == "pPr":
                etree.strip_elements(style, f"{W}numPr")  # so that it takes no number from the clauses that remain
                etree.SubElement(etree.SubElement(style, f"{W}numPr"), f"{W}numId").set(f"{W}val", "0")
            parent.remove(change)
            continue
        for deleted in change.iter(f"{W}delText", f"{W}delInstrText"):
            deleted.tag = f"{W}t" if deleted.tag == f"{W}delText" else f"{W}instrText"
        if _plain(change) or change.find(f".//{W}drawing") is not None:
            space = _MATH if next(change.iterancestors(f"{_MATH}oMath"), None) is not None else W
            ends = [_run(text, space) for text in (marks.opening(kind, attribute(change, "author")), marks.CLOSE)]
            first, last = (end[0] for end in ends) if name_of(parent) == "r" else ends
            change.insert(0, first)
            change.append(last)
    etree.strip_tags(root, *_CHANGES)


def _spell_runs(root: Element, shifts: dict[str, str]) -> None:
    for style in root.iterfind(f".//{W}r/{W}rPr"):
        inherited = shifts.get(attribute(style.find(f"{W}rStyle"), "val"), "")
        shift = _SHIFTS.get(attribute(style.find(f"{W}vertAlign"), "val", inherited), 0)
        is_hidden, font = _is_on(style.find(f"{W}vanish")), attribute(style.find(f"{W}rFonts"), "ascii")
        for piece in style.getparent().iterfind(f"{W}t"):
            text = piece.text or ""
            if font == "Symbol" or font.startswith("Wingdings"):
                text = "".join(marks.sign(font, ord(c)) if "!" <= c <= "\xff" or c >= "\uf000" else c for c in text)
            text = marks.shifted(text, shift)
            piece.text = marks.marked("Hidden", text) if is_hidden else text


def _spell_controls(root: Element) -> None:
    for symbol in list(root.iter(f"{W}sym")):
        _become_text(symbol, marks.sign(attribute(symbol, "font"), int(attribute(symbol, "char", "20"), 16)))
    for field in list(root.iter(f"{W}ffData")):
        text = ""
        if (box := field.find(f"{W}checkBox")) is not None:
            state = box.find(f"{W}checked")
            text = marks.box(is_ticked=_is_on(box.find(f"{W}default") if state is None else state))
        elif entries := field.findall(f"{W}ddList/{W}listEntry"):
            chosen = int(attribute(field.find(f"{W}ddList/{W}result"), "val", "0"))
            text = attribute(entries[chosen % len(entries)], "val")
        if text and (run := next(field.iterancestors(f"{W}r"), None)) is not None:
            run.addprevious(_run(text))
    for control in root.iter(f"{W}sdt"):  # its sign may be any character of any font
        state, shown = control.find(f"{W}sdtPr/{{*}}checkbox/{{*}}checked"), control.find(f"{W}sdtContent//{W}t")
        if state is not None and shown is not None:
            shown.text = marks.box(is_ticked=_is_on(state))


def _spell_objects(root: Element, drawings: Drawings) -> None:
    for drawing in list(root.iter(f"{W}drawing", f"{W}object", f"{W}pict")):
        text = "\n".join(filter(None, map(drawings.graphic, drawing.iter("{*}graphicData"))))
        text = text or " ".join(
            f"[Watermark: {art.get('string')}]" for art in drawing.iterfind(".//{*}textpath[@string]")
        )
        if drawing.tag == f"{W}object":
            text = EMBEDDED
        elif drawing.find(f".//{W}txbxContent") is not None:
            continue
        elif not text and next(drawing.iter("{*}blip", "{*}imagedata"), None) is not None:
            text = marks.image(attribute(drawing.find(".//{*}docPr"), "descr"))
        if text:
            _replace_in_its_run(drawing, f"\n{text}\n" if "\n" in text else text)
    for chunk in list(root.iter(f"{W}altChunk")):
        chunk.clear()
        chunk.tag = f"{W}p"
        chunk.append(_run(EMBEDDED))


def _commented(root: Element) -> dict[str, str]:
    """The words that each comment is on."""
    words: dict[str, str] = {}
    open_ids: set[str] = set()
    for piece in root.iter(f"{W}commentRangeStart", f"{W}commentRangeEnd", f"{W}t", f"{W}p"):
        if name_of(piece) in ("t", "p"):
            for key in (key for key in open_ids if len(words.get(key, "")) < 100):
                words[key] = words.get(key, "") + (text_of(piece) if name_of(piece) == "t" else " ")
        else:
            (open_ids.add if name_of(piece).endswith("Start") else open_ids.discard)(attribute(piece, "id"))
    return words


class _Document:
    def __init__(self, package: Package, main: str) -> None:
        self._package, self._main = package, main
        styles = self._under("styles", f"{W}style")
        self._shifts = {attribute(s, "styleId"): attribute(s.find(f"{W}rPr/{W}vertAlign"), "val") for s in styles}
        self._resolved = {
            attribute(c, "paraId")
            for c in self._under("commentsExtended", "{*}commentEx")
            if attribute(c, "done") == "1"
        }
        self._comments = {attribute(comment, "id"): comment for comment in self._under("comments", f"{W}comment")}

    def _under(self, kind: str, tag: str) -> Iterator[Element]:
        for part in self._package.related(self._main, kind):
            yield from self._package.xml(part).iter(tag)

    def _comment(self, comment: Element, about: str = "") -> str:
        is_resolved = any(attribute(paragraph, "paraId") in self._resolved for paragraph in comment.iter(f"{W}p"))
        return marks.comment(attribute(comment, "author"), _plain(comment), about, is_resolved=is_resolved)

    def _spell(self, part: str) -> Element:
        root = self._package.xml(part)
        about = _commented(root)
        _spell_changes(root)
        _spell_runs(root, self._shifts)
        _spell_controls(root)
        _spell_objects(root, Drawings(self._package, part))
        for reference in list(root.iter(f"{W}commentReference")):
            if (comment := self._comments.pop(key := attribute(reference, "id"), None)) is not None:
                _become_text(reference, f" {self._comment(comment, about.get(key, ''))}")
        return root

    def _margins(self, kind: str) -> list[str]:
        roots = [self._spell(part) for part in self._package.related(self._main, kind)]
        for second in [found for root in roots for found in root.iter("{*}Fallback")]:
            second.clear()
        return [f"[{kind.title()}: {text}]" for text in dict.fromkeys(map(_plain, roots)) if text]

    def read(self) -> str:
        for part in itertools.chain([self._main], self._package.related(self._main, "footnotes", "endnotes")):
            self._spell(part)
        headers, footers = self._margins("header"), self._margins("footer")
        body = blocks.Writer(blocks.parsed(self._package.rewritten(), "docx")).text()
        return marks.paragraphs(*headers, body, *map(self._comment, self._comments.values()), *footers)


def read(package: Package, main: str) -> str:
    return _Document(package, main).read()
