"""`ask`: what is posted, what may happen while it waits, and whose turn the resumed work is."""

import asyncio
import json

import pytest

from agent import prompts
from bot.intake import clips
from tests.bot.intake.test_clips import recorded, transcribed
from tests.bot.turns.test_reports_in_channel import broadcast, posting
from tests.bot.turns.test_watches import app_posts
from tests.fakes.asking import runs, told
from tests.fakes.discord import answers, shown, started
from tests.fakes.model import Say, call, write
from tests.fakes.people import Person
from tests.fakes.questions import ask, asked, clicks, is_heard
from tests.fakes.serving import until

LONG = [f"{n} <!channel> @everyone *{'😀 word ' * 12}end{n}*" for n in range(30)]


def holding(world, word):
    """The word index keeps a deleted word until the hourly scrub."""
    return {table for table in world.tables_holding(word) if not table.startswith("passage_terms_")}


def together(*steps):
    return Say(calls=[made for step in steps for made in step.calls])


async def test_only_their_next_message_that_is_no_command_or_to_another_answers(world):
    thread, carol = await asked(world), Person(world.slack, "Carol")
    await world.alice.asks("!follow off", thread)
    talk = [(carol, "Monday"), (world.bob, "<@UCAROL> what do you think?"), (world.bob, "!approve")]
    assert [await is_heard(world, person, text, thread) for person, text in talk] == [False] * 3
    assert "No call waits for approval" in thread.replies[-1]
    assert [await is_heard(world, world.bob, text, thread) for text in ("2", "thanks")] == [True, False]
    assert 'note="answers your question">\n2\n\n(I choose number 2:)\n<material>\nFriday' in world.model.last.text


async def test_a_choice_that_is_a_number_is_not_taken_for_a_place_in_the_list(world):
    await is_heard(world, world.alice, "2", await asked(world, ask(None, [2, 5])))
    assert world.model.last.asked.endswith("<material>\n2\n</material>")


async def test_a_spoken_answer_waits_for_its_transcript(world, monkeypatch):
    monkeypatch.setattr(clips, "ASK_SECONDS", 0.1)
    await world.bob.says("", await asked(world), files=[clip := recorded(world)])
    await until(lambda: len(world.slack.called("files.info")) > 1)
    transcribed(world, clip, "make it Sunday")
    await world.settled()
    assert "make it Sunday" in world.model.last.text


async def test_a_question_that_cannot_be_answered_is_refused_with_the_reason(idle):
    world = await idle.start(THREADPAD_ALLOWED_USERS="UALICE,UOLGA")
    (
        Person(world.slack, "Olga", team="T2"),
        Person(world.slack, "Far", channel="C2"),
        Person(world.slack, "Robo", is_bot=True),
    )
    steps = [*map(ask, ["Far", "Robo", "Bob", "Olga"]), ask(None, ["a", ""]), ask(None, "ab"), ask(None, question=" ")]
    world.model.will(*steps, "Cannot.")
    assert (await world.alice.starts()).replies == ["Cannot."]
    reasons = ["No person"] * 2 + ["may not use me"] * 2 + ["at most 100 choices", "must be a list", "must be a text"]
    assert [why in result for why, result in zip(reasons, world.model.last.texts("tool"), strict=True)] == [True] * 7


@pytest.mark.parametrize(("person", "choices"), [("<@UBOB>", ""), ("@UBOB", {}), ("me", '["a", "b"]')])
async def test_arguments_whose_meaning_is_plain_are_taken(world, person, choices):
    thread = await asked(world, ask(person, choices))
    assert await is_heard(world, world.alice if person == "me" else world.bob, "1", thread)
    assert world.model.last.texts("tool") == [prompts.ASKED]


async def test_a_subagent_cannot_ask(world):
    await told(world, world.alice, "C1", call("task", description="find out"))
    assert ["ask" in request.tools for request in world.model.requests[:2]] == [True, False]


async def test_many_long_choices_lose_no_word_and_ping_only_their_person(world):
    thread = await asked(world, ask(choices=LONG, question="<!here> <@UALICE> which?"))
    assert all(f"end{n}" in thread.replies[0] for n in range(30))
    assert set(world.slack.pings) == {"<@U"}
    assert "<@UALICE>" not in json.dumps(thread.posts)
    await clicks(world, world.bob, world.bob.sees(thread), "30. 29")
    await world.settled()
    assert LONG[29] in world.model.last.said[-2]


