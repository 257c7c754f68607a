"""Reading more in one turn than the window keeps between turns."""

import re
from datetime import UTC, datetime

import pytest

from tests.fakes import documents
from tests.fakes.model import Say, call, read, write

LINE = "the supplier shall deliver the goods to the buyer within the agreed time"
PAGES = ["\n".join(f"Clause {page}.{line}: {LINE}" for line in range(45)) for page in range(70)]
TEXT = "\n".join(PAGES)
ON_OFFER = [{"id": "gpt-6.1-terra", "context_length": 400_000}]


def clauses(text):
    return re.findall(r"\tClause (\d+\.\d+): " + LINE, text)


def reader(path):
    """Follows the last pointer that it is given, and takes notes when it is warned."""

    def brain(request):
        results = request.texts("tool")
        if results and "nearly full" in results[-1]:
            return write(f"notes-{len(results)}.md", "notes")
        ours = [text for text in results if not text.startswith("Saved")]
        offsets = re.findall(r"Next: read_file.*offset=(\d+)", ours[-1]) if ours else [0]
        return read(path, offset=int(offsets[-1])) if offsets else Say("Read.")

    return brain


async def test_70_pages_stay_in_view_for_their_turn_and_no_longer(idle):
    idle.model.listing, idle.model.brain = ON_OFFER, reader("uploads/a.pdf")
    world = await idle.start()
    thread = await world.alice.starts("review this", files=[("a.pdf", documents.pdf(*PAGES))])
    assert len(clauses(world.model.last.text)) == 70 * 45 and 64_000 < world.model.last.tokens <= 160_000
    world.model.will("Welcome.")
    await world.alice.asks("thanks", thread)
    assert world.model.last.tokens < 10_000 and "review this" in world.model.last.text


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(
    ("listing", "budget", "times", "most"),
    [(ON_OFFER, "", 3, 160_000), (ON_OFFER, "20000", 1, 20_000), ([], "", 1, 64_000)],
    ids=["known", "set", "unknown"],
)
async def test_the_model_is_warned_before_results_leave_and_pointers_skip_no_line(idle, listing, budget, times, most):
    idle.slack.rate, idle.model.listing, idle.model.brain = 100, listing, reader("uploads/a.txt")
    world = await idle.start(THREADPAD_CONTEXT_TOKENS=budget)
    thread = await world.alice.starts(files=[("a.txt", "\n".join([TEXT] * times).encode())])
    requests = world.model.requests
    assert thread.replies == ["Read."] and most / 2 < max(request.tokens for request in requests) <= most
    fresh = [number for request in requests for result in request.results for number in clauses(result)]
    assert fresh == re.findall(r"Clause (\S+):", TEXT) * times
    shown = [set(re.findall(r"^ *(\d+)\tClause", request.text, re.MULTILINE)) for request in requests]
    losses = [n for n in range(2, len(requests)) if shown[n - 1] - shown[n]]
    assert losses and all("nearly full" in requests[n - 1].text for n in losses)


async def test_a_pointer_to_a_result_that_has_left_says_where_it_began_and_ended(world):
    world.model.will(read("uploads/a.txt", offset=100, limit=900), "Read.")
    thread = await world.alice.starts(files=[("a.txt", TEXT.encode())])
    for text in ("one", "two"):
        await world.alice.asks(text, thread)
    (pointer,) = world.model.last.texts("tool")
    last = int(re.findall(r"^ *(\d+)\t", world.model.requests[1].results[0], re.MULTILINE)[-1])
    assert re.findall(r"offset=(\d+)", pointer) == ["100", str(last)]


async def test_a_pointer_does_not_skip_the_rest_of_a_long_line(world):
    world.model.will(read("uploads/a.txt"), "Read.")
    thread = await world.alice.starts(files=[("a.txt", b"word " * 2000 + b"\nend")])
    for text in ("one", "two"):
        await world.alice.asks(text, thread)
    assert world.model.last.texts("tool")[0].endswith(
        'Next: read_file(file_path="uploads/a.txt", offset=0, column=2000)]'
    )


@pytest.mark.parametrize(("words", "shown"), [(0, 1), (500, 0)])
async def test_the_smallest_budget_takes_instructions_and_shows_an_image_or_says_why_not(idle, words, shown):
    (team := idle.folder / "team.md").write_text("Always answer our team politely. " * (words // 5))
    world = await idle.start(THREADPAD_CONTEXT_TOKENS="4000", THREADPAD_INSTRUCTIONS=str(team))
    world.model.will(read("uploads/a.png"), "Seen.")
    await world.alice.starts(files=[("a.png", documents.picture((30, 30)))])
    assert len(world.model.last.images) == shown and ("no room to show" in world.model.last.texts("tool")[0]) != shown


async def test_the_smallest_budget_hides_some_tools_and_still_works(idle):
    world = await idle.start(THREADPAD_CONTEXT_TOKENS="4000")
    world.model.will(read("uploads/a.pdf"), write("notes.md", "notes"), read("plan"), "Read.")
    thread = await world.alice.starts(files=[("a.pdf", documents.pdf(*PAGES[:3]))])
    assert world.model.last.texts("tool")[-1].startswith("Error: plan was not found.")
    assert thread.replies == ["Read."] and clauses(world.model.requests[1].text)
    assert {"read_file", "call_tool", "copy_file"} & {*world.model.last.tools} == {"read_file", "call_tool"}
    assert max(request.tokens for request in world.model.requests) <= 4000


async def test_a_subagent_gets_the_date_and_the_request_and_no_earlier_turn(world):
    thread = await world.alice.starts("an earlier matter")
    days = {f"{datetime.now(UTC):%A %Y-%m-%d}"}
    world.model.will(call("task", description="Check the totals"), "Checked.", "Done.")
    await world.alice.asks("Audit this, in euros only", thread)
    brief = world.model.requests[-2].text
    days.add(f"{datetime.now(UTC):%A %Y-%m-%d}")
    assert "Check the totals" in brief and "in euros only" in brief and "an earlier matter" not in brief
    assert any(f"Today is {day}" in brief for day in days)


async def test_the_summary_of_a_long_turn_sees_its_request_and_its_answer(idle):
    idle.slack.rate = 100
    world = await idle.start(THREADPAD_CONTEXT_TOKENS="8000")
    world.model.will(*(write(f"{n}.md", f"{n} {LINE} " * 30) for n in range(40)), "The total is 731 euros.")
    thread = await world.alice.starts("Audit every ledger.")
    assert world.model.summaries and all("Audit every ledger." in asked.text for asked in world.model.summaries)
    while "The total is 731" in world.model.last.text or len(thread.replies) == 1:
        await world.alice.asks(f"{LINE} " * 40, thread)
    assert any("The total is 731" in asked.text and "Audit every" in asked.text for asked in world.model.summaries)
