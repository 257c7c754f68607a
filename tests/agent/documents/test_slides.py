"""What a PPTX's slide says."""

import io

import pptx
import pytest
from lxml import etree
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from tests.agent.documents.readings import reading


@pytest.fixture
def deck():
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[6])
    return deck


def box(shapes, text):
    shape = shapes.add_textbox(0, 0, 9, 9)
    shape.text_frame.text = text
    return shape


def lines(deck):
    deck.save(out := io.BytesIO())
    return reading(out.getvalue()).splitlines()[1:]


def test_a_list_starts_again_where_its_scheme_or_its_start_changes(deck):
    schemes = [("arabicPeriod", 1), *[("alphaLcParenBoth", 1)] * 2, ("arabicParenR", 1), ("arabicParenR", 9)]
    paragraphs = box(deck.slides[0].shapes, "\n".join("x" * len(schemes))).text_frame.paragraphs
    for paragraph, (kind, start) in zip(paragraphs, schemes, strict=True):
        looks = paragraph._p.get_or_add_pPr()
        etree.SubElement(looks, looks.tag.replace("pPr", "buAutoNum"), type=kind, startAt=str(start))
    assert lines(deck) == ["1. x", "(a) x", "(b) x", "1) x", "9) x"]


def test_the_words_of_a_hidden_group_are_marked(deck):
    group = deck.slides[0].shapes.add_group_shape()
    box(group.shapes, "Old price\n50")
    group.element.find(".//{*}cNvPr").set("hidden", "1")
    box(deck.slides[0].shapes, "60")
    assert lines(deck) == ["[Hidden: Old price]", "[Hidden: 50]", "60"]


def test_a_shape_that_is_a_link_keeps_its_address(deck):
    box(deck.slides[0].shapes, "Order").click_action.hyperlink.address = "https://example.com/order"
    assert lines(deck) == ["Order", "[Link: https://example.com/order]"]


@pytest.mark.parametrize(("words", "text"), [("Ann", "[Ann](mailto:a@example.com)"), ("a@example.com",) * 2])
def test_a_link_keeps_a_mail_address(deck, words, text):
    box(deck.slides[0].shapes, words).text_frame.paragraphs[0].runs[0].hyperlink.address = "mailto:a@example.com"
    assert lines(deck) == [text]


def test_a_hidden_charts_data_is_marked(deck):
    data = CategoryChartData()
    data.categories = ["May"]
    data.add_series("Cost", [5])
    chart = deck.slides[0].shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, data)
    chart.element.find(".//{*}cNvPr").set("hidden", "1")
    assert lines(deck) == ["[Hidden: [Chart: no title]]", "[Hidden: |  | May |]", "[Hidden: | Cost | 5 |]"]
