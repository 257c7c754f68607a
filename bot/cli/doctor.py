"""`threadpad doctor`: try each part of the set-up for real, and say how to mend what fails."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from agent.api import Agent
from agent.compute.making import making
from agent.config import KEYLESS, McpServer, ModelConfig
from agent.errors import Refused, StorageError
from agent.logins.logins import Logins
from agent.model import probe
from agent.model.embeddings import Embeddings
from agent.store.recipes import Job, JobKind
from agent.web import search
from bot.adapters.discord import checks as discord
from bot.adapters.discord import live as discord_live
from bot.adapters.discord.api import point_at
from bot.adapters.slack import checks as slack
from bot.adapters.slack import live as slack_live
from bot.chat.errors import Caution, Rejected, SetupError, Unavailable
from bot.chat.ports import Check
from bot.logs import redact
from bot.server.app import check_platforms, open_agent
from bot.settings import NO_MODEL, Settings, check_awake, check_disk, host_name
from bot.store.opening import open_stores


async def _database(settings: Settings) -> str:
    warning = check_disk(settings)
    try:
        async with open_stores(settings.database) as stores:
            await stores.facts.set("doctor", True)
    except StorageError as error:
        more = "and that the server is up" if settings.on_postgres else "the folder's permissions and the free space"
        raise SetupError(f"{error} Check DATABASE_URL, {more}.") from None
    if warning:
        raise Caution(f"{stores.database.label}. {warning}")
    return stores.database.label


async def _hosting(settings: Settings) -> str:
    if warning := check_awake(settings):
        raise Caution(warning)
    return f"{host_name()} keeps a process of this kind awake"


class _AgentChecks:
    """They share one agent, as `serve` would open it, since its MCP servers may be slow to start."""

    def __init__(self, settings: Settings, stack: AsyncExitStack) -> None:
        self._settings = settings
        self._stack = stack
        self._agent: Agent | None = None

    async def opens(self) -> str:
        # On a database of its own, so that the model is tried even where the real one fails.
        scratch = Path(self._stack.enter_context(tempfile.TemporaryDirectory()), "doctor.db")
        self._stores = await self._stack.enter_async_context(open_stores(scratch))
        self._agent = await self._stack.enter_async_context(open_agent(self._settings, self._stores))
        if self._agent is None:
            raise SetupError(NO_MODEL)
        if omissions := self._agent.toolbox.omissions(of_logins=False):  # which are not in this database
            raise Caution("; ".join(omissions))
        return "the instructions and tools fit the budget"

    async def reaches(self, server: McpServer) -> str:
        if server.login:
            async with open_stores(self._settings.database) as stores:
                return await Agent.try_a_server(server, Logins(self._settings.agent(), stores))
        return self._agent.servers[server.name]() if self._agent else await Agent.try_a_server(server)

    async def computes(self) -> str:
        if self._agent is None:
            raise Caution("It cannot be tried until the agent starts.")
        if missing := self._agent.toolbox.missing:
            raise Caution("; ".join(f"{name} is not offered: {why}" for name, why in missing.items()))
        async with making(self._stores, Job(kind=JobKind.CODE, body="print(6 * 7)"), {}) as made:
            if made.printed != "42":
                raise SetupError(f"The sandbox printed {made.printed!r} for 6 * 7.")
        return "the sandbox runs code, and charts and documents are offered"

    async def calls_tools(self) -> str:
        if self._agent is None:
            raise SetupError("It cannot be tried until the agent starts.")
        return await self._agent.try_a_tool_round()

    async def falls_back(self, config: ModelConfig) -> str:
        if self._agent is None:
            raise SetupError("It cannot be tried until the agent starts.")
        try:
            offered = await probe.model_is_offered(config)
            return f"{offered}; {await self._agent.try_a_tool_round(on_the_fallback=True)}"
        except Refused as refusal:
            raise Refused(re.sub(r"\bTHREADPAD_MODEL\b", "THREADPAD_FALLBACK_MODEL", str(refusal))) from None


async def _search(settings: Settings) -> str:
    if not settings.search.is_chosen:
        return (
            "off, so the agent cannot search the web; to choose a service, run `threadpad init`, "
            f"or set SEARXNG_URL, or TAVILY_API_KEY to a key or to {KEYLESS}"
        )
    tavily = "Tavily, keyless" if settings.tavily_api_key == KEYLESS else "Tavily"
    service = "SearXNG" if settings.searxng_url else tavily
    found = await search.search(settings.search, "Model Context Protocol")
    return f"{service}, {len(found)} results"


async def embedding(settings: Settings) -> str:
    if (config := settings.embedding) is None:
        return "off, so search goes by words; THREADPAD_EMBEDDING_MODEL adds meaning"
    client = Embeddings(config)
    try:
        (vector,) = await client.ask(["hello"])
    except Refused as refusal:
        raise SetupError(f"{refusal} Check THREADPAD_EMBEDDING_MODEL and THREADPAD_EMBEDDING_URL.") from None
    finally:
        await client.close()
    return f"{config.name}, {len(vector)} dimensions"


async def _platforms(settings: Settings) -> str:
    if not settings.has_platform:
        return "none is set up, so only `threadpad chat` works; `threadpad init` adds one"
    check_platforms(settings)
    return "the tokens are complete"


def _mcp_servers(settings: Settings) -> tuple[McpServer, ...]:
    try:
        return settings.agent().mcp_servers
    except SetupError:  # the agent's line reports it
        return ()


def _checks(settings: Settings, agent: _AgentChecks) -> Iterator[tuple[str, Check]]:
    yield "Database", partial(_database, settings)
    if host_name():
        yield "Hosting", partial(_hosting, settings)
    yield "Agent", agent.opens
    for server in _mcp_servers(settings):
        yield f"MCP server {server.name}", partial(agent.reaches, server)
    if settings.has_model:
        yield "Model", partial(probe.model_is_offered, settings.model)
        yield "Tool call", agent.calls_tools
        if settings.fallback:
            yield "Fallback model", partial(agent.falls_back, settings.fallback)
        yield "Compute", agent.computes
    yield "Search", partial(_search, settings)
    yield "Embeddings", partial(embedding, settings)
    yield "Chat platforms", partial(_platforms, settings)
    if settings.slack_bot_token:
        yield "Slack bot token", partial(slack.bot_token, settings.slack_api_url, settings.slack_bot_token)
        yield "Slack scopes", partial(slack.scopes, settings.slack_api_url, settings.slack_bot_token)
    if settings.slack_bot_token and settings.slack_app_token:
        tokens = (settings.slack_bot_token, settings.slack_app_token)
        yield "Slack app token", partial(slack.app_token, settings.slack_api_url, *tokens)
    if token := settings.discord_bot_token:
        point_at(settings.discord_api_url, settings.discord_gateway_url)
        yield "Discord token", partial(discord.bot_token, token)
        yield "Discord intent", partial(discord.intent, token)
        yield "Discord permissions", partial(discord.permissions, token)
        yield "Discord privacy", partial(discord.privacy, token, settings.threadpad_allowed_servers)


class Report:
    """Prints each check as it ends."""

    def __init__(self, settings: Settings) -> None:
        self._secrets = settings.secrets
        self.failed = False

    async def run(self, name: str, check: Check) -> bool:
        try:
            mark, text = "ok  ", await check()
        except (Caution, probe.Unchecked, probe.ToolsRefused) as caution:
            mark, text = "warn", str(caution)
        except (SetupError, Refused, StorageError, Rejected, Unavailable) as error:
            mark, text = "FAIL", str(error)
            self.failed = True
        print(redact(f"{mark}  {name}: {text}", self._secrets), flush=True)
        return mark != "FAIL"


async def try_live(settings: Settings, channel: str, report: Report) -> None:
    """`channel` is an id, a link or a name. With both platforms set up, a name is Slack's."""

    async def run(name: str, check: Check) -> bool:
        return await report.run(f"Live {name}", check)

    channel = channel.strip()
    is_discords = channel.isdecimal() or "/channels/" in channel
    if settings.discord_bot_token and (is_discords or not settings.slack_bot_token):
        point_at(settings.discord_api_url, settings.discord_gateway_url)
        await discord_live.try_live(settings.discord_bot_token, channel, run)
    elif settings.slack_bot_token and not is_discords:
        await slack_live.try_live(
            settings.slack_api_url, settings.slack_bot_token, settings.slack_app_token, channel, run
        )
    else:
        needed = "DISCORD_BOT_TOKEN" if is_discords else "SLACK_BOT_TOKEN or DISCORD_BOT_TOKEN"
        raise SetupError(f"--live needs {needed}. `threadpad init` asks for it.")


async def doctor(settings: Settings, channel: str | None) -> bool:
    report = Report(settings)
    async with AsyncExitStack() as stack:
        for name, check in _checks(settings, _AgentChecks(settings, stack)):
            await report.run(name, check)
    if channel is not None:
        await try_live(settings, channel, report)
    return not report.failed
