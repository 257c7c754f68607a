"""Makes results that are out of date again, each after its inputs. No model is called."""

from dataclasses import dataclass, field

from agent.compute import inputs
from agent.compute.making import Made, making, save
from agent.errors import Refused
from agent.store.files import REBUILD, Author, Conflict, Version
from agent.store.recipes import Job, Kind, Recipe
from agent.store.results import Results, results_of
from agent.store.stores import Stores


@dataclass
class Rebuild:
    """What it has saved is in the store. Here is only what it could not do."""

    stores: Stores
    thread: str
    author: Author
    problems: dict[str, str] = field(default_factory=dict)  # why, by a result's path

    async def run(self, wanted: set[str]) -> None:
        """`wanted` are paths of results. Those that they are made from come first."""
        tried = set[str]()  # families
        while True:
            results = await results_of(self.stores, self.thread)
            stale = results.out_of_date()
            while more := {v.path for path in wanted for v in stale.get(path, ()) if v.path in stale} - wanted:
                wanted |= more
            waiting = [version for version in results.made if version.path in wanted and version.path in stale]
            unblocked = (v for v in waiting if not any(source.path in stale for source in stale[v.path]))
            ready = [recipe for v in unblocked if (recipe := results.recipes[v.recipe or ""]).family not in tried]
            if not ready:
                break
            tried.add(ready[0].family)
            await self._one(results, ready[0])
        for version in waiting:
            because = next((v.path for v in stale[version.path] if v.path in stale), None)
            why = f"It needs {because}, which is still out of date." if because else "An input changed meanwhile."
            self.problems.setdefault(version.path, why)

    async def _one(self, results: Results, recipe: Recipe) -> None:
        ours = {version.made_as or "": version for version in results.made if version.recipe == recipe.cause}
        try:
            if (details := await self.stores.recipes.details(self.thread, recipe.cause)) is None:
                raise Refused("Its recipe has been removed for good.")
            async with making(self.stores, details[0], await self._given(results, recipe, details[0])) as made:
                places = await self._places(made, ours)
                cause = f"{REBUILD}{self.author.message_id}:{min(version.id for version in ours.values())}"
                await save(self.stores, self.thread, made, places, self.author, cause, recipe.family)
            why, left = "Its code no longer writes it.", [v for name, v in ours.items() if name not in places]
        except Conflict as conflict:
            why, left = f"Somebody changed a file meanwhile: {conflict}", [*ours.values()]
        except Refused as refusal:
            why, left = str(refusal), [*ours.values()]
        except TimeoutError:
            why, left = "It took too long.", [*ours.values()]
        self.problems |= {version.path: why for version in left}

    async def _given(self, results: Results, recipe: Recipe, job: Job) -> dict[str, Version]:
        """The same names as the first time, so that a pattern cannot pick up the job's own results."""
        files, given = self.stores.files, {}
        for name in job.given:
            if (version := await files.followed(self.thread, name)) and version.exists:
                given[name] = version
        for read in recipe.inputs:
            version = results.now.get(read.path)
            if results.is_pinned(recipe, read):
                version = await files.numbered(self.thread, read.path, read.number)
            if version:
                given[read.name] = version
            elif job.kind != Kind.DOCUMENT or read.name == job.body:  # its Markdown may no longer show an image
                raise Refused(f"Its input {read.path} has been deleted.")
        return (
            await inputs.of_a_document(self.stores, job.body, given[job.body]) if job.kind == Kind.DOCUMENT else given
        )

    async def _places(self, made: Made, ours: dict[str, Version]) -> dict[str, tuple[str, int]]:
        """A file that someone has edited, deleted or made in another way is no longer this recipe's to write."""
        places = {}
        for name in made.files:
            if name in ours:
                places[name] = (ours[name].path, ours[name].number)
            elif await self.stores.files.latest(self.thread, name) is None:
                places[name] = (name, 0)
        return places
