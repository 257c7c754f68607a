"""The file browser, as screens that any platform can draw.

An action is `verb:id:page`. It comes back from a client, so it proves nothing: each one is checked
against the channels that the viewer can see.
"""

import math
from dataclasses import dataclass, replace

from agent.errors import Refused
from agent.store.files import Author, Version
from agent.store.stores import Stores
from agent.store.transcript import zone_named
from agent.text.lines import size_label, storable
from bot.chat import markdown
from bot.chat.access import Access
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Adapter
from bot.chat.records import Button, Download, Message, Row, Screen, Viewer
from bot.commands import workspace
from bot.store.threads import Thread, Threads

FILES_A_PAGE = 20
VERSIONS_A_PAGE = 10
HIDDEN = "I have no such thread, or it is in a channel that you are not in."

_LISTS = ("files", "context", "deleted")


@dataclass(frozen=True)
class _Visit:
    viewer: Viewer
    person: Message  # the viewer's name and zone, and the thread's link
    thread: Thread

    def when(self, moment: float) -> str:
        return markdown.when(moment, zone_named(self.person.zone))


def _paging(verb: str, target: int, page: int, pages: int) -> tuple[Button, ...]:
    steps = (("Previous", page - 1), ("Next", page + 1))
    return tuple(Button(label, f"{verb}:{target}:{to}") for label, to in steps if 0 <= to < pages)


def _page_note(page: int, pages: int) -> str:
    return f" · page {page + 1} of {pages}" if pages > 1 else ""


