"""One edit from start to end, with the new version's reading. It runs in a child process, which alone imports this."""

import contextlib
import re
from collections.abc import Sequence

from agent.compute.editing import finding, notes, planning, slides, tags
from agent.compute.editing.document import Document
from agent.compute.editing.finding import Match
from agent.compute.editing.markup import EMPHASIS
from agent.compute.editing.parts import Parts
from agent.compute.editing.places import Places
from agent.compute.editing.records import Asked, Atom, DropRow, Edited, Element, Replace, Step
from agent.compute.editing.runs import Cuts
from agent.compute.editing.word import comments, guards
from agent.compute.editing.word.changes import Changes
from agent.compute.editing.word.marking import Marker
from agent.compute.editing.word.text import WordText
from agent.documents import convert, marks
from agent.documents.reading import Allowance
from agent.errors import Refused

_MAIN_PARTS = ("word/document.xml", "ppt/presentation.xml")


def _reading(data: bytes) -> str:
    try:
        return convert.convert("zip", "", data, Allowance()).reading.decode()
    except Refused:
        raise Refused("It would not open afterwards. Try a smaller change.") from None


def _as_typed(data: bytes) -> str:
    return marks.as_typed(_reading(data))


def _opened(data: bytes) -> WordText | slides.Deck:
    package = (parts := Parts(data)).package
    if any(name.startswith("_xmlsignatures/sig") for name in package):
        raise Refused("It is digitally signed, and any change would void the signature. Ask for an unsigned copy.")
    main = next((part for part in (*package.related("", "officeDocument"), *_MAIN_PARTS) if part in package), "")
    if not main.startswith(("word/", "ppt/")):
        raise Refused("It is not the Word document or the deck that its name says.")
    return WordText(parts, main) if main.startswith("word/") else slides.Deck(parts, main)


def _planned(
    document: Document, shown: str, found: list[Match], asked: Asked
) -> tuple[Places, list[Match], list[Step]]:
    """Most edits are of one line, and for those the document is not read twice."""
    is_of_a_line = len(found) == 1 and not re.search("\n|<br>", asked.old + asked.new)
    if is_of_a_line and (starts := tags.starts_in_a_line(document, shown, _as_typed, found[0].start)):
        with contextlib.suppress(Refused):
            places = Places(document, shown, starts)
            return places, found, planning.steps_for(places, finding.chosen(places, found, asked))
    places = Places(document, shown, tags.starts(document, shown, _as_typed))
    matches = finding.chosen(places, found, asked)
    return places, matches, planning.steps_for(places, matches)


def _typed_stars(text: str) -> int:
    return text.count("*") - sum(2 * (span[1] or span[2]).count("*") for span in EMPHASIS.finditer(text))


def _refuse_stray_stars(steps: Sequence[Step], asked: Asked, places: int) -> None:
    """Stars that are emphasis in the new text by itself may not be once they are next to the document's own."""
    changes = [step for step in steps if isinstance(step, Replace)]
    added = sum(words.text.count("*") for step in changes for words in step.added)
    if added - sum(atom.char == "*" for step in changes for atom in step.removed) > _typed_stars(asked.new) * places:
        raise Refused("Its stars would be typed as text there. Give the emphasis around it whole, with its stars.")
    if _typed_stars(asked.old) and len(EMPHASIS.findall(asked.new)) > len(EMPHASIS.findall(asked.old)):
        raise Refused("New emphasis cannot be told from the stars in old_string. Add it by an edit without those.")


def _wanted(document: Document, steps: Sequence[Step]) -> dict[Element, str]:
    """The text that each reworded paragraph is to have."""
    chars = dict[Element, list[str]]()
    for step in (step for step in steps if isinstance(step, Replace)):
        if (paragraph := step.at.paragraph) not in chars:
            own = ["" if atom.is_deleted else atom.char for atom in document.atoms(paragraph)]
            chars[paragraph] = [piece for char in own for piece in ("", char, "")]
        for atom in step.removed:
            chars[paragraph][atom.number * 3 + 1] = ""
        chars[paragraph][step.at.number * 3 + 2 * step.is_after] += "".join(words.text for words in step.added)
    return {paragraph: "".join(pieces) for paragraph, pieces in chars.items()}


