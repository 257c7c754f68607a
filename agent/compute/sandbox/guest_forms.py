"""Inside the sandbox: makes pypdf fill a form as it was asked to, or say why not. By itself it skips what is amiss."""

import contextlib
import difflib
import functools
import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any

from pypdf.errors import PyPdfError
from pypdf.generic import ArrayObject, NameObject, NumberObject, StreamObject, TextStringObject

_EDITABLE = 1 << 18
_SIZE = re.compile(r"\d*\.?\d+(?=\s+Tf)")
_WIDE_LETTER = 0.62  # of the size
_SIGNED = 3
_UNFILLED = (None, "", "/Off")
_numbers = itertools.count()
_INHERITED = ("/FT", "/Ff", "/DA", "/Q", "/MaxLen", "/Opt")


@functools.cache
def say(note: str) -> None:
    """Once, however often the code does the thing."""
    print(f"[{note}]")


def lineage(widget: Any) -> list[Any]:
    fields = [widget]
    while "/Parent" in fields[-1] and isinstance(fields[-1]["/Parent"], dict) and len(fields) < 20:
        fields.append(fields[-1]["/Parent"])
    return fields


def name_of(widget: Any) -> str:
    return ".".join(field["/T"] for field in reversed(lineage(widget)) if "/T" in field)


def widgets_of(pages: Iterable[Any]) -> list[Any]:
    notes = (note.get_object() for page in pages if isinstance(page.annotations, list) for note in page.annotations)
    return [note for note in notes if isinstance(note, dict) and note.get("/Subtype") == "/Widget"]


def form_of(writer: Any) -> Any:
    """Pages that were once cut from a form may have fields, and no form."""
    if "/AcroForm" not in writer.root_object:
        writer.set_need_appearances_writer(False)
        roots = {id(root := lineage(widget)[-1]): root.indirect_reference for widget in widgets_of(writer.pages)}
        writer.root_object["/AcroForm"][NameObject("/Fields")] = ArrayObject(filter(None, roots.values()))
    return writer.root_object["/AcroForm"]


def drop_xfa(form: Any) -> None:
    """Adobe's viewers would show that copy of the form, with its old pages and values."""
    if "/XFA" in form and form.get("/Fields"):
        del form["/XFA"]
        say("The form's XFA copy is left out, so that every viewer shows the same. Its scripts no longer run.")


def _field(widget: Any) -> Any:
    """What holds its value. pypdf looks for a field's kind and flags only there."""
    field = next((field for field in lineage(widget) if "/T" in field), widget)
    for key in _INHERITED:
        if holder := next((one for one in lineage(widget) if key in one), None):
            field.setdefault(NameObject(key), holder.raw_get(key))
    if "/MaxLen" in field:
        widget[NameObject("/MaxLen")] = field["/MaxLen"]
    return field


def _named(name: str, everywhere: dict[str, list[Any]], here: dict[str, list[Any]]) -> str:
    """A name is of the whole form. On the pages that were named, a field also answers to the name that it had."""
    for scope in (here, everywhere):
        if name in scope:
            return name
        alike = [full for full, widgets in scope.items() if getattr(widgets[0], "former_name", "") == name]
        alike = alike or [full for full in scope if full.endswith(f".{name}")]
        if len(alike) == 1:
            return alike[0]
    hints = alike[:5] or difflib.get_close_matches(name, everywhere, 5, 0.4)
    hint = f" Did you mean {' or '.join(map(repr, hints))}?" if hints else " read_file names them."
    raise PyPdfError(f"The form has {'several fields' if alike else 'no field'} named {name!r}.{hint}")


def _state(name: str, widgets: list[Any], value: Any) -> str:
    looks = (widget["/AP"]["/N"] for widget in widgets if "/AP" in widget and "/N" in widget["/AP"])
    states = [*dict.fromkeys(s for look in looks if not isinstance(look, StreamObject) for s in look if s != "/Off")]
    if (state := f"/{str(value).removeprefix('/')}") in states or state == "/Off":
        return state
    if value is False or value == "":
        return "/Off"
    if len(states) < 2 and state.lower() in ("/true", "/yes", "/on"):
        return states[0] if states else "/Yes"
    if not states:
        return state
    raise PyPdfError(f"The field {name!r} takes {' or '.join(map(repr, [*states, '/Off']))}, not {value!r}.")


