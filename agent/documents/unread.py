"""The true name of a format that no reader here takes, so that a sound file is never called corrupt.

Each function gives the end of a sentence that begins with the file's name, or nothing.
"""

import re
from collections.abc import Collection

import filetype  # type: ignore[import-untyped]

from agent.documents.text import is_text

_PDF, _SHEET, _DECK = "attach it as a PDF", "attach it as .xlsx or CSV", "attach it as .pptx or a PDF"
_WORD, _PICTURE, _ZIP = "attach it as .docx or a PDF", "attach it as a PNG or a PDF", "attach a zip"
_MAIL = "attach the message's text and files by themselves"
_HEAD_BYTES = 8192

# Formats that filetype does not know.
_STARTS = {
    rb"[\x9b\x9c\xdb]\xa5.\0": ("a Word 1 or Word 2 document", _WORD),
    rb"\xfe[\x32\x34\x37]\0": ("a document of Word 5 or older for the Mac", _WORD),
    rb"[\x31\x32]\xbe\0\0\0\xab": ("a document of Windows Write or of Word for DOS", _WORD),
    rb"\xffWPC": ("a WordPerfect file", _WORD),
    rb"WordPro\0": ("a Lotus Word Pro document", _WORD),
    rb"HWP Document File": ("a Hangul (HWP) document", _WORD),
    rb"[\x01-\x05]\xfe.\0\0\0": ("a Microsoft Works document", _WORD),
    rb"\xff\0\x02\0\x04\x04": ("a Microsoft Works spreadsheet", _SHEET),
    rb"\0\0\x02\0[\x04-\x06]\x04|\0\0\x1a\0[\0-\x05]\x10": ("a Lotus 1-2-3 or Works spreadsheet", _SHEET),
    rb"\0\0\x02\0([ !]Q|[\x01\x02]\x10)": ("a Quattro Pro spreadsheet", _SHEET),
    rb"\xed\xde\xad\x0b|\x0b\xad\xde\xed": ("a deck of PowerPoint 3 or older", _DECK),
    rb"\xe7\xac\x2c\0": ("a Publisher document", _PDF),
    rb"\xe4\x52\x5c\x7b\x8c\xd8\xa7\x4d|\xa1\x2f\xff\x43\xd9\xef\x76\x4c": ("a OneNote file", _PDF),
    rb"....BOBO": ("an AppleWorks document", _PDF),
    rb"\x06\x06\xed\xf5\xd8\x1d\x46\xe5": ("an InDesign document", _PDF),
    rb"AT&TFORM": ("a DjVu document", _PDF),
    rb"ITSF\x03\0": ("a Windows help file (CHM)", _PDF),
    rb".{60}BOOKMOBI": ("a Kindle book", "attach it as an EPUB or a PDF"),
    rb"\0\x01\0\0Standard (Jet|ACE) DB": ("an Access database", _SHEET),
    rb"SQLite format 3\0": ("an SQLite database", _SHEET),
    rb"PAR1\x15": ("a Parquet table", _SHEET),
    rb"\x78\x9f\x3e\x22": ("a message in Outlook's winmail.dat format (TNEF)", _MAIL),
    rb"!BDN....S[MO]": ("an Outlook mailbox (PST or OST)", "attach single messages as .msg or .eml"),
    rb"\x76\xe8\x04\x60\xc4\x11\xe3\x86": ("a message that is protected by rights management", _MAIL),
    rb"\x30.{1,5}\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x03": ("encrypted with S/MIME", _MAIL),
    rb"\x30.{1,5}\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02": ("a digital signature, or what it seals", _MAIL),
    rb"\xd7\xcd\xc6\x9a|\x01\0\0\0.{36} EMF": ("a Windows metafile picture", _PICTURE),
    rb"\xff[\xe2\xe3\xfa]|#!AMR-WB\n|caff\0\x01|\.snd\0": ("an audio file", "attach a transcript"),
    rb"7z\xbc\xaf|Rar!\x1a": ("a 7z or RAR archive", _ZIP),
}
_STREAMS = {
    "pp40": ("a PowerPoint 4 deck", _DECK),
    "persistentstorage directory": ("a PowerPoint 95 deck", _DECK),
    "visiodocument": ("a Visio drawing", _PDF),
    "quill": ("a Publisher document", _PDF),
    "matost": ("a Microsoft Works document", _WORD),
    "mn0": ("a Microsoft Works document", _WORD),
    **dict.fromkeys(("props9", "props12", "props14", "   1"), ("a Microsoft Project plan", _PDF)),
    "perfectoffice_main": ("a WordPerfect or Quattro Pro file", _PDF),
    "nativecontent_main": ("a Quattro Pro spreadsheet", _SHEET),
    "\x05hwpsummaryinformation": ("a Hangul (HWP) document", _WORD),
    "wordprodata": ("a Lotus Word Pro document", _WORD),
    **dict.fromkeys(
        ("starwriterdocument", "starcalcdocument", "stardrawdocument", "stardrawdocument3"), ("a StarOffice file", _PDF)
    ),
}
_CLASSES = {  # by the start of a compound file's class id
    "0002120": ("a Publisher document", _PDF),
    "0EA45AB2": ("a Microsoft Works document", _WORD),
    "74B78F3A": ("a Microsoft Project plan", _PDF),
    "000C108": ("a Windows installer", ""),
}
_PARTS = {
    r"visio/document\.xml": ("a Visio drawing", _PDF),
    r".*\.fdseq(/.*)?": ("an XPS document", _PDF),
    r"contents/content\.hpf": ("a Hangul (HWPX) document", _WORD),
}
_APPLE_PARTS = {"index/document.iwa", "index.apxl", "index.apxl.gz", "presentation.apxl"}
_APPLE = {
    "pages": ("an Apple Pages document", _WORD),
    "numbers": ("an Apple Numbers spreadsheet", _SHEET),
    "key": ("an Apple Keynote deck", _DECK),
}
_TRACKS = {  # by how a container begins: the mark of a track of sound, and of one of pictures
    rb"....ftyp": (rb"hdlr\0{4}....soun", rb"hdlr\0{4}....vide"),
    rb"\x1a\x45\xdf\xa3": (rb"A_(OPUS|VORBIS|AAC|FLAC|MPEG|PCM|E?AC3)", rb"\x86[\x85-\x9f]V_[A-Z][A-Z0-9]{2}"),
    rb"\x30\x26\xb2\x75": (rb"\x40\x9e\x69\xf8\x4d\x5b\xcf\x11", rb"\xc0\xef\x19\xbc\x4d\x5b\xcf\x11"),
}
_FAMILIES = (
    (filetype.audio_match, "an audio file", "attach a transcript"),
    (filetype.video_match, "a video", "attach a transcript or still pictures"),
    (filetype.image_match, "a picture", _PICTURE),
    (filetype.font_match, "a font", ""),
)
_BY_ENDING = {
    **dict.fromkeys(("exe", "elf", "wasm"), ("a program", "")),
    **dict.fromkeys(("cab", "ar", "deb", "rpm", "Z", "lz", "lzo", "lz4", "zst"), ("an archive", _ZIP)),
    "swf": ("a Flash film", ""),
}


