"""Which character of a document each character of its reading is.

Each piece of text gets a numbered tag, and the real reader reads the tagged document. Where a tag comes out is where
its piece is. So nothing here knows in which order a reader gives things, or what it adds to them.
"""

import bisect
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from rapidfuzz.distance import Indel

from agent.compute.editing import markup
from agent.compute.editing.document import Document, above
from agent.compute.editing.records import NOTE, SIGN, Atom, Element
from agent.text import diff

_DIGIT, _BASE = 0xF0000, 0xFF00  # a plane that Unicode keeps for private use
_TAG = re.compile("\ufdee([\U000f0000-\U000ffeff]{0,2})")  # a reader that shortens a text may cut one
_SLOT = re.compile(r"(<br> *|\n[\n >]*)|(\[\^\d+\])|\s")
_END = re.compile(r" \\?\||<br>|\n")
_MOST_WORK = 400_000_000  # characters x characters, in comparing lines that the tags have changed


def _tagged(document: Document, read: Callable[[bytes], str]) -> tuple[str, list[Element]]:
    """The reading with tags, and by their numbers the pieces and empty paragraphs. The document is left as it was."""
    found: list[Element] = []
    texts, added = list[tuple[Element, str]](), list[Element]()
    repeats = [root for roots in document.repeats.values() for root in roots]
    for root in document.roots:
        for piece in [*document.pieces(root), *document.empty_cells(root)]:
            tag = f"\ufdee{chr(_DIGIT + len(found) // _BASE)}{chr(_DIGIT + len(found) % _BASE)}"
            if piece.tag.endswith(("}t", "}delText")):
                if not (words := (text := piece.text or "").lstrip()):
                    continue
                texts.append((piece, text))
                piece.text = "" if root in repeats else text[: -len(words)] + tag + words
            elif root not in repeats:
                whole, holder = document.probe(piece)
                holder.text = tag
                added.append(whole)
            found.append(piece)
    data = document.parts.as_they_stand()
    for piece, text in texts:
        piece.text = text
    for whole in added:
        whole.getparent().remove(whole)
    return read(data), found


def _same_stretches(ours: str, theirs: str) -> Iterator[tuple[int, int, int]]:
    """Where each starts in the one and in the other, and its length."""
    if ours == theirs:
        yield 0, 0, len(ours)
        return
    lines = [[line + "\n" for line in text.split("\n")] for text in (ours, theirs)]
    left, right = ([0, *itertools.accumulate(map(len, side))] for side in lines)
    done = (0, 0)
    for a, b, c, d in diff.changes(*lines):
        yield left[done[0]], right[done[1]], left[a] - left[done[0]]
        blocks = [(a + n, a + n + 1, c + n, c + n + 1) for n in range(b - a)] if b - a == d - c else [(a, b, c, d)]
        for e, f, g, h in blocks:
            one, other = ours[left[e] : left[f]], theirs[right[g] : right[h]]
            if len(one) * len(other) <= _MOST_WORK:
                for block in Indel.opcodes(one, other).as_matching_blocks():
                    yield left[e] + block.a, right[g] + block.b, block.size
        done = (b, d)
    yield left[done[0]], right[done[1]], len(ours) - left[done[0]]


def _starts(tagged: str, reading: str, pieces: Sequence[Element]) -> dict[Element, int]:
    """Where in `reading` each piece starts. A later tag of the same number is in a quotation of it."""
    split, places, at = _TAG.split(tagged), dict[int, int](), 0
    for text, digits in zip(split[::2], split[1::2], strict=False):
        at += len(text)
        if len(digits) == 2:
            places.setdefault((ord(digits[0]) - _DIGIT) * _BASE + ord(digits[1]) - _DIGIT, at)
    stretches = [stretch for stretch in _same_stretches("".join(split[::2]), reading) if stretch[2]]
    firsts, found = [stretch[0] for stretch in stretches], dict[Element, int]()
    for number, at in places.items():
        if (index := bisect.bisect(firsts, at) - 1) >= 0 and number < len(pieces):
            ours, theirs, length = stretches[index]
            if at < ours + length:
                found[pieces[number]] = theirs + at - ours
    return found


class Places:
    def __init__(self, document: Document, reading: str, read: Callable[[bytes], str]) -> None:
        self.document, self.reading = document, reading
        tagged, pieces = _tagged(document, read)
        self._starts = _starts(tagged, reading, pieces)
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
        slots = [*_SLOT.finditer(markup.without_marks(self.reading[start:end]))]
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
