"""Names for real files, made from names that people and models chose."""

import re
from pathlib import PurePosixPath

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def safe_name(name: str) -> str:
    name = _FORBIDDEN.sub("_", name).rstrip(". ") or "_"
    if len(name.encode()) > 230:
        name = name.encode()[:180].decode(errors="ignore") + name[-10:]
    return "_" + name if _DEVICE.match(name) else name


def numbered(path: str, number: int) -> str:
    """plan.md, then plan (2).md, and so on."""
    pure = PurePosixPath(path)
    return path if number == 1 else str(pure.with_name(f"{pure.stem} ({number}){pure.suffix}"))
