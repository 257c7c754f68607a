"""Editing a Word document, with the words as its reading shows them."""

import re

import pytest

from agent.errors import Refused
from tests.fakes.documents import archive
from tests.fakes.redlines import (
    MAIN,
    RELATIONS,
    US,
    accepted,
    clause,
    content,
    contract,
    edit,
    field,
    link,
    note,
    p,
    parts_of,
    r,
    reading,
    rejected,
    table,
    theirs,
)

BOLD, POWER, TAB = "<w:b/>", '<w:vertAlign w:val="superscript"/>', "<w:r><w:tab/></w:r>"
CLAUSES = contract(p(r("Terms", BOLD)), clause("Pay monthly."), clause("Keep it secret."), clause("Law of Wales."))
HAGGLED = contract(p("Cap: ", theirs("del", "five million"), theirs("ins", "fifty thousand"), " pounds."))
PRICES = contract(table(["Item", "Price"], ["Bolts", "9"], ["Nuts", ""]), p("End."))
NOTED = contract(p("Rent is due", note(), " monthly."), footnotes=f'<w:footnote w:id="1">{p("In cash.")}</w:footnote>')
LINKED = contract(p("See ", link("our terms"), " today."), p(link("Home")))
REFERRED = contract(p("See ", field("REF a", "clause 4"), " now."))
ADDRESS = contract(p("Acme", "<w:r><w:br/></w:r>", "Leeds"), p("Dear all"))
HEAD = "| Item | Price |\n| --- | --- |\n"


def control(properties, text):
    return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{r(text)}</w:sdtContent></w:sdt>"


def box(text):
    form = f'<w:pict xmlns:v="urn:schemas-microsoft-com:vml"><v:shape><v:textbox><w:txbxContent>{p(text)}'
    form += "</w:txbxContent></v:textbox></v:shape></w:pict>"
    return (
        '<w:r><mc:AlternateContent xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006">'
        f'<mc:Choice Requires="w">{form}</mc:Choice><mc:Fallback>{form}</mc:Fallback></mc:AlternateContent></w:r>'
    )


def protected(setting):
    return contract(p("Pay now."), settings=setting)


def body(data):
    return parts_of(data)["word/document.xml"].decode()


def marked(edited):
    return edited.reading.decode().replace(f"Inserted by {US}: ", "+").replace(f"Deleted by {US}: ", "-")


