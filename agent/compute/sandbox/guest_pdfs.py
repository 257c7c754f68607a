"""Inside the sandbox: makes pypdf open encrypted forms, and keep every field apart when pages are copied."""

import functools
import hashlib
import io
import itertools
import os
from pathlib import Path
from typing import Any

import pypdf
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, TextStringObject

from agent.compute.sandbox import guest_forms, guest_splits
from agent.compute.sandbox.guest_forms import form_of, lineage, name_of, say, widgets_of

ANSWERED = Path("/answered")


def _unlocked(source: Any) -> bytes | None:
    if not any(ANSWERED.glob("*.pdf")):
        return None
    if isinstance(source, str | os.PathLike):
        data = Path(source).read_bytes()
    else:
        source.seek(0)
        data = source.read()
    copy = ANSWERED / f"{hashlib.sha256(data).hexdigest()}.pdf"
    return copy.read_bytes() if copy.exists() else None


def _opening(begin: Any) -> Any:
    def opened(reader: Any, stream: Any, strict: bool = False, password: Any = None, **options: Any) -> None:
        if (plain := _unlocked(stream)) is None:
            begin(reader, stream, strict, password, **options)
            return
        say("A PDF was encrypted, but opens without a password. What is saved from it is not encrypted.")
        begin(reader, io.BytesIO(plain), strict, **options)
        reader.decrypt = lambda password: pypdf.PasswordType.USER_PASSWORD

    return opened


def _keep_apart(writer: Any, added: list[Any], taken: set[str]) -> None:
    """Fields of one name share one value, so a second form would show the first one's."""
    fields = form_of(writer).setdefault(NameObject("/Fields"), ArrayObject()).get_object()
    trees: dict[int, list[Any]] = {}
    for widget in added:
        trees.setdefault(id(lineage(widget)[-1]), []).append(widget)
    listed = {id(field.get_object()) for field in fields}
    for key, widgets in trees.items():
        root = lineage(widgets[0])[-1]
        if key not in listed and root.indirect_reference:
            fields.append(root.indirect_reference)
        if "/T" in root and any(name_of(widget) in taken for widget in widgets):
            old, own = root["/T"], {name_of(widget) for widget in added}
            for widget in widgets:
                widget.former_name = name_of(widget)
            for number in itertools.count(2):
                root[NameObject("/T")] = TextStringObject(f"{old}_{number}")
                if not any(name_of(widget) in taken or name_of(widget) in own for widget in widgets):
                    break
            say("Fields of the same name would share a value, so later ones are numbered: name_2, or top_2.name.")


def _merging(merge: Any) -> Any:
    @functools.wraps(merge)
    def merged(writer: Any, position: Any, fileobj: Any, *rest: Any, **options: Any) -> None:
        reader = fileobj if hasattr(fileobj, "pages") else pypdf.PdfReader(fileobj)
        if "/AcroForm" not in reader.root_object and not widgets_of(reader.pages):
            merge(writer, position, reader, *rest, **options)
            return
        before, had_a_form = (
            {id(widget): widget for widget in widgets_of(writer.pages)},
            "/AcroForm" in writer.root_object,
        )
        if before:
            writer.reset_translation(reader)  # or a form that is added twice would be one form
        merge(writer, position, reader, *rest, **options)
        added = [widget for widget in widgets_of(writer.pages) if id(widget) not in before]
        _keep_apart(writer, added, {name_of(widget) for widget in before.values()})
        theirs, ours = reader.root_object.get("/AcroForm", DictionaryObject()).get_object(), form_of(writer)
        if theirs.get("/NeedAppearances") == True:  # noqa: E712 (pypdf's false is truthy)
            writer.set_need_appearances_writer()
        if had_a_form or len(writer.pages) != len(reader.pages):
            guest_forms.drop_xfa(ours)

    return merged


def _adding(add: Any, *, at_the_end: bool) -> Any:
    """By itself, a page comes without its form, and its fields without the names and values that they inherit."""

    @functools.wraps(add)
    def added(writer: Any, page: Any, *rest: Any, **options: Any) -> Any:
        source = page.indirect_reference.pdf if getattr(page, "indirect_reference", None) else writer
        is_plain = len(rest) + len(options) <= (not at_the_end) and "excluded_keys" not in options
        if not (is_plain and source is not writer and widgets_of([page])):
            return add(writer, page, *rest, **options)
        count = len(writer.pages)
        index = count if at_the_end else rest[0] if rest else options.get("index", 0)
        index = min(index, count) if index >= 0 else count + index
        writer.merge(index if index < count else None, source, pages=[page], import_outline=False)
        return writer.pages[index]

    return added


def mend() -> None:
    reader: Any = pypdf.PdfReader
    writer: Any = pypdf.PdfWriter
    reader.__init__ = _opening(reader.__init__)
    writer.merge = _merging(writer.merge)
    writer.add_page = _adding(writer.add_page, at_the_end=True)
    writer.insert_page = _adding(writer.insert_page, at_the_end=False)
    writer.update_page_form_field_values = guest_forms.filling(writer.update_page_form_field_values)
    writer.write_stream = guest_splits.saving(writer.write_stream)
    writer.remove_page = guest_splits.removing(writer.remove_page)
