"""The instructions and the tools, fitted to one model's budget."""

from collections.abc import Container

from agent import prompts
from agent.config import AgentConfig
from agent.context.budget import Budget
from agent.context.lineup import Seat
from agent.text.tokens import tokens
from agent.tools.layout import Layout

_ROOMY_TOKENS = 6000
_FRAMING_TOKENS = 50  # what a server adds around the system prompt and the tools


def _on_calculating(tools: Container[str]) -> str:
    return prompts.CALCULATE if "run_python" in tools else ""


def _system(config: AgentConfig, budget: Budget, tools: Container[str]) -> str:
    """On a small budget, the room is better spent on the thread."""
    commands = prompts.COMMANDS.format(commands=", ".join(config.commands)) if config.commands else ""
    cannot = "".join(words for tool, words in prompts.CANNOT.items() if tool not in tools)
    which = ", ".join(f"{tool} {what}" for tool, what in prompts.FOR_WHAT.items() if tool in tools)
    about = prompts.LIMITS.format(cannot=cannot) + prompts.WHICH.format(which=which) + prompts.SKILLS + commands
    about = about if budget.limit >= _ROOMY_TOKENS else ""
    return prompts.with_instructions(prompts.SYSTEM + _on_calculating(tools) + about, config.instructions)


def fit(config: AgentConfig, seat: Seat, layout: Layout) -> None:
    seat.system = _system(config, seat.budget, layout.names)
    task = prompts.SUBAGENT + _on_calculating(layout.names)
    seat.for_subagents = prompts.with_instructions(task, config.instructions)
    instructions = tokens(seat.system + prompts.LAST_STEP) + prompts.PLACE_TOKENS + _FRAMING_TOKENS
    seat.budget.fixed = instructions + layout.fit(seat.budget.limit, instructions)
