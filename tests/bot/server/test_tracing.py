"""Spans, as a collector gets them."""

import logging
import sys

import pytest
from opentelemetry import propagate

from agent import spans
from bot import settings
from bot.chat.errors import SetupError
from bot.server.tracing import tracing
from tests.agent.logins.test_personal_tools import desk as desk
from tests.agent.tools.test_mcp import configure, proposed
from tests.fakes.collector import Collector
from tests.fakes.model import Fail, call, read, write
from tests.fakes.serving import until

pytestmark = pytest.mark.only_on("sqlite")
CHAT = "chat gpt-6.1-terra"


@pytest.fixture
async def collector():
    async with Collector() as fake:
        yield fake


async def test_turns_calls_tools_and_subagents_nest_and_hold_nobodys_words(idle, collector):
    world = await configure(idle).start(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)
    world.model.will(read("zebra.md"), call("zebra"), call("task", description="zebra"), write("zebra.md", "zebra"))
    thread, _ = await proposed(world, "A zebra.", call("deploy", version="zebra"))
    world.model.will(Fail(401, {"message": "zebra"}))
    await world.alice.asks("!approve", thread)
    await world.settled()
    await world.stop()

    subagent = ("execute_tool task", [("invoke_agent subagent", [CHAT, "execute_tool write_file", CHAT])])
    first = [CHAT, "execute_tool read_file", CHAT, "execute_tool unknown", CHAT, subagent, CHAT, "execute_tool deploy"]
    second = ["execute_tool deploy", CHAT]
    assert collector.tree() == [("invoke_agent threadpad", first), ("invoke_agent threadpad", second)]
    assert b"zebra" not in collector.received
    assert b"lice" not in collector.received
    assert not [span for span in collector.spans if span.events or span.status.message]
    assert collector.resources[0]["service.name"] == "threadpad"
    assert collector.named("execute_tool read_file")[0]["error.type"] == "tool_error"
    assert [span.get("threadpad.outcome") for span in collector.named("execute_tool deploy")] == ["waiting", None]
    assert [span.get("error.type") for span in collector.named("invoke_agent threadpad")] == [None, "ModelFailed"]
    *answered, failed = collector.named(CHAT)
    assert "error.type" in failed
    assert {span["gen_ai.conversation.id"] for span in answered} == {thread.key}
    counted = [sum(span[f"gen_ai.usage.{kind}_tokens"] for span in answered) for kind in ("input", "cache_read.input")]
    assert [tuple(counted)] == world.sql("SELECT SUM(sent), SUM(cached) FROM usage")


async def test_the_terminal_flushes_at_exit_with_the_variables_of_dot_env(idle, collector):
    (idle.folder / ".env").write_text(
        "OTEL_EXPERIMENTAL_RESOURCE_DETECTORS=process\n"
        f"OTEL_EXPORTER_OTLP_ENDPOINT={collector.url}/\n"
        "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Basic%20YQ==,x-team=ops\n"
        "OTEL_SERVICE_NAME=helper\nOTEL_RESOURCE_ATTRIBUTES=deployment.environment.name=staging\n"
    )
    assert (await idle.cli("chat", "--thread", "zebra", "A zebra.")).status == 0
    assert b"zebra" not in collector.received
    assert collector.tree() == [("invoke_agent threadpad", [CHAT])]
    assert (collector.headers[0]["Authorization"], collector.headers[0]["x-team"]) == ("Basic YQ==", "ops")
    assert collector.resources[0]["service.name"] == "helper"
    assert collector.resources[0]["deployment.environment.name"] == "staging"


