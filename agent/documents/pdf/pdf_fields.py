"""A PDF form's fields: what each holds, and what code needs to fill it."""

import json
from collections.abc import Iterator
from typing import Any

import pypdf

from agent.documents import marks
from agent.text.lines import counted, one_line, shortened

_READ_ONLY, _REQUIRED, _MULTILINE, _RADIO, _PUSHED, _EDITABLE, _SEVERAL = (1 << n for n in (0, 1, 12, 15, 16, 18, 21))
_HIDDEN = 2
_MOST_CHOICES = 30


def _lineage(field: Any) -> Iterator[Any]:
    for _ in range(20):  # a broken file's parents may go round
        yield field
        if "/Parent" not in field or not isinstance(field := field["/Parent"], dict):
            break


def _inherited(widget: Any, key: str) -> Any:
    value = next((field[key] for field in _lineage(widget) if key in field), None)
    if isinstance(value, pypdf.generic.StreamObject):
        return pypdf.generic.create_string_object(value.get_data())
    return None if isinstance(value, pypdf.generic.NullObject) else value


def _quoted(text: Any) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def _options(widget: Any) -> list[tuple[str, str]]:
    """Each as it is stored and as it shows."""
    options = (option.get_object() for option in _inherited(widget, "/Opt") or ())
    pairs = (option if isinstance(option, list) else [option] for option in options)
    return [(str(pair[0].get_object()), str(pair[-1].get_object())) for pair in pairs if pair]


def _button(widget: Any, flags: int) -> tuple[str, list[str]]:
    looks = widget["/AP"].get("/N") if "/AP" in widget else None
    looks = looks.get_object() if looks and not isinstance(looks.get_object(), pypdf.generic.StreamObject) else {}
    on = next((str(name) for name in looks if name != "/Off"), "")
    state = str(widget["/AS"] if "/AS" in widget else _inherited(widget, "/V") or "/Off").lstrip("/")
    is_ticked = state != "Off" and (not on or state == on[1:])
    name = on[1:] or state
    if name.isdigit() and int(name) < len(options := _options(widget)):
        name = options[int(name)][1]
    is_named = name not in ("Off", "Yes", "On") and (is_ticked or name != on[1:])
    about = [f"{'radio button' if flags & _RADIO else 'checkbox'}, on={_quoted(on)}"] if on else []
    return marks.box(is_ticked=is_ticked) + (f" {name}" if is_named else ""), about


def _choice(widget: Any, flags: int, value: Any) -> tuple[str, list[str]]:
    options = _options(widget)
    chosen = [str(item.get_object()) for item in (value if isinstance(value, list) else [value] if value else [])]
    if (shown := ", ".join(dict(options).get(item, item) for item in chosen)).strip():
        return shown, []
    named = [_quoted(stored) + (f" for {label}" if label != stored else "") for stored, label in options]
    more = f" and {len(named) - _MOST_CHOICES} more" if len(named) > _MOST_CHOICES else ""
    kind = "any text, or one" if flags & _EDITABLE else "several" if flags & _SEVERAL else "one"
    return "", [f"{kind} of {' / '.join(named[:_MOST_CHOICES])}{more}" if named else "choice"]


def described(widget: Any, beside: str) -> str:
    """`beside` is the nearest text, where the line has several."""
    kind, value, flags = _inherited(widget, "/FT"), _inherited(widget, "/V"), int(_inherited(widget, "/Ff") or 0)
    name = ".".join(reversed([str(field["/T"]) for field in _lineage(widget) if "/T" in field]))
    label, about = one_line(str(_inherited(widget, "/TU") or "")) or one_line(name), list[str]()
    if kind == "/Btn" and flags & _PUSHED:
        return ""
    if kind == "/Sig":
        return f"[Field {label}: {'signed (not checked)' if value else 'not signed'}]"
    if kind == "/Btn":
        value, about = _button(widget, flags)
    elif kind == "/Ch":
        value, about = _choice(widget, flags, value)
    elif not str(value or "").strip():
        most = _inherited(widget, "/MaxLen")
        about = [
            "lines of text" if flags & _MULTILINE else "text",
            *[f"at most {counted(int(most or 0), 'character')}"] * bool(most),
        ]
    value = one_line(str(value or ""))
    if int(widget["/F"] if "/F" in widget else 0) & _HIDDEN:  # noqa: SIM401 (only [] follows a reference)
        if not value:
            return ""
        about.append("hidden")
    if not value:
        about += ["required"] * bool(flags & _REQUIRED) + ["read-only"] * bool(flags & _READ_ONLY)
    if about and beside.strip() and (flags & _RADIO or not _inherited(widget, "/TU")):
        words = marks.finished(marks.told_apart(beside)).replace("[", marks.BRACKET)
        about.append(f"beside “{shortened(words, 40)}”")
    about = [f"name={_quoted(name)}"] * (name != label) + about
    return f"[Field {label}: {value or 'empty'}]" + (f" ({', '.join(about)})" if about else "")
