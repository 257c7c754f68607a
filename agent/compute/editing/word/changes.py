"""Carries steps out in a Word document, as tracked changes or outright. Other people's changes stay theirs."""

from collections.abc import Callable, Sequence

from lxml import etree

from agent.compute.editing.document import above
from agent.compute.editing.records import AddParagraph, AddRow, Atom, DropParagraph, DropRow, Element, Replace, Step
from agent.compute.editing.runs import SPACE, Cuts, put_beside, remove
from agent.compute.editing.word import guards
from agent.compute.editing.word.marking import CHANGES, Marker
from agent.compute.editing.word.paragraphs import Paragraphs, beyond, is_deleted
from agent.compute.editing.word.text import Field, WordText
from agent.documents.package import attribute, name_of
from agent.errors import Refused

_HOLDERS = ("hyperlink", "fldSimple", "sdtContent", "smartTag", "customXml")
_WHEN_DELETED = {"t": "delText", "instrText": "delInstrText"}


class Changes:
    def __init__(self, text: WordText, marker: Marker) -> None:
        self._text, self._marker = text, marker
        self._last = dict[Element, Element]()  # by a row or a run: the last that was added after it
        self._paragraphs = Paragraphs(marker, text.remarks)
        self._going: list[Field] = []
        self._deletions = set[Element]()  # those that this edit has made

    def _place(self, step: Replace, run: Element) -> Element:
        """What the new text goes beside."""
        element, is_after = run, step.is_after
        for field in reversed(self._text.fields_of(step.at.node)):
            shown = [node for node in field.shown if name_of(node) in ("t", "delText", "tab", "sym")]
            is_at_its_edge = step.at.node is shown[-1 if is_after else 0] if shown else False
            edge = field.frame[-1 if is_after else 0]
            if (field in self._going or (is_at_its_edge and not step.is_inside)) and above(edge, "p") is above(
                run, "p"
            ):
                element = edge if name_of(edge) == "fldSimple" else self._marker.cut(edge, [])[0]
        while name_of(parent := element.getparent()) != "p":
            if name_of(parent) in CHANGES:
                element = self._marker.out_of_change(element, is_after=is_after)
            elif name_of(parent) in _HOLDERS and not step.is_inside and beyond(element, is_after=is_after) is None:
                element = parent.getparent() if name_of(parent) == "sdtContent" else parent
            else:
                break
        while is_after and (following := element.getnext()) is not None and name_of(following) == "del":
            if following.find(".//{*}fldChar") is not None:
                break
            element = following  # an insertion follows the deletion beside it
        return element

    def _insert(self, step: Replace, cuts: Cuts) -> list[Element]:
        runs = [*self._marker.runs(step.added, step.at.paragraph, is_inside=step.is_inside)]
        new = self._marker.inserted(iter(runs))
        if not step.at.char:
            next(step.at.paragraph.iterfind("{*}sdt/{*}sdtContent"), step.at.paragraph).extend(new)
        elif new:
            run = cuts.run_of(step.at)
            beside = self._last[run] if step.is_after and run in self._last else self._place(step, run)
            for element in reversed(new) if step.is_after else new:
                put_beside(beside, element, is_after=step.is_after)
            if step.is_after:
                self._last[run] = new[-1]
        return runs

    def _delete(self, run: Element) -> None:
        if (parent := run.getparent()) is None or is_deleted(run):
            return
        for reference in run.iterchildren("{*}footnoteReference", "{*}endnoteReference"):
            self._delete_note(reference)
        if not self._marker.is_tracked or self._marker.is_ours(parent):
            remove(run)
            while name_of(parent) in (*CHANGES, "hyperlink") and not len(parent):
                parent, emptied = parent.getparent(), parent
                remove(emptied)
            return
        if (change := run.getprevious()) not in self._deletions:
            run.addprevious(change := self._marker.signed("del"))
            self._deletions.add(change)
        change.append(run)
        for node in run:
            if name_of(node) in _WHEN_DELETED:
                node.tag = self._text.space + _WHEN_DELETED[name_of(node)]

    def _delete_all(self, top: Element) -> None:
        """Its comments stay."""
        if next(top.iter("{*}oMath"), None) is not None:
            raise Refused("That would delete an equation, which cannot be done here. Change the words around it.")
        for run in [*top.iter(f"{self._text.space}r")]:
            if run.find("{*}commentReference") is None:
                self._delete(run)
        for paragraph in top.iter(f"{self._text.space}p"):
            self._marker.mark_end(paragraph, "del")

    def _delete_note(self, reference: Element) -> None:
        name = name_of(reference).removesuffix("Reference")
        for note in [one for root in self._text.roots for one in root.iterchildren(self._text.space + name)]:
            if attribute(note, "id") == attribute(reference, "id"):
                self._text.parts.change(note)
                is_kept = self._marker.is_tracked and not self._marker.is_ours(reference.getparent().getparent())
                (self._delete_all if is_kept else remove)(note)

    def _unfold(self, simple: Element) -> list[Element]:
        """A field in one element cannot be marked as deleted, so it is spelled out in runs, as Word does."""
        code = self._marker.element("instrText")
        code.text = attribute(simple, "instr")
        code.set(SPACE, "preserve")
        begin, separate, end = (self._marker.element("fldChar", fldCharType=n) for n in ("begin", "separate", "end"))
        for node in (begin, code, separate, end):
            self._marker.element("r").append(node)
        for element in (*(node.getparent() for node in (begin, code, separate)), *simple, end.getparent()):
            simple.addprevious(element)
        remove(simple)
        return [begin, code, separate, end]

    def _frame(self, field: Field) -> list[Element]:
        """The runs that make it a field."""
        nodes = self._unfold(field.frame[0]) if name_of(field.frame[0]) == "fldSimple" else field.frame
        return [self._marker.cut(node, [])[0] for node in nodes]

    def _row(self, at: Atom) -> Element:
        row = [*at.paragraph.iterancestors("{*}tr")]
        if len(row) != 1 or row[0].find("{*}tc/{*}tcPr/{*}vMerge") is not None or row[0].find(".//{*}tbl") is not None:
            raise Refused("That row has a table in it, or cells merged with another's, so only its words can change.")
        return row[0]

    def _add_row(self, step: AddRow) -> Element:
        marker, row = self._marker, self._row(step.at)
        new = marker.element("tr")
        new.extend(map(marker.fresh, row.iterchildren("{*}tblPrEx", "{*}trPr")))
        etree.strip_elements(new, "{*}tblHeader")
        if len(cells := [*row.iter("{*}tc")]) != len(step.cells):
            raise Refused("That row has merged cells. Add the new row next to one that has all the columns.")
        for old, added in zip(cells, step.cells, strict=True):
            new.append(cell := marker.element("tc"))
            cell.extend(map(marker.fresh, old.iterfind("{*}tcPr")))
            cell.append(paragraph := marker.paragraph(old.find(".//{*}p"), added))
            if marker.is_tracked:
                marker.mark_end(paragraph, "ins")
        if marker.is_tracked:
            marker.mark_row(new, "ins")
        put_beside(self._last.get(row, row) if step.is_after else row, new, is_after=step.is_after)
        if step.is_after:
            self._last[row] = new
        return new

    def _drop_row(self, row: Element) -> None:
        if self._marker.is_tracked and not any(map(self._marker.is_ours, row.iterfind("{*}trPr/{*}ins"))):
            self._delete_all(row)
            self._marker.mark_row(row, "del")
            return
        for reference in [*row.iter("{*}footnoteReference", "{*}endnoteReference")]:
            self._delete_note(reference)
        table = above(row, "tbl")
        remove(row)
        if table.find(".//{*}tr") is None:
            remove(table)

    def apply(self, steps: Sequence[Step], comment: Callable[[list[list[Element]]], None]) -> None:
        """Everything is added before anything is removed, since new text takes its place and format from the old.

        In between, `comment` is given the runs that each step removes and adds.
        """
        guards.open_controls(self._text, steps, is_tracked=self._marker.is_tracked)
        self._going = guards.fields_that_go(self._text, steps)
        cuts = Cuts([step for step in steps if isinstance(step, Replace)], self._marker.cut)
        gone, touched = list[Element](), list[list[Element]]()
        for step in steps:
            runs: list[Element] = []
            if isinstance(step, Replace):
                gone += (removed := cuts.runs_of(step.removed))
                runs = [*removed, *self._insert(step, cuts)]
            elif isinstance(step, AddParagraph):
                runs = self._paragraphs.add(step).findall(".//{*}r")
            elif isinstance(step, AddRow | DropRow):
                runs = (self._add_row(step) if isinstance(step, AddRow) else self._row(step.at)).findall(".//{*}r")
            touched.append(runs)
        gone += [run for field in self._going for run in self._frame(field)]
        comment(touched)
        for run in gone:
            self._delete(run)
        for step in steps:
            if isinstance(step, DropParagraph):
                self._paragraphs.drop(step.at.paragraph)
            elif isinstance(step, DropRow):
                self._drop_row(self._row(step.at))
