"""From the lines that are to change to steps: which paragraphs and rows are reworded, which go, and which are new."""

import itertools
import re
from collections.abc import Iterator, Sequence

from agent.compute.editing import finding, lines, markup, wording
from agent.compute.editing.document import above
from agent.compute.editing.finding import Match
from agent.compute.editing.lines import TYPED_LABEL, Line
from agent.compute.editing.new_markup import kinds_after, not_words
from agent.compute.editing.places import Places
from agent.compute.editing.records import AddParagraph, AddRow, Atom, DropParagraph, DropRow, Replace, Step, Words
from agent.errors import Refused
from agent.text.lines import shortened

_LOOKED_AT = 30_000  # characters on each side of a new paragraph, for one of its kind
_UNSEEN = re.compile("[\\s\u00ad\u200b-\u200f\ufeff]")
_NOTES = "Notes: "


def _units(text: str, *, is_in_a_cell: bool = False) -> list[markup.Unit]:
    return markup.units_of(text, kinds_after("", [], text, is_in_a_cell=is_in_a_cell))


def words_of(text: str, near: Sequence[markup.Unit] = (), *, is_in_a_cell: bool = False) -> tuple[Words, ...]:
    """A whole new line, in the format of the first of `near` that fits."""
    return wording.written(_units(text, is_in_a_cell=is_in_a_cell), wording.plain_first(near))


def _typed_shape(text: str) -> str:
    return lines.shape_of(found[0]) if (found := TYPED_LABEL.match(text)) else ""


def _indented_like(others: Sequence[Line], new: str) -> str:
    """Models miscount spaces, so an item that is one space off a list's indent is of that list."""
    text = new.lstrip(" ")
    own = len(new) - len(text)
    indents = {line: len(line.label) - len(line.label.lstrip(" ")) for line in others if line.label.strip()}
    fitting = [n for line, n in indents.items() if abs(n - own) < 2 and line.label_in(" " * n + text) is not None]
    return " " * min(fitting, key=lambda n: (n != own, -n), default=own) + text


def _has_a_tab_after_its_number(line: Line) -> bool:
    """The reading shows it as a space."""
    number = TYPED_LABEL.match("".join(atom.char for atom in line.atoms if not atom.is_deleted))
    return bool(number and number[0].endswith("\t"))


def _not_text(line: Line) -> Refused:
    return Refused(
        f"“{shortened(line.text)}” cannot be changed: it is the reading's own mark, or belongs to a comment, a chart, "
        "a diagram, an equation or a layout. Only the document's own text can be."
    )


