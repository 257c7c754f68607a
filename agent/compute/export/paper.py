"""The size of paper that is usual where the asker is."""

from importlib.resources import files
from typing import NamedTuple


class Paper(NamedTuple):
    width: float  # in millimetres
    height: float


A4, LETTER = Paper(210, 297), Paper(215.9, 279.4)
# The countries to which Unicode's CLDR gives Letter; then those that share its use, and the US's territories.
_WITH_LETTER = {"BZ", "CA", "CL", "CO", "CR", "GT", "MX", "NI", "PA", "PH", "PR", "SV", "US", "VE"}
_WITH_LETTER |= {"DO", "AS", "GU", "MP", "UM", "VI"}


def _rows(name: str) -> list[list[str]]:
    lines = files("tzdata").joinpath("zoneinfo", name).read_text(encoding="utf-8").splitlines()
    return [line.split() for line in lines if line and not line.startswith("#")]


def usual_in(zone: str) -> Paper:
    """A zone that has a country is not followed as a link, since links cross borders: Aruba's is to Puerto Rico."""
    countries = {row[2]: row[0] for row in _rows("zone.tab")}
    if zone not in countries:
        zone = next((row[1] for row in _rows("tzdata.zi") if row[0] == "L" and row[2] == zone), zone)
    return LETTER if countries.get(zone) in _WITH_LETTER else A4
