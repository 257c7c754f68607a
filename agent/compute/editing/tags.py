"""Where in a reading each piece of a document's text starts.

Each piece gets a numbered tag, and the real reader reads the tagged document. Where a tag comes out is where its piece
is. So nothing here knows in which order a reader gives things, or what it adds to them.
"""

import bisect
import copy
import heapq
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from lxml import etree
from rapidfuzz.distance import Indel

from agent.compute.editing.document import Document
from agent.compute.editing.records import Element
from agent.text import diff

_DIGIT, _BASE = 0xF0000, 0xFF00  # a plane that Unicode keeps for private use
_TAG = re.compile("\ufdee([\U000f0000-\U000ffeff]{0,2})")  # a reader that shortens a text may cut one
_MOST_WORK = 400_000_000  # characters x characters, in comparing lines that the tags have changed
_LIKELY_BLOCKS, _TELLING_WORDS = 3, 12

Read = Callable[[bytes], str]


def _excerpt(root: Element, blocks: Sequence[Element]) -> Element:
    top = etree.Element(root.tag, root.attrib, root.nsmap)
    etree.SubElement(top, blocks[0].getparent().tag).extend(map(copy.deepcopy, blocks))
    return top


def _tagged(document: Document, read: Read, blocks: Sequence[Element] = ()) -> tuple[str, dict[Element, int]]:
    """Its reading, and where each piece and each empty cell is in that. With `blocks`, its body is only those."""
    found: list[Element] = []
    texts, added = list[tuple[Element, str]](), list[Element]()
    repeats = [root for roots in document.repeats.values() for root in roots]
    for top in [*blocks, *document.roots[bool(blocks) :]]:
        for piece in [*document.pieces(top), *document.empty_cells(top)]:
            tag = f"\ufdee{chr(_DIGIT + len(found) // _BASE)}{chr(_DIGIT + len(found) % _BASE)}"
            if piece.tag.endswith(("}t", "}delText")):
                if not (words := (text := piece.text or "").lstrip()):
                    continue
                texts.append((piece, text))
                piece.text = "" if top in repeats else text[: -len(words)] + tag + words
            elif top not in repeats:
                whole, holder = document.probe(piece)
                holder.text = tag
                added.append(whole)
            found.append(piece)
    data = document.parts.as_they_stand({document.roots[0]: _excerpt(document.roots[0], blocks)} if blocks else {})
    for piece, text in texts:
        piece.text = text
    for whole in added:
        whole.getparent().remove(whole)
    split, places, at = _TAG.split(read(data)), dict[Element, int](), 0
    for text, digits in zip(split[::2], split[1::2], strict=False):
        at += len(text)
        if len(digits) == 2 and (number := (ord(digits[0]) - _DIGIT) * _BASE + ord(digits[1]) - _DIGIT) < len(found):
            places.setdefault(found[number], at)  # a later one is in a quotation of the piece
    return "".join(split[::2]), places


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


def starts(document: Document, reading: str, read: Read) -> dict[Element, int]:
    """Tags change a reading a little, and `reading` may be an earlier release's, so the two are compared."""
    ours, places = _tagged(document, read)
    stretches = [stretch for stretch in _same_stretches(ours, reading) if stretch[2]]
    firsts, found = [stretch[0] for stretch in stretches], dict[Element, int]()
    for piece, at in places.items():
        if (index := bisect.bisect(firsts, at) - 1) >= 0:
            first, theirs, length = stretches[index]
            if at < first + length:
                found[piece] = theirs + at - first
    return found


def starts_in_a_line(document: Document, reading: str, read: Read, at: int) -> dict[Element, int]:
    """The short way, which reads only the likeliest paragraphs. It finds nothing unless the line is like no other."""
    if not document.roots or (body := document.roots[0].find("{*}body")) is None or not len(body):
        return {}
    reading += "\n"
    start, end = reading.rfind("\n", 0, at) + 1, reading.index("\n", at) + 1
    words = heapq.nlargest(_TELLING_WORDS, dict.fromkeys(re.findall(r"\w+", reading[start:end])), key=len)
    scores = {block: sum(map("".join(block.itertext()).__contains__, words)) for block in body}
    likely = heapq.nlargest(_LIKELY_BLOCKS, scores, key=scores.__getitem__)
    ours, places = _tagged(document, read, [block for block in body if block in likely])
    ours += "\n"
    for stop, pieces in itertools.groupby(places, lambda piece: ours.index("\n", places[piece]) + 1):
        own = [*pieces]
        rest = ours[(first := places[own[0]]) : stop]
        if reading.endswith(rest, start, end) and reading.count(rest) == 1:
            before = (ours[ours.rfind("\n", 0, first) + 1 : first], reading[start : end - len(rest)])
            if len({re.sub(r"\w+", "0", label).lstrip() for label in before}) == 1:  # only its number may differ
                return {piece: places[piece] + end - stop for piece in own}
    return {}
