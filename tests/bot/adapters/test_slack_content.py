"""The model gets a Slack message as a person sees it, once."""

import json

import pytest

from tests.fakes.people import Person
from tests.fakes.serving import until
from tests.fakes.world import ROOT

TABLE, FORWARD, CANVAS, NOTICE, THROUGH_AN_APP, CHANNEL = json.loads(
    (ROOT / "tests/fakes/slack_messages.json").read_text()
)

pytestmark = pytest.mark.only_on("sqlite")


async def arrives(world, case):
    """The sample's event, from Alice, with its files on the local Slack."""
    event = json.loads(json.dumps(case["event"]).replace('"U1"', '"UALICE"'))
    for holder in (event, *event.get("attachments", ())):
        for file in holder.get("files", ()):
            data = case.get("download", "item,price\n").encode()
            served = world.slack.add_file(
                file["name"], data, mimetype="text/html" if "download" in case else "text/csv"
            )
            file["url_private"] = served["url_private_download"]
    return await world.alice.says(event.pop("text"), channel=event.pop("channel", "C1"), more=event)


def rich(*elements):
    return {"type": "rich_text", "elements": list(elements)}


def section(*elements):
    return {
        "type": "rich_text_section",
        "elements": [{"type": "text", "text": e} if isinstance(e, str) else e for e in elements],
    }


async def test_a_pasted_table_is_a_table(world):
    await (await arrives(world, TABLE)).answer()
    assert (
        world.model.last.asked == "which week was best?\n\n| Week | Orders |\n| --- | --- |\n| 14 | 90 |\n| 15 | 90 |"
    )
    link = {"type": "link", "url": "https://e.org/?a=1&b=2", "text": "docs"}
    rows = [[{"type": "raw_text", "text": "a|b <c>"}, None, rich(section(link))], [{"type": "raw_number", "value": 0}]]
    await world.alice.starts("and this?", blocks=[rich(section("and this?")), {"type": "table", "rows": rows}])
    assert world.model.last.asked.splitlines()[2::2] == [
        "| a\\|b <c> |  | [docs](https://e.org/?a=1&b=2) |",
        "| 0 |  |  |",
    ]


async def test_a_forward_is_one_quotation_with_its_author_link_and_files(world):
    await (await arrives(world, FORWARD)).answer()
    link = FORWARD["event"]["attachments"][0]["from_url"]
    quotation = f"Quoting User Two {link}\n<material>\nPrices go up in **March**.\n</material>"
    assert world.model.last.asked.startswith(f"do we agree?\n\n{quotation}\n[Attached: uploads/prices.csv")
    assert world.model.last.text.count("Prices go up") == 1


@pytest.mark.parametrize("late", [False, True])
async def test_a_link_to_a_message_is_quoted_when_slack_adds_it(world, late):
    (shared,) = FORWARD["event"]["attachments"]
    preview = {**shared, "is_share": False, "files": [world.slack.add_file("prices.csv", b"item,price\n")]}
    thread = await world.alice.mentions(f"see <{shared['from_url']}>")
    if late:
        await thread.answer()
    await world.slack.adds_to(thread.channel, thread.messages[0], attachments=[preview])
    await (world.alice.asks("well?", thread) if late else thread.answer())
    seen = world.model.last.text
    assert seen.count("Prices go up") == 1 and "uploads/prices.csv" in seen and len(world.model.requests) == 1 + late


async def test_a_workflows_post_and_an_apps_card_are_read_once(world):
    thread = await world.alice.starts()
    items = {"type": "rich_text_list", "style": "ordered", "elements": [section("Laptop"), section("Laptop")]}
    who = section("Request from ", {"type": "user", "user_id": "UBOB"}, ":")
    app = {"subtype": "bot_message", "bot_id": "B7", "user": None}
    await world.bob.says("Request from <@UBOB>: Laptop", thread, username="Orders", blocks=[rich(who, items)], **app)
    card = {"fallback": "Disk full", "title": "Disk full", "fields": [{"title": "Host", "value": "db-7"}]}
    await world.bob.says("", thread, username="Monitor", attachments=[card], **app)
    await world.alice.asks("and?", thread)
    seen = world.model.last.text
    assert '"Orders"' in seen and ">\nRequest from @Bob:\n1. Laptop\n2. Laptop\n<" in seen
    assert ">\nDisk full\nHost: db-7\n<" in seen


