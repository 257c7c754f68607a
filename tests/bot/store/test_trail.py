"""`!why`, and the trail that it reads."""

import asyncio
import json
import re

import pytest

from agent.store.trail import Ending
from agent.text.secrets import without_secrets
from bot.commands.sources import OUT_OF_SCOPE, page
from bot.commands.why import NO_TRAIL, REMOVED, WITHHELD
from tests.bot.commands.test_refetch import fetched, stocked
from tests.fakes.asking import search
from tests.fakes.connecting import WHOAMI, connects, dm, personal_crm
from tests.fakes.discord import answers, started
from tests.fakes.model import Fail, Say, call, read, write
from tests.fakes.people import Person
from tests.fakes.serving import until

sqlite_only = pytest.mark.only_on("sqlite")


def together(*steps):
    return Say(calls=[made for step in steps for made in step.calls])


async def trace(world, thread, kind="tool"):
    await world.settled()
    items = json.loads((await world.cli("trace", thread.key, "--json")).out)
    return [item for item in items if kind in (item["kind"], "all")]


async def test_why_names_each_version_the_code_and_the_model_and_asks_no_model(world, sandbox):
    alice = world.alice
    code = "print(sum(map(int, open('uploads/n.txt'))))"
    saving = "open('total.md', 'w').write(open('uploads/n.txt').read()); print('saved it')"
    world.model.will(Fail(500), call("run_python", code=code), call("run_python", code=saving), "It is 42.")
    thread = await alice.mentions("add them", files=[("n.txt", b"40\n2\n"), ("other.txt", b"x")])
    await thread.answer()
    first = f"https://acme.slack.com/archives/C1/p{thread.posts[0]['ts'].replace('.', '')}?thread_ts={thread.ts}"
    world.model.will(write("total.md", "a body of its own"), "Changed.")
    await alice.asks("change it", thread)
    asked = len(world.model.requests)

    said = await world.bob.asks(f"!why <{first}>", thread)
    assert "Read `uploads/n.txt` v1\n" in said
    assert "Saw the start of `uploads/other.txt` v1" in said
    assert "Wrote `total.md` v1 (changed since: now v2)" in said
    assert f"{code}\n```\n\nIt printed:\n```\n42\n```" in said
    assert f"{saving}\n```\n\nIt printed:\n```\nsaved it\n```" in said
    assert f"Model: `{world.model.last.body['model']}`, 4 calls (1 failed)" in said
    last = await world.bob.asks("!why", thread)
    assert "Wrote `total.md` v2" in last
    assert "Ran `run_python` for [an earlier answer]" in last
    assert code not in last
    assert len(world.model.requests) == asked
    assert "trail" not in world.tables_holding("saved it") | world.tables_holding("a body of its own")

    items = await trace(world, thread, "all")
    assert [item["outcome"] for item in items if item["kind"] == "model"] == ["failed", *["done"] * 5]
    assert {item["asker"]["id"] for item in items} == {alice.id}
    assert [item["printed"] for item in items if item["kind"] == "tool"] == ["42", "saved it", ""]
    await alice.asks("!forget confirm", thread)
    await until(lambda: not world.sql("SELECT 1 FROM trail"))


async def test_a_call_that_waited_has_one_row_with_its_approver(idle, server):
    server.configure(idle, team={})
    idle.expects_pings = True
    await idle.start()
    idle.model.will(call("count", what="plums", api_token="tok-12345"))
    thread = await idle.alice.mentions("count")
    await until(lambda: "may I go ahead?" in "".join(thread.replies))
    await idle.restart()
    idle.model.will(call("count", what="pears"))
    await idle.alice.says("!approve", thread)
    await until(lambda: "".join(thread.replies).count("I would like to run") == 2)
    await idle.settled()
    idle.model.will("One.")
    await idle.alice.says("!deny", thread)
    await until(lambda: "One." in thread.replies)
    await idle.settled()
    await idle.bob.mentions("!why", thread)
    await until(lambda: "came about" in thread.replies[-1])
    assert (
        '`count` (done, approved by Alice)\n```json\n{"what": "plums", "api_token": "(hidden)"}' in thread.replies[-1]
    )
    assert "`count` (denied)" in thread.replies[-1]
    assert "trail" not in idle.tables_holding("tok-12345")
    assert len(idle.sql("SELECT 1 FROM trail WHERE name = 'count'")) == 2
    await idle.alice.deletes(thread, thread.messages[0])
    await idle.settled()
    await idle.bob.mentions("!why", thread)
    await until(lambda: "".join(thread.replies).count("came about") == 2)
    assert "plums" not in thread.replies[-1]
    assert "plums" not in (await idle.cli("trace", thread.key)).out