EDITS = {
    "across runs": (contract(p("thi", "rty da", "ys net")), "thirty days", "six weeks", "six weeks net"),
    "past a number": (CLAUSES, "2. Keep it secret.", "2. Keep it safe.", "2. Keep it safe."),
    "in bold": (CLAUSES, "**Terms**", "**Our Terms**", "**Our Terms**"),
    "making bold": (CLAUSES, "Pay monthly", "Pay **monthly**", "1. Pay **monthly**."),
    "a new clause": (CLAUSES, "2. Keep", "2. Insure it.\n3. Keep", "2. Insure it.\n3. Keep it secret.\n4. Law"),
    "two at the end": (CLAUSES, "Wales.", "Wales.\n4. One.\n5. Two.", "3. Law of Wales.\n4. One.\n5. Two."),
    "a plain one at the end": (CLAUSES, "Wales.", "Wales.\n\nSigned.", "3. Law of Wales.\n\nSigned."),
    "a clause goes": (CLAUSES, "2. Keep it secret.\n3. Law", "2. Law", "1. Pay monthly.\n2. Law of Wales."),
    "the last clause goes": (CLAUSES, "\n3. Law of Wales.", "", "2. Keep it secret."),
    "its words alone go": (CLAUSES, "Keep it secret.", "", "1. Pay monthly.\n2. Law of Wales."),
    "a clause is split": (CLAUSES, "Keep it secret.", "Keep it.\n3. Tell nobody.", "2. Keep it.\n3. Tell nobody.\n4."),
    "two are joined": (CLAUSES, "monthly.\n2. Keep", "monthly, and keep", "1. Pay monthly, and keep it secret.\n2. L"),
    "in their insertion": (HAGGLED, "fifty", "ninety", "Cap: ninety thousand pounds."),
    "within their mark": (HAGGLED, "thousand]", "[or so] thousand]", "Cap: fifty [or so] thousand pounds."),
    "their marks left out": (
        HAGGLED,
        "[Deleted by Vendor: five million][Inserted by Vendor: fifty thousand] pounds",
        "five million euros",
        "Cap: five million euros.",
    ),
    "a bracket in their mark": (HAGGLED, "fifty", "[fifty", "Cap: [fifty thousand pounds."),
    "their brackets go": (contract(p(theirs("ins", "[a]"), " z")), "[a]] z", "a] y", "a y"),
    "after hidden text": (contract(p("a ", r("b", "<w:vanish/>"))), "b]", "b] c", "a [Hidden: b] c"),
    "a cell": (PRICES, "| Bolts | 9 |", "| Bolts | 12 |", "| Bolts | 12 |"),
    "an empty cell": (PRICES, "| Nuts |  |", "| Nuts | 4 \\| 5 |", "| Nuts | 4 \\| 5 |"),
    "a cell's second paragraph": (PRICES, "Bolts", "Bolts<br>M6", "| Bolts<br>M6 | 9 |"),
    "a new row": (PRICES, "| Bolts | 9 |", "| Bolts | 9 |\n| Pins | 2 |", "| Bolts | 9 |\n| Pins | 2 |\n| Nuts"),
    "a row goes": (PRICES, "| Bolts | 9 |\n", "", f"{HEAD}| Nuts |  |"),
    "after a table": (PRICES, "| Nuts |  |", "| Nuts |  |\n\nAll net.", "| Nuts |  |\n\nAll net.\n\nEnd."),
    "a footnote": (NOTED, "[^1]: In cash.", "[^1]: In kind.", "[^1]: In kind."),
    "before a note's mark": (NOTED, "due[^1]", "due early[^1]", "Rent is due early[^1] monthly."),
    "after a note's mark": (NOTED, "due[^1]", "due[^1],", "Rent is due[^1], monthly."),
    "a note's mark goes": (NOTED, "due[^1] monthly", "due monthly", "Rent is due monthly."),
    "a header": (contract(p("Text"), header=p("Draft 1")), "[Header: Draft 1]", "[Header: Final]", "[Header: Final]"),
    "in a link": (LINKED, "[our terms](", "[all our rules](", "See [all our rules](https://a.example/) today."),
    "after a link": (LINKED, "Home](https://a.example/)", "Home](https://a.example/) page", "example/) page"),
    "a link goes": (LINKED, "[our terms](https://a.example/) today", "us", "See us."),
    "a whole field": (REFERRED, "clause 4", "Annex B", "See Annex B now."),
    "a power": (contract(p("10", r("6", POWER), " m")), "10^6 m", "10^7 m^2", "10^7 m^2"),
    "after a power": (contract(p("10", r("6", POWER))), "10^6", "10^6 units", "10^6 units"),
    "a control": (contract(p("To ", control("<w:text/>", "Acme"), ".")), "Acme", "Zenith Ltd", "To Zenith Ltd."),
    "plain for curly": (contract(p("the “Fee” of £5\u00a0m")), '"Fee" of £5 m', '"Fee" of £6 m', "“Fee” of £6"),
    "typed stars": (contract(p("5 * 3 is a*b [sic]")), "5 * 3", "5 * 4 * 2", "5 * 4 * 2 is a*b [sic]"),
    "markup as text": (contract(p("A and B")), "and", "& <w:b/>", "A & <w:b/> B"),
    "a line of an address": (ADDRESS, "Acme\n", "Acme\nMill Lane\n", "Acme\nMill Lane\nLeeds\n\nDear"),
    "a line goes": (ADDRESS, "\nLeeds", "", "Acme\n\nDear all"),
}


@pytest.mark.parametrize("name", EDITS)
def test_accepting_gives_the_wanted_text(name):
    data, old, new, wanted = EDITS[name]
    assert wanted in reading(accepted(edit(data, old, new).data))


