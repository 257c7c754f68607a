"""One spelling for each virtual path. A path that passes cannot leave the folder it is exported to."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from pathlib import PurePosixPath

from agent.errors import Refused

UPLOADS = "uploads/"
CHANNEL = "channel/"
CHANNEL_SKILLS = CHANNEL + "skills/"
TEAM_SKILLS = "team/skills/"
CONTEXT = "context/"
BRIEF = CONTEXT + "brief.md"
PASTED = CONTEXT + "message-"
WEB = CONTEXT + "web/"
HISTORY = CONTEXT + "history/"  # read-only views of the transcript
CHAT = CONTEXT + "chat/"  # and of what the platform holds
REPORTS = CONTEXT + "routine-"
SAVED_REQUEST = "user_request.txt"
LONGEST = 240
_SHORTEST_NAME = 20

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BINARY = re.compile(
    r"\.(pdf|doc[xm]?|[dp]ot[xm]|xls[xmb]?|ppt[xm]?|od[tsp]|epub|png|jpe?g|gif|webp|heic|avif|bmp|tiff?)$",
    re.IGNORECASE,
)


def folder(path: str) -> str:
    """Like `normalize`, but the root is allowed, and is the empty string."""
    if _CONTROL.search(path):
        raise Refused("A path cannot hold control characters or line breaks.")
    path = re.sub(r"\s", " ", path)  # screenshots are named with spaces that no keyboard has
    parts = [part.strip() for part in unicodedata.normalize("NFC", path).replace("\\", "/").split("/")]
    if ".." in parts:
        raise Refused("A path cannot hold '..'. Name the file from the top, like notes/plan.md.")
    clean = "/".join(part for part in parts if part not in ("", "."))
    if len(clean) > LONGEST:
        raise Refused(f"A path can be at most {LONGEST} characters long.")
    return clean


def normalize(path: str) -> str:
    if clean := folder(path):
        return clean
    raise Refused("The path is empty. Name a file, like notes.md.")


def given(argument: object) -> str:
    """The path in a tool call that has been made. Empty if it was refused, since nothing was touched then."""
    try:
        return folder(argument) if isinstance(argument, str) else ""
    except Refused:
        return ""


def is_shared(path: str) -> bool:
    """Whether a file or a folder of this name is the channel's or the team's."""
    return f"{path}/".startswith((CHANNEL, TEAM_SKILLS))


def is_the_bots_own(path: str) -> bool:
    """The brief, or a routine's report. Each is as short as a reply, and nothing else may write there."""
    return path == BRIEF or bool(re.fullmatch(rf"{REPORTS}\d+\.md", path))


def require_writable(path: str) -> None:
    if is_the_bots_own(path):
        raise Refused(f"{path} is kept up by the bot itself, and can only be read.")
    if path.startswith(HISTORY):
        raise Refused(f"{HISTORY} is the thread's record, and can only be read.")
    if path.startswith(CHAT):
        raise Refused(f"{CHAT} is a view of the chat, and can only be read.")


def is_binary(path: str) -> bool:
    """Whether its name promises an Office file, a PDF or an image."""
    return bool(_BINARY.search(path))


def ending(path: str) -> str:
    found = PurePosixPath(path).suffix.lower()
    return {".jpeg": ".jpg", ".tiff": ".tif"}.get(found, found)


def require_a_true_name(path: str, was: str | None = None) -> None:
    """For text, or for the bytes of a file that `was` called something else."""
    if is_binary(path) and (was is None or (is_binary(was) and ending(was) != ending(path))):
        what = "Text" if was is None else f"A {ending(was)} file"
        raise Refused(f"{what} under the name {path} would not be a real {ending(path)} file, so nothing was saved.")


def destination(typed: str, source: str) -> str:
    """Of a copy or a move. One that ends in / is a folder, in which the file keeps its name."""
    path = normalize(typed + source.rpartition("/")[2] if typed.endswith("/") else typed)
    require_writable(path)
    return path


def upload_path(name: str) -> str:
    """Where an attachment of any name lands."""
    base = _CONTROL.sub(" ", unicodedata.normalize("NFC", name)).replace("\\", "/").rsplit("/", 1)[-1].strip()
    if len(base) > 200:
        base = base[:180] + "…" + base[-19:]
    return normalize(UPLOADS + (base if base.strip(".") else "file"))


def member_path(archive: str, name: str, number: int = 1) -> str:
    """Where a file from inside another lands: under it, whatever its name says. `number` tells namesakes apart."""
    parts = _CONTROL.sub(" ", name).replace("\\", "/").split("/")
    inside = PurePosixPath("/".join(part for part in map(str.strip, parts) if part.strip(".")) or "file")
    inside = inside if number == 1 else inside.with_name(f"{inside.stem} ({number}){inside.suffix}")
    spelled, room = unicodedata.normalize("NFC", str(inside)), LONGEST - len(archive) - 1
    if room < _SHORTEST_NAME:
        raise Refused("has too long a path")
    return normalize(f"{archive}/{spelled if len(spelled) <= room else '…' + spelled[1 - room :]}")


def source_of(upload: str) -> str:
    return f"{CONTEXT}source/{upload.removeprefix(UPLOADS)}"


def pasted_path(number: int) -> str:
    return f"{PASTED}{number}.txt"


def history_path(number: int) -> str:
    return f"{HISTORY}{number}"


def is_housekeeping(path: str) -> bool:
    return path.startswith(CONTEXT) or path == SAVED_REQUEST


def near(path: str, known: Sequence[str]) -> list[str]:
    """The names that someone who typed `path` may have meant."""
    name = path.rsplit("/", 1)[-1].casefold()
    same = [other for other in known if other.rsplit("/", 1)[-1].casefold().startswith(name)]
    return list(dict.fromkeys([*same, *difflib.get_close_matches(path, known[:2000], n=3)]))[:3]


def is_from_outside(path: str) -> bool:
    """Uploads, web pages and tools' results, which neither the agent nor anyone in the thread wrote."""
    return path.startswith((UPLOADS, CONTEXT)) and not path.startswith((BRIEF, PASTED))
