"""Paths, pages, edits, differences and cuts, as properties."""

import re
from pathlib import PurePosixPath, PureWindowsPath
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agent.context.compaction import cut
from agent.context.offload import shrunk
from agent.context.state import file_reducer
from agent.context.steps import flat, steps_of
from agent.errors import Refused
from agent.text import diff, paths
from agent.text import lines as lines_module
from agent.text.lines import Asked, each_line, line_count, lines_of
from agent.text.lines import page as page_of
from agent.text.tokens import tokens
from agent.tools.toolbox import Toolbox
from bot.attachments.export import safe_paths
from tests.fakes.model import count_tokens

names = st.text(st.sampled_from("aA./\\: \n~é한"), max_size=12)


def text_of(lines):
    return "".join(line + "\n" for line in lines)


def test_file_reducer():
    assert file_reducer({"a": 1, "b": 1, "c": 1}, {"a": 2, "b": None, "d": 1}) == {"a": 2, "c": 1, "d": 1}
    assert file_reducer(None, {"a": 1}) == file_reducer({"a": 1}, None) == {"a": 1}


@given(names)
def test_a_path_has_one_spelling(name):
    assert paths.upload_path(name).count("/") == 1
    try:
        path = paths.normalize(name)
    except Refused:
        return
    assert paths.normalize(f"/./{path}") == path and not {"", ".", ".."} & set(path.split("/"))


@given(st.lists(names, max_size=6))
def test_exported_names_stay_inside_and_apart(raw):
    safe = safe_paths(raw)
    assert len({name.casefold() for name in safe}) == len(raw)
    for path in (kind(name) for name in safe for kind in (PurePosixPath, PureWindowsPath)):
        assert not path.anchor and ".." not in path.parts and path.parts


@given(
    st.lists(
        st.builds(str.__mul__, st.sampled_from("a한 "), st.sampled_from([0, 3, 2001, 5000])), min_size=1, max_size=6
    ),
    st.integers(300, 4000),
)
def test_following_the_hints_reads_every_character(lines, room):
    got, pending = [""] * len(lines), [(0, 0)]
    while pending:
        offset, column = pending.pop()
        page = page_of(text_of(lines), "f", Asked(offset, 2000, column), room)
        assert tokens(page) <= room + 120
        for number, body, more in re.findall(r"^ *(\d+)\t(.*?)(?: \[… .*column=(\d+)\)\])?$", page, re.M):
            got[int(number) - 1] += body
            pending += [(int(number) - 1, int(more))] if more else []
        pending += [] if column else [(int(n), 0) for n in re.findall(r"Next: .*offset=(\d+)", page)]
    assert got == lines


@given(st.lists(st.sampled_from("abcdefgh")), st.lists(st.sampled_from("abcdefgh")))
def test_a_diff_turns_the_old_text_into_the_new(old, new):
    patched = list(old)
    for a, b, c, d in reversed(list(diff.changes(old, new))):
        patched[a:b] = new[c:d]
    assert patched == new


def counts(old, new):
    return diff.counts(text_of(old), text_of(new))


@given(
    st.lists(st.sampled_from("abcdefgh"), max_size=40),
    st.lists(st.sampled_from("abcdefgh"), max_size=40),
    st.integers(4, 50),
)
def test_a_written_diff_does_so_too_in_however_many_sections(old, new, section):
    with mock.patch.object(diff, "SECTION_LINES", section):
        lines, counted = diff.unified(text_of(old), text_of(new)).splitlines(), counts(old, new)
    removed, added = {}, {}
    for line in lines:
        if line[0] == "@":
            before, after = (int(number) - 1 for number in re.findall(r"[-+](\d+)", line))
            continue
        assert line[1:] == (new[after] if line[0] == "+" else old[before])
        {"-": removed, "+": added}.get(line[0], {})[after if line[0] == "+" else before] = True
        before, after = before + (line[0] != "+"), after + (line[0] != "-")
    assert [x for n, x in enumerate(old) if n not in removed] == [x for n, x in enumerate(new) if n not in added]
    assert counted == (len(added), len(removed))


@given(st.text("ab\r\n", max_size=30), st.integers(0, 5))
def test_lines_are_the_same_in_blocks_of_any_size(text, size):
    with mock.patch.object(lines_module, "_BLOCK_CHARS", size):
        assert list(each_line(text)) == lines_of(text) and line_count(text) == len(lines_of(text))


def test_a_large_diff_stays_exact():
    old = [f"line {number}" for number in range(100_000)]
    assert counts(old, ["first", *old[1:50_000], *old[50_002:], "last"]) == (2, 3)


@pytest.mark.parametrize(
    "sample",
    ["The quick brown fox. ", "예산 검토 ", "会议记录", "3.14159,2718;", '{"a": [1, 2]}', "Zm9vYmFyQUJD", "Привет "],
)
def test_the_estimate_is_near_or_above_a_tokenizers_count(sample):
    assert tokens(sample * 100) >= count_tokens(sample * 100) * 0.85


@st.composite
def windows(draw):
    """With calls whose results a stop has left out, and results whose calls are gone."""
    messages = []
    for number in range(draw(st.integers(1, 14))):
        notes = {"turn": number // 5, "request": draw(st.booleans())}
        filler = "x" * draw(st.sampled_from([1, 500, 4000]))
        ids = [f"{number}.{n}" for n in range(draw(st.integers(0, 3)))]
        calls = [{"name": "write_file", "args": {"content": filler}, "id": call_id} for call_id in ids]
        kind, more = (AIMessage, {"tool_calls": calls}) if draw(st.booleans()) else (HumanMessage, {})
        notes["request"] &= kind is HumanMessage
        messages.append(kind(filler, id=str(number), response_metadata=notes, **more))
        messages += [ToolMessage(filler, tool_call_id=i) for i in draw(st.permutations(ids)) if draw(st.booleans())]
    return messages


@given(windows(), st.integers(0, 2), st.integers(0, 5000), st.integers(0, 20))
def test_no_cut_parts_a_call_from_its_result_or_drops_the_request(messages, turn, keep, most):
    going, staying = cut([shrunk(step, Toolbox().specs) for step in steps_of(messages)], turn, keep, most, 300)
    waiting = []
    for message in flat(staying):
        if isinstance(message, ToolMessage):
            assert message.tool_call_id == waiting.pop(0)
        else:
            assert waiting == []
            waiting = [made["id"] for made in getattr(message, "tool_calls", ())]
    assert waiting == [] and len(going) + len(staying) == sum(m.type != "tool" for m in messages)
    requests = [m.id for m in messages if m.response_metadata.get("request") and m.response_metadata["turn"] == turn]
    assert set(requests[:1]) <= {message.id for message in flat(staying)}


@pytest.mark.parametrize("size", [400, 2000, 200_000])
def test_two_changed_lines_among_repeating_rows_are_two_changes(size):
    old = [f"row,{number % 7}" for number in range(size)]
    new = [*old[:5], "changed", *old[6:-5], "changed", *old[-4:]]
    assert counts(old, new) == (2, 2) and len(diff.unified(text_of(old), text_of(new)).splitlines()) == 18
    assert counts(old, [*old[:5], *old[6:-5], "added", *old[-5:]]) == (1, 1)
