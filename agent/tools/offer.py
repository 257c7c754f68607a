"""What one turn is shown of its tools: some whole, the rest by name, and what their servers say of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from agent import prompts
from agent.context.budget import schema_tokens
from agent.text.lines import head
from agent.text.tokens import tokens
from agent.tools.index import Index
from agent.tools.spec import Spec

_MESSAGE_TOKENS = 8
_LEAST_OF_INSTRUCTIONS = 20  # tokens; fewer would tell nothing
_LEAST_SHARE = 100  # for one server's instructions, with their frame


@dataclass(frozen=True, eq=False)
class Own:
    """What one server offers to one person, and to nobody else."""

    server: str
    specs: dict[str, Spec]
    instructions: str


@dataclass(frozen=True)
class Offer:
    direct: Sequence[Spec]  # sent with their schemas
    hidden: Sequence[Spec] = ()  # reached by find_tools and call_tool
    names: str = ""  # of the hidden ones, for the end of the system prompt
    instructions: str = ""  # the servers' own, for a message before the thread's
    untold: Mapping[str, str] = field(default_factory=dict)  # by server, those that are not whole in it
    own: Sequence[Own] = ()  # that it was made from

    @cached_property
    def index(self) -> Index:
        """With the direct ones, or a model that looked for one would conclude that there is none."""
        return Index([spec for spec in (*self.direct, *self.hidden) if not spec.reaches_others])

    @property
    def tokens(self) -> float:
        return size(self.direct) + tokens(self.names) + message_size(self.instructions)


def size(specs: Iterable[Spec]) -> float:
    return sum(schema_tokens(spec.schema) for spec in specs)


def message_size(text: str) -> float:
    return tokens(text) + _MESSAGE_TOKENS if text else 0


def within(specs: Iterable[Spec], room: float) -> list[Spec]:
    """In their order, each that still fits."""
    kept = []
    for spec in specs:
        if (needed := size([spec])) <= room:
            kept.append(spec)
            room -= needed
    return kept


def _shares(needs: Mapping[str, float], room: float) -> dict[str, float]:
    """Equal ones, but what one does not need goes to the others."""
    shares: dict[str, float] = {}
    for key in sorted(needs, key=needs.__getitem__):
        shares[key] = min(needs[key], room / (len(needs) - len(shares)))
        room -= shares[key]
    return shares


def _line(server: str, names: Sequence[str], room: float) -> str:
    if tokens(whole := f"\n{server}: {' '.join(names)}") <= room:
        return whole
    room -= tokens(f"\n{server}: (+{len(names)} more)")
    shown = [name for name in names if (room := room - tokens(f"{name} ")) >= 0]
    return f"\n{server}: {' '.join([*shown, f'(+{len(names) - len(shown)} more)'])}"


def names_within(specs: Iterable[Spec], room: float) -> str:
    """A line for each server. Where names must go, the largest servers lose theirs first.

    They are material, since tools that are named as words could make a sentence of the system prompt.
    """
    room -= tokens(prompts.material(""))
    names: dict[str, list[str]] = {}
    for spec in specs:
        names.setdefault(spec.server, []).append(spec.name)
    needs = {server: tokens(_line(server, its, float("inf"))) for server, its in names.items()}
    shares = _shares(needs, room - 1)
    lines = [_line(server, its, shares[server]) for server, its in names.items()]
    shown = "".join(line for line in lines if (room := room - tokens(line)) >= 0)
    return f"\n{prompts.material(shown.lstrip())}" if shown else ""


def framed(server: str, text: str) -> str:
    return prompts.SERVER_SAYS.format(server=server, text=prompts.material(text))


def instructions_within(said: Mapping[str, str], room: float) -> str:
    """Of as many servers as can each have a useful share."""
    said = dict(islice(said.items(), max(1, int(room // _LEAST_SHARE))))
    shares = _shares(
        {server: tokens(framed(server, text)) + 1 for server, text in said.items()}, room - _MESSAGE_TOKENS
    )
    parts = []
    for server, text in said.items():
        share, part = shares[server], framed(server, text)
        left = share - tokens(framed(server, " […]")) - 1
        while tokens(part) + 1 > share and left >= _LEAST_OF_INSTRUCTIONS:  # marking it as material may lengthen it
            part, left = framed(server, f"{head(text, left)} […]"), left * 0.9
        if tokens(part) + 1 <= share:
            parts.append(part)
    return "\n".join(parts)
