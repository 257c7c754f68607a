"""Which shared files a thread sees. Like all of the scope, it is worked out at each use."""

from agent.store import spaces
from agent.store.spaces import Spaces
from agent.store.stores import Stores
from bot.chat.places import Directory
from bot.store.threads import Thread


async def seen_from(stores: Stores, directory: Directory, thread: Thread) -> Stores:
    """The channel's files come from its other threads, so all who read here must be able to look back at those."""
    is_open = await directory.shows_its_past(thread.channel)
    return stores.seen_from(Spaces(thread.key, spaces.of_channel(thread.platform, thread.home) if is_open else ""))
