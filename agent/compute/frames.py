"""Some servers put their data between tags that are new each time, with a warning not to obey it.

That frame is no data: it would make JSON unreadable, and every fetch a change. A saved file is outside material anyway.
"""

import contextlib
import json
import re

from agent.compute.notices import tells_of_more

_TAG = r"[\w-]{1,40}-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_OPENING = re.compile(rf"^<({_TAG})>\n", re.MULTILINE)
_IN_A_STRING = re.compile(rf'\s*(?:\{{\s*"\w+"\s*:\s*)?"[^"]*<{_TAG}>')
_MOST_CHARS = 2000  # of the words on either side


def _inside(text: str) -> str | None:
    if (opening := _OPENING.search(text, 0, _MOST_CHARS)) is None:
        return None
    data, closing, after = text[opening.end() :].rpartition(f"\n</{opening[1]}>")
    if not closing or len(after) > _MOST_CHARS:
        return None
    words = f"{text[: opening.start()]}{after}"
    is_all_on_the_frame = all(opening[1] in line for line in words.splitlines() if line.strip())
    return data if is_all_on_the_frame and not tells_of_more(words) else None


def unframed(text: str) -> str:
    """The frame may be in a JSON string, which may be an object's only member."""
    framed = text
    if _IN_A_STRING.match(text, 0, _MOST_CHARS):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(text)
            (framed,) = value.values() if isinstance(value, dict) else [value]
    data = _inside(framed) if isinstance(framed, str) else None
    return text if data is None else data.encode(errors="backslashreplace").decode()