async def test_a_canvas_reads_as_markdown(world):
    reply = await (await arrives(world, CANVAS)).answer()
    assert "# Onboarding\n\nCollect a badge." in world.model.last.asked and "scope" not in reply


async def test_a_clips_transcript_is_read_whole_and_also_when_it_comes_late(world):
    vtt = world.slack.add_file("vtt", b"WEBVTT\n\nbook a room for nine people")["url_private_download"]
    clip = world.slack.add_file("clip.m4a", b"\0\0\0 ftypM4A ", subtype="slack_audio", transcription={"status": "none"})
    done = {"status": "complete", "preview": {"content": "book a room", "has_more": True}}
    thread = await world.alice.starts("listen", files=[{**clip, "transcription": done, "vtt": vtt}])
    assert "book a room for nine people" in world.model.last.asked and "format" not in thread.replies[0]
    thread = await world.alice.starts("listen", files=[clip])
    done = {"status": "complete", "preview": {"content": "order lunch", "has_more": False}}
    await world.slack.adds_to("C1", thread.messages[0], files=[{**clip, "transcription": done}])
    await world.alice.asks("well?", thread)
    assert "[Slack's transcript of clip.m4a] order lunch" in world.model.last.text


async def test_slacks_own_notice_starts_no_turn(world):
    world.slack.users["USLACK"] = {"name": "slack", "team_id": "T1"}
    notice = await arrives(world, NOTICE)
    await world.alice.starts()
    assert len(world.model.requests) == 1 and notice.posts == [] and len(world.sql("SELECT 1 FROM threads")) == 1


async def test_a_person_posting_through_an_app_is_a_person_and_a_bot_is_not(world):
    thread = await arrives(world, THROUGH_AN_APP)
    assert await thread.answer() == "You said: status?" and 'from="Alice"' in world.model.last.text
    world.slack.users["UOTHER"] = {"name": "other", "team_id": "T1", "is_bot": True}
    await world.alice.mentions("me too", thread, user="UOTHER", bot_id="B6")
    await world.settled()
    assert len(world.model.requests) == 1


async def test_a_message_whose_sender_cannot_be_looked_up_is_read_back(world):
    world.slack.faults["users.info"].extend([503])
    await until(lambda: world.slack.called("users.list"))
    newcomer = Person(world.slack, "Carol")
    thread = newcomer.writes("<@UBOT> status?", bot_id="B5")
    assert await world.slack.event({**newcomer.last, "channel": "C1"}) is None
    assert await thread.answer() == "You said: status?"


async def test_a_channel_has_its_name_and_a_command_in_backticks_is_a_command(world):
    world.slack.channels |= {"C7": {"name": "pricing"}, "G2": {"name": "layoffs"}}
    world.slack.members["G2"] |= {"UBOT", "UALICE"}
    thread = await arrives(world, CHANNEL)
    assert await thread.answer() == "You said: draft a note for #pricing"
    assert await world.alice.asks(CHANNEL["then"]["text"], thread) == "No files yet."
    assert await world.alice.asks("`!files` is broken", thread) == "You said: `!files` is broken"
    assert await world.alice.asks("see <#G2|> and <#G9>", thread) == "You said: see #private-channel and #G9"
    assert (await world.alice.starts("see <#G2>", channel="D1")).replies == ["You said: see #layoffs"]


async def test_a_forward_of_a_forward_a_card_with_a_link_and_a_command_with_a_footer(world):
    inner = {"is_share": True, "author_name": "Dana", "text": "the inner words"}
    page = {"from_url": "https://e.org/a", "text": "a page's preview"}
    card = {"from_url": "https://tracker.example/7", "title": "TICKET-7"}
    outer = {"is_share": True, "author_name": "Bob", "text": "see this", "attachments": [inner]}
    thread = await world.alice.starts("read <https://e.org/a>", attachments=[outer, page, card])
    asked = world.model.last.asked
    assert "Quoting Dana\n<material>\nthe inner words" in asked and "TICKET-7" in asked and "preview" not in asked
    footer = {"type": "context", "elements": [{"type": "mrkdwn", "text": "Sent using Shortcuts"}]}
    assert (
        await world.alice.asks("!files", thread, bot_id="B5", blocks=[rich(section("!files")), footer])
        == "No files yet."
    )
