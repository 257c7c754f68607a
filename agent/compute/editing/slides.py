"""The text of a deck's slides and notes, and changing it. PowerPoint tracks no changes."""

import copy
import re
from collections.abc import Iterator, Sequence

from lxml import etree

from agent.compute.editing import records
from agent.compute.editing.document import Document, above
from agent.compute.editing.parts import Parts
from agent.compute.editing.records import AddParagraph, AddRow, Atom, DropParagraph, Element, Replace, Step, Words
from agent.compute.editing.runs import Cuts, put_beside, remove, shell_of
from agent.documents.package import name_of
from agent.errors import Refused

_STYLES = {  # the attribute, and its value when the style is on and when it is off
    records.BOLD: ("b", "1", "0"),
    records.ITALIC: ("i", "1", "0"),
    records.STRUCK: ("strike", "sngStrike", "noStrike"),
    records.UP: ("baseline", "30000", "0"),
    records.DOWN: ("baseline", "-25000", "0"),
}


class Deck(Document):
    def __init__(self, parts: Parts, main: str) -> None:
        package, top = parts.package, parts.xml(main)
        if top.find("{*}modifyVerifier") is not None:
            raise Refused("It has a password against changes. Ask for a copy without one.")
        slides = package.related(main, "slide")
        names = dict.fromkeys([*slides, *(note for slide in slides for note in package.related(slide, "notesSlide"))])
        space = (etree.QName(top).namespace or "").replace("presentationml", "drawingml")
        super().__init__(parts, [parts.xml(name) for name in names], f"{{{space}}}")
        self.main = main
        self._links = dict[str, str]()

    def pieces(self, root: Element) -> Iterator[Element]:
        yield from root.iter(f"{self.space}t")

    def probe(self, beside: Element) -> tuple[Element, Element]:
        run = etree.SubElement(beside, f"{self.space}r")
        return run, etree.SubElement(run, f"{self.space}t")

    def takes_paragraphs(self, atom: Atom) -> bool:
        return True

    def _read(self, paragraph: Element) -> Iterator[Atom]:
        for run in paragraph.iterchildren(f"{self.space}r", f"{self.space}fld", f"{self.space}br"):
            if name_of(run) == "br":
                yield Atom(paragraph, 0, run, 0, "\n")
            elif (node := run.find(f"{self.space}t")) is not None:
                is_shifted = any(re.search("[1-9]", style.get("baseline", "")) for style in run.iterfind("{*}rPr"))
                link = run.find("{*}rPr/{*}hlinkClick")
                holder = None if link is None else self._links.setdefault(key := str(link.items()), key)
                for offset, char in enumerate(node.text or ""):
                    yield Atom(paragraph, 0, node, offset, char, False, is_shifted, holder)


def _cut(node: Element, texts: list[str]) -> list[Element]:
    if name_of(node) == "br":
        return [node]
    runs = [node.getparent()]
    if len(texts) > 1 and name_of(runs[0]) == "fld":
        raise Refused(f"“{node.text}” is a field that PowerPoint fills in. Replace all of it, or none.")
    for text in texts[1:]:
        runs[-1].addnext(run := shell_of(runs[0]))
        etree.SubElement(run, node.tag).text = text
        runs.append(run)
    node.text = texts[0]
    return runs


def _join(paragraph: Element) -> None:
    """Runs that are alike become one again."""

    def style(run: Element) -> list[object]:
        return [(one.tag, sorted(one.items())) for top in run.iterfind("{*}rPr") for one in top.iter()]

    for run in paragraph.findall("{*}r"):
        if (before := run.getprevious()) is not None and before.tag == run.tag and style(before) == style(run):
            before.find("{*}t").text = (before.findtext("{*}t") or "") + (run.findtext("{*}t") or "")
            remove(run)


