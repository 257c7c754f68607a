"""Web pages and EPUB books, as Markdown."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bs4 import BeautifulSoup, Tag
from bs4.element import NavigableString
from markdownify import MarkdownConverter

from agent.documents import marks, tables
from agent.documents.numbering import spelled
from agent.documents.package import Package, attribute
from agent.documents.text import decoded
from agent.errors import Refused

_DECLARATION = re.compile(r"([\w-]{1,40})\s*:\s*([^;!]*)")
_LENGTH = re.compile(r"-?\d*\.?\d+")
_RULE = re.compile(r"(?:^|(?<=[},/]))\s*\w{0,10}\.([\w-]{1,100})\s*\{([^{}]*)\}")
_TO_THE_END = 1 << 20  # what a rowspan of 0 means
_CONDITIONAL = re.compile(r"@media[^{}]*\{(?:[^{}]*+\{[^{}]*+\})*+[^{}]*+\}")  # such as for print, or a small screen
_BLOCKS = ("center", "address", "aside", "header", "footer", "main", "nav", "summary", "fieldset", "legend")
_NOT_READ = {
    "iframe": "Embedded page",
    "video": "Video",
    "audio": "Sound",
    "canvas": "Drawing",
    "object": "Embedded object",
}


def _number(tag: Tag, name: str, default: int) -> int:
    digits = re.match(r"\s*(\d{1,6})", str(tag.get(name, "")))
    return int(digits[1]) if digits else default


def _raised(style: dict[str, str]) -> float:
    """Small text that is moved off its line counts too. That is how many programs export a power."""
    if (align := style.get("vertical-align")) in ("super", "sub"):
        return 1 if align == "super" else -1
    moves = {"vertical-align": 1} | ({"bottom": 1, "top": -1} if style.get("position") == "relative" else {})
    lengths = ((_LENGTH.match(style.get(name, "")), up) for name, up in moves.items())
    is_small = re.match(r"smaller|0?\.[1-8]\d*r?em|[1-8]\d(\.\d+)?%", style.get("font-size", ""))
    return sum(float(length[0]) * up for length, up in lengths if length) if is_small else 0


def _respell(tag: Tag, spell: Callable[[str], str]) -> None:
    for text in list(tag.strings):
        if isinstance(text, NavigableString):
            text.replace_with(spell(str(text)))


def _spell_styles(page: BeautifulSoup, style_sheets: str, *, marks_hidden: bool) -> None:
    classes = defaultdict[str, str](str)
    sheets = _CONDITIONAL.sub("", style_sheets + "".join(style.get_text() for style in page("style")))
    for name, rule in _RULE.findall(sheets):
        classes[name] += f"{rule};"
    for tag in page(True):
        rules = "".join(classes[name] for name in tag.get_attribute_list("class")) + str(tag.get("style", ""))
        style = {name: value.strip() for name, value in _DECLARATION.findall(rules.lower())}
        font = (style.get("font-family") or str(tag.get("face", ""))).partition(",")[0].strip("'\" ")
        if font.lower().startswith(("symbol", "wingdings")):
            _respell(tag, partial(marks.in_font, font))
        if tag.name == "strike" or any("line-through" in value for value in style.values()):
            _respell(tag, marks.struck)
        if marks_hidden and (style.get("display") == "none" or tag.has_attr("hidden")):
            _respell(tag, partial(marks.marked, marks.HIDDEN))
        raised = _raised(style) if tag.name in ("span", "font") else {"sup": 1, "sub": -1}.get(tag.name)
        if raised and tag.get_text().strip():
            tag.insert_before(marks.UP if raised > 0 else marks.DOWN)
            tag.insert_after(marks.LEVEL)
            tag.unwrap()


def _label_items(page: BeautifulSoup) -> None:
    for items in page("ol"):
        named = re.search(r"(lower|upper)-(alpha|latin|roman)", str(items.get("style", "")))
        style = ("i" if named[2] == "roman" else "a") if named else str(items.get("type", "1"))
        own, step = items("li", recursive=False), -1 if items.has_attr("reversed") else 1
        number = _number(items, "start", 1 if step > 0 else len(own))
        for item in own:
            number = _number(item, "value", number)
            item["label"] = spelled(number, style.upper() if named and named[1] == "upper" else style)
            number += step


def _spell_controls(page: BeautifulSoup) -> None:
    for field in page("input"):
        kind, value = str(field.get("type", "text")).lower(), field.get("value")
        if kind in ("checkbox", "radio"):
            field.insert_before(marks.box(is_ticked=field.has_attr("checked")) + " ")
        elif value and kind not in ("hidden", "password", "submit", "button", "reset"):
            field.insert_before(f"[Field: {value}]")
    for option in page("option", selected=True):
        option.insert(0, " [chosen] ")
    for inserted in page("ins"):
        if inserted.get_text().strip():
            inserted.insert(0, marks.opening(marks.INSERTED))
            inserted.append(marks.CLOSE)
    for formula in page("math"):
        source = formula.find("annotation")
        formula.replace_with(f"${formula.get('alttext') or (source.get_text() if source else mathml(formula))}$")


def mathml(node: Tag) -> str:
    parts = [mathml(child) for child in node.find_all(recursive=False)]
    between = {"mfrac": "/", "msup": "^", "msub": "_"}.get(node.name)
    if between or node.name in ("msubsup", "mroot", "msqrt", "munder", "mover", "munderover"):
        grouped = [part if part.isalnum() else f"({part})" for part in parts]
        return between.join(grouped) if between else f"{node.name[1:]}({', '.join(parts)})"
    return " ".join(parts) if parts else node.get_text().strip()


def _is_one_column(rows: list[list[tables.Cell]]) -> bool:
    """Whether the place of a cell with words tells nothing. A row's only cell has no place."""
    places = [[n for n, cell in enumerate(row) if cell.text] for row in rows if len(row) > 1]
    return len({n for filled in places for n in filled}) <= 1


