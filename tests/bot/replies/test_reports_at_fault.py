"""A report for the channel, when its delivery meets a fault of ours or its thread is deleted."""

import pytest

from bot.adapters.slack.reply import SlackReply
from tests.bot.turns.test_reports_in_channel import broadcast, copied, posting
from tests.fakes.asking import runs
from tests.fakes.discord import started
from tests.fakes.model import write
from tests.fakes.serving import until


@pytest.mark.parametrize(
    ("at_fault", "shown", "ending"),
    [("footer", ["Two are open."], "Two are open."), ("in_channel", [], "a fault on my side.")],
)
async def test_a_plainer_report_shows_in_the_channel_or_says_why_not(
    clock, world, monkeypatch, faults, at_fault, shown, ending
):
    world.model.will(posting(), "Set.")
    thread, put = await world.alice.starts(), SlackReply._put

    async def faulty(self, draft, **more):
        return await put(self, None if getattr(draft, at_fault) else draft, **more)

    monkeypatch.setattr(SlackReply, "_put", faulty)
    await runs(world, clock, write("a.md", "a"), "Two are open.")
    assert faults()
    assert broadcast(world) == shown
    assert thread.replies[-1].endswith(ending)


async def test_on_discord_the_copies_go_with_their_thread(clock, discord):
    discord.world.model.will(posting(), "Set.")
    thread = await started(discord)
    await runs(discord.world, clock, "Two are open.")
    assert copied(discord) == ["Two are open."]
    await discord.env.bot.get_channel(thread.id).delete()
    await until(lambda: not copied(discord))
