"""The model fails, and the thread does not."""

import asyncio

import httpx2
import openai
import pytest

from agent.config import ModelConfig
from agent.errors import Blame
from agent.model import failures
from agent.model.openai_server import fault_of
from tests.fakes import documents
from tests.fakes.model import Fail, Say, call, read
from tests.fakes.serving import until

WORDS = "one two three four five six seven eight"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("agent.model.client.FIRST_PAUSE", 0.02)


@pytest.mark.parametrize(
    "trouble",
    [
        Fail(429, headers={"Retry-After": "0"}),
        Fail(503),
        Say(WORDS, cut="abort", chunk=4),
        Say(WORDS, cut="end", chunk=4),
        Say(""),
    ],
    ids=["429", "503", "dropped", "cut", "empty"],
)
async def test_passing_trouble_is_retried_without_doubled_text(either_api, trouble):
    either_api.model.will(trouble, WORDS)
    assert (await either_api.alice.starts()).replies == [WORDS]
    assert len(either_api.model.requests) == 2


async def test_an_outage_does_not_use_up_the_tries_for_a_bad_answer(world):
    world.model.will(Fail(500), Fail(503), Fail(429), Say(""), WORDS)
    assert (await world.alice.starts()).replies == [WORDS]


async def test_a_silent_model_times_out_and_is_asked_again(idle):
    world = await idle.start(THREADPAD_MODEL_TIMEOUT="1")
    world.model.will(Say(WORDS, wait=asyncio.Event(), midway=True, chunk=4), "Second try.")
    assert (await world.alice.starts()).replies == ["Second try."]


async def test_text_that_was_shown_is_taken_back_when_the_stream_breaks(world):
    breaking = asyncio.Event()
    world.model.will(Say("A false start. " * 2000, wait=breaking, midway=True, cut="abort"), "The real answer.")
    thread = await world.alice.mentions("go")
    await until(lambda: len(thread.posts) == 2)
    breaking.set()
    await world.settled()
    assert thread.replies == ["The real answer."]


@pytest.mark.parametrize("arguments", ['{"file_path": "a", "content": "half of th', "not json", '{"file_path": 3}'])
async def test_malformed_arguments_change_nothing_and_are_reported(either_api, arguments):
    either_api.model.will(Say(calls=[("write_file", arguments)]), read("a"), "Repaired.")
    assert (await either_api.alice.starts()).replies == ["Repaired."]
    refused, missing = either_api.model.last.texts("tool")
    assert "Error" in refused and "not found" in missing


async def test_arguments_that_are_no_object_do_not_end_the_turn(either_api):
    either_api.model.will(Say(calls=[("write_file", "[1]")]), "Repaired.")
    assert (await either_api.alice.starts()).replies == ["Repaired."]


async def test_a_malformed_call_does_not_hold_up_its_neighbours(either_api):
    good = ("write_file", {"file_path": "b", "content": "x"})
    either_api.model.will(Say(calls=[("write_file", '{"file_path": "a'), good]), "Done.")
    await either_api.alice.starts()
    assert [text[:5] for text in either_api.model.last.texts("tool")] == ["Error", "Saved"]


async def test_an_unknown_tool_is_reported_to_the_model(either_api):
    either_api.model.will(call("teleport"), "Sorry.")
    assert (await either_api.alice.starts()).replies == ["Sorry."]
    assert "not a valid tool" in either_api.model.last.results[0]


@pytest.mark.parametrize(
    ("failures", "words"),
    [
        ([Fail(401, {"message": "Incorrect API key sk-12345678"})], "OPENAI_API_KEY"),
        ([Fail(429, {"message": "No quota", "code": "insufficient_quota"})], "out of quota"),
        ([Fail(404)], "THREADPAD_MODEL"),
        ([Say("")] * 4, "empty answer"),
    ],
)
async def test_lasting_trouble_gets_one_sentence_and_the_next_message_works(world, failures, words):
    world.model.will(*failures)
    thread = await world.alice.starts("first")
    (sentence,) = thread.replies
    assert words in sentence and sentence.count(". ") == 0 and "sk-" not in sentence
    assert await world.alice.asks("second", thread) == "You said: second"
    assert "first" in world.model.last.text


async def test_a_message_that_the_provider_rejects_does_not_break_the_thread(world):
    world.model.brain = lambda request: Fail(400) if "forbidden" in request.text else Say("Fine.")
    thread = await world.alice.starts()
    assert "rejected" in await world.alice.asks("forbidden words", thread)
    assert await world.alice.asks("other words", thread) == "Fine."


async def test_reasoning_that_a_new_key_cannot_open_is_dropped(idle):
    world = await idle.start(THREADPAD_MODEL_API="responses")
    thread = await world.alice.starts()
    world.model.will(Fail(400, {"message": "bad", "code": "invalid_encrypted_content"}))
    assert await world.alice.asks("again", thread) == "You said: again"
    assert "sealed" not in world.model.last.raw


