"""Which piece of a server's result becomes the file, and which endings are true of it."""

import io
import json
import re
import zipfile

import openpyxl
import pytest

from agent.compute import kinds
from agent.compute.parts import unpacked
from agent.compute.pieces import sorted_out
from tests.fakes.warehouse import ORDERS, blob, framed, text

LINK = {"type": "resource_link", "name": "export", "uri": "file:///export"}
EMBEDDED = {"type": "resource", "resource": {"uri": "file:///export", "text": ORDERS}}
FRAMED, OTHER = (re.sub(r"data-[-\w]+", f"data-{n * 8}-0000-4000-8000-{n * 12}", framed("[1]")) for n in "12")
QUOTING = f'id,log\n1,a\n2,"{FRAMED}"\n'
PNG = b"\x89PNG\r\n\x1a\n\0\0"


def pieces(path, content, structured=None):
    parts = [text(part) if isinstance(part, str) else part for part in content]
    return sorted_out(unpacked(json.dumps({"content": parts, "structuredContent": structured}).encode()), path)


@pytest.mark.parametrize(
    ("path", "content", "structured", "data", "others", "said"),
    [
        ("a.csv", [ORDERS], {"result": ORDERS}, ORDERS, 0, ""),
        ("a.json", ['{ "a":1.50 }'], {"a": 1.5}, '{ "a":1.50 }', 0, ""),
        ("a.json", [], {"é": [1]}, '{"é": [1]}', 0, ""),
        ("a.json", [ORDERS], {"rows": [1]}, '{"rows": [1]}', 1, ""),
        ("a.json", ["One row."], {"rows": [1]}, '{"rows": [1]}', 0, "One row."),
        (
            "a.json",
            ['{"a": 1}', '{"a": 2}'],
            {"result": [{"a": 1}, {"a": 2}]},
            '{"result": [{"a": 1}, {"a": 2}]}',
            0,
            "",
        ),
        ("a.jsonl", ['{"a": 1}', '{"a": 2}'], None, '{"a": 1}\n{"a": 2}', 0, ""),
        ("a.csv", ["Cut at 2 rows", ORDERS], None, ORDERS, 0, "Cut at 2 rows"),
        ("a.csv", ["Cut at 2 rows, sorry", ORDERS], None, ORDERS, 0, "Cut at 2 rows, sorry"),
        ("a.csv", [ORDERS, "North,1"], None, ORDERS + "North,1", 0, ""),
        ("a.csv", ["region,amount", "West,1\nEast,2"], None, "region,amount\nWest,1\nEast,2", 0, ""),
        ("a.csv", ["Here it is.", EMBEDDED], None, ORDERS, 0, "Here it is."),
        ("a.csv", [blob(PNG), ORDERS], None, ORDERS, 1, ""),
        ("a.csv", [blob(b"a;b\nZ\xfcrich;1\n")], None, b"a;b\nZ\xfcrich;1\n", 0, ""),
        ("a.csv", [ORDERS, LINK], None, ORDERS, 0, "[export](file:///export)"),
        ("a.json", [FRAMED], None, "[1]", 0, ""),
        ("a.json", [json.dumps(FRAMED)], None, "[1]", 0, ""),
        ("a.json", [json.dumps({"result": FRAMED})], {"result": FRAMED}, "[1]", 0, ""),
        ("a.json", [], {"result": FRAMED}, "[1]", 0, ""),
        ("a.json", ["One row.", FRAMED], None, "[1]", 0, "One row."),
        ("a.txt", [f"{FRAMED}Of nine."], None, f"{FRAMED}Of nine.", 0, ""),
        ("a.csv", [framed(ORDERS)], None, ORDERS, 0, ""),
        ("a.json", [json.dumps({"id": 1, "log": FRAMED})], None, json.dumps({"id": 1, "log": FRAMED}), 0, ""),
        ("a.json", [json.dumps({"log": FRAMED, "id": 1})], None, json.dumps({"log": FRAMED, "id": 1}), 0, ""),
        ("a.csv", [QUOTING], None, QUOTING, 0, ""),
        ("a.txt", [FRAMED + OTHER], None, FRAMED + OTHER, 0, ""),
        ("a.txt", ["42"], {"result": 42}, "42", 0, ""),
    ],
)
def test_the_file_is_the_results_own_data(path, content, structured, data, others, said):
    found = pieces(path, content, structured)
    assert found.main.data == (data if isinstance(data, bytes) else data.encode())
    assert found.main.kind.suits(path)
    assert (len(found.others), found.said) == (others, said)


