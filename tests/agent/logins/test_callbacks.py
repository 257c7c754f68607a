"""The address at which a login ends, as people and their apps paste it."""

import textwrap
from urllib.parse import quote

import pytest

from agent.text.callbacks import callbacks_in

STATE = "Zq3_x-9TfB2mK7wLr0aHn5cVd8sYe1uJp4gXo6iN_tE"
ENDING = f"/threadpad-login/{'5e' * 16}?code=4%2F0Ab_c.9&state={STATE}&iss=https%3A%2F%2Fauth.example"
ADDRESS = f"http://127.0.0.1:47823{ENDING}"
ESCAPED = ADDRESS.replace("&", "&amp;")


@pytest.mark.parametrize(
    "text",
    [
        ADDRESS,
        f"here: <{ESCAPED}> thanks",
        f"<{ESCAPED}|{ESCAPED[7:70]}…>",
        f"<{ESCAPED}|{ESCAPED[7:100]}>",
        f"[{ADDRESS}]({ADDRESS})",
        f"`{ADDRESS}`",
        f"```\n{ADDRESS}\n```",
        f"&lt;{ESCAPED}&gt;",
        f"!connect {ADDRESS[7:]}.",
        f"{ADDRESS}\nthanks",
        f"{ADDRESS}\nis that right?",
        f"{ADDRESS}\n:thumbsup:",
        f"{ADDRESS}\nhttps://example.com/a?b=c",
        f"{ADDRESS}\n@Bob",
        f"https://search.example/?q={quote(ADDRESS, safe='')}&from=bar",
        ADDRESS.replace("_", "\\_"),
        f"<{ESCAPED[:100]}>\n{ESCAPED[100:]}",
        *("\n".join(textwrap.wrap(ADDRESS, width, break_on_hyphens=False)) for width in (30, 45, 72, 80, 120)),
    ],
)
def test_it_is_found(text):
    assert callbacks_in(text) == [ENDING]


@pytest.mark.parametrize(
    "text",
    [
        f"http://127.0.0.1:47823/callback?code=1&state={STATE}",
        "it sends code=1&state=2",
        f"it sends state={STATE}",
        "https://example.com/acme/threadpad-login?tab=readme",
        "does it end in /threadpad-login? code=7 is all I see",
        "https://auth.example/authorize?redirect_uri=http%3A%2F%2F127.0.0.1%2Fthreadpad-login%2F5e&state=1",
    ],
)
def test_no_other_address_is(text):
    assert callbacks_in(text) == []


def test_one_that_is_cut_short_still_holds_a_code():
    assert callbacks_in(ADDRESS.partition("&")[0]) == [ENDING.partition("&")[0]]


def test_each_of_two_is_found():
    assert len(callbacks_in(f"{ADDRESS}\n{ADDRESS.replace('Zq3', 'Ab1')}")) == 2


@pytest.mark.parametrize("after", ["_", "\nDONE", "\n127.0.0.1", "/thanks"])
def test_nothing_joins_a_state_that_is_whole(after):
    """Or it could be neither finished nor made void."""
    assert callbacks_in(ADDRESS.partition("&iss")[0] + after) == [ENDING.partition("&iss")[0]]


@pytest.mark.parametrize("text", ["{}", "here: ?{}", "`{}`"])
def test_its_query_alone_is_found(text):
    query = ADDRESS.partition("?")[2]
    assert callbacks_in(text.format(query)) == [f"/threadpad-login?{query}"]