def _labels(field: Any) -> dict[str, str]:
    """Its choices as they show, by how they are stored."""
    options = (option.get_object() for option in (field["/Opt"] if "/Opt" in field else ()))  # noqa: SIM401
    return {pair[0]: pair[-1] for pair in (option if isinstance(option, list) else [option] for option in options)}


def _choice(name: str, field: Any, value: str) -> str:
    labels = _labels(field)
    if value in labels or not (value and labels):
        return value
    if stored := next((stored for stored, label in labels.items() if label == value), None):
        return stored
    if field.get("/Ff", 0) & _EDITABLE:
        return value
    raise PyPdfError(f"The field {name!r} takes one of {[*labels][:50]}, not {value!r}.")


def _checked(name: str, widgets: list[Any], value: Any) -> Any:
    field = _field(widgets[0])
    if isinstance(value, tuple):  # with a font and its size
        return _checked(name, widgets, value[0]), *value[1:]
    if field.get("/FT") == "/Sig":
        raise PyPdfError(f"The field {name!r} is for a digital signature, which cannot be made here.")
    if field.get("/FT") == "/Btn":
        return _state(name, widgets, value)
    if field.get("/FT") == "/Ch":
        return (
            [_choice(name, field, str(v)) for v in value]
            if isinstance(value, list)
            else _choice(name, field, str(value))
        )
    if "/MaxLen" in field and 0 < field["/MaxLen"] < len(str(value)):
        raise PyPdfError(f"The field {name!r} takes at most {field['/MaxLen']} characters, not {value!r}.")
    return str(value)


class _Undrawn(logging.Filter):
    """pypdf only logs that a font lacks some letters, and draws question marks."""

    was_heard = False

    def filter(self, record: logging.LogRecord) -> bool:
        is_it = "not supported by font encoding" in record.getMessage()
        self.was_heard |= is_it
        return not is_it and "Font dictionary for" not in record.getMessage()


@contextlib.contextmanager
def _for_now(holder: Any, key: str, value: Any) -> Iterator[None]:
    earlier, holder[NameObject(key)] = holder.pop(key, None), value
    try:
        yield
    finally:
        del holder[key]
        if earlier is not None:
            holder[NameObject(key)] = earlier


def _fitting(widget: Any, style: str, text: str, turn: int) -> TextStringObject:
    """The font and size to draw it in. pypdf cuts a long text off, and wraps or shrinks it only at size 0."""
    style = str(widget.get_inherited("/DA") or style or "/Helv 0 Tf 0 g")
    left, bottom, right, top = map(float, widget["/Rect"])
    room, size = abs(top - bottom if turn % 180 else right - left), _SIZE.search(style)
    is_long = size and max(map(len, text.splitlines() or [""])) * float(size[0]) * _WIDE_LETTER > room
    return TextStringObject(_SIZE.sub("0", style) if is_long else style)


