"""A PDF page's words that nothing covers, but that do not show: white, clear, clipped or off the page.

Also the words of a scan's text layer that are blotted out in the scan itself.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from pypdfium2 import raw

from agent.documents.pdf.pdf_boxes import Box, area, around, inset, shared
from agent.documents.pdf.pdf_covers import Covers, Owned, Text
from agent.documents.pdf.pdf_views import FAINT, View

_INK = 100  # of 255: no shade of a scanned black box is lighter
_FEW = 0.05  # of the words of a text layer
_MOST = 0.8  # of a page: more than lies within its margins
_SHORT = 3  # letters


class Hidden(NamedTuple):
    """Indexes among the page's characters."""

    covered: set[int]
    unseen: set[int]
    repeated: set[int]  # they are drawn again, as over a shadow


class _Word(NamedTuple):
    text: Text
    indexes: list[int]
    box: Box


def _words(characters: Any, owned: Owned, texts: list[Text]) -> Iterator[_Word]:
    def box_of(index: int) -> Box:
        raw.FPDFText_GetLooseCharBox(characters, index, box := raw.FS_RECTF())
        return box.left, box.bottom, box.right, box.top

    for text in texts:
        for is_a_space, run in itertools.groupby(owned[text], lambda n: raw.FPDFText_GetUnicode(characters, n) == 0x20):
            if not is_a_space:
                indexes = list(run)
                yield _Word(text, indexes, around(map(box_of, indexes)))


def _core(box: Box) -> Box:
    """A text layer stands only about where the scan's words do."""
    across, up = (box[2] - box[0]) / 5, (box[3] - box[1]) / 4
    return box[0] + across, box[1] + up, box[2] - across, box[3] - up


def _indexes(words: list[_Word]) -> set[int]:
    return {index for word in words for index in word.indexes}


def _out_of_sight(characters: Any, owned: Owned) -> set[int]:
    """Those off the page or clipped away. A word that is only cut short is not among them."""
    cut = [text for text in owned if area(shared(text.box, inset(text.window, -1))) < area(text.box)]
    words = _words(characters, owned, cut)
    return _indexes([word for word in words if area(word.box) and not area(shared(word.box, word.text.window))])


def _without_ink(page: Any, characters: Any, owned: Owned, *, may_draw: bool) -> set[int]:
    """Those whose colour is that of the paper, or none."""
    words = list(_words(characters, owned, texts := [text for text in owned if text.may_be_blank]))
    if not (words and may_draw):
        return _indexes(words)
    region = around(word.box for word in words)
    whole, bare = View(page, region), View(page, region, (text.handle for text in texts))
    return _indexes([word for word in words if whole.is_alike(bare, word.box)])


def _off_the_ground(page: Any, view: View, dark: list[_Word]) -> list[_Word]:
    """Where nearly all of a page has the same dark shade, that is its paper."""
    counts = View(page, page.get_bbox()).image.convert("L").histogram()

    def is_paper(word: _Word) -> bool:
        shades = view.shades(_core(word.box)) or ()
        return any(sum(counts[max(shade - FAINT, 0) : shade + FAINT]) > _MOST * sum(counts) for shade in shades)

    return [word for word in dark if not is_paper(word)]


def _blotted_out(page: Any, characters: Any, owned: Owned) -> tuple[set[int], set[int]]:
    """Of a text layer, those that were struck from the scan, and those that stand for nothing on the page.

    Many layers stand beside their scan's words, so blank paper tells nothing unless the layer is otherwise true.
    """
    if not (words := list(_words(characters, owned, [text for text in owned if text.is_a_layer]))):
        return set(), set()
    view = View(page, around(word.box for word in words))
    black, blank, inked = list[_Word](), list[_Word](), set[Text]()
    for word in words:
        core, whole = view.shades(_core(word.box)), view.shades(inset(word.box, -0.5))
        is_dark = word.text.is_on_an_image and core and core[1] < _INK and len(word.indexes) > 1
        if is_dark and view.is_even(_core(word.box)):
            black.append(word)
        elif whole and whole[1] - whole[0] < FAINT:
            blank.append(word)
        else:
            inked.add(word.text)
    black = _off_the_ground(page, view, black) if black and inked else black
    blank = [word for word in blank if word.text not in inked]
    is_true = len(blank) < _FEW * len(words)
    unseen = [word for word in blank if not word.text.is_on_an_image or (is_true and len(word.indexes) > _SHORT)]
    return _indexes(black), _indexes(unseen)


def hidden(page: Any, characters: Any, covers: Covers, *, may_draw: bool) -> Hidden:
    owned = covers.owned(characters)
    repeated = covers.repeated(characters, owned)
    owned = {text: [index for index in indexes if index not in repeated] for text, indexes in owned.items()}
    struck, blank = _blotted_out(page, characters, owned) if may_draw else (set[int](), set[int]())
    covered = covers.covered(characters, owned, may_draw=may_draw) | struck
    unseen = blank | _out_of_sight(characters, owned) | _without_ink(page, characters, owned, may_draw=may_draw)
    return Hidden(covered, unseen - covered, repeated)
