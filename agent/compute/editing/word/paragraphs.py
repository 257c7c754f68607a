"""Adding and deleting Word's paragraphs. A paragraph's format is in its end, which is a character like any other.

Word can never remove the last end of a cell or a section, or the one before a table. There the end before it is the one
that is inserted or deleted, as when a person presses Enter or Backspace.
"""

from lxml import etree

from agent.compute.editing.document import above
from agent.compute.editing.records import AddParagraph, Element
from agent.compute.editing.runs import put_beside, remove
from agent.compute.editing.word.marking import Marker
from agent.documents.package import name_of

_RANGES = ("bookmarkStart", "bookmarkEnd", "commentRangeStart", "commentRangeEnd", "permStart", "permEnd", "proofErr")
_UNSEEN = ("rPr", "lastRenderedPageBreak", "commentReference", "footnoteRef", "endnoteRef")
_STAYS = "An empty paragraph stays, with any number that it has, because Word needs one there."
_NO_LAYOUT = ("rPr", "sectPr", "pPrChange")


def beyond(element: Element, *, is_after: bool) -> Element:
    """Its next sibling on one side that shows something, or None."""
    others = element.itersiblings(preceding=not is_after)
    return next((one for one in others if name_of(one) not in _RANGES and not name_of(one).endswith("Pr")), None)


def is_deleted(run: Element) -> bool:
    return above(run, "del", "moveFrom") is not None


def _neighbour(paragraph: Element, *, is_after: bool) -> Element:
    """The paragraph that it could be joined with, or None."""
    other = beyond(paragraph, is_after=is_after)
    if other is None or name_of(other) != "p":
        return None
    return other if (paragraph if is_after else other).find("{*}pPr/{*}sectPr") is None else None


def _shows_something(paragraph: Element) -> bool:
    runs = (run for run in paragraph.iter("{*}r") if not is_deleted(run))
    return any(name_of(node) not in _UNSEEN and (node.text or name_of(node) != "t") for run in runs for node in run)


def _is_joined(paragraph: Element) -> bool:
    """With the next, by a tracked deletion of its end."""
    ends = () if paragraph is None else paragraph.iterfind("{*}pPr/{*}rPr/*")
    return any(name_of(change) in ("del", "moveFrom") for change in ends)


def _clear_of_joins(paragraph: Element, *, is_after: bool) -> tuple[Element, bool]:
    """Where a new paragraph goes, so that it is not joined to earlier words once the changes are accepted."""
    earlier = paragraph if is_after else _neighbour(paragraph, is_after=False)
    while _is_joined(earlier) and not _shows_something(earlier):
        earlier = _neighbour(earlier, is_after=False)
    if not _is_joined(earlier):
        return paragraph, is_after
    while _is_joined(paragraph) and (following := _neighbour(paragraph, is_after=True)) is not None:
        paragraph = following
    return paragraph, True


def _content(paragraph: Element) -> list[Element]:
    return [child for child in paragraph if name_of(child) != "pPr"]


def _spelled(layout: Element) -> list[object]:
    return [(one.tag, one.items()) for one in layout.iter()]


class Paragraphs:
    def __init__(self, marker: Marker, remarks: list[str]) -> None:
        self._marker, self._remarks = marker, remarks
        self._last = dict[Element, Element]()  # by a paragraph, the last that was added after it

    def _layout(self, paragraph: Element) -> Element:
        """A copy of its properties, without those of its end."""
        layout = self._marker.fresh(self._marker.properties(paragraph))
        etree.strip_elements(layout, "{*}rPr")
        return layout

    def _lay_out(self, paragraph: Element, layout: Element) -> None:
        """As a tracked change. A paragraph can have only one, so somebody else's leaves it as it is."""
        if not all(map(self._marker.is_ours, paragraph.iterfind("{*}pPr/{*}pPrChange"))):
            return
        before, properties = self._layout(paragraph), self._marker.properties(paragraph)
        if _spelled(before) != _spelled(layout):
            properties[:] = [*layout, *(one for one in properties if name_of(one) in _NO_LAYOUT)]
            if properties.find("{*}pPrChange") is None:
                properties.append(change := self._marker.signed("pPrChange"))
                change.append(before)

    def add(self, step: AddParagraph) -> Element:
        marker, (beside, is_after) = self._marker, _clear_of_joins(step.at.paragraph, is_after=step.is_after)
        new = marker.paragraph(step.like.paragraph if step.like else None, step.added)
        if is_after:
            self._last[beside], beside = new, self._last.get(beside, beside)
        is_last = is_after and _neighbour(beside, is_after=True) is None
        put_beside(beside, new, is_after=is_after)
        if not marker.is_tracked:
            if is_last and (section := beside.find("{*}pPr/{*}sectPr")) is not None:
                marker.properties(new).append(section)
        elif is_last:
            layout, end = self._layout(new), marker.properties(beside)
            beside.replace(end, marker.fresh(end))
            new.replace(marker.properties(new), end)
            self._lay_out(new, layout)
            marker.mark_end(beside, "ins")
        else:
            marker.mark_end(new, "ins")
        return new

    def _has_our_end(self, paragraph: Element) -> bool:
        return any(map(self._marker.is_ours, paragraph.iterfind("{*}pPr/{*}rPr/{*}ins")))

    def _drop_the_last(self, paragraph: Element, earlier: Element) -> None:
        marker = self._marker
        if self._has_our_end(earlier) and paragraph.find(".//{*}r") is None:
            self._lay_out(paragraph, self._layout(earlier))
            for change in paragraph.findall("{*}pPr/{*}pPrChange"):
                if marker.is_ours(change) and _spelled(change[0]) == _spelled(self._layout(earlier)):
                    remove(change)
            earlier.replace(marker.properties(earlier), marker.properties(paragraph))
            earlier.extend(_content(paragraph))
            remove(paragraph)
            return
        while _is_joined(earlier):
            earlier = _neighbour(earlier, is_after=False)
        if earlier is not None:
            self._lay_out(paragraph, self._layout(earlier))
            marker.mark_end(earlier, "del")
        else:
            self._remarks.append(_STAYS)

    def drop(self, paragraph: Element) -> None:
        """Its words have been deleted. Its bookmarks, comments and others' deletions pass to its neighbour."""
        while self._marker.is_tracked and _is_joined(paragraph) and not _shows_something(paragraph):
            if (following := _neighbour(paragraph, is_after=True)) is None or following.find(".//{*}del") is None:
                return
            paragraph = following  # whose end it has had in place of its own
        following, earlier = (_neighbour(paragraph, is_after=side) for side in (True, False))
        is_taken_back = self._has_our_end(paragraph) and paragraph.find(".//{*}r") is None
        if _shows_something(paragraph):
            return
        if following is not None and self._marker.is_tracked and not is_taken_back:
            self._marker.mark_end(paragraph, "del")
        elif following is not None:
            place = len(following.findall("{*}pPr"))
            following[place:place] = _content(paragraph)
            remove(paragraph)
        elif earlier is not None and self._marker.is_tracked:
            self._drop_the_last(paragraph, earlier)
        elif earlier is not None and paragraph.find("{*}pPr/{*}sectPr") is None:
            earlier.extend(_content(paragraph))
            remove(paragraph)
        else:
            self._remarks.append(_STAYS)
