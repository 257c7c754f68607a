"""Routines, watches and mentions, on Discord."""

import time
from datetime import UTC, datetime
from functools import partial

import discord as dpy

from tests.fakes.discord import answers, shown, started
from tests.fakes.model import call
from tests.fakes.serving import until


async def test_a_routine_reports_once_is_quiet_and_is_ended(clock, discord):
    world, soon = discord.world, datetime.fromtimestamp(time.time() + 3600, UTC).isoformat()
    world.model.will(call("schedule", when=soon, note="Check", repeat="FREQ=DAILY"), "Set.", "[quiet]", "All green.")
    thread = await started(discord)
    has_run = "SELECT 1 FROM follow_ups WHERE outcome = ? AND due_at > ?"
    for outcome in ("nothing to report", "reported"):
        clock.move(days=1)
        await until(partial(world.sql, has_run, outcome, time.time()))
        await world.settled()
    assert await answers(discord, thread, 2) == ["Set.", "All green."]
    await shown(await discord.bob.slash(thread, "routines"), "for Alice")
    await shown(await discord.bob.click(discord.posts(thread)[-1], label="End 1."), "was cancelled")


async def test_an_alert_gets_a_thread_and_the_right_person_is_mentioned(discord):
    world, general = discord.world, discord.general
    pager, impostor = (discord.guild.create_webhook(general, "Pager") for _ in range(2))
    await pager.send("an old alert")
    world.model.will(call("watch", source="Pager", note="Triage it"), "Watching.")
    await started(discord)
    carol = discord.guild.add_member(discord.env.create_user("Carol"))
    staff = discord.env.bot.get_channel(general.id)
    await staff.set_permissions(staff.guild.get_member(carol.id), overwrite=dpy.PermissionOverwrite(view_channel=False))
    await impostor.send("zanzibar")
    world.model.will(
        call("notify", people=["Carol"], note="x"), call("notify", people=["bob"], note="@everyone look"), "Full."
    )
    thread = await discord.thread_of(await pager.send("disk full"))
    assert await answers(discord, thread, 2) == ["Full.", f"<@{discord.bob.id}> @everyone look"]
    assert "No person in this channel" in world.model.last.texts("tool")[0] and thread.name == "Pager has posted."
    allowed = [body["allowed_mentions"] for _, _, body in discord.requests if "look" in str(body)]
    assert allowed == [{"parse": [], "users": [discord.bob.id]}] and not world.tables_holding("zanzibar")
