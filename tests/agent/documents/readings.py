"""A file's reading, made in this process."""

import pytest

from agent.documents import convert
from agent.documents.reading import Allowance
from agent.errors import Refused


def converted(data, kind=None, name="file"):
    return convert.convert(kind or convert.kind_of(data), name, data, Allowance())


def reading(data, kind=None):
    return converted(data, kind).reading.decode()


def refusal(data, name="file"):
    with pytest.raises(Refused) as raised:
        converted(data, name=name)
    return str(raised.value)
