"""One response, heard as it streams. LangChain keeps only what OpenAI documents, so the rest is gathered here."""

import json
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessageChunk

from agent.model.calls import Tokens
from agent.model.ollama import FINGERPRINT
from agent.model.thoughts import began_in_thought, without_thoughts
from agent.text.lines import storable
from agent.text.tokens import tokens

_FILTERED = ("content_filter", "refusal", "safety", "prohibited_content", "recitation", "blocklist")
_LONG_CHARS = 10_000
_GROWING = ("text", "summary")  # the parts of a reasoning detail that come in pieces


def new_call_id() -> str:
    return uuid.uuid4().hex[:9]  # Mistral takes no other length


@dataclass
class Heard:
    on_text: Callable[[str], None] = lambda text: None  # gets all the text so far
    begins_in_thought: bool = False  # this model's template opens a <think> tag for it
    usage: Tokens | None = None
    finish: str = ""  # the reason that the server gave for ending
    fingerprint: str = ""  # of the server
    reasoning: dict[str, Any] = field(default_factory=dict)  # fields of the message that must go back with it
    signatures: dict[str, Any] = field(default_factory=dict)  # the same, for each call, by its id
    has_begun: bool = False  # the response has, though no piece of it may have come
    pieces: int = 0  # so far
    at: float = field(default_factory=time.monotonic)  # of the last piece, or when the call began
    has_refused: bool = False  # the model itself, in place of an answer
    _text: str = ""
    _told: int = 0
    _block: object = None
    _arguments: dict[str, list[str]] = field(default_factory=dict)
    _ids: dict[int | None, str] = field(default_factory=dict)
    _open_calls: dict[int | None, tuple[int, str]] = field(default_factory=dict)
    _calls: int = 0

    @property
    def text(self) -> str:
        return without_thoughts(self._text)

    @property
    def output(self) -> str:
        """All that the model has written."""
        arguments = [piece for pieces in self._arguments.values() for piece in pieces]
        return "".join([self._text, json.dumps(self.reasoning) if self.reasoning else "", *arguments])

    @property
    def estimate(self) -> int:
        """Of the tokens in `output`."""
        return int(tokens(self.output)) + 1

    @property
    def is_filtered(self) -> bool:
        return self.finish.lower().startswith(_FILTERED)

    def is_cut_short(self, call_id: str) -> bool:
        """LangChain closes unfinished JSON by itself, which would save half a file as if it were whole."""
        try:
            json.JSONDecoder(strict=False).raw_decode("".join(self._arguments.get(call_id, ())).strip() or "{}")
        except ValueError:
            return True
        return False

    def _add_text(self, text: str, block: object = None) -> None:
        """A response can hold several messages, such as commentary and then the answer."""
        if text:
            parting = "\n\n" if self._text and block != self._block else ""
            self._text, self._block = self._text + parting + storable(text), block
            if len(self._text) > _LONG_CHARS and self._told > len(self._text) * 0.99:
                return  # all of the text is gone over each time, so a long one only when it has grown by a hundredth
            self._told = len(self._text)
            if "</think>" in self._text:
                self.begins_in_thought = began_in_thought(self._text)
            elif self.begins_in_thought:
                return
            self.on_text(without_thoughts(self._text, finished=False))

    def hear(self, chunk: AIMessageChunk) -> None:
        self.pieces, self.at = self.pieces + 1, time.monotonic()
        if isinstance(chunk.content, str):
            self._add_text(chunk.content)
        else:
            for block in chunk.content:
                if isinstance(block, dict) and block.get("type") in ("text", "refusal"):
                    self.has_refused |= block["type"] == "refusal"
                    self._add_text(block.get(block["type"], ""), block.get("index"))
        for call in chunk.tool_call_chunks:
            if call["id"]:
                self._ids[call["index"]] = call["id"]
            if call_id := self._ids.get(call["index"]):
                self._arguments.setdefault(call_id, []).append(call["args"] or "")
        if usage := chunk.usage_metadata:  # some servers repeat it, and LangChain would add those up
            details: dict[str, Any] = {**usage.get("input_token_details", {})}
            read, written = (
                sum(count or 0 for name, count in details.items() if name.endswith(kind))  # after a tier's name
                for kind in ("cache_read", "cache_creation")
            )
            sent = usage["input_tokens"]  # some servers count the thinking in the total alone
            self.usage = Tokens(sent, read, written, max(usage["output_tokens"], usage["total_tokens"] - sent))
        self.finish = chunk.response_metadata.get("stop_reason") or self.finish  # Claude's
        if status := chunk.response_metadata.get("status"):
            reason = (chunk.response_metadata.get("incomplete_details") or {}).get("reason")
            self.finish = "length" if status == "incomplete" and reason != "content_filter" else reason or status

    def hear_choice(self, choice: dict[str, Any]) -> None:
        """A piece of a Chat Completions stream, before LangChain reads it. Its calls are mended in place."""
        self.finish = choice.get("finish_reason") or self.finish
        delta = choice["delta"] = choice.get("delta") or {}  # without one, LangChain would miss the ending
        if delta.get("refusal"):
            self.has_refused = True
            delta["content"] = (delta.get("content") or "") + delta["refusal"]
        name = "reasoning" if self.fingerprint == FINGERPRINT else "reasoning_content"  # Groq refuses the first back
        if isinstance(thought := delta.get(name), str):
            self.reasoning[name] = self.reasoning.get(name, "") + thought
        if delta.get("extra_content"):
            self.reasoning["extra_content"] = delta["extra_content"]
        for detail in delta.get("reasoning_details") or ():
            _add_detail(self.reasoning.setdefault("reasoning_details", []), detail)
        for call in delta.get("tool_calls") or ():
            self._number(call)

    def _is_whole(self, call_id: str) -> bool:
        return any(self._arguments.get(call_id, ())) and not self.is_cut_short(call_id)

    def _number(self, call: dict[str, Any]) -> None:
        """Gemini numbers no call, or each with 0, and some servers give no id."""
        call["function"] = call.get("function") or {}
        given, current = call.get("index"), self._open_calls.get(call.get("index"))
        if call.get("id"):
            is_new = current is None or call["id"] != current[1]
        else:
            is_new = current is None or bool(
                call["function"].get("name") and (given is None or self._is_whole(current[1]))
            )
        if is_new:
            call["id"] = call.get("id") or new_call_id()
            self._open_calls[given] = (self._calls, call["id"])
            self._calls += 1
        else:
            call["id"] = None
        call["index"], call_id = self._open_calls[given]
        if call.get("extra_content"):
            self.signatures[call_id] = call["extra_content"]


def _add_detail(details: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """OpenRouter streams one block of reasoning as many, and its signature holds only for the whole."""
    last = details[-1] if details else {}
    is_the_same = all(piece.get(name) == last.get(name) for name in ("type", "index"))
    if not is_the_same or "data" in piece or last.get("signature"):
        details.append(dict(piece))
        return
    for name, value in piece.items():
        if value:
            last[name] = (last.get(name) or "") + value if name in _GROWING else value
