"""Word. anydoc reads the body, with its tables and equations. All that it would drop is first made into text."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from agent.documents import blocks, marks
from agent.documents.drawings import EMBEDDED, Drawings, equation
from agent.documents.package import Element, Package, attribute, name_of, text_of
from agent.documents.word import docx_bound, docx_changes, docx_layout, docx_lists, fields
from agent.documents.word.docx_styles import Styles
from agent.documents.word.docx_xml import (
    MATH,
    SPELLED,
    W,
    become_text,
    is_empty,
    is_on,
    new_run,
    replace,
    value,
    whole_number,
)
from agent.text.lines import one_line


def _piece(piece: Element) -> str:
    if name_of(piece) != "t":
        return " "
    is_struck = any(is_on(piece.getparent().find(f"{W}rPr/{W}{name}")) for name in ("strike", "dstrike"))
    return marks.struck(piece.text or "") if is_struck else piece.text or ""


def _plain(root: Element) -> str:
    for formula in list(root.iter(f"{MATH}oMath")):
        replace(formula, [new_run(equation(formula))])
    pieces = root.iter(f"{W}t", f"{W}p", f"{W}br", f"{W}cr", f"{W}tab")
    return one_line(blocks.unlisted("".join(map(_piece, pieces))))


def _spell_characters(root: Element) -> None:
    """Those that Word keeps as elements or as fields."""
    for symbol in list(root.iter(f"{W}sym")):
        become_text(symbol, marks.sign(attribute(symbol, "font"), int(attribute(symbol, "char", "20"), 16)))
        symbol.set(SPELLED, "")
    for element in list(root.iter(f"{W}noBreakHyphen", f"{W}ptab")):
        become_text(element, " " if name_of(element) == "ptab" else "-")
    for ruby in list(root.iter(f"{W}ruby")):
        base, sound = ("".join(map(_plain, ruby.iterfind(W + name))) for name in ("rubyBase", "rt"))
        become_text(ruby, f"{base}({sound})")


def _has_a_result(start: Element, end: Element) -> bool:
    first, last = start.getparent(), end.getparent()
    between = takewhile(lambda run: run is not last, first.itersiblings())
    return first is not last and not all(map(is_empty, between))


def _fields(root: Element) -> Iterator[tuple[Element, str, Element]]:
    """The start, the code and the end of each. A code may be split over many runs, and hold other fields."""
    begun: list[tuple[Element, list[str]]] = []
    for piece in list(root.iter(f"{W}fldChar", f"{W}instrText")):
        if (kind := piece.get(f"{W}fldCharType")) == "begin":
            begun.append((piece, []))
        elif begun and kind is None:
            begun[-1][1].append(piece.text or "")
        elif begun and kind == "end":
            start, code = begun.pop()
            yield start, "".join(code), piece


def _spell_fields(root: Element) -> None:
    for simple in list(root.iter(f"{W}fldSimple")):
        if is_empty(simple) and (text := fields.shown_by(attribute(simple, "instr"))):
            simple.addprevious(new_run(text))
    for start, code, end in _fields(root):
        if (text := fields.shown_by(code)) and not _has_a_result(start, end):
            start.addprevious(shown := new_run(text)[0])
            shown.set(SPELLED, "")


def _spell_links(root: Element, package: Package, part: str) -> None:
    """For the parts that anydoc does not read."""
    links = [(start, fields.address_in(code), end) for start, code, end in _fields(root) if _has_a_result(start, end)]
    for link in root.iter(f"{W}hyperlink", f"{W}fldSimple"):
        if not is_empty(link):
            links.append((link, package.target(part, link) or fields.address_in(attribute(link, "instr")), link))
    for start, address, end in links:
        if address:
            start.addprevious(new_run("["))
            end.addnext(new_run(f"]({address})"))


def _spell_controls(root: Element) -> None:
    for field in list(root.iter(f"{W}ffData")):
        text = ""
        if (box := field.find(f"{W}checkBox")) is not None:
            state = box.find(f"{W}checked")
            text = marks.box(is_ticked=is_on(box.find(f"{W}default") if state is None else state))
        elif entries := field.findall(f"{W}ddList/{W}listEntry"):
            choices = (whole_number(value(field.find(f"{W}ddList/{W}{name}")), -1) for name in ("result", "default"))
            text = value(entries[next((n for n in choices if 0 <= n < len(entries)), 0)])
        if text and (run := next(field.iterancestors(f"{W}r"), None)) is not None:
            run.addprevious(new_run(text))
    for control in root.iter(f"{W}sdt"):  # its sign may be any character of any font
        state, shown = control.find(f"{W}sdtPr/{{*}}checkbox/{{*}}checked"), control.find(f"{W}sdtContent//{W}t")
        if state is not None and shown is not None:
            shown.text = marks.box(is_ticked=attribute(state, "val", "1") not in ("0", "false"))
            shown.set(SPELLED, "")


def _prompts(root: Element) -> list[Element]:
    """The texts of the controls that nobody has filled in."""
    unfilled = (sign.getparent().getparent() for sign in root.iter(f"{W}showingPlcHdr") if is_on(sign))
    pieces = (piece for control in unfilled if not is_empty(control) for piece in control.iter(f"{W}t"))
    return [piece for piece in dict.fromkeys(pieces) if piece.text and piece.get(SPELLED) is None]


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
            replace(drawing, list(new_run(f"\n{text}\n" if "\n" in text else text)))
    for chunk in list(root.iter(f"{W}altChunk")):
        chunk.clear()
        chunk.tag = f"{W}p"
        chunk.append(new_run(EMBEDDED))


def _commented(root: Element) -> dict[str, str]:
    """The words that each comment is on."""
    words: dict[str, str] = {}
    open_ids: set[str] = set()
    if next(root.iter(f"{W}commentRangeStart"), None) is None:
        return words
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
        self._styles = Styles(self._part("styles"))
        self._numbering = docx_lists.Numbering(self._part("numbering"), self._styles)
        self._resolved = {
            attribute(c, "paraId")
            for c in self._under("commentsExtended", "{*}commentEx")
            if attribute(c, "done") == "1"
        }
        self._comments = {attribute(comment, "id"): comment for comment in self._under("comments", f"{W}comment")}

    def _part(self, kind: str) -> Element:
        usual = self._package.beside(self._main, f"{kind}.xml")
        return self._package.xml(next(iter(self._package.related(self._main, kind)), usual))

    def _under(self, kind: str, tag: str) -> Iterator[Element]:
        for part in self._package.related(self._main, kind):
            yield from self._package.xml(part).iter(tag)

    def _comment(self, comment: Element, about: str = "") -> str:
        is_resolved = any(attribute(paragraph, "paraId") in self._resolved for paragraph in comment.iter(f"{W}p"))
        return marks.comment(attribute(comment, "author"), _plain(comment), about, is_resolved=is_resolved)

    def _spell(self, part: str) -> Element:
        root = self._package.xml(part)
        docx_layout.choose_forms(root)
        _spell_controls(root)
        docx_bound.name_newer_values(root, self._package)
        prompts = _prompts(root)
        docx_layout.unwrap(root)
        docx_layout.join_drop_caps(root, self._styles)
        docx_layout.move_boxes_out_of_sentences(root)
        labels = self._numbering.labels(root)
        _spell_characters(root)
        about = _commented(root)
        docx_changes.track_structure(root)
        _spell_fields(root)
        self._styles.spell_runs(root)
        for piece in prompts:
            piece.text = f"{marks.opening('Placeholder')}{piece.text}{marks.CLOSE}"
        _spell_objects(root, Drawings(self._package, part))
        if part in self._package.related(self._main, "header", "footer", "comments"):
            _spell_links(root, self._package, part)
        docx_changes.spell(root)
        docx_lists.put_labels(labels)
        for reference in list(root.iter(f"{W}commentReference")):
            if (comment := self._comments.pop(key := attribute(reference, "id"), None)) is not None:
                become_text(reference, f" {self._comment(comment, about.get(key, ''))}")
        return root

    def _margins(self, kind: str) -> list[str]:
        references = docx_layout.unused_margins(self._package.xml(self._main), self._part("settings"), kind)
        unused = {self._package.target(self._main, reference) for reference in references}
        texts = {part: _plain(self._spell(part)) for part in self._package.related(self._main, kind)}
        shown = {text for part, text in texts.items() if part not in unused}
        found = (text if text in shown else marks.marked(marks.HIDDEN, text) for text in dict.fromkeys(texts.values()))
        return [f"[{kind.title()}: {text}]" for text in found if text]

    def read(self) -> str:
        related = partial(self._package.related, self._main)
        for part in (*related("comments"), self._main, *related("footnotes", "endnotes")):
            self._spell(part)
        for kind in ("footnote", "endnote"):
            for part in related(f"{kind}s"):
                docx_layout.sort_notes(self._package.xml(part), self._package.xml(self._main), kind)
        headers, footers = self._margins("header"), self._margins("footer")
        self._part("numbering").clear()
        body = blocks.Writer(blocks.parsed(self._package.rewritten(), "docx")).text()
        return marks.paragraphs(*headers, body, *map(self._comment, self._comments.values()), *footers)


def read(package: Package, main: str) -> str:
    return _Document(package, main).read()
