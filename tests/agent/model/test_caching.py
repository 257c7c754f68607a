"""On OpenAI, threads share the cached instructions and tools."""

import pytest

from agent.config import ModelConfig
from agent.model import caching
from agent.model.dialect import Dialect
from agent.model.request import Request
from tests.fakes.caches import AnyPrefix, Breakpoints

pytestmark = pytest.mark.only_on("sqlite")

AZURE = "https://team.openai.azure.com/openai/v1"


@pytest.mark.parametrize(("name", "cache"), [("gpt-6.1-terra", Breakpoints), ("gpt-5.4", AnyPrefix)])
async def test_the_first_call_of_a_thread_in_another_place_reads_the_cache(idle, name, cache):
    cache = idle.model.provider = cache()
    world = await idle.start(THREADPAD_MODEL=name, THREADPAD_MODEL_API="responses")
    await world.alice.starts("one")
    await (await world.bob.says("two", channel="D1")).answer()
    first, second = world.model.requests
    assert first.texts("system") != second.texts("system")
    assert cache.reads[0] == 0
    assert cache.reads[1] > second.tokens - 250
    assert "prompt_cache_retention" not in second.raw  # it would overrule zero data retention
    assert "ttl" not in second.raw
    assert world.model.refused == []


async def test_a_hint_that_is_refused_is_sent_once_and_fails_no_turn(idle):
    idle.model.provider = AnyPrefix()
    world = await idle.start(THREADPAD_MODEL="gpt-6.1-terra", THREADPAD_MODEL_API="responses")
    assert [(await world.alice.starts()).replies for _ in range(2)] == [["You said: hello"]] * 2
    assert len(world.model.refused) == 1
    assert world.model.provider.reads[-1] > 1024


@pytest.mark.parametrize(
    ("url", "name", "api", "hints"),
    [
        (None, "gpt-6.1-terra", "responses", {"key", "breakpoint"}),
        (None, "gpt-5.6", "chat", {"key", "breakpoint"}),
        (None, "gpt-5.4", "responses", {"key"}),
        ("https://eu.api.openai.com/v1", "gpt-4.1", "chat", {"key"}),
        (AZURE, "gpt-4.1", "chat", {"key"}),
        (AZURE, "ours", "chat", {"key", "breakpoint"}),
        ("http://localhost:8000/v1", "gpt-oss-120b", "responses", {"key"}),
        ("https://openrouter.ai/api/v1", "openai/gpt-6.1-terra", "chat", set()),
    ],
)
def test_each_server_gets_the_hints_that_it_may_take(url, name, api, hints):
    dialect, request = Dialect(ModelConfig(name, api, url)), Request("Shared.", [], place="Own.", cache_key="thread")
    sent = f"{dialect.cache_options(request)}{dialect.instructions(request)}"
    assert {hint for hint in ("key", "retention", "breakpoint") if f"prompt_cache_{hint}" in sent} == hints


@pytest.mark.parametrize(("name", "count"), [("gpt-5.4", 3), ("gpt-6.1-terra", 1)])
def test_a_busy_key_is_left_to_the_threads_that_have_it(name, count):
    keys = caching.Caching(ModelConfig(name, "responses"))
    given = [keys.key_for(f"thread {number}") for number in range(3 * caching.A_MINUTE)]
    assert len(set(given)) == count
    assert [keys.key_for(f"thread {number}") for number in range(len(given))] == given
