"""Offloading, compaction and recall."""

import asyncio
import itertools
import json
import re

import pytest

from tests.fakes.model import Fail, Say, call, read, write
from tests.fakes.serving import until

PROSE = "We went over the quarterly numbers again and agreed on nothing much. "
KOREAN = "분기별 예산을 다시 검토했지만 결론은 나지 않았습니다. "
PASTE = "".join(f"row {number}: {'ledger ' * 6}\n" for number in range(2000))


def largest(world):
    return max(request.tokens for request in world.model.requests + world.model.summaries)


@pytest.fixture(params=["chat", "responses"])
async def small(idle, request):
    idle.slack.rate = 100
    return await idle.start(THREADPAD_CONTEXT_TOKENS="8000", THREADPAD_MODEL_API=request.param)


async def test_a_fact_and_a_paste_from_turn_1_are_exact_after_five_compactions_and_a_restart(small):
    world = small
    thread = await world.alice.starts("The vault code is ZX-4471-q.")
    await world.alice.asks(PASTE + "Keep this for later.", thread)
    assert len(PASTE) > 100_000 and world.model.last.asked.count("\n") < 100
    assert "Keep this for later." in world.model.last.asked and "context/message-3.txt" in world.model.last.asked
    while len(world.model.summaries) < 5:
        await world.alice.asks(PROSE * 40, thread)
    await world.restart()

    def follow_the_hit(request):
        return read(re.search(r'Exact text: read_file\(file_path="(.+?)"', request.results[0])[1])

    world.model.will(call("search_history", query="vault code?"), follow_the_hit, lambda request: request.results[0])
    assert "\tThe vault code is ZX-4471-q.\n" in await world.alice.asks("What was the vault code?", thread)
    assert "ZX-4471" not in world.model.requests[-3].text
    assert "Alice" in world.model.requests[-2].results[0] and thread.link in world.model.requests[-2].results[0]
    world.model.will(read("context/message-3.txt", offset=1234, limit=1), lambda request: request.results[0])
    assert PASTE.splitlines()[1234] in await world.alice.asks("And row 1234?", thread)
    await world.alice.asks("!get context/message-3.txt", thread)
    assert thread.uploads[0][1].decode() == PASTE + "Keep this for later."
    assert "A brief of the thread." in await world.alice.asks("!show context/brief.md", thread)
    assert largest(world) <= 8000


@pytest.mark.parametrize("filler", [PROSE * 30, KOREAN * 25], ids=["english", "korean"])
async def test_a_60_call_turn_on_8000_tokens_keeps_its_request(small, filler):
    world, request = small, "Audit every ledger, and report in euros only."
    for number in range(30):
        world.model.will(write(f"{number}.md", f"{number} {filler}"), read(f"{number}.md"))
    world.model.will("Audited.")
    thread = await world.alice.starts(request)
    assert thread.replies == ["Audited."] and len(world.model.requests) == 61 and world.model.summaries
    assert all(request in sent.said for sent in world.model.requests)
    assert largest(world) <= 8000


async def test_one_step_that_is_larger_than_the_budget(small):
    world = small
    reads = Say(calls=[read("big.md", offset=number).calls[0] for number in range(12)])
    world.model.will(write("big.md", (KOREAN + "\n") * 2000), reads, "Done.")
    assert (await world.alice.starts("the request")).replies == ["Done."]
    assert "the request" in world.model.last.text and "Cut short" in world.model.last.results[0]
    assert largest(world) <= 8000


async def test_a_long_history_before_the_first_mention_fits_and_is_searchable(small):
    world = small
    thread = world.bob.writes("The mascot is an axolotl.")
    for number in range(600):
        world.bob.writes(f"{number} {PROSE}", thread)
    await (await world.alice.mentions("sum up", thread)).answer()
    assert world.model.last.asked == "sum up" and largest(world) <= 8000
    assert "**Bob**" in await world.alice.asks("!search mascots", thread)


