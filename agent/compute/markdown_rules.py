"""The Markdown that documents are written in: CommonMark with tables, footnotes, TeX and a few tags of HTML."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.footnote import footnote_plugin

TAGS = {
    **dict.fromkeys(("b", "strong"), "bold"),
    **dict.fromkeys(("i", "em"), "italic"),
    **dict.fromkeys(("s", "del", "strike"), "struck"),
    **dict.fromkeys(("u", "ins"), "underlined"),
    **dict.fromkeys(("code", "kbd"), "code"),
    "sup": "raised",
    "sub": "lowered",
}
_TAG = re.compile(rf"<(/?)({'|'.join(TAGS)})>", re.IGNORECASE)
_FORMULA = re.compile(
    r"(?<!\$)\$\$(?P<two>(?:\\.|[^$\\`]){1,4000})\$\$(?![$\d])"
    r"|(?<![A-Za-z\d$])\$(?P<one>(?!\s)(?:\\.|[^$\\`]){1,1000})(?<!\s)\$(?![$\d])"
    r"|\\\((?P<round>(?:\\[^()]|[^\\`]){1,1000})\\\)"
    r"|\\\[(?P<square>(?:\\[^][]|[^\\`]){1,4000})\\\]",
    re.DOTALL,
)
_DISPLAYED = re.compile(r"\$\$(?!\$)|\\\[|\\begin\{([A-Za-z]+\*?)\}")
_MOST_LINES = 100  # of one formula
_SURELY_TEX = re.compile(r"\\[A-Za-z]|[_^]\{")
_SIGNS = re.compile(r"[\\^_=<>+*]")
_PROSE = re.compile(
    r"[^\W\d_]{2}[,.;:]?\s+[^\W_]|[^\W_][,.;:]?\s+[^\W\d_]{2}|[\u0590-\u08ff\u3000-\ud7ff\uff00-\uffef]"
)
_WORDS = re.compile(r"[^\W\d_]{2}\s+[^\W\d_]{2}")
# What lies between two signs of money, as in "($) or ($)", "$5-$" or "$7, 5$".
_BETWEEN_PRICES = re.compile(
    r"\A[)\],.;:/*]|[(\[,/–—→←×÷≈<_]\Z|(?<![_^])[-+*=~]\Z"
    r"|\A\d[\d.,]*(?:[kKmMB]|bn)?[\s,;–-]*\s[\d.,]+\Z|\A\d.*US\Z"
)
_PLACEHOLDER = re.compile(r"[A-Za-z]{4,}")  # as in $name$
_ESCAPED = re.compile(r"(?<!\\)\\[-_.*+=]")  # by code that escapes all punctuation, and so brackets too
_BRACKETED = re.compile(r"\\\((?![^\W\d]\\\))[^\\^_=<>+*(]*\\\)")  # \(500\) may be a formula, or an escaped (500)
_ENDLESS_LABEL = re.compile(r"\[\^[^\] \n]{200}")
_PILED_UP = re.compile(r"[!^]?\[(?:[^][]{0,200}+\[){8}")  # the parser would search from each for its end
# A pattern, as ^[A-Z]+ is, or a power. An inline footnote has a word.
_NO_FOOTNOTE = re.compile(r"\^(?=\[(?:[^\]\n]{0,80}\](?:[+{]|\$(?!\d)|\[(?!\^))|(?:(?![A-Za-z]{3})[!-\\^-~]){0,80}\]))")
_BEGUN_IN_THIS_WORD = re.compile(r"(?<![\w*)%])(\*+)[^\W\d_][^\s*]*\Z")
_TIMES = re.compile(r"(?<=[A-Za-z\d)%])\*(?=[A-Za-z\d($€£]|[-.]\d)|(?<=\d)\*\*(?=\d)|(?<=\w\^)\*")


def may_be_brackets(typed: str) -> bool:
    return bool(_BRACKETED.fullmatch(typed))


def has_formulas_in_brackets(text: str) -> bool:
    insides = (found["round"] or found["square"] or "" for found in _FORMULA.finditer(text))
    return any(_SURELY_TEX.search(tex) or (re.search("[=^]", tex) and not _ESCAPED.search(tex)) for tex in insides)


def _is_maths(found: re.Match[str], *, is_among_formulas: bool = False) -> bool:
    """Dollars are also money, and a backslash also escapes a bracket. What is in doubt stays text."""
    kind = found.lastgroup or ""
    tex, following = found[kind].strip(), found.string[found.end() : found.end() + 1]
    if _SURELY_TEX.search(tex):
        return True
    if _ESCAPED.search(tex):
        return False
    if kind == "round":
        is_in_a_word = found.string[found.start() - 1 : found.start()].isalpha() and tex.isalpha()  # item\(s\)
        if (may_be_brackets(found[0]) or is_in_a_word) and not is_among_formulas:
            return False
        return bool(tex and (_SIGNS.search(tex) or not _PROSE.search(tex)))
    is_an_equation = not tex[:1].isdigit() and ("^" in tex or "=" in tex)
    if not tex or (_WORDS if is_an_equation else _PROSE).search(tex) or _BETWEEN_PRICES.search(tex):
        return False
    if kind == "square" or _PLACEHOLDER.fullmatch(tex):
        return bool(_SIGNS.search(tex))
    return len(tex) == 1 or not (following.isascii() and following.isalpha())  # $n$th, but not $HOME$PATH


def _formula(state: StateInline, silent: bool) -> bool:
    found = _FORMULA.match(state.src, state.pos, state.posMax)
    if not (found and _is_maths(found, is_among_formulas=bool(state.env.get("has_formulas")))):
        return False
    if not silent:
        token = state.push("formula", "", 0)
        token.content, token.markup = found[found.lastgroup or ""], found[0]
    state.pos = found.end()
    return True


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()


def _displayed(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """On lines of its own, which may begin with - or = and yet be no list or heading."""
    if state.is_code_block(first) or not (opening := _DISPLAYED.match(_line(state, first))):
        return False
    closing = rf"\end{{{opening[1]}}}" if opening[1] else {"$$": "$$", r"\[": r"\]"}[opening[0]]
    lines = []
    for number in range(first, min(end, first + _MOST_LINES)):
        lines.append(line := _line(state, number))
        if closing in (line[2:] if number == first else line) or not (line or lines[0] == opening[0]):
            break
    source = "\n".join(lines)
    tex = source if opening[1] else source[2:-2]
    if not (source.endswith(closing) and tex.strip()) or closing in source[2 : -len(closing)]:
        return False
    if "" in lines and (not _SIGNS.search(tex) or (_WORDS.search(tex) and not _SURELY_TEX.search(tex))):
        return False
    if not (opening[1] or lines[0] == opening[0] or ((found := _FORMULA.fullmatch(source)) and _is_maths(found))):
        return False
    if not silent:
        token = state.push("displayed", "", 0)
        token.content, token.markup, token.map = tex, source, [first, first + len(lines)]
        state.line = first + len(lines)
    return True


def _times(state: StateInline, silent: bool) -> bool:
    """The stars of 5*6*7 are not emphasis."""
    if not (found := _TIMES.match(state.src, state.pos, state.posMax)):
        return False
    begun = _BEGUN_IN_THIS_WORD.search(state.src, max(state.pos - 40, 0), state.pos)
    if begun and begun[1] == found[0]:  # they end it, as in *n*th
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _no_citation(state: StateInline, silent: bool) -> bool:
    """Keeps from the rules for links and footnotes what only looks like one, and what would take them too long."""
    patterns = (_PILED_UP, _ENDLESS_LABEL, _NO_FOOTNOTE)
    if not any(pattern.match(state.src, state.pos, state.posMax) for pattern in patterns):
        return False
    if not silent:
        state.pending += state.src[state.pos]
    state.pos += 1
    return True


def _tag(state: StateInline, silent: bool) -> bool:
    if not (found := _TAG.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        token = state.push("end_tag" if found[1] else "start_tag", found[2].lower(), 0)
        token.content = found[0]
    state.pos = found.end()
    return True


def has_more_cells(row: str, columns: int) -> bool:
    """The parser drops them."""
    return bool("".join(re.split(r"(?<!\\)\|", row.strip(" \t>").removeprefix("|"))[columns:]).strip())


def parser() -> MarkdownIt:
    made = MarkdownIt("js-default", {"inline_definitions": True, "store_labels": True})
    made.use(footnote_plugin, move_to_end=False, always_match_refs=True)
    made.block.ruler.before("table", "displayed", _displayed, {"alt": ["paragraph"]})
    for name, rule in {"formula": _formula, "times": _times, "tag": _tag}.items():
        made.inline.ruler.before("escape", name, rule)
    made.inline.ruler.before("link", "no_citation", _no_citation)
    return made
