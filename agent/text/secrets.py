"""Taking out what is marked as a secret: by its name in an argument, in code or in an address, or by its place."""

import re
from collections.abc import Iterator
from typing import Any

HIDDEN = "(hidden)"
_SHORTEST = 4  # that is also looked for where nothing marks it

_CLEAR_NAME = (
    r"(?:pass(?:word|wd|phrase|code)s?|pwd|secret|token|(?:api|access|private|secret)[-_]?key|credentials?"
    r"|authorization|cookie|(?<![a-z])pw)"
)
_NAME = rf"(?:{_CLEAR_NAME}|(?<![a-z])pass)"  # in code, a key "pass" is mostly the opposite of "fail"
_IS_ONE = re.compile(rf"{_NAME}$", re.IGNORECASE)
# What goes on with " + " or ", " is the code after a label such as "Token: ", whose quote has just closed.
_QUOTED = r"""[bru]?(?P<quote>["'])(?! ?[+,)] )(?P<secret>[^\n]{1,500}?)(?P=quote)"""
_MARKED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"""(?:{_NAME}(?:["']\]?)?(?: ?: ?str)? {{0,4}}=|{_CLEAR_NAME}["']? {{0,4}}:) {{0,4}}{_QUOTED}""",
        rf"(?:(?:en|de)crypt|setpassword|protect)\(\s{{0,20}}{_QUOTED}",
        rf"""encrypt\([^,()\n]{{1,200}},\s{{0,20}}{_QUOTED}""",
        r"\b(?:Bearer (?!(?-i:[A-Z]?[a-z]{1,15})\.?(?![\w.~+/=-]))|Authorization: (?:Basic|Bearer) )"
        r"(?P<secret>[\w.~+/=-]{8,})",
        r"://(?P<secret>[^/\s\"'?#]{1,500})@",
        rf"[?&#;](?:[\w-]{{0,40}}(?:{_NAME}|signature)|key|sig|auth|jwt)=(?P<secret>[^&#\s\"']+)",
        r"[?&#;](?:code|state)=(?P<secret>[^&#\s\"']{16,})",  # a login's. A shorter one is a postcode or a region
        rf"{_CLEAR_NAME}=(?=[^\s\d]{{0,100}}\d)(?P<secret>[\w!@$%^*+/-]{{6,500}})(?![^\s;\"'])",  # as in a DSN
    )
]


def _is_one(name: str, value: Any) -> bool:
    """A list of headers is a table's."""
    return bool(_IS_ONE.search(name)) or (name.lower() == "headers" and isinstance(value, dict))


def _texts(value: Any, is_secret: bool = False) -> Iterator[tuple[str, bool]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, is_secret or _is_one(name, item))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item, is_secret)
    elif isinstance(value, str):
        yield value, is_secret


def without_secrets(value: Any) -> Any:
    """Of a text, or of JSON's values. A secret that one part marks is taken out of the others too."""
    known = set[str]()
    for text, is_secret in _texts(value):
        known |= {text} if is_secret else {found["secret"] for mark in _MARKED[:5] for found in mark.finditer(text)}
    long = sorted((secret for secret in known if len(secret) >= _SHORTEST), key=len, reverse=True)
    return _without(value, long[:100])


def _hidden(found: re.Match[str]) -> str:
    start, end = found.span("secret")
    return found.string[found.start() : start] + HIDDEN + found.string[end : found.end()]


def _without(value: Any, known: list[str]) -> Any:
    if isinstance(value, dict):
        return {name: HIDDEN if _is_one(name, item) else _without(item, known) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without(item, known) for item in value]
    if isinstance(value, str):
        for mark in _MARKED:
            value = mark.sub(_hidden, value)
        for secret in known:
            if secret.isalpha():  # a plain word, which is not cut out of longer ones
                value = re.sub(rf"(?<![^\W_]){secret}(?![^\W_])", HIDDEN, value)
            else:
                value = value.replace(secret, HIDDEN)
    return value
