"""Cutting runs, so that what is removed, and what new text goes beside, are whole runs."""

import bisect
import copy
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from agent.compute.editing.records import Atom, Element, Replace

SPACE = "{http://www.w3.org/XML/1998/namespace}space"


def stretches(atoms: Iterable[Atom]) -> Iterable[tuple[Atom, Atom]]:
    """The first and the last of each unbroken row of characters in one element."""
    for _, row in itertools.groupby(enumerate(atoms), lambda pair: (pair[1].node, pair[1].offset - pair[0])):
        own = [atom for _, atom in row]
        yield own[0], own[-1]


def shell_of(element: Element) -> Element:
    """A copy with its properties, and no content."""
    shell = element.makeelement(element.tag, element.attrib)
    shell.extend(map(copy.deepcopy, element.iterfind("{*}rPr")))
    return shell


class Cuts:
    def __init__(self, steps: Sequence[Replace], cut: Callable[[Element, list[str]], list[Element]]) -> None:
        """`cut` makes a run of each text in place of an element, or one of the element itself if there are none."""
        edges = defaultdict[Element, set[int]](lambda: {0})
        for step in steps:
            for first, last in stretches(step.removed):
                edges[first.node] |= {first.offset, last.offset + 1}
            if step.at.char:
                edges[step.at.node].add(step.at.offset + step.is_after)
        self._runs = dict[Element, tuple[list[int], list[Element]]]()
        for node, offsets in edges.items():
            text = node.text or ""
            starts = sorted(offset for offset in offsets if offset < max(len(text), 1))
            texts = [text[a:b] for a, b in itertools.pairwise([*starts, len(text)])] if text else []
            self._runs[node] = starts, cut(node, texts)

    def run_of(self, atom: Atom) -> Element:
        starts, runs = self._runs[atom.node]
        return runs[bisect.bisect(starts, atom.offset) - 1]

    def runs_of(self, atoms: Sequence[Atom]) -> list[Element]:
        return [*dict.fromkeys(map(self.run_of, atoms))]


def put_beside(element: Element, new: Element, *, is_after: bool) -> None:
    (element.addnext if is_after else element.addprevious)(new)


def remove(element: Element) -> None:
    if (parent := element.getparent()) is not None:
        parent.remove(element)
