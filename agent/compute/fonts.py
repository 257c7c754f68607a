"""The system's fonts that can draw a text. A missing glyph is drawn as a box without an error, so it is sought here."""

import contextlib
import re
import unicodedata
from typing import NamedTuple

import typst
from fontTools.ttLib import TTFont

_SANS = ("Inter", "Liberation Sans", "Arial", "Helvetica", "Noto Sans", "DejaVu Sans")
_BY_LANGUAGE = {
    "ko": ("Noto Sans CJK KR", "Noto Sans KR", "Apple SD Gothic Neo", "NanumGothic"),
    "ja": ("Noto Sans CJK JP", "Noto Sans JP", "Hiragino Sans"),
    "zh": ("Noto Sans CJK SC", "Noto Sans SC", "PingFang SC"),
}
_SCRIPTS = {"ko": "[\uac00-\ud7a3]", "ja": "[\u3040-\u30ff]", "zh": "[\u4e00-\u9fff]"}
# The fonts that come with the libraries have these.
_BUILT_IN = re.compile("[ -\u017f\u0391-\u03a1\u03a3-\u03c9\u0400-\u045f–—‘’“”„•…‰€™−≤≥←→]")


class Chosen(NamedTuple):
    families: list[str]  # in the order in which to try them
    notice: str


def language_of(text: str) -> str:
    """Only as far as it decides the shapes of letters."""
    return next((language for language, script in _SCRIPTS.items() if re.search(script, text)), "en")


def _glyphs(path: str, index: int) -> set[int]:
    with contextlib.suppress(Exception), TTFont(path, fontNumber=index, lazy=True) as font:  # it may be damaged
        return set(font.getBestCmap())
    return set()


def chosen_for(text: str) -> Chosen:
    installed = sorted(
        typst.Fonts(include_embedded_fonts=False).fonts(), key=lambda f: (f.style == "normal", -abs(f.weight - 400))
    )
    regular = {font.family: font for font in installed if "LastResort" not in font.family.replace(" ", "")}
    families = [name for name in _SANS if name in regular][:1]
    drawn = (
        c for c in set(text) if unicodedata.category(c) not in ("Cc", "Cf", "Zs") and not "\ufe00" <= c <= "\ufe0f"
    )
    wanted = {ord(character) for character in drawn if not _BUILT_IN.match(character)}
    others = sorted(regular, key=lambda name: ("Sans" not in name, "Mono" in name, name))
    for name in dict.fromkeys([*families, *_BY_LANGUAGE.get(language_of(text), ()), *others]):
        if wanted and name in regular and (has := wanted & _glyphs(regular[name].path or "", regular[name].index)):
            families.append(name)
            wanted -= has
    missing = " ".join(map(chr, sorted(wanted)[:20])) + (" and more" if len(wanted) > 20 else "")
    notice = (
        f"No font on this machine has {missing}, so they show as boxes. Leave them out, or say that a font such as "
        "Noto must be installed."
    )
    return Chosen(list(dict.fromkeys(families)), notice if wanted else "")
