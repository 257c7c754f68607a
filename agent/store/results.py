"""Which of a thread's results are out of date. It is worked out when asked, so no change has to remember to mark it.

A file is a result while its latest version names a recipe. An edit ends that, and restoring a made version renews it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from agent.store.recipes import Input, Recipe
from agent.store.stores import Stores
from agent.store.versions import Version

OUT_OF_DATE = "out of date"


@dataclass(frozen=True)
class Results:
    recipes: dict[str, Recipe]
    made: list[Version]  # the results
    edited: list[tuple[Recipe, Version]]  # files that were results, as they are now
    now: dict[str, Version]  # each input that still exists, by the path that it was read at

    def _ancestors(self, cause: str | None) -> set[str]:
        """The families of this recipe, of those that made what it read, and so on."""
        seen, waiting = set[str](), [cause]
        while waiting:
            if (recipe := self.recipes.get(waiting.pop() or "")) and recipe.cause not in seen:
                seen.add(recipe.cause)
                waiting += [read.recipe for read in recipe.inputs]
        return {self.recipes[found].family for found in seen}

    def is_pinned(self, recipe: Recipe, read: Input) -> bool:
        """The input now holds what came of this very recipe, as after cleaning a file in place. It must not again."""
        now = self.now.get(read.path)
        return now is not None and recipe.family in self._ancestors(now.recipe)

    def inputs_now(self, recipe: Recipe) -> list[tuple[Input, Version]]:
        live = (read for read in recipe.inputs if read.path in self.now and not self.is_pinned(recipe, read))
        return [(read, self.now[read.path]) for read in live]

    def earlier_steps(self, recipe: Recipe) -> list[tuple[Input, Recipe]]:
        """Where it changed another recipe's result in place."""
        pinned = (read for read in recipe.inputs if self.is_pinned(recipe, read))
        return [(read, self.recipes[read.recipe]) for read in pinned if read.recipe in self.recipes]

    def _why(self, recipe: Recipe, found: dict[str, list[Version]]) -> list[Version]:
        why = [now for read, now in self.inputs_now(recipe) if now.hash != read.hash or now.recipe in found]
        for read, earlier in self.earlier_steps(recipe):
            why += [*found[earlier.cause], self.now[read.path]] if earlier.cause in found else []
        return sorted({version for version in why if version.recipe != recipe.cause}, key=lambda version: version.id)

    def stale(self) -> dict[str, list[Version]]:
        """Each recipe that has a result which is out of date, with the inputs that have changed or are out of date."""
        recipes = [self.recipes[cause] for cause in dict.fromkeys(v.recipe or "" for v in self.made)]
        for recipe in recipes:  # it grows
            recipes += [earlier for _, earlier in self.earlier_steps(recipe) if earlier not in recipes]
        found: dict[str, list[Version]] = {}
        while (more := {r.cause: why for r in recipes if (why := self._why(r, found))}) != found:
            found = more
        return found

    def out_of_date(self) -> dict[str, list[Version]]:
        """The same, by each result's path."""
        stale = self.stale()
        return {version.path: stale[version.recipe] for version in self.made if version.recipe in stale}

    def fed_by(self, paths: set[str]) -> set[str]:
        """The results that are out of date through these files, at any remove."""
        stale, found = self.out_of_date(), set[str]()
        while more := {path for path, why in stale.items() if any(v.path in paths | found for v in why)} - found:
            found |= more
        return found


async def results_of(stores: Stores, thread: str) -> Results:
    if not (recipes := await stores.recipes.of_thread(thread)):
        return Results({}, [], [], {})
    made, edited = [], {}
    for version in await stores.files.last_made(thread):
        if version.recipe in recipes and version.latest:
            made.append(version)
        elif version.recipe in recipes:
            latest = await stores.files.followed(thread, version.path)
            if latest and latest.exists and not latest.recipe:
                edited[latest.path] = (recipes[version.recipe], latest)
    current = [*(recipes[version.recipe or ""] for version in made), *(recipe for recipe, _ in edited.values())]
    results, current = Results(recipes, made, [*edited.values()], {}), list(dict.fromkeys(current))
    for recipe in current:  # it grows
        for path in {read.path for read in recipe.inputs} - results.now.keys():
            if (now := await stores.files.followed(thread, path)) and now.exists:
                results.now[path] = now
        current += [earlier for _, earlier in results.earlier_steps(recipe) if earlier not in current]
    return results


async def out_of_date_among(stores: Stores, files: Sequence[Version]) -> dict[str, list[Version]]:
    """It costs nothing where none of them is a result."""
    if not (paths := {file.path for file in files if file.recipe and file.latest}):
        return {}
    stale = (await results_of(stores, files[0].thread)).out_of_date()
    return {path: why for path, why in stale.items() if path in paths}
