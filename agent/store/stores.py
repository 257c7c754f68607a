"""One database and the agent's stores on it. Opening them loads no model library."""

from agent.db.database import Database, Transaction, drop_checkpoints
from agent.store.facts import Facts
from agent.store.files import FileStore
from agent.store.search.finder import Finder
from agent.store.search.index import Index, ThreadNumber
from agent.store.transcript import Transcript
from agent.store.usage import Usage


class Stores:
    def __init__(self, database: Database, thread_number: ThreadNumber) -> None:
        self._index = Index(database, thread_number)
        self.database = database
        self.facts = Facts(database)
        self.usage = Usage(database)
        self.files = FileStore(database, self._index)
        self.transcript = Transcript(database, self._index)
        self.finder = Finder(self._index, self.transcript, self.files)

    async def begin_erasing(self, tx: Transaction, thread: str) -> None:
        """The part of an erasure that is more than deleting a thread's rows from each table."""
        await self._index.drop_thread(tx, thread)
        await drop_checkpoints(self.database, tx, thread)
        await self.usage.detach(tx, thread)
