"""The files whose inputs have changed, and which no rebuild can make: edited, copied, changed in place or of a series.

A running log is one of them between an upload and its addition. Nobody can tell that upload from a correction, so
such a file is named, and never called out of date.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from agent.store.descent import Descent, descent_of
from agent.store.recipes import Input, Recipe
from agent.store.results import DEPTH, Results
from agent.store.sight import Sight
from agent.store.uploads import is_an_upload
from agent.store.versions import Act, Version

NOT_UPDATED = "not updated"


class NotUpdated(NamedTuple):
    file: Version  # that cannot be made: this one, or one that it is made from
    because: Version  # the last of that file's inputs to change
    is_of_a_series: bool  # so the change is most likely just the next day's

    @property
    def is_news(self) -> bool:
        """A day's record and a copy are meant to stay as they are."""
        return not self.is_of_a_series and self.file.act != Act.COPIED


@dataclass(frozen=True)
class _Past:
    results: Results
    recipes: Mapping[str, Recipe]
    now: Mapping[str, Version]  # by each path that any of them read or wrote
    descent: Descent
    edits: Mapping[tuple[str, int], str]  # by the path and number of an edited or copied result, its last recipe

    def _changed_at(self, file: Version) -> float:
        return math.inf if file.path in self.results.out_of_date else file.id

    def _inputs(self, newest: Recipe, own: Mapping[str, Version]) -> list[tuple[Input, Version]]:
        """Of all the steps that led to some files, each as it was last read and as it is now."""
        found, steps, visited = dict[str, tuple[Input, Version]](), [newest], {newest.cause}
        for step in steps:  # it grows
            for read in step.inputs:
                if (file := self.now.get(read.path)) is None:
                    continue
                if not (file.path in own or self.descent.came_of(file, newest)):
                    found.setdefault(file.path, (read, file))
                    continue
                earlier = read.recipe or self.edits.get((read.path, read.number), "")
                if earlier in self.recipes and earlier not in visited:
                    visited.add(earlier)
                    steps.append(self.recipes[earlier])
        return [*found.values()]

    def _is_behind(self, file: Version, because: Version) -> bool:
        """An edit after the change is taken to allow for it."""
        return bool(file.recipe) or file.act == Act.COPIED or file.id < self._changed_at(because)

    def not_updated(self, files_of: Mapping[str, Mapping[str, Version]]) -> dict[str, NotUpdated]:
        """`files_of` has the files that cannot be made, by the cause of their last recipe."""
        found, readers = dict[str, NotUpdated](), defaultdict[str, list[Version]](list)
        for cause, own in files_of.items():
            inputs = self._inputs(self.recipes[cause], own)
            changed = [file for read, file in inputs if file.hash != read.hash or file.path in self.results.out_of_date]
            if because := max(changed, key=self._changed_at, default=None):
                found |= {
                    path: NotUpdated(file, because, cause in self.results.series)
                    for path, file in own.items()
                    if self._is_behind(file, because)
                }
            for _, source in inputs:
                readers[source.path] += own.values()
        for path, result in self.results.made.items():
            for read in self.results.recipe_of(path).inputs:
                if read.path in self.now and result.recipe not in self.results.unrepeatable:
                    readers[self.now[read.path].path].append(result)
        for root in sorted(found.values(), key=lambda root: -self._changed_at(root.because)):
            waiting = [] if root.is_of_a_series else [root.file]
            while waiting:
                for result in readers.pop(waiting.pop().path, ()):
                    if result.path not in found:
                        found[result.path] = root
                        waiting.append(result)
        return found


async def _edits(sight: Sight, past: Mapping[str, Recipe], made: Container[str]) -> dict[tuple[str, int], str]:
    """Only of the files that code has changed in place after an edit or a copy."""
    changing = (read for recipe in past.values() if recipe.is_unrepeatable for read in recipe.inputs)
    paths = {read.path for read in changing if not read.recipe and read.path in made}
    found, last = dict[tuple[str, int], str](), ""
    for version in await sight.histories(paths):
        if version.recipe or version.act == Act.COPIED or version.number == 1 or is_an_upload(version):
            last = version.recipe or version.cause
        found[version.path, version.number] = last
    return found


async def not_updated(results: Results, depth: int | None = DEPTH) -> dict[str, NotUpdated]:
    """By path, with the results that are made from them. Some of those may be out of date as well."""
    sight, results = results.sight, results.whole or results
    if not ((made := await sight.last_made()) or sight.channel):
        return {}
    past = await sight.past(depth) if made else {}
    for copy, source in await sight.copies():
        is_of_a_result = source.path in made or (source.recipe and sight.is_afar(source.path))
        if is_of_a_result and source.path != copy.path:  # it is traced like the result of a job that copies
            past[copy.cause] = Recipe(copy.cause, copy.cause, (Input.of("", source),), is_unrepeatable=False)
            made[copy.path] = copy.cause
    made |= {path: version.recipe or "" for path, version in results.made.items()}
    edits = await _edits(sight, past, made)
    read = await asyncio.to_thread(lambda: {read.path for recipe in past.values() for read in recipe.inputs})
    now = await sight.followed(read | made.keys())
    files_of = defaultdict[str, dict[str, Version]](dict)
    for path, cause in made.items():
        file = now.get(path)
        if file and cause in past and (not file.recipe or (file.recipe == cause and cause in results.unrepeatable)):
            files_of[cause][file.path] = file
    if not files_of:
        return {}
    descent = await descent_of(sight.stores, now.values(), [past[cause] for cause in files_of], past)
    found = await asyncio.to_thread(_Past(results, past, now, descent, edits).not_updated, files_of)
    return {path: why for path, why in found.items() if not sight.is_afar(path)}