async def test_a_rejected_request_spares_what_others_said_unless_that_is_the_cause(world):
    world.model.will(Fail(400))
    thread = world.bob.writes("we launch in May")
    await (await world.alice.mentions("first", thread)).answer()
    await world.alice.asks("second", thread)
    assert "launch in May" in world.model.last.text and "first" not in "".join(world.model.last.texts("user"))

    world.model.brain = lambda request: Fail(400) if "forbidden" in request.text else Say("Fine.")
    await world.bob.says("forbidden words", thread)
    first, second, third = [await (await world.alice.mentions("again", thread)).answer() for _ in range(3)]
    assert (
        "rejected" in first and second.startswith("Fine.\n\nThe model refused something earlier") and third == "Fine."
    )
    assert "launch in May" in world.model.last.text


async def test_an_answer_that_hit_the_length_limit_says_so(either_api):
    either_api.model.will(Say("1. first, 2. sec", too_long=True))
    assert "length limit" in (await either_api.alice.starts()).replies[0]


FLAGGED = {
    "code": "invalid_prompt",
    "message": "Invalid prompt: your prompt was flagged as violating our usage policy.",
}
MODERATED = {"code": 403, "message": "This model requires moderation.", "metadata": {"reasons": ["violence"]}}


@pytest.mark.parametrize(
    ("api", "refusal"),
    [
        ("responses", Say(error=FLAGGED)),
        ("responses", Say(error=FLAGGED, error_event="error")),
        ("responses", Say(error=FLAGGED, error_event="nested")),
        ("chat", Fail(403, MODERATED)),
        ("chat", Say(error=MODERATED)),
        ("chat", Fail(400, {"code": "content_filter", "message": "The response was filtered."})),
    ],
)
async def test_a_flagged_request_is_named_and_sent_only_once(idle, api, refusal):
    world = await idle.start(THREADPAD_MODEL_API=api)
    world.model.brain = lambda request: refusal if "forbidden" in request.text else Say("Fine.")
    thread = await world.alice.starts("an earlier matter")
    assert "content policy" in await world.alice.asks("forbidden words", thread)
    assert await world.alice.asks("other words", thread) == "Fine." and "earlier matter" in world.model.last.text
    assert len(world.model.requests) == 3


@pytest.mark.parametrize("later_turns", [0, 2])
async def test_something_old_that_is_now_flagged_does_not_end_the_thread(world, later_turns):
    thread = await world.alice.starts("the door code")
    await world.alice.asks("forbidden words", thread)
    for _ in range(later_turns):
        await world.alice.asks("small talk", thread)
    world.model.brain = lambda request: Fail(403, MODERATED) if "forbidden" in request.text else Say("Fine.")
    assert "content policy" in await world.alice.asks("first", thread)
    assert (await world.alice.asks("second", thread)).startswith("Fine.\n\nThe model refused something earlier")
    assert await world.alice.asks("third", thread) == "Fine."
    assert ("door code" in world.model.last.text) == (later_turns == 0)
    assert "door code" in await world.alice.asks("!search door", thread)


async def test_two_flagged_requests_in_a_row_cost_the_thread_nothing_else(world):
    world.model.brain = lambda request: Fail(403, MODERATED) if "forbidden" in request.text else Say("Fine.")
    thread = await world.alice.starts("the door code")
    for _ in range(2):
        assert "content policy" in await world.alice.asks("forbidden words", thread)
    assert await world.alice.asks("other words", thread) == "Fine." and "door code" in world.model.last.text


async def test_a_403_in_unknown_words_does_not_end_the_thread(world):
    world.model.brain = lambda request: Fail(403, {"message": "Nein"}) if "forbidden" in request.text else Say("Fine.")
    thread = await world.alice.starts("the door code")
    assert "denies me access" in await world.alice.asks("forbidden words", thread)
    assert (await world.alice.asks("other words", thread)).startswith("Fine.") and "door code" in world.model.last.text


async def test_the_model_is_told_which_tools_ran_in_a_turn_that_was_set_aside(world):
    world.model.will(call("ls"), Fail(403, MODERATED))
    await world.alice.asks("did it work?", await world.alice.starts("forbidden words"))
    assert "had been run, so check before you repeat one: ls." in world.model.last.text


async def test_a_404_for_an_image_is_not_a_missing_model(world):
    no_images = Fail(404, {"code": 404, "message": "No endpoints found that support image input"})
    world.model.brain = lambda request: no_images if request.images else Say("Fine.")
    thread = await world.alice.starts("look", files=[("a.jpg", documents.picture(form="JPEG"))])
    assert thread.replies == ["Fine."] and "does not take images" in world.model.last.asked
    assert await world.alice.asks("next", thread) == "Fine." and len(world.model.requests) == 3


async def test_a_call_that_was_written_wrongly_never_costs_the_request(world):
    wrong = {
        "code": "tool_use_failed",
        "message": "Failed to call a function.",
        "failed_generation": "prompt is too long",
    }
    world.model.will(Fail(400, wrong), Say(error=wrong), "Done.", *[Fail(400, wrong)] * 4)
    thread = await world.alice.starts("first")
    assert thread.replies == ["Done."] and "tool calls wrongly" in await world.alice.asks("second", thread)
    await world.alice.asks("third", thread)
    assert "second" in world.model.last.text


