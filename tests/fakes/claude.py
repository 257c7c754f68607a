"""The far end of Claude's Messages API. It refuses what Anthropic's documentation refuses, and keeps a prompt cache.

It is part of FakeModel, and follows the same script.
"""

import base64
import hashlib
import io
import itertools
import json
import re

from aiohttp import web
from PIL import Image

from tests.fakes.streaming import streamed

MODEL = "claude-sonnet-5-6"
KEY = "sk-ant-api03-0123456789"
FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "stream", "thinking", "metadata"}
BLOCKS = {  # what each kind may hold
    "text": {"text", "cache_control"},
    "image": {"source", "cache_control"},
    "tool_use": {"id", "name", "input", "cache_control"},
    "tool_result": {"tool_use_id", "content", "is_error", "cache_control"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
}
OF_ROLE = {"user": {"text", "image", "tool_result"}, "assistant": {"text", "tool_use", "thinking", "redacted_thinking"}}
MAGIC = {"image/jpeg": b"\xff\xd8", "image/png": b"\x89PNG", "image/gif": b"GIF8", "image/webp": b"RIFF"}
LOOK_BACK, LEAST_CACHED = 20, 1024  # blocks, and tokens


class Invalid(Exception):
    pass


def need(condition, message):
    if not condition:
        raise Invalid(message)


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def is_thought(block):
    return "thinking" in block["type"]


def failure(status, kind, message, headers=None, **more):
    body = {"type": "error", "error": {"type": kind, "message": message, **more}, "request_id": "req_011CSHoEeqs5C35K"}
    return web.json_response(body, status=status, headers=headers)


def _check_block(at, block):
    kind = block["type"]
    extra = block.keys() - BLOCKS[kind] - {"type"}
    need(not extra, f"{at}.{kind}.{extra}: Extra inputs are not permitted")
    if kind == "text":
        need(block["text"].strip(), "messages: text content blocks must contain non-whitespace text")
    elif kind == "image":
        source = block["source"]
        is_so = base64.b64decode(source["data"]).startswith(MAGIC.get(source["media_type"], b"?"))
        need(is_so, f"{at}.image.source.base64: Image does not match the provided media type")
    elif kind == "tool_use":
        need(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), f"{at}.tool_use.id: String should match pattern")
        need(isinstance(block["input"], dict), f"{at}.tool_use.input: Input should be a valid dictionary")
    elif kind == "tool_result":
        need(block.get("content") or not block.get("is_error"), f"{at}: content cannot be empty if `is_error` is true")
        for inner in blocks_of(block.get("content") or []):
            _check_block(at, inner)


def _check(body):
    need(not body.keys() - FIELDS, f"{body.keys() - FIELDS}: Extra inputs are not permitted")
    need(0 < body.get("max_tokens", 0) <= 128_000, "max_tokens: Field required, up to 128000")
    need(body["messages"], "messages: at least one message is required")
    need(body["messages"][0]["role"] == "user", "messages: first message must use the user role")
    need(body["messages"][-1]["role"] == "user", "This model does not support assistant message prefill.")
    need("tools" in body or "tool_choice" not in body, "tool_choice may only be specified while providing tools")
    need(body.get("tool_choice", {"type": "auto"})["type"] in ("auto", "none"), "tool_choice: not supported")
    names = [tool.get("name", "") for tool in body.get("tools", ())]
    need(len({*names}) == len(names), "tools: Tool names must be unique.")
    for block in blocks_of(body.get("system", [])):
        _check_block("system", block)
    waiting, used = [], []
    for number, message in enumerate(body["messages"]):
        blocks = blocks_of(message["content"])
        need(blocks, f"messages.{number}: all messages must have non-empty content")
        for place, block in enumerate(blocks):
            need(block["type"] in OF_ROLE[message["role"]], f"messages.{number}: unexpected {block['type']} block")
            _check_block(f"messages.{number}.content.{place}", block)
        first = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
        need({*first} == {*waiting}, f"messages.{number}: `tool_use` ids were found without `tool_result` blocks")
        need(sum("tool_use_id" in block for block in blocks) == len(waiting), "unexpected `tool_use_id`")
        used += (waiting := [block["id"] for block in blocks if block["type"] == "tool_use"])
        need(len({*used}) == len(used), f"messages.{number}: `tool_use` ids must be unique")
        need(not is_thought(blocks[-1]), "The final block in an assistant message cannot be `thinking`.")
    marks = sum("cache_control" in block for _, block in _flat(body))
    need(marks <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")


def _tool_fault(body):
    for number, tool in enumerate(body.get("tools", ())):
        schema = tool["input_schema"]
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", tool["name"]):
            return f"tools.{number}.custom.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'"
        if schema.get("type") != "object" or {"oneOf", "allOf", "anyOf"} & schema.keys():
            return f"tools.{number}.custom.input_schema: does not support oneOf, allOf, or anyOf at the top level"
        if not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema.get("properties", ())):
            return f"tools.{number}.custom.input_schema.properties: Property keys should match pattern"