class _Converter(MarkdownConverter):
    def _cells(self, row: Tag) -> Iterator[tables.Cell]:
        for cell in row(["td", "th"]):
            if cell.find_parent("tr") is row:
                down = _number(cell, "rowspan", 1) or _TO_THE_END
                yield tables.Cell(str(cell["markdown"]), _number(cell, "colspan", 1), down)

    def convert_td(self, el: Tag, text: str, parent_tags: Any) -> str:
        el["markdown"] = text.strip()
        return "" if "tr" in parent_tags and "table" in parent_tags else f"{text} "

    convert_th = convert_td

    def convert_li(self, el: Tag, text: str, parent_tags: Any) -> str:
        """Its label is what other clauses refer to it by."""
        item: str = super().convert_li(el, text, parent_tags)  # type: ignore[misc]
        return re.sub(r"^\d+", lambda number: str(el.get("label", number[0])), item)

    def convert_tr(self, el: Tag, text: str, parent_tags: Any) -> str:
        return text

    def convert_table(self, el: Tag, text: str, parent_tags: Any) -> str:
        """`text` is what it holds outside any cell, such as its caption."""
        rows = [list(self._cells(row)) for row in el("tr") if row.find_parent("table") is el]
        if el.find("table") and _is_one_column(rows):  # only a frame, as in most mail from shops
            return f"\n\n{marks.paragraphs(text.strip(), *(cell.text for row in rows for cell in row))}\n\n"
        return f"\n\n{marks.paragraphs(text.strip(), tables.markdown(tables.laid_out(rows)))}\n\n"


def markdown(markup: str, style_sheets: str = "") -> str:
    page = BeautifulSoup(markup, "lxml")
    _spell_styles(page, style_sheets, marks_hidden=True)
    for hidden in page(["script", "style", "template"]):
        hidden.decompose()
    for drawing in page("svg"):
        words = " ".join(label.get_text() for label in drawing(["title", "text"]))
        drawing.replace_with(marks.image(words) if words else "")
    for image in page("img"):
        if str(image.get("src", "data:")).startswith(("data:", "cid:")):
            image.replace_with(marks.image(str(image.get("alt", ""))))
    for thing in page(list(_NOT_READ)):
        thing.insert_before(f"[{_NOT_READ[thing.name]}, not read]")
    for block in page(_BLOCKS):  # which markdownify would run together
        block.name = "div"
    _spell_controls(page)
    _label_items(page)
    converter = _Converter(heading_style="ATX", escape_underscores=False, escape_asterisks=False)
    return str(converter.convert_soup(page)).strip()


def article(markup: str, url: str) -> str:
    """A page's main text, without its menus."""
    import trafilatura

    page = BeautifulSoup(markup, "lxml")
    _spell_styles(page, "", marks_hidden=False)
    options: dict[str, Any] = {"include_links": True, "include_tables": True, "favor_recall": True}
    marked = marks.finished(str(page))
    return trafilatura.extract(marked, url, output_format="markdown", **options) or markdown(markup)


def read_epub(package: Package) -> str:
    main = attribute(package.xml("META-INF/container.xml").find(".//{*}rootfile"), "full-path")
    book = package.xml(main)
    parts = {item.get("id"): package.beside(main, item.get("href", "")) for item in book.iter("{*}item")}
    chapters = [parts.get(entry.get("idref"), "") for entry in book.iter("{*}itemref")]
    if any(
        locked.get("URI") in chapters for locked in package.xml("META-INF/encryption.xml").iter("{*}CipherReference")
    ):
        raise Refused("is protected against copying, so its text cannot be read")
    styles = "".join(decoded(package.read(name))[0] for name in package if name.endswith(".css"))
    texts = [markdown(decoded(package.read(name), is_html=True)[0], styles) for name in chapters if name in package]
    return marks.paragraphs(
        *texts, marks.left_out(f"the missing chapter {name}" for name in chapters if name not in package)
    )
