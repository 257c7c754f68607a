"""What a command's handler is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agent.db.database import Database
from agent.errors import Refused
from agent.events import Grants
from agent.store.stores import Stores
from agent.store.transcript import zone_named
from agent.store.versions import Author
from agent.text.lines import storable
from bot.chat import markdown
from bot.chat.commands import Command, in_terminal, spelled
from bot.chat.ports import Adapter
from bot.chat.records import Message
from bot.commands.finding import Finding
from bot.intake.connecting import Connecting
from bot.intake.recorder import Recorder
from bot.intake.shared_purges import SharedPurges
from bot.intake.workers import Workers
from bot.scope.reach import ThreadReach
from bot.store.scrubber import Scrubber

if TYPE_CHECKING:
    from agent.api import Agent


async def _no_grants() -> Grants:
    return Grants()


@dataclass(frozen=True)
class CommandCall:
    command: Command
    argument: str
    message: Message
    adapter: Adapter
    stores: Stores
    recorder: Recorder
    scrubber: Scrubber
    workers: Workers
    agent: "Agent | None"
    finding: Finding
    shared_purges: SharedPurges
    connecting: Connecting
    reach: ThreadReach
    grants: Callable[[], Awaitable[Grants]] = _no_grants  # of whoever typed it

    @property
    def thread(self) -> str:
        return self.message.thread

    @property
    def database(self) -> Database:
        return self.stores.database

    @property
    def author(self) -> Author:
        return Author(
            storable(self.message.speaker), self.message.id, self.message.link, person=self.message.speaker_id
        )

    def spelled(self, words: str) -> str:
        return spelled(words, terminal=in_terminal(self.message))

    def when(self, moment: float) -> str:
        return markdown.when(moment, zone_named(self.message.zone))

    def misused(self) -> Refused:
        return Refused(f"Use it like this: {self.spelled(f'{self.command.name} {self.command.usage}')}")
