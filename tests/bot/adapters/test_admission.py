"""Which Discord servers are served."""

import pytest

from bot.chat.access import OUTSIDER
from tests.fakes.discord import answers, shown
from tests.fakes.serving import until


@pytest.fixture
def lair(offline):
    """A server of Mallory's, to which she has added the bot."""
    guild = offline.env.create_guild("Lair")
    guild.mallory, guild.hall = guild.add_member(offline.env.create_user("Mallory")), guild.create_text_channel("hall")
    return guild


async def is_served(discord, lair):
    """As a mention and a DM both show."""
    dm, asked = lair.mallory.user.dm_channel, len(discord.world.model.requests)
    before = len(discord.replies(dm))
    said = await lair.mallory.send(lair.hall, f"{discord.bot} hello")
    await until(lambda: discord.replies(dm)[before:] or any(t.id == said.id for t in lair.hall.threads))
    before = len(discord.replies(dm))
    await lair.mallory.send_dm("hello")
    await answers(discord, dm, before + 1)
    return {0: False, 2: True}[len(discord.world.model.requests) - asked]


async def test_a_strangers_server_and_its_people_are_refused_also_once_public_bot_is_off(offline, lair, caplog):
    world = await offline.world.start()
    assert not await is_served(offline, lair)
    assert (await shown(await lair.mallory.slash(lair.hall, "find", words="x"))).content == OUTSIDER
    assert f"server {lair.id} is not served" in caplog.text
    offline.is_public = False
    await world.restart()
    assert not await is_served(offline, lair)
    assert world.sql("SELECT key FROM threads") == []


async def test_a_server_that_is_named_is_served_and_from_then_on_has_threads_here(offline, lair):
    world = await offline.world.start(THREADPAD_ALLOWED_SERVERS=str(lair.id))
    assert await is_served(offline, lair)
    await world.restart(THREADPAD_ALLOWED_SERVERS="")
    assert await is_served(offline, lair)


@pytest.mark.parametrize(("state", "served"), [(1, False), (2, True)], ids=["invited", "accepted"])
async def test_the_applications_team_counts_as_its_owner(offline, lair, state, served):
    offline.team = {offline.alice.user: 2, lair.mallory.user: state}
    await offline.world.start()
    assert await is_served(offline, lair) == served


async def test_a_server_is_served_once_the_owner_has_joined_it(offline, lair, monkeypatch):
    monkeypatch.setattr("bot.adapters.discord.admission.ASK_AGAIN_SECONDS", 0)
    await offline.world.start()
    assert not await is_served(offline, lair)
    lair.add_member(offline.alice.user)
    assert await is_served(offline, lair)


async def test_switching_public_bot_off_before_the_first_start_lets_no_stranger_in(offline, lair):
    offline.is_public = False
    await offline.world.start()
    assert not await is_served(offline, lair)


async def test_a_strangers_server_is_not_read_back(offline, lair):
    world = await offline.world.start()
    await world.stop()
    await lair.mallory.send(lair.hall, f"{offline.bot} hello")
    await world.start()
    await world.caught_up()
    assert str(lair.hall.id) not in str(offline.requests)


async def test_a_server_that_is_down_at_the_start_is_not_judged_until_it_is_back(offline, lair, monkeypatch):
    """Or its people would count as having left, and lose their logins."""
    world, emit, late = await offline.world.start(THREADPAD_ALLOWED_SERVERS=str(lair.id)), offline._emit, []
    assert await is_served(offline, lair)

    def but_the_lair(event, payload, *only):
        if event == "GUILD_CREATE" and payload["id"] == str(lair.id):
            return late.append(payload)
        return emit(event, payload, *only)

    monkeypatch.setattr(offline, "_emit", but_the_lair)
    await world.stop()
    offline.requests.clear()
    await world.start(THREADPAD_ALLOWED_SERVERS="")
    await until(lambda: any(path.startswith(f"/guilds/{lair.id}/members") for _, path, _ in offline.requests))
    await shown(await offline.bob.slash(offline.general, "help"))
    emit("GUILD_CREATE", late[0])
    assert (await shown(await lair.mallory.slash(lair.hall, "help"))).content != OUTSIDER
