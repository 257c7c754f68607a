"""What we know of a window's message has one home, and is stored as every release has stored it."""

import re
from dataclasses import fields

from langchain_core.messages import HumanMessage, ToolMessage

from agent.context.budget import message_tokens
from agent.context.steps import entry_id, entry_number
from agent.db.serializer import Serializer
from agent.model.stamp import Changes, Stamp, revised, stamp_of
from tests.test_structure import SOURCES

STORED = {
    "turn": 7,
    "images": [3, [4, 1]],
    "shrunk": True,
    "request": False,
    "starter": True,
    "reasoning": {"model": "m", "message": {"reasoning_content": "hm"}, "calls": {}},
    "unasked": True,
    "path": "plan.md",
    "recorded": True,
    "borrowed": True,
    "drew_on_channel": True,
    "warned": True,
    "gone": True,
}


def files_with(pattern):
    return {path for path, text in SOURCES.items() if path.startswith("agent/") and re.search(pattern, text)}


def test_one_module_keeps_our_data_in_a_message():
    reads_the_providers, migrates = "agent/model/stream.py", "agent/db/old_windows.py"
    assert files_with("response_metadata") == {"agent/model/stamp.py", reads_the_providers, migrates}


def test_one_module_knows_how_an_id_holds_an_entrys_number():
    assert files_with(r'"entry:') == {"agent/context/steps.py"}
    assert files_with(r"\.id\)?\.r?(partition|split)\(") == set()


def test_only_a_message_from_the_record_has_a_number():
    ids = (entry_id(12), "aside:12", "task", None)
    assert [entry_number(HumanMessage("", id=own_id)) for own_id in ids] == [12, None, None, None]


def test_every_field_can_be_changed():
    assert list(Changes.__annotations__) == [field.name for field in fields(Stamp)]


def test_the_stored_keys_read_as_the_fields():
    assert stamp_of(HumanMessage("", response_metadata=STORED)) == Stamp(**STORED)
    assert stamp_of(HumanMessage("")) == Stamp()


def test_a_stamp_is_stored_under_those_keys_in_built_in_types():
    serializer = Serializer()
    saved = serializer.dumps_typed(revised(HumanMessage(""), **STORED))
    assert serializer.loads_typed(saved).response_metadata == STORED


def test_a_default_is_not_stored():
    result = ToolMessage("", tool_call_id="1", response_metadata={"borrowed": True, "images": [3]})
    assert revised(result, borrowed=False, images=[], path=None).response_metadata == {}


def test_a_revision_keeps_the_rest_and_is_measured_anew():
    long = HumanMessage("word " * 100, response_metadata={"turn": 7, "of_a_later_release": 1})
    size = message_tokens(long)
    short = revised(long, "", shrunk=True)
    assert short.response_metadata == {"turn": 7, "of_a_later_release": 1, "shrunk": True}
    assert message_tokens(short) < size
    assert stamp_of(long) == Stamp(turn=7)
