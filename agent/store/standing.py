"""What listings say of a file whose figures or sentences may be old."""

from collections.abc import Sequence
from typing import NamedTuple

from agent.store.not_updated import NOT_UPDATED, not_updated
from agent.store.results import OUT_OF_DATE, results_of
from agent.store.stores import Stores
from agent.store.versions import Version

UNREAD = "not reread"


class Standing(NamedTuple):
    mark: str
    because: Sequence[Version] = ()  # the inputs that have changed, or are out of date

    @property
    def can_be_rebuilt(self) -> bool:
        return self.mark == OUT_OF_DATE


async def standing_of(stores: Stores, files: Sequence[Version]) -> dict[str, Standing]:
    """By path, of those that have a mark. It costs nothing where none of them can have been a result."""
    found = {file.path: Standing(UNREAD) for file in files if file.unread}
    if paths := {file.path for file in files if file.latest and (file.recipe or file.origin or file.number > 1)}:
        results = await results_of(stores, files[0].space)
        behind = await not_updated(stores, files[0].space, results)
        found |= {path: Standing(NOT_UPDATED, [behind[path].because]) for path in paths & behind.keys()}
        found |= {path: Standing(OUT_OF_DATE, results.out_of_date[path]) for path in paths & results.out_of_date.keys()}
    return found
