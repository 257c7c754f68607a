"""Word's XML for new runs and paragraphs, and for marking a change as somebody's."""

import copy
import itertools
import re
from collections.abc import Iterator, Sequence

from lxml import etree

from agent.compute.blocks import Span
from agent.compute.editing import records
from agent.compute.editing.records import Asked, Element, Words
from agent.compute.editing.runs import SPACE, put_beside, remove, shell_of
from agent.compute.editing.word.text import WordText
from agent.compute.export import direction
from agent.documents.package import attribute, name_of

CHANGES = ("ins", "del", "moveFrom", "moveTo")
_HISTORY = (*CHANGES, "rPrChange", "pPrChange", "numberingChange", "trPrChange", "tcPrChange", "cellIns", "cellDel")
_STYLES = {  # the property, and its value when the style is on and when it is off
    records.BOLD: ("b", "1", "0"),
    records.ITALIC: ("i", "1", "0"),
    records.STRUCK: ("strike", "1", "0"),
    records.HIDDEN: ("vanish", "1", "0"),
    records.UP: ("vertAlign", "superscript", "baseline"),
    records.DOWN: ("vertAlign", "subscript", "baseline"),
}
_ORDER = (  # of a run's properties, as the schema fixes it, up to the last that is set here
    *("rStyle", "rFonts", "b", "bCs", "i", "iCs", "caps", "smallCaps", "strike", "dstrike", "outline", "shadow"),
    *("emboss", "imprint", "noProof", "snapToGrid", "vanish", "webHidden", "color", "spacing", "w", "kern"),
    *("position", "sz", "szCs", "highlight", "u", "effect", "bdr", "shd", "fitText", "vertAlign", "rtl"),
)
_OFF = ("0", "false", "off")
_SIGN_FONT = re.compile("symbol|wingdings.*|webdings", re.IGNORECASE)


