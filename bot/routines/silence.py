"""Whether a run has a report. In doubt it has: a lost report is worse than a posted marker.

A run is told to answer with a sign, which no language changes. Earlier runs in its window, or its note, may say
`[quiet]`, which models bend and translate.
"""

import regex

from agent import prompts

_A_REMARK = 200  # characters
_SIGN = rf"(?:{prompts.QUIET.strip('[]')}|quiet)"
_OPEN, _CLOSE, _STYLE = r"[\[\uff3b【〔]", r"[\]\uff3d】〕]", r"[`*_\\\s]{0,9}"
_STYLED = rf"{_STYLE}{_OPEN} ?{_SIGN} ?\\?{_CLOSE}[`*_.。\s]{{0,9}}"
_MARK = regex.compile(f"^{_STYLED}|{_STYLED}$", regex.IGNORECASE)
_ALONE = regex.compile(rf"[\p{{P}}\s`<>]*(?:{_SIGN}|[Ø⌀])[\p{{P}}\s`<>]*", regex.IGNORECASE)
# In small letters, as the marker was. Scripts without spaces fit a sentence into a few signs.
_WORD = r"[\p{Ll}\p{M}]{3,16}|[\p{Lo}\p{M}]{1,4}|(?:(?![\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}])[\p{Lo}\p{M}]){5,8}"
_BRACKETED = regex.compile(rf"{_STYLE}{_OPEN} ?({_WORD}) ?\\?{_CLOSE}[`*_.。\s]*")
_A_STATUS = regex.compile(r"done|down|okay|yes|red|green|(?:fail|pass|error|warn|alert|critical|success|resolve)\w*")


def _is_a_translation(words: str, note: str) -> bool:
    """A word that the note has may be the very answer that it asks for."""
    found = _BRACKETED.fullmatch(words)
    return found is not None and not (_A_STATUS.fullmatch(found[1]) or found[1].casefold() in note.casefold())


def report_in(text: str, last_words: str, note: str) -> str | None:
    """None if the run stays quiet. Remarks between its calls, or beside the marker, are left out."""
    report, marks = _MARK.subn("", last_words)
    if marks and len(report) <= _A_REMARK:
        return None
    if not report or len(text) - len(last_words) > _A_REMARK:
        return str(_MARK.sub("", text))
    return None if _ALONE.fullmatch(report) or _is_a_translation(report, note) else str(report)