def _change_word(text: WordText, steps: Sequence[Step], asked: Asked, named: Sequence[Atom]) -> None:
    marker = Marker(text, asked)
    guards.require_permission(text, steps, is_tracked=marker.is_tracked)
    if not steps:
        comments.add(text, marker, asked, [Cuts([Replace(named[-1], tuple(named))], marker.cut).runs_of(named)])
        return

    def comment(places: list[list[Element]]) -> None:
        if asked.comment:
            comments.add(text, marker, asked, [*filter(None, places)][: 1 if asked.everywhere else None])

    if asked.comment and asked.everywhere:
        steps = sorted(steps, key=lambda step: not text.takes_paragraphs(step.at))
    if asked.comment and not marker.is_tracked and any(isinstance(step, DropRow) for step in steps):
        raise Refused("A comment cannot stay on a row that is removed outright. Leave out comment or tracked.")
    Changes(text, marker).apply(steps, comment)


def _outcome(asked: Asked, *, is_a_deck: bool) -> str:
    if is_a_deck:
        return "PowerPoint cannot track changes, so this one is not marked." if asked.tracked else ""
    if asked.old == asked.new:
        return f"The comment is {asked.author}'s."
    how = "is not tracked" if asked.tracked is False else f"is tracked as {asked.author}'s"
    return f"The change {how}{', with the comment' if asked.comment else ''}."


def edit(data: bytes, reading: bytes, asked: Asked) -> Edited:
    """`reading` is the one that the model was shown. Raises Refused."""
    # From here on, `Places` is what tells the document's own brackets from those of marks.
    asked = asked._replace(old=marks.as_typed(asked.old), new=marks.as_typed(asked.new))
    matches = finding.matches_in(shown := marks.as_typed(reading.decode()), asked)
    document = _opened(data)
    if isinstance(document, slides.Deck) and asked.comment:
        raise Refused("A comment can only be added in Word. Leave it out, and say it in your reply.")
    first_notes = dict[int, list[str]]()
    if isinstance(document, slides.Deck) and len(matches) == 1:
        matches[0], first_notes = notes.taken_from(shown, matches[0])
    places, matches, steps = _planned(document, shown, matches, asked)
    _refuse_stray_stars(steps, asked, len(matches))
    steps = document.with_twins(steps)
    named = [atom for atoms in places.between(*matches[0][:2]) for atom in atoms or ()]
    if not steps and not first_notes and asked.old != asked.new:
        raise Refused(
            "That changes only the reading's marks, and no words. Other people's changes and comments cannot be "
            "accepted, rejected or removed here."
        )
    if not steps and not named and asked.comment:
        raise Refused("A comment must be on the document's own words, and old_string has none.")
    if asked.comment and len(matches) > 1:
        document.remarks.append("The comment is on the first place only.")
    wanted = _wanted(document, steps)
    for step in steps:
        document.parts.change(step.at.paragraph)
    if isinstance(document, WordText):
        _change_word(document, steps, asked, named)
    else:
        slides.Changes(document).apply(steps)
        pages = notes.Pages(document)
        for number, lines in first_notes.items():
            pages.write(number, lines)
    if any(document.text_now(paragraph) != text for paragraph, text in wanted.items()):
        raise Refused("That could not be done exactly. Try fewer words, inside one link, field or change.")
    saved, outcome = document.parts.saved(), _outcome(asked, is_a_deck=isinstance(document, slides.Deck))
    return Edited(saved, _reading(saved).encode(), tuple(filter(None, dict.fromkeys([outcome, *document.remarks]))))
