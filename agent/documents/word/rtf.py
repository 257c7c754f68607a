"""RTF. anydoc reads it, once the changes, powers, signs, labels and margins that it would drop are made into text.

So is a table inside a table, whose cells anydoc would shift.
"""

import re
from dataclasses import dataclass, replace

from agent.documents import blocks, marks
from agent.documents.word import fields, powers, rtf_lists
from agent.documents.word.rtf_tokens import TOKEN, characters, escaped, group_end, words_of

_AUTHORS = re.compile(rb"\\revtbl\s*((?:\{[^{}]*\}\s*)*)")
_FONT_OF_SIGNS = re.compile(
    rb"\\f(\d+)(?:\\(?!f\d)[a-z]++-?\d*+|\{[^{}]*\}|\s)*+(Symbol|W(?:ing|eb)dings(?: \d)?)\s*[;{]", re.IGNORECASE
)
_NOT_TEXT = {b"fonttbl", b"colortbl", b"stylesheet", b"info", b"pict", b"nonshppict"}
_TRACKED = {b"deleted", b"revised"}
_OWN_TEXT = {b"footnote", b"shptxt"}
_TAKEN = {b"listtext", b"pntext", b"pn", b"nesttableprops", b"nonesttables"}
_SHOWN = {b"annotation": escaped(f"{marks.BRACKET}Comment"), b"header": b"[Header", b"footer": b"[Footer"}
_ENDS = {b"par", b"cell", b"nestcell", b"sect"}
_NUMBERS = {b"revauth": "inserter", b"revauthdel": "deleter", b"f": "font", b"uc": "fallback", b"ilvl": "level"}
_CHARACTERS = {b"u", b"tab", b"emdash", b"endash", b"lquote", b"rquote", b"ldblquote", b"rdblquote", b"bullet"}


@dataclass(frozen=True)
class _State:
    """Of a group."""

    shift: str = ""
    raised: int = 0  # by hand, in half-points
    changes: tuple[bytes, ...] = ()
    inserter: int = 0
    deleter: int = 0
    font: int = -1
    fallback: int = 1  # how many characters follow a Unicode one, for programs that cannot read it
    level: int = 0  # in its list
    old_list: bytes = b""
    is_nested: bool = False  # in a table inside a table
    is_a_note: bool = False
    is_text: bool = True
    is_aside: bool = False  # a comment or a margin, which becomes a part of the line that it stands in
    ending: bytes = b""


def _after(state: _State, word: bytes, number: int | None) -> _State:
    if word in (b"deleted", b"revised", b"v"):
        others = tuple(change for change in state.changes if change != word)
        return replace(state, changes=others if number == 0 else (*others, word))
    if word in (b"super", b"sub", b"nosupersub"):
        return replace(state, shift={b"super": marks.UP, b"sub": marks.DOWN}.get(word, "") if number != 0 else "")
    if word in (b"up", b"dn"):
        return replace(state, raised=(6 if number is None else number) * (1 if word == b"up" else -1))
    if word in _NUMBERS:
        return replace(state, **{_NUMBERS[word]: number or 0})  # type: ignore[arg-type]
    if word == b"itap":
        return replace(state, is_nested=(number or 0) > 1)
    if word == b"pard":
        return replace(state, level=0, old_list=b"", is_nested=False)
    return replace(state, shift="", raised=0, changes=(), font=-1) if word == b"plain" else state


def _fences(state: _State, authors: list[bytes]) -> tuple[bytes, bytes]:
    kinds = {
        b"revised": (marks.INSERTED, state.inserter),
        b"deleted": (marks.DELETED, state.deleter),
        b"v": (marks.HIDDEN, -1),
    }
    opening = b""
    for kind, author in (kinds[change] for change in state.changes):
        by = b" by " + authors[author] if 0 <= author < len(authors) else b""
        opening += escaped(marks.OPEN + kind) + by + escaped(marks.SAYS)
    closing = (marks.LEVEL if state.shift else "") + marks.CLOSE * len(state.changes)
    return opening + escaped(state.shift), escaped(closing)


