"""The other forms of a query's word, in languages other than English. The index itself knows only English stems.

One word tells no language, so each language of its script is tried. The index gives the words that begin as one of its
stems does, and those that share a stem with it are its forms. Nothing more is stored.
"""

import functools
import string
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import regex
import Stemmer

from agent.db.words import SHORTEST_START
from agent.store.search.terms import STOP_WORDS, fold

_LOOKED_UP = 4  # of a stem's letters. Its end may change, and the index may have cut an English ending off
_SAFE_IN_ENGLISH = 5  # a shorter stem joins unrelated English words, such as "corn" and "corner"
# Common words that show a passage to be English, since the other languages lack them.
_ENGLISH_WORDS = """
    about after again already and any anyone back because been before being both could did does doing done down each
    from get getting going good got great have here hers him his how into it its know like looks make maybe more much
    need needs new next now of off only other our out please really right said she should some sorry than thank thanks
    that the their them then there these they think this those today tomorrow too try until up using very well were
    what when where which while who why with works would yes yesterday yet you your
"""
_ENGLISH = frozenset(_ENGLISH_WORDS.split())
_FORMLESS = STOP_WORDS - {"is"}  # which is also the Turkish "iş"

# A stem of two letters is too short to be guessed, so Turkish's common nouns of that length are listed.
_SHORT_TURKISH = regex.compile("(ad|ag|ay|el|ev|is|oy|su)(?:l[ae]r(?:in?[ae]?|[ae]|d[ae]n?)?|i|in|ini|d[ae]n?|te|ten)?")
_SHORT_ENDINGS = ("", "la", "le", "i", "d", "t")  # how each of those endings begins

# A stem's last letter in its other forms: "рынка" and "рынок", "domku" and "domek", "ışık" and "ışığı".
_OTHER_ENDS = {"к": ("ок", "ек"), "k": ("ek", "g")}

_HEBREW_FINALS = str.maketrans("ךםןףץ", "כמנפצ")
_HEBREW_ENDING = regex.compile("(?:ימ|ות|יות|ית|ה|ת|י|ו|נו|יו|יה|ינו|יהמ|תי|תו|תנו)$")


def _joined(*slots: str) -> tuple[str, ...]:
    """Every way to take at most one particle from each slot, in order."""
    found = [""]
    for slot in slots:
        found = [before + particle for before in found for particle in ("", *slot.split())]
    return tuple(dict.fromkeys(found))


@dataclass(frozen=True)
class _Language:
    stemmer: str  # Snowball's name for it
    # The index holds words without their accents, which some stemmers need. Each is one guess at how it was spelled.
    respellings: tuple[Mapping[str, str], ...] = ()
    particles: tuple[str, ...] = ("",)  # written as one with the word that follows

    def stems(self, word: str) -> set[str]:
        """The word itself is one, since a stemmer may cut a form that has no ending."""
        bare = {word.removeprefix(particle) for particle in self.particles}
        spelled = {_respelled(one, changes) for one in bare for changes in ({}, *self.respellings)}
        stems = {self._plain(stem) for stem in (*spelled, *self._cut(spelled))}
        return {stem for stem in stems if len(stem) >= SHORTEST_START}

    def _cut(self, words: Iterable[str]) -> list[str]:
        return list(Stemmer.Stemmer(self.stemmer, 0).stemWords(words))  # one may not be shared between threads

    def _plain(self, stem: str) -> str:
        return fold(stem)


class _Hebrew(_Language):
    """Snowball has no Hebrew."""

    def _cut(self, words: Iterable[str]) -> list[str]:
        plain = [self._plain(word) for word in words]
        return [word[: end.start()] for word in plain for end in _HEBREW_ENDING.finditer(word, overlapped=True)]

    def _plain(self, stem: str) -> str:
        return stem.translate(_HEBREW_FINALS)


class _Turkish(_Language):
    def stems(self, word: str) -> set[str]:
        return {short[1]} if (short := _SHORT_TURKISH.fullmatch(word)) else super().stems(word)


def _respelled(word: str, changes: Mapping[str, str]) -> str:
    for old, new in changes.items():
        word = regex.sub(old, new, word)
    return word