@pytest.mark.parametrize("name", EDITS)
def test_rejecting_gives_back_the_original(name):
    data, old, new, _ = EDITS[name]
    assert content(rejected(edit(data, old, new, comment="" if name == "a header" else "Why").data)) == content(data)


@pytest.mark.parametrize("name", EDITS)
def test_an_untracked_edit_is_made_outright(name):
    data, old, new, wanted = EDITS[name]
    edited = edit(data, old, new, tracked=False).data
    assert (US in body(edited), wanted in reading(accepted(edited))) == (False, True)


def test_only_the_words_that_differ_are_marked():
    data = contract(p("Pay £1,500 within thirty days of the invoice."))
    edited = edit(data, "Pay £1,500 within thirty days of the", "Pay £1,900 within thirty working days of the")
    assert marked(edited) == "Pay £[-1,500][+1,900] within thirty [+working ]days of the invoice."


def test_a_part_of_a_word_is_marked_as_the_whole_word():
    assert marked(edit(contract(p("the Licensor pays")), "sor", "see")) == "the [-Licensor][+Licensee] pays"


def test_a_change_has_its_author_and_date():
    assert re.search(
        rf'<w:ins w:id="\d+" w:author="{US}" w:date="\d{{4}}-.*?Z"', body(edit(CLAUSES, "Pay", "Bill").data)
    )


def test_new_words_have_the_format_of_those_that_they_replace():
    red = '<w:color w:val="FF0000"/>'
    edited = edit(contract(p("Pay ", r("ten", red), " now")), "ten", "nine", tracked=False)
    assert content(edited.data) == content(contract(p("Pay ", r("nine", red), " now")))


def test_a_tab_stays_between_the_words_around_it():
    edited = edit(contract(p("Text"), header=p("Acme", TAB, "Draft")), "Acme", "Acme Ltd", tracked=False)
    assert content(edited.data) == content(contract(p("Text"), header=p("Acme Ltd", TAB, "Draft")))


def test_a_space_that_does_not_break_stays():
    edited = edit(contract(p("5\u00a0million")), "5 million", "6 billion", tracked=False)
    assert content(edited.data) == content(contract(p("6\u00a0billion")))


def test_our_own_insertion_is_reworded_and_not_marked_twice():
    once = edit(contract(p("within thirty days")), "thirty", "sixty").data
    assert marked(edit(once, "sixty", "ninety")) == "within [-thirty][+ninety] days"


def test_our_own_last_paragraph_can_be_taken_back():
    once = edit(CLAUSES, "Wales.", "Wales.\n\nSigned.").data
    assert content(edit(once, f"\n\n[Inserted by {US}: Signed.]", "").data) == content(CLAUSES)


def test_the_last_clause_leaves_no_empty_one_behind():
    data = contract(p("Terms"), clause("One."), clause("Two."))
    assert content(accepted(edit(data, "1. One.\n2. Two.", "").data)) == content(contract(p("Terms")))


def test_our_own_new_clause_can_be_taken_back():
    once = edit(CLAUSES, "monthly.", "monthly.\n2. Insure it.").data
    assert content(edit(once, f"2. [Inserted by {US}: Insure it.]\n", "").data) == content(CLAUSES)


def test_replace_all_changes_every_place_but_deleted_text():
    data = contract(p("Acme and Acme", theirs("del", " or Acme")), table(["Acme"]), footer=p("Acme"))
    edited = edit(data, "Acme", "Zenith", everywhere=True)
    assert (reading(accepted(edited.data)).count("Zenith"), edited.remarks[1]) == (4, "It changed 4 places.")


def test_the_same_words_are_told_apart_by_their_clauses_number():
    data = contract(clause("Reserved."), clause("Reserved."), clause("Reserved."))
    assert marked(edit(data, "2. Reserved", "2. Void")) == "1. Reserved.\n2. [-Reserved][+Void].\n3. Reserved."


def test_a_header_that_sections_repeat_changes_in_each():
    edited = edit(contract(p("Text"), header1=p("Draft 1"), header2=p("Dra", "ft 1")), "Draft", "Final")
    assert reading(accepted(edited.data)) == "[Header: Final 1]\n\nText"


