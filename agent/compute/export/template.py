"""A team's template, copied without its sample content. Only the parts that are known to be wanted come along."""

import io
import posixpath
import zipfile
from collections.abc import Collection
from typing import Any
from urllib.parse import quote

from lxml import etree

from agent.documents.package import RELATION, Package
from agent.errors import Refused

_OFFICE = "application/vnd.openxmlformats-officedocument."
_KINDS = {  # by the target's ending: the main part's root and type, and the program
    ".docx": ("document", f"{_OFFICE}wordprocessingml.document.main+xml", "Word"),
    ".pptx": ("presentation", f"{_OFFICE}presentationml.presentation.main+xml", "PowerPoint"),
}
_TYPES = "http://schemas.openxmlformats.org/package/2006/content-types"
_RELATIONS = "http://schemas.openxmlformats.org/package/2006/relationships"
_NEVER = {"slide", "notesSlide", "comments", "vbaProject", "attachedTemplate", "printerSettings", "customXml", "tags"}
# What a part needs without naming it by its id.
_IMPLIED = {"theme", "themeOverride", "slideMaster", "vmlDrawing", "chartStyle", "chartColorStyle", "diagramDrawing"}


def remove(elements: Any) -> None:
    for element in list(elements):
        if (parent := element.getparent()) is not None:
            parent.remove(element)


def _ids(element: Any) -> list[str]:
    return [value for key, value in element.items() if value and (key.startswith(RELATION) or key.endswith("}relid"))]


class Template:
    """Change its parts' XML through `package`, and then take `emptied`."""

    def __init__(self, data: bytes, ending: str) -> None:
        root, self._main_type, program = _KINDS[ending]
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise Refused(f"has a password, or is in an old format. Save it in {program} as a plain {ending}")
        self.package = Package(zipfile.ZipFile(io.BytesIO(data)))
        self.main = next(iter(self.package.related("", "officeDocument")), "")
        self.root = self.package.xml(self.main)
        if etree.QName(self.root).localname != root:
            raise Refused(f"is not a {program} file, whatever its name says")
        if self.root.get("conformance") == "strict" or self.root.get(f"{{{self.root.nsmap.get('w')}}}conformance"):
            raise Refused(f"is in Strict Open XML. Save it in {program} as an ordinary {ending}")
        listed = self.package.xml("[Content_Types].xml")
        self._types = {(e.get("PartName") or e.get("Extension", "")).lower(): e.get("ContentType") for e in listed}

    def parts(self, *kinds: str) -> list[Any]:
        """The XML of the main part's relations of these kinds."""
        return [self.package.xml(part) for part in self.package.related(self.main, *kinds)]

    def _type(self, part: str) -> str:
        listed = self._types.get(f"/{part}".lower()) or self._types.get(part.rpartition(".")[2].lower())
        return self._main_type if part == self.main else listed or "application/octet-stream"

    def _copy(self, part: str, implied: Collection[str]) -> tuple[bytes, dict[str, tuple[str, str, bool]]]:
        """Its bytes, and the relations that it still needs: by id, the type, the target, and if that is outside."""
        root = self.package.xml(part) if self._type(part).endswith("+xml") and "svg" not in self._type(part) else None
        users = [] if root is None else [element for element in root.iter(etree.Element) if _ids(element)]
        used, kept, known = {name for user in users for name in _ids(user)}, {}, self.package.relations(part)
        folder, name = posixpath.split(part)
        for item in self.package.xml(posixpath.join(folder, "_rels", f"{name}.rels")):
            (kind, target), is_outside = known[item.get("Id")], item.get("TargetMode") == "External"
            is_wanted = root is None or item.get("Id") in used or kind in implied
            if is_wanted and kind not in _NEVER and (is_outside or target in self.package):
                kept[item.get("Id")] = item.get("Type"), target, is_outside
        if root is None:
            return self.package.read(part), kept
        remove(user for user in users if not kept.keys() >= set(_ids(user)))
        return etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True), kept

    def emptied(self, *kinds: str) -> io.BytesIO:
        """With the main part, its relations of these kinds, and all that their XML still points to."""
        types = etree.Element(f"{{{_TYPES}}}Types", nsmap={None: _TYPES})
        names, waiting, out = dict[str, str](), list[str](), io.BytesIO()

        def name_of(part: str) -> str:
            if part.lower() not in names:
                names[part.lower()] = quote(part)
                waiting.append(part)
            return names[part.lower()]

        def listed(relations: dict[str, tuple[str, str, bool]]) -> bytes:
            root = etree.Element(f"{{{_RELATIONS}}}Relationships", nsmap={None: _RELATIONS})
            for key, (kind, target, is_outside) in relations.items():
                where = (
                    {"Target": target, "TargetMode": "External"} if is_outside else {"Target": f"/{name_of(target)}"}
                )
                etree.SubElement(root, f"{{{_RELATIONS}}}Relationship", Id=key, Type=kind, **where)
            return bytes(etree.tostring(root))

        with zipfile.ZipFile(out, "w") as archive:
            archive.writestr("_rels/.rels", listed({"rId1": (f"{RELATION[1:-1]}/officeDocument", self.main, False)}))
            for part in waiting:  # which grows meanwhile
                data, relations = self._copy(part, kinds if part == self.main else _IMPLIED)
                folder, name = posixpath.split(path := name_of(part))
                archive.writestr(path, data)
                archive.writestr(posixpath.join(folder, "_rels", f"{name}.rels"), listed(relations))
                etree.SubElement(types, f"{{{_TYPES}}}Override", PartName=f"/{path}", ContentType=self._type(part))
            archive.writestr("[Content_Types].xml", etree.tostring(types))
        return out
