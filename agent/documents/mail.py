"""Mail as .eml: who wrote what to whom, and its attachments."""

import base64
import contextlib
import email
import email.errors
import email.headerregistry
import email.policy
import mimetypes
import re
from collections.abc import Iterator, Mapping
from typing import Any

from agent.documents import html, marks
from agent.documents.reading import Member, Reading
from agent.documents.text import decoded, is_a_guess, widened
from agent.text.lines import one_line

_HEADERS = ("From", "Sender", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")
_WORD_CHARSET = re.compile(r"=\?([\w-]{1,40})\?(?=[BbQq]\?)")
_QUOTES = re.compile("(>*) ?")
_BROKEN = (email.errors.StartBoundaryNotFoundDefect, email.errors.CloseBoundaryNotFoundDefect)
_BARE_NAME = re.compile(r'"[^"]*"|(;\s*(?:file)?name\s*=)([^";]+)(?=;|$)', re.IGNORECASE)
_GARBLED = "[Some Japanese here is garbled, as it holds a sign that its encoding lacks. Ask for a copy in UTF-8.]"


class _Headers(email.headerregistry.HeaderRegistry):
    """As programs write them: a file's name may lack its quotes, and one that cannot be parsed is plain text."""

    def __call__(self, name: str, value: Any) -> Any:
        if name.lower() in ("content-type", "content-disposition"):
            value = _BARE_NAME.sub(lambda found: f'{found[1]}"{found[2].strip()}"' if found[1] else found[0], value)
        try:
            return super().__call__(name, value)
        except Exception:  # the parser fails in many ways
            return self["Subject"](name, re.sub(r";\s*[\w*-]+\s*(?=;|$)", "", value))


_POLICY = email.policy.default.clone(header_factory=_Headers(), refold_source="none")


def _warning(text: str) -> str:
    """ISO-2022-JP that could not be decoded still has its escapes, or in a header its label."""
    return _GARBLED if "\x1b$" in text or "=?iso2022_jp" in text else ""


def _unwrapped(text: str, *, drops_spaces: bool) -> str:
    """In RFC 3676's flowed text, a line that ends in a space goes on in the next, if that is quoted as deeply."""
    pieces: list[str] = []
    goes_on = None  # the quotes of the line before, if it goes on
    for line in text.split("\n"):
        _, quotes, words = _QUOTES.split(line, maxsplit=1)
        if quotes == goes_on and words and words != "-- ":
            pieces[-1:] = [pieces[-1][:-1] if drops_spaces else pieces[-1], words]
        else:
            pieces += ["\n", line if quotes else words]
        goes_on = quotes if words.endswith(" ") and words != "-- " else None
    return "".join(pieces[1:])


def _text(part: Any) -> str:
    is_html = part.get_content_type() == "text/html"
    text, _ = decoded(part.get_payload(decode=True) or b"", declared=part.get_content_charset(), is_html=is_html)
    if is_html:
        return marks.paragraphs(_warning(text), html.markdown(text))
    text = text.replace("\r\n", "\n")
    text = f"{warning}\n\n{text}" if (warning := _warning(text)) else text
    form, drops_spaces = (str(part.get_param(name)).lower() for name in ("format", "delsp"))
    return _unwrapped(text, drops_spaces=drops_spaces == "yes") if form == "flowed" else text


def _is_a_text(part: Any) -> bool:
    is_a_file = part.get_filename() or part.get_content_disposition() == "attachment"
    return part.get_content_type() in ("text/plain", "text/html") and not is_a_file


def _is_rich(form: Any) -> bool:
    """A page with words, or several parts with words among them."""
    if form.is_multipart():
        return any(_is_a_text(part) and _text(part).strip() for part in form.walk())
    return form.get_content_type() == "text/html" and bool(_text(form))


def as_written(message: Any, name: str) -> str:
    """Parsed as addresses, a list with semicolons would end at the first."""
    values = (_unescaped(message, value) for key, value in message.raw_items() if key.lower() == name.lower())
    return ", ".join(str(email.policy.default.header_fetch_parse("Subject", value)) for value in values)


def _unescaped(message: Any, value: str) -> str:
    """A header is ASCII or UTF-8 by the standard, but many programs write it in the encoding of the text."""
    value = _WORD_CHARSET.sub(lambda word: f"=?{widened(word[1])}?", value)
    if not re.search("[\udc80-\udcff]", value):
        return value
    data = value.encode(errors="surrogateescape")
    text, encoding = decoded(data)
    charset = next(filter(None, message.get_charsets()), None)
    return decoded(data, declared=charset)[0] if is_a_guess(encoding) else text


def _parts(message: Any) -> Iterator[Any]:
    """Of several forms of one text, the richest. The plain one may say only that it is missing, and has no tables."""
    if message.get_content_maintype() != "multipart" or not message.is_multipart():
        yield message
    elif message.get_content_subtype() == "alternative":
        forms = list(message.iter_parts())
        rich = list(filter(_is_rich, forms))
        best = rich or forms[:1]
        others = [f for f in forms if f not in rich and f.get_content_type() not in ("text/html", "text/plain")]
        for form in dict.fromkeys([*best[-1:], *others]):
            yield from _parts(form)
    else:
        for part in message.iter_parts():
            yield from _parts(part)


def heading(fields: Mapping[str, object]) -> str:
    return "\n".join(f"{name}: {one_line(str(value))}" for name, value in fields.items() if value)


def _member(part: Any) -> Member:
    kind = part.get_content_type()
    name = part.get_filename() or f"attachment{mimetypes.guess_extension(kind) or ''}"
    if not part.is_multipart():
        return Member(name, part.get_payload(decode=True) or b"")
    body = b"".join(map(bytes, part.get_payload()))
    if str(part["Content-Transfer-Encoding"]).lower() == "base64" and body.startswith(b"\n"):
        with contextlib.suppress(ValueError):  # the standard forbids base64 for a message, so the library leaves it
            body = base64.b64decode(body)
    is_misnamed = kind == "message/rfc822" and not name.lower().endswith((".eml", ".mht", ".mhtml"))
    return Member(f"{name}.eml" if is_misnamed else name, body)


def read_eml(data: bytes) -> Reading:
    message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=_POLICY)
    fields = {name: as_written(message, name) for name in _HEADERS}
    texts, members = [heading(fields), _warning("".join(fields.values()))], []
    for part in message.walk():
        if encoding := part["Content-Transfer-Encoding"]:  # the library decodes nothing if a space follows the name
            part.replace_header("Content-Transfer-Encoding", encoding.strip())
    for part in _parts(message):
        if _is_a_text(part):
            texts.append(_text(part))
        else:
            members.append(_member(part))
    if any(isinstance(defect, _BROKEN) for part in message.walk() for defect in part.defects):
        texts.append(marks.left_out(["perhaps some text or attachments, as the message is cut short or damaged"]))
    return Reading(marks.paragraphs(*texts), tuple(members))
