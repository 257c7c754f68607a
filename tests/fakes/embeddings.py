"""The far end of `/v1/embeddings`. By default a text's vector counts its words, with synonyms as one."""

import asyncio
import base64
import re
import struct
import zlib

from aiohttp import web

from tests.fakes.serving import Server

SYNONYMS = {"automobile": "car", "physician": "doctor"}


def by_words(texts):
    vectors = [[0.0] * 384 for _ in texts]
    for vector, text in zip(vectors, texts, strict=True):
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(SYNONYMS.get(word, word).encode()) % 384] += 1
    return vectors


class FakeEmbeddings(Server):
    def __init__(self, embed=by_words):
        self.embed, self.models = embed, {"mini"}
        self.texts, self.keys = [], set()
        self.down, self.most_chars, self.wait = False, 30_000, None

    def routes(self):
        return [web.post("/v1/embeddings", self._answer)]

    @property
    def env(self):
        return {"THREADPAD_EMBEDDING_MODEL": "mini", "THREADPAD_EMBEDDING_URL": f"{self.url}/v1"}

    async def _answer(self, http):
        def error(status, message):
            return web.json_response({"error": {"message": message, "type": "invalid_request_error"}}, status=status)

        body = await http.json()
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        self.keys.add(http.headers.get("Authorization"))
        if self.down:
            return web.Response(status=503)
        if body["model"] not in self.models:
            return error(404, "The model does not exist")
        if not 0 < len(texts) <= 2048 or not all(isinstance(text, str) and text for text in texts):
            return error(400, "'$.input' is invalid")
        if max(map(len, texts)) > self.most_chars:
            return error(400, "This model's maximum context length is exceeded")
        self.texts += texts
        if self.wait:
            await self.wait.wait()
        vectors = await asyncio.to_thread(self.embed, texts)
        if body.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{len(v)}f", *v)).decode() for v in vectors]
        data = [{"object": "embedding", "index": n, "embedding": vector} for n, vector in enumerate(vectors)]
        return web.json_response({"object": "list", "data": data, "model": body["model"]})
