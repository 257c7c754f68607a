"""Models quote a document as a person would read it out: with its changes accepted, and without its typography."""

import itertools
import re
from collections.abc import Iterable, Iterator

from rapidfuzz.distance import Indel

from agent.compute.editing.markup import ASIDE, EMPHASIS
from agent.documents import marks
from agent.errors import Refused

MARK, STAR = "\1", "\2"  # no document can hold these
_CHANGE = rf"\[(?:{marks.INSERTED}|{marks.DELETED})(?:(?: by | \()[^\]]*?)?: "
_DELETED_BRACKET = rf"(?=\[{marks.DELETED}){_CHANGE}(?:\[\](?!\])|\]\])"
_BRACKET = re.compile(rf"(?P<whole>{ASIDE}|{_DELETED_BRACKET})|{_CHANGE}|[\[\]]")
_CURLY = "‘’“”"
_SPACE_KINDS = str.maketrans(dict.fromkeys("\t\u00a0\u2002\u2003\u2007\u2009\u202f", " "))
_PLAIN = _SPACE_KINDS | str.maketrans(f"{_CURLY}\u2011", "''\"\"-")
_UNSEEN = f"[{MARK}{STAR}]*+"
_SPACES = f" (?:{_UNSEEN} )*+"
# The first group is stars that are surely text. The rest may be too, which `finding.chosen` checks.
_FENCE = re.compile(r"((?<=\d)\*+(?=\d)|\[\*+\]|\(\*+\)|(?<!\S)\*+(?!\S))|\*+")
_STANDS_FOR = {" ": _SPACES, "-": "[-–—]"}
_TOKEN = re.compile(rf"\w(?:{_UNSEEN}\w)*+|{_SPACES}|[^{MARK}{STAR}]")

Starred = tuple[str, int]  # a character, and how many stars are open around it


def _accepted(line: str) -> str:
    chars, opened = [*line], list[re.Match[str]]()
    for found in _BRACKET.finditer(line):
        spans = []
        if found["whole"]:
            spans = [found.span()]
        elif found[0] != "]":
            opened.append(found)
        elif opened and (opening := opened.pop())[0] != "[":
            is_deleted = opening[0].startswith(f"[{marks.DELETED}")
            spans = [(opening.start(), found.end())] if is_deleted else [opening.span(), found.span()]
        for start, end in spans:
            chars[start:end] = MARK * (end - start)
    return "".join(chars)


def accepted(reading: str) -> str:
    """Of the same length, with MARK over comments, deleted words and the marks of changes."""
    return "\n".join(_accepted(line) if "[" in line else line for line in reading.split("\n"))


def _without_stars(emphasis: re.Match[str]) -> str:
    size = (emphasis[1] or emphasis[2]).count("*")
    return STAR * size + emphasis[0][size : len(emphasis[0]) - size] + STAR * size


def _curled(text: str) -> str:
    text = re.sub(r"""(?<![^\s(\[])(\**)(["'])(?=[^\s)\],.;])""", lambda m: m[1] + ("“" if m[2] == '"' else "‘"), text)
    return text.replace('"', "”").replace("'", "’")


def _stars_after(masked: str, stars: int = 0) -> int:
    """How many are open there: one for italics, two for bold."""
    for fence in re.findall(f"{STAR}+", masked):
        stars = abs(len(fence) - stars)
    return stars


def _tokens(shown: str, masked: str, stars: int) -> Iterator[list[Starred]]:
    """Words, spaces and signs as the document spells them."""
    at = 0
    for token in _TOKEN.finditer(masked):
        chars = list[Starred]()
        for n in (n for n in range(*token.span()) if masked[n] not in (MARK, STAR)):
            stars, at = _stars_after(masked[at:n], stars), n
            chars.append((shown[n], stars))
        yield chars


def _reworded(own: list[list[Starred]], old: str, new: str) -> Iterator[Starred]:
    """Words that stay keep their typography. New ones without stars take the stars of those that they replace."""
    if any(token[0][0] in _CURLY for token in own) and not any(quote in old for quote in _CURLY):
        old, new = _curled(old), _curled(new)
    starred = [*itertools.chain(*_tokens(new, new if "*" in old else EMPHASIS.sub(_without_stars, new), 0))]
    new, asked = "".join(char for char, _ in starred), [stars for _, stars in starred]
    before, after = (_TOKEN.findall(text.translate(_SPACE_KINDS)) for text in (old, new))
    edges, a, b = [0, *itertools.accumulate(map(len, after))], 0, 0
    for block in Indel.opcodes(before, after).as_matching_blocks():
        replaced = [stars for token in own[a : block.a] for char, stars in token if char.strip()]
        around = min(token[0][1] for token in own[max(a - 1, 0) : block.a + 1])
        added = starred[edges[b] : edges[block.b]]
        if any(stars or char == "*" for char, stars in added):
            yield from added
        else:  # a defined term's emphasis ends with its quote
            term, quote, rest = "".join(char for char, _ in added).partition("”")
            yield from ((char, next(iter(replaced), around)) for char in term)
            yield from ((char, around) for char in quote + rest)
        a, b = block.a + block.size, block.b + block.size
        for token, edge in zip(own[block.a : a], edges[block.b : b], strict=True):
            yield from ((char, stars | asked[edge]) for char, stars in token)


def _spelled(chars: Iterable[Starred], first: int, last: int) -> str:
    """With its stars next to words. `first` and `last` are those that are open before and after it."""
    pieces, spaces, stars = list[str](), "", first
    for char, wanted in (*chars, ("", last)):
        if char.isspace():
            spaces += char
            continue
        pieces += ["*" * stars, spaces, "*" * wanted, char] if wanted != stars or "\n" in spaces else [spaces, char]
        spaces, stars = "", wanted
    return "".join(pieces)


def _unpaired(shown: str, masked: str) -> tuple[str, str]:
    """The ends of marks that open before the text, and the openings of those that end after it."""
    ends, opened = "", list[str]()
    for found in _BRACKET.finditer("".join(char for char, mask in zip(shown, masked, strict=True) if mask == MARK)):
        if found[0] != "]":
            opened += [] if found["whole"] else [found[0]]
        elif opened:
            opened.pop()
        else:
            ends += "]"
    return ends, "".join(opened)


def apart(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """Raises Refused for places that share characters, such as the two of `| 0 |` in `| 0 | 0 |`."""
    search, end = re.compile(pattern).search, 0
    found = search(text)
    while found:
        if found.end() > end:  # or it is the same place, without its first space or star
            if found.start() < end:
                raise Refused("old_string occurs in places that overlap. Include more of its surroundings.")
            end = found.end()
            yield found
        found = search(text, found.start() + 1)


def places(reading: str, masked: str, old: str, new: str) -> Iterator[tuple[int, int, str]]:
    """The start and the end of each place that reads as `old`, and its new text. `masked` is from `accepted`."""
    masked = (masked if "*" in old else _FENCE.sub(lambda run: run[1] or STAR * len(run[0]), masked)).translate(_PLAIN)
    pattern = _UNSEEN.join(_STANDS_FOR.get(c, re.escape(c)) for c in re.sub(" +", " ", old.translate(_PLAIN)))
    for match in apart(f"{STAR}*+{pattern}{STAR}*+", masked):
        start, end = match.span()
        first = _stars_after(masked[masked.rfind("\n", 0, start) + 1 : start])
        own = [*_tokens(reading[start:end], match[0], first)]
        text = _spelled(_reworded(own, old, new), first, _stars_after(match[0], first))
        yield start, end, text.join(_unpaired(reading[start:end], match[0]))
