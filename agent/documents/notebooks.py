"""Jupyter notebooks: cells and their outputs. Plots become files."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from agent.documents import html, marks
from agent.documents.reading import Member, Reading

_PICTURES = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif"}
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_INLINE_PICTURE = re.compile(r"data:image/[\w+]+;base64,[\w+/=]+")


def _joined(source: str | list[str]) -> str:
    return "".join(source).rstrip()


def _shown(forms: dict[str, Any], name: str, members: list[Member]) -> str:
    if kind := next((kind for kind in _PICTURES if kind in forms), None):
        members.append(Member(f"{name}.{_PICTURES[kind]}", base64.b64decode(_joined(forms[kind]))))
        return marks.image(members[-1].name)
    if "<table" in (markup := _joined(forms.get("text/html", ""))):
        return html.markdown(markup)
    text = _joined(forms.get("text/markdown") or forms.get("text/latex") or forms.get("text/plain", ""))
    if markup and (not text or text.startswith("<")):
        text = html.markdown(markup) or text
    richer = [kind for kind in forms if not kind.startswith("text/")]
    return "\n".join(filter(None, [text, marks.left_out(f"its form as {kind}" for kind in richer)]))


def _cell(cell: dict[str, Any], number: int, language: str, members: list[Member]) -> Iterator[str]:
    source = _INLINE_PICTURE.sub("(a picture, left out)", _joined(cell.get("source", "")))
    yield f"[Cell {number}]"
    yield f"```{language}\n{source}\n```" if cell.get("cell_type") == "code" else source
    for place, forms in enumerate((cell.get("attachments") or {}).values(), 1):
        yield _shown(forms, f"cell-{number}-{place}", members)
    for place, output in enumerate(cell.get("outputs", ()), 1):
        if "data" in output:
            text = _shown(output["data"], f"cell-{number}-{place}", members)
        else:
            text = "\n".join(output.get("traceback", ())) or _joined(output.get("text") or output.get("evalue", ""))
        yield f"[Output]\n{_COLOUR.sub('', text)}"


def read(text: str) -> Reading:
    notebook, members = json.loads(text), list[Member]()
    language = notebook.get("metadata", {}).get("language_info", {}).get("name", "")
    cells = ["\n".join(_cell(cell, number, language, members)) for number, cell in enumerate(notebook["cells"], 1)]
    return Reading(marks.paragraphs(*cells), tuple(members))
