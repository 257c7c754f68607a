"""What a meeting, a task or a contact says besides its text. The numbers are those of [MS-OXPROPS]."""

import datetime
import struct
from collections.abc import Mapping

from dateutil.relativedelta import relativedelta, weekday

from agent.documents.outlook.properties import Item, Key

_MEETING, _TASK, _ADDRESS, _COMMON, _JOURNAL = 0x62002, 0x62003, 0x62004, 0x62008, 0x6200A
_RULE_BYTES = 66
_DAY = datetime.timedelta(days=1)

_KINDS = {  # by the start of a message's class
    "ipm.appointment": "appointment",
    "ipm.schedule.meeting.request": "meeting request",
    "ipm.schedule.meeting.canceled": "meeting cancellation",
    "ipm.schedule.meeting.resp.pos": "meeting accepted",
    "ipm.schedule.meeting.resp.neg": "meeting declined",
    "ipm.schedule.meeting.resp.tent": "meeting tentatively accepted",
    "ipm.contact": "contact",
    "ipm.distlist": "contact group",
    "ipm.taskrequest": "message about a task",
    "ipm.task": "task",
    "ipm.stickynote": "note",
    "ipm.activity": "journal entry",
    "ipm.post": "post",
    "ipm.note": "",
}
_TEXTS: dict[str, Key] = {
    "Location": (_MEETING, 0x8208),
    "Owner": (_TASK, 0x811F),
    "Activity": (_JOURNAL, 0x8700),
    "Flag": (_COMMON, 0x8530),
    "Vote": (_COMMON, 0x8524),
}
_OF_A_CONTACT: dict[str, Key] = {
    "Name": 0x3001,
    "Nickname": 0x3A4F,
    "Job title": 0x3A17,
    "Department": 0x3A18,
    "Company": 0x3A16,
    "Office": 0x3A19,
    "Profession": 0x3A46,
    "Email": (_ADDRESS, 0x8083),
    "Email 2": (_ADDRESS, 0x8093),
    "Email 3": (_ADDRESS, 0x80A3),
    "Chat address": (_ADDRESS, 0x8062),
    "Primary phone": 0x3A1A,
    "Business phone": 0x3A08,
    "Business phone 2": 0x3A1B,
    "Company phone": 0x3A57,
    "Home phone": 0x3A09,
    "Home phone 2": 0x3A2F,
    "Mobile phone": 0x3A1C,
    "Car phone": 0x3A1E,
    "Radio phone": 0x3A1D,
    "Callback phone": 0x3A02,
    "Text phone": 0x3A4B,
    "Other phone": 0x3A1F,
    "Pager": 0x3A21,
    "ISDN": 0x3A2D,
    "Telex": 0x3A2C,
    "Business fax": 0x3A24,
    "Home fax": 0x3A25,
    "Other fax": 0x3A23,
    "Business address": (_ADDRESS, 0x801B),
    "Home address": (_ADDRESS, 0x801A),
    "Other address": (_ADDRESS, 0x801C),
    "Postal address": 0x3A15,
    "Business web page": 0x3A51,
    "Personal web page": 0x3A50,
    "Manager": 0x3A4E,
    "Assistant": 0x3A30,
    "Assistant's phone": 0x3A2E,
    "Partner": 0x3A48,
    **{f"User field {n + 1}": (_ADDRESS, 0x804F + n) for n in range(4)},
}
_DAYS: dict[str, Key] = {"Start date": (_TASK, 0x8104), "Due": (_TASK, 0x8105), "Completed": (_TASK, 0x810F)}
_STATES = ("not started", "in progress", "completed", "waiting on someone else", "deferred")
_CHOICES: dict[str, tuple[Key, tuple[str, ...]]] = {
    "Importance": (0x0017, ("low", "", "high")),
    "Sensitivity": (0x0036, ("", "personal", "private", "confidential")),
}


def _class(item: Item) -> str:
    return item.text(0x001A).lower()


def kind_of(item: Item) -> str:
    """Empty for mail."""
    known = (kind for start, kind in _KINDS.items() if _class(item).startswith(start))
    return next(known, item.text(0x001A) if "." in _class(item) else "")


def _rule(item: Item, definition: Key, year: int) -> bytes:
    """Three offsets, then when winter and summer begin. A zone may have had several rules."""
    data = item.binary(definition) or item.binary((_MEETING, 0x825E))
    first = 4 + int.from_bytes(data[2:4], "little")
    rules = [data[at : at + _RULE_BYTES] for at in range(first, len(data) - _RULE_BYTES + 1, _RULE_BYTES)]
    if rules:
        return [rules[0], *(rule for rule in rules if int.from_bytes(rule[6:8], "little") <= year)][-1][22:]
    old = item.binary((_MEETING, 0x8233))
    return old[:12] + old[14:30] + old[32:48] if len(old) >= 48 else b""


