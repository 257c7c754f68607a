"""Imported only by the process that `forked` forks from: what a command would load, at its start or at first use."""

import gc
from contextlib import suppress
from importlib import import_module

_MODULES = (
    *("agent.api", "agent.db.moving", "agent.db.old_windows", "agent.db.sqlite_saver", "agent.tools.mcp_session"),
    *("bot.cli.main", "bot.cli.doctor", "bot.cli.chat", "bot.cli.data", "bot.cli.transfer", "bot.dispatch.postgres"),
    *("bot.adapters.slack.connection", "bot.adapters.discord.connection", "tests.fakes.forked"),
    *("openai.resources.chat", "openai.resources.models", "openai.resources.responses", "openai.lib.streaming.chat"),
    *("httpcore2", "truststore", "anyio._backends._asyncio", "langchain_core.tracers.context"),
)

gc.disable()
for name in _MODULES:
    with suppress(ImportError):  # the list only saves time, and `make demo` runs without the extras
        import_module(name)
gc.freeze()
gc.enable()
