"""Whether a message is kept, and whether it is answered. Nothing here reads or writes anything."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from bot.chat.access import Access
from bot.chat.commands import Invocation, parse
from bot.chat.records import Message, Sender
from bot.store.threads import Thread

_OPENS_WITH_A_MENTION = re.compile(r"\s*(<[@!][^>]*>|@\S+)\W*\s\W*\w")


class Fate(Enum):
    DROP = auto()
    REMEMBER = auto()
    ANSWER = auto()
    COMMAND = auto()


@dataclass(frozen=True)
class Ruling:
    fate: Fate
    invocation: Invocation | None = None  # of a command
    late: Invocation | None = None  # of a command that is too old to be answered
    joins: bool = False  # it brings the bot into its thread
    crowds: bool = False  # from now on, only mentions are answered
    may_ask: bool = False  # its speaker may ask, and it is not too old
    may_answer: bool = False  # it could be the answer to a question, however old it is
    refusal: str | None = None  # why its speaker may not use the bot
    tried: bool = False  # that speaker meant it for the bot, and is to be told


def _crowds(message: Message, thread: Thread) -> bool:
    if message.is_from_a_bot or message.direct or message.sent_at < thread.joined_at:
        return False
    return message.speaker_id != thread.starter or (message.mentions_other and not message.mentions_bot)


def _is_for_the_bot(message: Message, thread: Thread) -> bool:
    if message.mentions_bot:
        return True
    if message.sent_at < thread.joined_at and not message.direct:
        return False
    if thread.follow is not None:
        return bool(thread.follow)
    return not (thread.crowded or _crowds(message, thread))


def is_to_another(message: Message) -> bool:
    """It opens with their name, asks them something, or replies to them. "Give it to @Carol" does none of these."""
    if not message.mentions_other or _calls_the_bot(message):
        return False
    names_nobody = "@" not in message.text and "<!" not in message.text
    return names_nobody or bool(_OPENS_WITH_A_MENTION.match(message.text) or re.search(r"[?？؟](\s|$)", message.text))


def _calls_the_bot(message: Message) -> bool:
    return message.mentions_bot or message.direct


def _of_a_refused_person(message: Message, thread: Thread | None, refusal: str, *, is_covered: bool) -> Ruling:
    """Their words are part of a thread's conversation, and that is all."""
    if not message.is_in_chat:
        return Ruling(Fate.DROP, refusal=refusal)
    if thread is None:
        return Ruling(Fate.DROP, refusal=refusal, tried=_calls_the_bot(message))
    tried = _calls_the_bot(message) or parse(message) is not None or _is_for_the_bot(message, thread)
    return Ruling(
        Fate.REMEMBER if is_covered else Fate.DROP, crowds=_crowds(message, thread), refusal=refusal, tried=tried
    )


def _of_a_bot(message: Message, thread: Thread | None, *, is_covered: bool) -> Ruling:
    if thread is None or not is_covered:
        return Ruling(Fate.DROP)
    is_on_record = message.sender == Sender.SELF and message.sent_at >= thread.joined_at
    return Ruling(Fate.DROP if is_on_record else Fate.REMEMBER)


def rule(message: Message, thread: Thread | None, access: Access, answer_from: float = 0) -> Ruling:
    """`thread` is None if the bot has not joined it. What is older than `answer_from` is at most remembered."""
    is_covered = access.covers(message.channel, message.parent)
    if message.is_from_a_bot:
        return _of_a_bot(message, thread, is_covered=is_covered)
    if message.run_of and thread and is_covered:  # its turn sees to an owner who is refused, and says so
        return Ruling(Fate.ANSWER)
    if refusal := access.refusal(message.speaker_id, message.channel, message.parent, message.sender):
        return _of_a_refused_person(message, thread, refusal, is_covered=is_covered)

    if message.had_a_paste:
        return Ruling(Fate.REMEMBER if thread else Fate.DROP)
    may_ask, joins = max(message.sent_at, message.edited_at) >= answer_from, thread is None
    if thread is None:
        if not (may_ask and _calls_the_bot(message)):
            return Ruling(Fate.DROP)
        thread = Thread.begun_by(message)
    is_in_time = _calls_the_bot(message) or message.sent_at >= thread.joined_at
    invocation = parse(message) if is_in_time else None
    if may_ask and invocation:
        return Ruling(Fate.COMMAND, invocation, joins=joins, may_ask=True)
    fate = Fate.ANSWER if may_ask and _is_for_the_bot(message, thread) else Fate.REMEMBER
    may_answer = is_in_time and not (invocation or joins or message.is_unattended or is_to_another(message))
    crowds = _crowds(message, thread)
    return Ruling(fate, late=invocation, joins=joins, crowds=crowds, may_ask=may_ask, may_answer=may_answer)
