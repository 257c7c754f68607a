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
