"""Results and recipes as one thread sees them: its own, and its channel's.

A channel's result may be made from the own files of another thread. Such a file is *afar*. It gets a name that no
path can have, so whatever goes by paths can tell that it has changed, and can never take a namesake for it. A file
of the channel that an older one of the thread's own hides is afar too, and so is such an older one once it is gone.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from agent.store.files.made import Place
from agent.store.files.rows import of_paths
from agent.store.recipes import Input, Recipe
from agent.store.spaces import Spaces, is_a_channels, is_shared
from agent.store.stores import Stores
from agent.store.versions import Version
from agent.text import paths


async def has_used(stores: Stores, thread: str, channel: str) -> bool:
    """To have read one of its files is not enough."""
    return await stores.recipes.any_on(thread, channel) or await stores.files.has_changed_or_copied(thread, channel)


async def _with_files_to_trace(stores: Stores, channel: str, depth: int | None) -> set[str]:
    """The threads whose own files went into the channel's, and may be behind in turn."""
    outlines = (await stores.recipes.outlines(channel, depth)).values()
    read = {(recipe.kept_in or "", each.path) for recipe in outlines for each in recipe.inputs if not each.is_shared}
    places = [*read, *await stores.files.taken_from_threads(channel)]
    return {thread for thread, _ in await stores.files.ever_derived(places)}


@dataclass
class Sight:
    stores: Stores
    thread: str  # or a shared space, which is then seen by itself
    channel: str = ""  # empty if its results are left out
    older: Mapping[str, bool] = field(default_factory=dict)  # its own paths under channel/, and whether each exists
    others: Collection[str] = ()  # the threads whose files are traced too
    _afar: dict[str, Place] = field(default_factory=dict)  # by name

    @classmethod
    async def of(cls, stores: Stores, thread: str, depth: int | None, *, only_if_used: bool = False) -> "Sight":
        """`only_if_used` leaves the channel out for a thread that has had nothing to do with its files."""
        if is_a_channels(thread):
            return cls(stores, thread, thread, others=await _with_files_to_trace(stores, thread, depth))
        if not (channel := stores.files.spaces.holding(thread, paths.CHANNEL)):
            return cls(stores, thread)
        older = await stores.files.paths_under(thread, paths.CHANNEL)
        if only_if_used and not await has_used(stores, thread, channel):
            return cls(stores, thread, older=older)
        return cls(stores, thread, channel, older, await _with_files_to_trace(stores, channel, depth) - {thread})

    @property
    def spaces(self) -> list[str]:
        return [*dict.fromkeys(filter(None, (self.channel, self.thread)))]

    @property
    def traced(self) -> list[str]:
        return [*self.others, *self.spaces]

    def name(self, space: str, path: str) -> str:
        is_at_its_path = self.older.get(path, True) if space == self.thread else not self.older.get(path)
        if is_at_its_path and (space == self.thread or is_shared(space)):
            return path
        name = f"{path}\N{NO-BREAK SPACE}(of {'the channel' if is_shared(space) else f'the thread {space}'})"
        self._afar[name] = (space, path)
        return name

    def is_afar(self, name: str) -> bool:
        return name in self._afar

    def path_of(self, name: str) -> str:
        return self._afar[name][1] if name in self._afar else name

    def named(self, version: Version) -> Version:
        name = self.name(version.space, version.path)
        return version if name == version.path else replace(version, path=name)

    def _input(self, read: Input, owner: str) -> Input:
        if read.is_shared and not self.older.get(read.path):
            return read
        return read.model_copy(update={"path": self.name(self.channel if read.is_shared else owner, read.path)})

    def _with_names(self, space: str, recipes: dict[str, Recipe]) -> dict[str, Recipe]:
        return {
            cause: recipe
            if space == self.thread and not (recipe.kept_in or self.older)
            else recipe._replace(inputs=tuple(self._input(read, recipe.kept_in or space) for read in recipe.inputs))
            for cause, recipe in recipes.items()
        }

    async def results_in(self, space: str) -> tuple[list[Version], dict[str, Recipe]]:
        """Its results under their own paths, and their recipes."""
        if not (versions := await self.stores.files.results(space)):
            return [], {}
        recipes = self._with_names(space, await self.stores.recipes.of_results(space))
        return [version for version in versions if version.recipe in recipes], recipes

    async def past(self, depth: int | None = None) -> dict[str, Recipe]:
        """See `Recipes.of_thread`."""
        found = dict[str, Recipe]()
        for space in self.traced:
            found |= self._with_names(space, await self.stores.recipes.of_thread(space, depth))
        return found

    async def last_made(self) -> dict[str, str]:
        found = dict[str, str]()
        for space in self.traced:
            found |= {self.name(space, path): c for path, c in (await self.stores.files.last_made(space)).items()}
        return found

    async def copies(self) -> list[tuple[Version, Version]]:
        found = [pair for space in self.traced for pair in await self.stores.files.copies(space)]
        return [(self.named(copy), self.named(source)) for copy, source in sorted(found, key=lambda pair: pair[0].id)]

    async def histories(self, names: Collection[str]) -> list[Version]:
        plain = {*map(self.path_of, names)}
        found = [v for space in self.traced for v in await of_paths(self.stores.database, space, plain)]
        return [*map(self.named, found)]

    async def followed(self, names: Collection[str]) -> dict[str, Version]:
        """Those of the files that still exist, wherever they have been moved to."""
        found = await self.stores.files.all_followed(self.thread, [name for name in names if name not in self._afar])
        afar = [self._afar[name] for name in names if name in self._afar]
        for last in await self.stores.files.latest_at([at for at in afar if self.channel or at[0] == self.thread]):
            now: Version | None = last
            if not last.exists:
                files = self.stores.seen_from(Spaces(last.space, self.channel)).files
                now = (moved := await files.other_half(last)) and await files.followed(last.space, moved.path)
            if now and now.exists:
                found[self.name(last.space, last.path)] = self.named(now)
        return found
