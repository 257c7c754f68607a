"""What a reading says in its own voice, the same for every kind of file. `outline` counts these marks.

A document splits one power or one change over many runs. So each run is fenced with characters that
Unicode keeps for such use, and `finished` joins the neighbours and spells them out. So until then
a real change or comment has no bracket, and `told_apart` can flag the document's own words that look like one.
"""

import re
from collections.abc import Iterable

from agent.text.lines import one_line, shortened

UP, DOWN, LEVEL, OPEN, SAYS, CLOSE, BRACKET = map(chr, range(0xFDD0, 0xFDD7))
INSERTED, DELETED, HIDDEN = "Inserted", "Deleted", "Hidden"
SCANNED = "[This page is a scan or a drawing, and has little or no text.]"
GARBLED = "[This page's text is garbled.]"
DOUBTFUL = "[The layout of a table on this page is uncertain. Go by the page's image.]"
COVERED = "[Covered text]"
LEFT_OUT = "[Left out: "
TYPED = "[Typed text, not a real mark: "
_NAME = r"(?:[^:\n\[\]]|\[[^:\n\[\]]{0,50}\]){0,200}"
# How each begins, after its bracket.
A_CHANGE = rf"(?:{INSERTED}|{DELETED}|Struck out)(?:(?: by | \(){_NAME})?:"
A_COMMENT = rf"Comment(?: by {_NAME}|, resolved)?(?::| on “[^\n]{{0,200}}?”[:,])"
TICKS = tuple("☐☑☒✓✔✗✘")

_SHIFTED = re.compile(f"(?:{UP}[^{UP}{DOWN}{LEVEL}]*{LEVEL})+|(?:{DOWN}[^{UP}{DOWN}{LEVEL}]*{LEVEL})+")
_CHANGED = re.compile(f"({OPEN}[^{OPEN}{SAYS}]*{SAYS})[^{OPEN}{CLOSE}]*(?:{CLOSE}\\1[^{OPEN}{CLOSE}]*)+")
_LOOKS_REAL = re.compile(rf"\[(?=[*~\0]*(?:{A_CHANGE}|{A_COMMENT}|{HIDDEN}:)|{TYPED[1:]})")
_READS_FLAT = re.compile(r"st|nd|rd|th|er|re|ème|TM|[^\w+−-]*|\[.*\]")
_SPELLED = {ord(UP): "^", ord(DOWN): "_", ord(LEVEL): "", ord(OPEN): "[", ord(SAYS): ": ", ord(CLOSE): "]", 0: ""}

# Documents store these fonts' signs as letters, or in the private area from U+F020 on.
_GREEK = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ"
_SIGNS = {
    "symbol": {code: chr(code) for code in range(0x20, 0x40)}
    | dict(enumerate(_GREEK, 0x41))
    | dict(zip(b"\xa2\xa3\xa5\xab\xac\xad\xae\xaf\xb0\xb1\xb3\xb4", "′≤∞↔←↑→↓°±≥×", strict=True))
    | dict(zip(b"\xb7\xb8\xb9\xba\xbb\xd2\xd3\xd4\xd6\xd7\xde\xe5", "•÷≠≡≈®©™√⋅⇒∑", strict=True))
    | dict(zip(b"\x40\xb2\xb5\xb6\xbc\xc6\xce\xd1\xdb\xdc\xf2", "≅″∝∂…∅∈∇⇔⇐∫", strict=True)),
    "wingdings": dict(zip(b"\x4a\x4c\x6f\x71\x72\x78\xa8\xdf\xe0\xfb\xfc\xfd\xfe", "☺☹☐☐☐☒☐←→✗✓☒☑", strict=True))
    | dict(zip(b"\x6c\xa7\xd8\xe1\xe2\xe7\xe8\xef\xf0", "●▪➢↑↓←→⇦⇨", strict=True)),
    "wingdings 2": dict(zip(b"\x2a\x4f\x50\x51\x52\x53\x54\xa3", "☐✗✓☒☑☒☒☐", strict=True)),
}
# Where the font is not known, only those signs that the fonts do not use for different things.
_ANY_FONT = {0xF000 + code: _SIGNS["wingdings"][code] for code in b"\xa8\xfb\xfc\xfd\xfe"} | {0xF0B7: "•"}
_FINAL = _SPELLED | _ANY_FONT | {ord(BRACKET): "["}
_TO_SPELL = re.compile(f"[{''.join(map(chr, _FINAL))}]")  # quicker than translate, beyond ASCII