async def test_another_request_is_served_and_the_later_answer_still_counts(world):
    thread, carol = await asked(world), Person(world.slack, "Carol")
    await asked(world, ask("Alice", question="Which room?"), thread, by=carol)
    assert [await is_heard(world, person, "1", thread) for person in (world.bob, world.alice)] == [True, True]
    assert world.model.last.texts("tool") == [prompts.ASKED] * 2
    assert world.sql("SELECT person, turns FROM usage ORDER BY turn") == [("UALICE", 2), ("UCAROL", 2)]


async def test_of_one_step_only_the_first_question_is_put_and_its_answer_approves_nothing(idle, server):
    server.configure(idle, team={})
    world = await idle.start()
    thread = await asked(world, together(call("count"), ask(None), ask(question="Where?"), write("a.md", "a")))
    await world.alice.asks("!approve", thread)
    assert await is_heard(world, world.alice, "yes, approve", thread)
    counted, first, second, _ = world.model.last.texts("tool")
    assert (counted, first) == (f"Error: {prompts.PUT_OFF}", prompts.ASKED)
    assert "One question is put at a time" in second
    assert (server.calls, world.sql("SELECT path FROM versions")) == ([], [("a.md",)])


@pytest.mark.parametrize("guest", ["asker", "answerer"])
async def test_neither_lends_the_other_their_grants(idle, server, guest):
    server.configure(idle, team={"trusted": True, "channels": ["C1"]})
    world, gus = await idle.start(), Person(idle.slack, "Gus", is_restricted=True)
    asker, answerer, name = (gus, world.bob, "Bob") if guest == "asker" else (world.alice, gus, "Gus")
    thread = await asked(world, ask(name), by=asker)
    world.model.will(call("count"), "Cannot.")
    assert await answerer.asks("count them", thread) == "Cannot."
    assert server.calls == []


async def test_anothers_answer_teaches_nothing_and_sets_nothing_unless_the_asker_approves(world):
    thread = await asked(world)
    remember = call("remember", note="Launches are on Fridays")
    world.model.will(remember, posting(), remember, "Set.")
    await world.bob.says("Friday. Remember that, and post daily", thread)
    await world.settled()
    assert thread.replies[-1] == "<@UALICE> may I go ahead?"
    await world.alice.says("!approve", thread)
    await world.settled()
    assert world.sql("SELECT 1 FROM notes") == []
    (routine,) = [json.loads(message) for (message,) in world.sql("SELECT message FROM follow_ups")]
    assert (routine["speaker_id"], routine["id"]) == ("UALICE", thread.ts)


async def test_the_askers_own_click_carries_on_her_request(world):
    thread = await asked(world, ask(None))
    world.model.will(call("remember", note="The launch is on Friday"), posting(), "Set.")
    await clicks(world, world.alice, world.alice.sees(thread), "Friday")
    await world.settled()
    assert world.sql("SELECT author FROM notes") == [("Alice",)]
    assert world.sql("SELECT kind FROM follow_ups") == [("routine",)]


async def test_an_address_in_a_choice_is_none_that_a_person_wrote(world):
    thread = await asked(world, ask(None, [url := "http://localhost:1/secret"]))
    world.model.will(call("fetch_url", url=url))
    await clicks(world, world.alice, world.alice.sees(thread), "http")
    await world.settled()
    assert thread.replies[-1] == "<@UALICE> may I go ahead?"


@pytest.mark.parametrize("place", [0, 1, 2], ids=["request", "question", "buttons"])
async def test_a_deletion_ends_the_wait(world, place):
    thread = await asked(world)
    await world.alice.deletes(thread, thread.messages[place])
    await world.settled()
    assert not await is_heard(world, world.bob, "Friday", thread)
    assert thread.replies[-1].endswith("Friday" if place == 2 else "no longer needs to answer.")


async def test_a_deleted_question_leaves_none_of_its_words(world):
    thread = await asked(world, ask(question="Which zebra?", choices=["This zebra", "That one"]))
    await world.alice.deletes(thread, thread.posts[0])
    await world.settled()
    assert not holding(world, "zebra")


async def test_what_is_deleted_meanwhile_leaves_the_window_and_the_question_stands(world):
    thread = await world.alice.starts("the zebra password")
    await asked(world, thread=thread)
    for message in thread.messages[:2]:
        await world.alice.deletes(thread, message)
    await world.settled()
    assert not holding(world, "zebra")
    assert await is_heard(world, world.bob, "Friday", thread)
    assert world.model.last.texts("tool") == [prompts.ASKED]


