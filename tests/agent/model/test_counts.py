"""The tokens that a server reports."""

from langchain_core.messages import AIMessageChunk

from agent.model.calls import Tokens
from agent.model.stream import Heard


def test_thinking_that_only_the_total_holds_is_counted_as_output():
    heard = Heard()
    heard.hear(AIMessageChunk("", usage_metadata={"input_tokens": 20, "output_tokens": 198, "total_tokens": 623}))
    assert heard.usage == Tokens(20, received=603)
