"""A DOCX's clause numbers. Each is put before its paragraph as text, and anydoc is shown no lists.

The numbers are those that the document has once its tracked changes are accepted.
"""

import copy

from lxml import etree

from agent.documents import blocks, marks
from agent.documents.package import Element, attribute
from agent.documents.word import docx_changes
from agent.documents.word.docx_styles import Styles
from agent.documents.word.docx_xml import W, is_empty, is_on, new_run, value, whole_number
from agent.documents.word.lists import LEVELS, Count, Level, List

_MOST_LINKS = 5


def _key(text: str | None) -> str:
    return str(whole_number(text, -1))


def _by_depth(parent: Element, name: str) -> dict[int, Element]:
    return {whole_number(one.get(f"{W}ilvl")): one for one in parent.iterchildren(W + name)}


def _level(level: Element) -> Level:
    form, pattern = level.find(f".//{W}numFmt"), value(level.find(f"{W}lvlText"))
    if (style := attribute(form, "format") or value(form, "decimal")) == "bullet":
        pattern = marks.in_font(attribute(level.find(f"{W}rPr/{W}rFonts"), "ascii"), pattern)
    elif is_on(level.find(f"{W}rPr/{W}vanish")):
        pattern = ""
    start, restart = value(level.find(f"{W}start")), value(level.find(f"{W}lvlRestart"))
    return Level(style, pattern, whole_number(start), whole_number(restart, LEVELS), is_on(level.find(f"{W}isLgl")))


def _plain_run() -> Element:
    run = new_run("")
    run.insert(0, looks := etree.Element(f"{W}rPr"))
    for name in ("b", "i", "strike", "dstrike"):
        etree.SubElement(looks, W + name).set(f"{W}val", "0")
    return run


_PLAIN_RUN = _plain_run()


def _put_label(paragraph: Element, depth: int, label: str) -> None:
    run = copy.copy(_PLAIN_RUN)
    run[-1].text = blocks.item(depth, label)
    place = 0
    for number, child in enumerate(paragraph, 1):  # after any text boxes that come before the paragraph's own words
        if child.tag == f"{W}pPr" or next(child.iter(f"{W}txbxContent"), None) is not None:
            place = number
        elif not is_empty(child):
            break
    paragraph.insert(place, run)


def _is_unseen(paragraph: Element) -> bool:
    """Word neither shows nor counts the number of a section's bare end, or of a cell that is merged away."""
    if not is_empty(paragraph):
        return False
    holder = paragraph.getparent()
    merge = holder.find(f"{W}tcPr/{W}vMerge") if holder.tag == f"{W}tc" else None
    return paragraph.find(f"{W}pPr/{W}sectPr") is not None or (merge is not None and value(merge) != "restart")


class Numbering:
    def __init__(self, root: Element, styles: Styles) -> None:
        self._styles = styles
        self._definitions = {_key(one.get(f"{W}abstractNumId")): one for one in root.iter(f"{W}abstractNum")}
        self._uses = {_key(one.get(f"{W}numId")): one for one in root.iter(f"{W}num")}
        self._homes = {
            value(link): _key(attribute(link.getparent(), "abstractNumId")) for link in root.iter(f"{W}styleLink")
        }
        self._lists: dict[str, List | None] = {"0": None}

    def _definition_of(self, key: str) -> str:
        """One definition may only point to a list style, whose own definition it then shares."""
        found = ""
        for _ in range(_MOST_LINKS):
            if key not in self._uses:
                break
            found = _key(value(self._uses[key].find(f"{W}abstractNumId")))
            if found not in self._definitions or not (
                style := value(self._definitions[found].find(f"{W}numStyleLink"))
            ):
                break
            if style in self._homes:
                return self._homes[style]
            key = _key(value(self._styles.inherited(style, f"{W}pPr/{W}numPr/{W}numId")))
        return found

    def _read_list(self, key: str) -> List | None:
        if (definition := self._definition_of(key)) not in self._definitions:
            return None
        levels = {depth: _level(one) for depth, one in _by_depth(self._definitions[definition], "lvl").items()}
        restarts = set()
        for depth, override in _by_depth(self._uses[key], "lvlOverride").items():
            if (own := override.find(f"{W}lvl")) is not None:
                levels[depth] = _level(own)
            if (start := override.find(f"{W}startOverride")) is not None and depth in levels:
                levels[depth] = levels[depth]._replace(start=whole_number(value(start)))
                restarts.add(depth)
        return List(definition, levels, frozenset(restarts))

    def _place(self, paragraph: Element) -> tuple[str, List, int] | None:
        properties = next(paragraph.iterchildren(f"{W}pPr"), None)
        style, own = self._styles.name_in(properties), {}
        if properties is not None:
            own = {one.tag: one for numbers in properties.iterchildren(f"{W}numPr") for one in numbers}
        if (named := own.get(f"{W}numId", self._styles.inherited(style, f"{W}pPr/{W}numPr/{W}numId"))) is None:
            return None
        if (key := _key(value(named))) not in self._lists:
            self._lists[key] = self._read_list(key)
        if (its_list := self._lists[key]) is None:
            return None
        depth = whole_number(value(own.get(f"{W}ilvl", self._styles.inherited(style, f"{W}pPr/{W}numPr/{W}ilvl"))))
        return (key, its_list, depth) if 0 <= depth < LEVELS else None

    def labels(self, root: Element) -> list[tuple[Element, int, str]]:
        """Each numbered paragraph of one part, with its level and label."""
        if not self._uses:
            return []
        boxed = {paragraph for box in root.iter(f"{W}txbxContent") for paragraph in box.iter(f"{W}p")}
        counts = {is_boxed: Count(is_english=self._styles.is_english) for is_boxed in (False, True)}
        gone, beginnings = docx_changes.once_accepted(root)
        found = []
        for paragraph in root.iter(f"{W}p"):
            if paragraph in gone or (place := self._place(paragraph)) is None or _is_unseen(paragraph):
                continue
            label, first = counts[paragraph in boxed].label(*place), beginnings.get(paragraph, paragraph)
            if label and not (is_empty(first) and (label == "-" or self._is_hidden(paragraph))):
                found.append((first, place[2], label))
        return found

    def _is_hidden(self, paragraph: Element) -> bool:
        own = paragraph.find(f"{W}pPr/{W}rPr/{W}vanish")
        style = self._styles.name_in(paragraph.find(f"{W}pPr"))
        return is_on(self._styles.inherited(style, f"{W}rPr/{W}vanish") if own is None else own)


def put_labels(labels: list[tuple[Element, int, str]]) -> None:
    for label in labels:
        _put_label(*label)
