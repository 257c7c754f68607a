"""Word's way of counting clauses, which is the same in DOCX and DOC.

Lists of one definition share a count. A list that overrides a level's start sets that count when it first uses the
level. The body, the text boxes and each kind of note are counted apart, each with a `Count` of its own.
"""

import re
from typing import NamedTuple

from agent.documents import marks
from agent.documents.numbering import in_words, ordinal, spelled

LEVELS = 9
_FIRST = {
    "lowerLetter": "a",
    "upperLetter": "A",
    "lowerRoman": "i",
    "upperRoman": "I",
    "decimalZero": "01",
    "russianLower": "а",
    "russianUpper": "А",
    "hebrew1": "א",
    "hebrew2": "א, ב",
    "arabicAlpha": "أ, ب, ت",
    "arabicAbjad": "أ, ب, ج",
    "thaiLetters": "ก",
    "ganada": "가",
    "chosung": "ㄱ",
    "aiueoFullWidth": "ア",
    "irohaFullWidth": "イ",
    "ideographTraditional": "甲",
    "ideographZodiac": "子",
    "ideographLegalTraditional": "壹",
    **dict.fromkeys(("decimalEnclosedCircle", "decimalEnclosedCircleChinese"), "①"),
    **dict.fromkeys(("chineseCounting", "chineseCountingThousand", "japaneseCounting"), "一"),
    **dict.fromkeys(("taiwaneseCounting", "taiwaneseCountingThousand"), "一"),
}
_AROUND = {"numberInDash": "- {} -", "decimalEnclosedParen": "({})", "decimalEnclosedFullstop": "{}."}


class Level(NamedTuple):
    style: str = "decimal"  # as DOCX names it, or a sample such as "001, 002, 003"
    pattern: str = ""  # in which %1 stands for the first level's number. For a bullet, its sign
    start: int = 0
    restarted_by: int = LEVELS  # how many of the top levels make it start again
    is_legal: bool = False  # it shows all levels' numbers in digits


class List(NamedTuple):
    definition: str
    levels: dict[int, Level]
    restarts: frozenset[int] = frozenset()  # the levels whose start it overrides


def number_in(style: str, number: int, *, is_english: bool = True) -> str:
    if style in ("none", "bullet"):
        return ""
    if is_english and style == "ordinal":
        return ordinal(number)
    if is_english and style in ("cardinalText", "ordinalText"):
        return in_words(number, is_ordinal=style == "ordinalText").capitalize()
    return _AROUND.get(style, "{}").format(spelled(number, _FIRST.get(style, style if "," in style else "1")))


def bullet(sign: str) -> str:
    """A tick or a word says something. Any other sign is only a bullet."""
    return sign if sign in marks.TICKS or re.fullmatch(r"[^\[]*\w\w[^\]]*", sign) else "-"


class Count:
    def __init__(self, *, is_english: bool = True) -> None:
        self._is_english = is_english
        self._reached: dict[str, dict[int, int]] = {}  # by definition and level
        self._restarted: set[tuple[str, int]] = set()

    def _advanced(self, key: str, its_list: List, depth: int) -> dict[int, int]:
        reached, levels = self._reached.setdefault(its_list.definition, {}), its_list.levels
        if depth in its_list.restarts and (key, depth) not in self._restarted:
            self._restarted.add((key, depth))
            reached.pop(depth, None)
        reached[depth] = reached[depth] + 1 if depth in reached else levels[depth].start
        for above in range(depth):  # a skipped level uses up its first number
            if above not in reached:
                reached[above] = levels[above].start if above in levels else 1
                self._restarted.add((key, above))
        for below in [n for n in reached if n > depth and depth < levels.get(n, Level()).restarted_by]:
            del reached[below]
        return reached

    def label(self, key: str, its_list: List, depth: int) -> str:
        """Counts one more paragraph of the list that is called `key`."""
        if (level := its_list.levels.get(depth)) is None:
            return ""
        reached = self._advanced(key, its_list, depth)
        if level.style == "bullet":
            return bullet(level.pattern)

        def number(place: re.Match[str]) -> str:
            if (shown := int(place[1]) - 1) > depth:
                return ""
            style = its_list.levels.get(shown, Level()).style
            style = "decimal" if level.is_legal and style not in ("decimalZero", "none") else style
            return number_in(style, reached[shown], is_english=self._is_english)

        return re.sub("%([1-9])", number, level.pattern).replace("\u200b", "").strip()
