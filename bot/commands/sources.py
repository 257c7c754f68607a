"""Naming what calls have read and written, as far as the scope lets this thread's readers know of it now."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from urllib.parse import quote

from agent.errors import Refused
from agent.events import Elsewhere
from agent.store.spaces import is_shared
from agent.store.trail import Ending
from agent.store.transcript import Kind
from agent.store.versions import Act, Version
from agent.text.lines import shortened
from agent.text.secrets import HIDDEN
from bot.chat.markdown import code, linked, plain
from bot.commands.call import CommandCall
from bot.commands.trail import Followed, visible

OUT_OF_SCOPE = "Something from a place that I cannot name here"
_REMOVED = "a file that has been removed for good"
_MOST_PLACES, _MOST_MESSAGES = 30, 60  # that are looked up
_LONGEST_ADDRESS = 500


def inline(text: str, most: int = 120) -> str:
    return code(visible(shortened(text, most)))


def named(text: str) -> str:
    return plain(visible(shortened(text, 60)))


def page(address: str) -> str:
    """Its label is the address itself, so it cannot pass for another."""
    if not address.startswith(("https://", "http://")) or len(address) > _LONGEST_ADDRESS or HIDDEN in address:
        return inline(address)
    target = quote(address, safe="%/:?#=&+,;$!-._~")
    return linked(shortened(target.partition("://")[2], 80), target)


class Sources:
    def __init__(self, call: CommandCall) -> None:
        self._call = call
        self._seen = {call.thread, *call.stores.files.spaces.shared_with(call.thread)}
        self._places: dict[str, Elsewhere | None] = {}

    async def _place(self, key: str) -> Elsewhere | None:
        if key not in self._places and len(self._places) < _MOST_PLACES:
            self._places[key] = None
            with suppress(Refused):
                self._places[key] = await self._call.reach.named(key)
        return self._places.get(key)

    async def _where(self, key: str) -> str | None:
        if (place := await self._place(key)) is None:
            return None
        what = f"the files of {place.channel}" if is_shared(key) else place.channel
        what = f"a thread in {what}" if key.startswith(f"{self._call.adapter.platform}:") else what
        return linked(what, place.link) if "://" in place.link else plain(what)

    async def may_name(self, version: Version | None) -> bool:
        return version is None or version.space in self._seen or await self._place(version.space) is not None

    async def _since(self, version: Version) -> str:
        latest = await self._call.stores.unshared().files.latest(version.space, version.path)
        if latest is None or latest.id == version.id:
            return ""
        if latest.exists:
            return f" (changed since: now v{latest.number})"
        return " (moved since)" if latest.act == Act.MOVED_AWAY else " (deleted since)"

    async def file(self, verb: str, version: Version | None) -> str:
        if version is None:
            return f"{verb} {_REMOVED}"
        if not await self.may_name(version):
            return OUT_OF_SCOPE
        verb = verb if version.exists else "Moved" if version.act == Act.MOVED_AWAY else "Deleted"
        where = "" if version.space in self._seen else f", from {await self._where(version.space)}"
        return f"{verb} {inline(version.path, 240)} v{version.number}{where}{await self._since(version)}"

    async def _message(self, key: str, number: int) -> str:
        if key and not await self._place(key):
            return OUT_OF_SCOPE
        entry = (await self._call.stores.transcript.numbered(key or self._call.thread, [number])).get(number)
        if entry is None:
            return "A message that has been deleted"
        what = "A result of" if entry.kind == Kind.TOOL else "A message from"
        where = f", in {await self._where(key)}" if key else ""
        return linked(f"{what} {visible(shortened(entry.speaker, 60))}", entry.link) + where

    async def of(self, calls: Sequence[Followed]) -> list[str]:
        """Pages, messages, and other threads and channels."""
        lines, looked_up = list[str](), set[tuple[str, int]]()
        for row in (one.row for one in calls if one.row.ending == Ending.DONE):
            lines += map(page, row.words.pages)
            for message in row.pointers.messages:
                if message not in looked_up and len(looked_up) < _MOST_MESSAGES:
                    lines.append(await self._message(*message))
                    looked_up.add(message)
            for key in row.pointers.places:
                lines.append(f"From {where}" if (where := await self._where(key)) else OUT_OF_SCOPE)
        return once(lines)


def once(lines: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(lines))
