"""The `threadpad` command."""

from bot.cli.main import main

__all__ = ["main"]
