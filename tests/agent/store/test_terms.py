"""How SQLite keeps a passage's terms, from which its word index is made again."""

import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.db.sqlite_words import packed, terms_in
from agent.store.search.terms import text_terms

ALIKE = " ".join(f"international{n} {n} 東京{n}" for n in range(30))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text())
def test_packed_terms_come_back_whole(text):
    terms = text_terms(f"{text} \1{ALIKE}")
    assert sorted(terms_in(packed(" ".join(terms), tightly=True)).split(" ")) == sorted(terms)


def test_terms_that_format_4_packed_come_back_whole():
    assert terms_in(zstandard.compress(ALIKE.encode())) == ALIKE
