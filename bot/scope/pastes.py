"""A login's link, and the address at which it ends, are nobody else's to hear. This takes both out of a text."""

import re
from dataclasses import replace

from agent.text.callbacks import PATH, callbacks_in
from bot.chat.places import Chat
from bot.chat.records import Message, Quote

REMOVED = "[a login's address, removed]"
ALL_REMOVED = "[a text with a login's address, removed whole]"
_NAME = PATH.removeprefix("/")  # a link has it too, in the address that it leads back to
_FIELD = re.compile("(?:state|code|error)(?:=|%3D|%253D)")
_WORD = re.compile(r"\S+")


def _is_secret(word: str) -> bool:
    return bool((_NAME in word and _FIELD.search(word)) or callbacks_in(word))


def without_logins(text: str) -> str:
    """Where an address is broken over lines, its end cannot be told from other words, so none is kept."""
    addresses = callbacks_in(text)
    if not (addresses or _NAME in text):
        return text
    gone = {address for word in text.split() for address in callbacks_in(word)}
    rest = _WORD.sub(lambda word: REMOVED if _is_secret(word[0]) else word[0], text)
    return ALL_REMOVED if not gone.issuperset(addresses) or callbacks_in(rest) else rest


def has_other_words(cleaned: Message) -> bool:
    return bool(cleaned.attachments or re.search(r"\w", cleaned.text.replace(REMOVED, "")))


def passed_on_in(message: Message) -> list[str]:
    """The addresses that are not in its speaker's own words."""
    texts = [text for quote in message.quotes for text in (quote.author, quote.link, quote.text)]
    texts += [text for file in message.attachments for text in (file.name, file.source)]
    return [address for text in texts for address in callbacks_in(text)]


def cleaned(message: Message) -> Message:
    quotes = [Quote(*map(without_logins, (quote.author, quote.link, quote.text))) for quote in message.quotes]
    files = [replace(f, name=without_logins(f.name), source=without_logins(f.source)) for f in message.attachments]
    return replace(message, text=without_logins(message.text), quotes=tuple(quotes), attachments=tuple(files))


def cleaned_chat(chat: Chat) -> Chat:
    marks = {
        said: [replace(m, values=tuple(map(without_logins, m.values)), text=without_logins(m.text)) for m in its]
        for said, its in chat.marks.items()
    }
    return Chat([[*map(cleaned, thread)] for thread in chat.threads], chat.cuts, marks)
