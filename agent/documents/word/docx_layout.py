"""Puts a DOCX's parts in the order in which they are read, and takes off the wrappers that hide them from anydoc."""

from lxml import etree

from agent.documents.package import RELATION, Element
from agent.documents.word.docx_styles import Styles
from agent.documents.word.docx_xml import W, is_empty, is_on, next_paragraph, replace

_EITHER = "{http://schemas.openxmlformats.org/markup-compatibility/2006}"
_UNDERSTOOD = {"wps", "wpg", "wpc", "w14", "wp14", "a14", "v", "cx", *(f"cx{n}" for n in range(1, 9))}


def choose_forms(root: Element) -> None:
    """Word saves a new kind of thing twice, the second time for older programs."""
    for forms in reversed(list(root.iter(f"{_EITHER}AlternateContent"))):
        known = (form for form in forms if set(form.get("Requires", "").split()) <= _UNDERSTOOD)
        replace(forms, list(next(known, forms[0] if len(forms) else [])))


def unwrap(root: Element) -> None:
    """A content control may stand around a row or a cell, or between two paragraphs that are joined."""
    etree.strip_elements(root, f"{W}sdtPr", f"{W}sdtEndPr", f"{W}customXmlPr", f"{W}smartTagPr", with_tail=False)
    etree.strip_tags(root, f"{W}sdt", f"{W}sdtContent", f"{W}customXml", f"{W}smartTag")
    for table in reversed(list(root.iter(f"{W}tbl"))):  # some programs write these two, and Word forgives them
        if table.getparent().tag == f"{W}p":
            table.getparent().addnext(table)
    for body in root.findall(f"{W}body")[1:]:
        root.find(f"{W}body").extend(body)


def join_drop_caps(root: Element, styles: Styles) -> None:
    """A large first letter is saved as a paragraph of its own, and lowered."""
    for properties in list(root.iter(f"{W}pPr")):
        frame = next(properties.iterchildren(f"{W}framePr"), None)
        frame = styles.inherited(styles.name_in(properties), f"{W}pPr/{W}framePr") if frame is None else frame
        if (
            frame is None
            or frame.get(f"{W}dropCap", "none") == "none"
            or (letter := properties.getparent()).tag != f"{W}p"
        ):
            continue
        for run in letter.iter(f"{W}r"):
            if run.find(f"{W}rPr") is None:
                run.insert(0, etree.Element(f"{W}rPr"))
            etree.SubElement(run.find(f"{W}rPr"), f"{W}position").set(f"{W}val", "0")
        if (rest := next_paragraph(letter)) is not None:
            place = int(rest.find(f"{W}pPr") is not None)
            rest[place:place] = [child for child in letter if child is not properties]
            letter.getparent().remove(letter)


def move_boxes_out_of_sentences(root: Element) -> None:
    """A floating text box may be tied to any place, even inside a number. It then follows its paragraph."""
    floating: dict[Element, dict[Element, None]] = {}
    for box in root.iter(f"{W}txbxContent"):
        run: Element = next(box.iterancestors(f"{W}r"), None)
        is_in_line = run is None or run.find(f"{W}drawing/{{*}}inline") is not None or run.find(f"{W}t") is not None
        if not is_in_line and run.getparent().tag == f"{W}p":
            floating.setdefault(run.getparent(), {})[run] = None
    for paragraph, runs in floating.items():
        has_begun = False
        for child in list(paragraph):
            if child not in runs:
                has_begun = has_begun or not is_empty(child)
            elif has_begun:
                paragraph.append(child)


def sort_notes(notes: Element, document: Element, kind: str) -> None:
    """Word numbers them in the order of the text, and anydoc in the order of their part."""
    places = {reference.get(f"{W}id"): place for place, reference in enumerate(document.iter(f"{W}{kind}Reference"))}
    notes[:] = sorted(notes, key=lambda note: places.get(note.get(f"{W}id"), len(places)))


def unused_margins(document: Element, settings: Element, kind: str) -> list[Element]:
    """References to headers or footers of first or even pages, which Word keeps after they have been switched off."""
    named: dict[str, Element] = {}
    used: set[str] = set()
    by_type: dict[str, str] = {}  # a section has those of the one before, unless it names its own
    for section in document.iter(f"{W}sectPr"):
        if section.getparent().tag == f"{W}sectPrChange":
            continue
        for reference in section.iterfind(f"{W}{kind}Reference"):
            named[key := reference.get(f"{RELATION}id")] = reference
            by_type[reference.get(f"{W}type")] = key
        switches = {"first": section.find(f"{W}titlePg"), "even": settings.find(f"{W}evenAndOddHeaders")}
        used.update(key for pages, key in by_type.items() if pages not in switches or is_on(switches[pages]))
    return [reference for key, reference in named.items() if key not in used]
