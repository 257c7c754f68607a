"""Word documents to edit, and Word's Accept and Reject. Those share no code with the editor."""

import io
import re
import zipfile

from lxml import etree

from agent.compute.editing import child as editing
from agent.compute.editing import editor
from agent.compute.editing.records import Asked
from agent.documents import convert
from agent.documents.reading import Allowance
from tests.fakes.documents import archive

MAIN = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
SPACES = f'xmlns:w="{MAIN}" xmlns:r="{RELATIONS}"'
US = "Alice Asker"
NUMBERED = '<w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr>'
NUMBERING = (
    '<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:start w:val="1"/><w:numFmt w:val="decimal"/>'
    '<w:lvlText w:val="%1."/><w:pPr><w:ind w:left="425" w:hanging="425"/></w:pPr></w:lvl></w:abstractNum>'
    '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
)
_ROOTS = {"header": "hdr", "footer": "ftr"}
_STORY = re.compile(rb"<(\w+:)?(document|hdr|ftr|footnotes|endnotes)\b")


def r(text, style=""):
    return f'<w:r>{f"<w:rPr>{style}</w:rPr>" if style else ""}<w:t xml:space="preserve">{text}</w:t></w:r>'


def p(*content, style=""):
    runs = "".join(piece if piece.startswith("<") else r(piece) for piece in content)
    return f"<w:p>{f'<w:pPr>{style}</w:pPr>' if style else ''}{runs}</w:p>"


def clause(*content):
    return p(*content, style=NUMBERED)


def table(*rows):
    def cell(text):
        return f"<w:tc>{text if text.startswith('<w:p') else p(text) if text else '<w:p/>'}</w:tc>"

    return "<w:tbl>" + "".join(f"<w:tr>{''.join(map(cell, row))}</w:tr>" for row in rows) + "</w:tbl>"


def theirs(change, text, style=""):
    run = r(text, style) if change == "ins" else re.sub(r"w:t\b", "w:delText", r(text, style))
    return f'<w:{change} w:id="900" w:author="Vendor" w:date="2026-01-05T10:00:00Z">{run}</w:{change}>'


def link(text):
    return f'<w:hyperlink r:id="link">{r(text, "<w:u w:val=" + chr(34) + "single" + chr(34) + "/>")}</w:hyperlink>'


def field(code, text):
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{n}"/></w:r>' for n in ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>{code}</w:instrText></w:r>{separate}{r(text)}{end}"


def note(number=1):
    return f'<w:r><w:footnoteReference w:id="{number}"/></w:r>'


def contract(*body, **parts):
    """`parts` has the content of others by their names, such as header2 or settings."""
    parts = {"numbering": NUMBERING, **parts}
    kinds = {name: name.rstrip("0123456789") for name in parts}
    margins = "".join(f'<w:{k}Reference w:type="default" r:id="{n}"/>' for n, k in kinds.items() if k in _ROOTS)
    listing = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{}</Relationships>'
    relations = [f'<Relationship Id="{n}" Type="{RELATIONS}/{k}" Target="{n}.xml"/>' for n, k in kinds.items()]
    relations += [
        f'<Relationship Id="link" Type="{RELATIONS}/hyperlink" Target="https://a.example/" TargetMode="External"/>'
    ]
    types = "".join(
        f'<Override PartName="/word/{name}.xml" '
        f'ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.{kind}+xml"/>'
        for name, kind in (kinds | {"document": "document.main"}).items()
    )
    return archive(
        {
            "[Content_Types].xml": '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
            f'<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{types}'
            "</Types>",
            "_rels/.rels": listing.format(
                f'<Relationship Id="a" Type="{RELATIONS}/officeDocument" Target="word/document.xml"/>'
            ),
            "word/_rels/document.xml.rels": listing.format("".join(relations)),
            "word/document.xml": f"<w:document {SPACES}><w:body>{''.join(body)}<w:sectPr>{margins}</w:sectPr></w:body>"
            "</w:document>",
            **{
                f"word/{name}.xml": f"<w:{_ROOTS.get(kind, kind)} {SPACES}>{parts[name]}</w:{_ROOTS.get(kind, kind)}>"
                for name, kind in kinds.items()
            },
        }
    )


def reading(data):
    return convert.convert("zip", "", data, Allowance()).reading.decode()


