"""What a turn or a command has to say. It is stored whole before any of it is delivered."""

import json
from dataclasses import asdict, dataclass

from bot.chat.records import Activity, Button

ARCHIVE = 0  # in `uploads`, a zip of all the files
FILES_BUTTON = Button("Files", "files")


@dataclass(frozen=True)
class Answer:
    text: str
    footer: str = ""
    uploads: tuple[int, ...] = ()  # ids of versions
    buttons: tuple[Button, ...] = ()
    choices: tuple[Button, ...] = ()
    failed: bool = False
    plan: tuple[Activity, ...] = ()
    calls: tuple[str, ...] = ()  # ids of the calls that wait for approval
    nudge: str = ""  # said in a message of its own, which mentions the asker
    nudge_buttons: tuple[Button, ...] = ()

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Answer":
        fields = json.loads(text)
        for name in ("buttons", "choices", "nudge_buttons"):
            fields[name] = tuple(Button(**button) for button in fields[name])
        fields["plan"] = tuple(Activity(**item) for item in fields["plan"])
        return cls(**{**fields, "uploads": tuple(fields["uploads"]), "calls": tuple(fields["calls"])})
