"""What the tools share when they read beyond the thread. Such a result is borrowed: see `without_the_borrowed`."""

from collections.abc import Sequence

from agent import prompts
from agent.events import Elsewhere
from agent.model.stamp import Changes, Picture
from agent.store import evidence
from agent.store.spaces import Spaces, is_shared
from agent.store.stores import Stores
from agent.text import paths
from agent.tools.spec import Call, Result, result


async def other_thread(call: Call, named: str | None) -> Elsewhere | None:
    """None means this one."""
    turn = call.context.turn
    if not named or not named.strip() or named == turn.thread:
        return None
    found = await turn.reach.thread(named)
    if found.key == turn.thread:
        return None
    evidence.current().places.append(found.key)
    return found


async def stores_of(call: Call, other: Elsewhere | None, path: str) -> Stores:
    """In which the path or folder leads where it does in that thread."""
    if other is None or is_shared(other.key) or not f"{path}/".startswith(paths.CHANNEL):
        return call.context.stores
    channel = await call.context.turn.reach.channel_of(other.key)
    return call.context.stores.seen_from(Spaces(other.key, channel.key))


def borrowed(call: Call, text: str, source: Elsewhere | None = None, images: Sequence[Picture] = ()) -> Result:
    call.context.has_borrowed = True
    heading = prompts.FROM_ELSEWHERE.format(channel=source.channel, link=source.link) if source else ""
    return result(call, f"{heading}\n{text}".lstrip("\n"), Changes(borrowed=True, images=images))
