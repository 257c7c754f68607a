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


def _forget_namesakes(work: str, places: list[str]) -> None:
    """Another skill's module would stand in for the one of the same name in these places."""
    tops = tuple(os.path.join(work, top) for top in TOPS)
    for name, module in [*sys.modules.items()]:
        file = os.path.abspath(getattr(module, "__dict__", {}).get("__file__") or "/")
        if file.startswith(tops) and not file.startswith(f"{places[-1]}/"):
            paths = [os.path.join(place, *name.split(".")) for place in places]
            if any(os.path.exists(f"{path}.py") or os.path.isdir(path) for path in paths):
                del sys.modules[name]


def admit(work: str, scripts: list[str], marked: Callable[[ast.AST], ast.AST] | None) -> None:
    """Each finds the modules beside it and at the top of its skill. `marked` marks the formulas in a syntax tree."""
    plain, places = builtins.compile, {}
    for script in scripts:
        skill = os.path.join(work, *os.path.relpath(script, work).split("/")[:3])
        places[script] = [os.path.dirname(script), skill]
    sys.path.extend(dict.fromkeys(place for its in places.values() for place in its))

    def compiled(source: Any, filename: Any, mode: str, *rest: Any, **options: Any) -> Any:
        if isinstance(source, (str, bytes)) and (its := places.get(os.path.abspath(os.fsdecode(filename)))):
            first = next((n for n, place in enumerate(sys.path) if place.startswith(work)), 0)  # after the libraries
            sys.path[first:first] = its
            _forget_namesakes(work, its)
            if marked:
                source = ast.fix_missing_locations(marked(plain(source, filename, mode, ast.PyCF_ONLY_AST)))
        return plain(source, filename, mode, *rest, **options)

    vars(builtins).update(compile=compiled)
