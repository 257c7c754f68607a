"""What a reader hands back from its child process, and the limits that it works within."""

from typing import NamedTuple

from agent.errors import Refused

UNPACKED_BYTES = 300 << 20  # of one document
TEXT_CHARS = 50_000_000
ARCHIVE_BYTES, ARCHIVE_FILES, ARCHIVE_DEPTH = 100 << 20, 1000, 3  # of all that one attachment holds

LOCKED = "is locked with a password; attach an unlocked copy"


class Member(NamedTuple):
    """A file inside another."""

    name: str
    data: bytes = b""
    problem: str = ""  # why it is left out, if it is


class Reading(NamedTuple):
    text: str
    members: tuple[Member, ...] = ()


class Allowance(NamedTuple):
    """What is left of the limits on an attachment's members."""

    size: int = ARCHIVE_BYTES
    files: int = ARCHIVE_FILES

    def after(self, size: int, files: int = 0) -> "Allowance":
        if size > self.size:
            raise Refused(f"unpacks to more than the limit of {ARCHIVE_BYTES >> 20} MB an attachment")
        if files > self.files:
            raise Refused(f"goes past the limit of {ARCHIVE_FILES:,} files in an attachment")
        return Allowance(self.size - size, self.files - files)
