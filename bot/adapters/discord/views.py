"""Buttons, menus and the file browser's screens. A click carries its whole action, so it outlives a restart."""

from collections.abc import Sequence
from typing import cast

import discord

from bot.chat.actions import Action
from bot.chat.history import Receipt
from bot.chat.markdown import fenced
from bot.chat.records import Button, Screen

ACTION = "threadpad:"
PAGE_CHARS = 1400
_MOST = 25  # buttons in a message, and options in a menu


def plain(text: str, most: int) -> str:
    text = discord.utils.escape_markdown(text, ignore_links=False)
    return text if len(text) <= most else text[: most - 1] + "…"


def view(buttons: Sequence[Button], receipt: str = "", **menus: Sequence[Button]) -> discord.ui.View:
    """A message has no metadata, so a receipt goes into its first button's id. A notice gets a button for that."""
    made = discord.ui.View(timeout=None)
    if len(buttons) > _MOST:  # a question's choices
        rows = {at: buttons[at : at + _MOST] for at in range(0, len(buttons), _MOST)}
        buttons, menus = (), {f"choices_{at + 1}_to_{at + len(row)}": row for at, row in rows.items()}
    for number, button in enumerate(buttons):
        ending = f"|{receipt}" if receipt and not number else ""
        made.add_item(discord.ui.Button(label=button.label[:80], custom_id=ACTION + button.action.encoded() + ending))
    if not buttons and (notice := Receipt.decode(receipt)) and notice.deed:
        made.add_item(discord.ui.Button(label=notice.deed.capitalize(), custom_id=f"{ACTION}|{receipt}", disabled=True))
    for name, options in menus.items():
        if options:
            choices = [
                discord.SelectOption(label=o.label[:100].strip() or "…", value=o.action.encoded())
                for o in options[:_MOST]
            ]
            made.add_item(
                discord.ui.Select(
                    custom_id=ACTION + name, placeholder=name.replace("_", " ").capitalize(), options=choices
                )
            )
    made.stop()  # or discord.py would keep every one in memory, waiting for its clicks
    return made


def read(said: discord.Message) -> tuple[tuple[Action, ...], Receipt | None]:
    """The actions of the buttons under a message of ours, and its receipt."""
    controls = [item for row in said.components for item in getattr(row, "children", ())]
    ids = [(item.custom_id or "").removeprefix(ACTION) for item in controls if isinstance(item, discord.Button)]
    actions = tuple(Action.decode(action) for one in ids if (action := one.partition("|")[0]))
    return actions, Receipt.decode(ids[0].partition("|")[2]) if ids else None


def drop_receipt(interaction: discord.Interaction) -> None:
    """So that a click holds only its action."""
    data = cast(dict[str, str], interaction.data or {})
    if "custom_id" in data:
        data["custom_id"] = data["custom_id"].partition("|")[0]


def drawn(screen: Screen) -> tuple[str, discord.ui.View]:
    """A message has room for five rows of controls, so a screen's rows open from one menu."""
    rows = [row.text.replace("\n", " · ") for row in screen.rows]
    links = [f" <{row.link}>" if row.link else "" for row in screen.rows]
    lines = (f"- {plain(row, 1500 // len(rows) - 3 - len(link))}{link}" for row, link in zip(rows, links, strict=True))
    parts = [plain(screen.text, 420), *lines]
    if screen.code:
        parts.append(fenced(screen.code.replace("``", "`\u200b`")[: PAGE_CHARS + 150]))
    opening = [Button(text, row.buttons[0].action) for text, row in zip(rows, screen.rows, strict=True)]
    return "\n".join(parts), view(screen.buttons, open=opening, another_thread=screen.threads)
