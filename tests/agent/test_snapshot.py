"""What the model is told is part of the product, and of every provider's cache. A change to it must be meant.

After one, run this file with UPDATE_SNAPSHOT=1, and read the diff.
"""

import json
import os
from pathlib import Path

import pytest

from agent import prompts
from tests.fakes.model import call

SNAPSHOT = Path(__file__).with_name("snapshot.txt")


@pytest.mark.only_on("sqlite")
async def test_the_prompts_and_the_tools_schemas_are_as_they_were(sandbox, world):
    world.model.will(call("task", description="look"), "Found.", "Done.")
    await world.alice.starts()
    agent, subagent, _ = world.model.requests
    (system,) = agent.texts("system")
    assert system.startswith(prompts.SYSTEM) and subagent.texts("system") == [prompts.SUBAGENT + prompts.CALCULATE]
    sections = {name: text for name, text in sorted(vars(prompts).items()) if name.isupper() and isinstance(text, str)}
    sections |= {"after SYSTEM": system.removeprefix(prompts.SYSTEM), "a subagent's tools": " ".join(subagent.tools)}
    sections |= {
        f"tool {name}": json.dumps(schema, indent=1)
        for name, schema in zip(agent.tools, agent.body["tools"], strict=True)
    }
    text = "".join(f"==== {name}\n{words}\n" for name, words in sections.items())
    if os.environ.get("UPDATE_SNAPSHOT"):
        SNAPSHOT.write_text(text)
    assert text == SNAPSHOT.read_text()
