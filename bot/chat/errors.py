"""What can go wrong with a platform or a set-up. Each message is written for whoever will read it."""


class Unavailable(Exception):
    """The platform cannot do this now. With `unsure`, it may have done it without saying so."""

    def __init__(self, reason: str, *, retry_after: float = 0, unsure: bool = False) -> None:
        super().__init__(reason)
        self.retry_after = retry_after
        self.unsure = unsure


class NotYet(Unavailable):
    """We hold this back ourselves, to keep within a rate limit."""


class Rejected(Exception):
    """The platform will not do this, however often it is asked. The message names the cause."""

    lacks_a_permission = False  # which whoever runs the bot can grant


class SetupError(Exception):
    """Something that the operator must put right. The message says what, and how."""


class Caution(Exception):
    """A check found that one feature will not work, and all else will. The message says how to mend it."""