def _image_fault(body):
    """By the vision guide, in the words that users report."""
    blocks = [inner for _, block in _flat(body) for inner in (block, *blocks_of(block.get("content") or []))]
    images = [block["source"]["data"] for block in blocks if block.get("type") == "image"]
    if len(images) > 100:
        return f"Too much media: 0 document pages + {len(images)} images > 100"
    most = 2000 if len(images) > 20 else 8000
    if any(max(Image.open(io.BytesIO(base64.b64decode(data))).size) > most for data in {*images}):
        return f"At least one of the image dimensions exceed max allowed size: {most} pixels"


def _flat(body):
    """The prompt, in the order in which it is read and cached."""
    yield from (("tools", tool) for tool in body.get("tools", ()))
    yield from (("system", block) for block in blocks_of(body.get("system", [])))
    yield from ((message["role"], block) for message in body["messages"] for block in blocks_of(message["content"]))


def _after(prefix, role, block):
    plain = {name: value for name, value in block.items() if name != "cache_control"}
    return hashlib.sha256(json.dumps([prefix, role, plain], sort_keys=True).encode()).hexdigest()


def _signed(prefix, block):
    return _after(prefix, "signed", {"thinking": block.get("thinking")})


def as_chat(body):
    """What was asked, in the shape in which tests read every request."""
    messages = [{"role": "system", "content": "\n\n".join(b["text"] for b in blocks_of(body.get("system", [])))}]
    for role, block in itertools.dropwhile(lambda pair: pair[0] in ("tools", "system"), _flat(body)):
        if block["type"] == "text":
            messages.append({"role": role, "content": [block]})
        elif block["type"] == "image":
            messages[-1]["content"].append({"image_url": "data:{media_type};base64,{data}".format(**block["source"])})
        elif block["type"] == "tool_result":
            content = [*blocks_of(block.get("content", []))]
            messages.append({"role": "tool", "content": content, "tool_call_id": block["tool_use_id"]})
        elif block["type"] == "tool_use":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            function = {"name": block["name"], "arguments": json.dumps(block["input"], ensure_ascii=False)}
            messages[-1].setdefault("tool_calls", []).append({"id": block["id"], "function": function})
    tools = [
        {"name": tool["name"], "description": tool.get("description"), "parameters": tool["input_schema"]}
        for tool in body.get("tools", ())
    ]
    return {"messages": messages, "tools": tools, "tool_choice": body.get("tool_choice", {}).get("type")}


