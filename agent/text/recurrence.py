"""When a routine runs: an iCalendar RRULE, by the clock on its owner's wall. A rule may take long, so use a child."""

import calendar
import itertools
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from agent.errors import Refused

LEAST_MINUTES = 15
SECONDS = 5.0  # of processor time, after which a rule is taken for one that never comes
_LOOKED_AT = 400  # occurrences
_UNTIL = re.compile(r"UNTIL=(\d{8})(T\d{6})?(?=;|$)")


def moment_of(when: str, zone_name: str) -> datetime:
    """ISO 8601, in that zone unless it has another offset, or a zone in brackets. Raises ValueError or KeyError."""
    time, _, named = when.strip().removesuffix("]").partition("[")
    zone, moment = ZoneInfo(named or zone_name or "UTC"), datetime.fromisoformat(time)
    if moment.tzinfo is None:
        return moment.replace(tzinfo=zone)
    is_the_zones = named or moment.utcoffset() in (moment.astimezone(zone).utcoffset(), timedelta())
    return moment.astimezone(zone) if is_the_zones else moment


def spelled(moment: datetime) -> str:
    """So that `moment_of` reads it back."""
    if isinstance(moment.tzinfo, ZoneInfo):
        return f"{moment:%Y-%m-%dT%H:%M:%S}[{moment.tzinfo}]"
    return moment.isoformat(timespec="seconds")


def _parts(rule: str) -> dict[str, str]:
    return {name: value for name, _, value in (part.partition("=") for part in rule.split(";"))}


def late_days(rule: str, starts: str) -> list[int]:
    """Its days of the month, if some month lacks one. A rule that picks among its days, as by weekday, has none."""
    parts = _parts(rule)
    picks = parts.keys() & {"BYDAY", "BYWEEKDAY", "BYSETPOS", "BYYEARDAY", "BYWEEKNO", "BYEASTER"}
    if picks or parts.get("FREQ") not in ("MONTHLY", "YEARLY"):
        return []
    days = [int(day) for day in parts.get("BYMONTHDAY", str(moment_of(starts, "UTC").day)).split(",")]
    return days if 28 < max(days) <= 31 else []


def _with_short_months(rule: str, first: datetime, days: list[int]) -> Iterator[datetime]:
    """iCalendar skips a month that lacks the day. Here its last day stands in, and counts towards COUNT."""
    from dateutil.rrule import rrulestr

    def is_meant(moment: datetime) -> bool:
        last = calendar.monthrange(moment.year, moment.month)[1]
        return any(moment.day == (min(day, last) if day > 0 else last + 1 + day) for day in days)

    parts = _parts(rule)
    count = int(parts.pop("COUNT")) if "COUNT" in parts else None
    if parts["FREQ"] == "YEARLY" and "BYMONTHDAY" not in parts:
        parts.setdefault("BYMONTH", str(first.month))
    parts["BYMONTHDAY"] = ",".join(map(str, [*days, -1]))
    return itertools.islice(filter(is_meant, rrulestr(";".join(map("=".join, parts.items())), dtstart=first)), count)


def _occurrences(rule: str, starts: str) -> Iterator[datetime]:
    from dateutil.rrule import rrulestr

    first = moment_of(starts, "UTC")
    zone = first.tzinfo
    if re.search("FREQ=(HOURLY|MINUTELY)", rule) and not re.search("BY(?!MINUTE)", rule):
        first = first.astimezone(timezone(first.utcoffset() or timedelta()))  # "every hour" skips and repeats none

    def in_utc(until: re.Match[str]) -> str:
        local = datetime.fromisoformat(until[1] + (until[2] or "T235959")).replace(tzinfo=zone)
        return f"UNTIL={local.astimezone(UTC):%Y%m%dT%H%M%SZ}"

    rule, days = _UNTIL.sub(in_utc, rule), late_days(rule, starts)
    yield from _with_short_months(rule, first, days) if days else rrulestr(rule, dtstart=first)


def tidied(repeat: str) -> str:
    rule = repeat.strip().upper().removeprefix("RRULE:").replace(" ", "").strip(";")
    rule = re.sub("(?<=UNTIL=)[^;]+", lambda until: re.sub("[-:]", "", until[0]), rule)
    if (
        not re.fullmatch(r"[A-Z0-9=;,+-]{1,300}", rule)
        or "FREQ=" not in rule
        or re.search(r"(INTERVAL|COUNT|BYMONTHDAY)=[-+]?0*(;|$)|INTERVAL=-", rule)
    ):
        raise Refused("repeat must be one RRULE, like FREQ=WEEKLY;BYDAY=MO, with no DTSTART: `when` is its start.")
    return rule


def following(rule: str, starts: str, after: float, count: int = 1) -> list[float]:
    """A time that the clocks skip comes an hour later, and one that they repeat comes once."""
    found: list[float] = []
    for moment in map(datetime.timestamp, _occurrences(rule, starts)):
        if moment > max([after, *found]):
            found.append(moment)
        if len(found) == count:
            break
    return found


def checked(rule: str, starts: str, after: float) -> list[float]:
    """Its next three times. Raises Refused with the reason."""
    try:
        early = [moment.replace(tzinfo=None) for moment in itertools.islice(_occurrences(rule, starts), _LOOKED_AT)]
    except (ValueError, TypeError, KeyError, IndexError, OverflowError) as error:
        raise Refused(f"That is not a valid RRULE: {str(error)[:100]}.") from None
    if any(later - earlier < timedelta(minutes=LEAST_MINUTES) for earlier, later in itertools.pairwise(early)):
        raise Refused(f"That would run more often than every {LEAST_MINUTES} minutes, which is the limit.")
    if not (times := following(rule, starts, after, 3)):
        raise Refused("That rule has no time left in the future.")
    return times