class Browser:
    def __init__(self, adapter: Adapter, stores: Stores, threads: Threads, access: Access) -> None:
        self._access = access
        self._adapter = adapter
        self._stores = stores
        self._files = stores.files
        self._threads = threads

    async def browse(self, viewer: Viewer, action: str) -> Screen:
        verb, *rest = action.split(":")
        target, page = [*(int(n) for n in rest if n.isdecimal() and len(n) < 16), 0, 0][:2]
        try:
            version = None if verb in _LISTS else await self._files.by_id(target)
            if version:
                thread = await self._threads.get(version.thread)
            elif verb not in _LISTS:
                thread = None
            elif target:
                thread = await self._threads.by_id(target)
            elif viewer.thread:
                thread = await self._threads.get(viewer.thread)
            elif not (thread := await self._threads.latest_of(viewer.id, viewer.channel)):
                text = "You have no thread with me in this channel yet. Mention me to start one."
                return Screen("Files", text, threads=await self._picker(viewer.channel))
            if thread is None or not await self._may_see(viewer, thread):
                return Screen("Files", HIDDEN)
            person = await self._adapter.describe(Message(thread.key, thread.channel, "", viewer.id, "", 0))
            visit = _Visit(viewer, person, thread)
            return await (self._on_version(visit, verb, version, page) if version else self._list(visit, verb, page))
        except Refused as refusal:
            return Screen("Files", str(refusal))
        except (Rejected, Unavailable) as error:
            return Screen("Files", f"I cannot check your access just now ({error}). Please try again.")

    async def paths(self, viewer: Viewer, typed: str) -> list[str]:
        thread = await self._threads.get(viewer.thread)
        if thread is None or not await self._may_see(viewer, thread):
            return []
        return await self._files.paths_holding(thread.key, typed, 50)

    async def _may_see(self, viewer: Viewer, thread: Thread) -> bool:
        if not (self._adapter.serves(thread.key) and self._access.covers(thread.channel, thread.parent)):
            return False
        return thread.channel == viewer.channel or await self._adapter.can_see(viewer.id, thread.channel)

    async def _picker(self, channel: str) -> tuple[Button, ...]:
        threads = await self._threads.in_channel(channel, 100)
        return tuple(Button(thread.title or "(no question yet)", f"files:{thread.id}") for thread in threads)

    async def _list(self, visit: _Visit, verb: str, page: int) -> Screen:
        thread, start = visit.thread, page * FILES_A_PAGE
        deleted = await self._files.deleted(thread.key)
        if verb == "deleted":
            versions, total = deleted[start : start + FILES_A_PAGE], len(deleted)
        else:
            folder = "context" if verb == "context" else ""
            versions, total = await self._files.listing(thread.key, folder, start, FILES_A_PAGE)
        pages = math.ceil(total / FILES_A_PAGE)
        if page and not versions:
            return await self._list(visit, verb, 0)
        buttons = list(_paging(verb, thread.id, page, pages))
        if verb != "files":
            buttons.append(Button("All files", f"files:{thread.id}"))
        elif saved := (await self._files.listing(thread.key, "context", limit=0))[1]:
            buttons.append(Button(f"context/ ({saved})", f"context:{thread.id}"))
        if verb == "files" and deleted:
            buttons.append(Button(f"Deleted ({len(deleted)})", f"deleted:{thread.id}"))
        rows = tuple(
            Row(
                f"{v.path}\n{size_label(v.size) if v.exists else 'deleted'} · v{v.number} · {visit.when(v.saved_at)}",
                (Button("Open", f"open:{v.id}") if v.exists else Button("History", f"history:{v.id}"),),
            )
            for v in versions
        )
        count = markdown.counted(total, "file") if total else "No files yet"
        text = f"{thread.title}\n{count}{_page_note(page, pages)}".strip()
        return Screen("Files", text, rows=rows, buttons=tuple(buttons), threads=await self._picker(thread.channel))

    async def _on_version(self, visit: _Visit, verb: str, version: Version, page: int) -> Screen:
        if verb == "history":
            return await self._history(visit, version, page)
        note, download = "", None
        if verb == "restore" and version.exists:
            latest = await self._files.require(version.thread, version.path, deleted_too=True)
            note = "The file already has this content."
            if latest.hash != version.hash:
                author = Author(storable(visit.person.speaker), link=visit.person.link)
                note, cause = f"Restored from v{version.number}.", f"button:{version.id}:{latest.id}"
                version = await workspace.change(self._stores, latest, version, author, cause)
        elif verb == "get" and version.exists:
            download = Download(version.path.rsplit("/", 1)[-1], await self._files.data(version))
        screen = await self._text(visit, "diff" if verb == "diff" else "open", version, page)
        return replace(screen, text=f"{note}\n{screen.text}".strip(), download=download)

    async def _text(self, visit: _Visit, verb: str, version: Version, page: int) -> Screen:
        if verb == "diff":
            before = await self._files.numbered(version.thread, version.path, version.number - 1)
            text = await workspace.difference(self._files, before, version) or "(no difference)"
        else:
            text = await workspace.readable(self._files, version) or "(empty)"
        size = visit.viewer.page_chars
        pages = math.ceil(len(text) / size)
        page = min(page, pages - 1)
        about = f"{version.path} v{version.number} · {workspace.summary(version)} · {visit.when(version.saved_at)}"
        buttons = (
            *_paging(verb, version.id, page, pages),
            *(button for button in _actions(version) if not button.action.startswith(verb)),
            Button("History", f"history:{version.id}"),
            Button("All files", f"files:{visit.thread.id}"),
        )
        code = text[page * size : (page + 1) * size].replace("\r", "")
        return Screen("Changes" if verb == "diff" else "File", about + _page_note(page, pages), code, buttons=buttons)

    async def _history(self, visit: _Visit, version: Version, page: int) -> Screen:
        versions = await self._files.history(version.thread, version.path)
        pages = math.ceil(len(versions) / VERSIONS_A_PAGE)
        rows = tuple(
            Row(f"v{v.number} · {workspace.summary(v)} · {visit.when(v.saved_at)}", _actions(v))
            for v in versions[page * VERSIONS_A_PAGE : (page + 1) * VERSIONS_A_PAGE]
        )
        buttons = (
            *_paging("history", version.id, page, pages),
            Button("All files", f"files:{visit.thread.id}"),
        )
        return Screen("History", version.path + _page_note(page, pages), rows=rows, buttons=buttons)


def _actions(version: Version) -> tuple[Button, ...]:
    verbs = {"Open": "open", "Diff": "diff", "Restore": "restore", "Download": "get"}
    if not version.exists:
        verbs = {"Diff": "diff"}
    elif version.latest:
        del verbs["Restore"]
    return tuple(Button(label, f"{verb}:{version.id}") for label, verb in verbs.items())
