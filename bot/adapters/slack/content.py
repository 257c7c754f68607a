"""A Slack message as a person sees it, with each part once.

Its words may be in `text`, in blocks or in attachments, and often in two of them. All that comes out
here is still in Slack's markup, since names are looked up only after the acknowledgement.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from bot.adapters.slack.text import escape
from bot.chat.records import Attachment, Message, Quote, Speech

Node = dict[str, Any]

_LINK_TO_A_MESSAGE = re.compile(r"<https://[^/>]+/archives/\w+/p\d{7}")
_COMMAND = re.compile(r"(<@\w+>\s*)?`*[!/][a-z]+(\s|`|$)")
_STYLES = {"code": "`", "bold": "**", "italic": "_", "strike": "~~"}
_MENTIONS = {
    "user": "<@{user_id}>",
    "channel": "<#{channel_id}>",
    "usergroup": "<!subteam^{usergroup_id}>",
    "broadcast": "<!{range}>",
    "emoji": ":{name}:",
}


def _lines(parts: Iterable[str | None], between: str = "\n") -> str:
    return between.join(part.strip("\n") for part in parts if part and part.strip())


def _inline(node: Node) -> str:
    kind = node.get("type")
    if kind in _MENTIONS:
        return _MENTIONS[kind].format_map(node)
    text = str(node.get("text") or node.get("fallback") or node.get("value") or node.get("alt_text") or "")
    if kind == "mrkdwn":
        return text
    if node.get("url") and kind != "image":
        return f"<{escape(node['url']).replace('|', '%7C')}|{escape(text)}>"
    text, words = escape(text), escape(text.strip())
    styled = words
    for style, mark in _STYLES.items():
        if words and (node.get("style") or {}).get(style):
            styled = f"{mark}{styled}{mark}"
    return text.replace(words, styled, 1)


def _rich_text(node: Node) -> str:
    children = node.get("elements") or ()
    if node.get("type") == "rich_text_list":
        indent, ordered = "    " * node.get("indent", 0), node.get("style") == "ordered"
        items = enumerate(map(_rich_text, children), node.get("offset", 0) + 1)
        return "\n".join(f"{indent}{f'{number}.' if ordered else '-'} {item}" for number, item in items)
    text = "".join(map(_inline, children))
    if node.get("type") == "rich_text_preformatted":
        return f"```\n{text}\n```"
    if node.get("type") == "rich_text_quote":
        return "\n".join(f"&gt; {line}" for line in text.splitlines())
    return text


def _cell(cell: Node | None) -> str:
    if not cell:
        return ""
    text = _block(cell) if cell.get("type") == "rich_text" else escape(str(cell.get("text", cell.get("value", ""))))
    escaped = re.sub(r"(<[^<>]*>)|\|", lambda match: match[1] or "\\|", text)  # a link has a bar of its own
    return escaped.replace("\n", "&lt;br&gt;")


def _table(rows: list[list[Node | None]]) -> str:
    width = max(map(len, rows), default=0)
    cells = [[*map(_cell, row), *[""] * (width - len(row))] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [*cells[:1], ["---"] * width, *cells[1:]]) if width else ""


def _block(node: Any) -> str:
    """Kinds that are not named here are searched for text, since Slack keeps adding them."""
    if isinstance(node, list):
        return _lines(map(_block, node))
    if not isinstance(node, dict):
        return ""
    match node.get("type"):
        case "actions" | "button" | "static_select" | "overflow":
            return ""
        case "rich_text":
            return _lines(map(_rich_text, node.get("elements") or ()))
        case "table" | "data_table":
            return _table(node.get("rows") or [])
        case "image":
            return f"[Image: {escape(node.get('alt_text') or 'no description')}]"
        case "mrkdwn" | "plain_text" | "markdown":
            return _inline(node)
    return _block(list(node.values()))


def _blocks(blocks: Iterable[Node] | None) -> str:
    return _lines(map(_block, blocks or ()), "\n\n")


def _card(item: Node) -> str:
    """An attachment in Slack's older sense: an app's card, or the holder of a pasted table."""
    title = item.get("title")
    if title and item.get("title_link"):
        title = f"<{item['title_link']}|{title}>"
    fields = [_lines([field.get("title"), str(field.get("value", ""))], ": ") for field in item.get("fields") or ()]
    parts = [item.get("pretext"), item.get("author_name"), title, item.get("text"), *fields]
    return _lines([*parts, _blocks(item.get("blocks")), item.get("footer")]) or item.get("fallback") or ""


def _is_a_quote(item: Node) -> bool:
    return bool(item.get("is_share") or item.get("is_msg_unfurl"))


def _is_a_preview(item: Node, text: str) -> bool:
    """Of a web page that the message links to."""
    url = item.get("original_url") or item.get("from_url")
    return bool(url and escape(url) in text and not item.get("is_app_unfurl"))


def _quoted(event: Node) -> list[Node]:
    """With the messages that those quote in their turn."""
    items = [item for item in event.get("attachments") or () if _is_a_quote(item)]
    return [quoted for item in items for quoted in (item, *_quoted(item))]


def transcript(file: Node) -> str:
    transcription = file.get("transcription") or {}
    preview = transcription.get("preview") or {}
    if transcription.get("status") != "complete" or not preview.get("content"):
        return ""
    what = f"Slack's transcript of {_name(file)}"
    if preview.get("has_more"):
        rest = f"The speaker's words go on in {_name(file)}.vtt" if file.get("vtt") else "Slack does not give the rest"
        what = f"Only the start of {what}. {rest}"
    return escape(f"[{what}] {preview['content']}")


def words(event: Node) -> str:
    """What its sender says, without what they quote."""
    text, blocks = event.get("text") or "", event.get("blocks") or []
    if _COMMAND.match(text):  # without a line that an app adds under it
        said = [text, _blocks(block for block in blocks if block.get("type") == "table")]
    elif text and not event.get("bot_id") and event.get("subtype") != "bot_message":
        # What a person typed is in `text` too, exactly as they typed it.
        said = [text, _blocks(block for block in blocks if block.get("type") != "rich_text")]
    else:  # beside an app's blocks, `text` is only what a notification shows
        said = [_blocks(blocks) or text]
    own = [item for item in event.get("attachments") or () if not _is_a_quote(item)]
    cards = [_card(item) for item in own if not _is_a_preview(item, text)]
    return _lines(
        [*said, *(card for card in cards if card != text), *map(transcript, event.get("files") or ())], "\n\n"
    )


def _quote(item: Node) -> Quote:
    messages = [part.get("message") or {} for part in item.get("message_blocks") or ()]
    blocks = [block for message in messages for block in message.get("blocks") or ()]
    said = words({**item, "text": "" if blocks else item.get("text"), "blocks": blocks or item.get("blocks")})
    author = item.get("author_name") or item.get("author_subname") or f"<@{item.get('author_id', 'somebody')}>"
    return Quote(author, item.get("from_url") or item.get("original_url") or "", said or item.get("text") or "")


def quotes(event: Node) -> tuple[Quote, ...]:
    return tuple(map(_quote, _quoted(event)))


def _name(file: Node) -> str:
    return str(file.get("name") or file.get("title") or "file")


def _status(file: Node) -> str | None:
    return (file.get("transcription") or {}).get("status")


def saved_as(file: Node) -> Iterator[Attachment]:
    address = file.get("url_private_download") or file.get("url_private")
    source, status = str(address or file.get("id", "")), _status(file)
    if transcript(file):  # the recording itself is nothing that a model can read
        if file["transcription"]["preview"].get("has_more") and file.get("vtt"):
            yield Attachment(f"{_name(file)}.vtt", file["vtt"], speech=Speech.TRANSCRIPT)
    elif status == "processing" and file.get("id"):
        yield Attachment(_name(file), file["id"], file.get("size") or 0, Speech.AWAITED)
    elif status in ("failed", "complete") or file.get("subtype") in ("slack_audio", "slack_video"):
        yield Attachment(_name(file), source, file.get("size") or 0, Speech.MISSING)
    elif file.get("filetype") in ("quip", "canvas"):
        yield Attachment(f"{(file.get('title') or _name(file)).replace('/', '-')}.html", source)
    elif file.get("mode") != "tombstone":
        yield Attachment(_name(file), source, file.get("size") or 0, Speech.NONE if address else Speech.UNKNOWN)


def attachments(event: Node) -> tuple[Attachment, ...]:
    own = [attachment for file in event.get("files") or () for attachment in saved_as(file)]
    quoted = [
        attachment for item in _quoted(event) for file in item.get("files") or () for attachment in saved_as(file)
    ]
    # A transcript that is waited for joins the sender's own words, and that of somebody else's clip must not.
    never_asked_for = {Speech.AWAITED: Speech.MISSING, Speech.UNKNOWN: Speech.NONE}
    quoted = [replace(file, speech=never_asked_for.get(file.speech, file.speech)) for file in quoted]
    return tuple(dict.fromkeys([*own, *quoted]))


def has_gained(before: Node, after: Node) -> bool:
    """Whether Slack itself has added to a message: one that it links to, or a clip's transcript."""

    def additions(event: Node) -> int:
        files = event.get("files") or ()
        are_all_done = "processing" not in map(_status, files)  # taken together, transcripts keep their order
        return len(_quoted(event)) + sum(1 for file in files if are_all_done and transcript(file))

    return additions(after) > additions(before)


def has_lost_a_file(before: Node, after: Node) -> bool:
    """A file that is deleted from a message leaves a tombstone in it."""

    def tombstones(event: Node) -> int:
        return sum(1 for file in event.get("files") or () if file.get("mode") == "tombstone")

    return tombstones(after) > tombstones(before)


def awaits_a_preview(message: Message) -> bool:
    return not message.quotes and _LINK_TO_A_MESSAGE.search(message.text) is not None
