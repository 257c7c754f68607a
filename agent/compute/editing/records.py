"""What the editors' parts hand each other. Nothing here loads a library."""

from typing import Any, NamedTuple

Element = Any

NOTE = "\ufdea"  # stands for the reference to a footnote or an endnote
SIGN = "\ufdeb"  # for a character that only the reading can spell
BOLD, ITALIC, STRUCK, HIDDEN, UP, DOWN = "bold", "italic", "struck", "hidden", "up", "down"


class Asked(NamedTuple):
    old: str
    new: str
    everywhere: bool = False
    comment: str = ""
    tracked: bool | None = None  # None if it was not said
    author: str = ""
    date: str = ""  # as Word writes it


class Edited(NamedTuple):
    data: bytes
    reading: bytes
    remarks: tuple[str, ...]  # for the model


class Atom(NamedTuple):
    """One character of a document, where its XML has it. An empty cell has one without a character."""

    paragraph: Element
    number: int  # in its paragraph
    node: Element
    offset: int
    char: str
    is_deleted: bool = False
    is_shifted: bool = False  # up or down
    holder: object = None  # the link, control or field that it is in


class Words(NamedTuple):
    """New text, in the format of `like` but for the styles that are switched on and off."""

    text: str
    like: Atom | None
    on: frozenset[str] = frozenset()
    off: frozenset[str] = frozenset()


class Replace(NamedTuple):
    at: Atom
    removed: tuple[Atom, ...] = ()
    added: tuple[Words, ...] = ()
    is_after: bool = True
    is_inside: bool = False  # of the holder of `at`, where that ends there


class AddParagraph(NamedTuple):
    at: Atom
    is_after: bool
    like: Atom | None
    added: tuple[Words, ...]


class DropParagraph(NamedTuple):
    """Its words are removed by a Replace. It stays if anything else is left in it."""

    at: Atom


class AddRow(NamedTuple):
    at: Atom
    is_after: bool
    cells: tuple[tuple[Words, ...], ...]


class DropRow(NamedTuple):
    at: Atom


Step = Replace | AddParagraph | DropParagraph | AddRow | DropRow
