"""A cell's value as its sheet shows it. Digits that the format hides follow in brackets, and dates are ISO."""

import datetime
import functools
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from operator import eq, ge, gt, le, lt, ne
from typing import NamedTuple

from openpyxl.utils.datetime import CALENDAR_WINDOWS_1900, from_excel, to_excel

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|[<>=]) *(-?\d+\.?\d*)\]")
_TESTS = {"<": lt, "<=": le, "=": eq, "<>": ne, ">=": ge, ">": gt}
_GENERAL = re.compile(r"(\[\$-\w+\])?(general|standard|standaard|estándar|geral|основной|G/\w+)?", re.IGNORECASE)
_DIGITS = frozenset("0#?")
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)
_FIRST_DAY, _LAST_DAY = -693_593, 2_958_465  # of the years 1 and 9999
_DAYS_OF_A_SPAN = 367  # past which a time of day has a hidden date, and is not a sum of hours


class _Section(NamedTuple):
    whole: tuple[str, ...]  # before the point: a digit's place, or a literal with ' in front
    fraction: tuple[str, ...]
    is_grouped: bool
    percents: int
    thousands: int  # how many times it is divided by that
    condition: tuple[str, float] | None  # under which it is used


def _literal(token: str) -> str:
    if token[0] == "[":
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""  # a currency, or else a colour
    return {'"': token[1:-1], "\\": token[1:], "_": "", "*": ""}.get(token[0], token)


def _section(tokens: list[str]) -> _Section | None:
    """None for fractions and exponents: the plain number says the same."""
    if any(token in ("/", "E", "e", "@") for token in tokens):
        return None
    condition = next(((test[1], float(test[2])) for test in map(_CONDITION.fullmatch, tokens) if test), None)
    if "general" in map(str.lower, tokens):
        tokens = [t for token in tokens for t in ("0." + "#" * 15 if token.lower() == "general" else [token])]
    shape = "".join(token if token in (*_DIGITS, ",", ".") else " " for token in tokens)
    point = shape.index(".") if re.search(r"[0#?]\.|\.[0#?]", shape) else len(shape)
    pieces = [token if token in _DIGITS else "" if token == "," else f"'{_literal(token)}" for token in tokens]
    scaling = re.search(r"[0#?](,+)(?![0#?,])", shape)
    is_grouped = bool(re.search(r"[0#?],[0#?]", shape))
    whole, fraction = (tuple(filter(None, side)) for side in (pieces[:point], pieces[point + 1 :]))
    return _Section(whole, fraction, is_grouped, tokens.count("%"), len(scaling[1]) if scaling else 0, condition)


@functools.cache
def _sections(code: str) -> list[_Section | None]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    parsed = [_section(tokens) for tokens in sections[:3]]
    return parsed if parsed[0] else [None]


def _filled(section: _Section, number: Decimal) -> str:
    whole, _, fraction = f"{number:f}".partition(".")
    places = [piece for piece in section.whole if piece in _DIGITS]
    least = len(places) - places.index("0") if "0" in places else int(not places and bool(section.fraction))
    digits = whole.lstrip("0").zfill(max(least, int(bool(fraction.strip("0")))))
    if section.is_grouped:
        digits = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", digits)
    before, left = "", len(places)
    for piece in reversed(section.whole):
        if piece in _DIGITS:
            left -= 1
            taken = len(digits) if section.is_grouped or not left else 1
            before, digits = digits[len(digits) - taken :] + before, digits[: max(len(digits) - taken, 0)]
        else:
            before = piece[1:] + before
    decimals = fraction.rstrip("0").ljust(section.fraction.count("0"), "0")
    after = "".join(piece[1:] for piece in section.fraction if piece not in _DIGITS)
    return f"{before}{digits if section.fraction else ''}{'.' if decimals else ''}{decimals}{after}".strip()


def plain(number: float) -> str:
    """With the fifteen digits that a spreadsheet keeps."""
    return str(number) if isinstance(number, int) else f"{number or 0:.15g}"


def with_exact(display: str, exact: str) -> str:
    return f"{display} [={exact}]".lstrip()


