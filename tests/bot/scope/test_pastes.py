"""The address at which a login ends, by each way in which it can reach the bot."""

import asyncio
from urllib.parse import quote

import pytest

from bot.intake.screening import NOT_THE_END, THE_REST, VOID
from bot.scope.pastes import ALL_REMOVED, REMOVED, without_logins
from tests.fakes.asking import told
from tests.fakes.connecting import (
    as_slack_sends,
    begins,
    dm,
    leaks,
    links,
    pastes,
    personal_crm,
    told_directly,
)
from tests.fakes.model import call
from tests.fakes.people import Person, Thread
from tests.fakes.serving import until

HOME = "http://127.0.0.1:47823/threadpad-login/0a1b"
ADDRESS = f"{HOME}?code=abc123&state={'s' * 43}"


@pytest.fixture
async def crm(idle):
    async with personal_crm(idle) as server:
        yield server


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"here: {ADDRESS} thanks", f"here: {REMOVED} thanks"),
        (f"<{ADDRESS.replace('&', '&amp;')}|{ADDRESS[7:60]}…>", REMOVED),
        (f"`{ADDRESS}`\nDid that work?", f"{REMOVED}\nDid that work?"),
        (f"{ADDRESS[:55]}\n{ADDRESS[55:]}", ALL_REMOVED),
        (f"{ADDRESS[:30]}\n{ADDRESS[30:]}", ALL_REMOVED),
        ("see https://a.example/authorize?redirect_uri=x%2Fthreadpad-login%2F0a&state=s", f"see {REMOVED}"),
        (f"is it {ADDRESS.partition('?')[2]} ?", f"is it {REMOVED} ?"),
        (f"see https://proxy.example/blocked?url={quote(ADDRESS, safe='')}", f"see {REMOVED}"),
        (f"register {HOME} there", f"register {HOME} there"),
        ("https://a.example/callback?code=1&state=2", "https://a.example/callback?code=1&state=2"),
    ],
)
def test_what_is_left_of_a_text(text, left):
    assert without_logins(text) == left


async def test_where_others_read_or_from_another_person_it_is_void_and_is_kept_nowhere(idle, crm, caplog):
    world, alice, bob = await idle.start(), idle.alice, idle.bob
    gus = Person(world.slack, "Gus", is_restricted=True, channel="C7")
    world.slack.channels["G2"] = {"is_mpim": True}
    thread = await alice.starts()

    async def unheard(text):
        await world.stop()
        alice.writes(text, thread)
        await world.start()
        await world.caught_up()

    def forwarded(text):
        return alice.says("look", thread, attachments=[{"is_share": True, "author_name": "Alice", "text": text}])

    ways = {
        "a thread": lambda text: alice.says(f"is it {text} ?", thread),
        "a channel": alice.says,
        "a mention": alice.mentions,
        "a group DM": lambda text: alice.says(text, channel="G2"),
        "an edit": lambda text: alice.edits(thread, thread.messages[0], text),
        "a command": lambda text: alice.says(f"!search {text}", thread),
        "a search": alice.slash,
        "a forward": forwarded,
        "a snippet": lambda text: alice.says("", thread, files=[("a.txt", text.replace("&amp;", "&").encode())]),
        "an app": lambda text: alice.says(text, thread, subtype="bot_message", bot_id="B9", username="Pager"),
        "another's DM": lambda text: bob.says(text, channel=dm(bob)),
        "a guest's DM": lambda text: gus.says(text, channel=dm(gus)),
        "a gap": unheard,
    }
    addresses = []
    for way, reaches_us in ways.items():
        addresses.append(address := await begins(crm, alice))
        await reaches_us(as_slack_sends(address))
        await world.settled()
        assert "gives you a new link" in await pastes(alice, address), way
    assert crm.authority.accounts == set()
    notes = [message["text"] for message in told_directly(alice) if message["text"].startswith(VOID)]
    assert len(notes) == 8  # a search, a file, an app and another person are told elsewhere, or not at all
    assert notes[:2] == [f"{VOID} {THE_REST}", VOID]
    assert f"is it {REMOVED} ?" in world.model.last.text
    (chat,) = await told(world, alice, "C1", call("read_chat"))
    assert REMOVED in chat
    assert leaks(world, caplog, *addresses, *links(alice)) == set()


