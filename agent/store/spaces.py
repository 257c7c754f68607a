"""What owns files: a thread, a channel or the team. Each is a space, and has a key.

A thread's space has the thread's key. A file has the same path for all who see it, so a channel's are stored with
their `channel/`. Which shared spaces a thread sees is for the scope rule to say: without its word, it sees none.
"""

from dataclasses import dataclass

from agent.db.fence import SHARED
from agent.text import paths

_CHANNEL, _TEAM = f"{SHARED}channel:", f"{SHARED}team:"

NO_CHANNEL = (
    f"{paths.CHANNEL} is for files that all of a channel's threads share. Here not everyone may read the channel's "
    "history, the platform will not say so just now, or they are held after a restore. So nothing was saved: use a "
    "path of this thread."
)
READ_ONLY = f"{paths.TEAM_SKILLS} holds published skills, and can only be read. An admin can withdraw one with !skills."


def of_channel(platform: str, channel: str) -> str:
    return f"{_CHANNEL}{platform}:{channel}"


def of_team(platform: str, team: str) -> str:
    return f"{_TEAM}{platform}:{team}"


def is_shared(space: str) -> bool:
    return space.startswith(SHARED)


def is_a_channels(space: str) -> bool:
    return space.startswith(_CHANNEL)


def place_of(space: str) -> tuple[str, str]:
    """A shared one's platform, and its channel or team."""
    _, platform, place = space.removeprefix(SHARED).split(":", 2)
    return platform, place


@dataclass(frozen=True)
class Spaces:
    """The keys of those that one thread sees. A shared one that it may not see is empty."""

    thread: str = ""
    channel: str = ""
    team: str = ""

    def shared_with(self, key: str) -> tuple[str, ...]:
        """None, unless `key` is this thread's."""
        return tuple(filter(None, (self.channel, self.team))) if key == self.thread else ()

    def holding(self, key: str, path: str) -> str:
        """The shared one that the path or folder leads into from there, if any."""
        if key != self.thread or not paths.is_shared(path):
            return ""
        return self.channel if f"{path}/".startswith(paths.CHANNEL) else self.team
