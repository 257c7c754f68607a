"""`!show` and `!diff` on each kind of file."""

import re

from tests.fakes import documents
from tests.fakes.documents import sample


async def test_markdown_and_tables_show_as_such_and_ping_nobody(world):
    files = [
        ("a.md", b"# Plan\n\n- **bold** <!channel> <@UBOB>\n\n```\nleft open"),
        ("a.csv", b"item;note\r\ntea;*a|b* <!here>\r\n"),
        ("a.py", b"# not a heading"),
        ("a.xlsx", sample("budget.xlsx")),
    ]
    thread = await world.alice.starts(files=files)
    markdown, table, code, book = [await world.alice.asks(f"!show uploads/{name}", thread) for name, _ in files]
    assert "\n\n# Plan\n\n- **bold**" in markdown and markdown.endswith("left open\n```")
    assert "| item | note |\n| --- | --- |\n| tea | \\*a\\|b\\*" in table
    assert code.endswith("```\n# not a heading\n```")
    assert "**예산**\n\n| Region | Code |" in book and book.endswith("Page 1 of 2. Next: `!show uploads/a.xlsx 1 2`")


async def test_following_the_pages_shows_each_row_once_under_its_header(world):
    thread = await world.alice.starts(files=[("a.csv", "".join(["n,x\n", *(f"{n},x\n" for n in range(120))]).encode())])
    command, rows = "!show uploads/a.csv", []
    while command:
        page = await world.alice.asks(command, thread)
        assert "| n | x |" in page
        rows += map(int, re.findall(r"^\| (\d+) ", page, re.MULTILINE))
        command = "".join(re.findall(r"Next: `(.*)`", page))
    assert rows == list(range(120))
    assert "the last is 3" in await world.alice.asks("!show uploads/a.csv - 4", thread)


async def test_two_versions_of_a_document_are_compared_by_their_text(world):
    thread = await world.alice.starts(files=[("a.docx", documents.docx("Terms\nThe cap is 5,000,000"))])
    await world.alice.asks("theirs", thread, files=[("a.docx", documents.docx("Terms\nThe cap is 50,000"))])
    assert "-The cap is 5,000,000\n+The cap is 50,000" in await world.alice.asks("!diff uploads/a.docx", thread)
