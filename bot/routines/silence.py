"""Whether a run has a report. In doubt it has: a lost report is worse than a posted marker.

A run is told to answer with a sign, which no language changes. Earlier runs in its window, or its note, may say
`[quiet]`, which models bend and translate.
"""

import regex

from agent import prompts
from agent.text.lines import shortened

_A_REMARK = 200  # characters
_SIGN = rf"(?:{prompts.QUIET.strip('[]')}|quiet)"
_OPEN, _CLOSE, _STYLE = r"[\[\uff3b【〔]", r"[\]\uff3d】〕]", r"[`*_\\\s]{0,9}"
_NO_VALUE = r"(?<!(?:[:\uff1a=][*_]{0,3}|\n {0,9}[-•])[`*_\\ ]{0,9})"  # as it is in "Blockers: [∅]"
_BRACKETED = rf"{_OPEN} ?{_SIGN} ?\\?{_CLOSE}[`*_.。\s]{{0,9}}"
_MARK = regex.compile(f"^{_STYLE}{_BRACKETED}|{_STYLE}{_NO_VALUE}{_BRACKETED}$", regex.IGNORECASE)
_ALONE = regex.compile(rf"[\p{{P}}\s`<>]*(?:{_SIGN}|[Ø⌀])[\p{{P}}\s`<>]*", regex.IGNORECASE)
# "Quiet" and "silence". Any other word in brackets may be a whole report, as `[offline]` is.
_TRANSLATIONS = (
    "silent|silence|silencieux|silencieuse|calme|tranquille",  # English, French
    "still|stille|ruhe|ruhig|leise|stumm|schweigen|stil|stilte|rustig",  # German, Dutch
    "sil[eê]ncio|silencios[oa]|tranq[uü]ill?[oa]|callado|quieto|silenzio|silenzioso|silenci",  # Iberian, Italian
    "tyst|tystnad|stilhed|stillhet|hiljaa|hiljainen|hiljaisuus|vaikne|vaikus",  # Nordic, Estonian
    "cisza|cicho|ticho|klid|tiho|tišina|csend|csendes|liniște|tăcere|tyla|klusums",  # Central European, Baltic
    "тихо|тишина|молчание|тиша|мовчання|ησυχία|σιωπή|sessiz|sessizlik",  # Cyrillic, Greek, Turkish
    "هادئ|هدوء|صمت|صامت|سكوت|سکوت|ساکت|خاموش|שקט|शांत|मौन|चुप|নীরব|শান্ত",  # Arabic, Persian, Hebrew, Indic
    "[静靜]默|安[静靜]|沉默|[静靜]音|静かに?|静寂|沈黙|조용[히함]?|침묵",  # Chinese, Japanese, Korean
    "เงียบ|im lặng|yên lặng|diam|senyap|hening|tenang|tahimik|kimya",  # Southeast Asian, Swahili
)
_TRANSLATED = regex.compile(rf"[\p{{Ps}}<] ?({'|'.join(_TRANSLATIONS)})\b", regex.IGNORECASE)
_AROUND = regex.compile(r"[\p{P}\s`<>]*")


def _is_a_translation(words: str, note: str) -> bool:
    """One that the note has in brackets may be the very answer that it asks for."""
    if not ((found := _TRANSLATED.search(words)) and _AROUND.fullmatch(_TRANSLATED.sub("", words))):
        return False
    return found[1].casefold() not in map(str.casefold, _TRANSLATED.findall(note))


def report_in(text: str, last_words: str, note: str) -> str | None:
    """None if the run stays quiet. Remarks between its calls, or beside the marker, are left out."""
    report, marks = _MARK.subn("", last_words)
    if marks and len(report) <= _A_REMARK:
        return None
    if not report or len(text) - len(last_words) > _A_REMARK:
        return str(_MARK.sub("", text))
    return None if _ALONE.fullmatch(report) or _is_a_translation(report, note) else str(report)


def unposted(text: str, last_words: str) -> str:
    """What a quiet run said besides the exact sign: at its end, or else between its calls."""
    return shortened(last_words.replace(prompts.QUIET, "").strip() or text.replace(prompts.QUIET, ""), _A_REMARK)
