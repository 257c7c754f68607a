"""`threadpad chat`: one message, a pipe of them, or a prompt. All take the same way as a Slack message."""

import asyncio
import contextlib
import re
import signal
import sys
import threading
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from rich.console import Console

from agent.errors import Refused
from bot.adapters.terminal.adapter import TerminalAdapter
from bot.chat.commands import COMMANDS, parse
from bot.chat.records import Viewer
from bot.server.app import exclusively, open_agent
from bot.server.host import PlatformHost
from bot.server.meaning import by_meaning
from bot.settings import Settings
from bot.store.opening import open_stores

_LEAVE = ("/exit", "/quit")
INTERRUPTED = 130


async def _piped() -> AsyncIterator[str]:
    lines: asyncio.Queue[bytes | None] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def read() -> None:
        with contextlib.suppress(RuntimeError), open(sys.stdin.fileno(), "rb", closefd=False) as pipe:
            for line in pipe:
                loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()  # a blocked read must not hold up the exit
    while (line := await lines.get()) is not None:
        yield line.decode("utf-8-sig", "replace")


async def _typed(name: str) -> AsyncIterator[str]:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter
    from prompt_toolkit.patch_stdout import patch_stdout

    completer = WordCompleter([f"/{command}" for command in COMMANDS], sentence=True)
    session: PromptSession[str] = PromptSession(completer=completer, complete_while_typing=False)
    print(f"Thread {name}. /help lists the commands, Ctrl-C stops a turn, and Ctrl-D leaves.")
    while True:
        try:
            with patch_stdout(raw=True):  # a follow-up may come due at the prompt
                line = await session.prompt_async("\n› ")
            yield line
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


class _Conversation:
    def __init__(self, adapter: TerminalAdapter, host: PlatformHost) -> None:
        self._adapter = adapter
        self._host = host

    async def wait(self) -> int:
        """Until the reply is out; Ctrl-C stops the turn. Returns an exit status."""
        loop, pressed = asyncio.get_running_loop(), asyncio.Event()
        before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(pressed.set))
        waits = [asyncio.create_task(self._host.idle()), asyncio.create_task(pressed.wait())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            signal.signal(signal.SIGINT, before)
            for waiting in waits:
                waiting.cancel()
        if self._adapter.cut_off:
            raise Refused(f"Cannot print the reply: {self._adapter.cut_off}.")
        if not pressed.is_set():
            return int(self._adapter.failed)
        if await self._host.stop(Viewer("terminal", thread=self._adapter.thread)):
            await self._host.idle()
        return INTERRUPTED

    async def say(self, text: str, files: Sequence[Path]) -> int:
        invocation = parse(self._adapter.message(text))
        if invocation is None and re.fullmatch(r"/[a-zA-Z]+", text):
            print(f"There is no command {text}. /help lists them.", file=sys.stderr)
            return 1
        if invocation and invocation.command.name == "attach" and invocation.argument:
            files = [*files, _dropped(invocation.argument)]
        await self._host.receive(self._adapter.message(text, files))
        return await self.wait()


def _dropped(name: str) -> Path:
    """A path as typed, or as a terminal writes it when a file is dragged in."""
    spellings = [Path(spelling).expanduser() for spelling in (name, name.strip("'\"").replace("\\ ", " "))]
    return spellings[0] if spellings[0].exists() else spellings[1]


async def chat(settings: Settings, name: str, files: Sequence[Path], text: str | None) -> int:
    adapter = TerminalAdapter(name, Console())
    async with (
        open_stores(settings.database) as stores,
        exclusively(stores, adapter.thread, f"Another `threadpad chat` has the thread {name} open."),
        by_meaning(settings, stores),
        open_agent(settings, stores) as agent,
    ):
        host = PlatformHost(adapter, stores, agent)
        conversation = _Conversation(adapter, host)
        try:
            await host.resume()
            status = await conversation.wait()
            if text is not None:
                return await conversation.say(text, files)
            if files:
                status = await conversation.say("/attach", files)
            at_a_prompt = sys.stdin.isatty()
            async for line in _typed(name) if at_a_prompt else _piped():
                if line.strip() in _LEAVE or (status == INTERRUPTED and not at_a_prompt):
                    break
                if line.strip():
                    status = max(status, await conversation.say(line.strip(), ()))
            return 0 if at_a_prompt else status
        finally:
            await host.close()
