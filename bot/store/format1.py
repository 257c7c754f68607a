"""JSON that format 1 stored, in today's shape. What has today's shape already passes unchanged."""

from typing import Any

from bot.chat.actions import Action
from bot.chat.records import Origin, Sender

Json = dict[str, Any]


def _origin(old: Json) -> Origin:
    if old["deleted"]:
        return Origin.DELETION
    if old["unseen"]:
        return Origin.TIMER if old["id"].startswith("follow-up:") else Origin.CLICK
    return Origin.EDIT if old["edited_at"] else Origin.POST


def message(old: Json) -> Json:
    if "origin" in old:
        return old
    flags = {"from_self": Sender.SELF, "from_bot": Sender.BOT, "outsider": Sender.OUTSIDER}
    sender = next((sender for flag, sender in flags.items() if old[flag]), Sender.MEMBER)
    return {**old, "origin": _origin(old), "sender": sender, "chain": old["follow_up"]}


def answer(old: Json) -> Json:
    if "nudge" not in old:
        return old
    new = {**old, "ping": old["nudge"], "ping_buttons": old["nudge_buttons"]}
    for name in ("buttons", "choices", "ping_buttons"):
        new[name] = [{**button, "action": Action.decode(button["action"])} for button in new[name]]
    return new


def _progress(old: Json) -> Json:
    return {
        "slots": [{**part, "tried_at": part.get("tried")} for part in old.get("parts", ())],
        "may_stream": old.get("turn", False),
        "has_status": old.get("status", False),
        "is_posted": old.get("posted", False),
        "channel": old.get("channel"),
        "why_no_thread": old.get("note", ""),
        "deletions": old.get("deleted", 0),
    }


def memo(old: Json) -> Json:
    if "reply" in old:
        return old
    return {**old, "reply": _progress(old), "ping": _progress(old.get("nudge", {}))}
