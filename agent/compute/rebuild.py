"""Makes results that are out of date again, each after its inputs. No model is called.

Each job runs once, on the files as they are now, and so gives what it would give afresh. No history is replayed.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from agent.bounds.processes import ChildFailed
from agent.compute.inputs_again import Again, given_again
from agent.compute.making import Made, making, save
from agent.errors import Refused
from agent.store.files.adding import Conflict
from agent.store.not_updated import NotUpdated, not_updated
from agent.store.recipes import JobKind, Recipe
from agent.store.results import Results, reached
from agent.store.stores import Stores
from agent.store.versions import REBUILD, Author, Version
from agent.text.lines import shortened

_NO_LONGER = "Its code no longer writes it from the new input."
_IN_A_CIRCLE = "It needs files that are made from each other."
_BUILDS_ON_ITSELF = "Its code adds to a file or changes one in place, which must not happen twice."


def _in_order(results: Results, wanted: set[str]) -> Iterator[list[Version]]:
    """All the results of one job at a time: of the jobs that these need, and then of their own."""
    stale, files_of = results.out_of_date, defaultdict[str, list[Version]](list)
    for path, version in results.made.items():
        files_of[results.recipe_of(path).family].append(version)
    needs = defaultdict[str, set[str]](set)
    for path, why in stale.items():
        needs[results.recipe_of(path).family] |= {results.recipe_of(v.path).family for v in why if v.path in stale}
    families = reached({results.recipe_of(path).family for path in wanted}, needs)
    order = TopologicalSorter({family: needs[family] for family in families})
    with contextlib.suppress(CycleError):  # restored versions can make one. What is not behind it still comes
        order.prepare()
    while ready := order.get_ready():
        yield from sorted((files_of[family] for family in ready), key=lambda files: files[0].id)
        order.done(*ready)


def _would_be_mixed_in(old: NotUpdated | None, result: Version, results: Results) -> NotUpdated | None:
    """A result that was made after the change is taken to allow for it."""
    if old is None or old.is_of_a_series:
        return None
    return old if old.because.path in results.out_of_date or old.because.id > result.id else None


def _with_its_news(made: Made, again: Again) -> Made:
    """No model sees what a rebuilt job has to say, so people are told: of its inputs, and of a chart or an export."""
    changes = {"now also draws on": sorted(again.gained & made.read.keys()), "no longer draws on": again.lost}
    name = next(iter(made.files), "")
    news = [
        f"The code that makes {name} {how} {shortened(', '.join(paths), 300)}."
        for how, paths in changes.items()
        if paths
    ]
    news += [f"{name}: {line}" for line in made.printed.splitlines() if made.job.kind != JobKind.CODE]
    return replace(made, remarks=made.remarks.model_copy(update={"warnings": (*made.remarks.warnings, *news)}))


@dataclass
class Rebuild:
    """What it has saved is in the store. Here is only what it could not do."""

    stores: Stores
    thread: str
    author: Author
    problems: dict[str, str] = field(default_factory=dict)  # why, by a result's path
    _stale: set[str] = field(default_factory=set)  # the paths that are still out of date

    async def run(self, results: Results, wanted: set[str]) -> None:
        """`wanted` are paths of results that are out of date."""
        if not wanted:
            return
        self._stale = set(results.out_of_date)
        behind = await not_updated(self.stores, self.thread, results, depth=None)
        for ours in _in_order(results, wanted):
            newest = max(ours, key=lambda version: version.id)
            old = _would_be_mixed_in(behind.get(newest.path), newest, results)
            try:
                done = await self._again(results.recipe_of(newest.path), ours, old)
                why = _NO_LONGER
            except Conflict as conflict:
                done, why = [], f"Somebody changed a file meanwhile: {conflict}"
            except Refused as refusal:
                done, why = [], str(refusal)
            except (TimeoutError, ChildFailed):
                done, why = [], "It is too large to make."
            self._stale.difference_update(version.path for version in done)
            self.problems |= {version.path: why for version in ours if version.path in self._stale}
        self.problems |= dict.fromkeys((wanted & self._stale) - self.problems.keys(), _IN_A_CIRCLE)

    async def _again(self, recipe: Recipe, ours: list[Version], behind: NotUpdated | None) -> list[Version]:
        """Returns those that are now up to date."""
        now = await self.stores.files.all_followed(self.thread, {read.path for read in recipe.inputs})
        if blocked := next((file.path for file in now.values() if file.path in self._stale), None):
            raise Refused(f"It needs {blocked}, which is still out of date.")
        if all(now[read.path].hash == read.hash for read in recipe.inputs if read.path in now):
            return [version for version in ours if version.recipe == recipe.cause]
        if (details := await self.stores.recipes.details(self.thread, recipe.cause)) is None:
            raise Refused("Its recipe has been removed for good.")
        job = details.job
        if behind and job.kind != JobKind.DOCUMENT:  # it would mix old figures with new. A document is reread
            raise Refused(f"It needs {behind.file.path}, which cannot be made again from {behind.because.path}.")
        again = await given_again(self.stores, self.thread, recipe, job, now)
        async with making(self.stores, job, again.given) as made:
            if made.builds_on_itself:
                await self.stores.recipes.note_as_unrepeatable(self.thread, recipe.cause)
                raise Refused(_BUILDS_ON_ITSELF)
            if doubtful := sorted(again.doubtful & made.read.keys()):
                raise Refused(f"It would now also read {doubtful[0]}, which may count twice. Ask me to make it anew.")
            if blocked := next((file.path for file in made.read.values() if file.path in self._stale), None):
                raise Refused(f"It now needs {blocked}, which is still out of date. Rebuild once more.")
            if job.kind == JobKind.DOCUMENT:
                await self.stores.files.set_unread([made.read[job.body]], is_unread=True)
            targets = await self._targets(made, ours)
            cause = f"{REBUILD}{self.author.message_id}:{min(version.id for version in ours)}"
            await save(
                self.stores, self.thread, _with_its_news(made, again), targets, self.author, cause, recipe.family
            )
        if any(version.recipe == recipe.cause and version.made_as not in made.files for version in ours):
            await self.stores.recipes.note_as_unrepeatable(self.thread, recipe.cause)  # the record of an earlier input
        return [version for version in ours if version.made_as in made.files]

    async def _targets(self, made: Made, ours: list[Version]) -> dict[str, tuple[str, int]]:
        """A file that someone has edited, deleted, purged or made in another way is no longer this job's to write."""
        files, by_name = self.stores.files, {version.made_as: version for version in ours}
        targets = {}
        for name in made.files:
            if old := by_name.get(name):
                latest = await files.latest(self.thread, old.path)
                if latest is None or latest.id != old.id:
                    raise Conflict(f"{old.path} is no longer at version {old.number}.")
                targets[name] = (old.path, old.number)
            elif not (
                await files.latest(self.thread, name) or await self.stores.transcript.was_purged(self.thread, name)
            ):
                targets[name] = (name, 0)
        return targets