@sqlite_only
async def test_refused_malformed_stopped_and_subagents_calls_leave_rows(idle, server):
    await idle.start()
    server.wait = asyncio.Event()
    odd = Say(calls=[("ls", "{broken"), ("zqmadeup", {}), ("grep", {"pattern": "a\x1b[2J\nb", "offset": -1})])
    idle.model.will(odd, call("task", description="look"), call("ls"), "Nothing there.", call("count"))
    thread = await idle.alice.mentions("go")
    await until(lambda: server.calls)
    await idle.alice.says("!stop", thread)
    await until(lambda: "Stopped" in "".join(thread.replies))
    server.wait.set()
    items = await trace(idle, thread, "all")
    assert sorted((one["name"], one["outcome"], one["subagent"]) for one in items if one["kind"] == "tool") == [
        ("(no such tool)", "refused", False),
        ("count", "stopped", False),
        ("grep", "refused", False),
        ("ls", "done", True),
        ("ls", "refused", False),
        ("task", "done", False),
    ]
    assert [one["subagent"] for one in items if one["kind"] == "model"] == [False, False, True, True, False]
    shown = (await idle.cli("trace", thread.key)).out
    assert "    argument pattern:\n        a\\x1b[2J\n        b\n" in shown


@sqlite_only
@pytest.mark.parametrize(("only_reads", "ending"), [(True, Ending.DONE), (False, Ending.INTERRUPTED)])
async def test_a_call_that_is_taken_up_after_a_restart_has_one_row(idle, server, only_reads, ending):
    server.more = {"annotations": {"readOnlyHint": only_reads}}
    await idle.start()
    server.wait = asyncio.Event()
    idle.model.will(together(write("a.md", "a"), call("count")), "Done.")
    thread = await idle.alice.mentions("go")
    await until(lambda: server.calls and idle.sql("SELECT 1 FROM trail WHERE name = 'write_file'"))
    await idle.stop()
    idle.sql("DELETE FROM writes")  # as a power cut may
    server.wait.set()
    await idle.start()
    await until(lambda: "Done." in "".join(thread.replies))
    assert idle.sql("SELECT name, ending FROM trail WHERE mark IS NOT NULL ORDER BY name") == [
        ("count", ending),
        ("write_file", 0),
    ]


@sqlite_only
async def test_borrowed_words_are_not_kept_and_a_place_is_named_only_while_it_is_in_scope(idle, server):
    idle.slack.channels["C2"] = {"name": "sales"}
    await idle.start()
    idle.model.will(write("zqplan.md", "needle zqborrowed"), "Saved.")
    there = await idle.bob.starts("a needle", channel="C2")
    await idle.settled()
    reads = together(read("zqplan.md", thread=there.link), search("needle"), call("read_chat", where="C2"))
    inner = [call("task", description="zqborrowed"), call("count", what="zqborrowed"), "Counted."]
    idle.model.will(reads, *inner, "Found.")
    thread = await idle.alice.starts("look")
    said = await idle.alice.asks("!why", thread)
    assert "Read `zqplan.md` v1, from [a thread in #sales]" in said
    assert f"[A message from Bob]({there.link})" in said
    assert "](https://acme.slack.com/archives/C2)" in said
    assert WITHHELD in said
    assert not {"trail"} & (idle.tables_holding("zqborrowed") | idle.tables_holding("zqplan"))
    await idle.restart(THREADPAD_ALLOWED_CHANNELS="C1")
    said = await idle.alice.asks("!why", thread)
    assert OUT_OF_SCOPE in said
    assert [word for word in ("zqplan", "Bob", "C2", "sales") if word in said] == []


