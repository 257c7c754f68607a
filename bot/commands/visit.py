"""One person's look at a thread's files or a channel's, and what the browser's screens share."""

from dataclasses import dataclass, replace

from agent.store.spaces import is_shared
from agent.store.stores import Stores
from agent.store.transcript import zone_named
from agent.store.versions import Version
from bot.chat import markdown
from bot.chat.actions import Action, Verb
from bot.chat.ports import Adapter
from bot.chat.records import Button, Message, Viewer
from bot.store.spaces import SharedSpace
from bot.store.threads import Thread


@dataclass(frozen=True)
class Visit:
    viewer: Viewer
    person: Message  # the viewer's name and zone, and the thread's link
    place: Thread | SharedSpace  # a channel's files can be visited without a thread
    stores: Stores  # as that thread sees them

    @property
    def number(self) -> int:
        """What a button calls the place."""
        return self.place.id if isinstance(self.place, Thread) else self.place.number

    @property
    def all_files(self) -> Button:
        return Button("All files", Action(Verb.FILES, self.number))

    def action(self, verb: Verb, version: Version) -> Action:
        is_from_a_thread = is_shared(version.space) and isinstance(self.place, Thread)
        return Action(verb, version.id, thread=self.number if is_from_a_thread else 0)

    def when(self, moment: float) -> str:
        return markdown.when(moment, zone_named(self.person.zone))


async def described(adapter: Adapter, viewer: Viewer, place: Thread | SharedSpace) -> Message:
    """The viewer's name and zone, and a thread's link."""
    thread = place.key if isinstance(place, Thread) else ""
    return await adapter.describe(Message(thread, place.channel, "", viewer.id, "", 0))


def paging(action: Action, page: int, pages: int) -> tuple[Button, ...]:
    steps = (("Previous", page - 1), ("Next", page + 1))
    return tuple(Button(label, replace(action, page=to)) for label, to in steps if 0 <= to < pages)


def page_note(page: int, pages: int) -> str:
    return f" · page {page + 1} of {pages}" if pages > 1 else ""
