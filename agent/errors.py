"""Errors whose message is written for whoever will read it: a person, or the model."""

from enum import Enum, auto


def needs_extra(feature: str, extra: str) -> str:
    """It gives no package's name to install: Threadpad is in no registry, where the name may be anybody's."""
    return f"{feature} needs the {extra} extra. Install Threadpad again with it, as docs/setup.md shows."


class Refused(Exception):
    """A request that cannot be met as it stands. Nothing was changed."""


class NoSuchFile(Refused):
    """The thread has no file of that name, and none like it."""


class StorageError(Exception):
    """The database cannot be used just now. The work stays where it is, to be tried again."""


class NoRoom(StorageError):
    """The disk did not take this write. It may take a smaller one."""


class Superseded(StorageError):
    """Another worker has taken this work over, or its thread was erased. Nothing was written."""


class Blame(Enum):
    """What a model's failure is put down to."""

    SETUP = auto()  # the key, the account or a setting
    CHANCE = auto()  # the model answered badly, which another try may mend
    OUTAGE = auto()  # it is down, or will take no more for now
    TOOLS = auto()  # a tool's schema
    FORM = auto()  # something in the messages, such as an image
    POLICY = auto()  # what the messages say


class ModelFailed(Exception):
    """The model gave no answer, and trying again at once will not help.

    The provider's own `words` can quote the prompt or the key, so only `doctor` shows them.
    """

    def __init__(
        self,
        sentence: str,
        blame: Blame = Blame.SETUP,
        words: str = "",
        status: int | None = None,
        wait: float | None = None,
    ) -> None:
        super().__init__(sentence)
        self.since: float | None = None  # the model's last sign of life before the trouble, by `time.monotonic`
        self.blame = blame
        self.words = words
        self.status = status
        self.wait = wait  # seconds after which the server says to try again

    @property
    def blames_content(self) -> bool:
        return self.blame in (Blame.FORM, Blame.POLICY)

    @property
    def may_blame_a_tool(self) -> bool:
        return self.blame in (Blame.TOOLS, Blame.FORM)


class Overflow(Exception):
    """The prompt did not fit. `context_size` is the model's limit, if the provider named it."""

    def __init__(self, context_size: int | None) -> None:
        self.context_size = context_size