async def test_a_deletion_an_edit_and_a_purge_take_the_words_that_may_quote_them(idle, server):
    await idle.start()
    alice, thread = idle.alice, await idle.alice.starts("hello")

    async def counts(what, *first):
        idle.model.will(*first, call("count", what=what), "Done.")
        await alice.asks(f"plese count {what}", thread)
        await idle.settled()
        assert "trail" in idle.tables_holding(what)
        return thread.messages[-2]

    request = await counts("zqedited")
    await alice.edits(thread, request, "<@UBOT> please count zqedited")
    await idle.settled()
    assert "trail" in idle.tables_holding("zqedited")
    await alice.edits(thread, request, "<@UBOT> please count")
    await until(lambda: "trail" not in idle.tables_holding("zqedited"))

    await alice.deletes(thread, await counts("zqdeleted"))
    await until(lambda: "trail" not in idle.tables_holding("zqdeleted"))

    idle.model.will(write("p.md", "zqfiled"), call("count", what="zqfiled"), "Saved.")
    await alice.asks("save it", thread)
    await counts("zqpurged", call("task", description="look"), read("p.md"), "It says zqfiled.")
    await alice.asks("!purge p.md confirm", thread)
    assert "trail" not in idle.tables_holding("zqpurged")
    await idle.settled()
    assert not idle.tables_holding("zqfiled")
    said = await alice.asks("!why", thread)
    assert REMOVED in said
    assert "Read a file that has been removed for good" in said


@sqlite_only
async def test_a_purge_of_a_channels_file_reaches_other_threads_calls_and_the_disk(idle, server):
    await idle.start()
    idle.model.will(write("channel/pay.md", "zqsalary zqbonus zqraise"), "Saved.")
    home = await idle.alice.starts("save")
    idle.model.will(read("channel/pay.md"), call("count", what="zqbonus"), "Done.")
    await idle.bob.starts("count")
    await idle.settled()
    idle.sql("DELETE FROM checkpoints")  # so only its trail says that it has read the file
    subagents = [read("channel/pay.md"), call("count", what="zqsalary"), "Counted."]
    idle.model.will(call("count", what="zqbefore"), "Done.", call("task", description="count"), *subagents, "Done.")
    reader = await idle.bob.starts("count")
    await idle.bob.asks("have it counted", reader)
    idle.model.will(call("count", what="zqraise"), "Done.")
    await idle.bob.asks("and the rest", reader)
    await idle.settled()
    assert "trail" in idle.tables_holding("zqsalary") & idle.tables_holding("zqbonus")
    await idle.alice.asks("!purge channel/pay.md confirm", home)
    await idle.bob.asks("and now?", reader)
    assert re.findall(r"zq\w+", idle.model.last.text) == ["zqbefore"] * idle.model.last.text.count("zqbefore")
    assert "zqbefore" in idle.model.last.text
    await until(lambda: not re.search(b"zq(salary|bonus|raise)", idle.bytes_on_disk()), 30)


@sqlite_only
async def test_why_shows_a_guest_no_arguments_that_were_not_posted(idle, server):
    await idle.start()
    idle.model.will(call("count", what="zqinternal"), "Done.")
    thread = await idle.alice.starts("count")
    guest = Person(idle.slack, "Gus", is_restricted=True)
    said = await guest.asks("!why", thread)
    assert "`count` (done, with no approval). Its arguments are not shown." in said
    assert "zqinternal" not in said


@sqlite_only
async def test_a_long_turn_stays_short_and_its_text_stays_text(idle, server):
    await idle.start()
    hostile = "```\n<!channel> <@U2> \u202e" + "x" * 3000
    writes = together(*(write(f"f{number}.md", "x") for number in range(60)))
    idle.model.will(writes, together(*(call("count", what=hostile, n=n) for n in range(15))), "Done.")
    thread = await idle.alice.starts("go")
    said = await idle.alice.asks("!why", thread)
    assert len(said) < 6000
    assert "And 40 more." in said
    assert "5 earlier server calls left out." in said
    assert [mark for mark in ("<!channel>", "<@U2>", "\u202e") if mark in said] == []


@sqlite_only
async def test_why_says_what_it_does_not_know(world):
    thread = await world.alice.mentions("!why")
    assert "not answered anything" in await thread.answer()
    await world.alice.asks("hello", thread)
    assert "It called no tool" in await world.alice.asks("!why", thread)
    assert "LINK is the link" in await world.alice.asks("!why not", thread)
    other = await world.alice.starts("hi")
    assert "no answer of mine in this thread" in await world.alice.asks(f"!why {other.link}", thread)
    world.sql("DELETE FROM trail")
    assert NO_TRAIL in await world.alice.asks("!why", thread)


