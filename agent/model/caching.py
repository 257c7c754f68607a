"""What OpenAI is told so that threads share one cached prefix, for as long as that costs nothing more.

From GPT-5.6 on, a prefix is found only where a breakpoint ends it, and is kept for at least 30 minutes. A longer
`ttl` is charged for, so none is sent. Earlier models find any prefix, and by default keep it for 24 hours if they can.
No retention is asked for: where the default is shorter, as under zero data retention, that would overrule it.
"""

import re
import time
from collections import defaultdict, deque
from urllib.parse import urlsplit

from agent.config import ModelConfig

BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
A_MINUTE = 15  # requests with one key, beyond which some are sent to a machine that lacks the prefix
_FIRST_WITH_BREAKPOINTS = (5, 6)
_MOST_THREADS = 10_000  # whose key is remembered


class Caching:
    def __init__(self, config: ModelConfig) -> None:
        host = urlsplit(config.base_url or "//api.openai.com").hostname or ""
        is_at_openai = host == "api.openai.com" or host.endswith(".api.openai.com")
        self.is_openais_server = is_at_openai or host.endswith(".openai.azure.com")
        named = re.search(r"gpt-(\d)(?:\.(\d+))?", config.name.lower())
        is_later = named is not None and (int(named[1]), int(named[2] or 0)) >= _FIRST_WITH_BREAKPOINTS
        may_be_either = named is None and self.is_openais_server  # a deployment may have any name
        self.wants_a_breakpoint = is_later or may_be_either
        self._is_routed_by_key = not (is_at_openai and is_later)
        self._keys: dict[str, int] = {}  # by thread
        self._sent: defaultdict[int, deque[float]] = defaultdict(lambda: deque(maxlen=A_MINUTE))  # when, by key

    def key_for(self, thread: str) -> str:
        """All threads have the first. While that is busy, a new thread gets the next, and each keeps its own."""
        number = self._keys.pop(thread, None)
        if number is None:
            number = 0
            while self._is_routed_by_key and self._is_busy(number):
                number += 1
        self._keys[thread] = number
        if len(self._keys) > _MOST_THREADS:
            del self._keys[next(iter(self._keys))]
        self._sent[number].append(time.monotonic())
        return f"threadpad-{number}"

    def _is_busy(self, number: int) -> bool:
        sent = self._sent[number]
        return len(sent) == A_MINUTE and time.monotonic() - sent[0] < 60
