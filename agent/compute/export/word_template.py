"""An empty Word document: with a team's styles, page, headers and footers, or else with ours."""

import copy
from collections import Counter
from typing import Any, NamedTuple

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml.ns import qn
from docx.shared import Mm

from agent.compute.export import word_logo
from agent.compute.export.paper import Paper
from agent.compute.export.template import Template, remove
from agent.compute.export.word_xml import element, every, found, is_on, text, value
from agent.text.lines import one_line, shortened

# Settings that belong to the sample, or that would lock or track the new text.
_SAMPLES_OWN = (
    *("attachedTemplate", "linkStyles", "mailMerge", "docVars", "rsids", "updateFields", "footnotePr", "endnotePr"),
    *("documentProtection", "writeProtection", "trackRevisions", "saveThroughXslt"),
)
_NOT_IN_A_HEADER = (
    *("del", "moveFrom", "commentRangeStart", "commentRangeEnd", "commentReference", "footnoteReference"),
    *("endnoteReference", "dataBinding", "placeholder", "rPrChange", "pPrChange"),
)
_OF_THE_TITLE = {"TITLE", "STYLEREF"}
_OF_THE_SAMPLE = {"DOCPROPERTY", "DOCVARIABLE", "REF", "PAGEREF", "AUTHOR", "SUBJECT", "KEYWORDS", "COMMENTS", "INFO"}


class Blank(NamedTuple):
    document: Any
    used: list[str]  # the ids of the styles of the sample's tables and paragraphs, the commonest first
    notices: list[str]  # what is left out
    asides: list[str]  # what is kept


class _Section(NamedTuple):
    settings: Any
    length: int
    edges: dict[tuple[str, str], Any]  # references to its headers and footers, by tag and type, with those it inherits


def _sections(body: Any) -> list[_Section]:
    """Those that begin a page. One that goes on in the middle of a page counts with the one before."""
    sections, length, edges = list[_Section](), 0, dict[tuple[str, str], Any]()
    remove(every(body, "sectPrChange"))
    for item in every(body, "p", "sectPr"):
        if item.tag == qn("w:p"):
            length += sum(len(words.text or "") for words in every(item, "t"))
            continue
        own = every(item, "headerReference", "footerReference")
        edges = edges | {(edge.tag, edge.get(qn("w:type"), "default")): edge for edge in own}
        if sections and value(item, "type") in ("continuous", "nextColumn"):
            first = sections.pop()
            remove(every(first.settings, "cols"))
            sections.append(_Section(first.settings, first.length + length, edges | first.edges))
        else:
            sections.append(_Section(item, length, edges))
        length = 0
    return sections or [_Section(element("w:sectPr"), 0, {})]


def _one_section(template: Template, sections: list[_Section]) -> Any:
    """The longest that lies as the first does, since the first is often a cover. The first page keeps its header."""

    def shows(edge: Any) -> bool:
        part = template.package.xml(template.package.target(template.main, edge))
        return bool(every(part, "t", "drawing", "pict"))

    first = sections[0]
    alike = [s for s in sections if value(s.settings, "pgSz", "orient") == value(first.settings, "pgSz", "orient")]
    chosen = max(alike, key=lambda section: (any(map(shows, section.edges.values())), section.length))
    settings, opening = copy.deepcopy(chosen.settings), "first" if is_on(first.settings, "titlePg") else "default"
    on_page_one = {(tag, "first"): edge for (tag, kind), edge in first.edges.items() if kind == opening}
    edges, has_a_first = dict(chosen.edges), is_on(settings, "titlePg")
    if chosen is not first and any(map(shows, on_page_one.values())):
        edges, has_a_first = {key: edge for key, edge in edges.items() if key[1] != "first"} | on_page_one, True
    has_evens = any(is_on(part, "evenAndOddHeaders") for part in template.parts("settings"))
    shown = {"default": True, "first": has_a_first, "even": has_evens}
    remove(every(settings, "headerReference", "footerReference", "footnotePr", "endnotePr", "type", "titlePg"))
    for numbers in every(settings, "pgNumType"):
        numbers.attrib.pop(qn("w:start"), None)
    for (tag, kind), edge in edges.items():
        if shown.get(kind):
            settings.insert(0, settings.makeelement(tag, {qn("w:type"): kind, qn("r:id"): edge.get(qn("r:id"), "")}))
    if has_a_first:
        after = every(settings, "textDirection", "bidi", "rtlGutter", "docGrid", "printerSettings")
        settings.insert(settings.index(after[0]) if after else len(settings), element("w:titlePg"))
    return settings


