"""The address at which a login ends, found in what a person has pasted. It holds a secret, the code."""

import re
from urllib.parse import parse_qs

PATH = "/threadpad-login"
_STATE_LENGTH = 43

_UNSEEN = re.compile(r"[\u00ad\u200b-\u200f\u2060\ufeff]|\\(?=[-_&*~.])")  # and Markdown's escapes
_BREAK = r"[ \t]*+\r?\n[ \t]*+(?:(?:>|&gt;)[ \t]*+)?"
_WRAP = rf"(?:>?{_BREAK})?"  # Slack makes a link of the first line alone
_START = re.compile(_WRAP.join(map(re.escape, PATH)) + rf"(?:{_WRAP}[\w/-]){{0,80}}{_WRAP}\?", re.ASCII)
_QUERY = re.compile(r"(?:(?!&gt;|&lt;)[\w%&=+/:;.,~*!$@-])*+", re.ASCII)
_NEXT_LINE = re.compile(rf"(?:\|[^<>\n]{{0,4000}})?>?{_BREAK}")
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
        if not (is_cut or stands_alone or re.search("[&=%]", more)):
            break
        query, at = query + more, gap.end() + len(more)
    return re.sub("&(?:amp;)+", "&", query).rstrip(".,;:!*~"), at


def callbacks_in(text: str) -> list[str]:
    """Each from its path on, which is all that finishes a login. Of several with one state, the longest."""
    text, at = _UNSEEN.sub("", text), 0
    found: dict[str, str] = {}
    while start := _START.search(text, at):
        query, at = _query(text, start.end())
        if re.search("(?:^|&)(?:code|state|error)=", query):
            address = re.sub(r"&gt;|[\s>]", "", start[0]) + query
            found[state_of(address)] = max(found.get(state_of(address), ""), address, key=len)
    whole = [address for state, address in found.items() if len(state) >= _STATE_LENGTH]
    return whole or [*found.values()]  # a link's label may be the same address, cut short
