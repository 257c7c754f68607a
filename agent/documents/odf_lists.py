"""OpenDocument's clause numbers. Each list has its own count, unless it says that it continues another."""

from agent.documents import marks
from agent.documents.numbering import spelled
from agent.documents.package import Element, attribute, name_of

Count = list[int]  # the number that each level has reached


def _number(element: Element, name: str, default: int = 1) -> int:
    return int(attribute(element, name) or default)


class Counts:
    def __init__(self) -> None:
        self.of_headings: Count = []
        self._by_id: dict[str, Count] = {}
        self._last_by_style: dict[str, Count] = {}

    def of(self, a_list: Element) -> Count:
        """`a_list` may also be a paragraph that names its list."""
        style, key = attribute(a_list, "style-name"), attribute(a_list, "list-id") or attribute(a_list, "id")
        count = self._by_id.get(attribute(a_list, "continue-list") or attribute(a_list, "list-id"))
        if count is None:
            goes_on = attribute(a_list, "continue-numbering") == "true" or attribute(a_list, "continue-list")
            count = self._last_by_style.get(style, []) if goes_on else []
        if key:
            self._by_id[key] = count
        self._last_by_style[style] = count
        return count


def label(style: Element, count: Count, depth: int, item: Element) -> str:
    """Counts one more item."""
    levels = {_number(level, "level") - 1: level for level in ([] if style is None else style)}
    starts = [_number(levels.get(n), "start-value") for n in range(depth + 1)]
    number = count[depth] + 1 if len(count) > depth else starts[depth]
    count[:] = [*(count + starts[len(count) :])[:depth], _number(item, "start-value", number)]
    if not attribute(level := levels.get(depth), "num-format"):
        sign = attribute(level, "bullet-char") or attribute(level, "num-prefix") + attribute(level, "num-suffix")
        is_telling = sign in marks.TICKS or any(map(str.isalpha, sign[1:]))
        return f"{sign} " if is_telling else "" if name_of(item) == "h" else "- "
    shown = range(max(depth + 1 - _number(level, "display-levels"), 0), depth + 1)
    digits = ".".join(spelled(count[n], form) for n in shown if (form := attribute(levels.get(n), "num-format")))
    return f"{attribute(level, 'num-prefix')}{digits}{attribute(level, 'num-suffix')} "
