"""What `!stop` and the Stop button end: the running turn, the work behind it, a rebuild, and the wait for an answer."""

import math
from dataclasses import dataclass

from agent.db.database import Transaction
from agent.store.stores import Stores
from bot.intake import awaited
from bot.store import loose_ends, turns


@dataclass(frozen=True)
class Stopped:
    anything: bool
    turn: int | None  # to interrupt, once the transaction is committed
    lanes: tuple[str, ...]  # to wake then


async def stop(tx: Transaction, stores: Stores, thread: str, before: float = math.inf) -> Stopped:
    """Whatever was asked for before then."""
    turn = await turns.stop(tx, thread, before)
    was_waiting = await turns.call_off(tx, thread, before)
    was_rebuilding = await turns.stop_rebuilding(tx, thread, before)
    was_asking = await awaited.stop(tx, stores, thread, before)
    lanes = (turns.NOTICES, loose_ends.LANE) if was_asking else ()
    return Stopped(bool(turn) or was_waiting or was_rebuilding or was_asking, turn, lanes)
