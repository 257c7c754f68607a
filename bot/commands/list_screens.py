"""The browser's lists of files. A thread's begins with the newest few of its channel's."""

import math
from collections.abc import Mapping

from agent.store.standing import Standing, standing_of
from agent.store.versions import Version
from agent.text.lines import counted, size_label
from bot.chat.actions import Action, Verb
from bot.chat.records import Button, Screen, ScreenRow
from bot.commands import workspace
from bot.commands.visit import Visit, page_note, paging
from bot.store import spaces, threads
from bot.store.threads import Thread

FILES_A_PAGE = 20


def _row(visit: Visit, version: Version, old: Mapping[str, Standing]) -> ScreenRow:
    size = size_label(version.size) if version.exists else "deleted"
    mark = old[version.path].mark if version.path in old else ""
    facts = [workspace.whose(version), size, f"v{version.number}", visit.when(version.saved_at), mark]
    label, verb = ("Open", Verb.OPEN) if version.exists else ("History", Verb.HISTORY)
    return ScreenRow(
        f"{version.path}\n{' · '.join(filter(None, facts))}", (Button(label, visit.action(verb, version)),)
    )


async def _page(visit: Visit, space: str, verb: Verb, page: int) -> tuple[list[Version], int, int]:
    """With the number of files, and the page that it is."""
    files, start = visit.stores.unshared().files, page * FILES_A_PAGE
    if verb == Verb.DELETED:
        deleted = await files.deleted(space)
        versions, total = deleted[start : start + FILES_A_PAGE], len(deleted)
    else:
        versions, total = await files.listing(space, "context" if verb == Verb.CONTEXT else "", start, FILES_A_PAGE)
    return await _page(visit, space, verb, 0) if page and not versions else (versions, total, page)


async def _of_the_channel(visit: Visit, space: spaces.SharedSpace, verb: Verb, page: int) -> Screen:
    versions, total, page = await _page(visit, space.key, verb, page)
    pages = math.ceil(total / FILES_A_PAGE)
    buttons = list(paging(Action(verb, visit.number), page, pages))
    if verb == Verb.DELETED:
        buttons.append(visit.all_files)
    elif deleted := await visit.stores.files.deleted(space.key):
        buttons.append(Button(f"Deleted ({len(deleted)})", Action(Verb.DELETED, space.number)))
    if isinstance(visit.place, Thread):
        buttons.append(Button("This thread's files", Action(Verb.FILES, visit.number)))
    old = await standing_of(visit.stores, versions)
    text = f"The channel's files\n{counted(total, 'file') if total else 'No files yet'}{page_note(page, pages)}"
    return Screen("Files", text, rows=tuple(_row(visit, v, old) for v in versions), buttons=tuple(buttons))


async def listed(visit: Visit, verb: Verb, page: int) -> Screen:
    stores, thread = visit.stores, visit.place
    if not isinstance(thread, Thread):
        return await _of_the_channel(visit, thread, Verb.DELETED if verb == Verb.DELETED else Verb.CHANNEL, page)
    channel = await spaces.get(stores.database, stores.files.spaces.channel)
    if verb == Verb.CHANNEL and channel:
        return await _of_the_channel(visit, channel, verb, page)
    verb = Verb.FILES if verb == Verb.CHANNEL else verb
    versions, total, page = await _page(visit, thread.key, verb, page)
    pages = math.ceil(total / FILES_A_PAGE)
    buttons = list(paging(Action(verb, thread.id), page, pages))
    first, shared = await workspace.of_the_channel(stores) if verb == Verb.FILES else ([], 0)
    first = [] if page else first
    if verb != Verb.FILES:
        buttons.append(visit.all_files)
    else:
        if shared or (channel and await stores.files.deleted(channel.key)):
            buttons.append(Button(f"channel/ ({shared})", Action(Verb.CHANNEL, thread.id)))
        if saved := (await stores.files.listing(thread.key, "context", limit=0))[1]:
            buttons.append(Button(f"context/ ({saved})", Action(Verb.CONTEXT, thread.id)))
        if deleted := await stores.files.deleted(thread.key):
            buttons.append(Button(f"Deleted ({len(deleted)})", Action(Verb.DELETED, thread.id)))
    old = await standing_of(stores, [*await stores.files.results(thread.key), *versions, *first])
    if stale := sum(standing.can_be_rebuilt for standing in old.values()):
        buttons.append(Button(f"Rebuild ({stale})", Action(Verb.REBUILD, thread.id)))
    count = counted(total, "file") if total else "No files yet"
    if shared:
        newest = f" (the newest {len(first)} are listed first)" if 0 < len(first) < shared else ""
        count = f"{counted(shared, 'file')} of the channel{newest} · {total:,} of this thread"
    text = f"{await threads.title(stores.database, thread.key)}\n{count}{page_note(page, pages)}".strip()
    return Screen("Files", text, rows=tuple(_row(visit, v, old) for v in [*first, *versions]), buttons=tuple(buttons))
