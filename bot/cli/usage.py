"""`threadpad usage`: who and what has spent how much. It loads no model and no prices."""

import json
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from rich.cells import cell_len, set_cell_size

from agent.errors import Refused
from agent.store.stores import Stores
from agent.store.usage import DIRECT, By, Group, Spent
from bot.replies.money import dollars, has_no_price, in_dollars
from bot.store import followups, threads

_EPOCH = date(1970, 1, 1)
_NOTE_LENGTH = 40
_WIDEST_NAME = 72
_CHANNELS = {DIRECT: "(direct messages)", "terminal": "(terminal)", "": "(erased threads)"}
_NO_MODEL = "(not recorded)"
_NO_ROUTINE = "(no routine)"
_ERASED_ROUTINES = "(routines of erased threads)"


@dataclass(frozen=True)
class _Line:
    name: str
    turns: int
    spent: Spent


def first_day(since: str | None) -> date:
    try:
        return _EPOCH if since is None else date.fromisoformat(since)
    except ValueError:
        raise Refused("--since needs a date such as 2026-03-01. Days are counted in UTC.") from None


async def _routine(stores: Stores, set_in: int, number: int) -> str:
    """Its words are never stored with the counts, so they go when they are deleted or erased."""
    if not number:
        return _NO_ROUTINE
    home = await threads.by_id(stores.database, set_in)
    if home is None or (item := await followups.get(stores.database, (home.key, number))) is None:
        return _ERASED_ROUTINES
    note = " ".join(item.note.split())
    note = note if len(note) <= _NOTE_LENGTH else note[: _NOTE_LENGTH - 1] + "…"
    return f"{note} ({item.name.lower()} in {home.key})" if note else f"{item.name} in {home.key}"


async def _names(stores: Stores, by: By, groups: Sequence[Group]) -> list[str]:
    if by == "routine":
        return [await _routine(stores, *map(int, group.key)) for group in groups]
    if by == "model":
        return [str(group.key[0]) or _NO_MODEL for group in groups]
    namesakes, names = Counter(group.name for group in groups), []
    for group in groups:
        key, mark = str(group.key[0]), "#" if by == "channel" else ""
        if by == "channel" and key in _CHANNELS:
            names.append(_CHANNELS[key])
        elif group.name:
            names.append(mark + group.name + (f" ({key})" if namesakes[group.name] > 1 else ""))
        else:
            names.append(key)
    return names


async def _lines(stores: Stores, by: By, groups: Sequence[Group]) -> list[_Line]:
    """The dearest first."""
    lines: dict[object, _Line] = {}
    for name, group in zip(await _names(stores, by, groups), groups, strict=True):
        key = name if by == "routine" else group.key  # the erased ones are one line
        before = lines.get(key, _Line(name, 0, Spent()))
        lines[key] = _Line(name, before.turns + group.turns, before.spent + group.spent)
    return sorted(lines.values(), key=lambda line: (-line.spent.cost, -line.spent.tokens, line.name))


def _cells(line: _Line) -> list[str]:
    spent = line.spent
    name = "".join(char if char.isprintable() else " " for char in line.name)
    about = "~" if spent.estimated else ""
    cost = "unknown" if has_no_price(spent) else about + dollars(spent) + ("+" if spent.unpriced else "")
    return [name, f"{line.turns:,}", f"{about}{spent.tokens:,}", f"{spent.cached:,}", cost]


def _table(by: By, lines: Sequence[_Line]) -> str:
    """A name that is too wide gets a line of its own, and so is never cut."""
    rows = [[by.capitalize(), "Turns", "Tokens", "Cached", "Cost"], *map(_cells, lines)]
    widths = [max(map(len, column)) for column in zip(*(row[1:] for row in rows), strict=True)]
    widest = _WIDEST_NAME
    if sys.stdout.isatty():
        widest = max(shutil.get_terminal_size().columns - sum(2 + width for width in widths), len(by))
    room = max(width for row in rows if (width := cell_len(row[0])) <= widest)
    return "\n".join(
        (set_cell_size(name, room) if cell_len(name) <= room else f"{name}\n{' ' * room}")
        + "".join(f"  {figure:>{width}}" for figure, width in zip(figures, widths, strict=True))
        for name, *figures in rows
    )


def _object(line: _Line) -> dict[str, object]:
    """A part of a cost never passes for the whole."""
    spent = line.spent
    counts = {"name": line.name, "turns": line.turns, "tokens": spent.tokens, "cached": spent.cached}
    if has_no_price(spent):
        return {**counts, "cost": None}
    if spent.unpriced:
        return {**counts, "cost": None, "known_cost": in_dollars(spent)}
    return {**counts, "cost": in_dollars(spent)}


def _doubts(total: Spent, *, as_json: bool) -> list[str]:
    doubts = []
    if total.unpriced:
        effect = "A cost with + leaves some of them out."
        if as_json:
            effect = "A cost that would include any is null, and known_cost has the rest."
        effect = "" if has_no_price(total) else effect
        doubts.append(f"{total.unpriced:,} tokens have no known price. {effect}".strip())
    if total.estimated:
        mark = "" if as_json else " (~)"
        doubts.append(f"{total.estimated:,} tokens are estimated{mark}, since the server did not count them.")
    return doubts


async def report(stores: Stores, by: By, since: date, as_json: bool) -> None:
    groups = await stores.usage.grouped(by, (since - _EPOCH).days)
    lines = await _lines(stores, by, groups)
    total = _Line("Total", sum(group.turns_begun for group in groups), sum((group.spent for group in groups), Spent()))
    doubts = _doubts(total.spent, as_json=as_json)
    if as_json:
        print(json.dumps([_object(line) for line in lines]))
        sys.stderr.writelines(f"{doubt}\n" for doubt in doubts)
    elif lines:
        basis = "Costs are in US dollars, at list prices. Embeddings are not counted."
        print(_table(by, [*lines, total]), "", *doubts, basis, sep="\n")
    else:
        print("No model call has been counted" + ("." if since == _EPOCH else f" since {since}."))
