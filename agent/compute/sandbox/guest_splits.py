"""Inside the sandbox: a saved PDF holds nothing of the pages that were left out of it.

By itself pypdf saves a removed page, and any page that a link leads to, with its text, pictures and fields. No viewer
shows them, but anyone who is sent the file can get them out.
"""

import functools
import re
from collections.abc import Iterator
from typing import Any

from pypdf.errors import PyPdfError
from pypdf.generic import ArrayObject, IndirectObject, NameObject, NullObject, NumberObject, StreamObject

from agent.compute.sandbox.guest_forms import drop_xfa, widgets_of

_DRAWN = re.compile(rb"(/[^\s/]+)\s+Do\b")
_PLAIN_NAME = re.compile(r"/[\w.-]+", re.ASCII)


def _is_left_out(item: Any, pages: set[int]) -> bool:
    is_a_page = isinstance(item, dict) and item.get("/Type") == "/Page"
    return is_a_page and item.indirect_reference.idnum not in pages


def _keep_fields(holder: Any, key: str, shown: set[int]) -> bool:
    """Those with a widget among `shown`. Returns whether there are any."""

    def is_shown(field: Any) -> bool:
        return _keep_fields(field, "/Kids", shown) if "/Kids" in field else id(field) in shown

    fields = (field for field in holder[key] if isinstance(field.get_object(), dict))
    holder[NameObject(key)] = ArrayObject(field for field in fields if is_shown(field.get_object()))
    return bool(holder[key])


def _chain(parent: Any, marks: list[Any]) -> None:
    """Makes them its bookmarks, in that order."""
    for key in ("/First", "/Last", "/Count"):
        parent.pop(key, None)
    for before, mark, after in zip([None, *marks], marks, [*marks[1:], None], strict=False):
        for key, other in (("/Prev", before), ("/Next", after), ("/Parent", parent)):
            mark.pop(key, None)
            if other is not None:
                mark[NameObject(key)] = other.indirect_reference
    if marks:
        parent[NameObject("/First")] = marks[0].indirect_reference
        parent[NameObject("/Last")] = marks[-1].indirect_reference
        parent[NameObject("/Count")] = NumberObject(len(marks))


def _kept_bookmarks(outline: list[Any], pages: set[int]) -> list[Any]:
    """In `outline`, a list holds the children of the bookmark before it. Those of a dropped one take its place."""
    kept = []
    for item, following in zip(outline, [*outline[1:], None], strict=False):
        if not isinstance(item, list):
            children = _kept_bookmarks(following, pages) if isinstance(following, list) else []
            is_a_heading = children and not {"/Dest", "/A"} & {*item.node}
            if is_a_heading or getattr(item.raw_get("/Page"), "idnum", None) in pages:
                _chain(item.node, children)
                kept.append(item.node)
            else:
                kept += children
    return kept


def _entry(holder: Any, key: str) -> Any:
    return holder[key] if isinstance(holder, dict) and key in holder else None


def _leads_to(place: Any, pages: set[int]) -> bool:
    place = _entry(place.get_object(), "/D") or place.get_object()
    return isinstance(place, list) and any(getattr(page, "idnum", None) in pages for page in place[:1])


def _keep_destinations(root: Any, pages: set[int]) -> None:
    """Their names often repeat headings. Old files have them in a dictionary, and newer ones in a tree."""
    if isinstance(places := _entry(root, "/Dests"), dict):
        for name in [name for name, place in places.items() if not _leads_to(place, pages)]:
            del places[name]
    if isinstance(tree := _entry(_entry(root, "/Names"), "/Dests"), dict):
        kept, waiting, seen = ArrayObject(), [tree], set[int]()
        while waiting:
            if id(node := waiting.pop()) not in seen:
                seen.add(id(node))
                waiting += (kid.get_object() for kid in reversed(_entry(node, "/Kids") or []))
                names = _entry(node, "/Names") or []
                for name, place in zip(names[::2], names[1::2], strict=False):
                    kept += [name, place] if _leads_to(place, pages) else []
        tree.clear()
        tree[NameObject("/Names")] = kept


