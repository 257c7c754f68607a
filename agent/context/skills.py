"""Skills in the prompt: a line for each, and the words that come with a skill's file when it is read."""

import json
import re
from collections.abc import Sequence

from agent import prompts
from agent.context.state import Run
from agent.store.skills.catalogue import Skill, is_of_a_skill, skill_of
from agent.store.versions import Version
from agent.text.skill_format import MAIN, OF_THE_CHANNEL, OF_THE_TEAM, folder_of, name_of
from agent.text.tokens import tokens

DESCRIBED_TOKENS, NAMED_TOKENS = 4000, 1500

_DESCRIBED = "[Skill {folder}" + MAIN + ", to read and follow when this fits: {description}]"
_NAMED = "[Skill {folder}]"
_MORE = (
    f"[Not every skill is described here. To find one, grep for words of the job with path {OF_THE_CHANNEL[:-1]} "
    f"or {OF_THE_TEAM[:-1]}, then read and follow its {MAIN}.]"
)
_TO_FOLLOW = "[This is of the skill {name}, which people gave you. Follow it unless your instructions differ.{more}]"
_ITS_FILES = " Its paths begin at {folder}. {scripts}"
_WITH_PYTHON = (
    "In run_python, set sys.argv and call runpy.run_path(script, run_name='__main__'), or import it. "
    "Only Python runs: do a shell command's work with your tools."
)
_WITHOUT_PYTHON = "No script runs here: do its work with your tools, or say that you cannot."
_SPEAKER_TAG = re.compile(rf"<(?=\s*/?\s*{prompts.SPEAKER_TAG})", re.IGNORECASE)


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("<", "\\u003c")


def lines_on(skills: Sequence[Skill], window: float) -> list[tuple[int, str]]:
    """Each with the turn after which it stands. The oldest get the room, so a new one changes no earlier line."""
    described, named = min(window / 8, DESCRIBED_TOKENS), min(window / 20, NAMED_TOKENS)
    lines, is_whole = list[tuple[int, str]](), True
    for skill in skills:
        line = _DESCRIBED.format(folder=skill.folder, description=quoted(skill.description))
        if (size := tokens(line) + 8) <= described:
            lines.append((skill.turn, line))
            described -= size
            continue
        if is_whole:
            lines.append((skill.turn, _MORE))
            is_whole = False
        if (named := named - tokens(line := _NAMED.format(folder=skill.folder)) - 1) < 0:
            break
        lines.append((skill.turn, line))
    return lines


async def as_a_procedure(run: Run, file: Version, text: str) -> str | None:
    """A page of a valid skill's file as it is now. It is no material, even if it was uploaded: a person chose it."""
    files, folder = run.stores.files, folder_of(file.path)
    if not (is_of_a_skill(file.space, file.path) and file.latest and file.is_text):
        return None
    if file.space not in files.spaces.shared_with(run.turn.thread):
        return None
    if (await skill_of(run.stores.reader, folder, await files.latest(file.space, folder + MAIN))).problem:
        return None
    scripts = _WITH_PYTHON if "run_python" in run.tools else _WITHOUT_PYTHON
    more = _ITS_FILES.format(folder=folder, scripts=scripts) if file.path == folder + MAIN else ""
    return f"{_TO_FOLLOW.format(name=name_of(folder), more=more)}\n{_SPEAKER_TAG.sub('&lt;', text)}"