def test_both_copies_of_a_text_box_change():
    assert body(edit(contract(p(box("Old price"))), "Old", "New", tracked=False).data).count("New") == 2


def test_a_deleted_reference_takes_its_footnote_along():
    assert "<w:delText" in parts_of(edit(NOTED, "due[^1]", "due").data)["word/footnotes.xml"].decode()


def test_words_after_a_field_are_no_part_of_it():
    edited = edit(contract(p("Page ", field("PAGE", "1"))), "Page 1", "Page 1 of many", tracked=False)
    assert content(edited.data) == content(contract(p("Page ", field("PAGE", "1"), " of many")))


def test_a_field_that_is_replaced_cannot_come_back():
    assert "REF" not in body(accepted(edit(REFERRED, "clause 4", "Annex B").data))


def test_a_comment_alone_changes_no_words():
    edited = edit(CLAUSES, "it secret", "it secret", comment="For how long?")
    assert f"2. Keep it secret [Comment by {US} on “it secret”: For how long?]." in edited.reading.decode()


def test_words_that_a_comment_quotes_still_occur_once():
    once = edit(CLAUSES, "secret", "secret", comment="Why?").data
    assert "[-secret][+safe]" in marked(edit(once, "secret", "safe"))


def test_a_second_comment_joins_the_first():
    once = edit(CLAUSES, "secret", "safe", comment="One").data
    assert edit(once, "Wales", "Kent", comment="Two").reading.count(b"[Comment by") == 2


def test_no_two_changes_share_an_id():
    ids = re.findall(r'w:id="(\d+)" w:author', body(edit(contract(p(theirs("ins", "a b c"))), "b", "x").data))
    assert len(ids) == len(set(ids)) == 4


def test_strict_open_xml_stays_strict():
    def strict(part):
        for space, name in ((MAIN, "wordprocessingml/main"), (RELATIONS, "officeDocument/relationships")):
            part = part.replace(space.encode(), f"http://purl.oclc.org/ooxml/{name}".encode())
        return part

    data = archive({name: strict(part) for name, part in parts_of(CLAUSES).items()})
    edited = edit(data, "monthly", "weekly", comment="Why")
    assert [part for part in parts_of(edited.data).values() if strict(part) != part] == []


def test_a_control_that_word_fills_in_is_cut_loose_by_an_untracked_edit():
    data = contract(p(control('<w:dataBinding w:xpath="/a"/><w:text/>', "Acme")))
    assert "dataBinding" not in body(edit(data, "Acme", "Zenith", tracked=False).data)


def test_a_prompt_is_filled_in_by_an_untracked_edit():
    data = contract(p(control("<w:showingPlcHdr/>", "Name")))
    assert content(edit(data, "Name", "Acme", tracked=False).data) == content(contract(p(control("", "Acme"))))


def lock(kind):
    return protected(f'<w:documentProtection w:edit="{kind}" w:enforcement="1"/>')


