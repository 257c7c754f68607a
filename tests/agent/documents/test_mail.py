"""Mail as programs really save it."""

import base64

import pytest

from tests.agent.documents.readings import converted, reading

PLAIN = b"Content-Type: text/plain\n\nPay 50"
INNER = b"Subject: Price\n" + PLAIN


def several(kind, *parts):
    inside = b"".join(b"--%b\n%b\n" % (kind, part) for part in parts)
    return b"Content-Type: multipart/%b; boundary=%b\n\n%b--%b--\n" % (kind, kind, inside, kind)


def test_the_plain_text_is_read_if_the_page_has_only_a_picture():
    page = several(b"related", b"Content-Type: text/html\n\n<html></html>", b"Content-Type: image/png\n\nx")
    mail = converted(several(b"alternative", PLAIN, page), "mail")
    assert (mail.reading, [member.name for member in mail.members]) == (b"Pay 50", ["attachment.png"])


@pytest.mark.parametrize(("encoding", "body"), [(b"7bit", INNER), (b"base64", base64.encodebytes(INNER))])
def test_an_attached_message_is_a_mail_file(encoding, body):
    attached = b'Content-Type: message/rfc822; name="Price"\nContent-Transfer-Encoding: %b\n\n%b' % (encoding, body)
    (member,) = converted(several(b"mixed", PLAIN, attached), "mail").members
    assert (member.name, member.data) == ("Price.eml", INNER)


@pytest.mark.parametrize(
    ("options", "body", "text"),
    [
        (b"; delsp=yes", b"Pay 50 \n000 by Fri \nday", "Pay 50000 by Friday"),
        (b"", b"> Pay by \n> Friday \nNo\n> \n> Why\n-- \nAnn", "> Pay by Friday \nNo\n> \n> Why\n-- \nAnn"),
    ],
)
def test_lines_that_were_wrapped_for_the_journey_are_joined(options, body, text):
    assert reading(b"Content-Type: text/plain; format=flowed%b\n\n%b" % (options, body), "mail") == text


def test_a_message_that_is_cut_short_says_so():
    assert reading(several(b"mixed", PLAIN, PLAIN)[:-14], "mail").endswith("as the message is cut short or damaged]")


def test_a_table_that_only_frames_another_is_taken_off():
    prices = "<table><tr><td>Bolts</td><td>3</td></tr></table>"
    page = f"<table><tr><td></td><td>Your order</td></tr><tr><td></td><td>{prices}</td></tr></table>"
    assert (
        reading(f"Content-Type: text/html\n\n{page}".encode(), "mail") == "Your order\n\n| Bolts | 3 |\n| --- | --- |"
    )


def test_a_table_whose_cells_stand_in_different_columns_is_no_frame():
    page = "<table><tr><td>Ann</td><td></td></tr><tr><td></td><td><table><tr><td>Bob</td></tr></table></td></tr>"
    assert reading(f"Content-Type: text/html\n\n{page}".encode(), "mail").startswith("| Ann |  |\n")


@pytest.mark.parametrize(
    ("header", "name"),
    [
        (b"Content-Disposition: attachment; filename=my file.pdf", "my file.pdf"),
        (b"Content-Disposition: attachment;\n filename=Bill (2), May.pdf ; size=1", "Bill (2), May.pdf"),
        (b"Content-Type: application/pdf; name==?utf-8?Q?caf=C3=A9?= 2.pdf", "café 2.pdf"),
        (b'Content-Disposition: attachment; filename="a; name=b c.pdf"', "a; name=b c.pdf"),
        (b"Content-Disposition: attachment; filename*", "attachment.txt"),
        (b'Content-Type: application/pdf; name="a.pdf"; name*', "a.pdf"),
    ],
)
def test_an_attachment_with_a_careless_header_keeps_its_name(header, name):
    (member,) = converted(several(b"mixed", PLAIN, header + b"\n\nx"), "mail").members
    assert (member.name, member.data) == (name, b"x")


def test_an_attached_message_keeps_its_headers_as_written():
    inner = b"Message-ID: <[" + b"x" * 90 + b"]>\n" + INNER
    (member,) = converted(several(b"mixed", PLAIN, b"Content-Type: message/rfc822\n\n" + inner), "mail").members
    assert member.data == inner


CIRCLED = b"\x1b$B$3$s-!\x1b(B"


@pytest.mark.parametrize(
    "mail",
    [
        b"Content-Type: text/plain; charset=iso-2022-jp\n\n" + CIRCLED,
        b"Content-Type: text/html; charset=iso-2022-jp\n\n" + CIRCLED,
        b"Subject: =?iso-2022-jp?B?%b?=\n\nx" % base64.b64encode(CIRCLED),
    ],
)
def test_japanese_that_cannot_be_decoded_is_said_to_be_garbled(mail):
    assert "is garbled" in reading(mail, "mail")


def test_japanese_with_narrow_kana_is_read():
    assert reading(b"Content-Type: text/plain; charset=iso-2022-jp\n\n\x1b$B$3\x1b(I1\x1b(B", "mail") == "こｱ"
