"""TeX as a tree of plain data, by way of math-core's MathML. What the tree cannot hold is not guessed at."""

import html
import re
from dataclasses import dataclass, field, replace
from functools import cache

import math_core
from lxml import etree

from agent.compute.blocks import Line, Span

_CONVERTER = math_core.LatexToMathML(fancy_error=False, allow_unreliable_rendering=True)
_INVISIBLE = re.compile("[\u2061-\u2064\ufe00-\ufe0f]")
_UNNUMBERED = re.compile(r"(\\(?:begin|end)\{(?:equation|align|gather|multline))\}")  # each would be number 1
_ENVIRONMENT = re.compile(r"\\begin\{([^{}]*)\}.*?\\end\{\1\}", re.DOTALL)
_ENTITY = re.compile(r"&(?!(?:lt|gt|amp|quot);)[A-Za-z]+;")  # HTML's, which XML lacks
_OPENING, _CLOSING = set("([{|‖∥⟨⌊⌈") | {""}, set(")]}|‖∥⟩⌋⌉") | {""}
_ACCENTS = dict(zip("ˆ^˜~¯‾˙¨ˇ˘→", "\u0302\u0302\u0303\u0303\u0304\u0304\u0307\u0308\u030c\u0306\u20d7", strict=True))
_ACCENTS |= {mark: mark for mark in _ACCENTS.values()}
_LEAVES = ("letter", "number", "sign", "name", "words")
_SPACED = set("=≠≈≡<>≤≥+−±×÷→⇒∈")
_DEEPEST = 30


@dataclass(frozen=True)
class Node:
    """`parts` are, for a fraction or a stack: above and below. A root: its body and index. Scripts or limits: the
    base, below and above. A grid: rows. An accent, a box, a line, a brace or what is fenced: its body."""

    kind: str
    text: str = (
        ""  # of a leaf, an accent or a brace; which side a line is on; the opening fence; the columns' alignments
    )
    parts: list["Node"] = field(default_factory=list)
    closing: str = ""

    @property
    def is_empty(self) -> bool:
        return self.kind == "row" and all(part.is_empty for part in self.parts)


_NOTHING = Node("row")


class _Unknown(Exception):
    pass


def _leaf(element: etree._Element) -> Node:
    if not (text := _INVISIBLE.sub("", "".join(element.itertext()))):
        return Node("words", "\u2009") if element.get("lspace", "0") != "0" else _NOTHING  # as in sin x
    if element.tag in ("mn", "mtext"):
        return Node("number" if element.tag == "mn" else "words", text)
    if text.isalpha() and (len(text) > 1 or element.get("mathvariant") == "normal"):
        return Node("name", text)
    return Node("letter" if element.tag == "mi" else "sign", text)


def _row(element: etree._Element, parts: list[Node]) -> Node:
    if len(parts) > 2 and all(end.tag == "mo" and end.get("stretchy") != "false" for end in (element[0], element[-1])):
        opening, closing = parts[0].text, parts[-1].text
        if opening in _OPENING and closing in _CLOSING:
            return Node("fenced", opening, [Node("row", parts=parts[1:-1])], closing)
    return Node("row", parts=[inner for part in parts for inner in (part.parts if part.kind == "row" else [part])])


def _marked(side: str, base: Node, mark: str) -> Node:
    if mark in ("\u0332", "\u0305", "_"):
        return Node("line", side, [base])
    if mark in ("⏞", "⏟"):
        return Node("brace", mark, [base])
    if side == "top" and mark in _ACCENTS:
        return Node("accent", _ACCENTS[mark], [base])
    raise _Unknown


def _node(element: etree._Element, depth: int = 0) -> Node:
    if element.tag in ("mi", "mn", "mo", "mtext"):
        return _leaf(element)
    if depth > _DEEPEST:
        raise _Unknown
    parts = [_node(child, depth + 1) for child in element]
    match element.tag, parts:
        case "math" | "mrow" | "mtd" | "mstyle" | "mpadded", _:
            return _row(element, parts)
        case "mspace", _:
            width = re.match(r"[\d.]+", element.get("width", ""))
            return Node("words", "\u2003" if float(width[0]) >= 1 else "\u2009") if width else _NOTHING
        case "mfrac", [_, _]:
            return Node("stack" if re.fullmatch("0[a-z]*", element.get("linethickness", "")) else "fraction", "", parts)
        case "msqrt", _:
            return Node("root", parts=[_row(element, parts), _NOTHING])
        case "mroot", [_, _]:
            return Node("root", parts=parts)
        case "mover" | "munder", [base, mark] if "true" in (element.get("accent"), element.get("accentunder")):
            return _marked("top" if element.tag == "mover" else "bot", base, mark.text)
        case "msub" | "munder", [base, below]:
            return Node("scripts" if element.tag == "msub" else "limits", parts=[base, below, _NOTHING])
        case "msup" | "mover", [base, above]:
            return Node("scripts" if element.tag == "msup" else "limits", parts=[base, _NOTHING, above])
        case "msubsup" | "munderover", [_, _, _]:
            return Node("scripts" if element.tag == "msubsup" else "limits", parts=parts)
        case "mtr", _:
            return Node("row", parts=parts)
        case "mtable", [_, *_] if "border" not in etree.tostring(element, encoding="unicode"):
            columns = max(len(row.parts) for row in parts)
            rows = [replace(row, parts=row.parts + [_NOTHING] * (columns - len(row.parts))) for row in parts]
            sides = (re.search(r"text-align: (left|right)", cell.get("style", "")) for cell in max(element, key=len))
            return Node("grid", " ".join(side[1] if side else "center" for side in sides), rows)
        case "menclose", _ if element.get("notation") == "box":
            return Node("box", parts=[_row(element, parts)])
    raise _Unknown


@cache
def tree(tex: str) -> Node | None:
    tex = _UNNUMBERED.sub(r"\1*}", re.sub(r"(?<!\\)%", r"\\%", tex))  # to TeX, the rest of "5% + x" is a comment
    if "\\\\" in _ENVIRONMENT.sub("", tex):  # or the lines would run together
        tex = rf"\begin{{aligned}}{tex}\end{{aligned}}"
    if "\\tag" in tex and not _UNNUMBERED.search(tex.replace("*", "")):
        tex = rf"\begin{{equation*}}{tex}\end{{equation*}}"
    try:
        markup = _CONVERTER.convert_with_local_state(tex, displaystyle=True)
        found = _node(etree.fromstring(_ENTITY.sub(lambda name: html.unescape(name[0]), markup)))
    except (math_core.LatexError, etree.XMLSyntaxError, _Unknown):
        return None
    return None if found.is_empty else found


def _flat(node: Node, style: Span) -> Line:
    is_a_script = style.raised or style.lowered
    if node.kind in _LEAVES:
        text = f" {node.text} " if node.text in _SPACED and not is_a_script else node.text.replace("∗", "*")
        return [replace(style, text=text, italic=node.kind == "letter" and text.isalpha())]
    if node.kind in ("row", "fenced"):
        inside = [span for part in node.parts for span in _flat(part, style)]
        return [s for s in (replace(style, text=node.text), *inside, replace(style, text=node.closing)) if s.text]
    if node.kind != "scripts" or is_a_script:
        raise _Unknown
    base, below, above = node.parts
    return _flat(base, style) + _flat(below, replace(style, lowered=True)) + _flat(above, replace(style, raised=True))


def on_one_line(formula: Span) -> Line | None:
    """As ordinary text, if raised and lowered letters are all that it needs."""
    try:
        return _flat(found, replace(formula, tex="")) if (found := tree(formula.tex)) else None
    except _Unknown:
        return None
