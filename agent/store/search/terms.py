"""Text to search terms. Stored text and queries take the same path, so a query has no syntax."""

import unicodedata
from collections.abc import Iterator
from datetime import datetime

import regex

# Scripts that put no spaces between words, or that glue endings onto them.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_RUNS = regex.compile(rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+)", regex.V1)
_ASCII_WORDS = regex.compile(r"[a-z0-9]+")
# With them go the vowel points of Hebrew and Arabic, and the stroke that stretches an Arabic word.
_ACCENTS = regex.compile(r"[\u0300-\u036f\u0640[\p{Mn}&&[\u0591-\u06ed]]]", regex.V1)
_LONGEST = 48
_MOST_IN_QUERY = 32

_STOP_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by can could
    d did do does doing don for from had has have having he her here hers him his how i if in into is it its
    just ll m me more most my no nor not of off on once only or other our out over own re s same she should
    so some such t than that the their them then there these they this those through to too under up us ve
    very was we were what when where which while who whom whose why will with would you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# Who spoke and when are terms too. Words are folded to lower case and never hold these marks.
SPEAKER, DAY = "§", "¶"
_MONTHS = "january february march april may june july august september october november december"


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).casefold()
    return folded.replace("ı", "i").replace("ł", "l")  # Unicode takes neither apart, and the capital of ı is I


def _terms(text: str, *, query: bool) -> Iterator[str]:
    text = fold(text)
    if text.isascii():
        yield from (word[:_LONGEST] for word in _ASCII_WORDS.findall(text))
        return
    for unspaced, word in _RUNS.findall(text):
        if word:
            yield word[:_LONGEST]
            continue
        yield from (unspaced[i : i + 2] for i in range(len(unspaced) - 1))
        if not query or len(unspaced) == 1:
            yield from unspaced


def text_terms(text: str) -> list[str]:
    return list(dict.fromkeys(_terms(text, query=False)))


def message_terms(text: str, speaker: str, day: datetime) -> list[str]:
    when = (_MONTHS.split()[day.month - 1], str(day.year), str(day.day))
    return [*text_terms(text), *(SPEAKER + t for t in text_terms(speaker)), *(DAY + t for t in when)]


def query_terms(query: str) -> list[str]:
    terms = list(dict.fromkeys(_terms(query, query=True)))
    return ([term for term in terms if term not in STOP_WORDS] or terms)[:_MOST_IN_QUERY]


def may_be_a_day(term: str) -> bool:
    return term.isdecimal() or term in _MONTHS.split()


def without_terms(query: str, terms: set[str]) -> str:
    def kept(word: regex.Match[str]) -> str:
        return "" if fold(word[1]) in terms else str(word[0])

    return " ".join(regex.sub(r"(\w+)(['’]s\b)?", kept, query).split())
