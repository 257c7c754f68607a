"""Which turns a process was running when it died, and when one is blamed for that."""

from collections.abc import Sequence

from agent.db.database import Transaction, parameters
from bot.store.turns import Verdict

TRIES = 3


async def _stopped_running(tx: Transaction, lanes: Sequence[tuple[str, str]]) -> list[int]:
    running = await tx.rows("SELECT id, thread, lane FROM turns WHERE running = 1")
    theirs = set(lanes)
    ids = [row["id"] for row in running if (row["thread"], row["lane"]) in theirs]
    await tx.rows(f"UPDATE turns SET running = 0 WHERE id IN ({parameters(ids)})", *ids)
    return ids


async def note_pause(tx: Transaction, lanes: Sequence[tuple[str, str]]) -> None:
    """A process that is frozen has lost these lanes. That is no turn's fault."""
    await _stopped_running(tx, lanes)


async def count_crash(tx: Transaction, lanes: Sequence[tuple[str, str]]) -> None:
    """A process has died with these lanes. Count that against the turns that were running.

    Which of several turns killed it cannot be known, so only one that ran alone can be set aside. Once is not
    enough for that: a suspect is made to run alone, where any kill from outside would then be blamed on it.
    """
    crashed = await _stopped_running(tx, lanes)
    await tx.rows(f"UPDATE turns SET crashes = crashes + 1 WHERE id IN ({parameters(crashed)})", *crashed)
    if len(crashed) == 1:
        update = "UPDATE turns SET verdict = ? WHERE id = ? AND crashes >= ? AND crashed_alone = 1"
        await tx.rows(update, Verdict.SET_ASIDE.value, crashed[0], TRIES)
        await tx.rows("UPDATE turns SET crashed_alone = 1 WHERE id = ?", crashed[0])