@pytest.mark.only_on("sqlite")
async def test_a_rate_limit_in_the_stream_is_waited_out_for_as_long_as_the_server_asks(idle):
    world = await idle.start(THREADPAD_MODEL_API="responses")

    def limited(wait):
        return Say(error={"code": "rate_limit_exceeded", "message": f"Rate limit reached. Please try again in {wait}."})

    world.model.will(limited("1.5s"), *[limited("20ms")] * 4, "Done.", limited("2h30m"))
    thread = await world.alice.starts()
    assert thread.replies == ["Done."] and world.model.requests[1].at - world.model.requests[0].at >= 1.5
    assert "rate-limited; nothing is lost, so please ask again in 150 minutes" in await world.alice.asks("more", thread)


def error_of(status, body, headers=None):
    response = httpx2.Response(status, headers=headers, request=httpx2.Request("POST", "http://127.0.0.1"))
    return fault_of(openai.APIStatusError("failed", response=response, body=body))


@pytest.mark.parametrize(
    ("status", "message", "blame", "words"),
    [
        (400, "API key not valid. Please pass a valid API key.", Blame.SETUP, "OPENAI_API_KEY"),
        (400, "Your credit balance is too low to access the API.", Blame.SETUP, "quota"),
        (403, "Country, region, or territory not supported", Blame.SETUP, "denies me access"),
        (400, "acme/image-talk is not a valid model ID", Blame.SETUP, "THREADPAD_MODEL"),
        (404, "No endpoints found that support tool use.", Blame.TOOLS, "doctor"),
        (400, "Content Exists Risk", Blame.POLICY, "content policy"),
        (500, "image input is not supported - hint: you may need to provide the mmproj", Blame.FORM, "image"),
        (429, "You exceeded your current quota. Please retry in 34.5s.", Blame.OUTAGE, "rate-limited"),
        (400, "Invalid schema for function 'get_rate_limit_of_flagged_posts'", Blame.TOOLS, "doctor"),
        (400, "This model is only supported in v1/responses", Blame.SETUP, "THREADPAD_MODEL_API"),
        (400, "User location is not supported for the API use.", Blame.SETUP, "denies me access"),
        (403, "Content violates usage guidelines.", Blame.POLICY, "content policy"),
        (529, "Overloaded", Blame.OUTAGE, "keeps failing"),
    ],
)
def test_a_failure_is_sorted_by_what_it_means(status, message, blame, words):
    meaning = failures.meaning_of(
        error_of(status, [{"error": {"message": message}}]), ModelConfig("acme/image-talk", "chat")
    )
    assert meaning.blame == blame and words in str(meaning)


@pytest.mark.parametrize(
    ("body", "headers", "seconds"),
    [
        ({}, {"Retry-After": "120"}, 120),
        ({}, {"retry-after-ms": "250", "Retry-After": "1"}, 0.25),
        ({}, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"message": "Please try again in 1m2.5s. Need more?"}, {}, 62.5),
        ({"message": "Please retry after 6 seconds."}, {}, 6),
        ({"details": [{"retryDelay": "34s"}]}, {}, 34),
        ({"message": "Please try again later."}, {}, None),
    ],
)
def test_the_wait_that_a_server_asks_for_is_read(body, headers, seconds):
    assert failures.meaning_of(error_of(429, body, headers), ModelConfig("m", "chat")).wait == seconds


@pytest.mark.parametrize(
    ("status", "message", "code"),
    [
        (400, "The supported API model names are deepseek-flash, deepseek-v4-pro, but you passed old.", None),
        (400, "The supported API model names are deepseek-flash, deepseek-vision, but you passed old.", None),
        (400, "* GenerateContentRequest.model: unexpected model name format", 400),
        (404, "models/old is not found for API version v1beta, or is not supported for generateContent.", 404),
        (404, "The model `old` does not exist or you do not have access to it.", "model_not_found"),
        (403, "Project `proj_1` does not have access to model `old`", "model_not_found"),
        (404, "The API deployment for this resource does not exist.", "DeploymentNotFound"),
        (400, "Unknown model: old", "unknown_model"),
        (410, "Gone", None),
        (400, "Invalid model name passed in model=old", "400"),
        (404, "Not found the model old or Permission denied", None),
        (404, "No endpoints found for old.", 404),
        (400, "The model `old` has been decommissioned and is no longer supported.", "model_decommissioned"),
        (400, "model 'old' not found", 400),
    ],
)
def test_a_wrong_or_retired_model_names_its_setting(status, message, code):
    meaning = failures.meaning_of(error_of(status, {"message": message, "code": code}), ModelConfig("old", "chat"))
    assert meaning.blame == Blame.SETUP
    assert "check THREADPAD_MODEL" in str(meaning)


@pytest.mark.only_on("sqlite")
async def test_doctor_names_the_setting_for_a_model_that_is_refused_in_unknown_words(idle):
    idle.model.brain = idle.model.summarizer = Fail(400, {"message": "Nein"})
    (line,) = [line for line in (await idle.cli("doctor")).out.splitlines() if "Tool call" in line]
    assert "Nein" in line
    assert "check THREADPAD_MODEL" in line
