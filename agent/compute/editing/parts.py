"""A document's parts as they were saved. A part that is not named as changed is written back with the same bytes."""

import copy
import io
import itertools
import posixpath
import zipfile
from collections.abc import Mapping

from lxml import etree

from agent.compute.editing.records import Element
from agent.documents.package import RELATION, Package

_PARSER = etree.XMLParser(resolve_entities=False, huge_tree=True)
_RELATIONS = "http://schemas.openxmlformats.org/package/2006/relationships"
_STRICT = "http://purl.oclc.org/ooxml/officeDocument/relationships"
_TYPES = "[Content_Types].xml"


def _key(name: str) -> str:
    return name.replace("\\", "/").lower()


def _written(root: Element) -> bytes:
    return bytes(etree.tostring(root.getroottree(), encoding="UTF-8", standalone=True))


class Parts:
    def __init__(self, data: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self.package = Package(self._archive)  # for finding parts. What it parses is not as it was saved
        self._members = {_key(member.filename): member for member in self._archive.infolist()}
        self._roots: dict[str, Element] = {}
        self._changed: list[Element] = []

    def xml(self, name: str) -> Element:
        if _key(name) not in self._roots:
            self._roots[_key(name)] = etree.fromstring(self._saved(name), _PARSER)
        return self._roots[_key(name)]

    def change(self, element: Element) -> None:
        """Names the part that it is in."""
        if (root := element.getroottree().getroot()) not in self._changed:
            self._changed.append(root)

    def _put(self, name: str, root: Element) -> None:
        self._members[_key(name)], self._roots[_key(name)] = zipfile.ZipInfo(name), root
        self._members[_key(name)].compress_type = zipfile.ZIP_DEFLATED
        self.change(root)

    def add(self, stem: str, root: Element, content_type: str) -> str:
        """Returns the new part's name, which is `stem`, with a number if that is taken."""
        names = (f"{stem}{number or ''}.xml" for number in itertools.count())
        name = next(name for name in names if _key(name) not in self._members)
        self._put(name, root)
        if _key(_TYPES) in self._members:
            self.change(types := self.xml(_TYPES))
            if not any(_key(item.get("PartName", "")) == _key(f"/{name}") for item in types):
                tag = etree.QName(etree.QName(types).namespace, "Override")
                etree.SubElement(types, tag, PartName=f"/{name}", ContentType=content_type)
        return name

    def relate(self, owner: str, name: str, kind: str) -> str:
        """Makes `owner` point to the part. Returns the relation's id."""
        folder, file = posixpath.split(owner)
        if _key(listing := f"{folder}/_rels/{file}.rels") not in self._members:
            self._put(listing, etree.Element(f"{{{_RELATIONS}}}Relationships", nsmap={None: _RELATIONS}))
        self.change(relations := self.xml(listing))
        taken = {item.get("Id") for item in relations}
        key = next(f"rId{n}" for n in itertools.count(1) if f"rId{n}" not in taken)
        target = posixpath.relpath(f"/{name}", f"/{folder}")
        tag = f"{{{_RELATIONS}}}Relationship"
        etree.SubElement(relations, tag, Id=key, Type=f"{self.relations}/{kind}", Target=target)
        return key

    @property
    def relations(self) -> str:
        """The namespace of relations, of which Strict Open XML has its own."""
        return _STRICT if f"{_STRICT}/officeDocument".encode() in self._saved("_rels/.rels") else RELATION[1:-1]

    def _saved(self, name: str) -> bytes:
        return self._archive.read(self._members[_key(name)]) if _key(name) in self._members else b""

    def as_they_stand(self, stand_ins: Mapping[Element, Element]) -> bytes:
        """Only for a reader: it is not compressed, and has no pictures. `stand_ins` take the place of some roots."""
        with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
            for key, member in self._members.items():
                if (root := self._roots.get(key)) is not None:
                    archive.writestr(member.filename, _written(stand_ins.get(root, root)))
                else:
                    archive.writestr(member.filename, b"" if "/media/" in key else self._archive.read(member))
        return out.getvalue()

    def saved(self) -> bytes:
        with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
            for key, member in self._members.items():
                data = (
                    _written(self._roots[key]) if self._roots.get(key) in self._changed else self._archive.read(member)
                )
                entry = copy.copy(member)
                entry.extra = b""  # it may state the old sizes
                archive.writestr(entry, data)
        return out.getvalue()