_LATIN = (
    *map(_Language, ("german", "dutch", "swedish", "spanish", "portuguese", "italian")),
    _Language("french", ({"e(?=s?$)": "é"}, {"e(?=es?$)": "é"})),
    _Language(
        "polish",
        (
            {"ow$": "ów", "e$": "ę", "a$": "ą", "ek$": "k"},
            {"(?<=[aeiy])l(?=(?:[aoy]|[ae][ms])?$)": "ł"},
            {"(?<=..)cie?$": "t", "dzie?$": "d", "(?<=..)c[ey]$": "k"},  # "klienci" is the plural of "klient"
        ),
    ),
    _Turkish(
        "turkish",
        (
            {"u": "ü", "o": "ö", "g(?=[iaeü])": "ğ"},
            {"i": "ı", "g(?=[ıau])": "ğ"},
            {"(?<=[aeiu])s[iu](?:n(?:[iu]n?|[ae]|d[ae]n?))?$": ""},  # its stemmer leaves the s of "faturası"
            {"l[ae]r[aeidnmz]*$": ""},  # and cuts "toplantı" further than "toplantılar"
            {"(?<=u[^aeiou]+)u$": ""},  # and "günü" too far
        ),
    ),
)
_BY_SCRIPT = {
    "Latin": _LATIN,
    "Cyrillic": (
        _Language(
            "russian",
            ({"(?<=[аеиоуыэюя])и": "й"}, {"(?<=[аеиоуыэюя])и$": "й", "[ое]к$": "к"}, {"(?<=[ае])и$": "я"}),
        ),
    ),
    "Greek": (_Language("greek"),),
    "Arabic": (
        _Language("arabic", ({"(?:ات|ة)$": ""}, {"يات$": "ى"}), particles=_joined("و ف", "ال ب بال ك كال ل لل")),
    ),
    "Hebrew": (_Hebrew("", particles=_joined("ו", "ש כש", "ה ב ל כ מ מה")),),
}
_SCRIPT = regex.compile("|".join(rf"(?P<{script}>\p{{{script}}}+)" for script in _BY_SCRIPT))


@functools.cache
def _spellings_of_an_end(letter: str) -> str:
    """Five Hebrew letters are written otherwise at the end of a word."""
    return letter + "".join(chr(final) for final, usual in _HEBREW_FINALS.items() if chr(usual) == letter)


class Forms:
    """Of one term of a query."""

    def __init__(self, term: str) -> None:
        script = None if term in _FORMLESS else _SCRIPT.fullmatch(term)
        self._term = term
        self._stems = [(one, one.stems(term) - _FORMLESS) for one in _BY_SCRIPT[script.lastgroup]] if script else []
        roots = {(one.particles, stem[:_LOOKED_UP]) for one, stems in self._stems for stem in stems}
        starts = {
            particle + root[:-1] + end
            for particles, root in roots
            for particle in particles
            for end in _spellings_of_an_end(root[-1])
        }
        starts |= {start + ending for start in starts if len(start) < SHORTEST_START for ending in _SHORT_ENDINGS}
        starts |= {start[:-1] + end for start in starts for end in _OTHER_ENDS.get(start[-1], ())}
        # The index holds "payes" as "pay".
        cut = Stemmer.Stemmer("english", 0).stemWords([start + "s" for start in starts if start[-1] == "e"])
        starts |= {stem for stem in cut if len(stem) >= SHORTEST_START} - STOP_WORDS
        # SQLite's index would look up "olay" as "olai", and so miss "olaylar".
        starts |= {start + letter for start in starts if start[-1] == "y" for letter in string.ascii_lowercase}
        self.beginnings = sorted(starts - {"is"})

    def among(self, passages: Mapping[int, str]) -> dict[int, list[str]]:
        """Given the terms of passages, the forms in each one that has any."""
        begun = regex.compile(r"(?<!\S)\L<starts>\S*", starts=self.beginnings)
        shared, found = functools.cache(self._longest_shared), {}
        for passage, terms in passages.items():
            if not (words := [word for word in begun.findall(terms) if shared(word)]):
                continue
            if self._term.isascii() and not _ENGLISH.isdisjoint(terms.split()):
                words = [word for word in words if shared(word) >= _SAFE_IN_ENGLISH]
            if words:
                found[passage] = words
        return found

    def _longest_shared(self, word: str) -> int:
        """The length of the longest stem that it shares with the term, or 0."""
        return max((len(stem) for one, stems in self._stems for stem in stems & one.stems(word)), default=0)
