"""Code that is given a part of a skill is given all of it, so that a script finds its modules and templates."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from agent.compute import limits
from agent.store.skills.catalogue import is_of_a_skill
from agent.store.stores import Stores
from agent.store.versions import Version
from agent.text.skill_format import folder_of

_A_SKILL = re.compile(r"\b(channel|team)[./]skills[./]([\w-]+)")
_NEEDS_A_SHELL = re.compile(
    r"subprocess|support processes|attribute '(system|popen|exec\w+|fork)'|os\.(system|popen)"
    r"""|File "[^"]*\.(sh|bash|zsh|ps1|bat|m?js|ts|rb)\""""
)
_ONLY_PYTHON = (
    " No shell or other program runs here. Run a skill's Python script with runpy.run_path(script, "
    "run_name='__main__'), after setting sys.argv. Read any other script, and do its work in Python or with your tools."
)


def _folders(files: Iterable[Version]) -> list[str]:
    return sorted({folder_of(file.path) for file in files if is_of_a_skill(file.space, file.path)} - {""})


def skills_named_in(code: str) -> set[str]:
    """Their folders, also from a command line or an import."""
    return {f"{top}/skills/{name}" for top, name in _A_SKILL.findall(code)}


async def scripts_named_in(stores: Stores, code: str, files: list[Version]) -> list[str]:
    """The texts of the skills' scripts among `files` that the code names, or that one of those does."""
    left = {file for file in files if is_of_a_skill(file.space, file.path) and file.path.endswith(".py")}
    texts = [code]
    for text in texts:
        words = set(re.findall(r"[\w-]+", text)) if left else set()
        left -= (named := {file for file in left if PurePosixPath(file.path).stem in words})
        texts += [(await stores.reader.part(file, 0, limits.CODE_CHARS))[0] for file in named]
    return texts[1:]


async def with_whole_skills(stores: Stores, thread: str, files: list[Version]) -> list[Version]:
    more = [(await stores.files.listing(thread, folder[:-1]))[0] for folder in _folders(files)]
    return [*files, *(file for inside in more for file in inside)]


def hint_on_a_script(why: str, given: Mapping[str, Version]) -> str:
    return _ONLY_PYTHON if _NEEDS_A_SHELL.search(why) and _folders(given.values()) else ""