async def test_a_model_that_counts_more_than_we_estimate_is_believed(idle, monkeypatch):
    monkeypatch.setattr("tests.fakes.model.count_tokens", lambda text: len(text) * 2 // 3)
    world = await idle.start(THREADPAD_CONTEXT_TOKENS="12000")
    world.model.will(*(write(f"{number}.md", PROSE * 20) for number in range(20)), "Done.")
    await world.alice.starts()
    assert largest(world) <= 12_000


async def test_bodies_shrink_to_pointers_after_a_couple_of_turns(either_api):
    world = either_api
    world.model.will(write("notes.md", "UNIQUE " * 200), read("notes.md"), "Saved.")
    thread = await world.alice.starts()
    await world.alice.asks("two", thread)
    assert world.model.last.raw.count("UNIQUE") == 400
    await world.alice.asks("three", thread)
    assert "UNIQUE" not in world.model.last.raw
    assert json.loads(world.model.last.texts("call")[0])["file_path"] == "notes.md"
    assert ["the file has the text" in result for result in world.model.last.texts("tool")] == [True]
    world.model.will(call("ls"), read("notes.md"), read("notes.md"), "Read.")
    for text in ("four", "five", "six"):
        await world.alice.asks(text, thread)
    assert ['read_file(file_path="notes.md")' in result for result in world.model.last.texts("tool")[1:]] == [True]


async def test_heavy_turns_age_in_batches_so_that_most_prompts_only_grow(world):
    thread, firsts = await world.alice.starts(), []
    for number in range(9):
        world.model.will(write(f"{number}.md", f"body {number} of a line\n" * 200), read(f"{number}.md"), "Saved.")
        await world.alice.asks(f"turn {number}", thread)
        before, first = (request.body["messages"] for request in world.model.requests[-4:-2])
        firsts.append(first[: len(before)] == before)
        assert world.model.last.tokens < 16_000
    assert firsts == [True, True, False, True, False, True, False, True, False]


async def test_the_front_of_the_prompt_is_stable(world):
    world.model.will(call("ls"), write("a.md", "x"), "Done.")
    await world.alice.asks("more", await world.alice.starts())
    bodies = [request.body for request in world.model.requests]
    for before, after in itertools.pairwise(bodies):
        assert after["messages"][: len(before["messages"])] == before["messages"] and after["tools"] == before["tools"]


async def test_compaction_comes_after_the_reply_and_its_text_reaches_nobody(small):
    world = small
    thread = await world.alice.starts()
    summing_up = asyncio.Event()
    world.model.summarizer = Say("PRIVATE BRIEF", wait=summing_up)
    while not world.model.summaries:
        await world.alice.says(PROSE * 20, thread)
        await until(lambda: world.model.summaries or len(thread.messages) % 2 == 0)
    assert len(thread.replies) == len(world.model.requests) and largest(world) < 5000
    summing_up.set()
    await world.settled()
    await world.alice.says("next", thread)
    await world.settled()
    assert "Decisions" in world.model.summaries[0].text and 'from="Alice"' in world.model.summaries[0].text
    assert "PRIVATE BRIEF" in world.model.last.texts("user")[0] and "PRIVATE" not in "".join(thread.replies)
    assert largest(world) < 5000


async def test_when_summaries_fail_turns_work_and_nothing_is_lost(small):
    world = small
    world.model.summarizer = Fail(400)
    thread = await world.alice.starts("The mascot is an axolotl.")
    for number in range(14):
        assert (await world.alice.asks(f"{number} {PROSE * 40}", thread)).startswith(f"You said: {number} ")
    assert "Not summarized" in world.model.last.text and largest(world) <= 8000
    assert "axolotl" in await world.alice.asks("!search mascot", thread)


OVERFLOWS = {
    "openai": {"message": "This model's maximum context length is 8000 tokens.", "code": "context_length_exceeded"},
    "responses": {"message": "Your input exceeds the context window of this model.", "code": "context_length_exceeded"},
    "vllm": {"message": "This model's maximum context length is 8000 tokens. However, you requested 9000", "code": 400},
    "per minute": {"message": "Request too large for m on tokens per min (TPM): Limit 8000, Requested 9000."},
    "llama.cpp": {"message": "too long", "type": "exceed_context_size_error", "n_prompt_tokens": 9000, "n_ctx": 8000},
}


@pytest.mark.parametrize("form", OVERFLOWS)
async def test_an_overflow_leads_to_compaction_and_the_window_is_remembered(world, form):
    world.slack.rate, refused = 100, []

    def within_8000(request):
        if request.tokens <= 8000:
            return Say("Fine.")
        refused.append(request)
        return Fail(400, OVERFLOWS[form])

    world.model.brain = world.model.summarizer = within_8000
    thread = await world.alice.starts()
    while not refused:
        assert await world.alice.asks(PROSE * 150, thread) == "Fine."
    await world.restart()
    refused.clear()
    other = await world.bob.starts()
    for _ in range(8):
        assert await world.bob.asks(PROSE * 60, other) == "Fine."
    assert refused == []


async def test_a_window_that_the_server_advertises_is_kept_to(idle):
    idle.model.listing = [{"id": "local.gguf", "meta": {"n_ctx": 8000}}]
    world = await idle.start()
    world.model.will(*(write(f"{number}.md", PROSE * 60) for number in range(12)), "Done.")
    await world.alice.starts()
    assert largest(world) <= 7000


async def test_search_ranks_messages_results_and_files_of_this_thread_alone(world):
    await world.bob.starts("otters belong to another thread")
    world.model.will(
        call("web_search", query="mcp"), write("notes.md", "filler\n" * 900 + "otters hold hands"), "Done."
    )
    thread = await world.alice.starts()
    for text in (
        "내년 예산은 삼천만 원입니다",
        "来週の会議は大阪で行います",
        "我们决定把发布推迟到三月",
        'say "NEAR" OR x*',
    ):
        await world.bob.says(text, thread)
    queries = ["otters", "protocol servers", "예산", "大阪", "推迟", '"near" OR (x* -', "zebra", "", "' ; --"]
    await world.settled()
    ran = await world.cli("search", "--thread", thread.key, "--json", "--limit", "3", stdin="\n".join(queries) + "\n")
    otters, protocol, korean, japanese, chinese, operators, *nothing = map(json.loads, ran.out.splitlines())
    assert [hit["path"] for hit in otters] == ["notes.md"] and otters[0]["line"] > 500
    assert protocol[0]["path"].startswith("context/web/")
    assert [hits[0]["text"][:2] for hits in (korean, japanese, chinese)] == ["내년", "来週", "我们"]
    assert operators[0]["message_id"] == world.bob.last["ts"] and nothing == [[], [], []]
    found = await world.alice.asks("!search 예산", thread)
    assert re.fullmatch(r"- \*\*Bob\*\*, \[\d{4}-\d\d-\d\d .*\]\(https://acme.slack.com/\S+\): 내년 예산은 .*", found)
    assert thread.key in [listed["key"] for listed in json.loads((await world.cli("threads", "--json")).out)]


async def test_catchup_tells_what_changed_since_they_last_spoke(world):
    thread = await world.bob.starts("before Bob left")
    world.model.will(write("plan.md", "x"), "Noted.")
    await (await world.alice.mentions("We ship on Friday.", thread)).answer()
    decided = world.alice.last["ts"].replace(".", "")

    def summary(request):
        number = re.search(r'\[#(\d+)\] <chat_message from="Alice"', request.text)[1]
        return Say(f"**Decisions**\n- Ship on Friday [#{number}]\n**Open questions**\n- None [#999]")

    world.model.summarizer = summary
    told = await world.bob.asks("!catchup", thread)
    assert f"Ship on Friday ([Alice](https://acme.slack.com/archives/C1/p{decided}?" in told
    assert "`plan.md` v1" in told and "#999" not in told and "] Bob" not in world.model.summaries[0].text
    world.model.summarizer = Fail(401)
    assert "We ship on Friday." in await world.bob.asks("!catchup", thread)


async def test_a_slow_summary_holds_up_neither_the_spinner_nor_a_stop(small):
    world = small
    world.model.summarizer = Say("Never.", wait=asyncio.Event())
    world.model.will(*(write(f"{number}.md", PROSE * 25) for number in range(6)), "Done.")
    thread = await world.alice.starts()
    await until(lambda: world.model.summaries)
    await world.alice.says("next", thread)
    await until(lambda: thread.spinning)
    assert (await world.alice.asks("!stop", thread)).startswith("Stopped.")


@pytest.mark.parametrize("times", [1, 2])
async def test_an_overflow_that_names_no_size_costs_other_threads_nothing(world, times):
    world.model.will(*[Fail(400, OVERFLOWS["responses"])] * times)
    struck, other = await world.alice.starts(), await world.bob.starts()
    assert struck.replies == ["You said: hello"]
    assert "of 64,000 tokens" in await world.bob.asks("!status", other)
    await world.alice.asks("a long paste " * 500, struck if times == 1 else await world.alice.starts())
    assert world.model.last.asked == "a long paste " * 500 and not world.model.summaries


async def test_a_window_that_was_learned_expires_in_a_running_process(world, monkeypatch):
    world.model.will(Fail(400, {"message": "This model's maximum context length is 12000 tokens."}))
    thread = await world.alice.starts()
    assert "of 10,000 tokens" in await world.alice.asks("!status", thread)
    monkeypatch.setattr("agent.context.budget.REMEMBER_SECONDS", 0)
    assert "of 64,000 tokens" in await world.alice.asks("!status", thread)
