"""`skills`: listing them, and an admin's publishing and withdrawing. Also the Undo under a reply that changed one."""

import re
from collections.abc import Sequence
from dataclasses import replace

from agent.errors import Refused
from agent.store import spaces, traces
from agent.store.skills import catalogue, publishing, undoing
from agent.store.skills.catalogue import Skill
from agent.store.stores import Stores
from agent.store.transcript import Entry, Kind
from agent.store.versions import Author, Version
from agent.text import paths
from agent.text.lines import counted, shortened
from agent.text.skill_format import OF_THE_CHANNEL, OF_THE_TEAM, name_of
from bot.chat.answer import Answer
from bot.chat.errors import Rejected, Unavailable
from bot.chat.markdown import code, plain
from bot.commands.arguments import unquoted
from bot.commands.call import CommandCall
from bot.scope.spaces import teams_with_skills
from bot.store import turns
from bot.store.spaces import number_of
from bot.store.threads import Thread

_CHANGE = re.compile(r"(publish|withdraw)\s+(\S+)", re.IGNORECASE)
_MOST_DESCRIBED, _DESCRIPTION_CHARS = 30, 300
_NONE = "No skills. After a job, ask me to remember how we did it. Or attach a skill's zip, and ask me to install it."
_HIDDEN = "This thread has older files of its own in that folder."

Skills = dict[Skill, list[Version]]


def _line(call: CommandCall, skill: Skill, version: Version, verb: str, remark: str, *, is_short: bool) -> str:
    about = "" if is_short or skill.problem else f": {code(shortened(skill.description, _DESCRIPTION_CHARS))}"
    parts = [
        f"- {code(skill.name)}{about}",
        f"{verb} by {plain(version.author)}, {call.when(version.saved_at)}",
        remark,
    ]
    return " · ".join(filter(None, parts))


def _against_the_teams(files: list[Version], published: list[Version] | None, channel: str) -> str:
    if published is None:
        return ""
    if not any(publishing.is_from(file, channel) for file in published):
        return "comes before the team's skill of that name"
    return "published" if publishing.are_the_same(files, published) else "changed since it was published"


async def _on_other_servers(call: CommandCall) -> str:
    """A DM has the skills of only one of its person's."""
    thread = Thread.begun_by(call.message)
    try:
        others = len(await teams_with_skills(call.stores, call.adapter.directory, thread)) - 1
    except (Rejected, Unavailable):
        return ""
    more = f"Those of {counted(others, 'more server')} are offered only there."
    return f"These are from the oldest of your servers that has any. {more}" if others > 0 else ""


async def _listing(call: CommandCall) -> str:
    seen, hidden = call.stores.files.spaces, await catalogue.hidden_folders(call.stores)
    ours: Skills = await catalogue.with_their_files(call.stores, seen.channel)
    teams: Skills = await catalogue.with_their_files(call.stores, seen.team)
    is_short, published = len(ours) + len(teams) > _MOST_DESCRIBED, {s.name: files for s, files in teams.items()}

    def not_offered(skill: Skill) -> str:
        problem = _HIDDEN if skill.folder in hidden else skill.problem
        return problem and f"**not offered.** {plain(problem)}"

    parts, own = [], {skill.name for skill in ours if not not_offered(skill)}
    if ours:
        whose = "Your" if call.message.direct else "This channel's"
        lines = [f"**{whose} skills**, in {code(OF_THE_CHANNEL)}"]
        for skill, files in ours.items():
            remark = not_offered(skill) or _against_the_teams(files, published.get(skill.name), seen.channel)
            lines.append(_line(call, skill, files[-1], "saved", remark, is_short=is_short))
        parts.append("\n".join(lines))
    if teams:
        lines = [f"**The team's skills**, in {code(OF_THE_TEAM)}"]
        for skill, files in teams.items():
            remark = not_offered(skill) or ("the one above is used here" if skill.name in own else "")
            lines.append(_line(call, skill, files[-1], "published", remark, is_short=is_short))
        parts += filter(None, ["\n".join(lines), await _on_other_servers(call)])
    if ours:
        parts.append(f"An admin's {call.spelled('skills publish NAME')} offers one to the whole team.")
    return "\n\n".join(parts) or _NONE


async def _team_of_an_admin(call: CommandCall, verb: str) -> str:
    message, directory = call.message, call.adapter.directory
    try:
        is_admin = await call.adapter.is_admin(message)
        team = await directory.team_of(message.channel)
        teams = [team] if team else await directory.teams_of(message.speaker_id)
    except (Rejected, Unavailable):
        raise Refused("I cannot tell just now whether you are an admin. Nothing was changed.") from None
    platform = Thread.begun_by(message).platform
    if not is_admin or len(teams) != 1:
        where = ", in a channel of their server" if platform == "discord" and message.direct else ""
        raise Refused(f"Only an admin can {verb} a skill{where}.")
    return spaces.of_team(platform, teams[0])


