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
from agent.store.sight import Sight
from agent.store.spaces import is_shared
from agent.store.stores import Stores
from agent.store.versions import REBUILD, Author, Base, Version
from agent.text import paths
from agent.text.lines import shortened

_NO_LONGER = "Its code no longer writes it from the new input."
_ANEW = "Ask me to make it anew."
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
        behind = await not_updated(results, depth=None)
        for ours in _in_order(results, wanted):
            newest = max(ours, key=lambda version: (version.path in results.out_of_date, version.id))
            old = _would_be_mixed_in(behind.get(newest.path), newest, results)
            try:
                done = await self._again(results.sight, results.recipe_of(newest.path), ours, old)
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

    async def _require_it_can_run_here(self, sight: Sight, recipe: Recipe, ours: list[Version]) -> None:
        if recipe.kept_in not in (None, self.thread):
            if not any(is_shared(version.space) for version in ours):
                raise Refused("It is made from another thread's own files. Move it back, and rebuild it there.")
            where = await self.stores.transcript.first_link(recipe.kept_in or "") or recipe.kept_in
            raise Refused(f"It is made from another thread's own files, so it can only be rebuilt there: {where}")
        if hidden := next((read for read in recipe.inputs if read.is_shared and sight.is_afar(read.path)), None):
            path = sight.path_of(hidden.path)
            raise Refused(f"It needs {path}, which this thread's own file of that name hides. Move that first.")
        if not sight.channel and any(read.is_shared and read.path.startswith(paths.CHANNEL) for read in recipe.inputs):
            raise Refused("It needs files of the channel, which cannot be used here just now.")

    async def _again(
        self, sight: Sight, recipe: Recipe, ours: list[Version], behind: NotUpdated | None
    ) -> list[Version]:
        """Returns those that are now up to date."""
        await self._require_it_can_run_here(sight, recipe, ours)
        now = await sight.followed({read.path for read in recipe.inputs})
        if blocked := next((file.path for file in now.values() if file.path in self._stale), None):
            raise Refused(f"It needs {blocked}, which is still out of date.")
        if all(now[read.path].hash == read.hash for read in recipe.inputs if read.path in now):
            return [version for version in ours if version.recipe == recipe.cause]
        its = next(version for version in ours if version.recipe == recipe.cause)
        if (details := await self.stores.recipes.details_for(self.thread, its)) is None:
            raise Refused("Its recipe has been removed for good.")
        job = details.job
        if behind and job.kind != JobKind.DOCUMENT:  # it would mix old figures with new. A document is reread
            raise Refused(f"It needs {behind.file.path}, which cannot be made again from {behind.because.path}.")
        only_shared = job.is_shared and any(is_shared(version.space) for version in ours)
        again = await given_again(sight, recipe, job, now, only_shared=only_shared)
        if only_shared and (own := [file.path for file in again.given.values() if not is_shared(file.space)]):
            raise Refused(f"It would now put this thread's own {own[0]} into a shared file. {_ANEW}")
        async with making(self.stores, job, again.given) as made:
            if made.builds_on_itself:
                await self.stores.recipes.note_as_unrepeatable(sight.spaces, recipe.cause)
                raise Refused(_BUILDS_ON_ITSELF)
            if doubtful := sorted(again.doubtful & made.read.keys()):
                raise Refused(f"It would now also read {doubtful[0]}, which may count twice. {_ANEW}")
            if blocked := next((file.path for file in made.read.values() if file.path in self._stale), None):
                raise Refused(f"It now needs {blocked}, which is still out of date. Rebuild once more.")
            if job.kind == JobKind.DOCUMENT and made.read[job.body].space in sight.spaces:
                await self.stores.files.set_unread([made.read[job.body]], is_unread=True)
            targets = await self._targets(made, ours, job.wrote)
            cause = f"{REBUILD}{self.author.message_id}:{min(version.id for version in ours)}"
            await save(
                self.stores, self.thread, _with_its_news(made, again), targets, self.author, cause, recipe.family
            )
        if any(version.recipe == recipe.cause and version.made_as not in made.files for version in ours):
            await self.stores.recipes.note_as_unrepeatable(sight.spaces, recipe.cause)  # the record of an earlier input
        return [version for version in ours if version.made_as in made.files]

    async def _targets(self, made: Made, ours: list[Version], wrote: tuple[str, ...]) -> dict[str, tuple[str, Base]]:
        """A file that someone has edited, deleted, purged or made in another way is no longer this job's to write.

        Nor is one that it `wrote` in another thread.
        """
        files, by_name = self.stores.files, {version.made_as: version for version in ours}
        targets = dict[str, tuple[str, Base]]()
        for name in made.files:
            if old := by_name.get(name):
                latest = await files.latest(self.thread, old.path)
                if latest is None or latest.id != old.id:
                    raise Conflict(f"{old.path} is no longer at version {old.number}.")
                targets[name] = (old.path, old)
            elif name not in wrote and not (
                await files.latest(self.thread, name) or await self.stores.transcript.was_purged(self.thread, name)
            ):
                if name.startswith(paths.CHANNEL) and not any(is_shared(version.space) for version in ours):
                    raise Refused(f"It would now make {name}, which all of the channel's threads would see. {_ANEW}")
                targets[name] = (name, 0)
        return targets
