"""Noticing a server that cuts a long prompt and answers all the same, as Ollama does behind a gateway.

A low count of the prompt's tokens is only a doubt, since some servers leave out what they had cached. So the server is
then sent a text as long, which no cache holds. It cuts if it counts too little of that, and has lost its first line.
"""

import asyncio
import json
import re
import secrets
from collections.abc import Awaitable, Callable

from langchain_core.messages import HumanMessage

from agent.errors import Blame, ModelFailed, Overflow
from agent.model.calls import Tokens
from agent.model.request import Request
from agent.model.response import Response

_MOST_CHARS, _USUAL_CHARS = 6, 4  # in a token
_SMALLEST_WINDOW = 1000  # tokens. A lower count is of something else
_PADDING = re.compile(r"(.)\1{3,}")  # spaces or dashes, of which one token holds dozens
_FILLER = "the old man and his dog went down to see "  # no tokenizer joins two words
_QUESTION = "What is the code in the first line? If there is none, say none."


def _text(request: Request) -> str:
    """Without images and reasoning, which servers count in many ways."""
    calls = [call["args"] for message in request.messages if message.type == "ai" for call in message.tool_calls]
    data = json.dumps([request.tools, calls], ensure_ascii=False, separators=(",", ":"))
    return "".join([request.instructions, data, *(message.text for message in request.messages)])


def _falls_short(used: Tokens | None, least: float) -> bool:
    return used is not None and used.cache_read <= used.sent and _SMALLEST_WINDOW <= used.sent < least


class Cuts:
    def __init__(self) -> None:
        self._uncut = 0  # tokens, of the longest test that the server has passed
        self._testing = asyncio.Lock()

    async def refuse(
        self, request: Request, used: Tokens | None, ask: Callable[[Request], Awaitable[Response]]
    ) -> None:
        """Raises ModelFailed if the server has read only a part of `request`, for which it counted `used`."""
        if not _falls_short(used, len(text := _text(request)) / _MOST_CHARS):  # spares most calls the search
            return
        chars = len(_PADDING.sub("   ", text))
        if not _falls_short(used, least := chars / _MOST_CHARS):
            return
        async with self._testing:
            if least > self._uncut:
                await self._test(chars // _USUAL_CHARS, ask)

    async def _test(self, size: int, ask: Callable[[Request], Awaitable[Response]]) -> None:
        code, filler = str(100_000 + secrets.randbelow(900_000)), _FILLER * (size // len(_FILLER.split()))
        test = Request("Be brief.", [HumanMessage(f"The code is {code}.\n{filler}\n{_QUESTION}")], is_a_probe=True)
        try:
            heard = (await ask(test)).heard
        except Overflow:  # it refuses what does not fit
            pass
        except ModelFailed as failure:
            if failure.blame in (Blame.OUTAGE, Blame.SETUP):  # which show nothing, so the next doubt tests again
                return
        else:
            if heard.usage and _falls_short(heard.usage, size * 0.9) and code not in heard.text:
                raise ModelFailed(
                    f"The model's server cuts long prompts without saying so, and read only {heard.usage.sent:,} "
                    "tokens of one, so ask whoever runs me to raise its window (on Ollama, OLLAMA_CONTEXT_LENGTH) or "
                    "to set THREADPAD_CONTEXT_TOKENS below that; nothing is lost."
                )
        self._uncut = size