@sqlite_only
async def test_a_page_is_a_source_and_a_rebuilds_call_is_on_the_trail(idle, server, site):
    idle.env["THREADPAD_FETCH_ALLOW"] = "127.0.0.1"
    world, thread = await fetched(idle, stocked(server))
    address = f"{site.url}/otters".replace("://", "://me:zqpassword@")
    world.model.will(call("fetch_url", url=address), "Otters.")
    await world.alice.asks(f"read <{address}>", thread)
    assert f"/otters]({site.url}/otters)" in await world.alice.asks("!why", thread)
    assert "trail" not in world.tables_holding("zqpassword") | world.tables_holding("SELECT 1")
    await world.bob.asks("!rebuild orders.csv", thread)
    again = (await trace(world, thread))[-1]
    assert (again["purpose"], again["asker"]["id"], again["arguments"]) == (
        "rebuild",
        world.bob.id,
        {"sql": "SELECT 1"},
    )
    assert [(version["path"], version["version"]) for version in again["wrote"]] == [("orders.csv", 2)]


@sqlite_only
async def test_a_call_on_a_persons_own_login_shows_no_arguments_that_the_thread_has_not_seen(idle):
    async with personal_crm(idle) as crm:
        await idle.start()
        await connects(crm, idle.alice)
        idle.model.will(call(WHOAMI.calls[0][0], about="zqprivate"), "You.")
        thread = await idle.alice.starts("who am I?", channel=dm(idle.alice))
        said = await idle.alice.asks("!why", thread)
        assert "on the asker's own login (done, with no approval). Its arguments are not shown." in said
        assert "zqprivate" not in said


@sqlite_only
async def test_on_discord(discord):
    discord.world.model.will(write("@everyone.md", "x"), "Saved.")
    thread = await started(discord)
    first = discord.posts(thread)[-1]
    await discord.alice.send(thread, "and now?")
    await answers(discord, thread, 2)
    await discord.alice.send(thread, f"!why https://discord.com/channels/{discord.guild.id}/{thread.id}/{first.id}")
    await answers(discord, thread, 3)
    assert "Wrote `@everyone.md` v1" in discord.replies(thread)[-1].partition("It may also")[0]


@sqlite_only
async def test_in_the_terminal(idle):
    idle.model.will(write("a.md", "x"), "Saved.")
    assert "Wrote `a.md` v1" in (await idle.cli("chat", stdin="save\n/why\n")).out


@pytest.mark.parametrize(
    "given",
    [
        "reader.decrypt('hunter2')",
        "PdfReader('a.pdf', password=\"hunter2\")",
        "pw = 'hunter2'\nopen_it(pw)",
        "writer.encrypt('other', 'hunter2')",
        "https://ann:hunter2@example.com/a",
        "https://example.com/a?b=1&access_token=hunter2",
        "SECRET_KEY = 'hunter2'",
        "host=db password=hunter2 user=ann",
        "Authorization: Bearer hunter2hunter2",
        {"headers": {"X-Key": "hunter2"}},
        [{"auth": {"password": "hunter2"}}, "it printed hunter2"],
    ],
)
def test_what_is_marked_as_a_secret_is_hidden(given):
    assert "hunter2" not in str(without_secrets(given))


def test_what_is_no_secret_stays():
    given = {"max_tokens": 5, "code": "bypass = 'yes'; rows.sort(key='name')", "url": "https://a.example/@b?q=c"}
    given["headers"] = ["name", "total"]
    assert without_secrets(given) == given


@pytest.mark.parametrize(
    "given",
    [
        "SELECT * FROM bonds WHERE kind = 'bearer securities'",
        "colours = {'pass': 'green', 'fail': 'red'}",
        "print('Token: ' + word + ' is common')",
        "https://a.example/shops?state=CA&code=94110",
        "connect(password=given, token=tokens[0])",
    ],
)
def test_honest_code_stays_as_it_is(given):
    assert without_secrets(given) == given


def test_a_secret_is_not_cut_out_of_other_words():
    assert without_secrets("pw = 'data'; open('database.pdf')") == "pw = '(hidden)'; open('database.pdf')"


def test_an_address_that_has_lost_a_secret_is_no_link():
    assert page("https://a.example/?token=(hidden)") == "`https://a.example/?token=(hidden)`"


def test_a_page_is_a_link_that_cannot_be_broken_out_of():
    assert (
        page("https://a.example/x) <!here>") == "[a.example/x%29%20%3C!here%3E](https://a.example/x%29%20%3C!here%3E)"
    )
    assert page("javascript:alert(1)") == "`javascript:alert(1)`"
