"""Adds a comment to a Word document."""

from collections.abc import Sequence

from lxml import etree

from agent.compute.editing.document import above
from agent.compute.editing.records import Asked, Element, Words
from agent.compute.editing.runs import put_beside
from agent.compute.editing.word.marking import CHANGES, Marker
from agent.compute.editing.word.text import WordText
from agent.documents.package import attribute, name_of
from agent.errors import Refused

_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.comments+xml"


def _comments(text: WordText) -> Element:
    if found := text.parts.package.related(text.main, "comments"):
        text.parts.change(root := text.parts.xml(found[0]))
        return root
    root = etree.Element(f"{text.space}comments", nsmap={"w": text.space[1:-1]})
    text.parts.relate(text.main, text.parts.add("word/comments", root, _TYPE), "comments")
    return root


def _edge(marker: Marker, run: Element, *, is_after: bool) -> Element:
    """Word has no comments in a text box, so there it is on the box. And it must outlast the change that it is on."""
    while (host := above(run, "r")) is not None:
        run = host
    while name_of(run.getparent()) in CHANGES:
        run = marker.out_of_change(run, is_after=is_after)
    control = run.getparent().getparent()
    is_plain = name_of(control) == "sdt" and above(control, "p") is not None  # such a control may hold only text
    return control if is_plain else run


def add(text: WordText, marker: Marker, asked: Asked, places: Sequence[Sequence[Element]]) -> None:
    """`places` are the runs of each change. It goes around those in the first part that can have one."""
    runs = [run for place in places for run in place if above(run, "hdr", "ftr") is None]
    if not runs:
        raise Refused("Word has no comments in headers or footers. Leave it out, or put it on words of the body.")
    home = above(runs[0], "body", "footnote", "endnote")
    wanted = {*runs}
    runs = [run for run in home.iter(runs[0].tag) if run in wanted]
    comment = marker.signed("comment")
    comment.set(f"{text.space}initials", "".join(word[0] for word in asked.author.split())[:3].upper())
    for line in asked.comment.split("\n"):
        comment.append(paragraph := marker.element("p"))
        paragraph.extend(marker.runs([Words(line, None)], paragraph))
    comment[0].insert(0, sign := marker.element("r"))
    sign.append(marker.element("annotationRef"))
    _comments(text).append(comment)
    key = attribute(comment, "id")
    put_beside(_edge(marker, runs[0], is_after=False), marker.element("commentRangeStart", id=key), is_after=False)
    _edge(marker, runs[-1], is_after=True).addnext(end := marker.element("commentRangeEnd", id=key))
    end.addnext(reference := marker.element("r"))
    reference.append(marker.element("commentReference", id=key))
    text.parts.change(reference)
