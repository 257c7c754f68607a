"""`/files WORDS`, `find` and the Home tab."""

import time

from tests.fakes.discord import shown
from tests.fakes.model import write
from tests.fakes.serving import until


async def test_words_find_threads_and_files_for_the_asker_alone(world):
    world.slack.channels["G2"] = {"name": "board"}
    world.model.will(write("budget.md", "the offsite costs 9,000"), "Saved.")
    thread = await world.alice.starts("plan the offsite", channel="G2")
    today = time.strftime("%Y-%m-%d", time.gmtime())
    found = await world.alice.slash("offsite")
    assert f"plan the offsite · #board · {today}" in found.text and thread.link in found.text
    assert "costs 9,000" in (await found.click("Open")).text
    assert f"plan the offsite · {today}" in (await found.click("Files")).labels
    assert "Nothing that you can see" in (await world.bob.slash("offsite")).text
    reply = await (await world.alice.mentions("!find offsite")).answer()
    assert reply == "I have shown the results to you alone." and "budget.md" in str(world.slack.ephemerals[-1])


async def test_a_thread_is_shown_once_however_much_of_it_matches(world):
    world.model.will(write("a.md", "die Rechnung"), write("b.md", "noch eine Rechnung"), "Saved.")
    await world.alice.starts("Rechnungen ablegen")
    found = await world.alice.slash("Rechnung")
    assert found.text.count("#general") == 1


async def test_a_thread_with_many_hits_hides_no_other(world):
    await world.alice.starts("zwei Rechnungen")
    world.model.will(write("a.md", "Die Rechnung ist noch offen und wird bald bezahlt.\n" * 4000), "Saved.")
    thread = await world.alice.starts("ablegen")
    await (await world.alice.mentions("!search offen", thread)).answer()
    assert "zwei Rechnungen" in (await world.alice.slash("Rechnung")).text


async def test_home_welcomes_someone_new_and_then_lists_their_work(world):
    assert "Mention me in a channel" in (await world.alice.opens_home()).text
    world.model.will(write("plan.md", "the plan"), "Saved.")
    thread = await world.alice.starts("draft a plan")
    await world.bob.starts("somebody else's")
    home = await world.alice.opens_home()
    assert "draft a plan\n#general" in home.text and thread.link in home.text and "somebody" not in home.text
    opened = await home.click("Open")
    assert opened.payload["type"] == "modal" and "the plan" in opened.text
    await world.restart(THREADPAD_ALLOWED_USERS="UBOB")
    assert "plan" not in (await world.alice.opens_home()).text


async def test_a_public_channels_files_can_be_seen_from_outside_and_not_changed(world):
    world.model.will(write("a.md", "one"), write("a.md", "two"), "Saved.")
    thread = await world.alice.starts(channel="C2")
    history = await (await (await world.bob.slash(thread.link)).click("Open")).click("History")
    assert "Join that channel" in (await history.click("Restore")).text
    assert world.sql("SELECT MAX(number) FROM versions") == [(2,)]


async def test_discord_names_the_file_that_a_result_opens(discord):
    discord.world.model.will(write("mai.md", "die Rechnung"), "Saved.")
    await discord.alice.send(discord.general, f"{discord.bot} {'Bitte lege das ab. ' * 4}")
    await until(lambda: discord.general.threads and discord.replies(discord.general.threads[0]))
    found = await shown(await discord.alice.slash(discord.general, "find", words="Rechnungen"), "best matches")
    assert found.content.splitlines()[1].startswith("- mai.md")  # among eight results, the end of a row is cut off
