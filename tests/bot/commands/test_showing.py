"""`!show` and `!diff` on each kind of file."""

import re

from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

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


async def test_a_page_is_bounded_whatever_a_table_holds(world):
    unclosed = 'id,note\n1,"5 inch\n' + "2,some ordinary text in the row\n" * 3000
    wide = "".join(",".join(f"{word} {n}" for n in range(40)) + "\n" for word in ["a long heading", *"x" * 60])
    thread = await world.alice.starts(files=[("a.csv", unclosed.encode()), ("b.csv", wide.encode())])
    assert "Page 1 of 10." in await world.alice.asks("!show uploads/a.csv", thread)
    assert 5 < (await world.alice.asks("!show uploads/b.csv", thread)).count("| x 0 |") < 12


async def test_a_documents_own_text_is_not_taken_for_markdown(world):
    lines = ["5*3*2 and __init__", "7. one", "9. again", "[Note]: hidden", "> 5"]
    thread = await world.alice.starts(files=[("a.docx", documents.docx("\n".join(lines)))])
    page = await world.alice.asks("!show uploads/a.docx", thread)
    assert BeautifulSoup(MarkdownIt().render(page), "lxml").get_text().split("\n")[1:6] == lines
