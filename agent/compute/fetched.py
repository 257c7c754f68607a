"""A server's result as a file, whose recipe is the call. It has no inputs, so it is never out of date."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial

from agent.bounds import processes
from agent.compute.making import Made, save
from agent.compute.parts import Parts
from agent.compute.pieces import Sorted, sorted_out
from agent.config import AgentConfig
from agent.documents.extract import extract
from agent.errors import Refused
from agent.store.content import digest
from agent.store.files import adding
from agent.store.recipes import Called, Job, JobKind, Remarks
from agent.store.stores import Stores
from agent.store.versions import REBUILD, Author, Base, Version
from agent.text import paths
from agent.text.lines import shortened, size_label, storable

Fetch = Callable[[], AbstractAsyncContextManager[Parts]]  # may refuse


def place_of(config: AgentConfig, name: str) -> str:
    """Tells one server of that name from another. It is short, since an address or an argument may hold a secret."""
    its = [(server.url, server.command, *server.args) for server in config.mcp_servers if server.name == name]
    return digest(repr(its).encode())[:6]


async def pieces_of(parts: Parts, path: str) -> Sorted | None:
    work = partial(sorted_out, parts, path)
    try:
        return await processes.run_if_heavy(work, parts.size)
    except (TimeoutError, processes.ChildFailed):
        return await asyncio.to_thread(work)  # the call has run, so its result must not be lost with a child


async def keep(
    stores: Stores,
    thread: str,
    called: Called,
    pieces: Sorted,
    target: tuple[str, Base],
    author: Author,
    cause: str,
    *,
    notes: str = "",
    family: str | None = None,
) -> Version:
    """`notes` are for the model. Other threads are not shown a call that ran on somebody's own login."""
    facts = {
        "at": time.time(),
        "columns": pieces.main.kind.columns,
        "other_pieces": len(pieces.others),
        "is_partial": pieces.is_partial,
    }
    path, body = target[0], called.model_copy(update=facts).model_dump_json()
    job = Job(kind=JobKind.CALL, body=body, target=path, is_shared=not called.is_personal, wrote=(path,))
    content = await extract(path, pieces.main.data)
    made = Made(job, {}, {path: content}, storable(pieces.said), frozenset(), Remarks(calculated=storable(notes)))
    return (await save(stores, thread, made, {path: target}, author, cause, family))[0]


async def called_for(stores: Stores, thread: str, version: Version) -> Called | None:
    """None if no call made it, or if this thread has only the outline of that."""
    details = await stores.recipes.details_for(thread, version) if version.recipe else None
    return details.job.called if details else None


def _cause(author: Author) -> str:
    return f"{REBUILD}{author.message_id}:call"


async def was_fetched_for(stores: Stores, thread: str, author: Author) -> bool:
    """By this very command, before a crash."""
    return bool(await stores.files.made_by(thread, _cause(author)))


def _require_its_like(called: Called, pieces: Sorted, path: str) -> None:
    """No model looks at it, so it must be what the file was."""
    data, kind = pieces.main
    if len(data) > adding.FILE_BYTES:
        raise Refused(f"The result is {size_label(len(data))}, and a file can hold {size_label(adding.FILE_BYTES)}.")
    if not kind.suits(path):
        raise Refused(f"The result is now a {kind.endings[0]} file, and no {paths.ending(path)} file.")
    if called.columns > 1 and kind.columns <= 1:
        start = shortened(data[:1000].decode(errors="replace"), 200)
        raise Refused(f"The result is no longer a table of several columns. It begins: {start}")
    if pieces.is_partial and not called.is_partial:
        raise Refused(f"The server now says that this may not be all of the data: {shortened(pieces.said, 300)}")
    if len(pieces.others) > called.other_pieces:
        raise Refused("The result now comes in more pieces, so the file might hold only a part of it.")


async def fetch_again(
    stores: Stores, thread: str, old: Version, called: Called, parts: Parts, author: Author
) -> tuple[Version | None, str]:
    """The new version, unless the data is unchanged, and what the server said beside it. Raises Refused."""
    if parts.is_an_error:
        raise Refused(f"The server answered with an error: {shortened(' '.join(parts.texts[:5]), 300)}")
    if (pieces := await pieces_of(parts, old.path)) is None:
        raise Refused(f"The server gave {'only a link' if parts.links else 'an empty result'}.")
    _require_its_like(called, pieces, old.path)
    if await asyncio.to_thread(digest, pieces.main.data) == old.hash:
        return None, pieces.said
    recipe = await stores.recipes.get(old.space, old.recipe or "")
    family = recipe.family if recipe else old.recipe
    try:
        new = await keep(stores, thread, called, pieces, (old.path, old), author, _cause(author), family=family)
    except adding.Conflict as conflict:
        raise Refused(f"Somebody changed it meanwhile: {conflict}") from None
    return new, pieces.said
