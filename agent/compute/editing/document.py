"""What the editor needs of a kind of document, and what Word and PowerPoint have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from agent.compute.editing.parts import Parts
from agent.compute.editing.records import Atom, Element, Replace, Step
from agent.documents.package import name_of


def above(element: Element, *names: str) -> Element:
    """Its nearest ancestor of one of these names, or None."""
    return next(element.iterancestors(*(f"{{*}}{name}" for name in names)), None)


class Document(ABC):
    def __init__(self, parts: Parts, roots: Sequence[Element], space: str) -> None:
        self.parts = parts
        self.roots = roots  # of the parts whose text can be changed
        self.space = space  # of paragraphs and runs, in braces. Strict Open XML has its own
        self.remarks: list[str] = []
        self.repeats: dict[Element, list[Element]] = {}  # by a part's root, those that the reading folds into it
        self._atoms: dict[Element, list[Atom]] = {}

    @abstractmethod
    def pieces(self, root: Element) -> Iterator[Element]:
        """The elements that hold text, or stand for a character that is no space."""

    @abstractmethod
    def probe(self, beside: Element) -> tuple[Element, Element]:
        """Adds an element for text before a piece, or to an empty paragraph. Returns all that it added, and that."""

    @abstractmethod
    def _read(self, paragraph: Element) -> Iterator[Atom]: ...

    @abstractmethod
    def takes_paragraphs(self, atom: Atom) -> bool:
        """Whether the reading gives each paragraph there a line."""

    def is_a_note(self, atom: Atom) -> bool:
        return name_of(atom.paragraph.getroottree().getroot()) == "notes"

    def atoms(self, paragraph: Element) -> list[Atom]:
        """As they were before any change."""
        if paragraph not in self._atoms:
            found = [atom._replace(number=number) for number, atom in enumerate(self._read(paragraph))]
            self._atoms[paragraph] = found or [Atom(paragraph, 0, paragraph, 0, "")]
        return self._atoms[paragraph]

    def text_now(self, paragraph: Element) -> str:
        """With every change accepted."""
        return "".join(atom.char for atom in self._read(paragraph) if not atom.is_deleted)

    def empty_cells(self, root: Element) -> Iterator[Element]:
        """The first paragraph of each."""
        for cell in root.iter(f"{self.space}tc"):
            if not "".join(cell.itertext()).strip() and (first := cell.find(f".//{self.space}p")) is not None:
                merge = cell.find("{*}tcPr/{*}vMerge")
                if merge is None or "restart" in merge.values():
                    yield first

    def _twins(self, paragraph: Element) -> Iterator[Element]:
        """A text box is saved twice, for newer and older programs, and sections repeat their headers."""
        root = paragraph.getroottree().getroot()
        for other in self.repeats.get(root, ()):
            yield from self._namesake(paragraph, root, other)
        if (branch := above(paragraph, "Choice", "Fallback")) is not None:
            for other in branch.getparent():
                if other is not branch:
                    yield from self._namesake(paragraph, branch, other)

    def _namesake(self, paragraph: Element, own: Element, other: Element) -> Iterator[Element]:
        def alike(top: Element) -> list[Element]:
            return [one for one in top.iter(paragraph.tag) if [a.char for a in self.atoms(one)] == chars]

        chars = [atom.char for atom in self.atoms(paragraph)]
        ours, theirs = alike(own), alike(other)
        if len(ours) == len(theirs):
            yield theirs[ours.index(paragraph)]
        elif other.getparent() is None:
            self.remarks.append("Another header or footer had the same words in another layout. Edit that one too.")

    def with_twins(self, steps: Sequence[Step]) -> list[Step]:
        found, twins = [*steps], dict[Element, list[Element]]()
        for step in steps:
            if (paragraph := step.at.paragraph) not in twins:
                twins[paragraph] = [paragraph]
                for one in twins[paragraph]:  # it grows
                    twins[paragraph] += [twin for twin in self._twins(one) if twin not in twins[paragraph]]
            for atoms in map(self.atoms, twins[paragraph][1:]):
                again = step._replace(at=atoms[step.at.number])
                if isinstance(again, Replace):
                    again = again._replace(removed=tuple(atoms[atom.number] for atom in again.removed))
                found.append(again)
        return found
