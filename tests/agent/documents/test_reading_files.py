"""Text, archives and mail, through the child process and its limits."""

import bz2
import gzip
import io
import lzma
import stat
import struct
import tarfile
import zipfile
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.documents.extract import extract, unpacked
from agent.documents.text import decoded, is_a_guess
from agent.store.content import OPAQUE
from agent.text import paths
from tests.fakes import documents
from tests.fakes.documents import archive


@given(
    st.text(min_size=1).filter(lambda text: text[0] not in "\ufeff\0"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_unicode_always_reads_right_and_is_no_guess(text, encoding):
    assert decoded(text.encode(encoding)) == (text, encoding) and not is_a_guess(encoding)


@pytest.mark.parametrize(
    "text", ['<?xml version="1.0" encoding="latin-1"?><a>é</a>', "<meta charset=cp1251>é", "BMI é", "+AOk- ~{ é"]
)
async def test_utf8_wins_over_what_the_text_says_of_itself(text):
    content = await extract("a.txt", text.encode())
    assert (content.form, content.text) == ("utf-8", text)


async def test_a_runaway_extraction_is_ended():
    content = await extract("slow.pdf", documents.pdf("x"), seconds=0.01)
    assert content.form == OPAQUE and "limit of 0.01 seconds" in content.text


async def opened(name, data):
    async with unpacked(f"uploads/{name}", data) as (content, members):
        return content.text, {path.removeprefix(f"uploads/{name}/"): member.text for path, member in members.items()}


def tar(members, links=()):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as made:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            made.addfile(entry, io.BytesIO(data))
        for name in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, next(iter(members))
            made.addfile(entry)
    return out.getvalue()


@pytest.mark.parametrize("packed", [bytes, gzip.compress, bz2.compress, lzma.compress])
async def test_a_tar_gives_its_files_and_names_its_links(packed):
    listing, members = await opened("a", packed(tar({"./logs/app.log": b"started"}, links=["latest"])))
    assert members == {"logs/app.log": "started"}
    assert listing == (
        "[Holds 2 files]\n- uploads/a/logs/app.log, 7 B: started\n"
        "- [Left out: latest, which is a link or a device, not a file]"
    )


async def test_no_name_escapes_and_none_replaces_another():
    names = ["../../plan.md", "/plan.md", "..\\plan.md", "C:/x", "a/./../b", "..", "new\nline", "x" * 300 + ".txt"]
    _, members = await opened("a.zip", archive({name: str(number) for number, name in enumerate(names)}))
    *ordinary, long = members
    assert ordinary == ["plan.md", "plan (2).md", "plan (3).md", "C:/x", "a/b", "file", "new line"]
    assert long.endswith("x.txt") and list(members.values()) == list("01234567")


@given(st.text() | st.lists(st.sampled_from(["..", ".", "/", "\\", " ", "a", "\0", "\u202e", "…"])).map("".join))
def test_any_name_lands_under_its_archive(name):
    path = paths.member_path("uploads/a.zip", name)
    assert path.startswith("uploads/a.zip/") and paths.normalize(path) == path and ".." not in path.split("/")


async def test_a_zip_from_korean_windows_keeps_its_names():
    name = "회의 자료/삼월 예산 계획서 최종본.txt"
    stand_in = "x" * len(name.encode("cp949"))
    _, members = await opened("a.zip", archive({stand_in: "one"}).replace(stand_in.encode(), name.encode("cp949")))
    assert members == {name: "one"}


async def test_each_member_that_cannot_be_had_is_named_and_the_rest_are_read():
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    data = bytearray(archive({"locked": "x", link: "target", "__MACOSX/._a": "x", "a.docx": documents.docx("Hello")}))
    data[data.index(b"PK\1\2") + 8] |= 1  # the flag for a password
    listing, members = await opened("a.zip", bytes(data))
    assert members == {"a.docx": "Hello"}
    assert all(words in listing for words in ("locked, which is locked", "link, which is a link", "1 of macOS's"))


async def test_a_member_of_an_unknown_compression_is_named_and_the_rest_are_read():
    data = bytearray(archive({"big.txt": "x", "a.txt": "Hello"}))
    data[8] = data[data.index(b"PK\1\2") + 10] = 9  # Deflate64, in both of the member's headers
    listing, members = await opened("a.zip", bytes(data))
    assert members == {"a.txt": "Hello"} and "big.txt, which is compressed in a way that I cannot read" in listing


async def test_archives_in_archives_end_at_the_stated_depth():
    data = b"the centre"
    for name in ("centre.txt", "4.zip", "3.zip", "2.zip"):
        data = archive({name: data})
    _, members = await opened("1.zip", data)
    assert sorted(members) == ["2.zip", "2.zip/3.zip", "2.zip/3.zip/4.zip"]
    assert "centre.txt, which lies deeper than the limit of 3 archives" in members["2.zip/3.zip/4.zip"]


def understated(data):
    """A zip of one member, which says that it is ten bytes long."""
    at = data.index(b"PK\1\2") + 24
    return data[:22] + struct.pack("<I", 10) + data[26:at] + struct.pack("<I", 10) + data[at + 4 :]


def endless_rows():
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    cell = f'<table:table-cell table:number-columns-repeated="999"><text:p>{"x" * 99}</text:p></table:table-cell>'
    sheet = f'<table:table><table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row></table:table>'
    body = f"<office:body><office:spreadsheet>{sheet}</office:spreadsheet></office:body>"
    content = f"<office:document-content {spaces}>{body}</office:document-content>"
    return archive({"mimetype": "", "META-INF/manifest.xml": "<a/>", "content.xml": content})


TOO_MUCH = {
    "large.zip": (lambda: archive({"a": bytes(101 << 20)}), "limit of 100 MB"),
    "four-gigabytes.gz": (lambda: gzip.compress(bytes(1 << 24)) * 256, "limit of 100 MB"),
    "four-gigabytes.xz": (lambda: lzma.compress(bytes(1 << 24), preset=0) * 256, "limit of 100 MB"),
    "many.zip": (lambda: archive(dict.fromkeys(map(str, range(1001)), "")), "limit of 1,000 files"),
    "many.tgz": (lambda: gzip.compress(tar(dict.fromkeys(map(str, range(1001)), b""))), "limit of 1,000 files"),
    "many-inside.zip": (
        lambda: archive({name: archive(dict.fromkeys(map(str, range(600)), "")) for name in "ab"}),
        "limit of 1,000 files",
    ),
    "one-file.zip": (lambda: archive({"a": bytes(51 << 20)}), "limit of 50 MB a file"),
    "understated.zip": (lambda: understated(archive({"a": bytes(101 << 20)})), "a, which is corrupt"),
    "rows.ods": (endless_rows, "too large"),
    "pixels.png": (
        lambda: documents.picture((1, 1), "BMP")[:18] + struct.pack("<iiHH", 10**5, 10**5, 1, 24) + bytes(28),
        "too large",
    ),
}


@pytest.mark.parametrize("name", TOO_MUCH)
async def test_what_is_past_a_limit_is_refused_with_that_limit(name):
    """A child has 2 GB, so one that unpacked all of it first would die, and give another cause."""
    make, cause = TOO_MUCH[name]
    listing, members = await opened(name, make())
    assert cause in listing and len(members) <= 1000


async def test_mail_gives_its_richest_text_and_its_attachments_however_deep():
    inner, outer = EmailMessage(), EmailMessage()
    inner["Subject"], outer["Subject"] = "The first", "Fwd: 예산"
    inner.set_content("Grüße aus Köln", charset="iso-8859-1", cte="quoted-printable")
    inner.add_attachment(documents.docx("The terms"), "application", "octet-stream", filename="계약.docx")
    outer.set_content("This message needs HTML.")
    outer.add_alternative("<p>We hold 10<sup>6</sup> units</p>", subtype="html")
    outer.add_attachment(inner)
    text, members = await opened("a.eml", bytes(outer))
    assert text.startswith("Subject: Fwd: 예산\n\nWe hold 10^6 units\n\n[Holds 1 file]")
    assert "Grüße aus Köln" in members["attachment.eml"] and members["attachment.eml/계약.docx"] == "The terms"


async def test_mail_loses_no_recipient_and_no_text_to_an_empty_page():
    mail = EmailMessage()
    mail.set_content("Pay 500")
    mail.add_alternative("<html></html>", subtype="html")
    text, _ = await opened("a.eml", b"To: Bob <b@example.com>; Carol <c@example.com>\n" + bytes(mail))
    assert text == "To: Bob <b@example.com>; Carol <c@example.com>\n\nPay 500"


@pytest.mark.parametrize("encoding", ["base64", "quoted-printable"])
async def test_a_space_after_a_mails_transfer_encoding_changes_nothing(encoding):
    mail = EmailMessage()
    mail.set_content("Café", cte=encoding)
    mail.add_attachment("Zürich", filename="a.txt", cte=encoding)
    text, members = await opened("a.eml", bytes(mail).replace(encoding.encode(), f"{encoding} ".encode()))
    assert "Café" in text and members["a.txt"].strip() == "Zürich"


async def test_a_zip_is_not_taken_for_a_document_by_one_members_name():
    assert (await opened("a.zip", archive({"mimetype": "x", "_rels/.rels": "y"})))[1] == {
        "mimetype": "x",
        "_rels/.rels": "y",
    }
