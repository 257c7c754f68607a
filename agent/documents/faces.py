"""The fonts that this machine has. It needs the compute extra."""

import contextlib
from typing import Any

import typst
from fontTools.ttLib import TTFont

SANS = ("Inter", "Liberation Sans", "Arial", "Helvetica", "Noto Sans", "DejaVu Sans")


def installed() -> list[Any]:
    """Without the one that draws every letter as a box."""
    faces = typst.Fonts(include_embedded_fonts=False).fonts()
    return [face for face in faces if "LastResort" not in face.family.replace(" ", "")]


def plain_first(family: str) -> tuple[bool, bool, str]:
    return "Sans" not in family, "Mono" in family, family


def letters(face: Any) -> set[int]:
    with contextlib.suppress(Exception), TTFont(face.path, fontNumber=face.index, lazy=True) as font:  # if damaged
        return set(font.getBestCmap())
    return set()
