"""Slack's Web API, with its failures sorted into "later" and "never".

Every call goes through one of the SDK's named methods, which know where a token and each argument belong.

Rate limits are shared by the workspace. Calls that are not urgent (progress, scans) keep to a part
of each limit and stand aside after a 429, so that the rest is there for answers.
"""

import math
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.chat.errors import NotYet, Rejected, Unavailable
from bot.chat.proxy import proxy_for

# Calls a minute that may go to work that is not urgent. A stream costs a start and a stop, 20 of each.
_SPARE = {
    "chat.startStream": 16,
    "chat.appendStream": 90,
    "chat.update": 30,
    "chat.postMessage": 20,
    "conversations.history": 35,
    "conversations.replies": 35,
    "users.info": 60,
    "users.list": 18,
}
_MAY_HAVE_WORKED = {"internal_error", "fatal_error", "request_timeout", "messaging_processing_failed"}
_PASSING = {"service_unavailable", "team_added_to_org", "external_channel_migrating", "update_failed"}
BAD_TOKEN = {"invalid_auth", "not_authed", "token_expired", "token_revoked", "account_inactive"}
_WRITES = ("chat.", "views.", "agents.")
_YIELD_SECONDS = 5
STALE_SECONDS = 6.0  # well short of the time after which a worker is taken for dead

ADD_SCOPES = "Add that under OAuth & Permissions, and reinstall the app"

Method = Callable[..., Awaitable[AsyncSlackResponse]]

_send_by: ContextVar[float] = ContextVar("send_by", default=math.inf)


def name_of(method: Method) -> str:
    return method.__name__.replace("_", ".")


class SlackSaysNo(Rejected):
    def __init__(self, code: str, detail: str = "") -> None:
        super().__init__(f"Slack answered {code}" + (f" ({detail})" if detail else ""))
        self.code = code
        self.lacks_a_permission = code == "missing_scope"


class SlackApi:
    def __init__(self, token: str, url: str, http: aiohttp.ClientSession) -> None:
        self.http = http
        # The SDK's own retry would post twice after a dropped connection.
        self.client = AsyncWebClient(token, base_url=url.rstrip("/") + "/", session=http, retry_handlers=[])
        self.client.proxy = proxy_for(url)
        self._blocked_until: defaultdict[str, float] = defaultdict(float)
        self._spent: defaultdict[str, deque[float]] = defaultdict(deque)

    @staticmethod
    def _limit(method: str, channel: str) -> str:
        return f"{method}:{channel}" if method == "chat.postMessage" else method

    def spare_in(self, method: str, channel: str = "") -> float:
        """Seconds until a call that is not urgent may be made."""
        now, spent = time.monotonic(), self._spent[method]
        while spent and spent[0] <= now - 60:
            spent.popleft()
        used_up = spent[0] + 60 - now if len(spent) >= _SPARE.get(method, math.inf) else 0
        blocked = self._blocked_until[self._limit(method, channel)]
        return max(used_up, blocked + _YIELD_SECONDS - now if blocked else 0, 0)

    async def call(self, send: Method, /, *, urgent: bool = True, **arguments: Any) -> dict[str, Any]:
        """`send` is a method of `client`."""
        method = name_of(send)
        channel = arguments.get("channel", "")
        limit = self._limit(method, channel)
        wait = self._blocked_until[limit] - time.monotonic() if urgent else self.spare_in(method, channel)
        if wait > 0:
            raise NotYet(f"{method} is held back, to keep within its rate limit", retry_after=wait)
        if not urgent:
            self._spent[method].append(time.monotonic())
        deadline = _send_by.set(time.monotonic() + STALE_SECONDS if method.startswith(_WRITES) else math.inf)
        try:
            response = await send(**arguments)
        except SlackApiError as error:
            raise self._sorted(method, limit, error.response) from None
        except (aiohttp.ClientError, OSError) as error:
            unsure = not isinstance(error, aiohttp.ClientConnectorError)
            raise Unavailable(f"Slack cannot be reached ({type(error).__name__})", unsure=unsure) from None
        finally:
            _send_by.reset(deadline)
        assert isinstance(response.data, dict)
        return {**response.data, "scopes": response.headers.get("x-oauth-scopes")}

    def _sorted(self, method: str, limit: str, response: Any) -> Exception:
        data, status = getattr(response, "data", None), getattr(response, "status_code", 500)
        code = str(data.get("error", "")) if isinstance(data, dict) else ""
        if status == 429 or code in ("ratelimited", "rate_limited"):
            asked = str(response.headers.get("Retry-After", ""))
            wait = max(int(asked), 1) if asked.isdecimal() else 5
            self._blocked_until[limit] = time.monotonic() + wait
            return Unavailable(f"{method} is rate-limited", retry_after=wait)
        if status >= 500 or not code or code in _MAY_HAVE_WORKED:
            return Unavailable(f"{method} failed at Slack ({code or status})", unsure=True)
        if code in _PASSING or (code in BAD_TOKEN and method.startswith("chat.")):  # an answer can wait for a new token
            return Unavailable(f"Slack answered {code}", retry_after=10)
        return SlackSaysNo(code, _detail(data))


def _detail(answer: Any) -> str:
    if answer.get("error") == "missing_scope":
        return f"the app needs {answer.get('needed') or 'another scope'}. {ADD_SCOPES}"
    return ""


async def _unless_stale(*_: object) -> None:
    """Runs just before a request is written. A worker that was paused on the way here may have lost the thread."""
    if time.monotonic() > _send_by.get():
        raise ConnectionAbortedError("the call waited too long to be sent")


def new_session() -> aiohttp.ClientSession:
    hooks = aiohttp.TraceConfig()
    hooks.on_request_headers_sent.append(_unless_stale)
    hooks.on_request_chunk_sent.append(_unless_stale)
    timeout, connector = aiohttp.ClientTimeout(total=30), aiohttp.TCPConnector(limit=200)
    return aiohttp.ClientSession(timeout=timeout, connector=connector, trace_configs=[hooks])
