"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import io
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from agent.store.stores import Stores
    from bot.settings import Settings

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Key = Annotated[
    str,
    typer.Argument(metavar="KEY", help="The key of a thread or of a channel's files, as `threadpad threads` lists it."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _settings(level: str = "ERROR") -> "Settings":
    import logging

    from bot import logs, settings

    loaded = settings.load()
    logs.start_logging(loaded.secrets, logging.getLevelNamesMapping()[level])
    return loaded


def _with_stores(work: Callable[["Stores"], Awaitable[None]]) -> None:
    import asyncio

    from bot.store.opening import open_stores

    async def run() -> None:
        async with open_stores(_settings().database) as stores:
            await work(stores)

    asyncio.run(run())


def _print_version(is_asked: bool) -> None:
    if not is_asked:
        return
    import tomllib
    from importlib import metadata

    try:
        version = metadata.version("threadpad")
    except metadata.PackageNotFoundError:  # the Procfile runs a clone that is not installed
        version = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    print(f"threadpad {version}")
    raise typer.Exit


@app.callback(invoke_without_command=True)
def default(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and leave.")
    ] = False,
) -> None:
    """A chat bot that gives every thread its own agent and its own files.

    With no command, it serves if a chat token is set, and else opens the terminal chat.
    """
    if context.invoked_subcommand is None:
        if _settings().has_platform:
            serve()
        else:
            chat()


@app.command()
def serve() -> None:
    """Run on every platform that has tokens."""
    import asyncio
    import signal

    from agent.bounds.large_files import give_back_large_blocks

    settings = _settings("INFO")
    give_back_large_blocks()

    async def run() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        from bot.server import app

        await app.serve(settings, stop)

    asyncio.run(run())


def _has_run_before() -> bool:
    database = _settings().database
    return not isinstance(database, Path) or database.exists()


@app.command()
def chat(
    message: Annotated[str | None, typer.Argument(help="Say this, print the reply and leave.")] = None,
    thread: Annotated[str, typer.Option(metavar="NAME", help="The thread to carry on.")] = "default",
    attach: Annotated[
        list[Path] | None, typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Attach a file.")
    ] = None,
) -> None:
    """Talk to the agent in this terminal. From a pipe, each line is a message."""
    import asyncio

    from bot.cli import chat

    if message is not None and not message.strip() and not attach:
        raise typer.BadParameter("The message is empty.")
    if not thread.strip() or not thread.isprintable():
        raise typer.BadParameter("--thread needs a name of printable characters.")
    if message is None and sys.stdin.isatty() and not (_settings().has_model and _has_run_before()):
        from bot.cli.init import first_run

        first_run()
    raise typer.Exit(asyncio.run(chat.chat(_settings(), thread, attach or (), message)))


@app.command()
def init() -> None:
    """Set up a model, a chat platform and web search, step by step."""
    from bot.cli import init

    _settings()
    init.init()


@app.command()
def doctor(
    live: Annotated[
        str | None,
        typer.Option(
            metavar="CHANNEL", help="Also post, stream and upload in this Slack or Discord channel, and clear up."
        ),
    ] = None,
) -> None:
    """Check the set-up, and say how to mend what fails."""
    import asyncio

    from bot.cli import doctor

    raise typer.Exit(0 if asyncio.run(doctor.doctor(_settings(), live)) else 1)


@app.command()
def login(server: Annotated[str, typer.Argument(metavar="SERVER", help="Its name in the MCP file.")]) -> None:
    """Log in to an MCP server for the whole team. The bot may go on running."""
    from bot.cli import login

    _with_stores(lambda stores: login.login(_settings(), stores, server))


@app.command()
def manifest(
    url: Annotated[str | None, typer.Option(help="The bot's public address, for HTTP in place of Socket Mode.")] = None,
) -> None:
    """Print the Slack app's manifest."""
    import json

    from bot.adapters.slack import manifest

    print(json.dumps(manifest.manifest(url), indent=2))


@app.command()
def threads(as_json: Json = False) -> None:
    """List the threads, newest first, and then the channels that have files."""
    from bot.cli import data

    _with_stores(lambda stores: data.list_threads(stores, as_json))


@app.command()
def search(
    thread: Annotated[str, typer.Option(metavar="KEY", help="The thread to search.")],
    query: Annotated[str | None, typer.Argument(help="Without it, each line of stdin is a query.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="The most hits.")] = 10,
    as_json: Json = False,
) -> None:
    """Search a thread's messages and files, as the agent does."""
    from bot.cli import data
    from bot.server.meaning import by_meaning

    async def run(stores: "Stores") -> None:
        async with by_meaning(_settings(), stores, embeds=False):
            await data.search(stores, thread, sys.stdin if query is None else [query], limit, as_json)

    _with_stores(run)


@app.command()
def trace(
    key: Annotated[str, typer.Argument(metavar="KEY", help="The key of a thread, as `threadpad threads` lists it.")],
    as_json: Json = False,
) -> None:
    """Print every call of a model or a tool that a thread has made."""
    from bot.cli import trace

    _with_stores(lambda stores: trace.trace(stores, key, as_json))


@app.command()
def usage(
    by: Annotated[Literal["person", "channel", "model", "routine"], typer.Option(help="What each line is.")] = "person",
    since: Annotated[str | None, typer.Option(metavar="DATE", help="The first day, in UTC, as 2026-03-01.")] = None,
    as_json: Json = False,
) -> None:
    """Show turns, tokens and what they have cost."""
    from bot.cli import usage

    first = usage.first_day(since)
    _with_stores(lambda stores: usage.report(stores, by, first, as_json))


@app.command()
def export(key: Key, folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Write a thread's files and a readable transcript, or a channel's files, to a folder."""
    from bot.cli import data

    _with_stores(lambda stores: data.export(stores, key, folder))


@app.command()
def forget(key: Key) -> None:
    """Stop a thread's turn, and erase the thread for good. Or erase a channel's files."""
    from bot.cli import data

    _with_stores(lambda stores: data.forget(stores, key))


@app.command()
def backup(file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file.")]) -> None:
    """Copy the SQLite database. The server may go on running."""
    import asyncio

    from bot.cli import transfer

    asyncio.run(transfer.backup(_settings().database, file))


@app.command()
def restored() -> None:
    """Run this on a restored Postgres before serving it, so that nothing is answered twice."""
    from bot.cli import transfer

    _with_stores(transfer.restored)


@app.command()
def migrate(to: Annotated[str, typer.Option(metavar="URL", help="An empty Postgres database.")]) -> None:
    """Move everything from SQLite to Postgres, and verify it."""
    import asyncio

    from bot.cli import transfer

    asyncio.run(transfer.migrate(_settings().database, to))


def main() -> None:
    from agent.errors import Refused, StorageError
    from bot.chat.errors import SetupError

    if isinstance(sys.stdout, io.TextIOWrapper):  # no locale may stop a reply from being printed
        sys.stdout.reconfigure(encoding="utf-8" if sys.stdout.encoding == "ascii" else None, errors="backslashreplace")
    try:
        app(prog_name="threadpad")
    except (SetupError, Refused, StorageError) as error:
        hint = " Check DATABASE_URL." if isinstance(error, StorageError) else ""
        sys.exit(f"{error}{hint}")
