"""Putting other people's text into our Markdown so that it stays text."""

import re
from datetime import datetime, tzinfo


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, max(map(len, re.findall("`+", text)), default=0) + 1)


def code(text: str) -> str:
    ticks, pad = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def fenced(text: str, language: str = "") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def plain(text: str) -> str:
    """Underscores between letters mean nothing to Markdown, so they are left."""
    marks = r"[\\`*\[\]~]|<(?=[A-Za-z/])|(?<!\w)_+|(?<!_)_+(?!\w)"
    return re.sub(marks, lambda found: "".join(f"\\{mark}" for mark in found[0]), text)


def linked(label: str, url: str) -> str:
    return f"[{plain(label)}]({url})" if url else plain(label)


def when(moment: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%Y-%m-%d %H:%M %Z}"
