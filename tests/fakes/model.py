"""The far end of OpenAI's two APIs, following a script. It refuses what a real server refuses."""

import asyncio
import functools
import inspect
import itertools
import json
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from aiohttp import web

from tests.fakes.claude import Claude
from tests.fakes.serving import Server
from tests.fakes.slack_rules import nodes
from tests.fakes.streaming import streamed


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments as a dict or as raw text)
    wait: asyncio.Event | None = None  # held before it starts, or in the middle with `midway`
    midway: bool = False
    cut: str | None = None  # "abort" drops the connection halfway, "end" ends the stream there
    chunk: int = 400
    too_long: bool = False
    filtered: bool = False
    commentary: str = ""  # a message of its own before `text`, on the Responses API and Claude's
    refusal: str = ""
    thought: str = ""  # before all else, on Ollama and Claude
    stop: str = ""  # a reason for ending that only Claude has
    error: dict | None = None  # ends the stream, after HTTP 200
    error_event: str = "response.failed"  # or "error", or "nested": the Responses API has three shapes
    keep_alive: int = 0  # comments, a fifth of a second apart, before the first event


@dataclass
class Fail:
    status: int
    error: dict = field(default_factory=lambda: {"message": "failed"})
    headers: dict = field(default_factory=dict)


def call(tool, /, **arguments):
    return Say(calls=[(tool, arguments)])


def write(path, content):
    return call("write_file", file_path=path, content=content)


def read(path, **more):
    return call("read_file", file_path=path, **more)


def tomorrow():
    return (datetime.now(UTC) + timedelta(days=1)).isoformat()


@functools.lru_cache(maxsize=32)
def count_tokens(text):
    """Like a real tokenizer: short runs of letters or digits, and one for each other character."""
    return len(re.findall(r" ?[A-Za-z][a-z]{0,5}|\d{1,3}|\s+|[^\w\s]{1,2}|.", text))


@dataclass
class Item:
    role: str  # system, user, assistant, call, tool or reasoning
    text: str
    id: str = ""
    name: str = ""
    images: list = field(default_factory=list)


_NEXT_SPEAKER = re.compile(r"\n\n(?=<chat_message )|(?<=</chat_message>)\n\n")  # in a message that joins several


def _parts(content):
    if not isinstance(content, list):
        return content or "", []
    urls = [part["image_url"] for part in content if "image_url" in part]
    return "".join(part.get("text", "") for part in content), [u["url"] if isinstance(u, dict) else u for u in urls]


def _schema_fault(schema):
    if schema.get("type") != "object" or {"anyOf", "oneOf", "allOf", "enum", "not"} & set(schema):
        return "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level"
    if any(node.get("type") == "array" and "items" not in node for node in nodes(schema)):
        return "array schema missing items"


class Request:
    def __init__(self, body, raw):
        self.body, self.raw, self.at = body, raw, time.monotonic()
        self.tools = [tool.get("function", tool)["name"] for tool in body.get("tools", [])]
        self.items = []
        for item in body.get("messages") or body["input"]:
            if item.get("type") == "function_call":
                self.items.append(Item("call", item["arguments"], item["call_id"], item["name"]))
            elif item.get("type") == "function_call_output":
                self.items.append(Item("tool", _parts(item["output"])[0], item["call_id"]))
            elif item.get("type") == "reasoning":
                self.items.append(Item("reasoning", "", item.get("encrypted_content", "")))
            else:
                text, images = _parts(item.get("content"))
                *earlier, text = _NEXT_SPEAKER.split(text) if item["role"] == "user" else [text]
                self.items += [Item("user", said) for said in earlier]
                self.items.append(Item(item["role"], text, item.get("tool_call_id", ""), images=images))
                for made in item.get("tool_calls") or ():
                    self.items.append(Item("call", made["function"]["arguments"], made["id"], made["function"]["name"]))

    def texts(self, role):
        return [item.text for item in self.items if item.role == role]

    @property
    def text(self):
        return "\n".join(item.text for item in self.items)

    @property
    def said(self):
        """What people said, without the tags that name them."""
        return [re.sub(r"<chat_message .*>\n|\n</chat_message>", "", text) for text in self.texts("user")]

    @property
    def asked(self):
        return self.said[-1]

    @property
    def results(self):
        """Of the last step."""
        return [i.text for i in itertools.takewhile(lambda i: i.role == "tool", reversed(self.items))][::-1]

    @property
    def step(self):
        """Tool results since a person last spoke."""
        return sum(i.role == "tool" for i in itertools.takewhile(lambda i: i.role != "user", reversed(self.items)))

    @property
    def images(self):
        return [image for item in self.items for image in item.images]

    @property
    def tokens(self):
        schemas = json.dumps(self.body.get("tools", []), ensure_ascii=False)
        return count_tokens(self.text) + count_tokens(schemas) + 4 * len(self.items) + 1000 * len(self.images)

    def fault(self, reasoned):
        waiting, thoughts = set(), {item.id for item in self.items if item.role == "reasoning"}
        with_an_id = {item.get("call_id") for item in self.body.get("input", ()) if "id" in item}
        for item in self.items:
            if item.role == "call":
                try:
                    json.loads(item.text)
                except ValueError:
                    return f"the arguments of {item.id} are not JSON"
                if item.id in with_an_id and reasoned.get(item.id, "") not in {"", *thoughts}:
                    return f"{item.id} came without its reasoning item"
                waiting.add(item.id)
            elif item.role == "tool":
                if item.id not in waiting:
                    return f"no call for the result {item.id}"
                waiting.remove(item.id)
            elif waiting and item.role != "reasoning":
                break
        if len(self.tools) > 128:
            return "Invalid 'tools': array too long. Expected an array with maximum length 128."
        for tool in (tool.get("function", tool) for tool in self.body.get("tools", ())):
            if problem := _schema_fault(tool["parameters"]):
                return f"Invalid schema for function '{tool['name']}': {problem}."
        if "input" in self.body and self.body.get("store") is not False:
            return "store must be false"
        return f"no result for the calls {waiting}" if waiting else None


