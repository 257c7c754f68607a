"""A message that was deleted in chat. Its row in the inbox stays, so that no late copy can bring it back."""

from dataclasses import replace

from agent.db.database import Transaction
from agent.store.stores import Stores
from agent.text import paths
from bot.chat.records import Message
from bot.store.inbox import AGENT, STOPPED
from bot.store.threads import Thread, title_of

_AFTER_EVERY_EDIT = 1e15


async def delete(tx: Transaction, stores: Stores, thread: Thread, deletion: Message) -> int | None:
    """Returns the turn that must stop for it, if any. The thread's worker cleans the window."""
    rows = await tx.rows(
        "INSERT INTO inbox (thread, message_id, speaker_id, sent_at, edited_at, mentioned, lane, addressed, payload) "
        "VALUES (?, ?, '', ?, ?, 0, ?, 0, ?) ON CONFLICT (thread, message_id) DO UPDATE SET "
        "edited_at = excluded.edited_at, payload = excluded.payload, addressed = 0, marked = 0 "
        "WHERE inbox.lane = excluded.lane AND inbox.edited_at < excluded.edited_at RETURNING id",
        *(thread.key, deletion.id, deletion.sent_at, _AFTER_EVERY_EDIT, AGENT, deletion.to_json()),
    )
    if not rows:  # a command, which is on no record, or a twin of this event
        return None
    if gone := await stores.transcript.remove(tx, thread.key, deletion.id):
        await stores.files.purge(tx, thread.key, paths.pasted_path(gone.number))
        if title_of(gone.text) == thread.title:
            await tx.rows("UPDATE threads SET title = '' WHERE key = ?", thread.key)
    return await _withdraw(tx, thread.key, rows[0]["id"])


async def _withdraw(tx: Transaction, thread: str, turn: int) -> int | None:
    """If the message started the open turn, that turn loses its text, and ends unless it has other requests."""
    for row in await tx.rows("SELECT message, answer FROM turns WHERE id = ?", turn):
        wordless = replace(Message.from_json(row["message"]), text="", attachments=(), quotes=())
        await tx.rows("UPDATE turns SET message = ? WHERE id = ?", wordless.to_json(), turn)
        others = await tx.rows("SELECT 1 FROM inbox WHERE thread = ? AND turn = ? AND addressed = 1", thread, turn)
        if not others and row["answer"] is None:
            await tx.rows("UPDATE turns SET verdict = ? WHERE id = ?", STOPPED, turn)
            return turn
    return None
