"""Dataclasses as the JSON that is stored. A field that a newer worker adds is ignored."""

import json
from dataclasses import asdict

from pydantic import TypeAdapter

from bot.chat.answer import Answer
from bot.chat.memo import Progress, TurnMemo
from bot.chat.records import Message

_MESSAGE, _ANSWER, _MEMO = TypeAdapter(Message), TypeAdapter(Answer), TypeAdapter(TurnMemo)
_PROGRESS = TypeAdapter(Progress)


def dump(record: Message | Answer | TurnMemo | Progress) -> str:
    return json.dumps(asdict(record))  # pydantic's own JSON cannot hold half a surrogate pair, and a message can


def message(text: str) -> Message:
    return _MESSAGE.validate_python(json.loads(text))


def answer(text: str) -> Answer:
    return _ANSWER.validate_python(json.loads(text))


def progress(text: str) -> Progress:
    return _PROGRESS.validate_python(json.loads(text))


def memo(text: str) -> TurnMemo:
    return _MEMO.validate_python(json.loads(text))
