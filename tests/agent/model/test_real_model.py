"""The main job on a real model server. Opt in with THREADPAD_TEST_MODEL_URL; see docs/testing.md."""

import os
import re

import pytest

URL = os.environ.get("THREADPAD_TEST_MODEL_URL")


@pytest.mark.skipif(not URL, reason="set THREADPAD_TEST_MODEL_URL to a model server on this machine")
@pytest.mark.only_on("sqlite")
@pytest.mark.timeout(3000)
async def test_a_real_model_saves_a_file_and_changes_it_after_a_restart(idle):
    world, idle.expects_pings = idle, True  # a turn may take long

    async def turn(text, thread=None):
        thread = await world.alice.mentions(text, thread)
        before = len(thread.posts)
        await world.settled(1400)
        for _ in thread.posts[before:]:
            await thread.reply()
        ((calls,),) = world.sql("SELECT calls FROM usage ORDER BY turn DESC LIMIT 1")
        print(f"\n> {text}\n{thread.replies[before]}\n({calls} model calls)")
        assert calls <= 4 and not re.search(r"chat_message|\[Alice|<think|<tools", thread.replies[before])
        print(shown := await world.alice.asks("!show shopping.md", thread))
        return thread, shown.lower()

    await world.spawn(OPENAI_BASE_URL=URL, THREADPAD_MODEL_TIMEOUT="900")
    thread, saved = await turn("Save a shopping list with milk, eggs and bread to shopping.md")
    assert all(item in saved for item in ("milk", "eggs", "bread"))
    await world.kill()
    await world.spawn()
    _, changed = await turn("Add butter to the list", thread)
    assert all(item in changed for item in ("milk", "eggs", "bread", "butter"))
