"""A server may say inside its data that rows are missing. Nobody reads a saved result, so that is looked for."""

import re

from agent.compute.kinds import Kind
from agent.text.lines import shortened

_NOTICE = re.compile(
    r"truncated|(showing|only the|limited to|cut at)\W+(\w+\W+){0,2}\d|\d more (rows|results|records)|"
    r"more (rows|results|records) (are )?available|next[ _]?(page|cursor)|(rows?|results?) (limit|omitted)",
    re.IGNORECASE,
)
_ENDS_BYTES, _ENDS_LINES = 2000, 3
_OF_DATA = ("{", "|", "│", "[{", "[(", "[[", '["', "('")


def tells_of_more(words: str) -> bool:
    return bool(_NOTICE.search(words[:_ENDS_BYTES]))


def notices(data: bytes, kind: Kind) -> list[str]:
    if kind.shape or not kind.is_text:
        return [*kind.flags]
    first = data[:_ENDS_BYTES].decode(errors="ignore").strip().splitlines()[:_ENDS_LINES]
    last = data[-_ENDS_BYTES:].decode(errors="ignore").strip().splitlines()[-_ENDS_LINES:]
    lines = [line.strip() for line in (*first, *last) if not line.lstrip().startswith(_OF_DATA)]
    if kind.columns > 1:  # a row is no notice. A comma in a sentence or a number may look like a column's
        lines = [line for line in lines if not re.search(r"[;\t]\S|,(?! |\d{3}\b)", line)]
    return [shortened(line, 300) for line in lines if tells_of_more(line)]
