"""Formats that the reading does not show, and that an edit must not spread or lose."""

from tests.fakes.redlines import clause, content, contract, edit, p, r, rejected


def test_a_word_after_a_bold_space_is_not_bold():
    heading = r("Payment. ", "<w:b/>")
    edited = edit(contract(p(heading, "Buyer pays.")), "Buyer", "The Buyer", tracked=False)
    assert content(edited.data) == content(contract(p(heading, "The Buyer pays.")))


def test_a_new_paragraph_does_not_take_italics_from_a_space():
    first = p("See", r(" the long title of a book", "<w:i/>"), ".")
    edited = edit(contract(first, p("End")), "book*.", "book*.\n\nMore.", tracked=False)
    assert content(edited.data) == content(contract(first, p("More."), p("End")))


def test_somebodys_change_of_a_paragraphs_format_survives_its_deletion():
    change = '<w:jc w:val="center"/><w:pPrChange w:id="9" w:author="Vendor"><w:pPr/></w:pPrChange>'
    data = contract(clause("One."), p("Two.", style=change))
    assert content(rejected(edit(data, "Two.", "").data)) == content(data)
