"""Word's XML, built as elements, so that no text is ever read as markup. Children go in the schema's order."""

import re
from typing import Any

from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls, qn


def element(tag: str, *children: Any, **attributes: object) -> Any:
    """Attributes take the tag's prefix. A child that is None or False is left out."""
    prefix = tag.partition(":")[0]
    made: Any = OxmlElement(tag, {qn(f"{prefix}:{name}"): str(value) for name, value in attributes.items()})
    made.extend(child for child in children if child is not None and child is not False)
    return made


def text(tag: str, words: str) -> Any:
    made = element(tag)
    made.text = words
    made.set(qn("xml:space"), "preserve")
    return made


def parsed(markup: str) -> Any:
    """Only ever our own markup, never a document's text."""
    return parse_xml(f"<w:all {nsdecls('w')}>{markup}</w:all>")[0]


def found(parent: Any, path: str) -> Any:
    """`path` is of names without their prefix, such as pPr/numPr."""
    return None if parent is None else parent.find("/".join(qn(f"w:{name}") for name in path.split("/")))


def value(parent: Any, path: str, attribute: str = "val") -> str:
    child = found(parent, path)
    return "" if child is None else str(child.get(qn(f"w:{attribute}"), ""))


def twips(parent: Any, path: str, *attributes: str) -> float:
    """Their sum, in twentieths of a point."""
    numbers = (value(parent, path, name) for name in attributes)
    return sum(abs(float(number)) for number in numbers if re.fullmatch(r"-?\d+\.?\d*", number))


def is_on(parent: Any, path: str) -> bool:
    return found(parent, path) is not None and value(parent, path) not in ("0", "false", "off")


def every(root: Any, *names: str) -> list[Any]:
    return list(root.iter(*(qn(f"w:{name}") for name in names)))
