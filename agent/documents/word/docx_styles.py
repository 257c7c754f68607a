"""What a DOCX's paragraphs and runs inherit from their styles, as far as it changes what they say."""

import functools
import re

from agent.documents import marks
from agent.documents.package import Element
from agent.documents.word import powers
from agent.documents.word.docx_xml import SPELLED, W, is_on, value

_SHIFTS = {"superscript": 1, "subscript": -1}
_SHIFT, _HIDDEN, _RAISED, _FONTS = (W + name for name in ("vertAlign", "vanish", "position", "rFonts"))
_OF_A_RUN = (_SHIFT, _HIDDEN, _RAISED, _FONTS)
_MOST_BASES = 50

Looks = dict[str, Element]  # properties, by tag


def _font(fonts: Element) -> str:
    return "" if fonts is None else str(fonts.get(f"{W}ascii") or fonts.get(f"{W}hAnsi") or "")


def _looks(properties: Element) -> Looks:
    found = () if properties is None else properties.iterchildren(*_OF_A_RUN)
    return {one.tag: one for one in found if one.tag != _FONTS or _font(one) or one.get(f"{W}asciiTheme")}


@functools.lru_cache(256)
def _has_signs(font: str) -> bool:
    return marks.in_font(font, "m") != "m"


def _is_telling(look: Element) -> bool:
    return bool(look.tag != _FONTS or _has_signs(_font(look)))


def _spell_run(run: Element, looks: Looks) -> None:
    shift = _SHIFTS.get(value(looks.get(_SHIFT)), 0)
    raised = re.match(r"-?\d+", value(looks.get(_RAISED)))
    for piece in run.iterchildren(f"{W}t"):
        text = piece.text or ""
        if piece.get(SPELLED) is None:
            text = marks.in_font(_font(looks.get(_FONTS)), text)
        text = marks.shifted(text, shift or powers.by_hand(text, int(raised[0]) if raised else 0))
        piece.text = marks.marked(marks.HIDDEN, text) if is_on(looks.get(_HIDDEN)) else text


class Styles:
    def __init__(self, root: Element) -> None:
        self._by_id = {style.get(f"{W}styleId", ""): style for style in root.iter(f"{W}style")}
        usual = (s for s in self._by_id.values() if s.get(f"{W}default") in ("1", "true", "on"))
        self._usual = next((s.get(f"{W}styleId", "") for s in usual if s.get(f"{W}type") == "paragraph"), "")
        self._looks: dict[str, Looks] = {}
        self._inherited: dict[tuple[str, str], Element] = {}
        self.is_english = value(root.find(f"{W}docDefaults//{W}lang"), "en").startswith("en")

    def _line(self, key: str) -> dict[str, Element]:
        """A style and those that it is based on, nearest first."""
        found: dict[str, Element] = {}
        while key in self._by_id and key not in found and len(found) < _MOST_BASES:
            found[key] = self._by_id[key]
            key = value(found[key].find(f"{W}basedOn"))
        return found

    def name_in(self, properties: Element) -> str:
        """The style of the paragraph that has these properties."""
        key = "" if properties is None else value(next(properties.iterchildren(f"{W}pStyle"), None))
        return key if key in self._by_id else self._usual

    def inherited(self, key: str, path: str) -> Element:
        if (key, path) not in self._inherited:
            found = (style.find(path) for style in self._line(key).values())
            self._inherited[key, path] = next((one for one in found if one is not None), None)
        return self._inherited[key, path]

    def _looks_of(self, key: str) -> Looks:
        if key not in self._looks:
            line = reversed(self._line(key).values())
            self._looks[key] = {tag: one for style in line for tag, one in _looks(style.find(f"{W}rPr")).items()}
        return self._looks[key]

    def _telling_runs(self, root: Element) -> dict[Element, None]:
        """Most runs are plain, and to look at each would take most of the reading's time."""
        telling = {key for key in self._by_id if any(map(_is_telling, self._looks_of(key).values()))}
        if self._usual in telling:
            return dict.fromkeys(root.iter(f"{W}r"))
        causes = [look for look in root.iter(*_OF_A_RUN) if _is_telling(look)]
        causes += [name for name in root.iter(f"{W}pStyle", f"{W}rStyle") if value(name) in telling]
        return dict.fromkeys(run for cause in causes for run in cause.getparent().getparent().iter(f"{W}r"))

    def spell_runs(self, root: Element) -> None:
        """Their powers, their hidden words, and their letters that a font makes into signs."""
        for run in self._telling_runs(root):
            paragraph, own = next(run.iterancestors(f"{W}p"), run), run.find(f"{W}rPr")
            outer = self._looks_of(self.name_in(paragraph.find(f"{W}pPr")))
            inner = {} if own is None else self._looks_of(value(own.find(f"{W}rStyle")))
            _spell_run(run, outer | inner | _looks(own))
