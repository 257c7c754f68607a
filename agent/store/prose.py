"""Sentences do not follow their figures. So a rebuilt file that has any is *unread*, until the agent has read it.

Its Markdown is too, and so is whatever is copied or made from it meanwhile.
"""

import re

from agent.store.content import IMAGE, OPAQUE, Content
from agent.store.recipes import JobKind
from agent.store.stores import Stores
from agent.store.versions import Version
from agent.text import paths

_DATA = {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".json", ".jsonl", ".svg"}
_DOCUMENTS = {".rtf", ".html", ".htm", ".md", ".markdown"}
# Two words in a row, a word that ends a sentence, or a run of letters in a script that has no spaces.
WORDS = re.compile(r"[^\W\d_]{2}(?:[ \u00a0][^\W\d_]{2}|[.!?](?!\S))|[\u0e00-\u0eff\u3040-\u9fff]{4}")
_LOOKED_AT = 1 << 20


def has_sentences(path: str, content: Content) -> bool:
    if content.form in (IMAGE, OPAQUE) or paths.ending(path) in _DATA:
        return False
    if content.reading is not None or paths.ending(path) in _DOCUMENTS:
        return True
    return bool(WORDS.search(content._replace(data=content.data[:_LOOKED_AT]).text))


async def _where_its_words_are(stores: Stores, version: Version) -> str | None:
    """The hash of the Markdown that it was exported from, or else its own."""
    details = await stores.recipes.details(version.space, version.recipe)
    recipe = await stores.recipes.get(version.space, version.recipe or "")
    if details is None or recipe is None or details.job.kind != JobKind.DOCUMENT:
        return version.hash
    return next((read.hash for read in recipe.inputs if read.name == details.job.body), version.hash)


async def note_read(stores: Stores, version: Version) -> None:
    """To read a document is to read its Markdown, and the other way round."""
    if version.unread:
        words = await _where_its_words_are(stores, version)
        waiting = await stores.files.unread(stores.files.spaces.thread or version.space)
        alike = [
            other
            for other in waiting
            if other.hash == version.hash or await _where_its_words_are(stores, other) == words
        ]
        await stores.files.set_unread([version, *alike], is_unread=False)
