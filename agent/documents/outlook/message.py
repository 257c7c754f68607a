"""An Outlook item: who wrote what to whom, and its attachments."""

import email
import email.policy
import mimetypes
from collections.abc import Iterator
from typing import Any

from oxmsg.storage import Storage

from agent.documents import mail, marks
from agent.documents.outlook import body, fields
from agent.documents.outlook.properties import Item
from agent.documents.reading import Member, Reading
from agent.text.lines import one_line, shortened

_ROLES, _ROLES_IN_A_MEETING = ("To", "Cc", "Bcc"), ("Required", "Optional", "Resources")
_NAMES_BY_ROLE = (0x0E04, 0x0E03, 0x0E02)
_BY_VALUE = 1


def _recipients(item: Item, headers: Any) -> dict[str, str]:
    is_a_meeting = fields.kind_of(item) in ("appointment", "meeting request", "meeting cancellation")
    by_role: dict[int, list[str]] = {}
    for one in item.parts("recip"):
        role = one.number(0x0C15) & 0xF if one.has(0x0C15) else -1  # 0 is the sender
        by_role.setdefault(role, []).append(fields.person(one.text(0x3001), one.text(0x39FE, 0x3003)))
    found = {}
    for index, label in enumerate(_ROLES_IN_A_MEETING if is_a_meeting else _ROLES):
        listed = "; ".join(by_role.get(index + 1, ()))  # a name may have a comma
        found[label] = listed or mail.as_written(headers, _ROLES[index]) or item.text(_NAMES_BY_ROLE[index])
    return found | {"Recipients (To, Cc or Bcc)": "; ".join(by_role.get(-1, ()))}


def _heading(item: Item) -> str:
    headers = email.message_from_string(item.text(0x007D), policy=email.policy.default)
    sender, author = item.text(0x0C1A), item.text(0x0042)
    sent_by = fields.person(sender, item.text(0x5D01, 0x0C1F))
    is_on_behalf = author and author != sender
    own = fields.person(author, item.text(0x5D02, 0x0065)) if is_on_behalf else sent_by
    return mail.heading(
        {
            "Outlook item": fields.kind_of(item),
            "From": mail.as_written(headers, "From") or own,
            "Sender": is_on_behalf and sent_by,
            **_recipients(item, headers),
            "Reply-To": mail.as_written(headers, "Reply-To") or item.text(0x0050),
            "Date": item.time(0x0039) or mail.as_written(headers, "Date"),
            "Subject": item.text(0x0037, 0x0E1D),
            **fields.details(item),
        }
    )


def _members(attachment: Item) -> Iterator[Member]:
    name, kind = attachment.text(0x3707, 0x3704, 0x3001), attachment.text(0x370E).lower()
    if inner := attachment.inner():
        text, members = _reading(inner)
        name = shortened(one_line(name or inner.text(0x0037)), 80).replace("/", "-") or "item"
        yield Member(f"{name}.txt", marks.finished(marks.told_apart(text)).encode(errors="replace"))
        yield from (member._replace(name=f"{name}/{member.name}") for member in members)
    elif kind == "multipart/signed":  # the mail as it was signed, which alone has the attachments
        yield Member("signed.eml", attachment.binary(0x3701))
    elif (data := attachment.binary(0x3701)) or attachment.number(0x3705) == _BY_VALUE:
        yield Member(name or f"attachment{mimetypes.guess_extension(kind) or ''}", data)
    elif address := attachment.text(0x370D, 0x3708):
        yield Member(name or "an attachment", problem=f"is only a link to {shortened(address, 200)}")
    else:
        yield Member(name or "an attachment", problem="is an embedded picture or object; save it and attach that")


def _reading(item: Item) -> Reading:
    guess = marks.guessed(item.encoding.name) if item.encoding.is_a_guess else ""
    text = marks.paragraphs(guess, _heading(item), body.read(item), marks.left_out(fields.left_out(item)))
    members = tuple(member for attachment in item.parts("attach") for member in _members(attachment))
    return Reading(text or "[An empty message]", members)


def read(container: Any) -> Reading:
    return _reading(Item(Storage.from_ole(container)))