async def _as_published(call: CommandCall, name: str, files: Sequence[Version], heading: str) -> Answer:
    """Read from the team's copy, so that it is exact whatever has happened in the channel since."""
    skill = await catalogue.among(call.stores.reader, f"{OF_THE_TEAM}{name}/", files)
    listed = ", ".join(code(publishing.inside(file)) for file in sorted(files, key=lambda file: file.path))
    place = "this DM" if call.message.direct else "this channel"
    return Answer(
        f"{heading}: {code(skill.description)}\n\nIt has {counted(len(files), 'file')}: {listed}.\n\n"
        f"Everyone in the team, but for guests, can now read it, also those who cannot open {place}. Later edits "
        f"reach them only when it is published again. {call.spelled(f'skills withdraw {name}')} takes it back."
    )


async def _publish(call: CommandCall, team: str, name: str) -> Answer:
    stores, channel, folder = call.stores, call.stores.files.spaces.channel, f"{OF_THE_CHANNEL}{name}/"
    old, done = await publishing.published(stores, team, name), f"Published {code(name)} to the team"
    if any(publishing.is_by(file, channel, call.message.id) for file in old):
        return await _as_published(call, name, old, done)
    if not (files := await catalogue.versions_under(stores.database, channel, folder)):
        raise Refused(f"There is no skill {code(name)} here. {call.spelled('skills')} lists them.")
    skill = await catalogue.among(stores.reader, folder, files)
    if problem := _HIDDEN if folder in await catalogue.hidden_folders(stores) else skill.problem:
        raise Refused(f"{code(name)} was not published. {plain(problem)}")
    if old and not any(publishing.is_from(file, channel) for file in old):
        raise Refused(
            f"The team has a skill {code(name)} from elsewhere, so nothing was published. Give this one another "
            f"name, or remove the team's with {call.spelled(f'skills withdraw {name}')} first."
        )
    if publishing.are_the_same(files, old):
        return await _as_published(call, name, old, f"{code(name)} is already published as it is now")
    turn = await turns.current(call.database, call.thread, call.command.lane)  # after which it stands in prompts
    await publishing.publish(stores, team, name, files, old, replace(call.author, turn=turn.id if turn else None))
    last = files[-1]
    change = f"{code(publishing.inside(last))} v{last.number}, by {plain(last.author)}, {call.when(last.saved_at)}"
    now = await publishing.published(stores, team, name)
    return await _as_published(call, name, now, f"{done}, as it stood after {change}")


async def _withdraw(call: CommandCall, team: str, name: str) -> Answer:
    """The answer goes into the memo first, so that a second try after a crash knows that there was such a skill."""
    turn = await turns.current(call.database, call.thread, call.command.lane)
    done = f"Withdrew {code(name)} from the team, with its old versions. Its channel keeps its own."
    assert turn is not None
    if done not in turn.memo.notices:
        if not await publishing.published(call.stores, team, name):
            raise Refused(f"The team has no skill {code(name)}. {call.spelled('skills')} lists them.")
        turn.memo.notices.append(done)
        await turn.save_memo()
    await publishing.withdraw(call.stores, team, name)
    async with call.database.transaction(team) as tx:
        await traces.note(tx, await number_of(tx, team))
    await call.scrubber.scrub(0)
    return Answer(done)


async def skills(call: CommandCall) -> Answer:
    if not call.argument:
        return Answer(await _listing(call))
    if not (change := _CHANGE.fullmatch(call.argument)):
        raise call.misused()
    verb, typed = change[1].lower(), paths.normalize(unquoted(change[2]))
    team, name = await _team_of_an_admin(call, verb), (name_of(typed) or typed).lower()
    if "/" in name:
        raise call.misused()
    return await (_publish if verb == "publish" else _withdraw)(call, team, name)


async def take_back(stores: Stores, version: Version, author: Author) -> str:
    """All that the turn of `version` did to skills. The caller has checked that `author` is in its channel."""
    try:
        undone = await undoing.undo(stores, version, author)
    except Refused as refusal:
        return plain(str(refusal))
    names = shortened(", ".join(dict.fromkeys(filter(None, (name_of(each.path) for each in undone)))), 500)
    if version.made_in:
        text = f"What you did to these skills was undone: {names}."
        await stores.transcript.add(version.made_in, Entry(undone[0].cause, Kind.NOTE, author.name, text))
    return f"Undone: what that reply did to {plain(names)}. !skills lists the skills, and !restore brings a file back."
