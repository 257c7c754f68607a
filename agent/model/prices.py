"""What a call costs at its provider's list price, from the data in genai-prices. Nothing is fetched, or guessed."""

import asyncio
import contextlib
import logging
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from agent.config import ModelConfig
from agent.model.calls import Tokens

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

log = logging.getLogger(__name__)

_RENTED_BY_THE_HOUR = ("modal",)  # anybody's own server can have such an address


@dataclass(frozen=True)
class Price:
    provider: "Provider"
    model: "ModelInfo"

    def of(self, used: Tokens, at: float) -> int | None:
        """In billionths of a US dollar."""
        try:
            return self._of(used, datetime.fromtimestamp(at, UTC))
        except ValueError:  # the server's counts contradict each other
            return None
        except Exception:  # no turn fails for its price
            log.exception("A call could not be priced")
            return None

    def _of(self, used: Tokens, when: datetime) -> int | None:
        from genai_prices import Usage

        rates = self.model.get_prices(when)
        if (rates.input_mtok is None or rates.output_mtok is None) and not self.model.id.endswith(":free"):
            return None  # the library would make that nothing
        usage = Usage(
            input_tokens=used.sent,
            cache_read_tokens=used.cache_read,
            cache_write_tokens=used.cache_written,
            output_tokens=used.received,
        )
        return round(self.model.calc_price(usage, self.provider, genai_request_timestamp=when).total_price * 10**9)


def address_of(api: str, base_url: str | None) -> str:
    return base_url or ("https://api.anthropic.com" if api == "anthropic" else "https://api.openai.com/v1")


def _serves(provider: "Provider", url: str) -> bool:
    """The library's patterns leave the host's end open, as in api.openai.com.example.org."""
    found = re.match(provider.api_pattern, url)
    if found is None or provider.id in _RENTED_BY_THE_HOUR:
        return False
    rest_of_host = urlsplit(url).netloc.removeprefix(urlsplit(found[0]).netloc)
    return not rest_of_host or (found[0].endswith(".") and "." not in rest_of_host)


def _look_up(url: str, name: str) -> Price | None:
    from genai_prices.data import providers

    name = name.removeprefix("models/")  # as Gemini lists them
    provider = next((provider for provider in providers if _serves(provider, url)), None)
    if provider is None or (model := provider.find_model(name, all_providers=providers)) is None:
        return None
    # A listed version 5 that takes any ending would lend its price to an unlisted 5.5.
    if (minor := re.fullmatch(r"(.*(?<![\d.])\d)[-.](\d)(?!\w)(.*)", name)) and minor[2] != "0":
        is_listed = re.search(rf"\d[-.p]{minor[2]}", model.id)
        if not is_listed and model.is_match(name[: minor.start(2)] + "97" + minor[3]):
            return None
    return Price(provider, model)


_known: dict[tuple[str, str], Price | None] = {}


async def price_of(base_url: str, model: str) -> Price | None:
    """The first call loads the data, off the event loop. A server without TLS is no provider's, and needs none."""
    parts = urlsplit(base_url)
    if parts.scheme != "https":
        return None
    if (base_url, model) not in _known:
        try:
            _known[base_url, model] = await asyncio.to_thread(_look_up, f"https://{parts.hostname}{parts.path}", model)
        except Exception:  # no turn fails for its price
            log.exception("The prices could not be read, so costs are unknown")
            _known[base_url, model] = None
    return _known[base_url, model]


@contextlib.asynccontextmanager
async def loading(config: ModelConfig) -> AsyncIterator[None]:
    """Has the data read while the bot connects, so that neither the start nor the first turn waits for it."""
    task = asyncio.create_task(price_of(address_of(config.api, config.base_url), config.name))
    try:
        yield
    finally:
        task.cancel()
