"""The Slack app's manifest."""

import json
from typing import Any
from urllib.parse import quote

from bot.adapters.slack import changes

SHORTCUT = "threadpad_files"

SCOPES = {
    "app_mentions:read": "hear mentions",
    "assistant:write": "show that it is working, with a stop button",
    "channels:history": "follow threads in public channels",
    "channels:read": "know channels' names, find missed mentions, and check who may see files",
    "chat:write": "answer",
    "commands": "offer /files",
    "files:read": "read attachments",
    "files:write": "send files",
    "groups:history": "follow threads in private channels",
    "groups:read": "do what channels:read does, in private channels",
    "im:history": "answer DMs",
    "im:read": "do what channels:read does, in DMs",
    "im:write": "send one person a downloaded file, or the link for a login",
    "mpim:history": "follow threads in group DMs",
    "mpim:read": "do what channels:read does, in group DMs",
    "reactions:write": "mark a message that came during a turn",
    "users:read": "know names, time zones and who is a guest",
}
OPTIONAL_SCOPES = {"im:write"}  # an app that was made from an older manifest lacks these
_EVENTS = [
    "app_mention",
    "agent_session_stopped",
    "app_home_opened",
    *changes.EVENTS,
    *(f"message.{kind}" for kind in ("channels", "groups", "im", "mpim")),
]
_ABOUT = "Gives every thread its own agent and its own files."
_PROMPTS = {
    "Find old work": "What did we decide last week, and which files hold it?",
    "Work with a file": "What can you do with a workbook or a contract that I attach?",
    "Teach it something": "Remember that I like short answers.",
    "See the commands": "!help",
}


def manifest(public_url: str | None = None) -> dict[str, Any]:
    """For Socket Mode, or for HTTP if the bot has a public address."""
    events = public_url and public_url.rstrip("/").removesuffix("/slack/events") + "/slack/events"
    request_url = {"request_url": events} if events else {}
    command = {
        "command": "/files",
        "description": "Browse a thread's files, or find old work",
        "usage_hint": "[words, or a link to a thread]",
    }
    shortcut = {"name": "Thread files", "callback_id": SHORTCUT, "description": "Browse this thread's files"}
    return {
        "display_information": {"name": "Threadpad", "description": _ABOUT},
        "features": {
            "bot_user": {"display_name": "Threadpad", "always_online": True},
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "agent_view": {
                "agent_description": _ABOUT,
                "suggested_prompts": [{"title": title, "message": text} for title, text in _PROMPTS.items()],
            },
            "slash_commands": [{**command, "should_escape": False, **({"url": events} if events else {})}],
            "shortcuts": [{**shortcut, "type": "message"}],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {"bot_events": _EVENTS, **request_url},
            "interactivity": {"is_enabled": True, **request_url},
            "socket_mode_enabled": not events,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }


def creation_link() -> str:
    encoded = quote(json.dumps(manifest(), separators=(",", ":")), safe="")
    return f"https://api.slack.com/apps?new_app=1&manifest_json={encoded}"
