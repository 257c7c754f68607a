"""What our own replies in a thread prove. Nothing here reads or writes anything.

A reply of an earlier release has no receipt. It is a notice only if it has a notice's very words and
answers that very command, unedited, since no such message ever reaches the model.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bot.chat.commands import parse
from bot.chat.history import Deed, History, OwnReply
from bot.chat.records import Message

_TRACES = r"( Traces may still be on the disk, and I am clearing those in the background\.)?"
_ERASED = re.compile(r"I have erased this thread\. The messages in the chat itself are not mine to delete\." + _TRACES)
_PURGED = re.compile(r"^I have removed every version of (`+) ?(.+?) ?\1\. Copies in the chat itself stay\..*\Z", re.M)
_A_NAME = re.compile(r"(?:^I have removed every version of|, also as) (`+) ?(.+?) ?\1(?=, also as `|\. Copies in )")
WAS_THE_CHANNELS = "It was the channel's file, so it is gone from all of the channel's threads."
_WORDING = {"forget": (_ERASED, Deed.ERASED), "purge": (_PURGED, Deed.PURGED)}


@dataclass(frozen=True)
class Notice:
    deed: Deed
    command: str  # its id
    asked_at: float
    reply: Message  # its last part, with the text of all


def command_of(reply: OwnReply, history: History) -> Message | None:
    asked = reply.command or next((message for message in history.messages if message.id == reply.answers), None)
    return asked if asked and parse(asked) else None


def _deed(reply: OwnReply, history: History) -> tuple[Deed, float]:
    if reply.receipt:
        return reply.receipt.deed, reply.receipt.through
    asked = command_of(reply, history)
    invocation = parse(asked) if asked and not asked.edited_at else None
    if asked and invocation and invocation.command.name in _WORDING and not reply.actions:
        words, deed = _WORDING[invocation.command.name]
        if words.fullmatch(reply.text):
            return deed, asked.sent_at
    return Deed.NONE, 0


def notices(history: History) -> Iterator[Notice]:
    """Oldest first."""
    for reply in history.replies:
        deed, asked_at = _deed(reply, history)
        if deed:
            yield Notice(deed, reply.answers, asked_at, replace(reply.parts[-1], text=reply.text))


def purged_paths(markdown: str) -> tuple[list[str], bool]:
    """The file's names, and whether it was the channel's, from a purge's notice. A receipt has no room for them."""
    found = _PURGED.search(markdown)
    notice, names, place = found[0] if found else "", list[str](), 0
    while named := _A_NAME.match(notice, place):
        names, place = [*names, named[2].replace("\u200b", "")], named.end()
    return names, notice.startswith(f". Copies in the chat itself stay. {WAS_THE_CHANNELS}", place)


def answered_through(reply: OwnReply) -> float:
    """Without a receipt, a request from before the answer is taken to have joined its turn."""
    return reply.receipt.through if reply.receipt else reply.sent_at
