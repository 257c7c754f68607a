"""Generated documents, each edited three times over. Every word in one is different, so its place is known."""

import functools
import itertools
import random
import re

import pytest

from tests.fakes import redlines
from tests.fakes.redlines import accepted, clause, content, contract, edit, link, note, p, parts_of, r, table, theirs

SEEDS = range(60)
STYLES = ["", "", "<w:b/>", "<w:i/>", '<w:color w:val="FF0000"/>', '<w:sz w:val="28"/>']
WORD = re.compile(r"[wn]\d+x")


class Writer:
    def __init__(self, seed):
        self.dice, self.numbers = random.Random(seed), itertools.count()

    def words(self, letter="w"):
        return " ".join(f"{letter}{next(self.numbers)}x" for _ in range(self.dice.randint(1, 3)))

    def piece(self, *, may_link):
        text, style = self.words(), self.dice.choice(STYLES)
        cut = self.dice.randrange(len(text))
        return self.dice.choice(
            [
                r(f"{text} ", style),
                r(text[:cut], style) + '<w:proofErr w:type="spellStart"/>' + r(f"{text[cut:]} ", style),
                r(text, style) + "<w:r><w:tab/></w:r>",
                theirs("ins", f"{text} ", style),
                theirs("del", f"{text.replace('w', 'd')} ", style),
                link(text) + r(" ") if may_link else r(f"{text}, "),
            ]
        )

    def line(self, *, may_link=False):
        return [*(self.piece(may_link=may_link) for _ in range(self.dice.randint(1, 4))), r(self.words())]

    def document(self):
        blocks = [
            p(*self.line(may_link=True), note()),
            *(clause(*self.line(may_link=True)) for _ in range(3)),
            table(*([p(*self.line()) for _ in range(2)] for _ in range(2))),
        ]
        self.dice.shuffle(blocks)
        footnote = f'<w:footnote w:id="1">{p(*self.line())}</w:footnote>'
        return contract(*blocks, p(*self.line()), header=p(*self.line()), footer=p(self.words()), footnotes=footnote)

    def change(self, shown):
        """What to give the editor, with some of the reading on each side; and the words that go and that come."""
        found = [
            word for word in WORD.finditer(shown) if not re.search(r"\[Deleted[^\]]*$|“[^”]*$", shown[: word.start()])
        ]
        word, new = self.dice.choice(found), self.words("n")
        start, end = word.span()
        line = shown[shown.rfind("\n", 0, start) + 1 : (shown + "\n").index("\n", end)]
        if re.match(r"\d\. ", line) and self.dice.random() < 0.3:
            last = [one[0] for one in found if one[0] in line][-1]
            return line, f"{line}\n9. {new}", last, f"{last} {new}"
        new = self.dice.choice([new, f"{word[0]} {new}", f"{new} {word[0]}"])
        if shown[end : end + 1] == " " and WORD.match(shown, end + 1) and self.dice.random() < 0.4:
            end, new = end + 1, ""
        before, after = shown[max(start - self.dice.randrange(60), 0) : start], shown[end:][: self.dice.randrange(60)]
        return before + shown[start:end] + after, before + new + after, word[0], new


def words_of(data):
    return WORD.findall(re.sub(r"\[Comment.*?\]", "", redlines.reading(accepted(data))))


@functools.cache
def story(seed):
    """The original, what became of it, and the words that it should then have."""
    writer = Writer(seed)
    original = data = writer.document()
    wanted = " ".join(words_of(original))
    for _ in range(3):
        old, new, going, coming = writer.change(redlines.reading(data))
        data, wanted = edit(data, old, new).data, wanted.replace(going, coming)
    return original, data, wanted.split()


@pytest.mark.parametrize("seed", SEEDS)
def test_rejecting_our_changes_restores_the_original(seed):
    original, edited, _ = story(seed)
    assert content(redlines.rejected(edited)) == content(original)


@pytest.mark.parametrize("seed", SEEDS)
def test_accepting_them_gives_the_wanted_text(seed):
    _, edited, wanted = story(seed)
    assert words_of(edited) == wanted


@pytest.mark.parametrize("seed", SEEDS)
def test_every_part_without_a_change_keeps_its_bytes(seed):
    original, edited = map(parts_of, story(seed)[:2])
    untouched = [name for name, part in edited.items() if redlines.US.encode() not in part]
    assert [name for name in untouched if edited[name] != original[name]] == []
