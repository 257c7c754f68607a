"""`save_as`: a server's result goes to a file, and neither to the model nor to the record.

The call may have effects. So all that can be checked is checked before it, and afterwards a result that cannot go
where it was meant to goes to another file.
"""

import hashlib
import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from langchain_core.messages import ToolMessage

from agent import prompts
from agent.compute import fetched
from agent.compute.parts import Parts
from agent.compute.pieces import MOST_OTHERS, Piece, Sorted
from agent.context import seen
from agent.context.offload import not_kept
from agent.documents.extract import extract
from agent.documents.outline import glance
from agent.errors import Refused
from agent.events import Grants, Noticed
from agent.store.content import DOCUMENT, IMAGE, OPAQUE
from agent.store.files import adding
from agent.store.recipes import Called
from agent.store.versions import Act, Base, Change, Version
from agent.text import paths
from agent.text.lines import head, size_label
from agent.tools import mcp_results
from agent.tools.files import if_misplaced
from agent.tools.mcp_tools import told
from agent.tools.once import at_most_once
from agent.tools.spec import (
    Arguments,
    Call,
    NotLoggedIn,
    Remote,
    Result,
    Spec,
    caller,
    cause,
    result,
    room,
)

if TYPE_CHECKING:
    from mcp.types import CallToolResult

_HAS_RUN = "The call has run, so do not repeat it."


def result_path(call: Call, tool: str, ending: str) -> str:
    tag = hashlib.sha256(cause(call).encode()).hexdigest()[:8]
    return f"{paths.CONTEXT}{re.sub(r'[^A-Za-z0-9_-]', '_', tool)[:60]}-{tag}{ending}"


async def _base(call: Call, path: str) -> Base:
    """As for code: a file may be replaced if the agent has seen it, or it is this thread's unedited result."""
    thread = call.context.turn.thread
    latest = await call.context.stores.files.latest(thread, path)
    if not (latest and latest.exists):
        return 0
    is_of_this_step = latest.cause.startswith(f"{caller(call.state).id}:")  # which the state lacks while it waits
    if (
        is_of_this_step
        or (latest.recipe and latest.made_in == thread)
        or seen.has_seen(call.state.get("files", {}), latest)
    ):
        return latest
    raise Refused(f"{path} is at version {latest.number}, which you have not seen. Read it, or use another name.")


async def _about(call: Call, version: Version) -> str:
    """Its rows and columns, or the like. None of its values."""
    reader = call.context.stores.reader
    if version.form in (IMAGE, OPAQUE):
        return "An image." if version.form == IMAGE else await reader.start(version)
    look = partial(glance, name=version.name, is_a_document=version.form == DOCUMENT)
    with suppress(TimeoutError, Refused):
        return (await reader.on_text(version, look)).outline
    return ""


async def _described(call: Call, version: Version) -> Result:
    details = await call.context.stores.recipes.details(call.context.turn.thread, cause(call))
    notes, said = (details.remarks.calculated, details.printed) if details else ("", "")
    about = [head(await _about(call, version), room(call).preview), said and f"The server also said: {said}"]
    saved = f"Saved {version.path} (version {version.number}, {size_label(version.size)}).{if_misplaced(version)}"
    lines = [saved, prompts.material("\n".join(filter(None, about))), notes]
    return result(call, "\n".join(filter(None, lines)), {"path": version.path}, files=seen.noted(version))


async def saved_before(call: Call) -> Result | None:
    """By this very call, before a crash."""
    versions = await call.context.stores.files.made_by(call.context.turn.thread, cause(call))
    return await _described(call, versions[0]) if versions else None


