"""Search results as people and the model see them: who, when, where, and the words that matched."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from agent.store.content import IMAGE, OPAQUE, Passages, passage_at, passages_of
from agent.store.reader import FileReader
from agent.store.search.index import Index
from agent.store.search.terms import fold, query_terms
from agent.text.paths import history_path

if TYPE_CHECKING:
    from agent.store.files import FileStore
    from agent.store.transcript import Transcript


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


def excerpt(text: str, terms: list[str], width: int = 300) -> str:
    """The stretch of `text` that holds the most terms, on one line."""
    start = 0
    if len(text) > width:
        folded = fold(text)
        stems = [term[: max(4, len(term) - 3)] for term in terms]
        places = [max(0, at - width // 4) for word in (*terms, *stems) if (at := folded.find(word)) >= 0]
        start = max(
            places,
            key=lambda at: sum(word in folded[at : at + width] for word in (*terms, *stems)),
            default=0,
        )
    words = " ".join(text[start : start + width].split())
    return ("…" if start else "") + words + ("…" if start + width < len(text) else "")


def _passages_at(text: str, starts: list[int]) -> dict[int, tuple[str, int]]:
    """Each with the number of lines before it."""
    return {at: (passage_at(text, at), text.count("\n", 0, at)) for at in starts}


class Finder:
    def __init__(self, index: Index, transcript: "Transcript", files: "FileStore", reader: FileReader) -> None:
        self._reader = reader
        self._index = index
        self._transcript = transcript
        self._files = files

    async def finish_indexing(self, thread: str) -> None:
        for path, version_id in (await self._index.unfinished(thread)).items():
            version = await self._files.by_id(version_id)
            passages: Passages = []
            if version and version.exists:
                is_text = version.form not in (IMAGE, OPAQUE)
                passages = (
                    await self._reader.on_text(version, partial(passages_of, path=path))
                    if is_text
                    else passages_of("", path)
                )
            await self._index.finish_file(thread, path, version_id, passages)

    async def search(self, thread: str, query: str, limit: int = 10) -> list[Hit]:
        await self.finish_indexing(thread)
        terms = query_terms(query)
        passages = await self._index.find(thread, terms, limit) if terms else []
        entries = await self._transcript.numbered(thread, [p.position for p in passages if p.path is None])
        hits = []
        texts: dict[str, dict[int, tuple[str, int]]] = {}
        for passage in passages:
            if passage.path is None:
                if entry := entries.get(passage.position):
                    source = (entry.message_id, entry.kind.value, entry.speaker, entry.sent_at, entry.link)
                    hits.append(Hit(*source, entry.text, excerpt(entry.text, terms), history_path(entry.number)))
            elif (version := await self._files.latest(thread, passage.path)) and version.exists:
                if version.path not in texts:
                    starts = [other.position for other in passages if other.path == version.path]
                    texts[version.path] = await self._reader.on_text(version, partial(_passages_at, starts=starts))
                text, line = texts[version.path][passage.position]
                source = (version.message_id, "file", version.author, version.saved_at, version.link)
                hits.append(Hit(*source, text, excerpt(text, terms), version.path, line, version.is_from_outside))
        return hits
