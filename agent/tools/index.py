"""Tools by the words of a query: SQLite's stemmed BM25, in memory."""

import re
import sqlite3
import weakref
from collections.abc import Sequence

from agent.store.search.terms import query_terms, text_terms
from agent.tools.spec import Spec

MOST_HITS = 8
_LONGEST_TEXT = 4000  # characters of a description or a query that count
_HUMPS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def _split(text: str) -> str:
    """Both ways, so that GitHub is found as github, and getIssue as issue."""
    return f"{text} {_HUMPS.sub(' ', text)}"


def _row(spec: Spec) -> tuple[str, str]:
    about = f"{spec.server} {spec.tool.description[:_LONGEST_TEXT]}"
    return " ".join(text_terms(_split(spec.name))), " ".join(text_terms(about))


class Index:
    def __init__(self, specs: Sequence[Spec]) -> None:
        self._specs = specs
        self._by_name = {spec.name: spec for spec in specs}
        self._words = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._words.close)
        self._words.execute("CREATE VIRTUAL TABLE tools USING fts5 (name, about, tokenize = 'porter ascii')")
        self._words.executemany("INSERT INTO tools VALUES (?, ?)", map(_row, specs))

    def find(self, query: str) -> list[Spec]:
        """The best first. A tool that the query names leads, unless its name is only a word of a sentence."""
        query = query[:_LONGEST_TEXT]
        words = re.findall(r"[\w-]+", query)
        only_names = all(word in self._by_name for word in words)
        names = [w for w in words if w in self._by_name and (only_names or not (w.isalpha() and w.islower()))]
        if terms := query_terms(_split(query)):
            rows = self._words.execute(
                "SELECT rowid FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 3, 1), rowid LIMIT ?",
                (" OR ".join(f'"{term}"' for term in terms), MOST_HITS),
            )
            names += [self._specs[number - 1].name for (number,) in rows]
        return [self._by_name[name] for name in dict.fromkeys(names)][:MOST_HITS]
