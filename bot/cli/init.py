"""`threadpad init`, and the questions of a first run. Each answer is saved as soon as it is good."""

import asyncio
import secrets
import sys
from collections.abc import Awaitable, Callable
from functools import partial

import typer

from agent.config import KEYLESS
from bot import settings
from bot.adapters.discord import checks as discord
from bot.adapters.discord.api import point_at
from bot.adapters.slack import checks as slack
from bot.adapters.slack.manifest import creation_link
from bot.chat.errors import SetupError
from bot.cli.doctor import Report, embedding, try_live
from bot.settings import Settings, env_file
from bot.settings.typed import unquoted


def _ask(question: str, *, secret: bool = False, default: str = "") -> str:
    hidden = secret and sys.stdin.isatty()
    try:
        answer = typer.prompt(question, default=default, show_default=bool(default), hide_input=hidden)
    except typer.Abort:
        if sys.stdin.isatty():
            raise
        return default  # the piped answers have run out
    return unquoted(str(answer)).strip()


def _with(values: dict[str, str]) -> Settings | None:
    try:
        return settings.trying(values)
    except SetupError as error:
        print(error)
        return None


def _ask_for_model() -> None:
    from agent.model import probe
    from agent.model.failures import key_setting

    print("Threadpad needs a model: an OpenAI or Anthropic API key, or the address of a server such as Ollama")
    print("(http://localhost:11434/v1). What you type stays hidden. Enter skips this.")
    while answer := _ask("Key or address", secret=True):
        is_address = answer.startswith(("http://", "https://"))
        values = {"OPENAI_BASE_URL" if is_address else "OPENAI_API_KEY": answer}
        if answer.startswith("sk-ant-"):
            values = {"THREADPAD_MODEL_API": "anthropic", "ANTHROPIC_API_KEY": answer}
        elif settings.load().threadpad_model_api == "anthropic":  # so this is for a gateway
            values = {"ANTHROPIC_BASE_URL" if is_address else "ANTHROPIC_API_KEY": answer}
        if (candidate := _with(values)) is None:
            continue
        if is_address:
            names = asyncio.run(probe.model_names(candidate.model))
            if names:
                print(f"That server offers: {', '.join(names[:10])}")
            else:
                print(f"That server lists no models. If it needs a key, add {key_setting(candidate.model)} to .env.")
            values["THREADPAD_MODEL"] = _ask("Model", default=names[0] if names else candidate.model.name)
            if _with(values) is None:
                continue
        env_file.save(values)
        print(f"Saved in {env_file.ENV_FILE}. `threadpad doctor` tries it out.")
        return


def _advise_on_the_window() -> None:
    from agent.model import probe

    if advice := asyncio.run(probe.window_advice(settings.load().model)):
        print(advice)


def _ask_for_web_search() -> None:
    print("\nThe agent can search the web. Its queries, which may quote your threads, then go to the service that you")
    print(f"choose: a SearXNG's address, a Tavily key, or `{KEYLESS}` for Tavily without one. Typing stays hidden.")
    while (answer := _ask("Search service (Enter for none)", secret=True)).lower() not in ("", "none", "no", "n"):
        if answer.startswith(("http://", "https://")):
            values = {"SEARXNG_URL": answer}
        elif answer.lower() in ("tavily", KEYLESS):
            values = {"TAVILY_API_KEY": KEYLESS}
        elif answer.startswith("tvly-"):
            values = {"TAVILY_API_KEY": answer}
        else:
            print(f"Give an address that starts with http:// or https://, a key that starts with tvly-, or {KEYLESS}.")
            continue
        if _with(values):
            env_file.save(values)
            print(f"Saved in {env_file.ENV_FILE}. `threadpad doctor` tries it out.")
            return
    print("Web search stays off. `threadpad init` asks again.")


def first_run() -> None:
    if not settings.load().has_model:
        _ask_for_model()
    _advise_on_the_window()
    if (given := settings.load()).has_model and not given.search.is_chosen:
        _ask_for_web_search()


def _ask_for_token(name: str, question: str, check: Callable[[Settings, str], Awaitable[str]]) -> bool:
    while token := _ask(question, secret=True):
        if (candidate := _with({name: token})) is None:
            continue
        if asyncio.run(Report(candidate).run(name, lambda: check(candidate, token))):
            env_file.save({name: token})
            return True
    return False


def _ask_for_slack() -> None:
    print(f"\nSlack (Enter skips it). Create the app from this link, and install it:\n\n{creation_link()}\n")
    if _ask_for_token(
        "SLACK_BOT_TOKEN",
        "Bot User OAuth Token (xoxb-…, under OAuth & Permissions)",
        lambda given, token: slack.bot_token(given.slack_api_url, token),
    ):
        _ask_for_token(
            "SLACK_APP_TOKEN",
            "App-level token with connections:write (xapp-…, under Basic Information)",
            lambda given, token: slack.app_token(given.slack_api_url, given.slack_bot_token or "", token),
        )


def _ask_for_discord() -> None:
    async def check(given: Settings, token: str) -> str:
        point_at(given.discord_api_url, given.discord_gateway_url)
        name, link = await discord.bot_token(token), await discord.invite_link(token)
        return f"{name}. Add it to your server with this link:\n\n{link}"

    print("\nDiscord (Enter skips it). Create an application at https://discord.com/developers/applications,")
    print("and under Bot, switch on Message Content Intent and reset the token.")
    _ask_for_token("DISCORD_BOT_TOKEN", "Bot token", check)


def _offer_a_live_check(given: Settings) -> None:
    print("\nNow try it for real (Enter skips this; `threadpad doctor --live CHANNEL` does it later).")
    print("Invite the bot to a channel. It will post a thread there, and delete it again.")
    if channel := _ask("The channel's name, id or link"):
        asyncio.run(try_live(given, channel, Report(given)))


def _offer_search_by_meaning(given: Settings) -> None:
    server = "the model's server"
    if given.model.api == "anthropic":
        server = given.threadpad_embedding_url or given.openai_base_url or "OpenAI"
    print(f"\nSearch can also go by meaning. All messages and files, old ones too, are then sent to {server}")
    print("to be embedded. OpenAI has text-embedding-3-small, and Ollama all-minilm. Enter skips this.")
    while name := _ask("Embedding model"):
        candidate = _with(values := {"THREADPAD_EMBEDDING_MODEL": name})
        if candidate and asyncio.run(Report(candidate).run("Embeddings", partial(embedding, candidate))):
            return env_file.save(values)


def _make_a_secret_key() -> None:
    """Never in place of one, which would cost everybody their logins."""
    if settings.load().threadpad_secret_key is None:
        env_file.save({"THREADPAD_SECRET_KEY": secrets.token_hex(32)})
        print(f"\nMade THREADPAD_SECRET_KEY in {env_file.ENV_FILE}. It encrypts logins to MCP servers.")


def init() -> None:
    if settings.load().has_model:
        print("A model is set up already; edit .env to change it.")
    else:
        _ask_for_model()
    _advise_on_the_window()
    _ask_for_slack()
    _ask_for_discord()
    if (given := settings.load()).has_platform:
        _offer_a_live_check(given)
    if given.has_model and given.has_an_embedding_server and not given.embedding:
        _offer_search_by_meaning(given)
    if not given.search.is_chosen:
        _ask_for_web_search()
    _make_a_secret_key()
    if given.has_platform:
        print("\nRun `threadpad`, invite the bot to a channel, and mention it.")
    else:
        print("\nRun `threadpad` to chat in this terminal.")
