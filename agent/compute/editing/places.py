"""Which character of a document each character of its reading is."""

import bisect
import itertools
import re
from collections.abc import Sequence

from agent.compute.editing import markup
from agent.compute.editing.document import Document, above
from agent.compute.editing.records import NOTE, SIGN, Atom, Element

_SLOT = re.compile(r"(<br> *|\n[\n >]*)|(\[\^\d+\])|\s")
_END = re.compile(r" \\?\||<br>|\n")


class Places:
    def __init__(self, document: Document, reading: str, starts: dict[Element, int]) -> None:
        """`starts` is from `tags`."""
        self.document, self.reading = document, reading
        self._starts = starts
        self._pieces = sorted(self._starts, key=self._starts.__getitem__)
        self._positions = [self._starts[piece] for piece in self._pieces]
        self._placed: set[Element] = set()
        self._atoms: dict[int, list[Atom]] = {}  # several spaces may show as one. A long form has [] after its start
        self._empty: dict[int, Atom] = {}

    def _load(self, start: int, end: int) -> None:
        first, last = bisect.bisect(self._positions, start) - 1, bisect.bisect(self._positions, end)
        for piece in self._pieces[max(first, 0) : last + 1]:
            paragraph = piece if piece.tag.endswith("}p") else above(piece, "p")
            if paragraph is not None and paragraph not in self._placed:
                self._placed.add(paragraph)
                self._place(paragraph)

    def between(self, start: int, end: int) -> list[list[Atom] | None]:
        """For each character. None is for one that the reader has added."""
        self._load(start, end)
        return [self._atoms.get(at) for at in range(start, end)]

    def empty_cell(self, start: int, end: int) -> Atom | None:
        self._load(start, end)
        return next((self._empty[at] for at in range(start, end + 1) if at in self._empty), None)

    def _place(self, paragraph: Element) -> None:
        atoms = self.document.atoms(paragraph)
        if (at := self._starts.get(paragraph)) is not None and self.reading[at - 2 : at + 2] == "|  |":
            self._empty[at] = atoms[-1]
        gap, end = list[Atom](), None
        for node, group in itertools.groupby(atoms, lambda atom: atom.node):
            own = [*group]
            solid = [n for n, atom in enumerate(own) if not atom.char.isspace()]
            if node is paragraph or node not in self._starts or not solid:
                gap += own
                continue
            start = self._starts[node]
            if end is None:
                line = self.reading.rfind("\n", 0, start) + 1
                opener = markup.last_opening(self.reading[max(line, start - 200) : start])
                end = start if opener is None else start - opener
            self._fill([*gap, *own[: solid[0]]], end, start)
            end, gap = self._walk(own[solid[0] : solid[-1] + 1], start), own[solid[-1] + 1 :]
        if end is not None and gap:
            following = bisect.bisect_left(self._positions, end)
            stop = self._positions[following] if following < len(self._positions) else len(self.reading)
            cut = _END.search(self.reading, end, stop + 2)
            self._fill(gap, end, min(cut.start(), stop) if cut else stop)

    def _walk(self, atoms: Sequence[Atom], at: int) -> int:
        """Through a piece, which starts and ends with no space. Returns where it ends, or stops being as it shows."""
        reading, last = self.reading, at
        for atom in atoms:
            shown = reading[at : at + 1]
            if atom.char == "|" and reading.startswith("\\", at):
                at = reading.find("|", at)
            elif atom.char.isspace() and reading.startswith("<br>", at):
                continue
            elif not atom.char.isspace() and (gap := _SLOT.match(reading, at)) and gap[1]:
                at = gap.end()
            if atom.char.isspace() and not shown.isspace():
                self._atoms.get(last, []).append(atom)
            elif (
                atom.char == reading[at : at + 1]
                or atom.char.isspace()
                or (atom.char == SIGN and shown not in ("[", ""))
            ):
                self._atoms[at], last, at = [atom], at, at + 1
            elif atom.char.isprintable():
                break
        return at

    def _fill(self, atoms: Sequence[Atom], start: int, end: int) -> None:
        """The spaces, breaks and references between two pieces."""
        if not atoms:
            return
        shown = markup.without_marks(between := self.reading[start:end])
        if between.startswith(" [") and " " not in shown:  # the space before a comment is the document's own too
            shown = " " + shown[1:]
        slots = [*_SLOT.finditer(shown)]
        last: list[Atom] = []
        for atom in atoms:
            fits = None
            if atom.char == NOTE:
                fits = next((n for n, slot in enumerate(slots) if slot[2]), None)
            elif atom.char == "\n":
                fits = next((n for n, slot in enumerate(slots) if slot[1]), None)
            if fits is None and atom.char.isspace() and slots and not (slots[0][1] or slots[0][2]):
                fits = 0
            if fits is not None:
                first, stop = (start + edge for edge in slots[fits].span())
                self._atoms |= {at: [] for at in range(first, stop)}
                last = self._atoms[first] = [atom]
                del slots[: fits + 1]
            elif last and atom.char.isspace() and last[0].char.isspace() and last[0].is_deleted == atom.is_deleted:
                last.append(atom)
