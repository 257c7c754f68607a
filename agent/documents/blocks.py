"""anydoc's model of a document, as Markdown. Its own writer escapes text, which `grep` would then not find."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator

import anydoc

from agent.documents import marks, tables
from agent.documents.numbering import spelled
from agent.documents.reading import LOCKED
from agent.errors import Refused
from agent.text.lines import one_line

_STYLES = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}
ITEM, SAID = "\ufdd8", "\ufdd9"  # Unicode keeps them for a program's own use
_LABEL = re.compile(f"{ITEM}(\\d)([^{ITEM}{SAID}]*){SAID}\\s*")
_OWN_NUMBER = re.compile(f"^[^{ITEM}\\[]{{1,30}} (?={ITEM})")  # anydoc's, before ours


def item(depth: int, label: str) -> str:
    """Before a paragraph's words, it makes the paragraph an item of a list, whatever anydoc takes it for."""
    return f"{ITEM}{depth}{one_line(label)}{SAID}"


def unlisted(text: str) -> str:
    """For a place that has no lists, such as a heading. It keeps their numbers."""
    return _LABEL.sub(lambda found: "" if found[2].strip() in ("", "-") else f"{found[2].strip()} ", text)


def parsed(data: bytes, kind: anydoc.Format) -> anydoc.Document:
    try:
        return anydoc.to_document(data, kind)
    except anydoc.EncryptedError:
        raise Refused(LOCKED) from None
    except anydoc.ResourceLimitError:
        raise MemoryError from None


class Writer:
    def __init__(self, document: anydoc.Document, amend: Callable[[str], str] | None = None) -> None:
        """`amend` has the last word on each paragraph, which it is given without bold and italics."""
        self._document = document
        self._amend = amend
        self._notes = {note.id: number for number, note in enumerate(document.notes, 1)}

    def text(self) -> str:
        notes = [f"[^{self._notes[note.id]}]: {self._joined(note.blocks, ' ')}" for note in self._document.notes]
        return unlisted(marks.paragraphs(self._joined(self._document.blocks), *notes))

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "link":
                words, target = self._inlines(inline.content or []), inline.target
                return f"[{words}]({target.value})" if target and target.kind != "anchor" and words else words
            case "image":
                return marks.image(inline.alt)
            case "note_ref":
                return f"[^{self._notes.get(inline.note_id or '', '?')}]"
            case "line_break":
                return "\n"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return marks.box(is_ticked=bool(inline.checked))
        return inline.text or ""

    def _fence(self, inline: anydoc.Inline) -> str:
        if (style := inline.style) is None:
            return ""
        return "~~" * style.strike + ("" if self._amend else "**" * style.bold + "*" * style.italic)

    def _inlines(self, inlines: Iterable[anydoc.Inline]) -> str:
        parts = []
        for fence, alike in itertools.groupby(inlines, self._fence):
            words = "".join(map(self._inline, alike))
            core = words.strip()
            parts.append(words.replace(core, f"{fence}{core}{fence[::-1]}", 1) if core else words)
        return "".join(parts)

    def _paragraph(self, block: anydoc.Block) -> str:
        text = self._inlines(block.content or []).strip()
        return self._amend(text) if self._amend else text

    def _joined(self, blocks: Iterable[anydoc.Block], between: str = "\n\n") -> str:
        parts: list[str] = []
        depths: list[int] = []  # of the items that the next one may be under
        for text in filter(str.strip, self._texts(blocks)):
            label = _LABEL.match(text)
            parts.append("\n" if label and depths and "\n" in between else between)
            depths = [*(depth for depth in depths if depth < int(label[1])), int(label[1])] if label else []
            if label:
                indent = "  " * (len(depths) - 1)
                text = indent + f"{label[2].strip()} {text[label.end() :]}".strip().replace("\n", f"\n{indent}  ")
            parts.append(text)
        return "".join(parts[1:])

    def _texts(self, blocks: Iterable[anydoc.Block], depth: int = 0) -> Iterator[str]:
        for block in blocks:
            if block.list:
                yield from self._items(block.list, depth)
            elif block.kind == "code_block" and (block.text or "").startswith(ITEM):
                yield from re.split(f"\n(?={ITEM})", block.text or "")
            else:
                yield self._block(block)

    def _block(self, block: anydoc.Block) -> str:
        if block.table:
            rows = ([self._cell(slot.cell) for slot in row if slot.cell] for row in block.table.grid)
            return tables.markdown(tables.laid_out(rows))
        match block.kind:
            case "heading":
                text = self._paragraph(block)
                text = one_line(unlisted(_OWN_NUMBER.sub("", text)))
                return f"{'#' * (block.level or 1)} {text}" if text else ""
            case "block_quote":
                return "\n".join(f"> {line}" for line in self._joined(block.blocks or []).split("\n"))
            case "code_block":
                return f"```\n{block.text}\n```"
            case "math":
                return f"$${block.text}$$"
        return self._paragraph(block)

    def _cell(self, cell: anydoc.Cell) -> tables.Cell:
        return tables.Cell(self._joined(cell.blocks), cell.col_span, cell.row_span)

    def _items(self, items: anydoc.List, depth: int) -> Iterator[str]:
        for number, one in enumerate(items.items, items.start):
            label = "-" if items.marker == "bullet" else f"{spelled(number, _STYLES.get(items.marker, '1'))}."
            texts = self._texts(one.blocks, min(depth + 1, 9))
            first = next(texts, "")
            yield first if _LABEL.match(first) else item(depth, one.marker_label or label) + first
            yield from texts