class _Planner:
    def __init__(self, places: Places, matches: Sequence[Match]) -> None:
        self._places, self._document = places, places.document
        self._matches = matches
        self._relabelled: list[Line] = []

    def plan(self) -> list[Step]:
        steps, matches = list[Step](), [*self._matches]
        for start, end, new in finding.passages(self._places.reading, matches):
            self._matches = [*itertools.takewhile(lambda match: match.start <= end, matches)]  # noqa: B023
            del matches[: len(self._matches)]
            steps += self._block(Line(self._places, start, end), new, "\n")
            self._refuse_a_cut_mark(start, end)
        if self._relabelled and not any(isinstance(step, AddParagraph | DropParagraph) for step in steps):
            raise self._automatic(self._relabelled[0])
        return steps

    def _refuse_a_cut_mark(self, start: int, end: int) -> None:
        """old_string may start or end inside a mark, if new_string repeats that part. The rest would become text."""
        reading = self._places.reading
        for a, b in markup.worded_marks(reading[start:end], self._places.between(start, end)):
            a, b = start + a, start + b
            for match in (match for match in self._matches if a < match.start < b or a < match.end < b):
                head, tail = reading[a : match.start], reading[match.end : b]
                whole, mark = head + match.new + tail, reading[a:b]
                if (head and not whole.startswith(mark)) or (tail and not whole.endswith(mark)):
                    raise not_words(mark)

    def _automatic(self, line: Line) -> Refused:
        return Refused(
            f"“{line.label}” before “{shortened(line.text[len(line.label) :], 40)}” is not typed text, but comes from "
            "the paragraph's numbering or style. Keep it as it is. Numbers follow by themselves."
        )

    def _block(self, block: Line, text: str, divider: str) -> Iterator[Step]:
        old, pieces = block.split(divider), text.split(divider)
        numbers = [number for number, piece in enumerate(pieces) if piece.strip()]
        new = [pieces[number] for number in numbers]
        if divider != "\n":  # a cell keeps one paragraph
            old, new, numbers = old or [block], new or [old[0].label if old else ""], numbers or [0]
        pairs = [*lines.paired(old, new)]
        for place, (i, j) in enumerate(pairs):
            if i is not None:
                yield from (
                    self._drop(old[i]) if j is None else self._reword(old[i], new[j], is_in_a_cell=divider != "\n")
                )
            elif j is not None:
                before = next((old[n] for n, _ in reversed(pairs[:place]) if n is not None), None)
                after = next((old[n] for n, _ in pairs[place:] if n is not None), None)
                is_close = divider == "\n" and j > 0 and numbers[j] == numbers[j - 1] + 1
                yield self._add(new[j], before, after, is_close=is_close)

    def _reword(self, line: Line, new: str, *, is_in_a_cell: bool) -> Iterator[Step]:
        if line.text == new:
            return
        if not line.atoms:
            raise _not_text(line)
        if line.is_a_row:
            yield from self._reword_row(line, new)
            return
        label = line.label_in(new)
        if label is None or (label != line.label and not line.label):
            raise self._automatic(line)
        if not line.label and re.match("#+ ", new) and not line.text.startswith("#"):
            raise Refused("A paragraph's style cannot be changed. Delete the paragraph, and add a heading apart.")
        if label != line.label:
            self._relabelled.append(line)
        units = line.units_after(new[len(label) :])
        if not any(unit.text.strip() for unit in units) and not is_in_a_cell:
            yield from self._drop(line)
            return
        start = line.start + len(line.label)
        named = [(match.start - start, match.end - start) for match in self._matches]
        yield from wording.steps(line.units, units, named, line.atoms[-1])

    def _cells(self, row: Line, new: str) -> list[tuple[Line, str]]:
        old, texts = row.cells(), [new[a:b] for a, b in lines.cells_in(new)]
        if not lines.is_a_row(new) or len(old) != len(texts):
            raise Refused(
                f"That row must keep its {len(old)} cells, each between two |. Columns cannot be added or removed. "
                "In a cell, write \\| for a bar and <br> for a new line."
            )
        return [*zip(old, texts, strict=True)]

    def _reword_row(self, row: Line, new: str) -> Iterator[Step]:
        for cell, text in self._cells(row, new):
            if cell.text != text and not (cell.text.startswith("[merged") and text.startswith("[merged")):
                yield from self._block(cell, text if cell.text else text.lstrip(" "), "<br>")

    def _drop(self, line: Line) -> Iterator[Step]:
        if not line.atoms:
            raise _not_text(line)
        if line.is_a_row:
            yield DropRow(line.atoms[0])
            return
        gone = wording.removed_by([unit for unit in line.units if unit.atoms or not unit.text.isspace()])
        for paragraph, own in itertools.groupby(gone, lambda atom: atom.paragraph):
            atoms, numbers = self._document.atoms(paragraph), {atom.number for atom in own}
            live = [atom for atom in atoms if not atom.is_deleted]
            if all(atom.number in numbers or _UNSEEN.match(atom.char) for atom in live):
                yield Replace(live[-1], tuple(live))
                yield DropParagraph(live[-1])
                continue
            breaks = [atom.number for atom in live if atom.char == "\n"]  # one of them goes with the line
            later, earlier = [n for n in breaks if n > max(numbers)], [n for n in breaks if n < min(numbers)]
            numbers.update(later[:1] or earlier[-1:])
            yield Replace(atoms[max(numbers)], tuple(atoms[number] for number in sorted(numbers)))

    def _around(self, line: Line) -> list[Line]:
        """Nearest first."""
        reading = self._places.reading
        start = reading.rfind("\n", 0, max(line.start - _LOOKED_AT, 0)) + 1
        end = found if (found := reading.find("\n", line.end + _LOOKED_AT)) >= 0 else len(reading)
        before, after = Line(self._places, start, line.start), Line(self._places, line.end, end)
        turns = itertools.zip_longest(after.split("\n"), before.split("\n")[::-1])
        return [line, *(one for pair in turns for one in pair if one)]

    def _model(self, new: str, beside: Line) -> tuple[Line | None, str]:
        """The nearest paragraph of the kind that a new line is, and the line's words."""
        home = beside.atoms[0].paragraph
        holder = above(home, "tc", "txbxContent", "txBody")
        others = self._around(beside)[:120] if holder is None or not holder.tag.endswith("}tc") else [beside]
        akin = [
            line
            for line in others
            if line.atoms
            and not line.is_a_row
            and above(line.atoms[0].paragraph, "tc", "txbxContent", "txBody") is holder
            and self._document.takes_paragraphs(line.atoms[0])
        ]
        shape, new = _typed_shape(new), _indented_like(akin, new)
        labelled = [line for line in akin if line.label and line.label_in(new) is not None]
        labelled = [line for line in labelled if not new[len(line.label_in(new) or "") :].startswith(" ")]
        plain = [line for line in akin if line.label in ("", _NOTES) and _typed_shape(line.text) == shape]
        fitting = [line for line in akin if line in labelled or (line in plain and (shape or not labelled))]
        if not fitting and (level := re.match("#+ ", new)):  # its number, if it has one, comes by itself
            if heading := next((line for line in akin if line.label.startswith(level[0])), None):
                return heading, new[level.end() :]
            raise Refused(
                "No heading of that level is near, to take the style from. Add it as a paragraph in **bold**."
            )
        fitting = fitting or [line for line in akin if not line.label]

        def words(line: Line) -> str:
            return new[len(line.label_in(new) or "") :].lstrip(" ")

        def looks(units: Sequence[markup.Unit]) -> list[frozenset[str]]:
            return [unit.styles for unit in (*units[:1], *units[-1:])]

        alike = (line for line in fitting[:12] if looks(line.units) == looks(_units(words(line))))
        model = next(alike, fitting[0] if fitting else None)
        return model, words(model) if model else new.lstrip(" ")

    def _add(self, new: str, before: Line | None, after: Line | None, *, is_close: bool) -> Step:
        sides = [line for line in (before, after) if line and line.atoms]
        if lines.is_a_row(new):
            return self._add_row(new, [line for line in sides if line.is_a_row], before)
        if len(sides) == 1 and sides[0].is_a_row:  # the paragraph goes beside the one that the table adjoins
            around = self._around(sides[0])[1:3]
            sides = [line for line in around if line.atoms and (line.start > sides[0].start) == (sides[0] is before)]
            before = next((line for line in sides if after and line.start < after.start), None)
        sides = [line for line in sides if not line.is_a_row and self._document.takes_paragraphs(line.atoms[0])]
        if not sides or (new.startswith(_NOTES) and not any(self._document.is_a_note(s.atoms[0]) for s in sides)):
            raise Refused(
                f"A paragraph “{shortened(new, 40)}” cannot be added there. One can go next to a paragraph of the "
                "body, of a cell, of a slide or of notes that exist: have that paragraph in old_string."
            )
        edges = [line.atoms[-1] if line is before else line.atoms[0] for line in sides]
        shapes = [above(edge.paragraph, "txBody") for edge in edges]
        if len(shapes) == 2 and None not in shapes and len(shapes[0]) < len(shapes[1]):
            del sides[0], edges[0]  # a slide's title is followed by its list
        beside, at, is_after = sides[0], edges[0], sides[0] is before
        is_in_a_cell = above(at.paragraph, "tc") is not None
        if self._is_a_line_of(at, is_after=is_after, is_close=is_close):
            words = words_of(new.strip(" "), beside.units, is_in_a_cell=is_in_a_cell)
            stop = Words("\n", words[0].like if words else at)
            return Replace(at, (), (stop, *words) if is_after else (*words, stop), is_after)
        model, text = self._model(new, beside)
        if model and _has_a_tab_after_its_number(model) and (number := TYPED_LABEL.match(text)):
            text = f"{number[0][:-1]}\t{text[number.end() :]}"
        if (typed := TYPED_LABEL.match(text)) and not (model and _typed_shape(model.text)):
            self._document.remarks.append(
                f"“{typed[0].strip()}” is typed text in a new paragraph, as no list nearby is marked in that way."
            )
        words = words_of(text, _commonest_first(model.units) if model else [], is_in_a_cell=is_in_a_cell)
        return AddParagraph(at, is_after, model.atoms[0] if model else None, words)

    def _is_a_line_of(self, at: Atom, *, is_after: bool, is_close: bool) -> bool:
        """Whether a new line beside this one belongs in the same paragraph, as in an address."""
        live = [atom for atom in self._document.atoms(at.paragraph) if not atom.is_deleted]
        beyond = "".join(
            atom.char for atom in live if (atom.number > at.number if is_after else atom.number < at.number)
        )
        if beyond.strip():
            return bool(re.match(r"\s*\n", beyond if is_after else beyond[::-1]))
        return is_close and "\n" in "".join(atom.char for atom in live).strip()

    def _add_row(self, new: str, rows: Sequence[Line], before: Line | None) -> AddRow:
        if not rows:
            raise Refused("A row can only be added next to a row of a table: have that row in old_string.")
        cells = [
            words_of(text.replace("<br>", "\n"), _commonest_first(cell.units), is_in_a_cell=True)
            for cell, text in self._cells(rows[0], new)
        ]
        return AddRow(rows[0].atoms[0], rows[0] is before, tuple(cells))


def _commonest_first(units: Sequence[markup.Unit]) -> list[markup.Unit]:
    """A character of each run, the longest run's first."""
    runs = [
        [*run]
        for _, run in itertools.groupby(
            (u for u in units if u.atoms and u.text.strip()), lambda unit: unit.atoms[0].node
        )
    ]
    return [run[0] for run in sorted(runs, key=len, reverse=True)]


def steps_for(places: Places, matches: Sequence[Match]) -> list[Step]:
    """Raises Refused."""
    return _Planner(places, matches).plan()
