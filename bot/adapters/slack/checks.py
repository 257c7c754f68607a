"""Whether Slack's tokens work. Each check returns what it found, or raises a SetupError with the fix."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from bot.adapters.slack.api import ADD_SCOPES, SlackApi, new_session
from bot.adapters.slack.manifest import OPTIONAL_SCOPES, SCOPES
from bot.adapters.slack.socket import Socket
from bot.chat.errors import Caution, Rejected, SetupError, Unavailable


@contextlib.asynccontextmanager
async def _calling(url: str, token: str, fix: str) -> AsyncIterator[SlackApi]:
    async with new_session() as http:
        try:
            yield SlackApi(token, url, http)
        except Rejected as error:
            raise SetupError(f"{error}. {fix}") from None
        except Unavailable as error:
            raise SetupError(f"{error}. Check the network, and SLACK_API_URL if you set it.") from None


async def _identity(url: str, token: str) -> dict[str, Any]:
    fix = "Set SLACK_BOT_TOKEN to the Bot User OAuth Token (xoxb-…) under OAuth & Permissions."
    async with _calling(url, token, fix) as api:
        identity = await api.call(api.client.auth_test)
    if not identity.get("bot_id"):
        raise SetupError(f"This is a person's token, and not a bot's. {fix}")
    return identity


async def bot_token(url: str, token: str) -> str:
    identity = await _identity(url, token)
    return f"@{identity.get('user')} in {identity.get('team')}"


async def scopes(url: str, token: str) -> str:
    if (granted := (await _identity(url, token))["scopes"]) is None:
        return "Slack did not list them"
    if missing := set(SCOPES) - {scope.strip() for scope in granted.split(",")}:
        named = "; ".join(f"{scope} (to {SCOPES[scope]})" for scope in sorted(missing))
        raise (Caution if missing <= OPTIONAL_SCOPES else SetupError)(f"Missing: {named}. {ADD_SCOPES}.")
    return "all granted"


async def app_token(url: str, bot_token: str, token: str) -> str:
    """It stops short of connecting, since Slack would send a share of the running bot's events here."""
    fix = "Set SLACK_APP_TOKEN to an app-level token (xapp-…) with connections:write, under Basic Information."
    async with _calling(url, bot_token, fix) as api:
        socket = Socket(api, token)
        try:
            await socket.get_address()
        finally:
            await socket.drop()
    return "Socket Mode can connect"
