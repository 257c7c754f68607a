"""The kinds of value that several settings have. No error quotes a value."""

import contextlib
import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator


def web_address(value: str) -> str:
    with contextlib.suppress(ValueError):  # its words would quote the value
        parts = urlsplit(value)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not re.search(r"\s", value):
            return value
    raise ValueError("must be an address that starts with http:// or https://")


def _token(value: str) -> str:
    if not re.fullmatch(r"[!-~]+", value):
        raise ValueError("holds a space or a character that no key has; paste it again")
    return value


def _number(value: str) -> str:
    if re.fullmatch(r"[1-9]\d{0,2}([.,\s]\d{3})+", value):  # 1.000 would be read as 1
        raise ValueError("must be written without a mark between thousands")
    return value


Address = Annotated[str, AfterValidator(web_address)]
Token = Annotated[str, AfterValidator(_token)]
Count = Annotated[int, BeforeValidator(_number)]
Amount = Annotated[float, BeforeValidator(_number)]
