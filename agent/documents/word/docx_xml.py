"""Small moves on a DOCX's XML, by which what anydoc would drop is made into text."""

from lxml import etree

from agent.documents.package import Element

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
SPELLED = "spelled"  # an attribute of ours, on a text whose signs are no longer in its run's font
CONTENT = (f"{W}t", f"{W}delText", f"{MATH}t", f"{W}sym", f"{W}drawing", f"{W}pict", f"{W}object")


def value(element: Element, default: str = "") -> str:
    return default if element is None else str(element.get(f"{W}val", default))


def whole_number(text: str | None, default: int = 0) -> int:
    try:
        return int(text or "")
    except ValueError:
        return default


def is_on(switch: Element) -> bool:
    return switch is not None and value(switch) not in ("0", "false", "off")


def shows_something(piece: Element) -> bool:
    """`piece` is one of CONTENT."""
    return piece.tag not in CONTENT[:3] or bool((piece.text or "").strip())


def is_empty(element: Element) -> bool:
    return not any(map(shows_something, element.iter(*CONTENT)))


def become_text(element: Element, text: str, space: str = W) -> None:
    element.clear()
    element.tag, element.text = f"{space}t", text
    element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


def new_run(text: str, space: str = W) -> Element:
    run = etree.Element(f"{space}r")
    for number, line in enumerate(text.split("\n")):
        if number:
            etree.SubElement(run, f"{W}br")
        become_text(etree.SubElement(run, "t"), line, space)
    return run


def replace(element: Element, others: list[Element]) -> None:
    for other in others:
        element.addprevious(other)
    element.getparent().remove(element)


def next_paragraph(paragraph: Element) -> Element:
    """None if a table or the end of the cell or the text comes first."""
    following = next(paragraph.itersiblings(f"{W}p", f"{W}tbl"), None)
    return following if following is not None and following.tag == f"{W}p" else None
