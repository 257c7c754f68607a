"""Word's binary .doc. anydoc has its tables, but runs deleted words and powers into the rest, and miscounts clauses.

So the paragraphs are also read here, and one that has a number or any mark takes the place of anydoc's.
"""

import re
import struct
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

from agent.documents import blocks, marks
from agent.documents.reading import LOCKED
from agent.documents.word import doc_file, doc_lists, fields, powers
from agent.documents.word.doc_file import DELETED, HIDDEN, INSERTED, LEVEL, SHIFT, STRUCK, Properties, Stretch
from agent.documents.word.lists import Count
from agent.errors import Refused

_INSERTER, _DELETER, _STRUCK_TWICE, _SIGN, _RAISED = 0x4804, 0x4863, 0x2A53, 0x6A09, 0x4845
_FONT_OF_OTHERS = 0x4A51  # the characters beyond ASCII
_LIST, _DROP_CAP, _TABLE_DEPTH, _ENDS_A_ROW = 0x460B, 0x442C, 0x6649, 0x2417
_KINDS = {HIDDEN: (marks.HIDDEN, None), DELETED: (marks.DELETED, _DELETER), INSERTED: (marks.INSERTED, _INSERTER)}
_OLDER = {0xA5DC, 0xA697, 0xA698, 0xA699}  # how Word 6 and 95 begin their text's stream
_IS_LOCKED = 0x100
_NOTE = "\x02"
_SPELLED = {0x1E: "-", 0x0B: "\n"} | dict.fromkeys((0x01, 0x03, 0x04, 0x05, 0x08, 0x1F), "")
_FENCES = re.compile(f"{marks.OPEN}[^{marks.SAYS}]*{marks.SAYS}|[{marks.UP}{marks.DOWN}{marks.LEVEL}{marks.CLOSE}]")


@dataclass
class _Paragraph:
    bare: str = ""  # as anydoc has it
    text: str = ""
    label: str = ""
    looks: Properties = field(default_factory=dict)  # of its end
    untouched_by: set[int] = field(default_factory=set)  # the kinds of change that some of its words are free of


def _is_on(looks: Properties, switch: int) -> bool:
    return looks.get(switch) in (0x01, 0x81)


def _signed(number: int) -> int:
    return (number + 0x8000) % 0x10000 - 0x8000


class _Text:
    """The body's paragraphs, and then those of notes, margins, comments and text boxes. A field gives its result."""

    def __init__(self, file: doc_file.File) -> None:
        self._file, self._lists = file, doc_lists.read(file)
        self._counts = defaultdict[int, Count](Count)
        self._codes: list[str | None] = []  # of the fields that we are in; None once past a field's code
        self._goes_on = False  # after a page break inside a paragraph
        self.paragraphs = [_Paragraph()]
        for stretch in file.stretches():
            for piece in filter(None, re.split("([\r\x07\x0c\x0e\x02\x13-\x15])", stretch.text.translate(_SPELLED))):
                self._take(piece, stretch)
        for before, after in zip(self.paragraphs, self.paragraphs[1:], strict=False):
            self._join(before, after)

    def _changed(self, words: str, looks: Properties, switch: int) -> str:
        kind, who = _KINDS[switch]
        return marks.marked(kind, words, "".join(self._file.authors[looks.get(who, 0) :][:1] if who else []))

    def _marked(self, words: str, looks: Properties) -> str:
        by_hand = 0 if looks.get(_DROP_CAP, 0) & 7 else powers.by_hand(words, _signed(looks.get(_RAISED, 0)))
        words = marks.shifted(words, {1: 1, 2: -1}.get(looks.get(SHIFT, 0), by_hand))
        words = marks.struck(words) if _is_on(looks, STRUCK) or _is_on(looks, _STRUCK_TWICE) else words
        for switch in _KINDS:
            if _is_on(looks, switch):
                words = self._changed(words, looks, switch)
            elif words.strip():
                self.paragraphs[-1].untouched_by.add(switch)
        return words

    def _in_its_font(self, words: str, looks: Properties) -> str:
        if _SIGN in looks:
            code, font = divmod(looks[_SIGN], 0x10000)
            return words.replace("(", marks.sign(self._file.fonts.get(font, ""), code))
        place = _FONT_OF_OTHERS if re.search("[\uf020-\uf0ff]", words) and _FONT_OF_OTHERS in looks else doc_lists.FONT
        return marks.in_font(self._file.fonts.get(looks.get(place, -1), ""), words)

    def _label(self, paragraph: _Paragraph, stretch: Stretch) -> str:
        looks = stretch.looks
        key, depth = abs(_signed(looks.get(_LIST, 0))), looks.get(LEVEL, 0)
        if key not in self._lists or _is_on(looks, _ENDS_A_ROW) or depth not in self._lists[key].levels:
            return ""
        if self._goes_on or (_is_on(looks, DELETED) and DELETED not in paragraph.untouched_by):
            return blocks.item(depth, "")
        return blocks.item(depth, self._counts[stretch.story].label(str(key), self._lists[key], depth))

    def _take(self, piece: str, stretch: Stretch) -> None:
        paragraph = self.paragraphs[-1]
        if piece == "\x13":
            self._codes.append("")
        elif piece == "\x14":
            self._codes[-1:] = [None]
        elif piece == "\x15":
            code = self._codes.pop() if self._codes else None
            if code and all(outer is None for outer in self._codes):
                paragraph.text += self._marked(fields.shown_by(code), stretch.looks)
        elif piece in "\r\x07" or (piece in "\x0c\x0e" and paragraph.text.strip()):
            paragraph.label, paragraph.looks = self._label(paragraph, stretch), stretch.looks
            self._goes_on = piece in "\x0c\x0e" and not (stretch.ends_a_paragraph and stretch.text.endswith(piece))
            self.paragraphs.append(_Paragraph())
        elif any(code is not None for code in self._codes):
            self._codes[-1] = None if self._codes[-1] is None else self._codes[-1] + piece
        elif piece not in "\x0c\x0e":
            paragraph.bare += piece
            paragraph.text += (
                piece if piece == _NOTE else self._marked(self._in_its_font(piece, stretch.looks), stretch.looks)
            )

    def _join(self, before: _Paragraph, after: _Paragraph) -> None:
        if before.looks.get(_DROP_CAP, 0) & 7 and after.text.strip():
            before.text, after.text = "", before.text + after.text
        for switch in (DELETED, INSERTED):
            if _is_on(before.looks, switch) and switch in before.untouched_by & after.untouched_by:
                before.text += self._changed("¶", before.looks, switch)

    def lost(self) -> list[str]:
        empty = (one for one in self.paragraphs if not _key(one.bare) and not _is_on(one.looks, HIDDEN))
        found = {
            "the numbers of paragraphs that have no words": any(blocks.unlisted(one.label) for one in empty),
            "the rows and columns of tables inside tables": any(
                one.looks.get(_TABLE_DEPTH, 0) > 1 for one in self.paragraphs
            ),
        }
        return [what for what, is_there in found.items() if is_there]


