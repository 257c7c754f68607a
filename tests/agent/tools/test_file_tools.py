"""The agent's tools, as the model sees them."""

import re

import pytest

from tests.fakes import documents
from tests.fakes.model import Say, call, read, write


async def results(world, *steps):
    """Run one turn of these steps, and return what each call gave back."""
    seen = []

    def noting(step):
        def answer(request):
            seen.extend(request.results)
            return step(request) if callable(step) else step

        return answer

    world.model.will(*map(noting, (*steps, "Done.")))
    world.thread = await world.alice.starts()
    assert world.thread.replies == ["Done."]
    return seen


def together(*steps):
    return Say(calls=[made for step in steps for made in step.calls])


def edit(path, old, new, **more):
    return call("edit_file", file_path=path, old_string=old, new_string=new, **more)


async def test_read_file_numbers_lines_and_says_how_to_go_on(world):
    text = "".join(f"line {n}\n" for n in range(1, 2501))
    _, first, middle, last = await results(
        world, write("./a.txt", text), read("/a.txt"), read("a.txt", offset=2, limit=2), read("a.txt", offset=2000)
    )
    assert first.startswith("     1\tline 1\n")
    assert first.endswith('  2000\tline 2000\n[Lines 1-2000 of 2500. Next: read_file(file_path="a.txt", offset=2000)]')
    assert middle.startswith("     3\tline 3\n     4\tline 4\n[")
    assert last.endswith("  2500\tline 2500")


async def test_read_file_explains_what_it_cannot_do(world):
    *_, missing, empty, past, negative, no_limit = await results(
        world,
        write("notes/plan.md", "one\n"),
        write("empty.md", ""),
        read("plan.md"),
        read("empty.md"),
        read("notes/plan.md", offset=1),
        read("notes/plan.md", offset=-1),
        read("notes/plan.md", limit=-5),
    )
    assert "Did you mean notes/plan.md" in missing and "is empty" in empty
    assert "has 1 lines" in past and "negative" in negative and "limit must be" in no_limit


async def test_the_rest_of_a_huge_line_can_be_reached(world):
    _, start, rest = await results(world, write("a", "x" * 9000 + "END"), read("a"), read("a", column=2000))
    assert start == f'     1\t{"x" * 2000} [… 7003 more characters: read_file(file_path="a", offset=0, column=2000)]'
    assert rest == f"     1\t{'x' * 7000}END"


async def test_calls_in_one_step_apply_in_order(either_api):
    steps = [write("a", "0"), *(edit("a", str(n), str(n + 1)) for n in range(14)), read("a")]
    steps += [write("b", "1"), write("b", "2"), call("delete_file", file_path="b"), write("b", "3")]
    seen = await results(either_api, together(*steps), write("a", "seen"), read("b"))
    assert not [result for result in seen if "Error" in result]
    assert seen[15] == "     1\t14" and seen[-1] == "     1\t3" and "version 16" in seen[-2]


async def test_edit_file_refuses_what_is_absent_or_ambiguous(world):
    _, absent, twice, _, text = await results(
        world,
        write("a", "x x"),
        edit("a", "y", "z"),
        edit("a", "x", "z"),
        edit("a", "x", r"\1", replace_all=True),
        read("a"),
    )
    assert "not found" in absent and "2 times" in twice and text == "     1\t\\1 \\1"


async def test_paths_never_reach_the_disk(world):
    (real := world.folder / "real.txt").write_text("on disk")
    looked, climbed, written = await results(world, read(str(real)), write("../x", "x"), write(str(real), "virtual"))
    assert "not found" in looked and "'..'" in climbed and written.startswith("Saved")
    assert real.read_text() == "on disk"


async def test_ls_pages_and_lists_a_folder(world):
    many = together(*(write(f"d/{n:03}", "abc") for n in range(130)), write("d2", ""))
    *_, first, second = await results(world, many, call("ls", path="/d/"), call("ls", path="d", offset=100))
    assert first.startswith("d/000 (3 B, v1, ") and "offset=100" in first
    assert second.splitlines()[1:-1] == [f"d/{n} (3 B)" for n in range(101, 130)] and "the one above" in second


