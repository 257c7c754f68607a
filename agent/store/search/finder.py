"""Search results as people and the model see them: who, when, where, and the words that matched."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from agent.db.database import Database
from agent.db.words import THREAD_SHIFT
from agent.errors import Refused
from agent.store.content import IMAGE, OPAQUE, Passages, passage_at, passages_of
from agent.store.reader import FileReader
from agent.store.search.excerpts import excerpt
from agent.store.search.index import Index, Passage
from agent.store.search.meaning import Embedder, Embedding
from agent.store.search.terms import query_terms
from agent.text.paths import history_path

if TYPE_CHECKING:
    from agent.store.files.store import FileStore
    from agent.store.transcript import Transcript

FILE = "file"  # a hit's kind, beside those of the record's entries


@dataclass(frozen=True)
class Hit:
    message_id: str  # for a file, the message that led to it
    kind: str
    speaker: str
    sent_at: float
    link: str
    text: str
    excerpt: str
    path: str  # with `line`, where `read_file` finds the text around it
    line: int = 0
    is_from_outside: bool = False  # of a file
    title: str = ""  # of an entry that has one
    thread: str = ""
    number: int = 0  # the thread's
    entry: int = 0  # a message's number


def _passages_at(text: str, starts: list[int]) -> dict[int, tuple[str, int]]:
    """Each with the number of lines before it."""
    return {at: (passage_at(text, at), text.count("\n", 0, at)) for at in starts}


class Finder:
    def __init__(
        self, database: Database, index: Index, transcript: "Transcript", files: "FileStore", reader: FileReader
    ) -> None:
        self._database = database
        self._embedder: Embedder | None = None
        self._reader = reader
        self._index = index
        self._transcript = transcript
        self._files = files

    async def is_behind(self, thread: str) -> bool:
        return bool(await self._index.unfinished(thread))

    async def finish_all(self, spaces: Sequence[str]) -> None:
        for space in await self._index.behind(spaces):
            await self.finish_indexing(space)

    async def finish_indexing(self, thread: str) -> None:
        for path, version_id in (await self._index.unfinished(thread)).items():
            version = await self._files.by_id(version_id)
            passages: Passages = []
            if version and version.exists:
                passages = passages_of("", path)
                if version.form not in (IMAGE, OPAQUE):
                    with contextlib.suppress(Refused):  # it has just been purged
                        passages = await self._reader.on_text(version, partial(passages_of, path=path))
            await self._index.finish_file(thread, path, version_id, passages)

    def use(self, embedder: Embedder) -> Embedding:
        """Search by meaning too. Passages get their vectors while what this returns is run."""
        self._embedder = embedder
        return Embedding(self._database, self._index, self._texts, embedder)

    async def _texts(self, passages: Sequence[Passage]) -> dict[int, str]:
        found = await self._hits(passages, [], {})
        return {key: f"{hit.path}\n{hit.text}" if hit.kind == FILE else hit.text for key, hit in found.items()}

    async def search(self, thread: str, query: str, limit: int = 10, channel: str = "") -> list[Hit]:
        """With the space of its `channel`, in the channel's files too."""
        await self.finish_all(keys := [thread, channel] if channel else [thread])
        numbers = [await self._index.number_of(key) for key in keys]
        return await self.search_among([*filter(None, numbers)], query, limit)

    async def search_among(self, threads: Sequence[int], query: str, limit: int) -> list[Hit]:
        """`threads` are numbers, with the most recently active first."""
        from agent.store.search.query import best_passages

        passages, forms = await best_passages(self._database, self._index, self._embedder, threads, query, limit)
        hits = await self._hits(passages, query_terms(query), forms)
        return [replace(hits[p.id], thread=p.thread, number=p.id >> THREAD_SHIFT) for p in passages if p.id in hits]

    async def _hits(
        self, passages: Sequence[Passage], terms: list[str], forms: Mapping[int, list[str]]
    ) -> dict[int, Hit]:
        """By id, of those that are still there."""
        by_source: dict[tuple[str, str | None], dict[int, int]] = {}
        for passage in passages:
            by_source.setdefault((passage.thread, passage.path), {})[passage.position] = passage.id
        hits = {}
        for (thread, path), ids in by_source.items():
            if path is None:
                for number, entry in (await self._transcript.numbered(thread, [*ids])).items():
                    speaker = f"Threadpad, for {entry.speaker}" if entry.is_ours else entry.speaker
                    source = (entry.message_id, entry.kind.value, speaker, entry.sent_at, entry.link)
                    words = excerpt(entry.text, terms, forms.get(ids[number], ()))
                    hits[ids[number]] = Hit(
                        *source, entry.text, words, history_path(number), title=entry.title, entry=number
                    )
            elif await self._index.is_outdated(thread, path):
                continue
            elif (version := await self._files.latest(thread, path)) and version.exists:
                source = (version.message_id, FILE, version.author, version.saved_at, version.link)
                with contextlib.suppress(Refused):  # it has just been purged
                    texts = await self._reader.on_text(version, partial(_passages_at, starts=[*ids]))
                    for at, (text, line) in texts.items():
                        words = excerpt(text, terms, forms.get(ids[at], ()))
                        hits[ids[at]] = Hit(*source, text, words, path, line, version.is_from_outside)
        return hits
