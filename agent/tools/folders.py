"""Copying or moving a folder, or what an archive holds: all of it or nothing. That is how a skill is installed."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath

from agent import prompts
from agent.bounds import large_files
from agent.context import seen
from agent.context.budget import fitting
from agent.db.database import Transaction
from agent.documents import marks
from agent.errors import Refused
from agent.events import Elsewhere
from agent.store import evidence
from agent.store.content import OPAQUE, Content
from agent.store.files.adding import Conflict
from agent.store.recipes import carry
from agent.store.skills import catalogue
from agent.store.skills.guards import if_no_skill, invalid
from agent.store.skills.publishing import content_of
from agent.store.versions import LEAVING, Act, Change, Version
from agent.text import paths, skill_format
from agent.text.lines import counted, shortened
from agent.text.skill_format import FORMAT, MAIN, OF_THE_CHANNEL, folder_of, name_of
from agent.tools.elsewhere import stores_of
from agent.tools.spec import Call, Result, cause, result, room

_ARCHIVES = (".zip", ".skill", ".tar", ".tgz", ".gz", ".bz2", ".xz")
_LEFT_OUT = re.compile(rf"^(?:- )?{re.escape(marks.LEFT_OUT)}(?!\d+ of macOS)(.*)\]$", re.MULTILINE)
_LITTER = re.compile(r"(^|/)(__pycache__/|\.git/|\.DS_Store$|Thumbs\.db$)")


@dataclass
class _Plan:
    copies: dict[str, Version] = field(default_factory=dict)  # by each new path
    renamed: dict[str, Content] = field(default_factory=dict)  # a SKILL.md that takes its new folder's name
    replaced: dict[str, Version] = field(default_factory=dict)  # the files of skills that give way as a whole


def _is_for_skills(folder: str) -> bool:
    """Whether it is the folder of the channel's skills, or that of one."""
    return folder.startswith(OF_THE_CHANNEL) and folder in (OF_THE_CHANNEL, folder_of(folder))


def _under(folder: str, files: Sequence[Version]) -> dict[str, Version]:
    return {file.path.removeprefix(folder): file for file in files if file.path.startswith(folder)}


def _packed(files: dict[str, Version]) -> dict[str, Version]:
    """An archive among them stays one file."""
    return {
        path: file
        for path, file in files.items()
        if file.act != Act.UNPACKED or not any(str(parent) in files for parent in PurePosixPath(path).parents)
    }


def _mains(files: Sequence[Version]) -> dict[str, Version]:
    """Each SKILL.md by its folder. One inside another skill is a part of that."""
    found = dict[str, Version]()
    for file in sorted(files, key=lambda file: (file.path.count("/"), file.path)):
        if file.name.lower() == MAIN.lower() and not file.path.startswith(tuple(found)):
            found[posixpath.dirname(file.path) + "/"] = file
    return found


async def _named(call: Call, mains: dict[str, Version]) -> dict[str, Version]:
    named = dict[str, Version]()
    for main in mains.values():
        try:
            name = (await catalogue.front_of(call.context.stores.reader, main)).name
        except Refused as why:
            raise invalid(main.path, why) from None
        if name in named:
            raise Refused(f"{named[name].path} and {main.path} are both the skill {name}. Give one's folder as source.")
        named[name] = main
    return named


async def _installing(
    call: Call, source: str, files: Sequence[Version], target: str, mains: dict[str, Version]
) -> _Plan:
    stores, plan, named = call.context.stores, _Plan(), await _named(call, mains)
    if wanted := name_of(target):
        if len(named) > 1:
            raise Refused(
                f"{source} holds {len(named)} skills, so nothing was done. Give {OF_THE_CHANNEL} as destination for "
                f"all of them, or one's folder as source: {shortened(', '.join(mains), 500)}"
            )
        ((name, main),) = named.items()
        if name != wanted:
            text = (await content_of(stores.reader, main)).text
            plan.renamed[target + MAIN] = Content.of(skill_format.renamed(text, wanted), main.form)
        named = {wanted: main}
    hidden = await catalogue.hidden_folders(stores)
    for name, main in named.items():
        if (folder := f"{OF_THE_CHANNEL}{name}/") in hidden:
            raise Refused(f"This thread has older files of its own in {folder}. Move them elsewhere first.")
        for path, file in _packed(_under(posixpath.dirname(main.path) + "/", files)).items():
            if file is main or not (_LITTER.search(path) or path.lower() == MAIN.lower()):
                plan.copies[paths.normalize(folder + (MAIN if file is main else path))] = file
        old = await catalogue.versions_under(stores.database, stores.files.spaces.channel, folder)
        plan.replaced |= {file.path: file for file in old if file.path != folder + MAIN}
    return plan


