"""Search by meaning, for as long as a command runs, if it is set up."""

import contextlib
from collections.abc import AsyncIterator

from agent.store.stores import Stores
from bot.background import Background
from bot.settings import Settings


@contextlib.asynccontextmanager
async def by_meaning(settings: Settings, stores: Stores, *, embeds: bool = True) -> AsyncIterator[None]:
    """Without `embeds`, only queries are sent, and the vectors are those that another process has made."""
    async with contextlib.AsyncExitStack() as stack:
        if config := settings.embedding:
            from agent.model.embeddings import Embeddings

            embedder, background = Embeddings(config), Background()
            stack.push_async_callback(embedder.close)
            stack.push_async_callback(background.close)
            embedding = stores.finder.use(embedder)
            if embeds:
                background.keep_running(embedding.run, "Embedding")
        yield