def _fill_one(draw: Any, page: Any, widget: Any, value: Any, style: str, *, flatten: bool) -> bool:
    """Returns whether its font has all the letters.

    pypdf is shown this widget alone, under a name of its own, since it confuses fields whose names end alike.
    It is given a choice's labels, since it draws what it is given.
    """
    field, log, undrawn = _field(widget), logging.getLogger("pypdf.generic._appearance_stream"), _Undrawn()
    labels, is_a_button = _labels(field) if field.get("/FT") == "/Ch" else {}, field.get("/FT") == "/Btn"
    shown = [labels.get(item, item) for item in value] if isinstance(value, list) else labels.get(value, value)
    if not is_a_button:
        widget.pop("/AP", None)  # other fields may share it
        field.pop("/RV", None)  # formatted text, which a viewer would show instead
    turn = int(widget["/MK"].get("/R", 0)) % 360 if "/MK" in widget else 0
    with contextlib.ExitStack() as stack:
        stack.enter_context(_for_now(page, "/Annots", ArrayObject([widget])))
        stack.enter_context(_for_now(field, "/T", name := TextStringObject(f"filled{next(_numbers)}")))
        stack.enter_context(_for_now(field, "/Opt", ArrayObject(map(TextStringObject, labels.values()))))
        stack.enter_context(_for_now(page, "/Rotate", NumberObject(turn)))  # pypdf goes by this, and not the field's
        if isinstance(shown, str) and not is_a_button:
            stack.enter_context(_for_now(widget, "/DA", _fitting(widget, style, shown, turn)))
        stack.callback(log.removeFilter, undrawn)
        log.addFilter(undrawn)
        draw(page, {name: shown})
        if undrawn.was_heard and isinstance(shown, str):  # pypdf can give this font most Latin letters
            undrawn.was_heard, shown = False, (shown, "/Helvetica", 0)
            draw(page, {name: shown})
        if flatten:
            draw(page, {name: shown}, flatten=True)
    if is_a_button:
        widget.pop("/V", None)
        field[NameObject("/V")] = NameObject(value)
    elif labels and isinstance(value, str):
        field[NameObject("/V")] = TextStringObject(value)
    elif labels and isinstance(value, list):
        field[NameObject("/V")] = ArrayObject(map(TextStringObject, value))
    return not undrawn.was_heard


def _leave_to_the_viewer(writer: Any, widget: Any, *, flatten: bool) -> None:
    lacks = f"The font of the field {name_of(widget)!r} lacks some letters of its value"
    if flatten:
        raise PyPdfError(f"{lacks}, so it cannot be flattened. Fill it without flatten.")
    widget.pop("/AP", None)
    writer.set_need_appearances_writer()
    say(f"{lacks}. The value is stored, but some viewers will show or print it blank. Tell the person so.")


def _present(widget: Any) -> Any:
    """The value of a field that is only to be flattened."""
    if (field := _field(widget)).get("/FT") == "/Btn":
        return str(field.get("/V") or widget.get("/AS") or "/Off")
    return field["/V"] if "/V" in field and isinstance(field["/V"], str | list) else None


def _by_name(pages: Iterable[Any]) -> dict[str, list[Any]]:
    widgets: dict[str, list[Any]] = {}
    for widget in widgets_of(pages):
        widgets.setdefault(name_of(widget), []).append(widget)
    return widgets


def filling(fill: Any) -> Any:
    @functools.wraps(fill)
    def filled(
        writer: Any, page: Any, fields: Any, flags: Any = 0, auto_regenerate: Any = None, flatten: bool = False
    ) -> None:
        if not (everywhere := _by_name(writer.pages)):
            raise PyPdfError("These pages have no fields to fill. Write on them with pypdf.annotations.FreeText.")
        form = form_of(writer)
        pages = list(writer.pages) if page is None else page if isinstance(page, list) else [page]
        here, values = _by_name(pages), dict[int, Any]()
        for given, value in fields.items():
            name = _named(given, everywhere, here)
            checked = value if value is None else _checked(name, everywhere[name], value)
            values |= {id(widget): checked for widget in everywhere[name]}
        if auto_regenerate:
            writer.set_need_appearances_writer()
        drop_xfa(form)
        if form.get("/SigFlags") == _SIGNED:
            say("The PDF is digitally signed, and a changed copy's signature will not hold.")
        others = (name for name, widgets in here.items() if id(widgets[0]) not in values)
        if flatten and (left := [name for name in others if _present(here[name][0]) not in _UNFILLED]):
            say(f"These filled fields were not flattened: {left[:20]}. To flatten one as it is, give it None.")
        draw = functools.partial(fill, writer, flags=flags, auto_regenerate=None)
        for one in writer.pages:
            is_flat = flatten and any(one is chosen for chosen in pages)
            for widget in (widget for widget in widgets_of([one]) if id(widget) in values):
                if (value := values[id(widget)]) is None and is_flat:
                    value = _present(widget)
                if value is not None and not _fill_one(
                    draw, one, widget, value, form.get_inherited("/DA"), flatten=is_flat
                ):
                    _leave_to_the_viewer(writer, widget, flatten=flatten)

    return filled
