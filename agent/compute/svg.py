"""SVG to PNG. The library would fetch or read whatever an SVG points to, so one that points anywhere is refused."""

import re

import vl_convert
from lxml import etree

from agent.errors import Refused

_MOST_PIXELS = 6000  # along a side
_POINTS_OUT = re.compile(r"url\((?!\s*['\"]?#)|@import", re.IGNORECASE)


def checked(svg: bytes) -> etree._Element:
    try:
        root = etree.fromstring(svg, etree.XMLParser(resolve_entities=False, no_network=True, remove_pis=True))
    except etree.XMLSyntaxError:
        raise Refused("It is not a well-formed SVG.") from None
    for element in root.iter(etree.Element):
        name = etree.QName(element).localname
        links = [value for key, value in element.items() if key.endswith("href") and not value.startswith("#")]
        styles = [value for key, value in element.items() if key != "aria-label"]
        styles += [element.text or ""] if name == "style" else []
        if links or name in ("image", "feImage", "script", "foreignObject") or any(map(_POINTS_OUT.search, styles)):
            raise Refused("A picture cannot hold links or other images: nothing is fetched or read for it.")
    return root


def png(root: etree._Element) -> bytes:
    """At twice its size, for sharp screens and for print."""
    sides = [float(found[0]) for side in ("width", "height") if (found := re.match(r"\d+", root.get(side, "")))]
    if (longest := max(sides, default=0)) > _MOST_PIXELS:
        raise Refused(f"It would be {longest:,.0f} pixels long, and the limit is {_MOST_PIXELS:,}. Show fewer values.")
    try:
        return vl_convert.svg_to_png(etree.tostring(root, encoding="unicode"), scale=2 if longest <= 2000 else 1)
    except ValueError:
        raise Refused("It is not an SVG that can be drawn.") from None
