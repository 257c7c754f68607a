"""One search: what the words and the vectors say, put in order. It is loaded with the first, since it needs numpy."""

import asyncio
from collections.abc import Sequence

from agent.db.database import Database
from agent.store.search import ranking, vectors
from agent.store.search.index import Index, Passage
from agent.store.search.likeness import Likeness, record_size
from agent.store.search.meaning import Embedder
from agent.store.search.terms import DAY, SPEAKER, may_be_a_day, query_terms, without_terms


async def best_passages(
    database: Database, index: Index, embedder: Embedder | None, threads: Sequence[int], query: str, limit: int
) -> list[Passage]:
    """`threads` are numbers, with the most recently active first."""
    if not threads or not (terms := query_terms(query)) or not (extents := await index.extents(threads)):
        return []
    layout, numbers = ranking.Layout(extents), sorted(extents)

    async def holding(term: str, *, is_possible: bool = True) -> ranking.Ints:
        return layout.places(await database.words.holding(term, numbers) if is_possible else "")

    matches = []
    for term in terms:
        found = holding(term), holding(SPEAKER + term), holding(DAY + term, is_possible=may_be_a_day(term))
        matches.append(ranking.Matches(*await asyncio.gather(*found)))
    # Who said it is not a part of what was said.
    names = {term for term, match in zip(terms, matches, strict=True) if len(match.speaker)}
    scores = None
    if embedder and (vector := await embedder.of_a_query(without_terms(query, names) or query)):
        likeness, searched = Likeness(layout, vector), [number for number in threads if number in extents]
        async for records in vectors.scan(database, searched, embedder.model, record_size(len(vector))):
            await asyncio.to_thread(likeness.add, records)
        scores = likeness.standard_scores()
    candidates = await asyncio.to_thread(ranking.candidates, layout, matches, scores, limit)
    passages = await index.numbered([*candidates])
    return sorted(passages, key=lambda p: (candidates[p.id].score(p.length), p.id), reverse=True)[:limit]
