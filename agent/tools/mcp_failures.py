"""How a request to an MCP server fails. Each message follows the server's name, and holds no secret."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mcp.client.oauth import Challenge

_WANTS_OAUTH = '. It offers OAuth, so the operator can set "login" to "shared" or "person" for it'


class Failure(Exception):
    outcome = "The call did not run."


class Down(Failure):
    def __init__(self, cause: str, *, may_be_restarting: bool = False) -> None:
        super().__init__(f"is down ({cause})")
        self.may_be_restarting = may_be_restarting


class LoginRefused(Failure):
    def __init__(self, status: int, *, wants_oauth: bool = False) -> None:
        super().__init__(f"refused the login (HTTP {status}){_WANTS_OAUTH if wants_oauth else ''}")


class NeedsLogin(Failure):
    """Logging in would mend it."""

    def __init__(self, challenge: "Challenge | None" = None, *, why: str = "") -> None:
        super().__init__("needs a login")
        self.challenge = challenge
        self.why = why


class LoginUnusable(Failure):
    def __init__(self, cause: str) -> None:
        super().__init__(f"cannot be used with its login. {cause.removesuffix('.')}")


def for_the_operator(server: str, failure: NeedsLogin) -> str:
    why = f"{failure.why} " if failure.why else ""
    return f"The MCP server {server} needs a login. {why}The operator must run `threadpad login {server}`."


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
