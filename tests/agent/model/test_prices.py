"""What a call costs. The rates in the comments are dollars a million tokens, as the providers list them."""

import sys
from datetime import UTC, datetime

import pytest

from agent.model.calls import Tokens
from agent.model.prices import address_of, price_of
from bot import settings

OPENAI, CLAUDE, DEEPSEEK = address_of("chat", None), address_of("anthropic", None), "https://api.deepseek.com/v1"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai"
SOME = Tokens(100_000, 60_000, 0, 1000)


async def cost(url, model, used=SOME, at="2026-06-01"):
    price = await price_of(url, model)
    billionths = price and price.of(used, datetime.fromisoformat(at).replace(tzinfo=UTC).timestamp())
    return None if billionths is None else billionths / 1e9


@pytest.mark.parametrize(
    ("url", "model", "used", "at", "dollars"),
    [
        (OPENAI, "gpt-5.4", SOME, "2026-06-01", 0.13),  # 2.50, cached 0.25, and 15
        (OPENAI, "gpt-5.4", Tokens(300_000, received=1000), "2026-06-01", 1.5225),  # a long request: 5 and 22.50
        (CLAUDE, "claude-sonnet-4-5", Tokens(100_000, 60_000, 30_000, 1000), "2026-06-01", 0.1755),  # written: 3.75
        (CLAUDE + "/v1/", "claude-sonnet-4-5-20250929", Tokens(1000), "2026-06-01", 0.003),
        (OPENAI, "o3", Tokens(1000), "2025-06-09", 0.01),
        (OPENAI, "o3", Tokens(1000), "2025-06-10", 0.002),
        (DEEPSEEK, "deepseek-chat", Tokens(100_000), "2025-03-01T12:00", 0.027),
        (DEEPSEEK, "deepseek-chat", Tokens(100_000), "2025-03-01T20:00", 0.0135),
        ("https://API.openai.com:443/v1", "gpt-5.4", SOME, "2026-06-01", 0.13),
        (GEMINI, "models/gemini-2.5-flash", Tokens(1000), "2026-06-01", 0.0003),  # as it lists them, and init offers
    ],
)
async def test_a_call_has_the_list_price_of_its_size_and_time(url, model, used, at, dollars):
    assert await cost(url, model, used, at) == dollars


@pytest.mark.parametrize(
    ("url", "model"),
    [
        ("http://localhost:11434/v1", "gpt-5.4"),
        ("https://llm.example.org/v1", "gpt-5.4"),
        ("https://api.openai.com.example.org/v1", "gpt-5.4"),
        (OPENAI, "gpt-of-next-year"),
        (CLAUDE, "claude-sonnet-4-9"),
        (DEEPSEEK, "deepseek-chat-v3.9"),
        ("https://api.githubcopilot.com", "gpt-4o"),  # listed, with no rates
    ],
)
async def test_no_price_is_guessed(url, model):
    assert await cost(url, model) is None


async def test_counts_that_contradict_each_other_have_no_price():
    assert await cost(OPENAI, "gpt-5.4", Tokens(10, cache_read=20)) is None


@pytest.mark.parametrize("api", ["responses", "anthropic"])
async def test_the_default_model_has_a_price(api):
    model = settings.parse({"THREADPAD_MODEL_API": api}).model
    assert await cost(address_of(model.api, model.base_url), model.name) > 0


async def test_a_failure_of_the_library_leaves_the_price_unknown(monkeypatch, caplog):
    price = await price_of(OPENAI, "gpt-5.4")
    monkeypatch.setattr(type(price.model), "calc_price", lambda *given, **named: 1 / 0)
    assert price.of(SOME, 0) is None
    monkeypatch.setitem(sys.modules, "genai_prices.data", None)
    assert [await cost(OPENAI, "gpt-4o-2024-05-13") for _ in range(2)] == [None, None]
    assert len(caplog.records) == 2