def _change(year: int, date: bytes) -> datetime.datetime | None:
    """Given as, say, the second Sunday of March. The fifth is the last."""
    _, month, day, week, hour, minute = struct.unpack_from("<6H", date)
    if not (0 < month <= 12 and 0 < week <= 5):
        return None
    which = relativedelta(day=31 if week == 5 else 1, weekday=weekday((day - 1) % 7, -1 if week == 5 else week))
    change: datetime.datetime = datetime.datetime(year, month, 1, tzinfo=datetime.UTC) + which
    return change + datetime.timedelta(hours=hour, minutes=minute)


def _local(item: Item, moment: datetime.datetime | None, definition: Key) -> datetime.datetime | None:
    """In the meeting's own time zone, or in UTC if it names none."""
    if not moment or not (rule := _rule(item, definition, moment.year)):
        return moment
    bias, *shifts = struct.unpack_from("<3i", rule)
    winter, summer = (datetime.timedelta(minutes=-bias - shift) for shift in shifts)
    ends, begins = _change(moment.year, rule[12:]), _change(moment.year, rule[28:])
    # South of the equator, summer ends earlier in the year than it begins.
    is_summer = ends and begins and (moment + winter >= begins) ^ (moment + summer >= ends) ^ (ends < begins)
    return moment.astimezone(datetime.timezone(summer if is_summer else winter))


def _day(midnight: datetime.datetime | None) -> datetime.date | None:
    """Midnight somewhere, which may be stored in UTC."""
    return (midnight + _DAY * 13.5 / 24).date() if midnight else None


def _when(item: Item) -> dict[str, object]:
    start, end = item.time((_MEETING, 0x820D)), item.time((_MEETING, 0x820E))
    if not start and _class(item).startswith(("ipm.appointment", "ipm.schedule")):
        start, end = item.time(0x0060), item.time(0x0061)
    start = _local(item, start or item.time((_JOURNAL, 0x8706)), (_MEETING, 0x825E))
    end = _local(item, end or item.time((_JOURNAL, 0x8708)), (_MEETING, 0x825F))
    if item.is_set((_MEETING, 0x8215)):
        first, last = _day(start), _day(end and end - _DAY)
        return {"All day": f"{first} to {last}" if last and last != first else first}
    fields: dict[str, object] = {"Start": start, "End": end, "Time zone": item.text((_MEETING, 0x8234))}
    if item.is_set((_MEETING, 0x8257)):
        fields["Proposed start"] = _local(item, item.time((_MEETING, 0x8250)), (_MEETING, 0x825E))
        fields["Proposed end"] = _local(item, item.time((_MEETING, 0x8251)), (_MEETING, 0x825F))
    return fields


def _member(item: Item, entry: bytes) -> str:
    """Of a contact group: a name, a kind of address and the address."""
    encoding = "utf-16-le" if entry[23:24] >= b"\x80" else item.encoding.name
    name, _, address, *_ = [*entry[24:].decode(encoding, "replace").split("\0"), "", ""]
    return person(name, address)


def person(name: str, address: str) -> str:
    """Exchange's own addresses, such as /O=ACME/CN=…, are of use only where there is no name."""
    is_of_use = address and address != name.strip("'") and not address.startswith("/")
    return f"{name} <{address}>" if name and is_of_use else name or address


def details(item: Item) -> Mapping[str, object]:
    fields = _when(item)
    if item.is_set((_MEETING, 0x8223)) or item.is_set((_TASK, 0x8126)):
        fields["Repeats"] = item.text((_MEETING, 0x8232)) or "yes"
    if item.number((_MEETING, 0x8217)) & 4:
        fields["Cancelled"] = "yes"
    fields |= {name: item.text(key) for name, key in _TEXTS.items()}
    fields |= {name: _day(item.time(key)) for name, key in _DAYS.items()}
    for name, (key, choices) in _CHOICES.items():
        fields[name] = item.has(key) and dict(enumerate(choices)).get(item.number(key))
    if kind_of(item) == "task":
        fields["Status"] = dict(enumerate(_STATES)).get(item.number((_TASK, 0x8101)))
    if share := item.fraction((_TASK, 0x8102)):
        fields["Done"] = f"{share:.0%}"
    if _class(item).startswith("ipm.contact"):
        fields |= {name: item.text(key).strip().replace("\n", ", ") for name, key in _OF_A_CONTACT.items()}
        fields["Birthday"] = _day(item.time((_ADDRESS, 0x80DE)) or item.time(0x3A42))
        fields["Anniversary"] = _day(item.time((_ADDRESS, 0x80DF)) or item.time(0x3A41))
    fields["Members"] = "; ".join(_member(item, entry) for entry in item.binaries((_ADDRESS, 0x8054)))
    return fields


def left_out(item: Item) -> list[str]:
    is_known = kind_of(item) in _KINDS.values()
    things = {
        "parts of its heading, which is damaged": bool(_class(item)) and not _class(item).startswith(("ipm", "report")),
        "the fields of this kind of item": not is_known,
        "the dates on which it repeats": item.is_set((_MEETING, 0x8223)) or item.is_set((_TASK, 0x8126)),
        "the members of this large group": bool(item.binary((_ADDRESS, 0x8064))),
    }
    return [thing for thing, is_lost in things.items() if is_lost]