def _said(what: str, advice: str) -> str:
    return f"is {what}, which I cannot read{f'; {advice}' if advice else ''}"


def _holds_only_sound(data: bytes) -> bool:
    """Audio and video share their containers, and filetype takes most of those for video."""
    return any(
        re.match(start, data, re.DOTALL) and re.search(sound, data) and not re.search(pictures, data)
        for start, (sound, pictures) in _TRACKS.items()
    )


def by_signature(data: bytes) -> str:
    """A text may begin with any letters, so only what is not text has a signature."""
    head = data[:_HEAD_BYTES]
    reads_as_text = is_text(head.decode("latin-1"))
    if reads_as_text and is_text(head[:256].decode("latin-1")):
        return ""
    if named := next((named for start, named in _STARTS.items() if re.match(start, head, re.DOTALL)), None):
        return _said(*named)
    if reads_as_text:  # filetype goes by as few as two letters
        return ""
    if not filetype.audio_match(head) and _holds_only_sound(data):
        return _said("an audio file", "attach a transcript")
    for match, what, advice in _FAMILIES:
        if found := match(head):
            return _said(f"{what} ({found.extension.upper()})", advice)
    if head[4:8] == b"ftyp" or head.startswith(b"\x1a\x45\xdf\xa3"):
        return _said("a video or an audio file", "attach a transcript")
    if (ending := filetype.guess_extension(head)) in _BY_ENDING:
        return _said(f"{_BY_ENDING[ending][0]} ({ending.upper()})", _BY_ENDING[ending][1])
    return ""


def by_streams(names: Collection[str], class_id: str) -> str:
    """Of a compound file. `names` are in lower case."""
    by_class = (named for start, named in _CLASSES.items() if class_id.startswith(start))
    named = next((named for name, named in _STREAMS.items() if name in names), None) or next(by_class, None)
    return _said(*named) if named else ""


def by_parts(names: Collection[str]) -> str:
    """Of a zip that is a document. `names` are in lower case."""
    found = (named for part, named in _PARTS.items() if any(re.fullmatch(part, name) for name in names))
    return _said(*named) if (named := next(found, None)) else ""


def of_apple(name: str, names: Collection[str]) -> str:
    """Of any zip. `names` are in lower case."""
    is_old = "buildversionhistory.plist" in names and ("index.xml" in names or "index.xml.gz" in names)
    if not is_old and _APPLE_PARTS.isdisjoint(names):
        return ""
    return _said(*_APPLE.get(name.rpartition(".")[2].lower(), ("an Apple Pages, Numbers or Keynote file", _PDF)))
