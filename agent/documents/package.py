"""A document that is a zip of XML parts: Office, OpenDocument or EPUB."""

import bisect
import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from lxml import etree

from agent.documents.reading import UNPACKED_BYTES
from agent.errors import Refused

Element = Any

RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")
_PARSER = etree.XMLParser(
    resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True, collect_ids=False
)


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element, name: str, default: str = "") -> str:
    """By its local name. Nothing is as good as an element without it."""
    items = () if element is None else element.items()
    return next((str(value) for key, value in items if key.rpartition("}")[2] == name), default)


def text_of(element: Element) -> str:
    return "" if element is None else "".join(element.itertext())


class _Lent(io.BytesIO):
    """A zip for a library to read, which tells its package what part the library is in."""

    def __init__(self, data: bytes, package: "Package") -> None:
        super().__init__(data)
        self._package, self._members = package, zipfile.ZipFile(io.BytesIO(data)).infolist()

    def read(self, size: int | None = -1, /) -> bytes:
        at = bisect.bisect(self._members, self.tell(), key=lambda member: member.header_offset)
        self._package.in_hand = self._members[at - 1].filename
        return super().read(size)


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        if sum(member.file_size for member in archive.infolist()) > UNPACKED_BYTES:
            raise Refused(f"unpacks to more than the limit of {UNPACKED_BYTES >> 20} MB")
        self.in_hand = ""  # the part that was read last, which is the likely one when a reader fails
        self._archive = archive
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        self._replaced: dict[str, bytes] = {}
        self._parsed: dict[str, Element] = {}
        self._relations: dict[str, dict[str, tuple[str, str]]] = {}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def spellings(self) -> dict[str, str]:
        """Each part's name as the file spells it, by its name in lower case."""
        return {name: spelled.replace("\\", "/") for name, spelled in self._names.items()}

    def read(self, name: str) -> bytes:
        """Strict Open XML differs from the usual kind in its namespaces, which are given as the usual ones."""
        self.in_hand = name
        data = self._replaced.get(name.lower()) or self._archive.read(self._names[name.lower()])
        return _STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", data) if b"purl.oclc" in data else data

    def replace(self, name: str, data: bytes) -> None:
        self._replaced[name.lower()] = data

    def xml(self, name: str) -> Element:
        """An empty element if there is no such part. What is changed in it, `rewritten` keeps."""
        if name not in self:
            return etree.Element("missing")
        self.in_hand = name
        if name.lower() not in self._parsed:
            self._parsed[name.lower()] = etree.fromstring(self.read(name), _PARSER)
        return self._parsed[name.lower()]

    def beside(self, part: str, address: str) -> str:
        path = posixpath.normpath(posixpath.join("/", posixpath.dirname(part), address)).lstrip("/")
        return path if path in self else unquote(path)

    def relations(self, part: str) -> dict[str, tuple[str, str]]:
        """By id: the last word of its type, and the part or the address that it points to."""
        if part not in self._relations:
            folder, name = posixpath.split(part)
            found = self._relations[part] = {}
            for item in self.xml(posixpath.join(folder, "_rels", f"{name}.rels")):
                target, is_outside = item.get("Target", ""), item.get("TargetMode") == "External"
                kind = item.get("Type", "").rpartition("/")[2]
                found[item.get("Id")] = kind, target if is_outside else self.beside(part, target)
        return self._relations[part]

    def target(self, part: str, element: Element, name: str = "id") -> str:
        return self.relations(part).get(element.get(RELATION + name), ("", ""))[1]

    def related(self, part: str, *kinds: str) -> list[str]:
        return [target for kind, target in self.relations(part).values() if kind in kinds and target in self]

    def lent(self, data: bytes) -> io.BytesIO:
        """`data` is from `rewritten`."""
        return _Lent(data, self)

    def rewritten(self) -> bytes:
        """For a library to read. Pictures are emptied, since none reads them."""
        out = io.BytesIO()
        with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, spelled in self.spellings().items():
                if name in self._parsed:
                    data = etree.tostring(self._parsed[name], encoding="utf-8", xml_declaration=True)
                else:
                    data = b"" if "/media/" in name else self.read(name)
                archive.writestr(spelled, data)
        return out.getvalue()
