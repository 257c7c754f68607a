"""A PDF, by Typst. The text reaches one fixed template as JSON, so none of it is ever run."""

import json
from pathlib import Path
from typing import Any

import typst

from agent.compute import fonts
from agent.compute.blocks import Block, Document, lines_of
from agent.compute.export import direction, look, maths
from agent.compute.export.look import Picture
from agent.compute.export.paper import Paper

_TEMPLATE = Path(__file__).with_name("document.typ")


def _directed(blocks: list[Block], around: bool, *, is_inside: bool = False) -> list[dict[str, Any]]:
    """Each with its direction. What is inside a list keeps the list's."""
    out = []
    for block in blocks:
        way = around if is_inside and not block.rows else direction.is_from_right(lines_of([block]), around)
        items = [_directed(item, way, is_inside=block.kind == "list") for item in block.items]
        cells = [
            [(line, *direction.of_a_cell(line, align, way)) for line, align in zip(row, block.aligns, strict=True)]
            for row in block.rows
        ]
        if block.kind != "comment":
            out.append(vars(block) | {"from_right": way and block.kind != "code", "items": items, "rows": cells})
    return out


def write(source: Document, pictures: dict[str, Picture], paper: Paper, folder: Path) -> tuple[bytes, str]:
    """With a notice on missing glyphs."""
    text, lines = source.text, source.lines
    chosen, from_right = fonts.chosen_for(text), direction.is_from_right(lines)
    fitted = {address: picture.within(6.3, 5.5) for address, picture in pictures.items()}
    document = {
        "blocks": _directed(source.blocks, from_right),
        "notes": [{"lines": note, "from_right": direction.is_from_right(note, from_right)} for note in source.notes],
        "formulas": {span.tex: maths.tree(span.tex) for line in lines for span in line if span.tex},
        "pictures": {address: {"file": p.file.name, "width": p.width} for address, p in fitted.items()},
        "title": source.title,
        "language": direction.language_of(text)[:2] if from_right else fonts.language_of(text),
        "from_right": from_right,
        "fonts": chosen.families,
        "paper": paper[::-1] if source.is_wide else paper,
        "colours": {name.lower(): getattr(look, name) for name in ("INK", "ACCENT", "LINK", "QUIET", "RULE", "SHADE")},
    }
    (main := folder / "main.typ").write_bytes(_TEMPLATE.read_bytes())
    given = {"document": json.dumps(document, default=vars)}
    return typst.compile(main, root=folder, sys_inputs=given), chosen.notice
