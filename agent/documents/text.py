"""Bytes to text, by one call of a library."""

import re

_WITH_A_MARK = {
    "utf-8": "utf-8-sig",
    "utf-16le": "utf-16",
    "utf-16be": "utf-16",
    "utf-32le": "utf-32",
    "utf-32be": "utf-32",
}
# Hardly anyone saves in these, and short Windows-1252 is often taken for one of them.
_UNLIKELY = [
    *(f"mac{script}" for script in ("cyrillic", "greek", "iceland", "latin2", "turkish")),
    *(f"iso8859-{part}" for part in (3, 4, 10, 14, 16)),
    *(f"cp{page}" for page in (720, 737, 775, 856, 857, 860, 861, 862, 863, 864, 865, 869, 1006, 1125)),
    *("ibm855", "hp-roman8"),
]
# Mail and web pages that name the first of these are written in the second, which has more characters.
_WIDER = {
    **dict.fromkeys(("iso-8859-1", "latin1"), "windows-1252"),
    **dict.fromkeys(("gb2312", "gbk"), "gb18030"),
    **dict.fromkeys(("euc-kr", "ks_c_5601-1987"), "cp949"),
    **dict.fromkeys(("shift_jis", "x-sjis", "windows-31j"), "cp932"),
    **dict.fromkeys(("tis-620", "windows-874"), "cp874"),
    "iso-8859-9": "windows-1254",
    "iso-8859-8-i": "iso-8859-8",
    "iso-2022-jp": "iso2022_jp_ext",
    "big5": "cp950",
}
_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_SAMPLE, _STRAY = 200_000, 2


def widened(declared: str) -> str:
    return _WIDER.get(declared.lower(), declared)


def decoded(data: bytes, *, declared: str | None = None, is_html: bool = False) -> tuple[str, str]:
    """The text, and the name of the codec that writes it back."""
    from bs4 import UnicodeDammit

    found = UnicodeDammit(
        data,
        user_encodings=[widened(declared), "utf-8"] if declared else ["utf-8"],
        exclude_encodings=_UNLIKELY,
        is_html=is_html,
    )
    name = found.original_encoding or "utf-8"
    return found.unicode_markup or "", _WITH_A_MARK.get(name, name) if found.detector.sniffed_encoding else name


def is_a_guess(encoding: str) -> bool:
    return encoding not in ("utf-8", *_WITH_A_MARK.values())


def is_text(text: str) -> bool:
    """Any bytes decode as something. What tells a program or a database from text is its control characters."""
    start = text[:_SAMPLE]
    return len(_CONTROL.findall(start)) <= max(len(start) / 100, min(_STRAY, len(start) / 10))