class _Speller:
    def __init__(self, data: bytes) -> None:
        table = _AUTHORS.search(data)
        self._authors = re.findall(rb"\{([^{}]*?);?\}", table[1]) if table else []
        self._data = data
        self._out: list[bytes] = []
        self._states = [_State()]
        self._fenced = (b"", b"")
        self._commenter = b""
        start = data.find(rb"\fonttbl")
        named = _FONT_OF_SIGNS.findall(data[start : group_end(data, start)]) if start > 0 else []
        self._fonts = {int(number): name.decode() for number, name in named}
        self._old_style = rtf_lists.OldStyle()
        self._has_new_lists = rb"\listoverride" in data
        self._start = 0  # where in `_out` the paragraph's label goes
        self._label: bytes | None = None
        self._has_words = self._is_in_a_row = self._field_is_shown = False
        self._to_skip = 0
        self._untouched_by: set[bytes] = set()  # the kinds of change that some of the paragraph's words are free of
        self._break: tuple[int, _State] | None = None  # where in `_out` the paragraph before has a tracked end

    def _fence(self, fences: tuple[bytes, bytes] = (b"", b"")) -> None:
        if fences != self._fenced:
            self._out += [self._fenced[1], fences[0]]
            self._fenced = fences

    def _mark_start(self) -> None:
        if not self._has_words:
            self._start = len(self._out)
            self._out.append(b"")

    def _write(self, text: bytes) -> None:
        state = self._states[-1]
        if state.raised and b"\\" not in text and powers.by_hand(text.decode("latin-1"), state.raised):
            state = replace(state, shift=state.shift or (marks.UP if state.raised > 0 else marks.DOWN))
        self._fence(_fences(state, self._authors) if state.shift or state.changes else (b"", b""))
        if not (state.is_aside or state.is_a_note):
            self._has_words = True
            self._untouched_by |= _TRACKED.difference(state.changes) if text.strip() else set()
        self._out.append(text)

    def _take_group(self, word: bytes, group: bytes) -> None:
        """One that anydoc is not shown."""
        state = self._states[-1]
        if word == b"pn":
            self._states[-1] = replace(state, old_list=b"" if self._has_new_lists else group)
        elif word == b"nesttableprops" and not (state.is_aside or state.is_a_note):
            self._out.append(rb"{\intbl\itap1\par}")
            self._is_in_a_row = self._has_words = False
            self._mark_start()
        elif word in (b"listtext", b"pntext") and (state.is_aside or state.is_a_note):
            self._out.append(rtf_lists.saved(group, self._fonts) + b"{ }")
        elif word in (b"listtext", b"pntext"):
            self._label = rtf_lists.saved(group, self._fonts)
            self._mark_start()

    def _open_group(self, token: re.Match[bytes]) -> int:
        """Returns where to go on."""
        self._fence()
        state, first = replace(self._states[-1], ending=b""), TOKEN.match(self._data, token.end())
        word, self._to_skip = (first and first[1]) or b"", 0
        if state.is_text and (word in _TAKEN or (word == b"fldrslt" and self._field_is_shown)):
            self._take_group(word, self._data[token.end() : (end := group_end(self._data, token.end()))])
            return end
        if state.is_text and word == b"fldinst":
            code = self._data[token.end() : group_end(self._data, token.end())]
            shown = fields.shown_by(words_of(code.partition(rb"\field")[0]))
            self._field_is_shown = bool(shown)
            if shown:
                self._write(escaped(shown))
                self._fence()
        if first and word == b"atnauthor":
            self._commenter = b" by " + self._data[first.end() : self._data.find(b"}", first.end())]
        if first and (kind := _SHOWN.get(re.sub(rb"(?<=er)[lrf]$", b"", word))):
            self._out.append(b"{ " + kind + (self._commenter if word == b"annotation" else b"") + b": ")
            ending = b"] " if word == b"annotation" else rb"]\par"
            self._states.append(_State(fallback=state.fallback, is_aside=True, ending=ending))
            return first.end()
        opening = (
            b"{" if word == b"cs" and state.is_text else token[0]
        )  # a style for words, which are not to be skipped
        self._out.append(opening)
        if word in _OWN_TEXT:
            state = _State(fallback=state.fallback, is_aside=state.is_aside, is_a_note=word == b"footnote")
        elif b"*" in opening or word in _NOT_TEXT:
            state = replace(state, is_text=False)
        self._states.append(state)
        return token.end()

    def _labelled(self, state: _State) -> bytes:
        label = self._old_style.label(state.old_list, self._label) if self._has_words or self._label else None
        if label is None or (label == b"-" and not self._has_words):
            return b""
        return rb"{\b0\i0\strike0 %b%d%b%b}" % (
            escaped(blocks.ITEM),
            min(max(state.level, 0), 8),
            label,
            escaped(blocks.SAID),
        )

    def _track_break(self, state: _State) -> None:
        """A paragraph's end shows only where it joins or parts words."""
        if self._break and self._untouched_by.intersection(self._break[1].changes):
            self._out[self._break[0]] = escaped("¶").join(_fences(self._break[1], self._authors))
        changes = tuple(change for change in state.changes if change in self._untouched_by)
        self._break = (len(self._out), replace(state, shift="", changes=changes)) if changes else None
        self._untouched_by = set()
        self._out.append(b"")

    def _end_paragraph(self, word: bytes, text: bytes) -> None:
        state = self._states[-1]
        self._fence()
        if state.is_text and not state.is_a_note:
            is_nested = word == b"nestcell" or (state.is_nested and word != b"cell")
            if self._start:
                self._out[self._start] = (b"{| }" if is_nested and not self._is_in_a_row else b"") + self._labelled(
                    state
                )
            self._track_break(state)
            if is_nested:
                text = b"{ | }" if word == b"nestcell" else b"{<br>}"
            self._label, self._has_words, self._is_in_a_row = None, False, is_nested
            self._out.append(text)
            self._mark_start()
        else:
            self._out.append(text)

    def _in_its_font(self, token: re.Match[bytes]) -> bytes:
        state, skipped = self._states[-1], self._to_skip
        if state.font not in self._fonts or not (words := characters(token)):
            return token[0]
        self._to_skip = state.fallback if token[1] == b"u" else max(skipped - len(words), 0)
        return escaped(marks.in_font(self._fonts[state.font], words if token[1] == b"u" else words[skipped:]))

    def _control(self, word: bytes, token: re.Match[bytes]) -> None:
        self._states[-1] = state = _after(self._states[-1], word, int(token[2]) if token[2] else None)
        self._out.append(
            b"{}" if word == b"v" else rb"\intbl\itap1 " if word == b"itap" and state.is_nested else token[0]
        )
        if word in (b"pard", b"row") and state.is_text and not state.is_a_note:
            self._mark_start()

    def spelled(self) -> bytes:
        at = 0
        while token := TOKEN.match(self._data, at):
            at, text, word, state = token.end(), token[0], token[1], self._states[-1]
            if text.startswith(b"{"):
                at = self._open_group(token)
            elif text == b"}":
                if len(self._states) == 2 and self._has_words:  # the last paragraph needs no end of its own
                    self._end_paragraph(b"par", rb"\par")
                self._fence()
                self._out.append((self._states.pop().ending if len(self._states) > 1 else b"") + text)
            elif text == rb"\*" and self._out[-1] != b"{":
                continue  # OpenOffice wrote it inside groups, whose words anydoc would then skip
            elif word == b"bin":
                at += max(int(token[2] or 0), 0)
            elif state.is_aside and (word in _ENDS or word in (b"pard", b"row", b"intbl", b"trowd", b"itap")):
                self._out.append(b"{ }" if word in _ENDS else b"")
            elif word in _ENDS or text in (b"\\\n", b"\\\r"):
                self._end_paragraph(word, text)
            elif word and word not in _CHARACTERS:
                self._control(word, token)
            elif state.is_text and text[0] not in b"\r\n":
                self._write(self._in_its_font(token))
            else:
                self._out.append(text)
        return b"".join(self._out)


def read(data: bytes) -> str:
    text = blocks.Writer(blocks.parsed(_Speller(data).spelled(), "rtf")).text()
    things = {rb"\object": "embedded objects", rb"\formfield": "the state of form fields"}
    return marks.paragraphs(text, marks.left_out(name for word, name in things.items() if word in data))