class Provider:
    """How one kind of server departs from OpenAI's Chat Completions. See `providers`."""

    def refusal(self, request):
        return None

    def deltas(self, deltas):
        return deltas

    def cached(self, request, sent):
        return sent // 2


def echo(request):
    return Say(f"You said: {request.asked[:200]}")


class FakeModel(Server):
    def __init__(self):
        self.script = []  # Say, Fail, a string, or a function of the request; then `brain` answers
        self.brain = echo
        self.summarizer = lambda request: Say("## Goal\nA brief of the thread.")
        self.requests = []  # those that offer tools
        self.summaries = []
        self.violations = []
        self.listing = [{"id": "gpt-6.1-terra", "object": "model"}]
        self.key = None
        self.provider = Provider()
        self.refused = []  # by the provider
        self.billed = 0  # tokens that were reported as received
        self.reports_usage = True
        self._ids = itertools.count(1)
        self._reasoned = {}
        self.claude = Claude(self, Request, Fail, count_tokens)

    def routes(self):
        return [
            web.post("/v1/chat/completions", self._answer),
            web.post("/v1/responses", self._answer),
            web.get("/v1/models", self._models),
            web.post("/v1/messages", self.claude.answer),
            web.get("/v1/models/{name}", self.claude.listing),
        ]

    def will(self, *steps):
        self.script += steps

    @property
    def last(self):
        return self.requests[-1]

    def _bad_key(self, http):
        if self.key and (given := http.headers["Authorization"]) != f"Bearer {self.key}":
            error = {"message": f"Incorrect API key provided: {given}", "code": "invalid_api_key"}
            return web.json_response({"error": error}, status=401)

    async def _models(self, http):
        if "anthropic-version" in http.headers:
            return await self.claude.listing(http)
        refusal = self._bad_key(http)
        return web.json_response({"object": "list", "data": self.listing}) if refusal is None else refusal

    async def _step(self, request):
        (self.requests if request.tools else self.summaries).append(request)
        step = self.summarizer if not request.tools else self.script.pop(0) if self.script else self.brain
        step = step(request) if callable(step) else step
        step = await step if inspect.isawaitable(step) else step
        return Say(step) if isinstance(step, str) else step

    async def _answer(self, http):
        if (refusal := self._bad_key(http)) is not None:
            return refusal
        try:
            raw = await http.text()
        except ConnectionError:
            return web.Response()
        request = Request(json.loads(raw), raw)
        if fault := request.fault(self._reasoned):
            self.violations.append(fault)
            return web.json_response({"error": {"message": fault}}, status=400)
        if refusal := self.provider.refusal(request):
            self.refused.append(request)
            return web.json_response({"error": refusal.error}, status=refusal.status)
        step = await self._step(request)
        if isinstance(step, Fail):
            return web.json_response({"error": step.error}, status=step.status, headers=step.headers)
        events = (self._responses if "input" in request.body else self._chat)(step, request)
        return await streamed(http, step, events, lambda count: max(count // 2, 2))

    def _calls(self, step):
        return [
            (f"call_{next(self._ids)}", name, arguments if isinstance(arguments, str) else json.dumps(arguments))
            for name, arguments in step.calls
        ]

    def _usage(self, step, request):
        self.billed += (made := count_tokens(step.text) + 1)
        return (request.tokens if self.reports_usage else len(request.raw) // 5), made

    @staticmethod
    def _pieces(text, size):
        return [text[at : at + size] for at in range(0, len(text), size)]

    def _chat(self, step, request):
        def event(delta=None, finish=None, **more):
            choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
            chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "fake"}
            return f"data: {json.dumps({**chunk, 'choices': choices, **more})}\n\n"

        deltas = [{"role": "assistant", "content": ""}]
        deltas += [{"content": piece} for piece in self._pieces(step.text, step.chunk)]
        deltas += [{"refusal": piece} for piece in self._pieces(step.refusal, step.chunk)]
        for index, (call_id, name, arguments) in enumerate(self._calls(step)):
            function = {"name": name, "arguments": ""}
            deltas.append({"tool_calls": [{"index": index, "id": call_id, "type": "function", "function": function}]})
            for piece in self._pieces(arguments, max(step.chunk, len(arguments) // 4)):
                deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield from map(event, self.provider.deltas(deltas))
        if step.error:
            yield f"data: {json.dumps({'error': step.error})}\n\n"
            return
        finish = "length" if step.too_long else "tool_calls" if step.calls else "stop"
        yield event({}, "content_filter" if step.filtered else finish)
        if request.body.get("stream_options", {}).get("include_usage"):
            sent, made = self._usage(step, request)
            usage = {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": sent + made}
            yield event(
                usage={**usage, "prompt_tokens_details": {"cached_tokens": self.provider.cached(request, sent)}}
            )
        yield "data: [DONE]\n\n"

    def _responses(self, step, request):
        numbers, serial, output = itertools.count(), next(self._ids), []

        def event(kind, **fields):
            data = {"type": f"response.{kind}", "sequence_number": next(numbers), **fields}
            return f"event: response.{kind}\ndata: {json.dumps(data)}\n\n"

        response = {"id": f"resp_{serial}", "object": "response", "created_at": 1, "model": "fake", "output": []}
        response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "status": "in_progress"}
        yield event("created", response=response)
        thought = {"type": "reasoning", "id": f"rs_{serial}", "summary": []}
        yield event("output_item.added", output_index=0, item=thought)
        if "reasoning.encrypted_content" in request.body.get("include", ()):
            thought = {**thought, "encrypted_content": f"sealed-{serial}"}
        output.append(thought)
        yield event("output_item.done", output_index=0, item=thought)
        for phase, text in (("commentary", step.commentary), ("final_answer", step.text or step.refusal)):
            if not text:
                continue
            item = {"type": "message", "id": f"msg_{serial}_{phase}", "role": "assistant", "phase": phase}
            item |= {"status": "completed", "content": []}
            at = {"output_index": len(output), "item_id": item["id"], "content_index": 0, "logprobs": []}
            kind, name = ("refusal", "refusal") if text == step.refusal else ("output_text", "text")
            yield event("output_item.added", output_index=len(output), item=item)
            for piece in self._pieces(text, step.chunk):
                yield event(f"{kind}.delta", delta=piece, **at)
            yield event(f"{kind}.done", **{name: text}, **at)
            output.append({**item, "content": [{"type": kind, name: text, "annotations": []}]})
        if step.error and step.error_event == "response.failed":
            yield event("failed", response={**response, "status": "failed", "error": step.error})
        elif step.error:
            fields = {"error": step.error} if step.error_event == "nested" else step.error
            yield f"event: error\ndata: {json.dumps({**fields, 'type': 'error', 'sequence_number': next(numbers)})}\n\n"
        if step.error:
            return
        for call_id, name, arguments in self._calls(step):
            self._reasoned[call_id] = f"sealed-{serial}"
            item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": name, "arguments": ""}
            yield event("output_item.added", output_index=len(output), item=item)
            for piece in self._pieces(arguments, max(step.chunk, len(arguments) // 4)):
                yield event("function_call_arguments.delta", output_index=len(output), item_id=item["id"], delta=piece)
            output.append({**item, "arguments": arguments, "status": "completed"})
            yield event("output_item.done", output_index=len(output) - 1, item=output[-1])
        sent, made = self._usage(step, request)
        usage = {"input_tokens": sent, "output_tokens": made, "total_tokens": sent + made}
        usage |= {
            "input_tokens_details": {"cached_tokens": self.provider.cached(request, sent)},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        ending = "incomplete" if step.too_long or step.filtered else "completed"
        if ending == "incomplete":
            response["incomplete_details"] = {"reason": "content_filter" if step.filtered else "max_output_tokens"}
        yield event(ending, response={**response, "status": ending, "output": output, "usage": usage})
