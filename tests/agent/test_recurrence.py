from datetime import UTC, datetime

import pytest

from agent.errors import Refused
from agent.text import recurrence


def times(rule, starts, zone="Europe/London"):
    first = recurrence.moment_of(starts, zone)
    found = recurrence.checked(recurrence.tidied(rule), recurrence.spelled(first), first.timestamp() - 86_400)
    return [f"{datetime.fromtimestamp(moment, UTC):%m-%d %H:%M}" for moment in found]


@pytest.mark.parametrize(
    ("rule", "starts", "in_utc"),
    [
        ("RRULE:FREQ=WEEKLY;BYDAY=MO", "2027-03-20T09:00", ["03-22 09:00", "03-29 08:00", "04-05 08:00"]),
        ("freq=daily", "2027-03-27T01:30", ["03-27 01:30", "03-28 01:30", "03-29 00:30"]),  # that hour is skipped
        ("FREQ=DAILY", "2027-10-30T01:30", ["10-30 00:30", "10-31 00:30", "11-01 01:30"]),  # and that one repeated
        ("FREQ=HOURLY", "2027-10-31T00:30", ["10-30 23:30", "10-31 00:30", "10-31 01:30"]),
        ("FREQ=WEEKLY;BYDAY=MO;COUNT=1", "2027-03-01T08:00+09:00", ["02-28 23:00"]),  # a Monday where it was asked
        ("FREQ=WEEKLY;COUNT=2", "2027-03-08T09:00[America/New_York]", ["03-08 14:00", "03-15 13:00"]),
        ("FREQ=DAILY;UNTIL=20270702", "2027-07-01T23:00", ["07-01 22:00", "07-02 22:00"]),
        ("FREQ=DAILY;UNTIL=2027-07-02T12:00:00Z", "2027-07-01T23:00", ["07-01 22:00"]),
        ("FREQ=MONTHLY;BYMONTHDAY=-1;COUNT=2", "2027-01-05T09:00", ["01-31 09:00", "02-28 09:00"]),
    ],
)
def test_a_rule_keeps_to_the_wall_clock(rule, starts, in_utc):
    assert times(rule, starts) == in_utc


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("every Monday", "one RRULE"),
        ("FREQ=DAILY;INTERVAL=0", "one RRULE"),
        ("FREQ=MONTHLY;BYMONTHDAY=0", "one RRULE"),
        ("DTSTART:20270101T000000\nRRULE:FREQ=DAILY", "one RRULE"),
        ("FREQ=WEEKLY;BYDAY=XX", "not a valid RRULE"),
        ("FREQ=MINUTELY;INTERVAL=14", "every 15 minutes"),
        ("FREQ=DAILY;BYMINUTE=0,5", "every 15 minutes"),
        ("FREQ=DAILY;UNTIL=20200101", "no time left"),
    ],
)
def test_a_wrong_rule_is_refused_with_the_reason(rule, reason):
    with pytest.raises(Refused, match=reason):
        times(rule, "2027-01-01T09:00")


@pytest.mark.parametrize(
    ("rule", "starts", "days"),
    [
        ("FREQ=MONTHLY;BYMONTHDAY=31", "2027-01-05", "2027-01-31 2027-02-28 2027-03-31 2027-04-30"),
        ("FREQ=MONTHLY", "2027-01-31", "2027-01-31 2027-02-28 2027-03-31 2027-04-30"),
        ("FREQ=MONTHLY;BYMONTHDAY=30", "2028-01-01", "2028-01-30 2028-02-29 2028-03-30 2028-04-30"),
        ("FREQ=MONTHLY;BYMONTHDAY=28,30,31", "2027-02-01", "2027-02-28 2027-03-28 2027-03-30 2027-03-31"),
        ("FREQ=MONTHLY;BYMONTHDAY=-2,29", "2027-02-01", "2027-02-27 2027-02-28 2027-03-29 2027-03-30"),
        ("FREQ=MONTHLY;INTERVAL=3", "2027-08-31", "2027-08-31 2027-11-30 2028-02-29 2028-05-31"),
        ("FREQ=MONTHLY;COUNT=3", "2027-01-29", "2027-01-29 2027-02-28 2027-03-29"),
        ("FREQ=MONTHLY;UNTIL=20270228", "2027-01-30", "2027-01-30 2027-02-28"),
        ("FREQ=YEARLY", "2028-02-29", "2028-02-29 2029-02-28 2030-02-28 2031-02-28"),
        ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29;COUNT=2", "2027-01-01", "2027-02-28 2028-02-29"),
        ("FREQ=MONTHLY;BYMONTHDAY=29,30,31;BYDAY=FR;COUNT=2", "2025-02-01", "2025-05-30 2025-08-29"),
        ("FREQ=MONTHLY;BYMONTHDAY=28,29,30;BYSETPOS=-1;COUNT=2", "2027-02-01", "2027-02-28 2027-03-30"),
    ],
)
def test_a_short_months_last_day_stands_in_for_a_day_that_it_lacks(rule, starts, days):
    found = recurrence.following(rule, f"{starts}T09:00[Europe/London]", 0, 4)
    assert [f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}" for moment in found] == days.split()


@pytest.mark.parametrize(
    ("starts", "in_utc"),
    [
        ("2030-01-31T02:30[Europe/Berlin]", ["01-31 01:30", "02-28 01:30", "03-31 01:30", "04-30 00:30"]),
        ("2027-08-31T02:30[Europe/Berlin]", ["08-31 00:30", "09-30 00:30", "10-31 00:30", "11-30 01:30"]),
        ("2029-08-31T02:30[Pacific/Auckland]", ["08-30 14:30", "09-29 14:30", "10-30 13:30", "11-29 13:30"]),
    ],
)
def test_a_months_last_day_runs_once_when_the_clocks_change_on_it(starts, in_utc):
    found = recurrence.following("FREQ=MONTHLY", starts, 0, 4)
    assert [f"{datetime.fromtimestamp(moment, UTC):%m-%d %H:%M}" for moment in found] == in_utc
