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


MP4, WEBM = b"\0\0\0\x18ftypmp42" + REST, b"\x1a\x45\xdf\xa3\x42\x82\x84webm" + REST
ASF = bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c") + REST
TRACKS = {  # a container, its track of sound, and its track of pictures
    "MP4": (MP4 + bytes(9000), b"hdlr" + bytes(8) + b"soun", b"hdlr" + bytes(8) + b"vide"),
    "QuickTime": (b"\0\0\0\x14ftypqt  " + REST, b"hdlr\0\0\0\0mhlrsoun", b"hdlr\0\0\0\0mhlrvide"),
    "WebM": (WEBM, b"\x86\x86A_OPUS", b"\x86\x85V_VP9"),
    "ASF": (ASF, bytes.fromhex("409e69f84d5bcf11a8fd00805f5c442b"), bytes.fromhex("c0ef19bc4d5bcf11a8fd00805f5c442b")),
}


@pytest.mark.parametrize("container", TRACKS)
def test_a_container_is_named_by_its_tracks(container):
    start, sound, pictures = TRACKS[container]
    assert "is an audio file" in refusal(start + sound)
    assert "is a video" in refusal(start + sound + pictures)


@pytest.mark.parametrize("start", [b"\xff\xfa\x90", b"\xff\xe3\x18", b"#!AMR-WB\n", b"caff\0\x01", b".snd\0"])
def test_rarer_audio_is_called_audio(start):
    assert "is an audio file" in refusal(start + REST)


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
