"""Our tools suit every provider, and one that is refused all the same costs only itself."""

import json
import re

import pytest

from agent import prompts
from agent.tools.toolbox import Toolbox
from tests.fakes import providers
from tests.fakes.model import Fail, Provider, Request, call, echo
from tests.fakes.slack_rules import nodes

pytestmark = pytest.mark.only_on("sqlite")

UNNAMED = "Request contains an invalid argument."


def test_each_of_our_schemas_suits_every_provider():
    for spec in Toolbox().specs.values():
        schema = spec.schema
        body = {"messages": [{"role": "system", "content": ""}], "tools": [schema]}
        request = Request(body, json.dumps(body))
        assert request.fault({}) is None, spec.name  # OpenAI's rules, which Azure, DeepSeek and Groq share
        assert providers.Gemini().refusal(request) is None, spec.name
        assert re.fullmatch(r"[a-z][a-z_]{2,63}|ls", spec.name)
        assert len(schema["function"]["description"]) <= 1024, spec.name  # Azure's limit
        for node in nodes(schema["function"]["parameters"]):
            if isinstance(node.get("properties"), dict):
                assert set(node.get("required", ())) <= set(node["properties"]), spec.name
                # Kimi, and the templates of Ollama and llama.cpp, want one plain type for each argument.
                assert all(isinstance(part.get("type"), str) for part in node["properties"].values()), spec.name


class Refusing(Provider):
    def __init__(self, words, is_refused):
        self.words, self.is_refused = words, is_refused

    def refusal(self, request):
        if self.is_refused(request.tools):
            return Fail(400, {"message": self.words(request.tools) if callable(self.words) else self.words})


@pytest.mark.parametrize(
    ("words", "refused"),
    [
        ("Invalid schema for function 'watch': no.", {"watch"}),
        (lambda tools: f"tools.{tools.index('watch')}.custom.input_schema: JSON schema is invalid", {"watch"}),
        ("tools[0].function.parameters: a gateway counts in its own way", {"watch"}),
        ("Invalid schema for function 'count': In context=('properties', 'schedule'), no.", {"count"}),
        (UNNAMED, {"watch", "count"}),
    ],
    ids=["named", "numbered", "misnumbered", "two names", "unnamed"],
)
async def test_only_the_refused_tools_are_left_out_and_only_once(idle, server, words, refused):
    server.schemas |= {"other": {"type": "object"}}
    world = await idle.start()
    world.model.provider = Refusing(words, refused.intersection)
    thread = await world.alice.starts()
    assert thread.replies == ["You said: hello"]
    offered = set(world.model.refused[0].tools)
    world.model.refused.clear()
    assert await world.alice.asks("again", thread) == "You said: again"
    assert world.model.refused == []
    assert offered - set(world.model.last.tools) == refused
    assert set(re.search(r"left out: (.*) \(", await world.alice.asks("!status", thread))[1].split(", ")) == refused


async def test_a_server_that_takes_only_so_many_gets_the_first(world):
    world.model.provider = Refusing(UNNAMED, lambda tools: len(tools) > 16)
    assert (await world.alice.starts()).replies == ["You said: hello"]
    assert world.model.last.tools == world.model.refused[0].tools[:16]


async def test_the_instructions_stop_naming_a_tool_that_is_left_out(sandbox, world):
    world.model.provider = Refusing("Invalid schema for function 'run_python'", lambda tools: "run_python" in tools)
    await world.alice.asks("again", await world.alice.starts())
    assert prompts.CALCULATE not in world.model.last.texts("system")[0]


@pytest.mark.parametrize(
    ("words", "is_refused", "said"),
    [
        ("smol does not support tools", bool, "does not accept my tools"),
        (UNNAMED, bool, "does not accept my tools"),
        ("Wir kennen das Modell nicht.", lambda tools: True, "THREADPAD_MODEL"),
    ],
)
async def test_a_server_that_takes_no_tool_or_nothing_is_named_and_costs_nothing(world, words, is_refused, said):
    world.model.provider = Refusing(words, is_refused)
    thread = await world.alice.starts("first")
    assert said in thread.replies[0]
    assert len(world.model.refused) <= 4
    world.model.provider = Provider()
    await world.alice.asks("second", thread)
    assert world.model.last.tools == world.model.refused[0].tools
    assert "first" in world.model.last.text


async def test_doctor_names_the_tool_that_the_provider_does_not(idle):
    idle.model.provider = Refusing(UNNAMED, lambda tools: "watch" in tools)
    idle.model.brain = lambda request: call("ls") if request.asked == prompts.PROBE else echo(request)
    ran = await idle.cli("doctor")
    assert re.search(f"warn  Tool call: .*refuses watch,.*{UNNAMED}", ran.out)
