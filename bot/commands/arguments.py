"""The file, and the numbers, that a command's words name."""

import re
from dataclasses import replace

from agent.errors import Refused
from agent.store.versions import Version
from agent.text import paths
from bot.chat.commands import SKIPPED
from bot.commands.call import CommandCall

_QUOTED = re.compile(r"""["'`“‘](.+)["'`”’]""")
_NUMBER_AT_END = re.compile(r"(.*\S)\s+v?([0-9]{1,9})", re.DOTALL | re.IGNORECASE)
_ONLY_SECOND = re.compile(rf"(.*\S)\s+{SKIPPED}(\s+v?[0-9]+)", re.DOTALL)


def unquoted(name: str) -> str:
    return quoted[1] if (quoted := _QUOTED.fullmatch(name)) else name


async def target(call: CommandCall, most_numbers: int = 0) -> tuple[Version, list[int]]:
    """The named file's latest version, and the numbers after its name. A name may hold spaces and digits."""
    if not call.argument:
        raise call.misused()
    name, numbers = call.argument, list[int]()
    while True:
        for spelling in dict.fromkeys([name, unquoted(name)]):
            if version := await call.stores.files.latest(call.thread, path := paths.normalize(spelling)):
                return version, numbers
        if len(numbers) == most_numbers or not (match := _NUMBER_AT_END.fullmatch(name)):
            return await call.stores.files.require(call.thread, path, deleted_too=True), numbers
        name, numbers = match[1], [int(match[2]), *numbers]


def present(call: CommandCall, latest: Version) -> Version:
    if not latest.exists:
        if latest.is_of_a_move:
            raise Refused(f"{latest.path} was {latest.action}.")
        way_back = call.spelled(f"restore {latest.path} {latest.number - 1}")
        raise Refused(f"{latest.path} was deleted. {way_back} brings it back.")
    return latest


async def with_two_numbers(call: CommandCall) -> tuple[Version, int | None, int | None]:
    """Either may be left out, the first by SKIPPED."""
    if only_second := _ONLY_SECOND.fullmatch(call.argument):
        latest, numbers = await target(replace(call, argument=only_second[1] + only_second[2]), 1)
        return latest, None, next(iter(numbers), None)
    latest, numbers = await target(call, 2)
    return latest, next(iter(numbers), None), next(iter(numbers[1:]), None)
