"""A message that was deleted in chat leaves the record at once. The thread's worker then cleans the window."""

from agent.db.database import Transaction
from agent.store import blobs, notes
from agent.store.files import HASHES_IN_USE
from agent.store.stores import Stores
from agent.text import paths
from bot.chat.records import Message
from bot.store import inbox, turns


async def delete(tx: Transaction, stores: Stores, deletion: Message) -> int | None:
    """Returns the turn that must stop for it, if any."""
    if (row := await inbox.delete(tx, deletion)) is None:
        return None
    await notes.drop(tx, deletion.thread, deletion.id)
    gone = await stores.transcript.remove(tx, deletion.thread, deletion.id)
    if gone and await stores.files.drop_versions(tx, deletion.thread, paths.pasted_path(gone.number)):
        while await blobs.drop_unused(tx, deletion.thread, HASHES_IN_USE):
            continue  # a message's copy is small enough for one transaction
    return row if await turns.withdraw(tx, deletion.thread, row) else None
