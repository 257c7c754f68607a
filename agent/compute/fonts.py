"""The system's fonts that can draw a text. A missing glyph is drawn as a box without an error, so it is sought here."""

import re
import unicodedata
from typing import NamedTuple

from agent.documents import faces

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


def chosen_for(text: str) -> Chosen:
    installed = sorted(faces.installed(), key=lambda face: (face.style == "normal", -abs(face.weight - 400)))
    regular = {face.family: face for face in installed}
    families = [name for name in faces.SANS if name in regular][:1]
    drawn = (
        c for c in set(text) if unicodedata.category(c) not in ("Cc", "Cf", "Zs") and not "\ufe00" <= c <= "\ufe0f"
    )
    wanted = {ord(character) for character in drawn if not _BUILT_IN.match(character)}
    others = sorted(regular, key=faces.plain_first)
    for name in dict.fromkeys([*families, *_BY_LANGUAGE.get(language_of(text), ()), *others]):
        if wanted and name in regular and (has := wanted & faces.letters(regular[name])):
            families.append(name)
            wanted -= has
    missing = " ".join(map(chr, sorted(wanted)[:20])) + (" and more" if len(wanted) > 20 else "")
    notice = (
        f"No font on this machine has {missing}, so they show as boxes. Leave them out, or say that a font such as "
        "Noto must be installed."
    )
    return Chosen(list(dict.fromkeys(families)), notice if wanted else "")
