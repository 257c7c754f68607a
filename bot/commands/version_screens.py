"""The browser's screens on one version: its text, its changes, its recipe and its file's history."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from agent.errors import Refused
from agent.store import outgoing
from agent.store.standing import standing_of
from agent.store.stores import Stores
from agent.store.versions import Author, Version
from agent.text.lines import shortened, storable, stretch
from bot.chat.actions import Action, Verb
from bot.chat.errors import Rejected
from bot.chat.records import Button, Download, Screen, ScreenRow
from bot.commands import recipes, workspace
from bot.commands.visit import Visit, page_note, paging
from bot.store.threads import Thread

VERSIONS_A_PAGE = 10
_NOTE_CHARS = 150
_TITLES = {Verb.OPEN: "File", Verb.DIFF: "Changes", Verb.RECIPE: "Recipe"}


@asynccontextmanager
async def _loaded(stores: Stores, version: Version) -> AsyncIterator[bytes]:
    try:
        async with outgoing.loaded(stores, version) as data:
            yield data
    except Refused as refusal:  # which an adapter does not know
        raise Rejected(str(refusal).removesuffix(".")) from None


async def on_version(visit: Visit, verb: Verb, version: Version, page: int) -> Screen:
    if verb == Verb.HISTORY:
        return await _history(visit, version, page)
    files, note, download = visit.stores.unshared().files, "", None
    if verb == Verb.RESTORE and version.exists:
        latest = await files.followed(version.space, version.path) or version
        note = "The file already has this content."
        if latest.hash != version.hash:
            author = Author(storable(visit.person.speaker), link=visit.person.link, person=visit.viewer.id)
            note, cause = f"Restored from v{version.number}.", f"button:{version.id}:{latest.id}"
            version = await workspace.change(visit.stores, latest, version, author, cause)
    elif verb == Verb.GET and version.exists:
        download = Download(version.name, partial(_loaded, visit.stores, version))
        if not any(v.sent_at for v in await files.history(version.space, version.path)):
            await files.note_sent(version)  # else others may be at work on what the thread was sent
    screen = await _text(visit, verb if verb in _TITLES else Verb.OPEN, version, page)
    return replace(screen, text=f"{note}\n{screen.text}".strip(), download=download)


async def _text(visit: Visit, verb: Verb, version: Version, page: int) -> Screen:
    stores, size = visit.stores, visit.viewer.page_chars
    told = await recipes.recipe_of(stores, version)
    if verb == Verb.DIFF:
        before = await stores.unshared().files.numbered(version.space, version.path, version.number - 1)
        before = before or await stores.files.by_id(version.origin or 0)
        whole = await workspace.difference(stores.reader, before, version) or "(no difference)"
        text, length = stretch(whole, page * size, size)
    elif verb == Verb.RECIPE and told:
        parts = [f"# {told.sentence}", told.body, f"\n# It printed:\n{told.printed}" if told.printed else ""]
        text, length = stretch("\n".join(filter(None, parts)), page * size, size)
    else:
        text, length = await workspace.readable(stores.reader, version, page * size, size)
    pages = max(math.ceil(length / size), 1)
    if page >= pages:
        return await _text(visit, verb, version, pages - 1)
    facts = [workspace.whose(version), workspace.summary(version), visit.when(version.saved_at)]
    about = " · ".join(filter(None, [f"{version.path} v{version.number}", *facts]))
    old = (await standing_of(stores, [version])).get(version.path)
    notes = [told.sentence if told else "", recipes.staleness(old) if old else ""]
    can_rebuild = old and old.can_be_rebuilt and isinstance(visit.place, Thread)
    buttons = (
        *paging(visit.action(verb, version), page, pages),
        *([Button("Recipe", visit.action(Verb.RECIPE, version))] if told and verb != Verb.RECIPE else []),
        *([Button("Rebuild", Action(Verb.REBUILD, visit.number))] if can_rebuild else []),
        *(button for button in _actions(visit, version) if button.action.verb != verb),
        Button("History", visit.action(Verb.HISTORY, version)),
        visit.all_files,
    )
    code = text.replace("\r", "") if length else "(empty)"
    about = "\n".join([about + page_note(page, pages), *(shortened(note, _NOTE_CHARS) for note in notes if note)])
    return Screen(_TITLES[verb], about, code, buttons=buttons)


async def _history(visit: Visit, version: Version, page: int) -> Screen:
    versions = await visit.stores.files.trail_from(visit.place.key, version.space, version.path)
    pages = math.ceil(len(versions) / VERSIONS_A_PAGE)
    rows = []
    for v in versions[page * VERSIONS_A_PAGE : (page + 1) * VERSIONS_A_PAGE]:
        source = await workspace.made_from_where(visit.stores, v)
        facts = [workspace.label(v, version.path), workspace.summary(v), visit.when(v.saved_at), source]
        rows.append(ScreenRow(" · ".join(filter(None, facts)), _actions(visit, v), v.link if source else ""))
    buttons = (*paging(visit.action(Verb.HISTORY, version), page, pages), visit.all_files)
    text = " · ".join(filter(None, [version.path, workspace.whose(version)]))
    return Screen("History", text + page_note(page, pages), rows=tuple(rows), buttons=buttons)


def _actions(visit: Visit, version: Version) -> tuple[Button, ...]:
    verbs = {"Open": Verb.OPEN, "Diff": Verb.DIFF, "Restore": Verb.RESTORE, "Download": Verb.GET}
    if not version.exists:
        verbs = {"Diff": Verb.DIFF}
    elif version.latest or workspace.is_the_teams(version):
        del verbs["Restore"]
    return tuple(Button(label, visit.action(verb, version)) for label, verb in verbs.items())