async def test_a_collector_that_refuses_is_reported_once_and_one_that_hangs_holds_up_nothing(
    idle, collector, caplog, monkeypatch
):
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
    monkeypatch.setattr("bot.server.collector.FLUSH_SECONDS", 0.05)
    collector.status = 401
    world = await idle.start(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)
    thread = await world.alice.starts()
    await world.alice.asks("again", thread)
    await until(lambda: len(collector.spans) == 4)
    collector.hangs, taken = True, len(collector.headers)
    await world.alice.asks("once more", thread)
    await until(lambda: len(collector.headers) > taken)
    assert await world.alice.asks("still there", thread) == "You said: still there"
    await world.stop()
    said = [record.getMessage()[:37] for record in caplog.records if record.levelno >= logging.WARNING]
    assert said == ["The collector did not take some spans", "The collector did not take the last s"]


async def test_a_library_is_given_no_trace(collector):
    async with tracing(settings.parse({"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url})):
        with spans.agent("threadpad", "a"):
            propagate.inject(carried := {})  # as the MCP SDK does for each request
    assert collector.tree() == ["invoke_agent threadpad"]
    assert carried == {}


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({"OTEL_SDK_DISABLED": "True"}, ""),
        ({"OTEL_TRACES_EXPORTER": "none"}, ""),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "gRPC"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "grpc"}, "gRPC"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://localhost:1"}, "set that"),
    ],
)
async def test_a_hosts_own_variables_neither_stop_the_start_nor_send_anything(more, said, caplog, monkeypatch):
    monkeypatch.setitem(sys.modules, "bot.server.collector", None)  # as without the extra
    async with tracing(settings.parse({"OTEL_EXPORTER_OTLP_ENDPOINT": "localhost:1", **more})):
        assert not spans.are_sent()
    assert [said in record.getMessage() for record in caplog.records] == ([True] if said else [])


async def test_a_personal_tools_name_and_an_id_that_the_model_wrote_stay_out(desk, collector):
    await desk.connect("ann")
    async with tracing(settings.parse({"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url})):
        await desk.asks("ann", call("crm_whoami"))
        with spans.tool("unknown", "functions.zebra:0", LookupError):  # Kimi's ids are a part of its output
            pass
    assert b"whoami" not in collector.received
    assert b"zebra" not in collector.received
    assert collector.named("execute_tool crm")[0]["gen_ai.tool.call.id"].startswith("call_")


async def test_langsmiths_variables_send_no_message_to_the_collector(idle, collector):
    langsmith = {"LANGSMITH_TRACING": "true", "LANGSMITH_TRACING_MODE": "otel", "LANGSMITH_ENDPOINT": collector.url}
    address = f"{collector.url}/v1/traces"
    ours = {"OTEL_EXPORTER_OTLP_ENDPOINT": address, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": address}
    assert (await idle.cli("chat", "A zebra.", **langsmith, **ours)).status == 0
    assert b"zebra" not in collector.received
    assert collector.tree() == [("invoke_agent threadpad", [CHAT])]


async def test_a_start_without_the_extra_or_with_broken_headers_is_refused(collector, monkeypatch):
    given = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
    with pytest.raises(SetupError, match="NAME=VALUE"):
        await tracing(settings.parse(given | {"OTEL_EXPORTER_OTLP_HEADERS": "Bearer abc"})).__aenter__()
    with pytest.raises(SetupError, match=r"^OTEL_EXPORTER_OTLP_ENDPOINT: must be an address"):
        tracing(settings.parse({"OTEL_EXPORTER_OTLP_ENDPOINT": "localhost:1"}))
    monkeypatch.delitem(sys.modules, "bot.server.collector")
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    with pytest.raises(SetupError, match="needs the otel extra"):
        tracing(settings.parse(given))


async def test_without_an_endpoint_and_with_a_local_model_no_exporter_and_no_prices_are_loaded(idle, monkeypatch):
    for name in ("bot.server.collector", "opentelemetry.context", "genai_prices", "genai_prices.data"):
        monkeypatch.setitem(sys.modules, name, None)  # importing it now fails
    world = await idle.start()
    world.model.will(call("ls"), "Listed.")
    assert (await world.alice.starts()).replies == ["Listed."]
    assert not world.model.last.results[0].startswith("Error")
