"""Slash commands, their autocomplete, and clicks. The commands are made from the bot's one table."""

import contextlib
import inspect
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import discord
from discord import app_commands

from bot.adapters.discord import views
from bot.adapters.discord.api import as_file, fill_in, key, sorted_errors
from bot.adapters.discord.servers import Servers, is_a_thread, scope
from bot.chat.actions import Action, Verb
from bot.chat.commands import COMMANDS, LOGINS, SKIPPED, Command, help_text
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Host
from bot.chat.records import Message, Origin, Screen, Viewer

_NUMBERS = {"VERSION", "A", "B", "PAGE", "ID"}
_NOT_IN_A_THREAD = "That works inside a thread. Mention me to start one."
_NOT_JOINED = "I hold nothing of this thread. Mention me to bring me in."
_ANSWERED = (40060, 10062)  # already acknowledged, and unknown interaction


def _options(command: Command) -> list[inspect.Parameter]:
    """`PATH [VERSION]` is a text that must be given and a number that may be; `on|off` is a choice."""
    options = []
    for found in re.finditer(r"[\w|]+", "" if command.name == "files" else command.usage):
        word, first, optional = found[0], found[0].partition("|")[0], "[" in command.usage[: found.start()]
        kind: Any = int if first in _NUMBERS else str if first.isupper() else Literal[tuple(word.split("|"))]
        name = first.lower() if first.isupper() or first == word else "mode"
        default = None if optional else inspect.Parameter.empty
        options.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind))
    return options


@contextlib.contextmanager
def _unless_answered() -> Iterator[None]:
    """Every process gets every interaction. The first to respond has it, so nothing may be done before that."""
    try:
        yield
    except discord.HTTPException as error:
        if error.code not in _ANSWERED:
            raise