class Changes:
    def __init__(self, deck: Deck) -> None:
        self._deck, self._space = deck, deck.space
        self._last = dict[Element, Element]()  # by a paragraph, a row or a run: the last that was added after it

    def _style(self, like: Element) -> Element:
        """`like` is a run or a paragraph."""
        found = None if like is None else like.find("{*}endParaRPr" if name_of(like) == "p" else "{*}rPr")
        style = etree.Element("rPr") if found is None else copy.deepcopy(found)
        style.tag = f"{self._space}rPr"
        style.attrib.pop("err", None)
        return style

    def _runs(self, added: Sequence[Words], spare: Element, *, keeps_links: bool = False) -> Iterator[Element]:
        for words in added:
            like = spare if words.like is None else words.like.node
            style = self._style(like.getparent() if name_of(like) == "t" else like)
            if records.HIDDEN in words.off:
                self._deck.remarks.append("The shape stays hidden, and so do its new words.")
            for name in filter(_STYLES.__contains__, (*words.off, *words.on)):
                style.set(_STYLES[name][0], _STYLES[name][1 if name in words.on else 2])
            if not keeps_links:
                etree.strip_elements(style, "{*}hlinkClick", "{*}hlinkMouseOver")
            for text in filter(None, re.split("(\n)", words.text)):
                run = etree.Element(self._space + ("br" if text == "\n" else "r"))
                run.append(copy.deepcopy(style))
                if text != "\n":
                    etree.SubElement(run, f"{self._space}t").text = text
                yield run

    def _put(self, beside: Element, new: Element, *, is_after: bool) -> None:
        put_beside(self._last.get(beside, beside) if is_after else beside, new, is_after=is_after)
        if is_after:
            self._last[beside] = new

    def _fill(self, paragraph: Element, runs: Iterator[Element]) -> None:
        for run in [*runs]:
            end = paragraph.find("{*}endParaRPr")
            (paragraph.append if end is None else end.addprevious)(run)

    def paragraph(self, like: Element, added: Sequence[Words]) -> Element:
        paragraph = etree.Element(f"{self._space}p")
        paragraph.extend(map(copy.deepcopy, like.iterchildren("{*}pPr", "{*}endParaRPr")))
        self._fill(paragraph, self._runs(added, like.find("{*}r") if like.find("{*}r") is not None else like))
        return paragraph

    def _row(self, at: Atom) -> Element:
        row = above(at.paragraph, "tr")
        if any(cell.get("rowSpan", "1") != "1" or cell.get("vMerge") in ("1", "true") for cell in row):
            raise Refused("That row has cells that are merged with another's, so only its words can be changed.")
        return row

    def _add_row(self, step: AddRow) -> None:
        new = copy.deepcopy(row := self._row(step.at))
        if any(cell.get("hMerge") in ("1", "true") for cell in row):
            raise Refused("That row has merged cells. Add the new row next to one that has all the columns.")
        etree.strip_elements(new, "{*}extLst")  # with the row's id
        for cell, added in zip(new.iterfind("{*}tc"), step.cells, strict=False):
            first, *others = cell.findall("{*}txBody/{*}p")
            first.getparent().replace(first, self.paragraph(first, added))
            for other in others:
                remove(other)
        self._put(row, new, is_after=step.is_after)

    def _fit(self, row: Element, sign: int) -> None:
        """A table's frame is as high as its rows."""
        if (size := above(row, "graphicFrame").find("{*}xfrm/{*}ext")) is not None and row.get("h", "").isdigit():
            size.set("cy", str(max(int(size.get("cy", 0)) + sign * int(row.get("h")), 0)))

    def _drop(self, paragraph: Element) -> None:
        has_more = any(name_of(child) not in ("pPr", "endParaRPr") for child in paragraph)
        if not has_more and len(paragraph.getparent().findall(paragraph.tag)) > 1:
            remove(paragraph)

    def apply(self, steps: Sequence[Step]) -> None:
        replacing = [step for step in steps if isinstance(step, Replace)]
        cuts = Cuts(replacing, _cut)
        for step in steps:
            at = step.at
            if isinstance(step, Replace) and not at.char:
                self._fill(at.paragraph, self._runs(step.added, at.paragraph))
            elif isinstance(step, Replace):
                for run in self._runs(step.added, at.node, keeps_links=step.is_inside):
                    self._put(cuts.run_of(at), run, is_after=step.is_after)
            elif isinstance(step, AddParagraph):
                new = self.paragraph((step.like or at).paragraph, step.added)
                self._put(at.paragraph, new, is_after=step.is_after)
            elif isinstance(step, AddRow):
                self._add_row(step)
                self._fit(self._row(at), 1)
        for step in replacing:
            for run in cuts.runs_of(step.removed):
                remove(run)
        for paragraph in {step.at.paragraph for step in replacing}:
            _join(paragraph)
        for step in steps:
            if isinstance(step, DropParagraph):
                self._drop(step.at.paragraph)
            elif isinstance(step, records.DropRow):
                if len((row := self._row(step.at)).getparent().findall(row.tag)) == 1:
                    raise Refused("A table cannot lose its last row. Empty its cells instead.")
                self._fit(row, -1)
                remove(row)