def _chosen(sections: list[_Section | None], number: float) -> tuple[int, bool]:
    """Which section shows this number, and whether a minus must be put before it."""
    conditions = [section.condition if section else None for section in sections]
    if any(conditions):
        index = next((n for n, test in enumerate(conditions) if not test or _TESTS[test[0]](number, test[1])), 0)
        section = sections[index]
        return index, number < 0 and not (section and {"'-", "'("} & set(section.whole))
    index = 1 if number < 0 and len(sections) > 1 else 2 if number == 0 and len(sections) > 2 else 0
    return index, number < 0 and index == 0


def _number(number: float, code: str) -> str:
    sections = _sections(code)
    index, needs_a_minus = _chosen(sections, number)
    if (section := sections[index]) is None or not abs(number) < 1e21:
        return plain(number)
    exact = Decimal(plain(number)).scaleb(2 * section.percents)
    step = Decimal(1).scaleb(-sum(piece in _DIGITS for piece in section.fraction))
    rounded = abs(exact).scaleb(-3 * section.thousands).quantize(step, context=_ROUNDING)
    display = ("-" if needs_a_minus else "") + _filled(section, rounded)
    hides_the_sign = number < 0 and not re.search(r"[-−(]", display)  # it is only red
    if rounded == abs(exact) and re.search(r"\d", display) and not hides_the_sign:
        return display
    return with_exact(display, f"{exact.normalize():f}{'%' * section.percents}")


def _hours(span: datetime.timedelta, code: str) -> str:
    minutes, milliseconds = divmod(round(abs(span.total_seconds()) * 1000), 60_000)
    seconds = f":{milliseconds / 1000:06.3f}".rstrip("0").rstrip(".") if milliseconds or "s" in code.lower() else ""
    sign = "-" if span.total_seconds() < 0 else ""
    if re.search(r"\[s+\]", code, re.IGNORECASE):
        return f"{plain(span.total_seconds())} s"
    if re.search(r"\[m+\]", code, re.IGNORECASE):
        return f"{sign}{minutes}{seconds} min"
    return f"{sign}{minutes // 60}:{minutes % 60:02d}{seconds}"


@functools.cache
def _letters(code: str) -> str:
    """Of its first section, without what it quotes."""
    kept = (token for token in _TOKEN.findall(code) if len(token) == 1 or re.fullmatch(r"(?i)\[(h+|m+|s+)\]", token))
    return "".join(kept).partition(";")[0].lower()


@functools.cache
def _is_a_time(code: str) -> bool:
    """Some programs leave a unit unquoted, as in 0.00 USD."""
    letters = _letters(code)
    return bool(re.search("[dmhys]", letters)) and not re.search("[0#?]", re.sub(r"(?<=[s\]])[.,]0+", "", letters))


@functools.cache
def _is_general(code: str) -> bool:
    """Some programs leave its code empty, or write it in their own language."""
    return bool(_GENERAL.fullmatch(code.strip()))


def _time(days: float, code: str, epoch: datetime.datetime) -> str:
    if not _FIRST_DAY <= days <= _LAST_DAY - (epoch - CALENDAR_WINDOWS_1900).days:
        return plain(days)
    letters, span = _letters(code), datetime.timedelta(days=days)
    is_a_clock = bool(re.search("[hs]", letters)) and not re.search("[dye]|mmm", letters)
    if "[" in letters or (is_a_clock and days < 0):
        return _hours(span, code)
    if is_a_clock and 1 <= days < _DAYS_OF_A_SPAN:
        return with_exact(str(from_excel(days % 1, epoch)), _hours(span, code))
    return shown(from_excel(days, epoch))


def shown(value: object, code: str = "General", epoch: datetime.datetime = CALENDAR_WINDOWS_1900) -> str:
    """`code` is Excel's number format."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        if _is_general(code):
            return plain(value)
        return _time(value, code, epoch) if _is_a_time(code) else _number(value, code)
    if isinstance(value, datetime.timedelta):
        return _hours(value, code)
    if isinstance(value, datetime.datetime):
        if value.year == 1900 and _is_a_time(code):
            return _time(to_excel(value), code, CALENDAR_WINDOWS_1900)
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)
