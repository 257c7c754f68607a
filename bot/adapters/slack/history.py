"""Reading Slack's paged lists."""

from typing import Any

from bot.adapters.slack.api import Method, SlackApi
from bot.chat.retry import persist


async def _paged(api: SlackApi, method: Method, field: str, *, urgent: bool, tries: int, **arguments: Any) -> list[Any]:
    """Each page is tried by itself, so that a long list gets through a rate limit."""
    items: list[Any] = []
    while True:
        page = await persist(lambda: api.call(method, urgent=urgent, **arguments), tries)
        items += page.get(field) or []
        arguments["cursor"] = (page.get("response_metadata") or {}).get("next_cursor")
        if not arguments["cursor"]:
            return items


def _oldest(moment: float) -> str | None:
    return f"{moment:.6f}" if moment > 0 else None


async def replies(api: SlackApi, channel: str, ts: str, after: float, *, urgent: bool, tries: int = 1) -> list[Any]:
    arguments = {"channel": channel, "ts": ts, "oldest": _oldest(after), "include_all_metadata": True, "limit": 999}
    return await _paged(api, api.client.conversations_replies, "messages", urgent=urgent, tries=tries, **arguments)


async def posts(api: SlackApi, channel: str, after: float, *, tries: int) -> list[Any]:
    """A channel's own messages, without their replies."""
    arguments = {"channel": channel, "oldest": _oldest(after), "limit": 999}
    return await _paged(api, api.client.conversations_history, "messages", urgent=False, tries=tries, **arguments)


async def channels(api: SlackApi, *, tries: int) -> list[Any]:
    """Those that the bot is in."""
    arguments = {"types": "public_channel,private_channel,mpim,im", "exclude_archived": True, "limit": 200}
    return await _paged(api, api.client.users_conversations, "channels", urgent=False, tries=tries, **arguments)


async def members(api: SlackApi, channel: str) -> list[str]:
    method = api.client.conversations_members
    return await _paged(api, method, "members", urgent=True, tries=1, channel=channel, limit=999)
