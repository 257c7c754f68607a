"""Inside the sandbox: a skill's script runs as it would from a command line, and counts as the code's own text."""

import ast
import builtins
import os
import sys
from collections.abc import Callable
from typing import Any

TOPS = ("channel/skills/", "team/skills/")
_LIBRARIES = ("openpyxl", "xlsxwriter", "pypdf", "sqlite")


def scripts_in(work: str) -> list[str]:
    tops = [top for top in (os.path.join(work, top) for top in TOPS) if os.path.isdir(top)]
    walked = [(folder, name) for top in tops for folder, _, names in os.walk(top) for name in names]
    return sorted(os.path.join(folder, name) for folder, name in walked if name.endswith(".py"))


def libraries_of(scripts: list[str]) -> str:
    """Those that they name, of the ones that are mended only for code that names them."""
    named = set[str]()
    for script in scripts:
        with open(script, "rb") as file:
            text = file.read()
        named.update(name for name in _LIBRARIES if name.encode() in text)
    return " ".join(sorted(named))


def admit(work: str, scripts: list[str], marked: Callable[[ast.AST], ast.AST] | None) -> None:
    """Each finds the modules beside it and at the top of its skill. `marked` marks the formulas in a syntax tree."""
    plain, places = builtins.compile, {}
    for script in scripts:
        skill = os.path.join(work, *os.path.relpath(script, work).split("/")[:3])
        places[script] = [os.path.dirname(script), skill]
    sys.path.extend(dict.fromkeys(place for its in places.values() for place in its))

    def compiled(source: Any, filename: Any, mode: str, *rest: Any, **options: Any) -> Any:
        if isinstance(source, (str, bytes)) and (its := places.get(os.path.abspath(os.fsdecode(filename)))):
            first = sys.path.index(work) if work in sys.path else 0  # after the libraries, and before other skills
            sys.path[first:first] = its
            if marked:
                source = ast.fix_missing_locations(marked(plain(source, filename, mode, ast.PyCF_ONLY_AST)))
        return plain(source, filename, mode, *rest, **options)

    vars(builtins).update(compile=compiled)
