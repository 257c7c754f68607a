"""How a request to an MCP server fails. Each message follows the server's name, and holds no secret."""


class Failure(Exception):
    outcome = "The call did not run."


class Down(Failure):
    def __init__(self, cause: str, *, may_be_restarting: bool = False) -> None:
        super().__init__(f"is down ({cause})")
        self.may_be_restarting = may_be_restarting


class LoginRefused(Failure):
    def __init__(self, status: int) -> None:
        super().__init__(f"refused the login (HTTP {status})")


class Expired(Failure):
    """The session is gone, and the server surely did not take the request."""

    def __init__(self) -> None:
        super().__init__("has ended the session")


class Unanswered(Failure):
    outcome = "The call may or may not have run."

    def __init__(self, cause: str) -> None:
        super().__init__(f"gave no answer ({cause})")


class Unlisted(Failure):
    def __init__(self, cause: str) -> None:
        super().__init__(f"did not list its tools ({cause})")
