"""One database and the agent's stores on it. Opening them loads no model library."""

import copy

from agent.db.database import Database, Transaction, drop_checkpoints
from agent.store import blobs, notes
from agent.store.facts import Facts
from agent.store.files import removing
from agent.store.files.store import FileStore, Guard
from agent.store.reader import FileReader
from agent.store.recipes import Recipes
from agent.store.search.finder import Finder
from agent.store.search.index import Index, ThreadNumber
from agent.store.spaces import Spaces
from agent.store.trail import Trail
from agent.store.transcript import Transcript
from agent.store.usage import Usage


class Stores:
    def __init__(self, database: Database, thread_number: ThreadNumber) -> None:
        self._index = Index(database, thread_number)
        self.database = database
        self.facts = Facts(database)
        self.usage = Usage(database)
        self.trail = Trail(database, thread_number)
        self.files = FileStore(database, self._index, Spaces())
        self.recipes = Recipes(database)
        self.notes = notes.Notes(database)
        self.transcript = Transcript(database, self._index)
        self.reader = FileReader(database)
        self.finder = Finder(database, self._index, self.transcript, self.files, self.reader)

    def seen_from(self, spaces: Spaces, guard: Guard | None = None) -> "Stores":
        """The same stores, in which that thread's paths lead into its shared spaces too."""
        seen = copy.copy(self)
        seen.files = FileStore(self.database, self._index, spaces, guard)
        return seen

    def unshared(self) -> "Stores":
        """The same stores, in which a path stays in the space that it is looked for in."""
        return self.seen_from(Spaces())

    async def begin_erasing(self, tx: Transaction, thread: str) -> None:
        """The part of an erasure that is not done in steps."""
        await drop_checkpoints(self.database, tx, thread)
        await notes.drop(tx, thread)
        await self.usage.detach(tx, thread)
        await self.recipes.detach(tx, thread)
        await removing.detach(self.database, tx, thread)

    async def drop_files(self, tx: Transaction, space: str) -> None:
        """All of a shared space's. `purge.free_bytes` must follow."""
        await removing.drop_all(self._index, tx, space)
        await self.recipes.after_a_purge(tx, space)

    async def erase_some(self, tx: Transaction, thread: str) -> bool:
        """A step for the tables whose rows cannot simply be deleted by the hundred. Returns whether they had any."""
        return await self._index.drop_some(tx, thread) or await blobs.drop_some(tx, thread)
