"""The address at which a login ends, found in what a person has pasted. It holds a secret, the code."""

import re
from urllib.parse import parse_qs, unquote

PATH = "/threadpad-login"
_STATE_LENGTH = 43

_UNSEEN = re.compile(r"[\u00ad\u200b-\u200f\u2060\ufeff]|\\(?=[-_&*~.])")  # and Markdown's escapes
_BREAK = r"[ \t]*+\r?\n[ \t]*+(?:(?:>|&gt;)[ \t]*+)?"
_WRAP = rf"(?:>?{_BREAK})?"  # Slack makes a link of the first line alone
_START = re.compile(_WRAP.join(map(re.escape, PATH)) + rf"(?:{_WRAP}[\w/-]){{0,80}}{_WRAP}\?", re.ASCII)
_BARE = re.compile(r"(?<![^\s`(*_\"'])\??(?=(?:code|state)=)")  # a query that was copied without its address
_INSIDE = re.compile(rf"(?:/|%2F){PATH[1:]}(?:[\w/-]|%2F){{0,80}}%3F[\w%.~+-]*+", re.ASCII | re.IGNORECASE)
_AFTER_THE_STATE = re.compile(rf"((?:^|&)state=[\w-]{{{_STATE_LENGTH}}})[^&]+", re.ASCII)
_QUERY = re.compile(r"(?:(?!&gt;|&lt;)[\w%&=+/:;.,~*!$@-])*+", re.ASCII)
_NEXT_LINE = re.compile(rf"(?:\|[^<>|\n]*+)?>?{_BREAK}")
_LINE_END = re.compile(r"[`>)\"' \t]*+(?:\r?\n|$)")
_WORD = re.compile(r"(?:[A-Z]?[a-z]*|OK)[.,!]*")


def _piece(text: str, at: int) -> str:
    match = _QUERY.match(text, at)
    return match[0] if match else ""


def state_of(address: str) -> str:
    """What names its login. Empty if it has none."""
    return parse_qs(address.partition("?")[2]).get("state", [""])[0]


def _query(text: str, at: int) -> tuple[str, int]:
    """With the lines that it was wrapped onto, and where it ends."""
    query = _piece(text, at)
    at += len(query)
    for _ in range(200):
        if not (gap := _NEXT_LINE.match(text, at)) or not (more := _piece(text, gap.end())) or PATH in more:
            break
        is_cut = len(state_of("?" + query.replace("&amp;", "&"))) < _STATE_LENGTH
        stands_alone = _LINE_END.match(text, gap.end() + len(more)) and not _WORD.fullmatch(more)
        if not is_cut and set(more) & set(":@") - set(query):  # an emoji, a name or another address
            break
        if not (is_cut or stands_alone or re.search("[&=%]", more)):
            break
        query, at = query + more, gap.end() + len(more)
    return _AFTER_THE_STATE.sub(r"\1", re.sub("&(?:amp;)+", "&", query).rstrip(".,;:!*~")), at


def _found(text: str, opening: re.Pattern[str]) -> dict[str, str]:
    """By state. Of several with one state, the longest."""
    found, at = dict[str, str](), 0
    while start := opening.search(text, at):
        query, at = _query(text, start.end())
        if re.search("(?:^|&)(?:code|state|error)=", query):
            address = (re.sub(r"&gt;|[\s>]", "", start[0]) if opening is _START else f"{PATH}?") + query
            found[state_of(address)] = max(found.get(state_of(address), ""), address, key=len)
    return found


def callbacks_in(text: str, *, or_queries: bool = True) -> list[str]:
    """Each from its path on, which is all that finishes a login.

    One may be inside another address, as that of a search or of a proxy's page. Of a query alone, only its shape tells.
    """
    if "=" not in text and "%" not in text:
        return []
    text = _INSIDE.sub(lambda inside: f"{unquote(inside[0])} ", _UNSEEN.sub("", text))
    if found := _found(text, _START):
        whole = [address for state, address in found.items() if len(state) >= _STATE_LENGTH]
        return whole or [*found.values()]  # a link's label may be the same address, cut short
    bare = _found(text, _BARE) if or_queries else {}
    return [
        address for state, address in bare.items() if len(state) == _STATE_LENGTH and re.search("[?&]code=", address)
    ]
