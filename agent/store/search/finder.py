"""Search results as people and the model see them: who, when, where, and the words that matched."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from agent.store.files import PASSAGE_CHARS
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


class Finder:
    def __init__(self, index: Index, transcript: "Transcript", files: "FileStore") -> None:
        self._index = index
        self._transcript = transcript
        self._files = files

    async def search(self, thread: str, query: str, limit: int = 10) -> list[Hit]:
        terms = query_terms(query)
        passages = await self._index.find(thread, terms, limit) if terms else []
        entries = await self._transcript.numbered(thread, [p.position for p in passages if p.path is None])
        hits = []
        for passage in passages:
            if passage.path is None:
                if entry := entries.get(passage.position):
                    source = (entry.message_id, entry.kind.value, entry.speaker, entry.sent_at, entry.link)
                    hits.append(Hit(*source, entry.text, excerpt(entry.text, terms), history_path(entry.number)))
            elif (version := await self._files.latest(thread, passage.path)) and version.exists:
                whole = await self._files.text(version)
                text = whole[passage.position : passage.position + PASSAGE_CHARS]
                source = (version.message_id, "file", version.author, version.saved_at, version.link)
                line = whole.count("\n", 0, passage.position)
                hits.append(Hit(*source, text, excerpt(text, terms), version.path, line))
        return hits
