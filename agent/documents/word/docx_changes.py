"""A DOCX's tracked changes, as marks. A paragraph's tracked end is ¶, shown only where it joins or parts words."""

from collections.abc import Iterator

from lxml import etree

from agent.documents import marks
from agent.documents.package import Element, attribute, name_of
from agent.documents.word.docx_xml import CONTENT, MATH, W, is_empty, new_run, next_paragraph, shows_something

_KINDS = {
    f"{W}ins": marks.INSERTED,
    f"{W}del": marks.DELETED,
    f"{W}moveTo": f"{marks.INSERTED} (moved here)",
    f"{W}moveFrom": f"{marks.DELETED} (moved away)",
}
_COMING, _GOING = (f"{W}ins", f"{W}moveTo"), (f"{W}del", f"{W}moveFrom")
_WORDLESS = (f"{W}tab", f"{W}footnoteReference", f"{W}endnoteReference", f"{W}cr")
_BREAK = "¶"


def _is_within(element: Element, tags: tuple[str, ...]) -> bool:
    return next(element.iterancestors(*tags), None) is not None


def _has_words_outside(paragraph: Element, tags: tuple[str, ...]) -> bool:
    return any(shows_something(piece) and not _is_within(piece, tags) for piece in paragraph.iter(*CONTENT))


def _tracked_ends(root: Element, tags: tuple[str, ...]) -> dict[Element, Element]:
    """By paragraph, the change to its end."""
    ends = ((change, change.getparent().getparent()) for change in root.iter(*tags))
    return {
        up.getparent(): change
        for change, up in ends
        if up is not None and up.tag == f"{W}pPr" and change.getparent().tag == f"{W}rPr"
    }


def _chains(ends: dict[Element, Element]) -> Iterator[list[Element]]:
    """The paragraphs that are one, without these ends."""
    chained: set[Element] = set()
    for paragraph in ends:
        if paragraph not in chained:
            chain = [paragraph]
            while chain[-1] in ends and (following := next_paragraph(chain[-1])) is not None:
                chain.append(following)
            chained.update(chain)
            yield chain


def _tracked_parts_of_tables(root: Element) -> Iterator[tuple[Element, str, Element]]:
    """Each row or cell, what kind of change it has, and the change."""
    for change in list(root.iter(f"{W}ins", f"{W}del", f"{W}cellIns", f"{W}cellDel")):
        holder = change.getparent().getparent()
        if holder is not None and name_of(change.getparent()) in ("trPr", "tcPr") and name_of(holder) in ("tr", "tc"):
            yield holder, W + name_of(change).removeprefix("cell").lower(), change


def once_accepted(root: Element) -> tuple[set[Element], dict[Element, Element]]:
    """The paragraphs whose ends will be gone, and for each that is joined to earlier words, where those begin."""
    parts = (part for part, tag, _ in _tracked_parts_of_tables(root) if tag in _GOING)
    gone, beginnings = {paragraph for part in parts for paragraph in part.iter(f"{W}p")}, {}
    for chain in _chains(ends := _tracked_ends(root, _GOING)):
        kept = [paragraph for paragraph in chain if _has_words_outside(paragraph, _GOING)]
        gone.update(chain if chain[-1] in ends and not kept else chain[:-1])
        if kept:
            beginnings[chain[-1]] = kept[0]
    return gone, beginnings


def _like(change: Element, tag: str) -> Element:
    return etree.Element(tag, {f"{W}author": attribute(change, "author")})


def _add_break(paragraph: Element, change: Element, tag: str) -> None:
    paragraph.append(mark := _like(change, tag))
    mark.append(new_run(_BREAK))


def _track_breaks(root: Element) -> None:
    going = _tracked_ends(root, _GOING)
    coming = {paragraph: end for paragraph, end in _tracked_ends(root, _COMING).items() if paragraph not in going}
    for ends, tags in ((going, _GOING), (coming, _COMING)):
        for chain in _chains(ends):
            for paragraph in [one for one in chain if _has_words_outside(one, tags)][:-1]:
                _add_break(paragraph, ends[paragraph], ends[paragraph].tag)


def _track_tables(root: Element) -> None:
    """The words of a tracked row or cell need not be tracked themselves."""
    for part, tag, change in _tracked_parts_of_tables(root):
        if is_empty(part) and name_of(part) == "tr" and (first := next(part.iter(f"{W}p"), None)) is not None:
            _add_break(first, change, tag)
        for run in list(part.iter(f"{W}r", f"{MATH}r")):
            if not _is_within(run, _GOING if tag in _GOING else _COMING):
                run.addprevious(around := _like(change, tag))
                around.append(run)


def _fence(change: Element) -> None:
    space = MATH if _is_within(change, (f"{MATH}oMath",)) else W
    opening = marks.opening(_KINDS[change.tag], attribute(change, "author"))
    ends = [new_run(text, space) for text in (opening, marks.CLOSE)]
    first, last = (end[0] for end in ends) if name_of(change.getparent()) == "r" else ends
    change.insert(0, first)
    change.append(last)


def track_structure(root: Element) -> None:
    """Makes the changes to paragraphs' ends, rows and cells into changes to words."""
    _track_tables(root)
    _track_breaks(root)
    for deleted in root.iter(f"{W}delText", f"{W}delInstrText"):
        deleted.tag = f"{W}t" if deleted.tag == f"{W}delText" else f"{W}instrText"


def _holds_something(change: Element) -> bool:
    has_a_line_break = any(end.get(f"{W}type") not in ("page", "column") for end in change.iter(f"{W}br"))
    return has_a_line_break or any(piece.text or name_of(piece) != "t" for piece in change.iter(*CONTENT, *_WORDLESS))


def spell(root: Element) -> None:
    for change in list(root.iter(*_KINDS)):
        if name_of(parent := change.getparent()).endswith("Pr"):
            parent.remove(change)
        elif _holds_something(change):
            _fence(change)
    etree.strip_tags(root, *_KINDS)
