"""A chat as the model reads it. How a line begins says what it is, and nobody's words can begin a line.

A message begins with its time, and its further lines with `|`. A mark has a line of its own, in brackets, in which
other people's words are quoted strings. What it quotes at length follows it, behind `>`.
"""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime

from agent.store.transcript import zone_named
from agent.text.lines import storable
from bot.chat.places import Chat, Mark
from bot.chat.records import Message, Sender

_NO_BRACKETS = str.maketrans("<>[]", "‹›()")


def _quoted(value: str) -> str:
    return json.dumps(" ".join(value.split()), ensure_ascii=False)


def _lines(said: Message, marks: Sequence[Mark], zone: str) -> Iterator[str]:
    when = f"{datetime.fromtimestamp(said.sent_at, zone_named(zone)):%Y-%m-%d %H:%M}"
    speaker = " ".join(said.speaker.split()).translate(_NO_BRACKETS)
    kind = " [app]" if said.sender == Sender.BOT else ""  # which can post under any name
    first, *more = said.text.strip().splitlines() or [""]
    yield f"{when} {speaker}{kind} <{said.link}>: {first}"
    yield from (f"    | {line}" for line in more)
    quotes = [Mark("Quoting {}", (quote.author,), quote.text) for quote in said.quotes]
    files = [Mark("Attached: {}", (attachment.name,)) for attachment in said.attachments]
    for mark in (*quotes, *files, *marks):
        yield f"    [{mark.wording.format(*map(_quoted, mark.values))}]"
        yield from (f"    > {line}" for line in mark.text.strip().splitlines())


def told(chat: Chat, zone: str) -> str:
    messages = (
        ("  ↳ " if place else "") + "\n".join(_lines(said, chat.marks.get(said.id, ()), zone))
        for thread in chat.threads
        for place, said in enumerate(thread)
    )
    return storable("\n".join(messages))