def _forget_other_pages(writer: Any, pages: set[int]) -> None:
    root = writer.root_object
    for key in ("/StructTreeRoot", "/MarkInfo"):  # tags repeat the headings, and describe the pictures
        root.pop(key, None)
    if isinstance(form := root.get("/AcroForm", NullObject()).get_object(), dict):
        drop_xfa(form)
        shown = {id(widget) for widget in widgets_of(writer.pages)}
        for key in {"/Fields", "/CO"} & {*form}:  # the second is the order in which they are calculated
            _keep_fields(form, key, shown)
    if outline := writer.outline:
        _chain(root["/Outlines"], _kept_bookmarks(outline, pages))
    _keep_destinations(root, pages)


def _drawn_by(holder: Any, things: Any) -> list[Any]:
    """Of the pictures and forms in its resources, which all the pages of a file may share."""
    try:
        content = holder if isinstance(holder, StreamObject) else holder.get_contents()
        names = {name.decode("latin-1") for name in _DRAWN.findall(b"" if content is None else content.get_data())}
        drawn = [name for name in things if name in names]
        borrows = any(things[name].get("/Subtype") == "/Form" and "/Resources" not in things[name] for name in drawn)
    except Exception:  # what a broken page draws cannot be told
        return list(things.values())
    is_known = not borrows and all(map(_PLAIN_NAME.fullmatch, names))
    return [things.raw_get(name) for name in (drawn if is_known else things)]


def _parts(item: Any) -> Iterator[Any]:
    if isinstance(item, list):
        yield from item
    elif isinstance(item, dict):
        draws = isinstance(item, StreamObject) or item.get("/Type") == "/Page"
        for key, value in item.items():
            resources = value.get_object() if draws and key == "/Resources" else None
            if isinstance(resources, dict) and "/XObject" in resources and isinstance(resources["/XObject"], dict):
                yield from (_Alone(holder) for holder in (value, resources.get("/XObject")))
                yield from (part for name, part in resources.items() if name != "/XObject")
                yield from _drawn_by(item, resources["/XObject"])
            else:
                yield value


class _Alone:
    """An object that is needed, though not all that it names may be."""

    def __init__(self, reference: Any) -> None:
        self.number = getattr(reference, "idnum", 0)


def _needed(writer: Any, pages: set[int]) -> set[int]:
    """The numbers of the objects that can be reached without passing through a page that was left out."""
    starts = (writer.root_object, writer._info, writer._encrypt_entry)
    waiting = [start.indirect_reference for start in starts if start is not None]
    objects, seen, alone = dict(enumerate(writer._objects, 1)), set[int](), set[int]()
    while waiting:
        if isinstance(item := waiting.pop(), _Alone):
            alone.add(item.number)
        elif not isinstance(item, IndirectObject):
            waiting += _parts(item)
        elif item.idnum not in seen and not _is_left_out(found := objects.get(item.idnum), pages):
            seen.add(item.idnum)
            waiting.append(found)
    return seen | alone


def saving(write: Any) -> Any:
    @functools.wraps(write)
    def saved(writer: Any, stream: Any) -> None:
        writer._resolve_links()
        objects, pages = writer._objects, {page.indirect_reference.idnum for page in writer.pages}
        is_a_part = getattr(writer, "has_lost_pages", False) or any(_is_left_out(item, pages) for item in objects)
        if is_a_part and writer.incremental:
            raise PyPdfError("An incremental save keeps the removed pages inside the file. Use clone_from instead.")
        if is_a_part:
            _forget_other_pages(writer, pages)
        if not writer.incremental:
            needed = _needed(writer, pages)
            writer._objects = [item if n in needed else NullObject() for n, item in enumerate(objects, 1)]
        try:
            write(writer, stream)
        finally:
            writer._objects = objects  # the code may go on with it

    return saved


def removing(remove: Any) -> Any:
    """With clean=True, nothing else shows that there was a page."""

    @functools.wraps(remove)
    def removed(writer: Any, *rest: Any, **options: Any) -> None:
        writer.has_lost_pages = True
        remove(writer, *rest, **options)

    return removed