async def _planned(call: Call, source: str, files: Sequence[Version], typed: str) -> _Plan:
    """A destination that ends in / is a folder in which a source that is a folder keeps its name, as a file does."""
    target = f"{paths.folder(typed)}/".lstrip("/")
    if _is_for_skills(target) and (mains := _mains(files)):
        return await _installing(call, source, files, target, mains)
    is_an_archive = paths.ending(source) in _ARCHIVES
    if target == OF_THE_CHANNEL or (_is_for_skills(target) and is_an_archive):
        raise Refused(f"{source} holds no {MAIN}, so nothing was saved.\n{FORMAT}")
    if typed.endswith("/") and not is_an_archive and PurePosixPath(target).name != PurePosixPath(source).name:
        target += f"{PurePosixPath(source).name}/"
    inside = _packed(_under(f"{source}/", files))
    return _Plan({paths.destination(target + path, ""): file for path, file in inside.items()})


async def _changes(call: Call, plan: _Plan, act: Act, other: Elsewhere | None) -> list[Change]:
    stores, turn, known = call.context.stores, call.context.turn, call.state.get("files", {})
    changes, how = list[Change](), "moved" if act == Act.MOVED_HERE else "copied"
    for number, (path, file) in enumerate(plan.copies.items()):
        key, now = f"{cause(call)}#{number}", await stores.files.latest(turn.thread, path)
        based_on = plan.replaced.get(path) or seen.base(known, now)
        action = f"{how} from {file.path} v{file.number}" + (f" of {other.link}" if other else "")
        change = Change(turn.thread, path, None, turn.author, key, action, based_on, file, act=act)
        leaving = Change(
            file.space, file.path, None, turn.author, key + LEAVING, f"moved to {path}", file, is_in_place=True
        )
        if other or path in plan.renamed:  # no trail leads into another thread, or to other bytes
            is_outside = bool(other) or file.is_from_outside
            change = replace(change, source=None, act=Act.OTHER, is_from_outside=is_outside)
        else:
            leaving = replace(leaving, act=Act.MOVED_AWAY)
        if change.source is None or file.space != turn.thread or paths.is_shared(path):
            change = replace(change, content=plan.renamed.get(path) or await content_of(stores.reader, file))
        if act == Act.MOVED_HERE and change.source and not folder_of(path):
            change = replace(change, recipe=file.recipe, made_as=file.made_as)
        changes += [leaving, change] if act == Act.MOVED_HERE else [change]
    return changes + [
        Change(old.space, path, None, turn.author, f"{cause(call)}#old{old.id}", "deleted", old)
        for path, old in plan.replaced.items()
        if path not in plan.copies
    ]


async def _is_to_be_unpacked(call: Call, archive: Version, source: str, destination: str) -> bool:
    """Else it is copied as the one file that it is."""
    if paths.ending(archive.path) not in _ARCHIVES:
        return source.endswith("/")
    is_a_folder = not (paths.ending(destination) or destination.endswith("/"))
    if not (source.endswith("/") or is_a_folder or _is_for_skills(f"{paths.folder(destination)}/")):
        return False
    listing, _ = await call.context.stores.reader.part(archive, 0, 1_000_000)
    if archive.form == OPAQUE:
        raise Refused(f"Nothing was saved. {listing}")
    if not source.endswith("/") and (lacking := _LEFT_OUT.search(listing)):
        raise Refused(
            f"Not all of {archive.path} could be unpacked, so nothing was saved. To take the rest, give source as "
            f"{archive.path}/. It lacks:\n{prompts.material(lacking[1])}"
        )
    return True


