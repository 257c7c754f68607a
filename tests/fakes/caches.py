"""The prompt caches of OpenAI and Azure, by their guides to prompt caching and the refusals that users report."""

import json

from tests.fakes.model import Fail, Provider, count_tokens

LEAST_TOKENS, STEP_TOKENS = 1024, 128


def _unsupported(name):
    error = {"message": f"{name} is not supported on this model", "param": name, "code": "invalid_parameter"}
    return Fail(400, {**error, "type": "invalid_request_error"})


def _blocks(request):
    """The prompt in the order in which it is read: each block's text, and whether it ends at a breakpoint."""
    yield json.dumps(request.body.get("tools", [])), False
    for item in request.body.get("input") or request.body["messages"]:
        content = item.get("content") or json.dumps(item)
        for block in content if isinstance(content, list) else [{"text": content}]:
            yield block.get("text", ""), block.get("prompt_cache_breakpoint") == {"mode": "explicit"}


class Cache(Provider):
    """Each key has its own."""

    def __init__(self):
        self.kept, self.reads = {}, []

    def cached(self, request, sent):
        kept = self.kept.setdefault(request.body.get("prompt_cache_key"), set())
        found = self.look_up(list(_blocks(request)), kept)
        self.reads.append(min(found, sent) if found >= LEAST_TOKENS else 0)
        return self.reads[-1]


class Breakpoints(Cache):
    """GPT-5.6 and later. A prefix is written at each breakpoint, and at the latest message."""

    def look_up(self, blocks, kept):
        prefixes = ["".join(text for text, _ in blocks[: end + 1]) for end in range(len(blocks))]
        found = max((count_tokens(prefix) for prefix in prefixes if prefix in kept), default=0)
        kept |= {prefixes[-1], *(prefix for prefix, (_, marked) in zip(prefixes, blocks, strict=True) if marked)}
        return found


class AnyPrefix(Cache):
    """An earlier model."""

    def refusal(self, request):
        unknown = ["prompt_cache_options", "prompt_cache_breakpoint"]
        return next((_unsupported(name) for name in unknown if f'"{name}"' in request.raw), None)

    def look_up(self, blocks, kept):
        prompt = "".join(text for text, _ in blocks)
        ends = (
            next((at for at, (a, b) in enumerate(zip(prompt, other, strict=False)) if a != b), len(other))
            for other in kept
        )
        found = count_tokens(prompt[: max(ends, default=0)])
        kept.add(prompt)
        return found - found % STEP_TOKENS