async def test_in_their_dm_neither_it_nor_the_link_reaches_the_model(idle, crm, caplog):
    world, alice = await idle.start(), idle.alice
    address = await begins(crm, alice)
    under_the_link = Thread(world.slack, dm(alice), told_directly(alice)[0]["ts"])
    await alice.says(f"{as_slack_sends(address)} and list my leads", under_the_link)
    await until(lambda: f"You are connected to crm.\n\n{THE_REST}" in under_the_link.replies)
    await world.settled()
    assert world.model.requests == []
    await alice.says("what did I say?", under_the_link)
    await world.settled()
    assert f"{REMOVED} and list my leads" in world.model.last.text
    (chat,) = await told(world, alice, dm(alice), call("read_chat"))
    assert chat.count(REMOVED) == 2
    assert leaks(world, caplog, address, *links(alice)) == set()


async def test_it_is_stored_sealed_before_it_is_acknowledged_and_finishes_once_after_a_restart(idle, crm, caplog):
    world, alice = await idle.start(), idle.alice
    address, asked = await begins(crm, alice), len(world.slack.called("users.info"))
    world.slack.faults["users.info"].append(held := asyncio.Event())
    thread = await alice.says(as_slack_sends(address), channel=dm(alice))
    await until(lambda: len(world.slack.called("users.info")) > asked)
    assert leaks(world, caplog, address) == set()
    await world.restart()
    held.set()
    await world.caught_up()
    assert thread.replies == ["You are connected to crm."]


async def test_a_paste_from_while_the_bot_was_down_is_read_back(idle, crm):
    world, alice = await idle.start(), idle.alice
    address = await begins(crm, alice)
    await world.stop()
    thread = alice.writes(as_slack_sends(address), channel=dm(alice))
    await world.start()
    assert await thread.answer() == "You are connected to crm."


async def test_a_list_of_channels_that_shuts_dms_out_still_lets_a_login_finish(idle, crm):
    world, alice = await idle.start(THREADPAD_ALLOWED_CHANNELS="C1"), idle.alice
    await alice.starts("!connect crm")
    await alice.says(as_slack_sends(await crm.browse(links(alice)[0], "alice")), channel=dm(alice))
    await until(lambda: told_directly(alice)[-1]["text"] == "You are connected to crm.")
    assert world.sql("SELECT channel FROM threads") == [("C1",)]


async def test_a_near_miss_in_their_dm_is_explained_and_kept_nowhere(idle, crm, caplog):
    world, alice = await idle.start(), idle.alice
    address = await begins(crm, alice)
    assert await pastes(alice, links(alice)[0]) == NOT_THE_END
    world.slack.refuse["users.info"] = "user_not_visible"
    assert "Paste it again" in await pastes(alice, address)
    del world.slack.refuse["users.info"]
    assert await pastes(alice, address) == "You are connected to crm."
    query = (another := await begins(crm, alice)).partition("?")[2].replace("&", "&amp;")
    assert "not whole" in await (await alice.says(query, channel=dm(alice))).answer()
    assert world.model.requests == []
    assert leaks(world, caplog, address, another, *links(alice)) == set()


async def test_where_no_server_has_a_login_nothing_is_screened_or_said_of_it(world):
    thread = await world.alice.starts(f"why does {ADDRESS} fail?", files=[("a.txt", ADDRESS.encode())])
    assert ADDRESS in world.model.last.text
    assert "was not saved" not in world.model.last.text
    assert "disconnect" not in world.model.last.text
    assert "a.txt" in await world.alice.asks("!files", thread)