REFUSALS = {
    "(?s)was not found.*nearest.*Keep it secret": (CLAUSES, "Keep it secrets.", "x", {}),
    "occurs 2 times": (contract(p("a fee"), p("a fee")), "fee", "sum", {}),
    "is deleted already": (HAGGLED, "five", "six", {}),
    "cannot be accepted": (HAGGLED, "[Inserted by Vendor: fifty thousand]", "fifty thousand", {}),
    "old_string was not found": (REFERRED, "REF a", "REF b", {}),
    "is a field": (REFERRED, "4", "5", {}),
    "Numbers follow by themselves": (CLAUSES, "2. Keep", "7. Keep", {}),
    "without its partner": (CLAUSES, "**Terms", "Rules", {}),
    "reading's marks": (CLAUSES, "monthly", "[Inserted by Bob: weekly]", {}),
    "cannot be added, moved or changed": (LINKED, "terms](https://a.example/)", "terms](https://b.example/)", {}),
    "must keep its 2 cells": (PRICES, "| 9 |", "| 9 | 10 |", {}),
    "U\\+000B": (CLAUSES, "Pay", "Pay\v", {}),
    "nothing would change": (CLAUSES, "Pay", "Pay", {}),
    "no comments in headers": (contract(p("Text"), header=p("Draft")), "Draft", "Final", {"comment": "Why"}),
    "locked": (contract(p(control('<w:lock w:val="contentLocked"/>', "Acme"))), "Acme", "B", {}),
    "would undo": (contract(p(control('<w:dataBinding w:xpath="/a"/>', "Acme"))), "Acme", "B", {}),
    "could not bring the prompt back": (contract(p(control("<w:showingPlcHdr/>", "Name"))), "Name", "B", {}),
    "read-only": (lock("readOnly"), "now", "later", {}),
    "only comments": (lock("comments"), "now", "later", {}),
    "only tracked": (lock("trackedChanges"), "now", "later", {"tracked": False}),
    "as a form": (lock("forms"), "now", "later", {}),
    "password": (protected('<w:writeProtection w:hash="x"/>'), "now", "later", {}),
    "signed": (archive(parts_of(CLAUSES) | {"_xmlsignatures/sig1.xml": "<a/>"}), "Pay", "Bill", {}),
}


@pytest.mark.parametrize("why", REFUSALS)
def test_what_cannot_be_done_exactly_is_refused(why):
    data, old, new, more = REFUSALS[why]
    with pytest.raises(Refused, match=why):
        edit(data, old, new, **more)


def test_a_space_that_a_comment_seems_to_have_brought_still_parts_two_words():
    styles = '<w:style w:type="paragraph" w:styleId="H"><w:name w:val="heading 1"/></w:style>'
    data = contract(p("Late fees", style='<w:pStyle w:val="H"/>'), styles=styles)
    once = edit(data, "Late ", "Late ", comment="Why?").data
    assert "[-fees][+costs]" in marked(edit(once, "fees", "costs"))


def test_a_clause_with_a_soft_hyphen_goes_whole():
    data = contract(clause("Con", "<w:r><w:softHyphen/></w:r>", "sent."), clause("Law."))
    shown = reading(data).split("\n")[0]
    assert content(accepted(edit(data, f"{shown}\n", "").data)) == content(contract(clause("Law.")))


def test_a_clause_added_after_the_last_was_deleted_is_one_of_its_own():
    once = edit(contract(p("One."), p("Two.")), "\n\nTwo.", "").data
    assert reading(accepted(edit(once, "One.", "One.\n\nThree.").data)) == "One.\n\nThree."


def test_the_last_two_paragraphs_can_go_one_after_the_other():
    once = edit(contract(p("One."), p("Two."), p("Three.")), "\n\nThree.", "").data
    assert content(accepted(edit(once, "Two.", "").data)) == content(contract(p("One.")))


def test_spaces_that_word_ignores_do_not_come_to_light():
    data = contract(p("<w:r><w:t> one two three </w:t></w:r>"))
    assert content(rejected(edit(data, "two", "2").data)) == content(data)


def test_the_model_is_told_of_a_paragraph_that_has_to_stay():
    assert "empty paragraph stays" in edit(contract(clause("One.")), "1. One.", "").remarks[1]


def test_a_new_clause_has_a_tab_after_its_typed_number_like_its_neighbours():
    edited = edit(contract(p("1.", TAB, "One")), "One", "One\n\n2. Two", tracked=False)
    assert content(edited.data) == content(contract(p("1.", TAB, "One"), p("2.", TAB, "Two")))


def test_a_paragraph_after_one_that_ends_in_unknown_signs_follows_all_of_it():
    data = contract(p("Tick", '<w:r><w:sym w:font="Webdings" w:char="F061"/></w:r>'))
    assert reading(edit(data, "[symbol]", "[symbol]\n\nNext", tracked=False).data) == "Tick[symbol]\n\nNext"


def test_a_paragraph_after_one_in_a_text_box_is_in_the_box():
    data = contract(p(box("Boxed")), p("Body"), p("End"))
    assert body(edit(data, "Boxed\n\nBody", "Boxed\n\nMore\n\nBody").data).count("More") == 2