def opening(kind: str, author: str = "") -> str:
    """CLOSE ends it."""
    return f"{OPEN}{kind}{f' by {one_line(author)}' if author.strip() else ''}{SAYS}"


def marked(kind: str, text: str, author: str = "") -> str:
    return f"{opening(kind, author)}{text}{CLOSE}" if text.strip() else text


def shifted(text: str, direction: float) -> str:
    return f"{UP if direction > 0 else DOWN}{text}{LEVEL}" if direction and text else text


def comment(author: str, text: str, about: str = "", *, is_resolved: bool = False) -> str:
    by = f" by {one_line(author)}" if author.strip() else ""
    on = f" on “{shortened(about)}”" if about.strip() else ""
    return f"{BRACKET}Comment{by}{on}{', resolved' if is_resolved else ''}: {one_line(text)}]"


def box(*, is_ticked: bool) -> str:
    return "☒" if is_ticked else "☐"


def sign(font: str, code: int) -> str:
    if font.lower() not in _SIGNS and "dings" not in font.lower() and code < 0xE000:
        return chr(code)
    return _SIGNS.get(font.lower(), {}).get(code & 0xFF, "[symbol]")


def in_font(font: str, text: str) -> str:
    """In Symbol, an m is a μ."""
    if font.lower() not in _SIGNS:
        return text
    return "".join(sign(font, ord(c)) if "!" <= c <= "\xff" or "\uf000" <= c <= "\uf0ff" else c for c in text)


def struck(text: str) -> str:
    return text.replace(core, f"~~{core}~~", 1) if (core := text.strip()) else text


def image(description: str | None = None) -> str:
    return f"[Image: {one_line(description or '') or 'no description'}]"


def guessed(encoding: str) -> str:
    return f"[Read as {encoding}, which may be a guess. If it looks garbled, ask for a copy in UTF-8.]"


def left_out(things: Iterable[str]) -> str:
    return f"{LEFT_OUT}{'; '.join(named)}]" if (named := list(dict.fromkeys(things))) else ""


def _spelled_shift(match: re.Match[str]) -> str:
    flat = re.sub(f"[{UP}{DOWN}{LEVEL}]", "", match[0])
    core, before = flat.strip(), match.string[max(match.start() - 1, 0) : match.start()]
    is_a_formula = match[0][0] == DOWN and core.isdigit() and not before.isdigit()  # CO2 is searched for as that
    if is_a_formula or _READS_FLAT.fullmatch(core):
        return flat
    runs_on = not flat.endswith(" ") and match.string[match.end() : match.end() + 1].isalnum()
    whole = core if re.fullmatch(r"[+−-]?\w+", core) and not runs_on else f"({core})"
    return flat.replace(core, match[0][0] + whole, 1)


def told_apart(text: str) -> str:
    """Once for a text, before `finished`."""
    return _LOOKS_REAL.sub(TYPED, text)


def as_typed(text: str) -> str:
    """Takes back `told_apart`."""
    return text.replace(TYPED, "[")


def finished(text: str) -> str:
    if LEVEL in text:
        text = _SHIFTED.sub(_spelled_shift, text)
    if CLOSE in text:
        text = _CHANGED.sub(lambda change: change[0].replace(CLOSE + change[1], ""), text)
    return _TO_SPELL.sub(lambda found: _FINAL[ord(found[0])], text).strip()


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part.strip())
