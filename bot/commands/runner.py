"""Runs a command. It may run twice after a crash, so each change is keyed by the command's message."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from agent.errors import Refused, StorageError
from agent.events import Grants
from agent.store.stores import Stores
from agent.text.lines import size_label, storable
from bot.background import report
from bot.chat.answer import Answer
from bot.chat.commands import parse
from bot.chat.markdown import code, plain
from bot.chat.ports import Adapter
from bot.chat.records import Message
from bot.commands import changing, connect, control, erase, files, memory, rebuild, recall, skills, status, why
from bot.commands.call import CommandCall
from bot.commands.finding import Finding
from bot.intake.connecting import Connecting
from bot.intake.recorder import Recorder
from bot.intake.shared_purges import SharedPurges
from bot.intake.workers import GetWorkers
from bot.scope.grants import Granting
from bot.scope.reach import ThreadReach
from bot.scope.rule import Scopes
from bot.scope.spaces import seen_from
from bot.store.inbox import AGENT
from bot.store.scrubber import Scrubber
from bot.store.threads import Thread

if TYPE_CHECKING:
    from agent.api import Agent

HANDLERS: dict[str, Callable[[CommandCall], Awaitable[Answer]]] = {
    "help": control.help,
    "files": files.files,
    "show": files.show,
    "get": files.get,
    "history": files.history,
    "diff": files.diff,
    "restore": changing.restore,
    "rm": changing.rm,
    "mv": changing.mv,
    "undo": changing.undo,
    "rebuild": rebuild.rebuild,
    "search": recall.search,
    "find": recall.find,
    "memory": memory.memory,
    "skills": skills.skills,
    "catchup": recall.catchup,
    "why": why.why,
    "status": status.status,
    "approve": control.refused_decision,
    "deny": control.refused_decision,
    "connect": connect.connect,
    "disconnect": connect.disconnect,
    "routines": status.routines,
    "cancel": status.cancel,
    "stop": control.stop,
    "follow": control.follow,
    "forget": erase.forget,
    "purge": erase.purge,
    "attach": control.attach,
}


class Commands:
    def __init__(
        self,
        adapter: Adapter,
        stores: Stores,
        agent: "Agent | None",
        recorder: Recorder,
        scrubber: Scrubber,
        workers: GetWorkers,
        finding: Finding,
        scopes: Scopes,
        shared_purges: SharedPurges,
        connecting: Connecting,
    ) -> None:
        self._connecting = connecting
        self._shared_purges = shared_purges
        self._scopes = scopes
        self._finding = finding
        self._adapter = adapter
        self._stores = stores
        self._agent = agent
        self._recorder = recorder
        self._scrubber = scrubber
        self._workers = workers

    async def _grants(self, message: Message) -> Grants:
        if self._agent is None:
            return Grants()
        return await Granting(self._adapter.directory, self._scopes, self._agent.config).to(message)

    async def run(self, stored: Message) -> Answer:
        message = await self._adapter.describe(stored)
        if (invocation := parse(message) or parse(stored)) is None:
            return Answer("I no longer know that command.", failed=True)
        lines = []
        for item in await self._recorder.attach(message) if message.attachments else ():
            if version := item.version:
                lines.append(f"Saved {code(version.path)} v{version.number} · {size_label(version.size)}")
            lines.append(plain(item.problem))
        if message.attachments:
            self._workers().wake(message.thread, AGENT)  # whose worker indexes the large ones
        call = CommandCall(
            invocation.command,
            storable(invocation.argument),
            message,
            self._adapter,
            await seen_from(self._stores, self._adapter.directory, Thread.begun_by(message), self._scopes),
            self._recorder,
            self._scrubber,
            self._workers(),
            self._agent,
            self._finding,
            self._shared_purges,
            self._connecting,
            ThreadReach(self._adapter, self._stores, self._scopes, message),
            partial(self._grants, message),
        )
        try:
            answer = await HANDLERS[invocation.command.name](call)
        except Refused as refusal:
            answer = Answer(str(refusal), failed=True)
        except StorageError:
            raise
        except Exception as error:
            report(error, f"The command {invocation.command.name}")
            answer = Answer("That command failed on my side. Nothing is lost.", failed=True)
        return replace(answer, text="\n\n".join(filter(None, [*lines, answer.text])))
