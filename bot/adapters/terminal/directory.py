"""The terminal's threads, each a channel of its own. All are open to whoever sits there."""

from collections.abc import Collection, Mapping, Sequence

from bot.chat.errors import Rejected
from bot.chat.places import Chat, Member, Place, Where

_TEAM = "terminal"


class TerminalDirectory:
    async def places(self, here: str, stored: Mapping[str, str]) -> dict[str, Place]:
        return {key: Place(key, key.removeprefix("terminal:"), is_public=True) for key in stored}

    async def has_only_full_members(self, channel: str) -> bool:
        return True

    async def team_of(self, channel: str) -> str:
        return _TEAM

    async def teams_of(self, person: str) -> list[str]:
        return [_TEAM]

    async def is_a_guest(self, person: str) -> bool:
        return False

    async def has_left(self, person: str) -> bool:
        return False

    async def shows_its_past(self, channel: str) -> bool:
        return True

    async def opened_by(self, person: str, places: Mapping[str, Place]) -> set[str]:
        return set(places)

    async def is_in(self, person: str, channel: str, as_of: float | None = None) -> bool:
        return True

    async def members(self, channel: str, sought: Sequence[str], speakers: Sequence[str]) -> list[Member]:
        return []

    def forget(self, changed: Collection[str]) -> None:
        """Nothing is remembered."""

    async def locate(self, text: str) -> Where | None:
        key = f"terminal:{text.removeprefix('#').removeprefix('terminal:')}"
        return Where(key, key)

    async def link_to(self, where: Where) -> str:
        return ""

    async def read(self, where: Where, since: float, until: float, *, with_replies: bool = True) -> Chat:
        raise Rejected("a terminal keeps no chat, so use search_history")
