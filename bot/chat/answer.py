"""What a turn has to say. It is stored whole before any of it is delivered."""

from dataclasses import dataclass

from bot.chat.actions import Action, Verb
from bot.chat.history import Deed
from bot.chat.records import Activity, Button

ARCHIVE = 0  # in `uploads`, a zip of all the files
FILES_BUTTON = Button("Files", Action(Verb.FILES))
REBUILD_BUTTON = Button("Rebuild", Action(Verb.REBUILD))


@dataclass(frozen=True)
class Asking:
    """A question of the model's."""

    call: str
    name: str  # of the person who is to answer
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class LoginWait:
    server: str
    calls: tuple[str, ...]


@dataclass(frozen=True)
class Answer:
    text: str
    footer: str = ""
    uploads: tuple[int, ...] = ()  # ids of versions
    buttons: tuple[Button, ...] = ()
    choices: tuple[Button, ...] = ()
    failed: bool = False
    ends_all_work: bool = False  # so any sign that the agent is at work goes, which its own turn can no longer see to
    plan: tuple[Activity, ...] = ()
    calls: tuple[str, ...] = ()  # ids of the calls that wait for approval
    asking: Asking | None = None
    login: LoginWait | None = None  # the asker's
    approver: str = ""  # the id of who decides on them, or is to answer. By default the asker
    ping: str = ""  # said in a message of its own, which mentions the asker
    is_quiet: bool = False  # nothing is posted
    unposted: str = ""  # what a run said that was taken for silence
    in_channel: bool = False  # it shows in the channel too
    ping_buttons: tuple[Button, ...] = ()
    deed: Deed = Deed.NONE
    for_the_agent: str = ""  # of a command: a request that the agent takes up once this has been delivered

    @property
    def notifies(self) -> bool:
        """Whether the people whom `notify` has named are mentioned now. They wait with a call that needs approval."""
        return not (self.failed or self.calls)