def _forgotten(versions: Sequence[Version]) -> seen.Update:
    return {key: None for version in versions for key in seen.forgotten(version.path)}


def _told(call: Call, versions: Sequence[Version], act: Act) -> Result:
    new = [version.path for version in versions if version.exists]
    skills = [f"The skill {name_of(p)} is saved, in {folder_of(p)}." for p in new if p == folder_of(p) + MAIN]
    where = posixpath.commonpath([posixpath.dirname(path) for path in new]) or "the top folder"
    how = "Moved" if act == Act.MOVED_HERE else "Copied"
    lines = [f"{how} {counted(len(new), 'file')} to {where}.{if_no_skill(versions)}", *skills]
    text = "\n".join(fitting(lines, room(call).inline))
    return result(call, text, files=_forgotten(versions))


async def _done(call: Call) -> list[Version]:
    """What this call has saved already, before a crash."""
    done = list[Version]()
    while version := await call.context.stores.files.caused_by(call.context.turn.thread, f"{cause(call)}#{len(done)}"):
        done.append(version)
    evidence.note_written(done)
    return done


async def deleted_whole(call: Call, path: str) -> Result | None:
    """None unless the path is the folder of one of the channel's skills."""
    stores, turn, folder = call.context.stores, call.context.turn, f"{path}/"
    if not _is_for_skills(folder) or folder == OF_THE_CHANNEL or folder in await catalogue.hidden_folders(stores):
        return None
    if not (files := await _done(call)):
        if not (files := await catalogue.versions_under(stores.database, stores.files.spaces.channel, folder)):
            return None
        if main := _under(folder, files).get(MAIN):
            seen.require_if_shared(call.state.get("files", {}), turn.thread, main)
        await stores.files.save_all(
            [
                Change(f.space, f.path, None, turn.author, f"{cause(call)}#{n}", "deleted", f)
                for n, f in enumerate(files)
            ]
        )
    return result(call, f"Deleted {folder}, with {counted(len(files), 'file')}.", files=_forgotten(files))


async def copied_whole(
    call: Call, source: str, destination: str, act: Act, other: Elsewhere | None = None
) -> Result | None:
    """None if the source is a single file, or is not there."""
    store, thread, old = call.context.stores.files, call.context.turn.thread, paths.normalize(source)
    if done := await _done(call):
        return _told(call, done, act)
    there = (await stores_of(call, other, old)).files
    found, total = await there.listing(other.key if other else thread, old, limit=catalogue.MOST_FILES + 2)
    itself = next((file for file in found if file.path == old), None)
    if itself and not await _is_to_be_unpacked(call, itself, source, destination):
        return None
    if not (files := [file for file in found if file is not itself]):
        return None
    if total > len(found):
        raise Refused(f"{old} holds {total:,} files, and the limit is {catalogue.MOST_FILES:,} at once.")
    plan = await _planned(call, old, files, destination)
    catalogue.require_within_limits([*plan.copies.values()], old)
    if not other and any(path.startswith(f"{old}/") for path in plan.copies):
        raise Refused(f"{old} is both the source and the destination.")
    for path, file in plan.copies.items() if act == Act.MOVED_HERE else ():
        paths.require_writable(file.path)
        if not paths.is_shared(path):
            seen.require_if_shared(call.state.get("files", {}), thread, file)

    async def carry_recipes(changes: Sequence[Change], tx: Transaction) -> None:
        for change in changes:
            to = store.spaces.holding(thread, change.path) or thread
            if change.recipe and change.source and change.source.space != to:
                await carry(tx, change.source, to)

    try:
        async with large_files.holding(sum(file.size for file in plan.copies.values())):
            changes = await _changes(call, plan, act, other)
            return _told(call, await store.save_all(changes, partial(carry_recipes, changes)), act)
    except Conflict as conflict:
        raise Refused(
            f"{conflict} You have not seen that version, so nothing was done. To replace it, read it first. "
            "Or use another name."
        ) from None
