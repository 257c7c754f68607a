"""Documents out, opened with other libraries than those that check our own reading."""

import io

import docx
import pptx
import pypdf
import pypdfium2
import pytest
from PIL import Image

from agent.compute import blocks, markdown
from agent.compute.export import deck, exporting, slide_template
from agent.errors import Refused
from tests.fakes.model import write
from tests.fakes.report import download, export, results

MEMO = """\
# Review

**To:** Board
**From:** Finance

## Summary

See [the tracker](https://example.com/t?a=1&b=2) and `sum()`.

- one
  - inner

3. third
4. fourth

![A chart](chart.png)

```
x = "<a>"
```

## Orders

| Order | Revenue |
|---|---|
""" + "".join(f"| order {n} | ${n},000 |\n" for n in range(1, 61))


def exported(text, kind, folder):
    Image.new("RGB", (1200, 700), "navy").save(picture := io.BytesIO(), "PNG")
    inputs = {"a/memo.md": text.encode(), "a/chart.png": picture.getvalue()}
    data, notice, _ = exporting.export("a/memo.md", inputs, f"memo.{kind}", folder)
    return io.BytesIO(data), notice


def test_word_has_real_headings_lists_tables_links_and_page_numbers(tmp_path):
    document = docx.Document(exported(MEMO, "docx", tmp_path)[0])
    styles = {paragraph.text: paragraph.style.name for paragraph in document.paragraphs}
    wanted = {"Review": "Heading 1", "Summary": "Heading 2", "To: Board\nFrom: Finance": "Normal", "A chart": "Caption"}
    wanted |= {"inner": "List Bullet", "third": "List Number", 'x = "<a>"': "Code"}
    assert wanted.items() <= styles.items() and 'w:start w:val="3"' in document.part.numbering_part.element.xml
    assert [link.url for p in document.paragraphs for link in p.hyperlinks] == ["https://example.com/t?a=1&b=2"]
    (table,) = document.tables
    assert table.cell(60, 1).text == "$60,000" and table.cell(60, 1).paragraphs[0].alignment.name == "RIGHT"
    assert len(document.inline_shapes) == 1 and "PAGE" in document.sections[0].footer.paragraphs[0]._p.xml
    assert (document.core_properties.title, document.core_properties.author) == ("Review", "")


def test_a_pdf_has_an_outline_links_page_numbers_and_its_tables_header_on_each_page(tmp_path):
    pdf = pypdf.PdfReader(exported(MEMO + "\n" + "w" * 300, "pdf", tmp_path)[0])
    pages = [page.extract_text() for page in pdf.pages]
    assert pdf.outline[0].title == "Review" and len(pdf.pages[0].images) == 1
    assert pdf.pages[0]["/Annots"][0]["/A"]["/URI"] == "https://example.com/t?a=1&b=2"
    assert f"2 / {len(pages)}" in pages[1] and "Revenue" in pages[1] and "3. third" in pages[0]
    assert "$60,000" in pages[-1] and "w" * 100 not in pages[-1] and pages[-1].count("w") == 300


def test_slides_keep_everything_and_nothing_leaves_them(tmp_path):
    made = pptx.Presentation(exported(MEMO + "\n" + "word " * 900, "pptx", tmp_path)[0])
    shapes = [shape for slide in made.slides for shape in slide.shapes]
    assert list(dict.fromkeys(slide.shapes.title.text for slide in made.slides)) == ["Review", "Summary", "Orders"]
    firsts = [row.cells[0].text for shape in shapes if shape.has_table for row in shape.table.rows]
    assert [text for text in firsts if text != "Order"] == [f"order {n}" for n in range(1, 61)]
    assert sum(shape.text.count("word") for shape in shapes if shape.has_text_frame) == 900
    assert all(s.top + s.height <= made.slide_height and s.left + s.width <= made.slide_width for s in shapes)


def test_a_deck_of_top_headings_has_a_slide_for_each():
    slides = deck.slides_of(
        markdown.parse("# One\n\n- a\n\n# Two\n\n- b\n\n# The end"), {}, slide_template.our_own().room
    )
    assert [blocks.text_of(slide.title) for slide in slides if slide.boxes] == ["One", "Two"]
    assert blocks.text_of(slides[-1].title) == "The end"


@pytest.mark.parametrize("words", ["총매출(원)", "売上の合計(円)", "销售总额(元)"])
def test_korean_japanese_and_chinese_have_their_glyphs(korean_font, words, tmp_path):
    data, notice = exported(f"**{words}**{words[0]}", "pdf", tmp_path)
    text = pypdf.PdfReader(data).pages[0].extract_text()
    assert words in text.replace(" ", "") and "*" not in text and not notice


def test_a_missing_glyph_is_named(tmp_path):
    assert "No font on this machine has \U000f0041," in exported("a \U000f0041", "pdf", tmp_path)[1]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("| a |\n|---|\n| b | lost |", "Line 3 has more cells"),
        ("# ![a](chart.png)", "a line of its own"),
        ("> " * 200 + "deep", "too deeply"),
        (" \n", "is empty"),
    ],
)
def test_what_would_be_lost_is_an_error(text, error, tmp_path):
    with pytest.raises(Refused, match=error):
        exported(text, "docx", tmp_path)


async def test_a_document_shows_the_threads_images_and_reads_back(world):
    Image.new("RGB", (90, 60)).save(photo := io.BytesIO(), "JPEG")
    thread, told = await results(
        world,
        write("docs/a.md", "# Visit\n\n![](<../uploads/my photo.jpg>) ![](uploads/my%20photo.jpg)"),
        write("b.md", "![](uploads/my_photo.jpg)"),
        export("b.md", "b.pdf"),
        export("uploads/my photo.jpg", "b.pdf"),
        export("docs/a.md", "a.docx"),
        files=[("my photo.jpg", photo.getvalue())],
    )
    assert "Did you mean uploads/my photo.jpg" in told[2] and "is not Markdown" in told[3]
    assert len(docx.Document(io.BytesIO(await download(world, thread, "a.docx"))).inline_shapes) == 2
    assert "# Visit" in await world.alice.asks("!show a.docx", thread)


def test_a_wide_table_turns_the_page_and_no_cell_runs_into_the_next(tmp_path):
    cells = [
        "INV-2026-000123",
        "Internationalisation",
        "accounts@example.com",
        "Implementation of it",
        "$1,234,567.89",
    ] * 2
    text = "|" + "|".join("abcdefghij") + "|\n" + "|---" * 10 + "|\n|" + "|".join(cells) + "|"
    page = pypdfium2.PdfDocument(exported(text, "pdf", tmp_path)[0])[0]
    letters = page.get_textpage()
    boxes = [letters.get_rect(n) for n in range(letters.count_rects())]
    overlaps = [(a, b) for a in boxes for b in boxes if a[0] < b[0] < a[2] - 1 and abs(a[1] - b[1]) < 3]
    assert page.get_width() > page.get_height() and len(boxes) >= 20 and not overlaps
