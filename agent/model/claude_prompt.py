"""A request as Claude's Messages API takes it, whichever provider wrote the window.

Claude's thinking holds only for the very prompt that it followed, and may quote any of it. So it is kept with a seal of
that prompt and of its own message, and goes back only while the seal fits.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from agent.model.request import Request, Schema
from agent.model.response import text_of
from agent.model.stamp import stamp_of
from agent.model.wrapping import unwrapped

Block = dict[str, Any]

_MARK = {"cache_control": {"type": "ephemeral"}}
_FILLER = "…"  # a conversation begins and ends with a person, and no message is empty
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_THINKING = {"thinking": ("thinking", "signature"), "redacted_thinking": ("data",)}


def is_sealed(message: AnyMessage) -> bool:
    """Whether it holds Claude's thinking."""
    return (kept := stamp_of(message).reasoning) is not None and "seal" in kept["message"]


def _text(text: str) -> list[Block]:
    return [{"type": "text", "text": text}] if text.strip() else []


def _parts(content: str | list[Any]) -> list[Block]:
    blocks: list[Block] = []
    for part in [content] if isinstance(content, str) else content:
        if isinstance(part, dict) and part["type"] == "image_url":
            kind, _, data = part["image_url"]["url"].removeprefix("data:").partition(";base64,")
            blocks.append({"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}})
        else:
            blocks += _text(part if isinstance(part, str) else part.get("text", ""))
    return blocks


def _tool(schema: Schema) -> Block:
    function = schema["function"]
    described = {"description": function["description"]} if function.get("description") else {}
    return {"name": function["name"], **described, "input_schema": function.get("parameters") or {"type": "object"}}


class Prompt:
    def __init__(self, request: Request, author: str) -> None:
        self._author = author
        self._messages: list[Block] = []
        self._ids: dict[str, str] = {}  # of the calls: as stored, and as sent
        self._taken: set[str] = set()
        self._turn: int | None = None
        self._turn_began = 0  # the message on which the model began the latest of its turns
        system, tools = _text(request.system) + _text(request.place), [*map(_tool, request.tools)]
        self._digest = hashlib.sha256(json.dumps([system, tools]).encode())
        for message in request.messages:
            self._take(message)
        self._end_with_a_person()
        if request.cache_key:
            self._mark(system)
        self.body: dict[str, Any] = {"system": system, "messages": self._messages}
        if tools:
            self.body |= {"tools": tools} | ({} if request.may_call else {"tool_choice": {"type": "none"}})

    def _mark(self, system: list[Block]) -> None:
        """Four at most. Claude looks only twenty blocks back from a mark, so two stand where earlier prompts ended.

        They are: what all threads share, this prompt, the last one, and the first of the latest turn, which is what
        is left when that turn's results have been taken out.
        """
        last = len(self._messages) - 1
        system[:1] = [block | _MARK for block in system[:1]]
        for place in {last, max(last - 2, 0), self._turn_began}:
            self._messages[place]["content"][-1] |= _MARK

    def _add(self, role: str, blocks: list[Block]) -> None:
        if not blocks:
            return
        if not self._messages or self._messages[-1]["role"] != role:
            self._messages.append({"role": role, "content": []})
        self._messages[-1]["content"] += blocks
        for block in blocks:
            self._digest.update(json.dumps([role, block]).encode())

    def _end_with_a_person(self) -> None:
        if not self._messages or self._messages[-1]["role"] != "user":
            self._add("user", _text(_FILLER))

    def _take(self, message: AnyMessage) -> None:
        if isinstance(message, AIMessage):
            self._take_an_answer(message)
        elif isinstance(message, ToolMessage):
            result = {"type": "tool_result", "tool_use_id": self._ids.get(message.tool_call_id, message.tool_call_id)}
            content = {"content": _parts(message.content) or _text(_FILLER)}
            self._add("user", [result | content | ({"is_error": True} if message.status == "error" else {})])
        else:
            self._add("user", _parts(message.content))

    def _take_an_answer(self, message: AIMessage) -> None:
        text, stamp = text_of(message), stamp_of(message)
        if not (text.strip() or message.tool_calls):
            return
        self._end_with_a_person()
        if stamp.turn != self._turn:
            self._turn, self._turn_began = stamp.turn, len(self._messages) - 1
        calls = [self._call(call) for call in message.tool_calls]
        kept = stamp.reasoning["message"] if stamp.reasoning and stamp.reasoning["model"] == self._author else {}
        if kept and kept["seal"] == self._seal(text, message.tool_calls):
            self._add("assistant", _in_order(kept["blocks"], text, calls))
        else:
            self._add("assistant", _text(text) + calls)

    def _call(self, call: ToolCall) -> Block:
        """Other providers' ids have dots and colons, and may be used again in a later step."""
        given = call["id"] or ""
        sent = _NOT_IN_A_NAME.sub("_", given)
        while not sent or sent in self._taken:
            sent += f"_{len(self._taken)}"
        self._ids[given] = sent
        self._taken.add(sent)
        name = _NOT_IN_A_NAME.sub("_", call["name"])[:128]
        return {"type": "tool_use", "id": sent, "name": name, "input": call["args"]}

    def _seal(self, text: str, calls: Sequence[ToolCall]) -> str:
        """Of all that has been added, and of an answer to it."""
        digest = self._digest.copy()
        made = [(call["id"], *unwrapped(call["name"], call["args"])) for call in calls]
        digest.update(json.dumps([text, made], sort_keys=True).encode())
        return digest.hexdigest()[:24]

    def thinking_of(self, blocks: Sequence[Block], text: str, calls: Sequence[ToolCall]) -> dict[str, Any]:
        """What to keep of an answer's `blocks`. Of its text and calls, which the message has, only the places."""
        thoughts = [block for block in blocks if block["type"] in _THINKING]
        if not thoughts or not all(block.get("signature") or block.get("data") for block in thoughts):
            return {}
        if blocks[-1] is thoughts[-1]:  # it was cut off there, and no message may end with thinking
            return {}
        kept: list[Block] = []
        for block in blocks:
            if (kind := block["type"]) in _THINKING:
                kept.append({"type": kind, **{name: block.get(name, "") for name in _THINKING[kind]}})
            elif kind == "text":
                kept.append({"type": kind, "length": len(block["text"])})
            elif kind == "tool_use":
                kept.append({"type": kind})
        return {"seal": self._seal(text, calls), "blocks": kept}


def _in_order(kept: Sequence[Block], text: str, calls: list[Block]) -> list[Block]:
    """The message's text is its blocks of text, with an empty line between them."""
    blocks, waiting = list[Block](), iter(calls)
    texts = [block for block in kept if block.get("length")]
    for block in kept:
        if block["type"] in _THINKING:
            blocks.append({**block})
        elif block["type"] == "tool_use":
            blocks += filter(None, [next(waiting, None)])
        elif block["length"]:
            end = len(text) if block is texts[-1] else block["length"]
            blocks += _text(text[:end])
            text = text[end:].removeprefix("\n\n")
    return blocks