def _in_parts(data: bytes) -> Iterator[bytes]:
    """Each fits in a file, and ends with a line if it can."""
    start = 0
    while len(data) - start > (most := adding.FILE_BYTES):
        end = data.rfind(b"\n", start + most // 2, start + most) + 1 or start + most
        yield data[start:end]
        start = end
    yield data[start:]


@dataclass(frozen=True)
class Saving:
    call: Call
    spec: Spec
    remote: Remote
    path: str
    base: Base

    @classmethod
    async def checked(cls, call: Call, spec: Spec, save_as: object) -> "Saving":
        if spec.remote is None:
            raise Refused(prompts.SAVE_AS_IS_FOR_SERVERS.format(name=spec.name))
        try:
            if not isinstance(save_as, str) or save_as.endswith("/"):
                raise Refused("save_as must name a file, like data/orders.csv.")
            paths.require_writable(path := paths.normalize(save_as))
            if path.startswith(paths.CHANNEL_SKILLS):
                raise Refused("A skill is followed as instructions, so a server's result cannot be saved in one.")
            turn, base = call.context.turn, await _base(call, path)
            needed = 1 if spec.remote.is_repeatable else adding.FILE_BYTES  # its result might not be had twice
            await call.context.stores.files.require_room(
                Change(turn.thread, path, None, turn.author, "", "", base), needed
            )
        except Refused as refusal:
            raise Refused(f"{refusal} The call did not run.") from None
        return cls(call, spec, spec.remote, path, base)

    async def _sent(self, arguments: Arguments) -> "CallToolResult":
        run = self.call.context
        try:
            async with at_most_once(self.call, self.spec):
                return await self.remote.send(await run.turn.number(), await run.turn.grants(), arguments)
        except NotLoggedIn as refusal:
            raise told(run, refusal) from None

    async def run(self, arguments: Arguments) -> Result | ToolMessage:
        """A message is the tool's ordinary result, where there is nothing to save."""
        async with mcp_results.opened(await self._sent(arguments)) as parts:
            if not parts.is_an_error and (pieces := await fetched.pieces_of(parts, self.path)):
                called = Called(
                    server=self.spec.server,
                    place=fetched.place_of(self.call.context.config, self.spec.server),
                    tool=self.remote.tool,
                    arguments=json.dumps(arguments, ensure_ascii=False),
                    was_repeatable=self.remote.is_repeatable,
                    is_personal=self.spec.is_personal,
                    person=self.call.context.turn.asker,
                )
                return await self._saved(called, pieces, parts.ours)
            text, files = mcp_results.shown(parts, None)
        stays = f", and {self.path} still holds its earlier data" if self.base else ""
        text += f"\n[Nothing was saved{stays}.{'' if parts.is_an_error else f' {_HAS_RUN}'}]"
        if parts.links and not parts.is_an_error:
            text += "\n[To save what a link leads to, call the server's tool that opens links, with save_as.]"
        return ToolMessage(text, tool_call_id=self.call.tool_call_id, artifact=files)

    async def _saved(self, called: Called, pieces: Sorted, ours: str) -> Result:
        call, turn, (data, kind) = self.call, self.call.context.turn, pieces.main
        notes = [f"Its shape: {prompts.material(head(kind.shape, room(call).preview))}" if kind.shape else "", ours]
        for number, piece in enumerate(pieces.others, 1):
            what = "more pieces, in one archive" if number > MOST_OTHERS else "another piece"
            notes.append(f"The result has {what}. {await self._aside(piece, f'-{number}')}")
        why, targets = "", [(self.path, self.base), (result_path(call, self.spec.name, kind.endings[0]), 0)]
        if len(data) > adding.FILE_BYTES:
            why, targets = f"It is {size_label(len(data))}, and a file can hold {size_label(adding.FILE_BYTES)}.", []
        elif not kind.suits(self.path):
            why = f"The result is {kind.endings[0]}, so that name would be untrue."
            stem = self.path[: len(self.path) - len(paths.ending(self.path))]
            del targets[0]
            with suppress(Refused):
                true_name = paths.normalize(stem + kind.endings[0])
                targets.insert(0, (true_name, await self._base_of_a_namesake(true_name, called)))
        for target in targets:
            remarks = "\n".join(filter(None, [why and self._not_there(why), *notes]))
            try:
                version = await fetched.keep(
                    call.context.stores, turn.thread, called, pieces, target, turn.author, cause(call), notes=remarks
                )
            except Refused as refusal:
                why = why or str(refusal)
            else:
                return await _described(call, version)
        said = pieces.said and f"The server also said: {prompts.material(pieces.said)}"
        lines = [self._not_there(why), await self._aside(pieces.main, ""), said, *notes]
        return result(call, "\n".join(filter(None, lines)))

    async def _base_of_a_namesake(self, path: str, called: Called) -> Base:
        """Nobody has asked for that file to be replaced. So it must be new, or else come of the same call."""
        stores, thread = self.call.context.stores, self.call.context.turn.thread
        latest = await stores.files.latest(thread, path)
        its = await fetched.called_for(stores, thread, latest) if latest else None
        is_alike = its and (its.server, its.tool, its.arguments) == (called.server, called.tool, called.arguments)
        return latest if is_alike else 0

    def _not_there(self, why: str) -> str:
        return f"It is not in {self.path}, which {'is as it was' if self.base else 'was not made'}. {why} {_HAS_RUN}"

    async def _aside(self, piece: Piece, suffix: str) -> str:
        """Keeps it among the turn's own results, with no recipe. Returns a sentence on where."""
        turn, files, (data, kind) = self.call.context.turn, self.call.context.stores.files, piece
        path, names = result_path(self.call, self.spec.name, suffix + kind.endings[0]), list[str]()
        try:
            for number, part in enumerate(_in_parts(data), 1):
                name = path if len(part) == len(data) else f"{path}.part{number}"
                content = await extract(name, part)
                author, key = replace(turn.author, turn=None), f"{cause(self.call)}:{suffix}:{number}"
                await files.save(turn.thread, name, content, author, cause=key, action="saved", act=Act.KEPT)
                names.append(name)
        except Refused as refusal:
            start = data[:100_000].decode(errors="replace") if kind.is_text else ""
            shown = prompts.material(head(start, room(self.call).inline / 2 if not suffix else 50))
            self.call.context.turn.emit(Noticed(f"The result of {self.spec.name} could not be kept whole. {refusal}"))
            again = " This tool only reads, so once there is room you may call it again." * self.remote.is_repeatable
            return f"It begins:\n{shown}\n[{not_kept(refusal)}{again}]"
        return f"It is saved in {', '.join(names)}{', which are to be joined in that order' if names[1:] else ''}."


def repeat_of(spec: Spec | None, called: Called, thread: int, grants: Grants) -> fetched.Fetch:
    """The one way to make a call with no model and no gate. Raises Refused unless that may be done."""
    if spec is None or (remote := spec.remote) is None:
        way = f" If you have not connected your account, type !connect {called.server}." if called.is_personal else ""
        raise Refused(f"The server {called.server} is down, refuses the login, or no longer has {called.tool}.{way}")
    if not (called.was_repeatable and remote.is_repeatable):
        raise Refused(f"{called.tool} is not trusted, or does not declare that it only reads.")

    @asynccontextmanager
    async def fetch() -> AsyncIterator[Parts]:
        async with mcp_results.opened(await remote.send(thread, grants, json.loads(called.arguments))) as parts:
            yield parts

    return fetch
