"""The one list of chat commands. Help, parsing, completion and Discord's menu all read it."""

import re
from dataclasses import dataclass

from bot.chat.markdown import code
from bot.chat.records import Message


@dataclass(frozen=True)
class Command:
    name: str
    usage: str
    summary: str
    lane: str = "commands"  # one that may be slow gets its own, so that it holds up no other
    terminal_only: bool = False


REBUILDING, LOGINS = "rebuild", "logins"  # lanes

COMMANDS = {
    command.name: command
    for command in (
        Command("help", "", "List these commands"),
        Command("files", "[FOLDER] [PAGE]", "List this thread's files"),
        Command("show", "PATH [VERSION [PAGE]]", "Show a file, a page at a time"),
        Command("get", "PATH|all", "Send a file, or a zip of all of them"),
        Command("history", "PATH [VERSION]", "List a file's versions, and how it was made"),
        Command("diff", "PATH [A [B]]", "Compare two versions, by default the last two"),
        Command("restore", "PATH VERSION", "Bring an old version back, as a new one"),
        Command("rm", "PATH", "Delete a file; it can be restored"),
        Command("mv", "PATH NEW", "Rename a file; its history follows"),
        Command("undo", "", "Take back the last turn's changes to files, or the last mv or rebuild"),
        Command("rebuild", "[PATH]", "Make results that are out of date again", lane=REBUILDING),
        Command("search", "WORDS", "Search this thread's messages and files", lane="recall"),
        Command("find", "WORDS", "Find threads and files anywhere that you can see; only you are shown", lane="recall"),
        Command("memory", "[rm|restore ID]", "List this channel's notes, or remove or restore one"),
        Command("skills", "[publish|withdraw NAME]", "List the skills here; an admin publishes one to the team"),
        Command(
            "catchup", "[SINCE]", "Say what changed since you were last here, a date, or a span like 3d", lane="recall"
        ),
        Command("why", "[LINK]", "Show how the last answer, or the linked one, came about", lane="recall"),
        Command("status", "", "Show the plan, follow-ups, tokens used, their cost and how full the context is"),
        Command("approve", "[site]", "Let the waiting tool call run; `site` also allows that site in this thread"),
        Command("deny", "", "Refuse the waiting tool call"),
        Command("connect", "[SERVER]", "List the servers to log in to, or get your own link to one", lane=LOGINS),
        Command("disconnect", "SERVER", "Remove your login to a server", lane=LOGINS),
        Command("routines", "", "List this channel's routines and watches"),
        Command("cancel", "ID", "End a follow-up, routine or watch of this thread"),
        Command("stop", "", "End the running turn, and keep its files"),
        Command("follow", "on|off", "Answer every message here, or only mentions"),
        Command("forget", "[confirm]", "Erase all that I hold of this thread, for good", lane="forget"),
        Command("purge", "PATH [confirm]", "Remove every version of a file, for good", lane="forget"),
        Command("attach", "FILE", "Add a file from this computer", terminal_only=True),
    )
}

SKIPPED = "-"  # stands for an optional argument that is left out before one that is given

_COMMAND = re.compile(r"\s*([!/])([a-zA-Z]+)(?:\s+(.*))?", re.DOTALL)
_CODE = re.compile(r"(`{1,3})([^`]+)\1")


@dataclass(frozen=True)
class Invocation:
    command: Command
    argument: str


def in_terminal(message: Message) -> bool:
    return message.thread.startswith("terminal:")


def spelled(words: str, *, terminal: bool) -> str:
    """A command as a person would type it, in Markdown."""
    return code(("/" if terminal else "!") + words.strip())


def parse(message: Message) -> Invocation | None:
    in_backticks = _CODE.fullmatch(message.text.strip())  # as it is when copied from the help
    match = _COMMAND.fullmatch(in_backticks[2] if in_backticks else message.text)
    if not match or (match[1] == "/" and not (message.mentions_bot or message.direct)):
        return None
    command = COMMANDS.get(match[2].lower())
    if command is None or (command.terminal_only and not in_terminal(message)):
        return None
    return Invocation(command, (match[3] or "").strip())


def usages(*, with_logins: bool = False) -> tuple[str, ...]:
    """For the model, which pays for each word: the optional parts are left to `help`."""
    offered = (one for one in COMMANDS.values() if not one.terminal_only and (with_logins or one.lane != LOGINS))
    return tuple(f"{command.name} {command.usage.partition('[')[0]}".strip() for command in offered)


def help_text(prefix: str, *, terminal: bool) -> str:
    offered = [command for command in COMMANDS.values() if terminal or not command.terminal_only]
    lines = [f"- `{f'{prefix}{command.name} {command.usage}'.strip()}`: {command.summary}" for command in offered]
    return "\n".join(["Ask me anything. Each thread keeps its own files. Commands:", *lines])
