"""Ollama 0.24, as it was seen to behave. It cuts a long prompt and answers 200, unless `/api/chat` is told not to."""

import asyncio
import json

from aiohttp import web

from tests.fakes.model import FakeModel, Request, Say, count_tokens

DETAILS = {"format": "gguf", "family": "llama", "parameter_size": "134.52M", "quantization_level": "F16"}


def _as_in_v1(message):
    """For `Request`. Ollama cannot read arguments that are text, or content in parts."""
    assert isinstance(message["content"], str), message
    images = [{"image_url": image} for image in message.get("images", ())]
    calls = []
    for call in message.get("tool_calls", ()):
        arguments = call["function"]["arguments"]
        assert isinstance(arguments, dict), call
        calls.append({**call, "function": {**call["function"], "arguments": json.dumps(arguments)}})
    return {**message, "content": [{"text": message["content"]}, *images], "tool_calls": calls}


class FakeOllama(FakeModel):
    def __init__(self):
        super().__init__()
        self.listing = [{"id": "smol:latest", "object": "model", "created": 1, "owned_by": "library"}]
        self.version, self.window = "0.24.0", 4096
        self.loaded = None  # the name under which `/api/ps` shows it, which is the first that loaded its weights
        self.keeps_alive = True  # not with OLLAMA_KEEP_ALIVE=0
        self.of_the_template = 0  # tokens
        self.is_down = False
        self.is_frozen = False  # it takes connections, and answers nothing
        self.hidden = ()  # paths that a proxy does not pass
        self.fingerprint = "fp_ollama"  # which a gateway may drop
        self.cuts = []  # as its log would have them
        self.paths = []

    def restart(self, window):
        self.window, self.loaded, self.is_down, self.is_frozen = window, None, False, False

    def routes(self):
        handlers = {
            ("GET", "/v1/models"): self._models,
            ("POST", "/v1/chat/completions"): self._answer,
            ("POST", "/v1/responses"): self._answer,
            ("GET", "/api/version"): self._version,
            ("GET", "/api/ps"): self._ps,
            ("POST", "/api/show"): self._show,
            ("POST", "/api/chat"): self._own_chat,
        }

        async def serve(http):
            self.paths.append(http.path)
            if self.is_frozen:
                await asyncio.Event().wait()
            if self.is_down:
                return web.Response(status=502)
            if http.path.startswith(self.hidden) or (http.method, http.path) not in handlers:
                return web.Response(status=404, text="404 page not found")
            return await handlers[http.method, http.path](http)

        return [web.route("*", "/{path:.*}", serve)]

    async def _version(self, http):
        return web.json_response({"version": self.version})

    async def _show(self, http):
        return web.json_response({"details": DETAILS})

    async def _ps(self, http):
        other = {"name": "other:latest", "details": {**DETAILS, "family": "bert"}, "context_length": 512}
        ours = {"name": self.loaded, "details": DETAILS, "context_length": self.window}
        return web.json_response({"models": [other, ours] if self.loaded else [other]})

    def _counted(self, request):
        """Its tokenizer takes a token for each byte of a character that it does not know."""
        unknown = sum(ord(character) > 0x2E80 for character in request.text)
        thoughts = "".join(message.get("thinking", "") for message in request.body.get("messages", ()))
        return self.of_the_template + request.tokens + 2 * unknown + count_tokens(thoughts)

    def _step(self, request):
        self.cuts += [request] if self._counted(request) > self.window else []
        return super()._step(request)

    def _usage(self, step, request):
        """Over `/v1`, it counts what is left of a prompt that it has cut."""
        return min(self._counted(request), self.window), super()._usage(step, request)[1]

    def _chat(self, step, request):
        marked = f'"model": "fake", "system_fingerprint": {json.dumps(self.fingerprint)}'
        for piece in self._pieces(step.thought, step.chunk):
            choice = {"index": 0, "delta": {"role": "assistant", "content": "", "reasoning": piece}}
            yield f"data: {json.dumps({'system_fingerprint': self.fingerprint, 'choices': [choice]})}\n\n"
        yield from (event.replace('"model": "fake"', marked) for event in super()._chat(step, request))

    async def _own_chat(self, http):
        body = await http.json()
        name = body["model"].lower() + ("" if ":" in body["model"] else ":latest")
        if name not in [model["id"] for model in self.listing]:
            return web.json_response({"error": f"model '{body['model']}' not found"}, status=404)
        self.loaded = (self.loaded or name) if self.keeps_alive or body.get("keep_alive") else None
        if not body["messages"]:
            return web.json_response({"message": {"content": ""}, "done": True, "done_reason": "load"})
        request = Request({**body, "messages": [*map(_as_in_v1, body["messages"])]}, json.dumps(body))
        self.violations += filter(None, [request.fault({})])
        left = self.window - (counted := self._counted(request))
        if left < 0 and body.get("truncate") is False:
            self.refused.append(request)
            return web.json_response({"error": "the input length exceeds the context length"}, status=400)
        step = await self._step(request)
        if step.wait:  # not even the headers come while it composes a call
            await step.wait.wait()
        made, reason = count_tokens(step.thought + step.text + json.dumps(step.calls)), "stop"
        if made > left and body.get("shift") is False:  # of a call that it has not finished, it sends nothing
            step, made, reason = Say(step.text[:left]), left + 1, "length"
        elif made > left:
            self.cuts.append(request)
        messages = [{"content": "", "thinking": piece} for piece in self._pieces(step.thought, step.chunk)]
        messages += [{"content": piece} for piece in self._pieces(step.text, step.chunk)]
        for index, (call_id, tool, arguments) in enumerate(self._calls(step)):
            function = {"index": index, "name": tool, "arguments": json.loads(arguments)}
            messages.append({"content": "", "tool_calls": [{"id": call_id, "function": function}]})
        lines = [{"message": {"role": "assistant", **message}, "done": False} for message in messages]
        end = {"done": True, "done_reason": reason, "prompt_eval_count": counted, "eval_count": made}
        end = {"error": step.error["message"]} if step.error else {"message": {"content": ""}, **end}
        text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in (lines if step.cut else [*lines, end]))
        return web.Response(text=text, content_type="application/x-ndjson")
