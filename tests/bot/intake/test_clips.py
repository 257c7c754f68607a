"""A voice clip gets one answer, which waits for Slack's transcript."""

import asyncio
import re

import pytest

from bot.intake import clips
from tests.fakes.discord import answers, started
from tests.fakes.model import call
from tests.fakes.serving import until

M4A = b"\0\0\0\x1cftypM4A \0\0\0\0M4A isommp42" + bytes(300)


def recorded(world, status="processing"):
    return world.slack.add_file("clip.m4a", M4A, subtype="slack_audio", transcription={"status": status})


def transcribed(world, clip, words, has_more=False, **more):
    """No event says so."""
    more["transcription"] = {"status": "complete", "preview": {"content": words, "has_more": has_more}}
    world.slack.files[clip["id"]] |= more
    return {**clip, **more}


async def waiting(world):
    thread = await world.alice.mentions("", files=[clip := recorded(world)])
    await until(lambda: len(world.slack.called("files.info")) > 1)
    return thread, clip


async def test_a_clip_is_answered_once_when_its_transcript_comes(world, monkeypatch):
    monkeypatch.setattr(clips, "ASK_SECONDS", 80)
    thread, clip = await waiting(world)
    await world.slack.adds_to("C1", thread.messages[0], files=[transcribed(world, clip, "order lunch")])
    await thread.answer()
    await world.settled()
    assert thread.replies == ["You said: [Slack's transcript of clip.m4a] order lunch"]


async def test_a_transcript_is_found_without_its_event_and_a_late_event_adds_nothing(world, monkeypatch):
    monkeypatch.setattr(clips, "ASK_SECONDS", 0.1)
    thread, clip = await waiting(world)
    done = transcribed(world, clip, "order lunch")
    assert "order lunch" in await thread.answer()
    await world.slack.adds_to("C1", thread.messages[0], files=[done])
    await world.settled()
    assert len(world.model.requests) == 1


def bare(file):
    """As Slack sends a file in a channel that is shared with another organisation."""
    return {"id": file["id"], "mode": "file_access", "file_access": "check_file_info"}


async def test_a_clip_that_comes_as_a_bare_id_is_waited_for(world, monkeypatch):
    monkeypatch.setattr(clips, "ASK_SECONDS", 0.1)
    thread = await world.alice.mentions("", files=[bare(clip := recorded(world))])
    await until(lambda: len(world.slack.called("files.info")) > 1 or thread.posts)
    transcribed(world, clip, "order lunch")
    assert await thread.answer() == "You said: [Slack's transcript of clip.m4a] order lunch"


async def test_the_wait_survives_a_restart(world):
    thread, clip = await waiting(world)
    await world.stop()
    transcribed(world, clip, "order lunch")
    await world.start()
    await thread.answer()
    await world.caught_up()
    assert thread.replies == ["You said: [Slack's transcript of clip.m4a] order lunch"]


async def test_another_thread_is_answered_meanwhile_and_a_stop_ends_the_wait(world):
    thread, _ = await waiting(world)
    assert (await world.alice.starts("hello")).replies == ["You said: hello"]
    assert "Stopped" in await world.alice.asks("!stop", thread)


async def test_a_clip_does_not_hold_up_a_turn_that_is_under_way(world):
    world.model.will(call("read_chat"), "Done.")
    world.slack.faults["conversations.history"].append(gate := asyncio.Event())
    thread = await world.bob.mentions("read the channel")
    await until(lambda: not world.slack.faults["conversations.history"])
    await world.alice.mentions("", thread, files=[clip := recorded(world)])
    message = world.alice.last
    gate.set()
    assert await thread.reply() == "Done."
    await world.slack.adds_to("C1", message, files=[transcribed(world, clip, "order lunch")])
    assert "order lunch" in await thread.answer()


async def test_what_its_sender_types_after_a_clip_does_not_overtake_it(world):
    world.model.will(call("read_chat"), "Done.")
    world.slack.faults["conversations.history"].append(gate := asyncio.Event())
    thread = await world.alice.mentions("read the channel")
    await until(lambda: not world.slack.faults["conversations.history"])
    await world.alice.says("", thread, files=[clip := recorded(world)])
    message = world.alice.last
    await world.alice.says("no, cancel that", thread)
    gate.set()
    await thread.reply()
    await world.slack.adds_to("C1", message, files=[transcribed(world, clip, "order lunch")])
    assert await thread.answer() == "You said: no, cancel that"


async def test_two_clips_keep_their_order(world, monkeypatch):
    monkeypatch.setattr(clips, "ASK_SECONDS", 0.1)
    thread = await world.alice.mentions("", files=[first := recorded(world), second := recorded(world)])
    await world.slack.adds_to("C1", thread.messages[0], files=[first, transcribed(world, second, "zqtwo")])
    transcribed(world, first, "zqone")
    assert re.findall(r"zq(\w+)", await thread.answer()) == ["one", "two"]


async def test_a_clip_that_is_deleted_meanwhile_gets_no_answer(world):
    thread, _ = await waiting(world)
    await world.alice.deletes(thread, thread.messages[0])
    await world.settled()
    assert world.model.requests == []


@pytest.mark.parametrize("status", ["failed", "none", "complete"])
async def test_a_clip_without_a_transcript_gets_a_sentence(world, status):
    thread = await world.alice.starts("", files=[recorded(world, status)])
    assert thread.replies[0].endswith("and I cannot listen to audio. Please type what it says.")


async def test_a_transcript_that_is_too_late_gets_a_sentence_and_is_read_whole_at_the_next_turn(world, monkeypatch):
    monkeypatch.setattr(clips, "WAIT_SECONDS", 0.3)
    thread = await world.alice.starts("", files=[clip := recorded(world)])
    assert "has not come" in thread.replies[0]
    vtt = world.slack.add_file("file.vtt", b"WEBVTT\n\n00:00.000 --> 00:04.000\n- order lunch for nine")
    done = transcribed(world, clip, "order lunch", has_more=True, vtt=vtt["url_private_download"])
    await world.slack.adds_to("C1", thread.messages[0], files=[done])
    await world.alice.asks("and now?", thread)
    assert "order lunch for nine" in world.model.last.text
    assert len(thread.replies) == 2


async def test_a_cut_transcript_says_so(world):
    await world.alice.starts("", files=[transcribed(world, recorded(world), "order", has_more=True)])
    assert "Only the start of Slack's transcript of clip.m4a. Slack does not give the rest" in world.model.last.asked


@pytest.mark.parametrize("sent", [dict, bare])
async def test_a_forwarded_clip_never_becomes_the_senders_own_words(world, sent):
    clip = sent(recorded(world))
    transcribed(world, clip, "delete it all")
    await world.alice.starts("what is this?", attachments=[{"is_share": True, "author_name": "Eve", "files": [clip]}])
    assert "delete it all" not in world.model.last.text


async def test_other_audio_is_called_audio(world):
    song = world.slack.add_file("song.m4a", M4A, transcription={"status": "none"})
    assert "is an audio file" in (await world.alice.starts("listen", files=[song])).replies[0]


async def test_discords_voice_message_is_called_audio(discord):
    ogg = b"OggS\0\x02" + bytes(20) + b"\x01\x13OpusHead\x01\x01" + bytes(300)
    thread = await started(discord)
    await discord.alice.send(thread, "", attachments=[("voice-message.ogg", ogg)])
    _, reply = await answers(discord, thread, 2)
    assert "is an audio file" in reply