def _key(text: str) -> str:
    """What is the same in our paragraph and in anydoc's: the letters and digits, or else the signs."""
    words = re.sub(r"\[\^\d+\]|\[Image: [^\]]*\]|\]\([^)]*\)|~~|[\s\x02]", "", text)
    return re.sub(r"[\W_]", "", words) or words


def _in_place_of(text: str, ours: _Paragraph, label: int) -> str:
    """Keeps the notes, pictures and links of anydoc's paragraph, which begins with a number of `label` characters."""
    number = re.match(rf"(\W*\w){{{label}}}\S*\s*", text) if label else None
    if (
        number is None
        and ours.label
        and (signs := re.match(r"[^\w\s]+ ", text))
        and not ours.bare.lstrip().startswith(signs[0][0])
    ):
        number = signs
    words = text[number.end() :] if number else text
    if ours.text != ours.bare:
        notes = iter(re.findall(r"\[\^\d+\]", text))
        links = (f"[Link: {to}]" for to in re.findall(r"\]\(([^)]*)\)", text))
        others = [*re.findall(r"\[Image: [^\]]*\]", text), *links]
        words = " ".join([re.sub(_NOTE, lambda _: next(notes, ""), ours.text.strip()), *others])
    return (ours.label or (number[0] if number else "")) + words


def _refuse_older(container: Any) -> None:
    head = container.openstream("WordDocument").read(12)
    if doc_file.number(head, 0) in _OLDER:
        if doc_file.number(head, 10) & _IS_LOCKED:
            raise Refused(LOCKED)
        raise Refused("is a Word 6 or Word 95 file, which I cannot read; save it as .docx or PDF and attach that")


def read(data: bytes, container: Any) -> str:
    _refuse_older(container)
    document = blocks.parsed(data, "doc")
    unseen = defaultdict[str, deque[_Paragraph]](deque)
    lost = ["form fields, equations and charts, if any. As .docx it keeps them"]
    try:
        ours = _Text(doc_file.File(container))
    except (struct.error, LookupError):
        lost.insert(
            0, "which words are deleted, inserted or raised, clause numbers in tables, comments, headers and footers"
        )
    else:
        lost[:0] = ours.lost()
        for paragraph in ours.paragraphs:
            unseen[_key(paragraph.bare)].append(paragraph)
        unseen.pop("", None)

    def amend(text: str) -> str:
        key = _key(text)
        label = next((n for n in range(min(len(key), 16)) if unseen.get(key[n:])), None)
        return text if label is None else _in_place_of(text, unseen[key[label:]].popleft(), label)

    body = blocks.Writer(document, amend).text()
    left = (one for alike in unseen.values() for one in alike if re.search(r"[^\W_]", _FENCES.sub("", one.text)))
    rest = dict.fromkeys(f"- {blocks.unlisted(one.label)}{one.text.replace(_NOTE, '').strip()}" for one in left)
    others = "\n".join(["[From its headers, footers, comments and text boxes]", *rest]) if rest else ""
    return marks.paragraphs(body, others, marks.left_out(lost))
