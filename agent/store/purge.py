"""Freeing the bytes of versions that have been removed for good. Whatever another file shares with them stays."""

from functools import partial

from agent import child, memory
from agent.db.database import Transaction, in_steps
from agent.store import blobs
from agent.store.content import repacked
from agent.store.files import HASHES_IN_USE
from agent.store.stores import Stores


async def _part_from_its_base(stores: Stores, thread: str, digest: str) -> None:
    size = await blobs.size(stores.database, thread, digest) or 0
    async with memory.holding(size):
        if chain := await blobs.chain(stores.database, thread, digest):
            link = await child.run_if_heavy(partial(repacked, chain), size)
            async with stores.database.transaction(thread) as tx:
                await blobs.stand_alone(tx, thread, digest, link)


async def free_bytes(stores: Stores, thread: str) -> None:
    """Follows `FileStore.drop_versions`, and may be run again."""

    async def step(tx: Transaction) -> bool:
        if await blobs.drop_unused(tx, thread, HASHES_IN_USE):
            return True
        await stores.files.recount(tx, thread)
        return False

    await stores.finder.finish_indexing(thread)
    await in_steps(stores.database, thread, step)
    while digest := await blobs.on_an_unused_base(stores.database, thread, HASHES_IN_USE):
        await _part_from_its_base(stores, thread, digest)
        await in_steps(stores.database, thread, step)