def edit(data, old, new, **more):
    """As the tool's child does it."""
    asked = editor.checked(Asked(old, new, **{"author": US} | more), "UTC")
    return editing.edit(data, reading(data).encode(), asked)


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def _name(element):
    return etree.QName(element).localname


def _get(element, name):
    return element.get(f"{{{etree.QName(element).namespace}}}{name}")


def _join_with_the_next(paragraph):
    """Word cannot remove an end that no paragraph follows. Of two that are joined, the second's format stays."""
    following = next((one for one in paragraph.itersiblings() if _name(one) in ("p", "tbl", "sdt")), None)
    if following is not None and _name(following) == "p":
        place = len(following.findall("{*}pPr"))
        following[place:place] = [child for child in paragraph if _name(child) != "pPr"]
        paragraph.getparent().remove(paragraph)


def _settle(root, going, author):
    for change in [*root.iter("{*}ins", "{*}del", "{*}moveFrom", "{*}moveTo", "{*}pPrChange")]:
        if author not in (None, _get(change, "author")):
            continue
        parent, goes = (
            change.getparent(),
            {"moveFrom": "del", "moveTo": "ins"}.get(_name(change), _name(change)) == going,
        )
        if _name(change) == "pPrChange" and going == "ins":
            parent[:] = [*change[0], *parent.iterchildren("{*}rPr", "{*}sectPr")]
            continue
        if not goes and not _name(parent).endswith("Pr"):
            for child in [*change]:
                change.addprevious(child)
        parent.remove(change)
        if goes and _name(parent) == "trPr":
            parent.getparent().getparent().remove(parent.getparent())
        elif goes and _name(parent) == "rPr" and _name(parent.getparent()) == "pPr":
            parent.getparent().getparent().set("joins", "")
    for paragraph in root.xpath("//*[@joins]"):
        del paragraph.attrib["joins"]
        _join_with_the_next(paragraph)
    for text in root.iter("{*}delText", "{*}delInstrText"):
        if next(text.iterancestors("{*}del", "{*}moveFrom"), None) is None:
            text.tag = text.tag.replace("delText", "t").replace("delInstr", "instr")


def _stories(parts):
    return [name for name, part in parts.items() if name.startswith("word/") and _STORY.search(part[:300])]


def _settled(data, going, author):
    parts = parts_of(data)
    for name in _stories(parts):
        _settle(root := etree.fromstring(parts[name]), going, author)
        parts[name] = etree.tostring(root)
    return archive(parts)


def accepted(data):
    """With everybody's changes."""
    return _settled(data, "del", None)


def rejected(data, author=US):
    return _settled(data, "ins", author)


def _spelled(element):
    """Without the ids of changes, and without properties that are empty."""
    inner = tuple(filter(None, map(_spelled, element.iterchildren("*"))))
    values = sorted((key, value) for key, value in element.items() if not key.endswith("}id"))
    return None if _name(element) in ("rPr", "pPr", "trPr") and not inner else (_name(element), values, inner)


def _flat(element, around):
    name = _name(element)
    if name.endswith("Pr"):
        yield from filter(None, [_spelled(element)])
    elif name == "r":
        style = [*filter(None, map(_spelled, element.iterfind("{*}rPr")))]
        for child in element.iterchildren("*"):
            if _name(child) in ("t", "delText"):
                is_trimmed = child.get("{http://www.w3.org/XML/1998/namespace}space") != "preserve"
                text = (child.text or "").strip(" ") if is_trimmed else child.text or ""
                yield from ((char, _name(child), style, around) for char in text)
            elif _name(child) not in ("rPr", "commentReference"):
                yield from ((one, style) for one in _flat(child, around))
    elif name in ("ins", "del", "moveFrom", "moveTo"):
        for child in element.iterchildren("*"):
            yield from _flat(child, (*around, name, _get(element, "author"), _get(element, "date")))
    elif not name.startswith("commentRange"):
        yield name, (element.text or "").strip(), around
        for child in element.iterchildren("*"):
            yield from _flat(child, around)
        yield "end"


def content(data):
    """Each character with its format and its changes, and all else in order. How runs are cut makes no difference."""
    parts = parts_of(data)
    return {name: [*_flat(etree.fromstring(parts[name]), ())] for name in _stories(parts)}
