"""Mail as .eml: who wrote what to whom, and its attachments."""

import email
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


def _text(part: Any) -> str:
    is_html = part.get_content_type() == "text/html"
    text, _ = decoded(part.get_payload(decode=True) or b"", declared=part.get_content_charset(), is_html=is_html)
    return html.markdown(text) if is_html else text.replace("\r\n", "\n")


def _is_a_page_with_words(part: Any) -> bool:
    return part.get_content_type() == "text/html" and bool(_text(part))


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
        best = [form for form in forms if form.is_multipart() or _is_a_page_with_words(form)] or forms[:1]
        others = [
            form
            for form in forms
            if not form.is_multipart() and form.get_content_type() not in ("text/html", "text/plain")
        ]
        for form in dict.fromkeys([*best[-1:], *others]):
            yield from _parts(form)
    else:
        for part in message.iter_parts():
            yield from _parts(part)


def heading(fields: Mapping[str, object]) -> str:
    return "\n".join(f"{name}: {one_line(str(value))}" for name, value in fields.items() if value)


def read_eml(data: bytes) -> Reading:
    message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=email.policy.default)
    texts, members = [heading({name: as_written(message, name) for name in _HEADERS})], []
    for part in message.walk():
        if encoding := part["Content-Transfer-Encoding"]:  # the library decodes nothing if a space follows the name
            part.replace_header("Content-Transfer-Encoding", encoding.strip())
    for part in _parts(message):
        kind, name = part.get_content_type(), part.get_filename()
        if kind in ("text/plain", "text/html") and not name and not part.is_attachment():
            texts.append(_text(part))
        else:
            body = b"".join(map(bytes, part.get_payload())) if part.is_multipart() else part.get_payload(decode=True)
            members.append(Member(name or f"attachment{mimetypes.guess_extension(kind) or ''}", body or b""))
    return Reading(marks.paragraphs(*texts), tuple(members))