class Claude:
    def __init__(self, model, request_type, fail_type, count_tokens):
        self._model, self._request, self._fail, self._count = model, request_type, fail_type, count_tokens
        self.models = {MODEL: {"max_input_tokens": 1_000_000, "max_tokens": 128_000}}
        self.aliases = {}
        self.most_bytes = 32_000_000
        self.headers = []  # of every request
        self._cache = set()
        self._ids = itertools.count(1)

    @property
    def env(self):
        return {"THREADPAD_MODEL_API": "anthropic", "ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": self._model.url}

    def _bad_key(self, http):
        self.headers.append(dict(http.headers))
        if KEY not in (http.headers.get("x-api-key"), http.headers.get("Authorization", "").removeprefix("Bearer ")):
            return failure(401, "authentication_error", "invalid x-api-key")

    def _described(self, name):
        known = {"id": name, "type": "model", "display_name": name, "created_at": "2026-01-01T00:00:00Z"}
        return {**known, "lifecycle": "active", "retires_at": None, **self.models[name]}

    async def listing(self, http):
        if (refusal := self._bad_key(http)) is not None:
            return refusal
        if (name := http.match_info.get("name")) is None:
            return web.json_response({"data": [*map(self._described, self.models)], "has_more": False})
        if (known := self.aliases.get(name, name)) in self.models:
            return web.json_response(self._described(known))
        return failure(404, "not_found_error", f"model: {name}")

    def _read(self, body):
        """Checks each thought against all that stands before it. Returns where the prompt ends, and its usage."""
        prefix, prefixes, sizes, marks = body["model"], [], [0], []
        for place, (role, block) in enumerate(_flat(body)):
            if role == "assistant" and is_thought(block):
                is_valid = block.get("signature", block.get("data")) == _signed(prefix, block)
                need(
                    is_valid, "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
                )
            prefixes.append(prefix := _after(prefix, role, block))
            plain = json.dumps({**block, "cache_control": None}, ensure_ascii=False)
            size = 1000 if block.get("type") == "image" else self._count(block.get("text") or plain)
            sizes.append(sizes[-1] + size)
            marks += [place] if "cache_control" in block else []
        seen = (place for mark in marks for place in range(max(mark - LOOK_BACK + 1, 0), mark + 1))
        read = max((sizes[place + 1] for place in seen if prefixes[place] in self._cache), default=0)
        kept = [mark for mark in marks if sizes[mark + 1] >= LEAST_CACHED]
        self._cache |= {prefixes[mark] for mark in kept}
        written = sizes[kept[-1] + 1] - read if kept else 0
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        return prefix, {**usage, "input_tokens": sizes[-1] - read - written}

    async def answer(self, http):
        if (refusal := self._bad_key(http)) is not None:
            return refusal
        try:
            body = json.loads(raw := await http.text())
        except ConnectionError:
            return web.Response()
        if len(raw) > self.most_bytes:
            return failure(413, "request_too_large", "Request exceeds the maximum size")
        if self.aliases.get(body["model"], body["model"]) not in self.models:
            return failure(404, "not_found_error", f"model: {body['model']}")
        if fault := _tool_fault(body):
            return failure(400, "invalid_request_error", fault)
        try:
            _check(body)
            prefix, usage = self._read(body)
        except Invalid as invalid:
            self._model.violations.append(str(invalid))
            return failure(400, "invalid_request_error", str(invalid))
        if fault := _image_fault(body):
            return failure(400, "invalid_request_error", fault)
        request = self._request(as_chat(body), raw)
        request.sent, request.usage = body, usage
        step = await self._model._step(request)
        if isinstance(step, self._fail):
            error = {"type": "api_error", **step.error}
            return failure(step.status, error.pop("type"), headers=step.headers, **error)
        events = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in self._events(step, prefix, usage))
        return await streamed(http, step, events, lambda count: count // 2 + 1)

    def _blocks(self, step):
        """Each with the text that is streamed of it. The newest models think always, and show none of it."""
        yield {"type": "thinking", "thinking": step.thought}, step.thought
        if step.commentary:
            yield {"type": "text", "text": step.commentary}, step.commentary
            yield {"type": "redacted_thinking"}, ""
        if text := step.text or step.refusal:
            yield {"type": "text", "text": text}, text
        for name, given in step.calls:
            text = given if isinstance(given, str) else json.dumps(given) if given else ""
            yield {"type": "tool_use", "id": f"toolu_{next(self._ids):024}", "name": name, "input": given}, text

    def _events(self, step, prefix, usage):
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": MODEL, "content": []}
        yield {"type": "message_start", "message": {**message, "usage": {**usage, "output_tokens": 1}}}
        yield {"type": "ping"}
        for index, (block, text) in enumerate(self._blocks(step)):
            kind, signature = block["type"], _signed(prefix, block)
            start = {"thinking": {"thinking": "", "signature": ""}, "text": {"text": ""}, "tool_use": {"input": {}}}
            start = {**block, **start.get(kind, {"data": signature})}
            yield {"type": "content_block_start", "index": index, "content_block": start}
            delta, name = ("input_json", "partial_json") if kind == "tool_use" else (kind, kind)
            deltas = [{"type": f"{delta}_delta", name: piece} for piece in self._model._pieces(text, step.chunk)]
            if kind == "thinking":
                deltas.append({"type": "signature_delta", "signature": signature})
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
            signed = {"thinking": {"signature": signature}, "redacted_thinking": {"data": signature}}
            prefix = _after(prefix, "assistant", {**block, **signed.get(kind, {})})
        if step.error:
            yield {"type": "error", "error": step.error}
            return
        stop = "max_tokens" if step.too_long else "tool_use" if step.calls else "end_turn"
        stop = step.stop or ("refusal" if step.filtered else stop)
        counted = {"output_tokens": self._count(step.text) + 1}
        yield {"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None}, "usage": counted}
        yield {"type": "message_stop"}
