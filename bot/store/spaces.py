"""The table `spaces`: the shared ones that have held a file. Each has a number for the search index."""

from agent.db.database import Transaction, insert
from agent.store import spaces
from bot.store import threads

_FIRST = 1 << 30  # above any thread's


async def number_of(tx: Transaction, key: str) -> int:
    """Of any space. A shared one is entered when it is first asked for."""
    if not spaces.is_shared(key):
        return await threads.number_of(tx, key)
    platform, place = spaces.place_of(key)
    channel = place if spaces.is_a_channels(key) else ""
    parent = (await threads.channels_of(tx, platform)).get(channel, "")
    await insert(
        tx, "spaces", {"key": key, "platform": platform, "channel": channel, "parent": parent}, "ON CONFLICT DO NOTHING"
    )
    return _FIRST + int((await tx.rows("SELECT id FROM spaces WHERE key = ?", key))[0]["id"])
