"""The Agent Skills format (agentskills.io): a folder whose SKILL.md begins with a name and a description in YAML.

Only those two fields are used. The YAML is parsed and never built, so a tag runs nothing and an alias is not expanded.
"""

import re
import textwrap
import unicodedata
from typing import NamedTuple

import yaml

from agent.errors import Refused
from agent.text import paths
from agent.text.lines import shortened, storable

MAIN = "SKILL.md"
OF_THE_CHANNEL, OF_THE_TEAM = paths.CHANNEL_SKILLS, paths.TEAM_SKILLS
NAME_CHARS, DESCRIPTION_CHARS, FRONT_CHARS = 64, 1024, 16_000

FORMAT = f"""\
A skill is the file {OF_THE_CHANNEL}NAME/{MAIN}, with any scripts and templates in the same folder. It reads:
---
name: NAME
description: What it does, and when to use it.
---
The steps, in Markdown.
NAME is lower-case words joined by hyphens, like weekly-report."""

_FRONT = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_REST = r".*\n(?:(?:[ \t].*)?\n)*"  # of a field: its line, and the indented ones below
_USED = re.compile(rf"^(?:name|description)[ \t]*:{_REST}", re.MULTILINE)
_UNQUOTED = re.compile(rf"""^description[ \t]*:[ \t]+([^\s"'|>\[{{&*!#]{_REST})""", re.MULTILINE)
_NAME_LINE = re.compile(r"^name[ \t]*:[^\r\n]*", re.MULTILINE)


class Front(NamedTuple):
    name: str
    description: str  # on one line


def folder_of(path: str) -> str:
    """The skill's folder that the path is or lies in, with its slash. Empty if there is none."""
    top = next((top for top in (OF_THE_CHANNEL, OF_THE_TEAM) if path.startswith(top)), "")
    name = path.removeprefix(top).partition("/")[0]
    return f"{top}{name}/" if top and name else ""


def name_of(path: str) -> str:
    return folder_of(path).removesuffix("/").rpartition("/")[2]


def require_a_name(name: str) -> None:
    if len(name) > NAME_CHARS:
        raise Refused(f"Its name has {len(name):,} characters, and the limit is {NAME_CHARS}.")
    words = name.split("-")
    is_plain = all(
        word[:1].isalnum() and all(unicodedata.category(letter)[0] in "LMN" for letter in word) for word in words
    )
    if not is_plain or name != name.lower():
        raise Refused(f"Its name {name!r} is not lower-case letters and digits, with single hyphens between them.")


def _fields(front: str) -> dict[str, yaml.Node]:
    top = yaml.compose(front, Loader=yaml.BaseLoader)
    pairs = top.value if isinstance(top, yaml.MappingNode) else ()
    return {key.value: value for key, value in pairs if isinstance(key, yaml.ScalarNode)}


def _parsed(front: str) -> dict[str, yaml.Node]:
    """People write ": " and " #" in an unquoted description, and other programs' fields that are not YAML."""
    front = _UNQUOTED.sub(lambda found: f"description: >-\n  {' '.join(found[1].split())}\n", textwrap.dedent(front))
    why = "it is nested too deeply"
    for text in (front, "".join(_USED.findall(front))):
        try:
            if (fields := _fields(text)) or text is front:
                return fields
        except yaml.YAMLError as error:
            why = shortened(str(getattr(error, "problem", None) or error), 150)
        except (ValueError, OverflowError):
            why = "it has an escape that is no character"
        except RecursionError:
            continue
    raise Refused(f"Its front matter is not valid YAML: {why}.")


def _text(fields: dict[str, yaml.Node], field: str) -> str:
    node = fields.get(field)
    if node is not None and not isinstance(node, yaml.ScalarNode):
        raise Refused(f"Its {field} is a list or a mapping, and must be text. Put it in quotes.")
    if node is None or not (text := " ".join(storable(node.value).split())):
        raise Refused(f"Its front matter has no {field}.")
    return text


def read(text: str) -> Front:
    """Of a SKILL.md, or its start. Raises Refused with the reason."""
    start = re.sub(r"\r\n?", "\n", text[:FRONT_CHARS]).lstrip("\ufeff \t\n")
    if not start.startswith("---"):
        raise Refused("It does not begin with front matter between two lines of ---.")
    if not (front := _FRONT.match(start)):
        raise Refused(f"Its front matter does not end with a line of --- within {FRONT_CHARS:,} characters.")
    fields = _parsed(front[1])
    require_a_name(name := unicodedata.normalize("NFC", _text(fields, "name")))
    if len(description := _text(fields, "description")) > DESCRIPTION_CHARS:
        raise Refused(f"Its description has {len(description):,} characters, and the limit is {DESCRIPTION_CHARS:,}.")
    return Front(name, description)


def require_its_folder(front: Front, path: str) -> None:
    if front.name != name_of(path):
        raise Refused(f"Its name is {front.name} and its folder is {name_of(path)}, but the two must be the same.")


def renamed(text: str, name: str) -> str:
    return _NAME_LINE.sub(lambda _: f"name: {name}", text, count=1)
