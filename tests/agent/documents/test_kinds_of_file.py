"""What a file is taken for, and what one that cannot be read is called."""

import io
import zipfile

import pytest

from agent.documents.convert import kind_of
from agent.documents.extract import extract
from tests.agent.documents.readings import converted, refusal
from tests.fakes import documents
from tests.fakes.compound import compound
from tests.fakes.documents import archive

PDF = documents.pdf("The balance")
REST = bytes(600)
UNREAD = {
    "Word 2": b"\xdb\xa5\x2d\0" + REST,
    "Windows Write": b"\x31\xbe\0\0\0\xab" + REST,
    "WordPerfect": b"\xffWPC" + REST,
    "OneNote": bytes.fromhex("e4525c7b8cd8a74d") + REST,
    "winmail.dat": b'x\x9f>"' + REST,
    "an audio file (MP3)": b"ID3\4" + REST,
    "a video (MP4)": b"\0\0\0\x18ftypmp42" + REST,
    "a program": b"\x7fELF" + REST,
    "Works": compound({"MatOST": {}, "MN0": b"x"}),
    "Visio": compound({"VisioDocument": b"x"}),
    "Publisher": compound({"Quill": {}, "Contents": b"x"}),
    "Project": compound({"Props14": b"x"}),
    "PowerPoint 95": compound({"PowerPoint Document": b"x", "PersistentStorage Directory": b"x"}),
    "rights management": compound({"\tDRMContent": b"x", "WordDocument": b"x"}),
    "XPS": archive({"[Content_Types].xml": "<a/>", "FixedDocSeq.fdseq": "<a/>"}),
    "Keynote": archive({"Index/Document.iwa": "x"}),
}


@pytest.mark.parametrize("what", UNREAD)
def test_a_format_that_is_not_read_is_named(what):
    assert what in refusal(UNREAD[what])


async def test_a_name_that_misleads_does_not_make_a_sound_file_corrupt():
    assert "is a WordPerfect file" in (await extract("letter.docx", UNREAD["WordPerfect"])).text


def test_an_apple_document_gives_its_preview():
    data = archive({"index.xml": "<a/>", "buildVersionHistory.plist": "", "QuickLook/Preview.pdf": PDF})
    assert converted(data, name="a.pages").members == (("QuickLook/Preview.pdf", PDF, ""),)


@pytest.mark.parametrize("text", ["ID3,name\n1,a", "MZ is a code", "8BPS", "Rar! said the lion", "AT&TFORM", "fLaC"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_a_text_that_begins_like_a_signature_is_text(text, encoding):
    assert kind_of((text * 9).encode(encoding)) is None


@pytest.mark.parametrize(
    "junk", [b"Notice: started\n", b"HTTP/1.1 200 OK\r\nContent-Type: application/pdf\r\n\r\n", bytes(128)]
)
def test_a_pdf_is_known_after_junk(junk):
    assert kind_of(junk + PDF) == "pdf"


def stored_zip():
    with zipfile.ZipFile(out := io.BytesIO(), "w") as zipped:
        zipped.writestr("a.pdf", PDF)
    return out.getvalue()


NO_PDFS = {
    "a mention": b"A file begins with %PDF-1.7\nand ends with %%EOF\n",
    "a quotation": b"For example:\n```\n%PDF-1.4\n1 0 obj\n<<>>\nendobj\n%%EOF\n```\n",
    "a mail": b"From: ann@example.com\nContent-Type: application/pdf\n\n" + PDF,
    "a zip": stored_zip(),
    "a rar": b"Rar!\x1a\x07\0" + bytes(40) + PDF,
    "an ar": b"!<arch>\na.pdf/          0           0     0     644     700       `\n" + PDF,
}


@pytest.mark.parametrize("what", NO_PDFS)
def test_what_mentions_or_holds_a_pdf_is_not_one(what):
    assert kind_of(NO_PDFS[what]) != "pdf"


@pytest.mark.parametrize("start", [b"MZ", b"ID3", b"BM", b"MZ\1a\1b\1c", b"a,%PDF-1.4"])
def test_a_table_that_begins_like_another_format_is_text(start):
    assert kind_of(start + b",name\n" + b"1,Bolts\n" * 100) is None


def test_an_odt_needs_no_mimetype():
    content = "<document-content><body><text><p>The balance</p></text></body></document-content>"
    assert converted(archive({"META-INF/manifest.xml": "<a/>", "content.xml": content})).reading == b"The balance"
