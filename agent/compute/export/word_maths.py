"""A formula as an equation that Word can edit."""

from typing import Any

from agent.compute.export.maths import Node
from agent.compute.export.word_xml import element, text

_LARGE = set("∑∏∐∫∬∭∮⋃⋂⋁⋀⨁⨂")
_ENDS_A_TERM = set("=≠≈≡<>≤≥+−±,;")
_NO_WIDTH = Node("words", "\u200b")  # Word draws a dotted box for an argument that is empty


def _set(name: str, **settings: object) -> Any:
    return element(f"m:{name}Pr", *(element(f"m:{key}", val=value) for key, value in settings.items()))


def _argument(name: str, *nodes: Node) -> Any:
    return element(f"m:{name}", *_row([node for node in nodes if not node.is_empty] or [_NO_WIDTH]))


def _run(node: Node, *, is_text: bool = False) -> Any:
    style = _set("r", nor=1) if is_text or node.kind == "words" else _set("r", sty="p") if node.kind == "name" else None
    font = element("w:rPr", element("w:rFonts", ascii="Cambria Math", hAnsi="Cambria Math"))
    return element("m:r", style, font, text("m:t", node.text.replace("∗", "*")))


def _large(node: Node, operand: list[Node]) -> Any:
    sign, below, above = node.parts
    place = "undOvr" if node.kind == "limits" else "subSup"
    settings = _set("nary", chr=sign.text, limLoc=place, subHide=int(below.is_empty), supHide=int(above.is_empty))
    limits = element("m:sub", *_row([below])), element("m:sup", *_row([above]))
    return element("m:nary", settings, *limits, _argument("e", *operand))


def _row(nodes: list[Node]) -> list[Any]:
    nodes = [inner for node in nodes for inner in (node.parts if node.kind == "row" else [node]) if not inner.is_empty]
    made, at, signs = [], 0, [node.text for node in nodes if node.kind == "sign"]
    unpaired = "|{}" + "".join(pair for pair in ("()", "[]") if signs.count(pair[0]) != signs.count(pair[1]))
    while at < len(nodes):
        node, at = nodes[at], at + 1
        if node.kind in ("scripts", "limits") and node.parts[0].kind == "sign" and node.parts[0].text in _LARGE:
            start, depth = at, 0
            while at < len(nodes) and (at == start or depth or nodes[at].text not in {*_ENDS_A_TERM, ")", "]"}):
                depth += (nodes[at].kind == "sign") * ((nodes[at].text in "([") - (nodes[at].text in ")]"))
                at += 1
            made.append(_large(node, nodes[start:at]))
        elif node.kind == "sign":  # LibreOffice shows an error for a sign that lacks an operand or its pair
            is_alone = (at == len(nodes) and node.text not in ")]") or (at == 1 and node.text not in "([+−")
            made.append(_run(node, is_text=is_alone or node.text in unpaired))
        else:
            made += _row([node]) if node.kind == "row" else [_element(node)]
    return made


def _element(node: Node) -> Any:
    match node.kind, node.parts:
        case "fraction" | "stack", [above, below]:
            kind = _set("f", type="bar" if node.kind == "fraction" else "noBar")
            return element("m:f", kind, _argument("num", above), _argument("den", below))
        case "root", [body, index]:
            degree = element("m:deg", *_row([index]))
            return element("m:rad", _set("rad", degHide=int(index.is_empty)), degree, _argument("e", body))
        case "scripts", [base, below, above]:
            scripts = {name: part for name, part in (("Sub", below), ("Sup", above)) if not part.is_empty}
            scripts = scripts or {"Sup": above}
            arguments = (_argument(name.lower(), part) for name, part in scripts.items())
            return element(f"m:s{''.join(scripts)}", _argument("e", base), *arguments)
        case "limits", [base, below, above]:
            if above.is_empty:
                return element("m:limLow", _argument("e", base), _argument("lim", below))
            base = base if below.is_empty else Node("limits", parts=[base, below, Node("row")])
            return element("m:limUpp", _argument("e", base), _argument("lim", above))
        case "fenced", [body]:
            return element("m:d", _set("d", begChr=node.text, endChr=node.closing), _argument("e", body))
        case "accent", [body]:
            return element("m:acc", _set("acc", chr=node.text), _argument("e", body))
        case "line", [body]:
            return element("m:bar", _set("bar", pos=node.text), _argument("e", body))
        case "brace", [body]:
            side, other = ("top", "bot") if node.text == "⏞" else ("bot", "top")
            return element("m:groupChr", _set("groupChr", chr=node.text, pos=side, vertJc=other), _argument("e", body))
        case "box", [body]:
            return element("m:borderBox", _argument("e", body))
        case "grid", rows:
            columns = (element("m:mc", _set("mc", count=1, mcJc=side)) for side in node.text.split())
            settings = element("m:mPr", element("m:plcHide", val=1), element("m:mcs", *columns))
            return element(
                "m:m", settings, *(element("m:mr", *(_argument("e", cell) for cell in row.parts)) for row in rows)
            )
    return _run(node)


def equation(tree: Node) -> Any:
    return element("m:oMath", *_row([tree]))
