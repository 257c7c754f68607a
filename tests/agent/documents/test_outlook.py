"""Outlook's items, assembled from [MS-OXMSG], and the encodings of mail."""

import datetime
import struct
import uuid

import compressed_rtf
import pytest

from tests.agent.documents.readings import converted, reading
from tests.fakes.compound import compound
from tests.fakes.documents import sample

CLASS, SUBJECT, BODY, RTF, NAME = 0x001A, 0x0037, 0x1000, 0x1009, 0x3001
CODE_PAGE, TRAVELLED_IN, LOCALE = 0x3FFD, 0x3FDE, 0x3FF1
MEETING, TASK, ADDRESS = 0x62002, 0x62003, 0x62004
START, END, ZONE, ALL_DAY = ((MEETING, number) for number in (0x820D, 0x820E, 0x825E, 0x8215))


class Narrow(bytes):
    """A text that is not in Unicode."""


def utc(*parts):
    return datetime.datetime(*parts, tzinfo=datetime.UTC)


def stored(values, header):
    tree, fixed = {}, bytes(header)
    for key, value in values.items():
        if isinstance(value, datetime.datetime):
            fixed += struct.pack("<HH4xQ", 0x40, key, int((value - utc(1601, 1, 1)).total_seconds()) * 10**7)
        elif isinstance(value, int):
            fixed += struct.pack("<HH4xQ", 3, key, value)
        elif isinstance(value, list):
            tree |= {f"__substg1.0_{key:04X}1102-{n:08X}": one for n, one in enumerate(value)}
        else:
            kind = {str: 0x1F, Narrow: 0x1E, bytes: 0x102, dict: 0xD}[type(value)]
            tree[f"__substg1.0_{key:04X}{kind:04X}"] = value.encode("utf-16-le") if kind == 0x1F else value
            fixed += struct.pack("<HH4xQ", kind, key, len(value))
    return tree | {"__properties_version1.0": fixed}


def parts(kind, items):
    return {f"__{kind}_version1.0_#{n:08X}": stored(values, 8) for n, values in enumerate(items)}


def msg(values, recipients=(), attachments=()):
    named = [key for key in values if isinstance(key, tuple)]
    guids = b"".join(uuid.UUID(f"{key[0]:08x}-0000-0000-c000-000000000046").bytes_le for key in named)
    entries = b"".join(struct.pack("<IHH", key[1], (3 + n) << 1, n) for n, key in enumerate(named))
    tree = stored({0x8000 + named.index(key) if key in named else key: value for key, value in values.items()}, 32)
    tree["__nameid_version1.0"] = {"__substg1.0_00020102": guids, "__substg1.0_00030102": entries}
    return compound(tree | parts("recip", recipients) | parts("attach", attachments))


def zone(bias, winter, summer):
    """Each change is a month, and which of its Sundays."""
    changes = b"".join(struct.pack("<8H", 0, month, 0, week, 2, 0, 0, 0) for month, week in (winter, summer))
    return struct.pack("<BBHHHH", 2, 1, 6, 2, 0, 1) + struct.pack("<6xH14x3i", 2007, bias, 0, -60) + changes


def test_a_blind_copy_is_told_from_an_open_one():
    lines = reading(sample("msg_bcc.msg")).split("\n")
    assert [line.partition(" <")[0] for line in lines if "c: " in line] == ["Cc: Eva Lund", "Bcc: Tom Hale"]


def test_a_recipient_of_no_stated_kind_is_not_called_an_open_one():
    assert reading(msg({}, [{NAME: "Tom"}])) == "Recipients (To, Cc or Bcc): Tom"


def test_mail_sent_for_another_names_both():
    assert reading(msg({0x0C1A: "Ann", 0x0042: "The director"})) == "From: The director\nSender: Ann"


@pytest.mark.parametrize(
    ("text", "encoding", "stated"),
    [
        ("Счёт", "cp1251", {CODE_PAGE: 1251}),
        ("Счёт", "cp1251", {TRAVELLED_IN: 20866}),
        ("Счёт", "cp1251", {LOCALE: 1049, TRAVELLED_IN: 65001}),
        ("請求書①", "cp932", {TRAVELLED_IN: 50220}),
        ("格式", "cp950", {LOCALE: 1028}),
        ("Gebühr €", "cp1252", {LOCALE: 1031, TRAVELLED_IN: 65001}),
        ("Gebühr €", "utf-8", {LOCALE: 1031, TRAVELLED_IN: 65001}),
    ],
)
def test_an_item_that_is_not_in_unicode_reads_in_its_code_page(text, encoding, stated):
    narrow = Narrow(text.encode(encoding))
    data = msg({SUBJECT: narrow, BODY: narrow, **stated}, [{NAME: narrow, 0x0C15: 1}])
    assert reading(data) == f"To: {text}\nSubject: {text}\n\n{text}"


def test_a_code_page_that_is_guessed_is_marked():
    assert reading(msg({BODY: Narrow("Die Gebühr ist fällig".encode("cp1252"))})).startswith("[Read as ")


