"""An answer that links to one of the thread's files, or embeds it, sends that file."""

from types import SimpleNamespace

import pytest

from agent.store.content import Content
from agent.store.versions import Author
from bot.chat.answer import Answer
from bot.chat.records import Message
from bot.replies.linked_files import MOST_SENT, with_linked_files
from tests.fakes.model import call, write
from tests.fakes.report import as_a_job

FILES = ("plan.md", "charts/sales.svg", "uploads/Q3 report (final).csv", "pack.zip/terms.txt", "a/x.md", "b/x.md")


async def delivered(stores, text, files=FILES):
    for thread, path in [*(("a", path) for path in files), ("b", "theirs.md")]:
        await stores.files.save(thread, path, Content(b"text"), Author("Alice"), cause=path, action="written")
    answer = await with_linked_files(
        stores, Message(id="1", thread="a", channel="C1", speaker_id="U1", text="", sent_at=0), Answer(text)
    )
    return answer.text, [(await stores.files.by_id(sent)).path for sent in answer.uploads]


@pytest.mark.parametrize(
    ("said", "shown", "sent"),
    [
        ("See [the plan](plan.md).", "See the plan (`plan.md`).", "plan.md"),
        ('[**plan.md**](./plan.md#goals "Plan")', "`plan.md`", "plan.md"),
        ("![Sales](sandbox:/mnt/data/sales.svg)", "Sales (`charts/sales.svg`)", "charts/sales.svg"),
        ("[It](computer:///mnt/user-data/outputs/plan.md)", "It (`plan.md`)", "plan.md"),
        ("[It](/workspace/charts/sales.svg?download=1)", "It (`charts/sales.svg`)", "charts/sales.svg"),
        ("Get <sandbox:/tmp/plan.md>.", "Get `plan.md`.", "plan.md"),
        ("[![](sales.svg)](sales.svg)", "`charts/sales.svg`", "charts/sales.svg"),
        ("[Q3](uploads/Q3 report (final).csv) (new)", f"Q3 (`{FILES[2]}`) (new)", FILES[2]),
        ("[Q3](file:///uploads/Q3%20report%20%28final%29.csv)", f"Q3 (`{FILES[2]}`)", FILES[2]),
        ("| [terms](<pack.zip/terms.txt>) |", "| terms (`pack.zip/terms.txt`) |", "pack.zip/terms.txt"),
        ("[It][1] is done.\n\n[1]: plan.md", "It (`plan.md`) is done.\n\n[1]: plan.md", "plan.md"),
    ],
)
async def test_a_link_as_models_write_it_sends_its_file_and_becomes_its_name(stores, said, shown, sent):
    assert await delivered(stores, said) == (shown, [sent])


async def test_code_and_links_to_elsewhere_stay_as_they_are(stores):
    text = (
        "`[a](plan.md)` or \\[a](plan.md), as [here](https://example.com/plan.md) and [there](example.com/plan.md)."
        "\r\n\r\n- ```\n  [a](plan.md)\n  ```\n\n[Mail](mailto:a@example.com), [top](#plan.md), [ ], m[i](x), [plan.md]"
    )
    assert await delivered(stores, text) == (text, [])


@pytest.mark.parametrize("path", ["theirs.md", "x.md", "other/plan.md"])
async def test_a_link_that_names_no_one_file_of_this_thread_says_so(stores, path):
    assert await delivered(stores, f"[It]({path})") == (f"It (`{path}`, not one of this thread's files)", [])


async def test_a_long_list_of_links_sends_the_first_and_says_how_to_get_the_rest(stores):
    names = [f"{number}.md" for number in range(MOST_SENT + 1)]
    text, sent = await delivered(stores, " ".join(f"[{name}]({name})" for name in names), names)
    assert sent == names[:-1]
    assert text.endswith("`9.md` `10.md` (not attached: `!get` sends it)")


async def test_a_file_that_is_shared_and_linked_twice_is_sent_once(world):
    steps = [write("plan.md", "one"), write("b.md", "two"), call("share_file", file_path="plan.md")]
    world.model.will(*steps, "Here is [the plan](plan.md), [again](/plan.md), and ![](b.md).")
    thread = await world.alice.mentions("go")
    assert await thread.answer() == "Here is the plan (`plan.md`), again (`plan.md`), and `b.md`."
    assert thread.uploads == [("plan.md", b"one"), ("b.md", b"two")]


async def test_a_link_to_a_result_that_is_out_of_date_says_so(stores):
    data = await stores.files.save("a", "n.csv", Content(b"1"), Author("Alice"), cause="first", action="written")
    await as_a_job(stores, SimpleNamespace(key="a"), "n.csv", {"n.csv": data}, "memo.txt", b"One.")
    assert await delivered(stores, "[Memo](memo.txt)", ["n.csv"]) == ("Memo (`memo.txt`, out of date)", ["memo.txt"])


async def test_a_link_is_no_way_round_rereading(stores):
    data = await stores.files.save("a", "n.csv", Content(b"1"), Author("Alice"), cause="first", action="written")
    memo = await as_a_job(stores, SimpleNamespace(key="a"), "n.csv", {"n.csv": data}, "memo.txt", b"One.")
    await stores.files.set_unread([memo], is_unread=True)
    shown = "Memo (`memo.txt`, not reread, not attached: `!get` sends it)"
    assert await delivered(stores, "[Memo](memo.txt)", []) == (shown, [])