class Interactions:
    def __init__(self, servers: Servers, host: Host) -> None:
        self._servers = servers
        self._host = host
        self.tree = app_commands.CommandTree(servers.client)
        for command in COMMANDS.values():
            if not command.terminal_only:
                self.tree.add_command(self._slash_command(command))

    def _slash_command(self, command: Command) -> app_commands.Command[Any, ..., None]:
        options = _options(command)

        async def run(interaction: discord.Interaction, **given: object) -> None:
            values = [given.get(option.name) for option in options]
            while values and values[-1] is None:
                values.pop()
            words = [SKIPPED if value is None else str(value) for value in values]
            with _unless_answered():
                await self._on_command(interaction, command, words)

        async def complete(interaction: discord.Interaction, typed: str) -> list[app_commands.Choice[str]]:
            paths = await self._host.paths(await self._viewer(interaction), typed)
            return [app_commands.Choice(name=path, value=path) for path in paths if len(path) <= 100][:25]

        first = inspect.Parameter("interaction", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        run.__signature__ = inspect.Signature([first, *options])  # type: ignore[attr-defined]
        made: app_commands.Command[Any, ..., None]
        made = app_commands.Command(name=command.name, description=command.summary, callback=run)
        if any(option.name == "path" for option in options):
            made.autocomplete("path")(complete)
        return made

    async def _viewer(self, interaction: discord.Interaction) -> Viewer:
        channel = interaction.channel
        thread = key(channel.id) if channel and is_a_thread(channel) else ""
        parent = str(getattr(channel, "parent_id", ""))
        sender = await self._servers.standing_of(interaction.user, interaction.guild_id, channel)
        return Viewer(str(interaction.user.id), scope(channel), thread, views.PAGE_CHARS, parent, sender)

    async def _on_command(self, interaction: discord.Interaction, command: Command, words: list[str]) -> None:
        viewer, say = await self._viewer(interaction), interaction.response.send_message
        if refusal := self._host.refusal(viewer):
            await say(refusal, ephemeral=True)
        elif command.name == "files":
            await self._browse(interaction, viewer, Action(Verb.FILES))
        elif command.name == "find":
            await interaction.response.defer(ephemeral=True, thinking=True)
            await self._show(interaction, await self._host.find(viewer, " ".join(words)))
        elif command.name == "help":
            await say(help_text("/", terminal=False), ephemeral=True)
        elif command.lane == LOGINS and interaction.guild_id:
            await interaction.response.defer(ephemeral=True, thinking=True)
            said = await self._host.log_in(viewer, command.name, " ".join(words))
            await fill_in(
                self._servers.client, interaction.application_id, interaction.token, "@original", said, views.view(())
            )
        elif not viewer.thread:
            await say(_NOT_IN_A_THREAD, ephemeral=True)
        elif interaction.guild_id and command.name != "follow" and not await self._host.has_joined(viewer.thread):
            await say(_NOT_JOINED, ephemeral=True)  # passed on, it would count as a mention, and bring the bot in
        elif command.name in ("approve", "deny"):
            await self._decide(interaction, viewer, Action(Verb("_".join([command.name, *words]))))
        elif command.name == "stop":
            await interaction.response.defer(ephemeral=True, thinking=True)
            stopped = await self._host.stop(viewer)
            await interaction.edit_original_response(content="Stopping." if stopped else "Nothing is running.")
        else:
            await self._pass_on(interaction, viewer, " ".join([f"/{command.name}", *words]))

    async def _pass_on(self, interaction: discord.Interaction, viewer: Viewer, text: str) -> None:
        """As if it had been typed in the thread, except that its reply takes the place of "thinking…"."""
        deferred = await interaction.response.defer(thinking=True)
        thinking = (deferred and deferred.message_id) or (await interaction.original_response()).id
        message = Message(
            thread=viewer.thread,
            channel=viewer.channel,
            parent=viewer.parent,
            id=str(interaction.id),
            speaker_id=viewer.id,
            speaker=interaction.user.display_name,
            text=text,
            sent_at=interaction.created_at.timestamp(),
            link=f"https://discord.com/channels/{interaction.guild_id or '@me'}/{interaction.channel_id}",
            mentions_bot=True,
            direct=interaction.guild_id is None,
            starts_thread=interaction.guild_id is None,
            origin=Origin.CLICK,
            placeholder=f"{interaction.application_id}:{thinking}:{interaction.token}",
        )
        await self._host.receive(message)

    async def _decide(self, interaction: discord.Interaction, viewer: Viewer, action: Action) -> None:
        await interaction.response.defer(ephemeral=True, thinking=True)
        await interaction.edit_original_response(content=await self._host.decide(viewer, action))

    async def _browse(self, interaction: discord.Interaction, viewer: Viewer, action: Action) -> None:
        in_place = interaction.message is not None and interaction.message.flags.ephemeral
        await interaction.response.defer(ephemeral=True, thinking=not in_place)
        screen = await self._host.browse(viewer, action)
        if screen.download:
            try:
                async with screen.download.load() as data:
                    with sorted_errors():
                        await interaction.followup.send(file=as_file(screen.download.name, data), ephemeral=True)
                outcome = "Sent to you alone, below."
            except (Rejected, Unavailable) as error:
                outcome = f"It could not be sent to you: {error}."
            screen = replace(screen, text=f"{outcome}\n{screen.text}")
        await self._show(interaction, screen)

    async def _show(self, interaction: discord.Interaction, screen: Screen) -> None:
        client, application = self._servers.client, interaction.application_id
        await fill_in(client, application, interaction.token, "@original", *views.drawn(screen))

    async def on_click(self, interaction: discord.Interaction) -> None:
        data: dict[str, Any] = dict(interaction.data or {})
        if interaction.type != discord.InteractionType.component or not data["custom_id"].startswith(views.ACTION):
            return
        chosen = data.get("values")  # from a menu
        action = Action.decode(chosen[0] if chosen else data["custom_id"].removeprefix(views.ACTION))
        answer = self._decide if action.decides else self._browse
        with _unless_answered():
            await answer(interaction, await self._viewer(interaction), action)