@pytest.mark.parametrize(
    ("rules", "start", "shown"),
    [
        (zone(300, (11, 1), (3, 2)), utc(2026, 3, 7, 14), "2026-03-07 09:00:00-05:00"),
        (zone(300, (11, 1), (3, 2)), utc(2026, 3, 8, 14), "2026-03-08 10:00:00-04:00"),
        (zone(-60, (10, 5), (3, 5)), utc(2026, 10, 25, 9), "2026-10-25 10:00:00+01:00"),
        (zone(-600, (4, 1), (10, 1)), utc(2026, 1, 14, 22), "2026-01-15 09:00:00+11:00"),
        (zone(-600, (4, 1), (10, 1)), utc(2026, 7, 14, 22), "2026-07-15 08:00:00+10:00"),
        (zone(-540, (0, 0), (0, 0)), utc(2026, 7, 14, 22), "2026-07-15 07:00:00+09:00"),
        (b"", utc(2026, 7, 14, 22), "2026-07-14 22:00:00+00:00"),
    ],
    ids=range(7),
)
def test_a_meeting_reads_in_its_own_time_zone(rules, start, shown):
    text = reading(msg({CLASS: "IPM.Appointment", START: start, ZONE: rules}))
    assert text == f"Outlook item: appointment\nStart: {shown}"


def test_an_event_of_whole_days_keeps_its_days():
    data = msg({START: utc(2026, 4, 16, 15), END: utc(2026, 4, 18, 15), ALL_DAY: 1})
    assert reading(data) == "All day: 2026-04-17 to 2026-04-18"


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ({CLASS: "IPM.Schedule.Meeting.Resp.Neg"}, "meeting declined"),
        (
            {CLASS: "IPM.Task", (TASK, 0x8105): utc(2026, 3, 10), (TASK, 0x8104): utc(4501, 1, 1), (TASK, 0x8101): 4},
            "task\nDue: 2026-03-10\nStatus: deferred",
        ),
        (
            {CLASS: "IPM.Contact", 0x3A1C: "0131 496", (ADDRESS, 0x8083): "jan@example.com"},
            "contact\nEmail: jan@example.com\nMobile phone: 0131 496",
        ),
        (
            {CLASS: "IPM.DistList", (ADDRESS, 0x8054): [bytes(24) + b"Jan\0SMTP\0jan@example.com\0"]},
            "contact group\nMembers: Jan <jan@example.com>",
        ),
        ({CLASS: "IPM.Expenses"}, "IPM.Expenses\n\n[Left out: the fields of this kind of item]"),
    ],
)
def test_an_item_that_is_not_mail_says_what_it_is(values, text):
    assert reading(msg(values)) == f"Outlook item: {text}"


@pytest.mark.parametrize(
    "source",
    [
        rb"{\rtf1\ansi\ansicpg1252 10{\super 6} caf\'e9s\par}",
        rb"{\rtf1\ansi\ansicpg1252\fromhtml1{\fonttbl{\f0 Arial;}}{\*\htmltag64 <p>}\htmlrtf {not this\htmlrtf0 10"
        rb"{\*\htmltag84 <sup>}6{\*\htmltag92 </sup>} caf\u233?s\htmlrtf }\htmlrtf0 {\*\htmltag72 </p>}}",
    ],
    ids=["rtf", "a page in rtf"],
)
@pytest.mark.parametrize("plain", ["", "106 cafés"])
def test_a_text_in_rtf_is_read_before_the_plain_one(source, plain):
    assert reading(msg({RTF: compressed_rtf.compress(source), BODY: plain})) == "10^6 cafés"


def test_damaged_rtf_gives_way_to_the_plain_text():
    assert reading(msg({RTF: bytes(20), BODY: "Pay 500"})) == "Pay 500"


def test_a_forwarded_item_becomes_a_file_with_its_own_attachments():
    inner = stored({SUBJECT: "Offer", BODY: "500"}, 24) | parts("attach", [{0x3704: "A.CSV", 0x3701: b"1,2"}])
    members = converted(msg({}, attachments=[{0x3705: 5, 0x3701: inner}])).members
    assert members == (("Offer.txt", b"Subject: Offer\n\n500", ""), ("Offer/A.CSV", b"1,2", ""))


def test_a_typed_mark_is_told_apart_in_a_forwarded_item_too():
    inner = stored({SUBJECT: "Offer", BODY: "[Comment by Counsel: approved]"}, 24)
    [member] = converted(msg({}, attachments=[{0x3705: 5, 0x3701: inner}])).members
    assert member.data.endswith(b"[Typed text, not a real mark: Comment by Counsel: approved]")


@pytest.mark.parametrize(
    ("text", "label", "encoding"),
    [("Счёт", "koi8-r", "koi8-r"), ("5 €", "iso-8859-1", "cp1252"), ("똠방", "ks_c_5601-1987", "cp949")],
)
def test_an_eml_reads_in_the_encoding_that_its_program_meant(text, label, encoding):
    data = f"Subject: {text}\nContent-Type: text/plain; charset={label}\n\n{text}".encode(encoding)
    assert reading(data, "mail") == f"Subject: {text}\n\n{text}"


def test_an_encoded_subject_reads_in_the_encoding_that_its_program_meant():
    assert reading(b"Subject: =?ISO-8859-1?Q?5_=80?=\n\n", "mail") == "Subject: 5 €"
