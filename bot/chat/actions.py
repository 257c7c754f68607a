"""What a button or a menu asks for. It travels as `verb:target:page[:thread]`, and old messages hold it for good."""

from dataclasses import dataclass
from enum import StrEnum, auto


class Verb(StrEnum):
    # The target is a thread's id, or 0 for the viewer's own.
    FILES = auto()  # this and the next two also take the number of a channel's space
    CHANNEL = auto()
    DELETED = auto()
    CONTEXT = auto()
    REBUILD = auto()
    END = auto()  # the page is a routine's number
    RESUME = auto()
    # The target is a version's id.
    OPEN = auto()
    DIFF = auto()
    HISTORY = auto()
    RESTORE = auto()
    GET = auto()
    RECIPE = auto()
    UNTEACH = auto()  # all that its turn did to skills
    # The target is a note's id, and stands for all that its turn taught.
    UNDO = auto()
    # The target is the turn that asked, or 0 for whichever waits.
    APPROVE = auto()
    APPROVE_SITE = auto()
    DENY = auto()
    CHOOSE = auto()  # the page is the choice's number


@dataclass(frozen=True)
class Action:
    verb: Verb
    target: int = 0
    page: int = 0
    thread: int = 0  # the id of the one from which a shared version is looked at, since a modal is in none

    @property
    def lists_files(self) -> bool:
        return self.verb in (Verb.FILES, Verb.CHANNEL, Verb.CONTEXT, Verb.DELETED, Verb.REBUILD, Verb.END, Verb.RESUME)

    @property
    def decides(self) -> bool:
        return self.verb in (Verb.APPROVE, Verb.APPROVE_SITE, Verb.DENY, Verb.CHOOSE)

    def encoded(self) -> str:
        return f"{self.verb}:{self.target}:{self.page}" + (f":{self.thread}" if self.thread else "")

    @classmethod
    def decode(cls, text: str) -> "Action":
        """It comes back from a client, so it may be anything. Nonsense opens version 0, which does not exist."""
        verb, *numbers = text.split(":")
        if verb not in set(Verb) or len(numbers) > 3 or not all(n.isdecimal() and len(n) < 16 for n in numbers):
            return cls(Verb.OPEN)
        return cls(Verb(verb), *map(int, numbers))
