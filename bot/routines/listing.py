"""Routines and watches as people see them, in `routines` and on the Home tab."""

from collections.abc import Callable
from typing import NamedTuple

from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind, zone_named
from agent.text.lines import shortened
from bot.chat.actions import Action, Verb
from bot.chat.markdown import plain, when
from bot.chat.records import Button
from bot.store import followups, loose_ends, questions, threads
from bot.store.followups import FollowUp, FollowUpKind


class Listed(NamedTuple):
    item: FollowUp
    text: str
    link: str
    buttons: tuple[Button, ...]


def next_run(item: FollowUp, zone: str) -> str:
    if item.is_paused:
        return f"paused after {item.failures} failures"
    if item.kind == FollowUpKind.WATCH:
        return f"at each post by {item.source}"
    return when(item.due_at, zone_named(zone)) if item.is_timed else "in its last run"


async def listed(stores: Stores, items: list[FollowUp], zone: str) -> list[Listed]:
    rows = []
    for item in items:
        if thread := await threads.get(stores.database, item.thread):
            last = f"last run {when(item.ran_at, zone_named(zone))}: {item.outcome}" if item.ran_at else "not run yet"
            last += f' (not posted: "{item.unposted}")' if item.unposted else ""
            where = "posts in the channel" if item.in_channel else ""
            about = " · ".join(
                filter(None, [f"for {item.asked.speaker}", item.rule, where, next_run(item, zone), last])
            )
            verbs = {"End": Verb.END} | ({"Resume": Verb.RESUME} if item.is_paused else {})
            buttons = tuple(Button(label, Action(verb, thread.id, item.number)) for label, verb in verbs.items())
            text = f"{item.name}: {shortened(item.note, 120)}\n{about}"
            rows.append(Listed(item, text, await stores.transcript.first_link(item.thread), buttons))
    return rows


async def end(stores: Stores, item: FollowUp, by: str, cause: str, wake: Callable[[str, str], None]) -> str:
    """The agent is told."""
    await followups.close(stores.database, *item.key)
    text = f"{item.name} was cancelled."
    closed = await questions.close_those_of(stores.database, item.key)
    for wait in closed:
        wake(wait.asked.thread, loose_ends.LANE)
    if names := dict.fromkeys(plain(wait.name) for wait in closed):
        text += f" Its question to {', '.join(names)} needs no answer."
    await stores.transcript.add(item.thread, Entry(cause, Kind.NOTE, by, text))
    return text