@pytest.mark.parametrize("content", [[], [""], [" \n"], [blob(b"")], [LINK], ["Your export is ready.", LINK]])
def test_a_result_without_data_is_no_file(content):
    assert pieces("a.csv", content) is None


@pytest.mark.parametrize("content", [[ORDERS, ORDERS], [ORDERS, "a,b,c\n1,2,3\n"], [ORDERS, "North,1\n", ORDERS]])
def test_several_tables_are_not_one(content):
    assert not pieces("a.csv", content).main.kind.suits("a.csv")


@pytest.mark.parametrize(
    ("data", "true", "untrue"),
    [
        (ORDERS, "csv txt md dat", "json tsv xlsx pdf parquet html"),
        ("a\tb\n1\t2\n", "tsv", "csv"),
        ("total\n42\n", "csv tsv", "json"),
        ('[{"a": 1, "b": 2}]', "json jsonl txt", "csv"),
        ("[]", "json", "csv"),
        ('[{"a": 1, "b": 2}, {"a"', "txt", "json csv"),
        ("[('West', 40), ('East', 2)]", "txt", "json csv"),
        ("| a | b |\n|---|---|\n| 1 | 2 |", "md txt", "csv"),
        ("a | b\n--+---\n1 | 2", "txt", "csv"),
        ("+---+---+\n| a | b |\n+---+---+\n| 1 | 2 |\n+---+---+", "txt", "csv"),
        ("Two rows.\n\n| a | b |\n|---|---|\n| 1 | 2 |", "md", "csv"),
        ("The rows:\n" + json.dumps([dict.fromkeys("abcdefghijklmnopqrst", 1)] * 3, indent=1), "txt", "csv json"),
        ("type: data\ndata:\n- a: 1\n  b: 2\n", "txt yaml", "csv"),
        ("The query gave:\n" + ORDERS + "North,1\n" * 9, "txt", "csv"),
        ("<!DOCTYPE html><p>Sign in", "html", "csv json"),
        ("<id>,<name>\n1,Ada\n", "csv", "xml"),
        (PNG, "png", "jpg csv txt pdf"),
        (b"%PDF-1.7", "pdf", "png docx"),
        (bytes(range(32)) * 9, "bin dat", "csv txt zip png"),
    ],
)
def test_an_ending_is_true_or_not_by_the_bytes(data, true, untrue):
    kind = kinds.of_bytes(data if isinstance(data, bytes) else data.encode(), "text/csv")
    assert [ending for ending in f"{true} {untrue}".split() if kind.suits(f"a.{ending}")] == true.split()


def test_a_workbook_is_no_word_file():
    openpyxl.Workbook().save(out := io.BytesIO())
    kind = kinds.of_bytes(out.getvalue(), "")
    assert [kind.suits(name) for name in ("a.xlsx", "a.docx", "a.csv")] == [True, False, False]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ([ORDERS * 9 + "Showing first 1,024 rows, of more."], "Showing first 1,024 rows, of more."),
        ([*['{"a": 1}'] * 30, "Results truncated."], "Results truncated."),
        (['{"rows": [{"cursor": "zq"}], "truncated": true}'], '"truncated": true'),
        (['{"rows": [], "page": {"nextCursor": "c2"}}'], '"nextCursor": "c2"'),
        (["Cut at 2 rows", ORDERS], "Cut at 2 rows"),
        (['{"rows": [1], "truncated": false, "next_cursor": null}'], ""),
        (["note,n\ntruncated,1\nshowing 5,2\n"], ""),
        (['{"note": "truncated"}'] * 30, ""),
    ],
)
def test_a_word_that_rows_are_missing_is_passed_on_and_no_row_is(content, said):
    found = pieces("a.csv", content)
    assert (found.said, found.is_partial) == (said, bool(said))


def test_pieces_that_get_no_file_each_are_in_one_archive():
    *_, last = pieces("a.csv", [blob(b"a,b\n1,%d\n" % number) for number in range(24)]).others
    with zipfile.ZipFile(io.BytesIO(last.data)) as archive:
        assert [*map(archive.read, archive.namelist())] == [b"a,b\n1,21\n", b"a,b\n1,22\n", b"a,b\n1,23\n"]
