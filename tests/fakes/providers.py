"""Servers behind a base URL, each with the rule that its documentation or its users' reports give."""

import itertools

from tests.fakes.model import Fail, Provider


def _refuse(message, status=400):
    return Fail(status, {"message": message, "type": "invalid_request_error"})


def _assistants(request):
    return [message for message in request.body.get("messages", ()) if message["role"] == "assistant"]


_OF_A_GEMINI_SCHEMA = (
    "type format title description nullable enum maxItems minItems properties required minProperties maxProperties "
    "minLength maxLength pattern example anyOf propertyOrdering default items minimum maximum"
)


def _gemini_faults(schema, at):
    """By the `Schema` of its API's reference, and by the refusals that its users have reported."""
    for name in schema.keys() - _OF_A_GEMINI_SCHEMA.split():
        yield f"Invalid JSON payload received. Unknown name \"{name}\" at '{at}': Cannot find field."
    if "anyOf" not in schema and schema.get("type") not in (
        "string",
        "number",
        "integer",
        "boolean",
        "array",
        "object",
    ):
        yield f"Invalid value at '{at}.type' (type.googleapis.com/google.ai.generativelanguage.v1beta.Type)"
    if schema.get("type") == "object" and not schema.get("properties"):
        yield f"* GenerateContentRequest.{at}.properties: should be non-empty for OBJECT type"
    if "enum" in schema and schema.get("type") != "string":
        yield f"* GenerateContentRequest.{at}.enum: only allowed for STRING type"
    for name, part in schema.get("properties", {}).items():
        yield from _gemini_faults(part, f"{at}.properties[{name}]")
    for number, part in enumerate(schema.get("anyOf", ())):
        yield from _gemini_faults(part, f"{at}.any_of[{number}]")
    if "items" in schema:
        yield from _gemini_faults(schema["items"], f"{at}.items")


def _call_ids(deltas):
    return [call["id"] for delta in deltas for call in delta.get("tool_calls", ()) if "id" in call]


_OF_ANOTHER_MODEL = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class Gemini(Provider):
    """A call comes whole and without an index. The first of a step has a signature, which must come back."""

    def __init__(self):
        self.signatures = {}

    def deltas(self, deltas):
        calls = []
        for piece in (call for delta in deltas for call in delta.get("tool_calls", ())):
            if "id" in piece:
                calls.append({"id": piece["id"], "type": "function", "function": dict(piece["function"])})
            else:
                calls[-1]["function"]["arguments"] += piece["function"]["arguments"]
        for call in calls[:1]:
            call["extra_content"] = self.signatures[call["id"]] = {"google": {"thought_signature": f"s-{call['id']}"}}
        return [delta for delta in deltas if "tool_calls" not in delta] + [{"tool_calls": [call]} for call in calls]

    def refusal(self, request):
        if unknown := {"prompt_cache_key", "store"} & set(request.body):
            return _refuse(f'Invalid JSON payload received. Unknown name "{unknown.pop()}": Cannot find field.')
        for number, tool in enumerate(request.body.get("tools", ())):
            at = f"tools[0].function_declarations[{number}].parameters"
            if faults := [*_gemini_faults(tool["function"]["parameters"], at)]:
                return _refuse("\n".join(faults))
        for call in (message["tool_calls"][0] for message in _assistants(request) if "tool_calls" in message):
            if "extra_content" not in call:
                return _refuse("Function call is missing a thought_signature in functionCall parts.")
            if call["extra_content"] != self.signatures.get(call["id"], _OF_ANOTHER_MODEL):
                return _refuse("Corrupted thought signature.")


class DeepSeek(Provider):
    """Each message of the assistant needs reasoning. Its users report that a space will do, and an empty text not."""

    def __init__(self):
        self.thoughts = {}

    def deltas(self, deltas):
        pieces = ["Let me think ", f"about {len(self.thoughts)}."]
        self.thoughts |= dict.fromkeys(_call_ids(deltas), "".join(pieces))
        return [deltas[0], *({"content": None, "reasoning_content": piece} for piece in pieces), *deltas[1:]]

    def refusal(self, request):
        for message in _assistants(request):
            own = self.thoughts.get(message.get("tool_calls", [{}])[0].get("id"))
            if not (given := message.get("reasoning_content")) or (own and given not in (own, " ")):
                return _refuse("The `reasoning_content` in the thinking mode must be passed back to the API.")


class OpenRouter(Provider):
    """One signed block of reasoning comes in pieces, and must come back whole. A finished turn may go without."""

    def __init__(self):
        self.details = {}

    def deltas(self, deltas):
        block = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        sealed = {"type": "reasoning.encrypted", "data": f"sealed-{len(self.details)}", "index": 1}
        pieces = [{**block, "text": "Let me "}, {**block, "text": "think."}, {**block, "signature": "signed"}, sealed]
        whole = [{**block, "text": "Let me think.", "signature": "signed"}, sealed]
        self.details |= dict.fromkeys(_call_ids(deltas), whole)
        thinking = [{"reasoning": piece.get("text"), "reasoning_details": [piece]} for piece in pieces]
        return [deltas[0], *thinking, *deltas[1:]]

    def refusal(self, request):
        is_finished = False
        for message in reversed(request.body["messages"]):
            is_finished |= message["role"] == "user"
            if "tool_calls" not in message or (is_finished and "reasoning_details" not in message):
                continue
            if message.get("reasoning_details") != self.details[message["tool_calls"][0]["id"]]:
                return _refuse("Provider returned error: Invalid `signature` in `thinking` block")


class Groq(Provider):
    """It streams `reasoning`, and does not take it back."""

    def deltas(self, deltas):
        return [deltas[0], {"reasoning": "Let me think."}, *deltas[1:]]

    def refusal(self, request):
        for message in _assistants(request):
            if unknown := set(message) - {"role", "content", "tool_calls"}:
                return _refuse(f"for 'role:assistant' property '{unknown.pop()}' is unsupported")


class Alternating(Provider):
    """A chat template like Mistral's, which counts neither calls nor their results. llama.cpp answers 500."""

    def refusal(self, request):
        spoken = [m for m in request.body["messages"][1:] if m["role"] != "tool" and "tool_calls" not in m]
        if any(m["role"] != role for m, role in zip(spoken, itertools.cycle(("user", "assistant")))):
            return _refuse("Conversation roles must alternate user/assistant/user/assistant/...", 500)


class Gateway(Provider):
    """GPT-6 on Azure, or behind a gateway."""

    def refusal(self, request):
        if request.tools and "messages" in request.body:
            return _refuse(
                "Function tools are not supported for this model in /v1/chat/completions. Use /v1/responses."
            )
