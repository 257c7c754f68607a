"""What listings say of a file whose figures or sentences may be old."""

from collections.abc import Sequence
from typing import NamedTuple

from agent.store.not_updated import NOT_UPDATED, not_updated
from agent.store.results import OUT_OF_DATE, results_of
from agent.store.sight import has_used
from agent.store.spaces import Spaces, is_shared
from agent.store.stores import Stores
from agent.store.versions import Version

UNREAD = "not reread"


class Standing(NamedTuple):
    mark: str
    because: Sequence[Version] = ()  # the inputs that have changed, or are out of date

    @property
    def can_be_rebuilt(self) -> bool:
        return self.mark == OUT_OF_DATE


async def _seen_by(stores: Stores, files: Sequence[Version]) -> tuple[Stores, str]:
    """The thread whose files they are, or that sees them. Else the shared space by itself."""
    ours, space = stores.files.spaces, min((file.space for file in files), key=is_shared)
    if space in (ours.thread, *ours.shared_with(ours.thread)):
        return stores, ours.thread
    if ours.channel and not is_shared(space) and await has_used(stores, space, ours.channel):
        return stores.seen_from(Spaces(space, ours.channel)), space
    return stores, space


async def _perhaps_behind(stores: Stores, files: Sequence[Version]) -> list[Version]:
    """A channel may have many results, which its plain log is spared."""
    found = [file for file in files if file.latest and (file.recipe or file.origin or file.number > 1)]
    derived = await stores.files.ever_derived([(file.space, file.path) for file in found if is_shared(file.space)])
    return [file for file in found if not is_shared(file.space) or (file.space, file.path) in derived]


async def standing_of(stores: Stores, files: Sequence[Version]) -> dict[str, Standing]:
    """By path, of those that have a mark. It costs nothing where none of them can have been a result."""
    found = {file.path: Standing(UNREAD) for file in files if file.unread}
    if asked := await _perhaps_behind(stores, files):
        are_own = not any(is_shared(file.space) for file in asked)
        results = await results_of(*await _seen_by(stores, asked), only_if_used=are_own)
        behind = await not_updated(results)
        paths = {results.sight.name(file.space, file.path) for file in asked}
        found |= {path: Standing(NOT_UPDATED, [behind[path].because]) for path in paths & behind.keys()}
        found |= {path: Standing(OUT_OF_DATE, results.out_of_date[path]) for path in paths & results.out_of_date.keys()}
    return found
