"""The table `unread_channels`: those whose history has yet to be read for a gap. It is how a scan keeps its place."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from agent.db.database import Database, Reader, columns


@dataclass(frozen=True)
class Unread:
    platform: str
    channel: str
    behind_since: float
    active_at: float
    gap: int  # tells the newest gap from earlier ones


async def fell_behind(database: Database, platform: str, active_at: Mapping[str, float], since: float) -> None:
    async with database.transaction() as tx:
        await tx.many(
            f"INSERT INTO unread_channels ({columns(Unread)}) VALUES (?, ?, ?, ?, ?) ON CONFLICT (platform, channel) "
            "DO UPDATE SET active_at = excluded.active_at, gap = excluded.gap, behind_since = CASE WHEN "
            "excluded.behind_since < unread_channels.behind_since THEN excluded.behind_since "
            "ELSE unread_channels.behind_since END",
            [(platform, channel, since, at, time.time_ns()) for channel, at in sorted(active_at.items())],
        )


async def behind(reader: Reader, platform: str) -> list[Unread]:
    query = f"SELECT {columns(Unread)} FROM unread_channels WHERE platform = ? ORDER BY active_at DESC, channel"
    return [Unread(**row) for row in await reader.rows(query, platform)]


async def get(reader: Reader, platform: str, channel: str) -> Unread | None:
    query = f"SELECT {columns(Unread)} FROM unread_channels WHERE platform = ? AND channel = ?"
    return next((Unread(**row) for row in await reader.rows(query, platform, channel)), None)


async def was_read(database: Database, unread: Unread) -> None:
    """Has no effect if there was another gap while the channel was being read."""
    deletion = "DELETE FROM unread_channels WHERE platform = ? AND channel = ? AND gap = ?"
    await database.write(deletion, unread.platform, unread.channel, unread.gap)
