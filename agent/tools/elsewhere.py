"""What the tools share when they read beyond the thread. Such a result is borrowed: see `without_the_borrowed`."""

from collections.abc import Sequence

from agent import prompts
from agent.errors import Refused
from agent.events import Elsewhere
from agent.model.stamp import Changes, Picture
from agent.store.spaces import Spaces, is_a_channels, is_shared
from agent.store.stores import Stores
from agent.text import paths
from agent.tools.spec import Call, Result, result


async def other_thread(call: Call, named: str | None) -> Elsewhere | None:
    """None means this one."""
    turn = call.context.turn
    if not named or not named.strip() or named == turn.thread:
        return None
    found = await turn.reach.thread(named)
    return None if found.key == turn.thread else found


async def _channel_of(call: Call, other: Elsewhere) -> str:
    """Its space. The scope decides on that as on any channel that is named."""
    turn = call.context.turn
    if turn.spaces.channel and other.channel == (await turn.reach.thread(turn.thread)).channel:
        return turn.spaces.channel
    if is_a_channels(space := (await turn.reach.thread(other.channel)).key):
        return space
    raise Refused("For a channel's files, give its name as thread. For those of this one, leave thread out.")


async def stores_of(call: Call, other: Elsewhere | None, path: str) -> Stores:
    """In which the path or folder leads where it does in that thread."""
    stores = call.context.stores
    if other is None or is_shared(other.key) or not f"{path}/".startswith(paths.CHANNEL):
        return stores
    try:
        return stores.seen_from(Spaces(other.key, await _channel_of(call, other)))
    except Refused:
        if await stores.files.paths_under(other.key, paths.CHANNEL):
            return stores
        raise


def borrowed(call: Call, text: str, source: Elsewhere | None = None, images: Sequence[Picture] = ()) -> Result:
    call.context.has_borrowed = True
    heading = prompts.FROM_ELSEWHERE.format(channel=source.channel, link=source.link) if source else ""
    return result(call, f"{heading}\n{text}".lstrip("\n"), Changes(borrowed=True, images=images))
