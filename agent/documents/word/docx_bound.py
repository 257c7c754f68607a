"""A content control may be bound to data elsewhere in the file. Word then shows that data, whatever text was saved."""

import contextlib
import re
from collections.abc import Iterator

from lxml import etree

from agent.documents.package import Element, Package, attribute, text_of
from agent.documents.word.docx_xml import SPELLED, W, new_run
from agent.text.lines import one_line

_STORE = re.compile(r"customxml/item\d+\.xml|docprops/(core|app)\.xml")
_PREFIX = re.compile(r"""xmlns:(\w+)=['"]([^'"]+)""")


def _values(package: Package, stores: list[str], binding: Element) -> Iterator[str]:
    prefixes = dict(_PREFIX.findall(attribute(binding, "prefixMappings")))
    for store in stores:
        with contextlib.suppress(etree.LxmlError):  # Word too keeps the saved text if it cannot follow the binding
            found = package.xml(store).xpath(attribute(binding, "xpath"), namespaces=prefixes)
            for node in found[:1] if isinstance(found, list) else []:
                yield one_line(node if isinstance(node, str) else text_of(node))


def name_newer_values(root: Element, package: Package) -> None:
    stores = [name for name in package if _STORE.fullmatch(name)]
    for binding in list(root.iter(f"{W}dataBinding")):
        control = binding.getparent().getparent()
        if binding.getparent().find(f"{W}text") is None or not (saved := control.findall(f"{W}sdtContent//{W}t")):
            continue
        values = set(_values(package, stores, binding)) - {""}
        if len(values) == 1 and (value := values.pop()).replace(" ", "") != "".join(
            "".join(map(text_of, saved)).split()
        ):
            saved[-1].addnext(mark := new_run(f" [Word shows instead: {value}]")[0])
            mark.set(SPELLED, "")
