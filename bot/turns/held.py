"""Work in a channel whose files are held after a restore. What can do without them goes on, and says so."""

import asyncio

from agent.store.stores import Stores
from agent.text import paths
from bot.chat.commands import parse
from bot.chat.records import Message, Origin
from bot.intake import shared_purges
from bot.intake.workers import GetWorkers
from bot.store import restores, turns
from bot.store.threads import Thread
from bot.store.turns import OpenTurn

WAITS = f"{restores.IS_HELD} This may need them, so I will answer it then. `!stop` calls it off."
NOT_RUN = f"{restores.IS_HELD} This command may need them, so try it again later."
_SHOW_FILES = {"files", "show", "get", "history", "diff", "search", "skills", "why"}
_FOLLOW_RECIPES_OR_TURNS = {"undo", "rebuild"}  # which may lead into the channel's files


def _hold(stores: Stores, message: Message) -> asyncio.Event | None:
    return restores.hold_on(stores.database, Thread.begun_by(message).channel_space)


async def on_a_command(stores: Stores, message: Message) -> str:
    """NOT_RUN, or else what to say under its answer, if anything. A command never waits, since others queue behind."""
    if not _hold(stores, message) or not (invocation := parse(message)):
        return ""
    name = invocation.command.name
    if name in _FOLLOW_RECIPES_OR_TURNS or paths.CHANNEL in f"{invocation.argument}/":
        return NOT_RUN
    if name not in _SHOW_FILES:
        return ""
    may_quote_them = name != "files" and await shared_purges.has_drawn_on_the_channel(stores, message.thread, 0)
    return NOT_RUN if may_quote_them else restores.IS_HELD


async def before_the_agent(stores: Stores, workers: GetWorkers, turn: OpenTurn, is_awaited: asyncio.Event) -> list[str]:
    """Waits if the turn may need the files, or its window may hold one. Returns what to say under its answer."""
    asked = turn.message
    if not (free := _hold(stores, asked)):
        return []
    needs_them = asked.can_wait or paths.CHANNEL in asked.text  # nobody is there to ask again for a routine's run
    if not (needs_them or await shared_purges.has_drawn_on_the_channel(stores, turn.thread, 0)):
        return [restores.IS_HELD]
    if asked.can_wait:
        await _either(free, is_awaited)
    if not free.is_set():
        async with stores.database.transaction(turn.thread) as tx:
            await turns.announce(tx, asked.standing_in(Origin.TIMER, f"restored:{turn.id}", WAITS))
        workers().wake(turn.thread, turns.NOTICES)
        await free.wait()
    await shared_purges.tell_before_a_turn(stores, Thread.begun_by(asked))
    return []


async def _either(*events: asyncio.Event) -> None:
    waits = [asyncio.create_task(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()
