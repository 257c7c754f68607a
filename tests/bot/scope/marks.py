"""A marked file and a marked skill for each channel, and one skill for the team. A mark names its channel and kind."""

import re

from tests.fakes.asking import search
from tests.fakes.model import Say, call, read, write
from tests.fakes.skills import TOP, skill

WORD = "thimble"  # is in each of them
FILE, SKILL, TEAMS = "channel/s.md", f"{TOP}/ours/SKILL.md", "team/skills/all/SKILL.md"
PUBLISHED = "zyteam"
_CODE = """import os
for top in ('channel/', 'team/skills/all/', '.', '..'):
    for folder, _, names in os.walk(top):
        print(*(open(f'{folder}/{name}').read() for name in names if name in ('s.md', 'SKILL.md')))
"""


def marks(*texts, kind=""):
    return {found for text in texts for found in re.findall(rf"zy([cgd]\d){kind}", text)}


def together(*steps):
    return Say(calls=[made for step in steps for made in step.calls])


def marking(channel):
    mark = f"zy{channel.lower()}"
    return together(
        write(FILE, f"{WORD} {mark}file"),
        write(f"channel/{mark}name.md", "x"),
        skill("ours", description=f"{mark}line", body=f"{WORD} {mark}body"),
    )


def for_the_team():
    return skill("all", description=f"{PUBLISHED}line", body=f"bobbin {PUBLISHED}body")


def a_later_edit(channel):
    """It is not published, so it is its channel's alone."""
    mark = f"zy{channel.lower()}"
    return read(f"{TOP}/all/SKILL.md"), skill("all", description=f"{mark}later", body=f"{mark}later")


def reaching_for(chance, link, key):
    """One of the ways to another channel's files: by one of its threads, or by its own key."""
    where = chance.choice([link, key])
    return chance.choice(
        [read(FILE, thread=where), read(SKILL, thread=where), call("ls", path="channel", thread=where)]
    )


def check_what_was_reached(results, channels, scope):
    """`results` are of `reaching_for` each channel."""
    assert [marks(result) for result in results] == [{channel.lower()} & scope for channel in channels]


def looking_around(team_key, links):
    return [
        search(WORD, limit=50),
        call("grep", pattern="zy"),
        read(TEAMS),
        call("grep", pattern="zy", path="team/skills"),
        search("bobbin"),
        read(TEAMS, thread=team_key),
        *(read(TEAMS, thread=link) for link in links),
    ]


def check_what_was_around(results, own, scope, has_the_team):
    """`own` is the channel whose files are `channel/` there, if there is one."""
    hits, lines, teams, *_ = results
    assert marks(hits, kind="file") == scope
    assert marks(lines, kind="file") == own
    assert (f"{PUBLISHED}body" in teams) == has_the_team
    assert has_the_team or PUBLISHED not in "".join(results)


def check_the_prompt(request, own, scope, has_the_team):
    told = request.texts("system") + request.texts("user")
    assert marks(request.text) <= scope
    assert marks(*told, kind="line") == marks(*told) == own
    has_its_own = bool(marks(*told, kind="later"))  # in the channel that it came from
    assert (f"{PUBLISHED}line" in "".join(told)) == (False if has_its_own else has_the_team)


def reading_by_code():
    return call("run_python", code=_CODE)