async def test_grep_finds_pages_and_takes_a_bad_pattern_as_text(world):
    *_, found, paged, literal, nothing = await results(
        world,
        write("a.md", "Alpha\nf(x\n" + "row\n" * 150),
        call("grep", pattern="(?i)^alpha"),
        call("grep", pattern="row", path="a.md", offset=100),
        call("grep", pattern="f(x"),
        call("grep", pattern="zebra"),
    )
    assert found == "a.md:1: Alpha\n[1 matching line.]"
    assert paged.splitlines() == [*(f"a.md:{n}: row" for n in range(103, 153)), "[150 matching lines.]"]
    assert literal.startswith("a.md:2: f(x") and nothing == "No matches."


@pytest.mark.parametrize("pattern", [r"(a|aa)+$", r"((a{1000}){1000}){1000}"])
async def test_no_pattern_hangs(world, monkeypatch, pattern):
    monkeypatch.setattr("agent.text.grep.SECONDS", 0.2)
    _, answer = await results(world, write("a", "a" * 80 + "!"), call("grep", pattern=pattern))
    assert re.search("takes too long|too large", answer) and "No matches" not in answer


async def test_a_failed_search_is_a_message_to_the_model(world):
    world.search.status = 403
    assert "search.formats" in (await results(world, call("web_search", query="otters")))[0]


async def test_text_that_utf8_cannot_hold_does_no_harm(world):
    _, text = await results(world, write("a", "x\ud83dy\x00"), read("a"))
    assert text == "     1\tx\ufffdy\ufffd"


async def test_a_large_file_is_searched_paged_and_edited_in_a_child(world):
    rows = "".join(
        f"{number},widget,{'needle' if number % 300_000 == 299_999 else 'hay'}\r\n" for number in range(900_000)
    )
    path = "uploads/big.csv"
    world.model.will(
        *(call("grep", pattern="needle"), call("grep", pattern=r"^\d*0,widget,hay$"), read(path, offset=899_999)),
        *(call("edit_file", file_path=path, old_string="899999,widget", new_string="899999,gadget"), "Done."),
    )
    thread = await world.alice.mentions("go", files=[("big.csv", rows.encode())])
    await thread.reply()
    plain, pattern, page, _ = world.model.last.texts("tool")
    assert f"{path}:600000: 599999,widget,needle" in plain and plain.endswith("[3 matching lines.]")
    assert "[90000 matching lines. For more, call grep with offset=100.]" in pattern
    assert "900000\t899999,widget,needle\n" in page and thread.footer == f"{path} v2, +1 -1"
    await world.alice.asks(f"!get {path}", thread)
    assert thread.uploads == [("big.csv", rows.replace("899999,widget", "899999,gadget").encode())]


async def test_two_peoples_images_of_one_name_can_both_be_seen_and_ls_says_whose(world):
    thread = await world.alice.starts(files=[("image.png", documents.picture((10, 10)))])
    (hers,) = world.model.last.images
    await world.bob.says("mine", thread, files=[("image.png", documents.picture((20, 20)))])
    path = "uploads/image.png"
    world.model.will(together(write("a.md", "x"), call("ls"), read(path, version=1), read(path, version=3)), "Seen.")
    await (await world.alice.mentions("compare", thread)).answer()
    _, listing, _, past = world.model.last.texts("tool")
    assert re.fullmatch(rf"a.md \(1 B, v1, 20\S+, for Alice\)\n{path} \(\d+ B, v2, 20\S+, by Bob\)", listing)
    assert world.model.last.images[-1] == hers and len(set(world.model.last.images)) == 2
    assert "Its versions are 1 to 2" in past


async def test_reading_an_old_version_pages_in_it_and_is_not_seeing_the_latest(world):
    thread = await world.alice.starts(files=[("a.txt", b"one\ntwo")])
    world.model.will(read("uploads/a.txt", version=1, limit=1), write("uploads/a.txt", "blind"), "Oh.")
    await world.alice.asks("newer", thread, files=[("a.txt", b"three")])
    old, refused = world.model.last.texts("tool")
    assert "\tone" in old and "offset=1, version=1)" in old and "Read it first" in refused


async def test_an_argument_that_a_tool_lacks_is_an_error(world):
    appending = call("write_file", file_path="a.md", content="more", append=True)
    _, refused, text = await results(world, write("a.md", "kept"), appending, read("a.md"))
    assert "write_file has no argument append, so nothing was done. It takes file_path, content." in refused
    assert text.endswith("kept")
