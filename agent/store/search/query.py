"""One search: what the words and the vectors say, put in order. It is loaded with the first, since it needs numpy."""

import asyncio
from collections.abc import Sequence

from agent.db.database import Database
from agent.store.search import likeness, ranking
from agent.store.search.forms import Forms
from agent.store.search.index import Index, Passage
from agent.store.search.meaning import Embedder
from agent.store.search.terms import DAY, SPEAKER, may_be_a_day, query_terms, without_terms


async def best_passages(
    database: Database, index: Index, embedder: Embedder | None, threads: Sequence[int], query: str, limit: int
) -> tuple[list[Passage], dict[int, list[str]]]:
    """`threads` are numbers, with the most recently active first.

    With the passages come, by a passage's id, the other forms of the query's words that it holds.
    """
    if not threads or not (terms := query_terms(query)) or not (extents := await index.extents(threads)):
        return [], {}
    layout, numbers = ranking.Layout(extents), sorted(extents)
    found_as: dict[int, list[str]] = {}

    async def holding(term: str, *, is_possible: bool = True) -> ranking.Ints:
        return layout.places(await database.words.holding(term, numbers) if is_possible else "")

    async def in_other_forms(term: str) -> ranking.Ints:
        forms = Forms(term)
        begun = await database.words.beginning(forms.beginnings, term, numbers) if forms.beginnings else {}
        found = await asyncio.to_thread(forms.among, begun) if begun else {}
        for passage, its in found.items():
            found_as.setdefault(passage, []).extend(its)
        return layout.places(",".join(map(str, found)))

    async def matching(term: str) -> ranking.Matches:
        found = holding(term), holding(SPEAKER + term), holding(DAY + term, is_possible=may_be_a_day(term))
        return ranking.Matches(*await asyncio.gather(*found, in_other_forms(term)))

    async def by_words() -> tuple[list[ranking.Matches], list[float] | None]:
        matches = [await matching(term) for term in terms]
        # Who said it is not a part of what was said.
        names = {term for term, match in zip(terms, matches, strict=True) if len(match.speaker)}
        return matches, await embedder.of_a_query(without_terms(query, names) or query) if embedder else None

    model, embedded = (embedder.model, [number for number in threads if number in extents]) if embedder else (0, [])
    (matches, vector), sketches = await asyncio.gather(by_words(), likeness.sketches(database, embedded, model))
    scores = await likeness.to_a_query(database, model, layout, sketches, vector) if vector else None
    candidates = await asyncio.to_thread(ranking.candidates, layout, matches, scores, limit)
    passages = await index.numbered([*candidates])
    return sorted(passages, key=lambda p: (candidates[p.id].score(p.length), p.id), reverse=True)[:limit], found_as
