"""Block Kit for replies and for the file browser, within Slack's limits."""

from collections.abc import Sequence
from typing import Any

from bot.adapters.slack.text import defuse, escape
from bot.chat.records import Activity, Button, Draft, Screen

Block = dict[str, Any]

ACTION = "threadpad"  # the start of every action id
_MOST_BUTTONS = 25  # in one block


def clip(text: str, most: int) -> str:
    data = defuse(text).encode("utf-16-le", "replace")
    return (
        data.decode("utf-16-le") if len(data) <= 2 * most else data[: 2 * most - 2].decode("utf-16-le", "ignore") + "…"
    )


def session_title(words: str) -> str:
    return clip(" ".join(words[:400].split()), 100) or "New thread"


def _plain(text: str, most: int) -> Block:
    return {"type": "plain_text", "text": clip(text, most) or " ", "emoji": False}


def _section(text: str) -> Block:
    return {"type": "section", "text": _plain(text, 3000)}


def _context(text: str) -> Block:
    return {"type": "context", "elements": [_plain(text, 2000)]}


def _button(button: Button) -> Block:
    action_id = f"{ACTION}:{button.action.encoded()}"
    return {
        "type": "button",
        "text": _plain(button.label, 75),
        "action_id": action_id,
        "value": button.action.encoded(),
    }


def _menu(placeholder: str, options: Sequence[Button]) -> Block:
    return {
        "type": "static_select",
        "action_id": f"{ACTION}:pick",
        "placeholder": _plain(placeholder, 150),
        "options": [{"text": _plain(option.label, 75), "value": option.action.encoded()} for option in options[:100]],
    }


def _actions(buttons: Sequence[Button], placeholder: str = "", options: Sequence[Button] = ()) -> list[Block]:
    elements = [*map(_button, buttons), *([_menu(placeholder, options)] if options else [])]
    return [{"type": "actions", "elements": elements}] if elements else []


def activity_lines(activities: Sequence[Activity]) -> str:
    return "\n".join(activity.line for activity in activities)


def _at_work(activities: Sequence[Activity]) -> str:
    """Its next edit may be a while in coming, so it must never read as finished."""
    is_busy = any(activity.status == "in_progress" for activity in activities)
    return activity_lines(activities if is_busy else [*activities, Activity("", "Working…", "in_progress")])


def ending(draft: Draft) -> list[Block]:
    """What stands under a finished reply."""
    footer = [_context(draft.footer)] if draft.footer else []
    if len(draft.buttons) > _MOST_BUTTONS:
        return [*footer, *_actions((), "Choose", draft.buttons)]
    return [*footer, *_actions(draft.buttons, "Open a file", draft.choices)]


def message(draft: Draft, *, complete: bool, as_markdown: bool = True) -> dict[str, Any]:
    """`draft.text` is defused already."""
    if not draft.text.strip():
        blocks = []
    elif as_markdown:
        blocks = [{"type": "markdown", "text": draft.text}]
    else:
        blocks = [_section(draft.text[at : at + 1400]) for at in range(0, len(draft.text), 1400)]
    blocks += [_context(activity_lines(draft.plan))] if draft.plan else []
    blocks += ending(draft) if complete else [_context(_at_work(draft.activities[-5:]))]
    # `text` is only what a notification shows.
    preview = escape(clip(draft.text.strip(), 700)) or ("Done." if complete else "Working…")
    return {"text": preview, "blocks": blocks or [_section(preview)]}


def mentioning(user: str, draft: Draft) -> dict[str, Any]:
    text = " ".join([*(f"<@{person}>" for person in draft.people or [user]), escape(draft.text)])
    return {
        "text": text,
        "blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}, *ending(draft)],
    }


def with_a_link(text: str, link: str) -> dict[str, Any]:
    """In rich text an address is a field of its own, which no markup touches. A notification does not show it."""
    section = {"type": "rich_text_section", "elements": [{"type": "link", "url": link, "text": "Connect"}]}
    linked = [{"type": "rich_text", "elements": [section]}] if link else []
    return {"text": escape(clip(text, 700)), "blocks": [_section(text), *linked]}


def screen(view: Screen) -> list[Block]:
    blocks = [_section(view.text)] if view.text else []
    if view.code:
        code = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": defuse(view.code)}]}
        blocks.append({"type": "rich_text", "elements": [code]})
    for row in view.rows:
        if not row.buttons:
            blocks.append({"type": "header", "text": _plain(row.text, 150)})
        elif len(row.buttons) == 1:
            blocks.append({**_section(row.text), "accessory": _button(row.buttons[0])})
        else:
            blocks += [_section(row.text), *_actions(row.buttons)]
        if row.link:
            blocks.append(
                {"type": "context", "elements": [{"type": "mrkdwn", "text": f"<{escape(row.link)}|Go to the thread>"}]}
            )
    return [*blocks, *_actions(view.buttons, "Another thread", view.threads)]


def ephemeral(view: Screen) -> dict[str, Any]:
    return {"response_type": "ephemeral", "text": view.title, "blocks": screen(view)}


def modal(view: Screen) -> dict[str, Any]:
    return {
        "type": "modal",
        "title": _plain(view.title, 24),
        "close": _plain("Close", 24),
        "blocks": screen(view),
    }


def home(view: Screen) -> dict[str, Any]:
    return {"type": "home", "blocks": screen(view)}
