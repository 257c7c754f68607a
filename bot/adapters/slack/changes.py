"""The events that change who may see what, and what each makes untrue."""

from typing import Any

from bot.chat.places import THE_CHANNELS

OF_MEMBERS = ("member_joined_channel", "member_left_channel")
OF_CHANNELS = ("channel_shared", "channel_unshared", "channel_left", "group_left")
OF_SCOPE = (*OF_MEMBERS, *OF_CHANNELS, "user_change")
DELETIONS = ("channel_deleted", "group_deleted")
EVENTS = (*OF_SCOPE, *DELETIONS, "channel_id_changed")
# An app from an older manifest gets only these, which are kinds of message.
_JOINS = ("channel_join", "channel_leave", "group_join", "group_leave")
_CONVERSIONS = ("channel_convert_to_private", "channel_convert_to_public")
_NARROWING = ("is_restricted", "is_ultra_restricted", "deleted")


def subjects(event: dict[str, Any], bot: str) -> list[str]:
    kind = event.get("subtype") or event["type"]
    if kind in (*OF_MEMBERS, *_JOINS):
        return [event["channel"], THE_CHANNELS if event.get("user") == bot else event.get("user", "")]
    if kind in (*OF_CHANNELS, *_CONVERSIONS):
        return [THE_CHANNELS, event.get("channel", "")]
    # It comes for each change of anybody's status line. One that widens a scope can wait.
    is_narrowed = kind == "user_change" and any(event["user"].get(mark) for mark in _NARROWING)
    return [event["user"]["id"]] if is_narrowed else []
