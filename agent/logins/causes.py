"""Why a login failed, in our own words. None of them holds a token, a code or a link."""

from mcp.client.oauth import OAuthError, OAuthUnavailableError, PreRegistrationRequiredError

UNKNOWN = "That address belongs to no login that is still open. A link lasts 30 minutes, and works once."
ANOTHER_KEY = "The stored login cannot be read, since THREADPAD_SECRET_KEY has changed."
A_COPY = "The earlier login no longer counts, since the bot's database was restored or copied."
ANOTHER_URL = "The earlier login no longer counts, since the server's address has changed."
_INCOMPLETE = "That address is not whole. Copy all of it from the browser's address bar."
_BY_REASON = {
    "access_denied": "Access was not granted on the server's page.",
    "expired": UNKNOWN,
    "unknown_state": UNKNOWN,
    "iss_missing": _INCOMPLETE,
    "invalid_callback": _INCOMPLETE,
    "redirect_uri_mismatch": _INCOMPLETE,
    "iss_mismatch": "That address was changed, or comes from another server than the link led to.",
    "settings_changed": "The server's settings have changed meanwhile.",
    "insecure_server_url": "A login is sent only over https, or to this machine. The operator must change its url.",
    "store_failed": "The database cannot be used just now.",
    "issuer_not_listed": "The server no longer names the issuer that its client belongs to. "
    "If that change is meant, the operator must set oauth.issuer in THREADPAD_MCP_CONFIG.",
}


def to_register(issuer: str, redirect: str) -> str:
    return (
        f"It lets no program register itself. The operator must register an app at {issuer} with the redirect "
        f"address {redirect} and give its oauth.clientId and oauth.clientSecret in THREADPAD_MCP_CONFIG."
    )


def cause_of(error: OAuthError) -> str:
    if isinstance(error, PreRegistrationRequiredError):
        return to_register(error.issuer, error.redirect_uri)
    if words := _BY_REASON.get(error.reason):
        return words
    # The SDK keeps secrets out of its messages. What follows their first sentence is advice for programmers.
    first = str(error).partition(". ")[0].rstrip(".")
    return f"{first}. Try again later." if isinstance(error, OAuthUnavailableError) else f"{first}."
