"""Exports in this process, and the parts of what comes out."""

import io
import tempfile
import zipfile
from pathlib import Path

import pypdfium2
from lxml import etree

from agent.compute.export import exporting

KINDS = ("docx", "pdf", "pptx")
NAMESPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "m": "http://schemas.openxmlformats.org/officeDocument/2006/math",
    "a": "http://schemas.openxmlformats.org/drawingml/2006/main",
    "p": "http://schemas.openxmlformats.org/presentationml/2006/main",
}


class Exported:
    def __init__(self, text, kind, template=None, zone=""):
        inputs, self.kind = {"a.md": text.encode(), "house": template}, kind
        with tempfile.TemporaryDirectory() as folder:
            name = "house" if template else ""
            made = exporting.export("a.md", inputs, f"a.{kind}", Path(folder), name, zone)
        self.data, self.notice, self.aside = made

    @property
    def file(self):
        return io.BytesIO(self.data)

    @property
    def parts(self):
        archive = zipfile.ZipFile(self.file)
        return {name: archive.read(name) for name in archive.namelist()}

    def find(self, path, part="word/document.xml"):
        return etree.fromstring(self.parts[part]).xpath(path, namespaces=NAMESPACES)

    def on_slide(self, number, path):
        return self.find(path, f"ppt/slides/slide{number}.xml")

    @property
    def page(self):
        return pypdfium2.PdfDocument(self.data)[0]

    @property
    def printed(self):
        if self.kind == "pdf":
            return "".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(self.data))
        shown = [name for name in self.parts if name.startswith(("word/document", "word/footnotes", "ppt/slides/s"))]
        return "".join(words for name in shown for words in self.find("(//w:t | //m:t | //a:t)/text()", name))