def _retitle(texts: list[Any], title: str) -> None:
    for number, words in enumerate(texts):
        words.text = "" if number else title


def _fields(part: Any) -> list[tuple[Any, str, list[Any]]]:
    """Each field's start, its instruction, and the texts of its last result."""
    fields = [(field, field.get(qn("w:instr"), ""), every(field, "t")) for field in every(part, "fldSimple")]
    begun = list[tuple[Any, list[str], list[Any]]]()
    for item in every(part, "fldChar", "instrText", "t"):
        if (kind := item.get(qn("w:fldCharType"))) == "begin":
            begun.append((item, [], []))
        elif begun and kind == "end":
            start, words, texts = begun.pop()
            fields.append((start, "".join(words), texts))
        elif begun and item.tag == qn("w:instrText"):
            begun[-1][1].append(item.text or "")
        elif begun and item.tag == qn("w:t"):
            begun[-1][2].append(item)
    return fields


def _detach(part: Any, title: str) -> None:
    """A header shows the new title where it showed the sample's. What else it drew from the sample stays as text."""
    for control in every(part, "sdt"):
        if value(control, "sdtPr/dataBinding", "xpath").endswith(":title[1]"):
            _retitle(every(control, "t"), title)
            remove(every(control, "showingPlcHdr"))
    remove(every(part, *_NOT_IN_A_HEADER))
    for start, instruction, texts in _fields(part):
        words = instruction.upper().replace('"', "").split() or [""]
        if words[0] in _OF_THE_TITLE or words[:2] == ["DOCPROPERTY", "TITLE"]:
            _retitle(texts, title)
        if words[0] in _OF_THE_SAMPLE:
            start.set(qn("w:fldLock"), "1")  # or Word would show an error, since its source is gone


def _set_page(page: Any, paper: Paper, *, is_wide: bool = False) -> None:
    page.page_width, page.page_height = map(Mm, reversed(paper) if is_wide else paper)
    page.orientation = WD_ORIENT.LANDSCAPE if is_wide else WD_ORIENT.PORTRAIT


def _set_margins(page: Any) -> None:
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(25)
    page.header_distance, page.footer_distance, page.gutter = Mm(12.7), Mm(12.7), 0


def of_a_team(data: bytes, title: str, paper: Paper) -> Blank:
    template = Template(data, ".docx")
    body, notices, asides = found(template.root, "body"), [], []
    used = Counter(style.get(qn("w:val")) for style in every(body, "tblStyle", "pStyle"))
    sections = _sections(body)
    if logo := word_logo.letterhead(body, sections[0].settings):
        asides.append("Pictures at the top or the foot of the template's first page are kept, as its logo.")
    if every(body, "drawing", "pict"):
        notices.append(
            f"{'Other pictures' if logo else 'Pictures'} and text boxes in the template's body are left out."
        )
    if len(sections) > 1:
        notices.append(f"The template has {len(sections)} sections. The document has the page of its main one.")
    body[:] = [*logo, settings := _one_section(template, sections)]
    template.root[:] = [*template.root.findall(qn("w:background")), body]  # some programs write several bodies
    said = list[str]()
    for edge in every(settings, "headerReference", "footerReference"):
        _detach(part := template.package.xml(template.package.target(template.main, edge)), title)
        said += ["".join(w.text or " " for w in every(line, "t", "br", "tab")).strip() for line in every(part, "p")]
    if words := " / ".join(dict.fromkeys(line for line in said if line.strip("0123456789"))):
        asides.append(f"The template's headers and footers are kept, and say: {shortened(one_line(words), 300)}")
    for part in template.parts("settings"):
        remove(every(part, *_SAMPLES_OWN))
    document: Any = docx.Document(template.emptied("styles", "numbering", "settings", "theme", "fontTable"))
    page = document.sections[0]
    if not (value(settings, "pgSz", "w") and value(settings, "pgSz", "h")):
        _set_page(page, paper)
    if found(settings, "pgMar") is None:
        _set_margins(page)
    return Blank(document, [name for name, _ in used.most_common()], notices, asides)


def our_own(paper: Paper, *, is_wide: bool) -> Blank:
    document: Any = docx.Document()
    for links in (document.part.rels, document.part.package.rels):  # these show the library's look, not ours
        for key in [key for key, link in links.items() if link.reltype.endswith(("/thumbnail", "/stylesWithEffects"))]:
            del links[key]
    _set_page(page := document.sections[0], paper, is_wide=is_wide)
    _set_margins(page)
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(element("w:fldSimple", element("w:r", text("w:t", "1")), instr="PAGE"))
    return Blank(document, [], [], [])
