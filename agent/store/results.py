"""Which results in sight are out of date. It is worked out when asked, so no change has to remember to mark it.

A file is a result while its latest version names a recipe. An edit ends that, and restoring a made version renews it.
A job that builds on its own output, as one that adds to a log does, cannot be run twice. Its results are never out of
date: see `not_updated`.

The cost is linear, and the thread's past recipes are read only where its current ones cannot decide.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from agent.store.descent import descent_of
from agent.store.recipes import Recipe
from agent.store.series import in_a_series
from agent.store.sight import Sight
from agent.store.stores import Stores
from agent.store.versions import Version

OUT_OF_DATE = "out of date"
DEPTH = 25  # of each file's versions that are traced for a mark, so that a long log slows no turn. A rebuild traces all

Reasons = dict[str, list[Version]]  # by a file's path: the inputs that have changed, or are out of date themselves


def reached(start: Iterable[str], links: Mapping[str, Iterable[str]]) -> set[str]:
    """With `start` itself."""
    found = set(waiting := [*start])
    while waiting:
        fresh = {name for name in links.get(waiting.pop(), ()) if name not in found}
        found |= fresh
        waiting += fresh
    return found


@dataclass(frozen=True)
class Results:
    sight: Sight
    made: dict[str, Version] = field(default_factory=dict)  # by path
    recipes: dict[str, Recipe] = field(default_factory=dict)  # theirs, by cause
    unrepeatable: set[str] = field(default_factory=set)  # the causes of those that must not run again
    series: set[str] = field(default_factory=set)  # of those, the ones that are each the record of a day
    out_of_date: Reasons = field(default_factory=dict)
    whole: "Results | None" = None  # with those that are afar

    def recipe_of(self, path: str) -> Recipe:
        return self.recipes[self.made[path].recipe or ""]

    def fed_by(self, path: str) -> set[str]:
        """The results that are out of date through this file, at any remove."""
        readers = defaultdict[str, list[str]](list)
        for result, why in self.out_of_date.items():
            for source in why:
                readers[source.path].append(result)
        return reached(readers[path], readers)


def _changed(recipes: Iterable[Recipe], now: Mapping[str, Version]) -> Reasons:
    """By a recipe's cause."""
    return {
        recipe.cause: changed
        for recipe in recipes
        if (changed := [file for read in recipe.inputs if (file := now.get(read.path)) and file.hash != read.hash])
    }


def _out_of_date(
    made: Iterable[Version], recipes: Sequence[Recipe], now: Mapping[str, Version], changed: Iterable[str]
) -> Reasons:
    """`changed` has the causes of those whose own inputs have changed."""
    readers = defaultdict[str, list[str]](list)
    for recipe in recipes:
        for source in filter(None, (now.get(read.path) for read in recipe.inputs)):
            readers[source.recipe or ""].append(recipe.cause)
    stale = reached(changed, readers)
    why = {
        recipe.cause: [
            file
            for read in recipe.inputs
            if (file := now.get(read.path)) and (file.hash != read.hash or file.recipe in stale)
        ]
        for recipe in recipes
        if recipe.cause in stale
    }
    return {version.path: why[version.recipe] for version in made if version.recipe in why}


async def results_of(stores: Stores, thread: str, depth: int | None = DEPTH, *, only_if_used: bool = False) -> Results:
    """See `Sight.of` for `only_if_used`."""
    sight = await Sight.of(stores, thread, depth, only_if_used=only_if_used)
    whole = await _traced(sight, depth)
    made = {path: version for path, version in whole.made.items() if not sight.is_afar(path)}
    stale = {path: why for path, why in whole.out_of_date.items() if path in made}
    return replace(whole, made=made, out_of_date=stale, whole=whole)


async def _traced(sight: Sight, depth: int | None) -> Results:
    found = [await sight.results_in(space) for space in sight.traced]
    if not (made := {v.path: v for versions, _ in found for v in map(sight.named, versions)}):
        return Results(sight)
    recipes = {cause: recipe for _, its in found for cause, recipe in its.items()}
    series = await asyncio.to_thread(lambda: {cause for each in found for cause in in_a_series(*each)})
    unrepeatable = series | {cause for cause, recipe in recipes.items() if recipe.is_unrepeatable}
    read = {read.path for cause, recipe in recipes.items() if cause not in unrepeatable for read in recipe.inputs}
    now = await sight.followed(read)
    if not (changed := await asyncio.to_thread(_changed, [recipes[c] for c in recipes.keys() - unrepeatable], now)):
        return Results(sight, made, recipes, unrepeatable, series)
    if any(file.recipe or file.origin for files in changed.values() for file in files):  # perhaps by their own results
        past = await sight.past(depth)
        descent = await descent_of(sight.stores, now.values(), [recipes[cause] for cause in changed], past)
        unrepeatable |= {c for c, files in changed.items() if any(descent.came_of(file, recipes[c]) for file in files)}
    repeatable = [recipe for cause, recipe in recipes.items() if cause not in unrepeatable]
    stale = await asyncio.to_thread(_out_of_date, made.values(), repeatable, now, changed.keys() - unrepeatable)
    return Results(sight, made, recipes, unrepeatable, series, stale)
