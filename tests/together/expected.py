"""What the bot must hold, by the docs alone. It knows nothing of how the bot stores it.

Each text carries a word that no other has. A word that nothing here holds any longer has been removed.
"""

import re
from dataclasses import dataclass, field

_WORD = re.compile(r"zqr*\d{4}x")


def words(text):
    return set(_WORD.findall(text if isinstance(text, str) else text.decode("latin-1")))


def computed(data):
    """What the code makes of its input. A result outlives its input, so it has words of its own."""
    return data.replace(b"zq", b"zqr")


@dataclass(eq=False)
class Said:
    """A message in the chat."""

    message: dict
    word: str
    person: object = None  # None for the bot's own
    quotes: frozenset[str] = frozenset()  # as a reply does the note that it has taught


@dataclass(eq=False)
class Version:
    data: bytes | None  # None where the file was deleted, or moved away
    goes_with: Said | None = None  # an upload that nobody has changed, or a routine's report
    made_from: tuple[str, bytes] | None = None  # a result's input, as it was read
    reading: bytes = b""  # of a document, whose words do not show in its bytes
    by: object = None  # who asked for this version of a log
    shared_as: str = ""  # the path in the channel to which an upload was moved


@dataclass(eq=False)
class Note:
    word: str
    number: int
    taught_by: Said
    in_force: bool = True


@dataclass(eq=False)
class Routine:
    word: str
    number: int
    set_by: Said
    has_run: bool = False


@dataclass(eq=False)
class Question:
    request: Said
    posted: Said
    buttons: object  # as they first showed
    at: float
    is_open: bool = True


@dataclass(eq=False)
class Lesson:
    """A reply that has changed a skill, and so has an Undo."""

    reply: Said
    path: str
    version: Version


@dataclass(eq=False)
class Place:
    """One thread of the chat. The channel and the team are places that have only files."""

    name: str
    channel: "Place | None" = None
    thread: object = None
    owner: object = None  # who brought the bot in; None while it is not there
    posts: int = 0  # that the bot must have in the chat
    answers: list[str] = field(default_factory=list)  # the word of each answer in the chat
    said: list[Said] = field(default_factory=list)
    erased: list[Said] = field(default_factory=list)  # still in the chat
    files: dict[str, list[Version | None]] = field(default_factory=dict)  # None keeps a removed version's number
    gone: dict[str, list[Version | None]] = field(default_factory=dict)  # deleted or moved, with their versions
    questions: list[Question] = field(default_factory=list)
    lessons: list[Lesson] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    routines: list[Routine] = field(default_factory=list)
    lingering: set[str] = field(default_factory=set)  # which its saved window may hold until its next turn

    def held(self):
        data = b" ".join(v.reading or v.data or b"" for versions in self.kept().values() for v in versions if v)
        quoted = {word for said in self.said for word in said.quotes}
        return words(data) | quoted | {each.word for each in [*self.said, *self.notes, *self.routines]}

    def kept(self):
        return self.files | self.gone

    def seen(self):
        return (self.channel.files if self.channel else {}) | self.files

    def latest(self, path):
        return self.seen()[path][-1]

    def save(self, path, version):
        holder = self.channel if self.channel and path.startswith("channel/") else self
        versions = [*holder.kept().get(path, ()), version]
        now, before = (holder.gone, holder.files) if version.data is None else (holder.files, holder.gone)
        now[path] = versions
        before.pop(path, None)

    def purge(self, path):
        del (self.files if path in self.files else self.gone)[path]

    def inputs(self):
        return {made[0] for path in self.seen() if (made := self.latest(path).made_from)}

    def change(self, path, data, reading=b""):
        self.latest(path).goes_with = None
        self.save(path, Version(data, reading=reading))

    def is_out_of_date(self, path):
        source, read = self.latest(path).made_from or (None, None)
        return source in self.seen() and (self.latest(source).data != read or self.is_out_of_date(source))

    def out_of_date(self):
        """Each comes after its input."""
        return [path for path in self.seen() if self.is_out_of_date(path)]

    def compute(self, source, path):
        read = self.latest(source).data
        self.save(path, Version(computed(read), made_from=(source, read)))

    def drop_what_came_with(self, said):
        for path, (upload, *_) in list(self.gone.items()):
            if upload.goes_with is said:
                self.posts += upload.shared_as in self.channel.kept()  # it says that the channel's stays
                del self.gone[path]
        for path, versions in list(self.files.items()):
            versions[:] = [None if version and version.goes_with is said else version for version in versions]
            while versions and not versions[-1]:
                versions.pop()
            if not versions:
                del self.files[path]

    def delete(self, said):
        if said in self.erased:
            self.erased.remove(said)
        else:
            self.said.remove(said)
        if said.word in self.answers:
            self.answers.remove(said.word)
            self.posts -= 1
        self.drop_what_came_with(said)
        for question in self.questions:
            question.is_open &= said not in (question.request, question.posted)
        self.notes = [note for note in self.notes if note.taught_by is not said]
        self.posts += sum(routine.set_by is said for routine in self.routines)  # it says that each has ended
        self.routines = [routine for routine in self.routines if routine.set_by is not said]

    def erase(self):
        self.erased += self.said
        self.gone = {}
        for question in self.questions:
            question.is_open = False
        self.owner, self.said, self.files, self.notes, self.routines, self.lingering = None, [], {}, [], [], set()


class Expected:
    def __init__(self):
        self.channel, self.team = Place("the channel"), Place("the team")
        self.places = [Place(name, self.channel) for name in "ABC"]
        self.unscrubbed = set()  # words that may stay in the bytes on the disk
        self._ever = set()
        self._count = 0

    def number(self):
        self._count += 1
        return self._count

    def word(self):
        self._ever.add(word := f"zq{self.number():04}x")
        return word

    def let_linger(self, place, some):
        """What was edited out of a message, or read from another thread, is only promised to go at the next turn."""
        place.lingering |= some
        self.unscrubbed |= some

    def removed(self):
        held = set().union(*(place.held() for place in [*self.places, self.channel, self.team]))
        self._ever |= held
        return self._ever - held

    def notes_in_force(self):
        return [note for place in self.places for note in place.notes if note.in_force]

    def skills(self):
        """The path of each that is offered, with its text. The channel's own hides the team's of that name."""
        own = {path: self.channel.latest(path).data for path in self.channel.files if "/skills/" in path}
        teams = [path for path in self.team.files if path.replace("team/", "channel/") not in own]
        return own | {path: self.team.latest(path).data for path in teams}

    def routines(self):
        return [(place, routine) for place in self.places for routine in place.routines]
