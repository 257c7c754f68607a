"""A response as messages that are sound to store, and to send again."""

import json
import uuid
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from agent import prompts
from agent.model.stamp import Reasoning, revised
from agent.model.stream import Heard, new_call_id
from agent.model.thoughts import without_thoughts
from agent.model.wrapping import unwrapped
from agent.text.lines import head, storable

_DEEPEST = 100  # of a call's arguments. The checkpoint's format has a limit


def text_of(message: BaseMessage) -> str:
    if isinstance(message.content, str):
        return message.content
    blocks = [block for block in message.content if isinstance(block, dict) and block["type"] in ("text", "refusal")]
    return without_thoughts("\n\n".join(filter(None, (block.get(block["type"]) for block in blocks))))


@dataclass(frozen=True)
class Response:
    message: AIMessage
    heard: Heard
    model: str

    @property
    def calls_tools(self) -> bool:
        return bool(self.message.tool_calls or self.message.invalid_tool_calls)

    def _reasoning(self, room: float) -> dict[str, Any]:
        """Ollama's matters only beside a call, and may be most of a small window. Its end holds what was decided."""
        fields = dict(self.heard.reasoning)
        if (thought := fields.pop("reasoning", "")) and self.calls_tools:
            fields["reasoning"] = head(thought[::-1], room)[::-1]
        return fields

    def to_store(self, turn: int, room: float) -> list[BaseMessage]:
        """The message, with ids that are unique, and an error for each call that cannot be run.

        `room` is the tokens that reasoning may take, where the server can do without some of it.
        """
        calls: list[ToolCall] = []
        errors: list[BaseMessage] = []
        content = self.message.content if isinstance(self.message.content, list) else self.heard.text
        for call in (*self.message.tool_calls, *self.message.invalid_tool_calls):
            call_id = call["id"] or ""
            arguments = (
                call["args"] if isinstance(call["args"], dict) and not self.heard.is_cut_short(call_id) else None
            )
            if not call_id or any(call_id == earlier["id"] for earlier in calls):
                call_id, content = new_call_id(), self.heard.text
            name, given = unwrapped(call["name"] or "unnamed", arguments or {})
            if _is_deeper(given, _DEEPEST):
                given, arguments = {}, None
            calls.append(ToolCall(name=name, args=_storable(given), id=call_id, type="tool_call"))
            if arguments is None:
                errors.append(ToolMessage(prompts.MALFORMED, tool_call_id=call_id, status="error"))
        reasoning = None
        if (fields := self._reasoning(room)) or self.heard.signatures or isinstance(content, list):
            reasoning = Reasoning(model=self.model, message=fields, calls=self.heard.signatures)
        message = revised(AIMessage(_storable(content), id=uuid.uuid4().hex), turn=turn, reasoning=_storable(reasoning))
        return [with_calls(message, calls), *errors]


def _is_deeper(value: Any, depth: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth < 0 or any(_is_deeper(item, depth - 1) for item in items)


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {storable(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    if isinstance(value, int) and abs(value) >= 1 << 63:
        return str(value)  # too large for the checkpoint's format
    return storable(value) if isinstance(value, str) else value


def with_calls(message: AIMessage, calls: list[ToolCall]) -> AIMessage:
    """The Responses API holds a call a second time, in a block, and that is what is sent."""
    content = message.content
    if isinstance(content, list):
        made = {c["id"]: {"name": c["name"], "arguments": json.dumps(c["args"], ensure_ascii=False)} for c in calls}
        content = [
            {**block, **made[block["call_id"]]}
            if isinstance(block, dict) and block.get("type") == "function_call" and block.get("call_id") in made
            else block
            for block in content
        ]
    return message.model_copy(update={"content": content, "tool_calls": calls})