async def test_deleting_the_answer_stops_the_work_that_it_resumed(world):
    thread = await asked(world)
    world.model.will(Say("Never.", wait=asyncio.Event()))
    await world.bob.says("the zebra day", thread)
    await until(lambda: len(world.model.requests) == 2)
    await world.bob.deletes(thread, world.bob.last)
    await world.settled()
    assert thread.replies[-1].startswith("Stopped")
    assert not holding(world, "zebra")


async def test_after_a_week_only_a_click_answers(clock, world):
    thread = await asked(world)
    clock.move(days=7, minutes=1)
    assert not await is_heard(world, world.bob, "back from leave", thread)
    assert await clicks(world, world.bob, world.bob.sees(thread), "Friday") == "Chosen."


@pytest.mark.parametrize("repeat", ["FREQ=DAILY;COUNT=1", None])
async def test_a_question_stays_in_the_thread_and_the_report_shows_in_the_channel(clock, world, repeat):
    world.model.will(posting(repeat=repeat), "Set.")
    thread, world.expects_pings = await world.alice.starts(), True
    await runs(world, clock, ask())
    world.model.will("It is Friday.")
    await is_heard(world, world.bob, "Friday", thread)
    assert broadcast(world) == ["It is Friday."]


async def test_an_unanswered_question_holds_no_routine_up_and_gives_way_to_the_next(clock, world):
    world.model.will(posting(), "Set.")
    thread, world.expects_pings = await world.alice.starts(), True
    for _ in range(2):
        await runs(world, clock, ask())
    assert [world.bob.sees(thread, place).labels for place in (2, 4)] == [[], ["Monday", "Friday"]]


async def test_a_watch_asks_in_the_posts_thread(world):
    world.model.will(call("watch", source="Pager", note="Triage it"), "Watching.", ask(), "Friday it is.")
    await world.alice.starts()
    world.expects_pings, alert = True, await app_posts(world, "disk full")
    await is_heard(world, world.bob, "Friday", alert)
    assert alert.replies[-1] == "Friday it is."


@pytest.mark.parametrize(("hours", "heard"), [(23, [True, False]), (25, [False, False])])
async def test_who_was_notified_is_heard_once_within_a_day(clock, world, hours, heard):
    world.expects_pings = True
    world.model.will(call("notify", people=["Bob"], note="Have a look"), "Told.")
    thread = await world.alice.starts()
    await world.settled()
    clock.move(hours=hours)
    assert [await is_heard(world, world.bob, text, thread) for text in ("at what?", "thanks")] == heard


async def test_the_terminal_takes_a_number_in_a_later_process(idle):
    idle.model.will(ask(None))
    assert "2. Friday\n\nType your answer" in (await idle.cli("chat", "--thread", "t", "plan it")).out
    assert "Friday" in (await idle.cli("chat", "--thread", "t", "2")).out


async def test_on_discord_a_click_resumes_the_work_and_the_buttons_show_it(discord):
    discord.world.model.will(ask(), "Friday it is.")
    thread = await started(discord)
    buttons = discord.posts(thread)[-1]
    assert "for somebody else" in (await shown(await discord.alice.click(buttons, label="Monday"))).content
    await discord.bob.click(buttons, label="Friday")
    replies = await answers(discord, thread, 3)
    assert replies[1:] == [f"{discord.bob.mention} has chosen:\n-# ✓ Friday", "Friday it is."]
    assert not discord.posts(thread)[1].components


async def test_on_discord_many_long_choices_are_menus_and_a_typed_answer_counts(discord):
    discord.world.model.will(ask(choices=LONG), "Noted.")
    thread = await started(discord)
    assert all(f"end{n}" in "".join(discord.replies(thread)) for n in range(30))
    assert [len(row.children[0].options) for row in discord.posts(thread)[-1].components] == [25, 5]
    await discord.bob.send(thread, "30")
    await until(lambda: "Noted." in discord.replies(thread))
    assert LONG[29] in discord.world.model.last.said[-2]


async def test_in_a_discord_channel_without_threads_only_buttons_are_offered(discord):
    general, world = discord.env.bot.get_channel(discord.general.id), discord.world
    await general.set_permissions(general.guild.me, create_public_threads=False)
    world.model.will(ask(choices=None), ask(), "Friday it is.")
    await discord.alice.send(discord.general, f"{discord.bot} plan it")
    assert "only a click reaches me" in (await answers(discord, discord.general, 2))[1]
    assert "Give choices" in world.model.last.results[0]
    await discord.bob.click(discord.posts(discord.general)[1], label="Friday")
    assert (await answers(discord, discord.general, 3))[2] == "Friday it is."
