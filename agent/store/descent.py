"""Whether a file holds something that came of a recipe, at any remove. To run that recipe on it would count twice."""

import asyncio
from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter

from agent.store.recipes import Recipe
from agent.store.stores import Stores
from agent.store.versions import Version


class Descent:
    def __init__(self, past: Mapping[str, Recipe], asked: Iterable[Recipe], copied: Mapping[int, str]) -> None:
        """`copied` has the recipe of what each copy was taken from, by that version's id."""
        self._copied = copied
        self._bits = {family: 1 << number for number, family in enumerate({recipe.family for recipe in asked})}
        self._came_of = dict[str, int]()
        sources = {cause: [i.recipe for i in r.inputs if i.recipe and i.recipe in past] for cause, r in past.items()}
        for cause in TopologicalSorter(sources).static_order():
            self._came_of[cause] = self._bits.get(past[cause].family, 0)
            for source in sources[cause]:
                self._came_of[cause] |= self._came_of[source]

    def follows(self, cause: str, recipe: Recipe) -> bool:
        """Whether the recipe of that cause is this one, or read what came of it."""
        return bool(self._came_of.get(cause, 0) & self._bits[recipe.family])

    def came_of(self, file: Version, recipe: Recipe) -> bool:
        return self.follows(file.recipe or self._copied.get(file.origin or 0, ""), recipe)


async def descent_of(
    stores: Stores, files: Iterable[Version], asked: Iterable[Recipe], past: Mapping[str, Recipe]
) -> Descent:
    """It answers for these files and the recipes in `asked`. `past` has all that the thread sees."""
    copied = await stores.files.recipes_by_id([file.origin for file in files if file.origin and not file.recipe])
    return await asyncio.to_thread(Descent, past, asked, copied)
