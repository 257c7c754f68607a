"""What every adapter must do, run against Slack, Discord and the terminal."""

import asyncio
import contextlib
import io
import re

import pytest
from rich.console import Console

from bot import settings
from bot.adapters.terminal.adapter import TerminalAdapter
from bot.server import app
from bot.server.host import PlatformHost
from bot.store.opening import open_stores
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import Fail, Say, call, read, write
from tests.fakes.serving import until


class Chat:
    """One person in one thread."""

    async def ask(self, text, files=()):
        before = len(self.shown)
        await self.say(text, files)
        await until(lambda: len(self.shown) > before)
        await self.world.settled()
        return self.shown[before:].strip()


class OnSlack(Chat):
    place = 'on Slack, in the channel "general"'

    @contextlib.asynccontextmanager
    async def open(self, world):
        self.world, self.thread, self.restart = await world.start(), None, world.restart
        yield self

    async def say(self, text, files=()):
        self.thread = await self.world.alice.mentions(text, self.thread, files=files)

    @property
    def shown(self):
        notes = [[b["elements"][0]["text"] for b in p.get("blocks", ()) if b["type"] == "context"] for p in self.posts]
        replies = self.thread.replies if self.thread else []
        return "".join("\n".join([text, *under, ""]) for text, under in zip(replies, notes, strict=True))

    @property
    def posts(self):
        return self.thread.posts if self.thread else []

    @property
    def uploads(self):
        return self.thread.uploads


class OnDiscord(Chat):
    place = 'on Discord, in the channel "general"'

    @contextlib.asynccontextmanager
    async def open(self, world):
        async with FakeDiscord().running(world) as self.discord:
            self.world, self.thread, self.restart = (
                await world.start(SLACK_BOT_TOKEN="", SLACK_APP_TOKEN=""),
                None,
                world.restart,
            )
            yield self

    async def say(self, text, files=()):
        discord = self.discord
        said = await discord.alice.send(self.thread or discord.general, f"{discord.bot} {text}", attachments=files)
        self.thread = self.thread or await discord.thread_of(said)

    @property
    def shown(self):
        return "".join(text + "\n" for text in self.discord.replies(self.thread)) if self.thread else ""

    @property
    def uploads(self):
        return self.discord.uploads(self.thread)


class InTheTerminal(Chat):
    place = "in a terminal"

    @contextlib.asynccontextmanager
    async def open(self, world):
        self.world, self._screen, self._running = world, io.StringIO(), contextlib.AsyncExitStack()
        (world.folder / "here").mkdir()
        with contextlib.chdir(world.folder / "here"):
            await self.restart()
            yield self
            await self._running.aclose()

    async def restart(self):
        await self._running.aclose()
        given = settings.parse(self.world.env)
        stores = await self._running.enter_async_context(open_stores(given.database))
        agent = await self._running.enter_async_context(app.open_agent(given, stores))
        self._adapter = TerminalAdapter("contract", Console(file=self._screen))
        self._host = PlatformHost(self._adapter, stores, agent)
        self._running.push_async_callback(self._host.close)
        await self._host.resume()

    async def say(self, text, files=()):
        for name, data in files:
            (self.world.folder / name).write_bytes(data)
        await self._host.receive(self._adapter.message(text, [self.world.folder / name for name, _ in files]))

    @property
    def shown(self):
        return self._screen.getvalue()

    @property
    def uploads(self):
        return [(path.name, path.read_bytes()) for path in (self.world.folder / "here").iterdir()]


@pytest.fixture(params=[OnSlack, OnDiscord, InTheTerminal])
async def chat(idle, request):
    async with request.param().open(idle) as opened:
        yield opened


async def test_a_thread_and_its_files_outlive_a_restart(chat):
    chat.world.model.will(write("plan.md", "the plan"), "Saved.")
    assert re.fullmatch(r"Saved\.\s+(-# )?plan.md v1, \+1 -0", await chat.ask("make a plan"))
    await chat.restart()
    chat.world.model.will(read("plan.md"), lambda request: request.results[0].split("\t")[1])
    assert await chat.ask("what was it?") == "the plan" and "make a plan" in chat.world.model.last.text


async def test_commands_work_without_the_model(chat):
    chat.world.model.will(write("a.md", "one"), write("a.md", "two"), "Saved.")
    await chat.ask("write")
    assert "`a.md` · 3 B · v2" in await chat.ask("/files") and "-one\n+two" in await chat.ask("!diff a.md")
    assert "now v3" in await chat.ask("!restore a.md 1") and "one" in await chat.ask("!search one")
    assert len(chat.world.model.requests) == 3


async def test_the_model_knows_where_it_is(chat):
    await chat.ask("where are you?")
    assert chat.world.model.last.texts("system")[0].endswith(f"You are {chat.place}.")


async def test_files_come_in_and_go_out(chat):
    data = "Grüße aus Köln\r\n".encode("cp1252")
    chat.world.model.will(call("share_file", file_path="uploads/message.txt"), "Here.")
    assert await chat.ask("send it back", [("message.txt", data)]) == "Here."
    assert "Grüße aus Köln" in chat.world.model.last.text and chat.uploads == [("message.txt", data)]


async def test_a_long_answer_arrives_whole(chat):
    lines = [f"line{number} = {'x' * 40}" for number in range(300)]
    chat.world.model.will("```py\n" + "\n".join(lines) + "\n```")
    shown = await chat.ask("print")
    assert re.findall(r"line.*", shown) == lines and shown.count("```py") * 2 == shown.count("```")


async def test_a_message_steers_a_running_turn(chat):
    world = chat.world
    world.search.wait = asyncio.Event()
    world.model.will(call("web_search", query="x"))
    await chat.say("research")
    await until(lambda: world.search.queries)
    await chat.say("in French")
    await until(lambda: world.sql("SELECT COUNT(*) FROM inbox") == [(2,)])
    world.search.wait.set()
    await world.settled()
    assert chat.shown.strip() == "You said: in French"


async def test_stop_and_failure_leave_the_thread_usable(chat):
    chat.world.model.will(Say("Never.", wait=asyncio.Event()), Fail(401))
    await chat.say("work")
    await until(lambda: chat.world.model.requests)
    await chat.say("!stop")
    await until(lambda: "Stopped." in chat.shown)
    await chat.world.settled()
    assert "OPENAI_API_KEY" in await chat.ask("again") and await chat.ask("once more") == "You said: once more"


async def test_an_unfinished_turn_resumes(chat):
    chat.world.model.will(write("a.md", "x"), Say("Never.", wait=asyncio.Event()), "Finished.")
    await chat.say("work")
    await until(lambda: len(chat.world.model.requests) == 2)
    await chat.restart()
    await chat.world.settled()
    assert re.fullmatch(r"Finished\.\s+(-# )?a.md v1, \+1 -0", chat.shown.strip())
