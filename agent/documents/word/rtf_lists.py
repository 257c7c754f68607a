"""The labels of an RTF's list items. Most are saved as Word showed them. An old-style list may save only its first."""

import re

from agent.documents import marks
from agent.documents.word import lists
from agent.documents.word.rtf_tokens import TOKEN, escaped, words_of

_STYLES = {
    b"pnucrm": "upperRoman",
    b"pnlcrm": "lowerRoman",
    b"pnucltr": "upperLetter",
    b"pnlcltr": "lowerLetter",
    b"pnord": "ordinal",
    b"pncard": "cardinalText",
    b"pnordt": "ordinalText",
}


def saved(group: bytes, fonts: dict[int, str]) -> bytes:
    """The label in a `listtext` or `pntext` group, without its looks."""
    words, used = words_of(group).strip(), re.findall(rb"\\f(\d+)", group)
    font = fonts.get(int(used[-1]), "") if used else ""
    is_a_number = (len(words) > 1 or (words.isalnum() and words != "o")) and (not font or re.search(r"\d\W", words))
    if is_a_number:
        kept = (token[0] for token in TOKEN.finditer(group) if token[1] in (None, b"u", b"uc", b"f"))
        return b"{" + b"".join(kept)
    return escaped(lists.bullet(marks.in_font(font, words))) if words or rb"\bullet" in group else b""


class OldStyle:
    """A `pn` group numbers each paragraph that follows it, until the paragraph's looks are reset."""

    def __init__(self) -> None:
        self._reached: dict[int, int] = {}  # by level

    def label(self, group: bytes, shown: bytes | None) -> bytes | None:
        """Counts a paragraph, which may have no `pn` group, and may have a saved label."""
        words = {token[1]: token[2] for token in TOKEN.finditer(group)}
        if not group or b"pnlvlcont" in words:
            self._reached = {level: n for level, n in self._reached.items() if level or group}
            return shown
        if b"pnlvlblt" in words:
            return shown or b"-"
        level = int(words.get(b"pnlvl") or 0)
        number = self._reached[level] + 1 if level in self._reached else int(words.get(b"pnstart") or 1)
        digits = re.findall(r"\d{1,9}", words_of(shown or b""))
        self._reached = {n: reached for n, reached in self._reached.items() if n < level}
        self._reached[level] = int(digits[-1]) if digits else number
        if shown is not None:
            return shown
        style = next((name for word, name in _STYLES.items() if word in words), "decimal")
        before, after = (b"".join(re.findall(rb"\\pntxt%b ?([^{}]*)" % side, group)) for side in (b"b", b"a"))
        return before + escaped(lists.number_in(style, number)) + after
