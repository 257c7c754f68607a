"""Splitting and ping-proofing, over any text and any chunking of it."""

import itertools
import re

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.adapters.slack.text import defuse, settled
from bot.chat.split import size, split, with_fence_closed
from tests.fakes.slack_rules import PING

words = st.lists(st.sampled_from(["word", "長い文章", "😀", "x" * 90, "`a`"]), min_size=1, max_size=25).map(" ".join)
lines = st.lists(words, min_size=1, max_size=12)
fences = st.tuples(st.sampled_from(["```", "~~~", "````"]), st.sampled_from(["", "py"]), lines).map(
    lambda drawn: "\n".join([drawn[0] + drawn[1], *drawn[2], drawn[0]])
)
nested = fences.map(lambda fence: "10. item\n\n" + "\n".join("    " + line for line in fence.split("\n")))
documents = st.lists(st.one_of(words, fences, nested), min_size=1, max_size=8).map("\n\n".join)
pingy = st.lists(st.sampled_from([*"<!@>^| a\n", "channel", "here", "everyone", "subteam", "U1", "<@U1>"])).map("".join)


def content(text):
    """What is code and what is prose, character by character."""
    tokens = MarkdownIt().parse(text)
    return [
        (token.type, char)
        for token in tokens
        if token.type in ("fence", "inline")
        for char in token.content
        if not char.isspace()
    ]


@given(documents, st.integers(200, 900))
def test_parts_fit_keep_their_order_and_keep_code_as_code(text, limit):
    parts = split(text, limit)
    assert all(0 < size(part) <= limit for part in parts)
    assert [item for part in parts for item in content(part)] == content(text)
    assert all(with_fence_closed(part) == part for part in parts)


@given(st.text(st.sampled_from("`~ \n>-|a😀\r"), max_size=900), st.integers(64, 300))
def test_any_text_fits_and_loses_no_word(text, limit):
    parts = split(text, limit)
    assert all(size(part) <= limit for part in parts)
    rest = iter("".join(parts))
    assert all(char in rest for char in re.sub(r"[\s>]", "", text))


@given(documents, st.data())
def test_a_streamed_text_fits_at_every_cut(text, data):
    for cut in data.draw(st.lists(st.integers(0, len(text)), max_size=4)):
        assert all(size(part) <= 300 for part in split(text[:cut], 300))


def test_a_table_gets_its_header_again():
    parts = split("| a | b |\n|---|---|\n" + "| 1 | 2 |\n" * 100, 300)
    assert all(part.startswith("| a | b |\n|---|---|\n| 1") for part in parts)
    assert "".join(parts).count("| 1 | 2 |") == 100


@given(pingy, st.lists(st.integers(1, 6), min_size=1))
def test_no_chunking_lets_a_ping_through_or_takes_text_back(text, chunks):
    sent = ""
    for end in itertools.accumulate(chunks):
        now = defuse(settled(text[:end]))
        assert now.startswith(sent) and not PING.search(now)
        sent = now
    final = defuse(text)
    assert final.startswith(sent) and not PING.search(final) and final.replace("\u200b", "") == text
