"""Which kinds of work this installation can do. Nothing here loads their libraries."""

import sys
from importlib.util import find_spec

from agent.store.recipes import JobKind

_NEEDS = {
    JobKind.CODE: ("eryx", "xlsxwriter", "formualizer"),
    JobKind.CHART: ("vl_convert", "typst", "fontTools"),
    JobKind.DOCUMENT: ("vl_convert", "typst", "fontTools", "docx", "pptx", "math_core"),
}


def why_not(kind: JobKind) -> str:
    """Empty if it can."""
    if sys.platform == "win32":
        return "it needs Linux or macOS"
    if all(map(find_spec, _NEEDS[kind])):
        return ""
    if kind == JobKind.CODE and sys.version_info < (3, 12):
        return "its sandbox needs Python 3.12 or later, and this is 3.11"
    return "the compute extra is not installed"