class Marker:
    def __init__(self, text: WordText, asked: Asked) -> None:
        self.space, self._asked = text.space, asked
        self.is_tracked = asked.tracked is not False
        comments = map(text.parts.xml, text.parts.package.related(text.main, "comments"))
        spaces = {"w": self.space[1:-1]}
        taken = (key for root in (*text.roots, *comments) for key in root.xpath("//@w:id", namespaces=spaces))
        used = {int(key) for key in taken if key.isdecimal()}
        self._ids = (str(number) for number in itertools.count(1) if number not in used)

    def element(self, name: str, **attributes: str) -> Element:
        return etree.Element(self.space + name, {self.space + key: value for key, value in attributes.items()})

    def signed(self, name: str) -> Element:
        return self.element(name, id=next(self._ids), author=self._asked.author, date=self._asked.date)

    def is_ours(self, change: Element) -> bool:
        """Like Word, it takes back the asker's own insertion instead of marking it as deleted."""
        return name_of(change) in ("ins", "pPrChange") and attribute(change, "author") == self._asked.author

    def renumbered(self, copied: Element) -> Element:
        for change in copied.iter(*(self.space + name for name in _HISTORY)):
            change.set(f"{self.space}id", next(self._ids))
        return copied

    def fresh(self, properties: Element) -> Element:
        """A copy without anybody's changes."""
        properties = copy.deepcopy(properties)
        etree.strip_elements(properties, *(self.space + name for name in (*_HISTORY, "sectPr")))
        return properties

    def cut(self, node: Element, texts: list[str]) -> list[Element]:
        run = node.getparent()
        if later := [*node.itersiblings()]:
            run.addnext(rest := self.renumbered(shell_of(run)))
            rest.extend(later)
        if any(name_of(one) != "rPr" for one in node.itersiblings(preceding=True)):
            run.addnext(run := self.renumbered(shell_of(run)))
            run.append(node)
        if len(texts) < 2:
            return [run]
        runs = [run, *(self.renumbered(shell_of(run)) for _ in texts[1:])]
        is_trimmed = next(iter(node.xpath("ancestor-or-self::*[@xml:space][1]/@xml:space")), "") != "preserve"
        lead = texts[0][: len(texts[0]) - len(texts[0].lstrip(" "))] if is_trimmed else ""
        trail = texts[-1][len(texts[-1].rstrip(" ")) :] if is_trimmed else ""
        texts = [texts[0].removeprefix(lead), *texts[1:-1], texts[-1].removesuffix(trail)]
        for before, new, text in zip(runs, runs[1:], texts[1:], strict=False):
            before.addnext(new)
            etree.SubElement(new, node.tag, {SPACE: "preserve"}).text = text
        node.text = texts[0]
        node.set(SPACE, "preserve")
        if lead:  # Word ignores the spaces at the ends of such a text, and must go on doing so
            node.addprevious(ignored := etree.Element(node.tag))
            ignored.text = lead
        if trail:
            etree.SubElement(runs[-1], node.tag).text = trail
        return runs

    def out_of_change(self, element: Element, *, is_after: bool) -> Element:
        """Cuts the change that `element` is in, and returns the half with it. What goes beside that is in neither."""
        change = element.getparent()
        if others := [*element.itersiblings(preceding=not is_after)]:
            rest = self.renumbered(change.makeelement(change.tag, change.attrib))
            rest.extend(others if is_after else others[::-1])
            put_beside(change, rest, is_after=is_after)
        return change

    def _set(self, style: Element, name: str, value: str = "") -> None:
        etree.strip_elements(style, self.space + name)
        earlier = _ORDER[: _ORDER.index(name)]
        place = max((n + 1 for n, one in enumerate(style) if name_of(one) in earlier), default=0)
        style.insert(place, self.element(name, val=value) if value else self.element(name))

    def _style(self, words: Words, spare: Element, *, is_inside: bool) -> Element:
        like = spare if words.like is None else words.like.node
        found = like.find("{*}pPr/{*}rPr") if name_of(like) == "p" else like.getparent().find("{*}rPr")
        style = self.element("rPr") if found is None else self.fresh(found)
        for one in [*style]:
            named = attribute(one, "val") if name_of(one) == "rStyle" else ""
            is_of_signs = name_of(one) == "rFonts" and _SIGN_FONT.fullmatch(attribute(one, "ascii"))
            if is_of_signs or named == "PlaceholderText" or (named == "Hyperlink" and not is_inside):
                remove(one)
        for name in (*words.off, *words.on):
            self._set(style, _STYLES[name][0], _STYLES[name][1 if name in words.on else 2])
        return style

    def runs(self, added: Sequence[Words], spare: Element, *, is_inside: bool = False) -> Iterator[Element]:
        """`spare` is a paragraph, whose end gives the format of words that are like no others."""
        for words in added:
            style = self._style(words, spare, is_inside=is_inside)
            was_from_right = style.find("{*}rtl") is not None and attribute(style.find("{*}rtl"), "val") not in _OFF
            for span, is_from_right in direction.runs([Span(words.text)], was_from_right):
                own = copy.deepcopy(style)
                if was_from_right and not is_from_right:
                    etree.strip_elements(own, "{*}rtl")
                if is_from_right:  # such letters have properties of their own
                    self._set(own, "rtl")
                    for name in ("b", "i"):
                        if (plain := own.find(self.space + name)) is not None and (
                            words.on or words.off or not was_from_right
                        ):
                            self._set(own, f"{name}Cs", attribute(plain, "val"))
                yield self._run(span.text, own)

    def _run(self, words: str, style: Element) -> Element:
        run = self.element("r")
        run.extend([style] if len(style) else [])
        for text in filter(None, re.split("([\t\n])", words)):
            if text in "\t\n":
                run.append(self.element("tab" if text == "\t" else "br"))
            else:
                etree.SubElement(run, f"{self.space}t", {SPACE: "preserve"}).text = text
        return run

    def inserted(self, runs: Iterator[Element]) -> list[Element]:
        if not (found := [*runs]) or not self.is_tracked:
            return found
        (change := self.signed("ins")).extend(found)
        return [change]

    def paragraph(self, like: Element, added: Sequence[Words]) -> Element:
        paragraph = self.element("p")
        if like is not None:
            paragraph.extend(map(self.fresh, like.iterfind("{*}pPr")))
        paragraph.extend(self.inserted(self.runs(added, paragraph)))
        return paragraph

    def properties(self, paragraph: Element) -> Element:
        if paragraph.find("{*}pPr") is None:
            paragraph.insert(0, self.element("pPr"))
        return paragraph.find("{*}pPr")

    def mark_end(self, paragraph: Element, change: str) -> None:
        """A paragraph's end is a character, which can be inserted and deleted."""
        properties = self.properties(paragraph)
        if (style := properties.find("{*}rPr")) is None:
            later = next(properties.iterchildren("{*}sectPr", "{*}pPrChange"), None)
            (properties.append if later is None else later.addprevious)(style := self.element("rPr"))
        if style.find(self.space + change) is None:
            style.insert(len(style.findall("{*}ins")), self.signed(change))

    def mark_row(self, row: Element, change: str) -> None:
        if (properties := row.find("{*}trPr")) is None:
            row.insert(len(row.findall("{*}tblPrEx")), properties := self.element("trPr"))
        if properties.find(self.space + change) is None:
            properties.insert(len(properties) - len(properties.findall("{*}trPrChange")), self.signed(change))
