"""Which files a job is given when it runs again: those that it would be given afresh, but for what came of it."""

from collections.abc import Mapping
from typing import NamedTuple

from agent.compute import inputs
from agent.errors import Refused
from agent.store.descent import descent_of
from agent.store.recipes import Job, JobKind, Recipe
from agent.store.sight import Sight
from agent.store.spaces import is_shared
from agent.store.stores import Stores
from agent.store.versions import Act, Version
from agent.text import paths


class Again(NamedTuple):
    given: dict[str, Version]
    gained: set[str]  # by its folders and patterns
    doubtful: set[str]  # of those: results and copies, which may hold again what its other inputs hold
    lost: list[str]


async def _in_its_folders(stores: Stores, thread: str, job: Job) -> list[Version]:
    if job.kind != JobKind.CODE:
        return []
    if not job.asked:
        return [*(await inputs.named_in(stores, thread, job.body)).values()]
    return [file for name in job.asked for file in (await stores.files.listing(thread, paths.folder(name)))[0]]


async def _sorted_out(
    sight: Sight, recipe: Recipe, gained: list[Version], now: Mapping[str, Version]
) -> tuple[list[Version], set[str]]:
    """Those that did not come of the job, and the doubtful ones among them."""
    made = await sight.last_made()
    if not any(file.path in made or file.origin for file in gained):
        return gained, set()
    past = await sight.past()
    descent = await descent_of(sight.stores, gained, [recipe], past)
    others = [f for f in gained if not (descent.came_of(f, recipe) or descent.follows(made.get(f.path, ""), recipe))]
    feeding = {past[file.recipe].family for file in now.values() if file.recipe and file.recipe in past}
    siblings = {path for path, cause in made.items() if cause in past and past[cause].family in feeding}
    return others, {file.path for file in others if file.path in made or file.act == Act.COPIED} - siblings


async def given_again(
    sight: Sight, recipe: Recipe, job: Job, now: Mapping[str, Version], *, only_shared: bool
) -> Again:
    """`now` has its inputs. A file that the job names keeps that name, wherever it has been moved to.

    With `only_shared`, its names, folders and patterns find none of the thread's own files. A job that read the
    thread's own older channel/ finds none of the channel's.
    """
    stores, thread = sight.stores, sight.thread
    in_the_folder = [read for read in recipe.inputs if read.name.startswith(paths.CHANNEL)]
    only_own = bool(in_the_folder) and not any(read.is_shared for read in in_the_folder)

    def is_allowed(file: Version) -> bool:
        return not only_own if is_shared(file.space) else not only_shared

    followed = {name: f for name, f in (await stores.files.all_followed(thread, job.given)).items() if is_allowed(f)}
    followed |= {read.name: now[read.path] for read in recipe.inputs if read.name and read.path in now}
    given = {name: file for name, file in followed.items() if file.path == name or job.names(name)}
    for read in recipe.inputs:
        is_needed = job.names(read.name) and (job.kind != JobKind.DOCUMENT or read.name in (job.body, job.template))
        if is_needed and read.path not in now:
            how = "deleted, or moved into a thread" if read.is_shared else "deleted"
            raise Refused(f"Its input {sight.path_of(read.path)} has been {how}.")
    if job.kind == JobKind.DOCUMENT:
        template = {job.template: given[job.template]} if job.template else {}
        return Again(await inputs.of_a_document(stores, thread, job.body, given[job.body]) | template, set(), set(), [])
    taken = {*given, *(file.path for file in given.values())}
    gained, doubtful = (
        [file for file in await _in_its_folders(stores, thread, job) if file.path not in taken and is_allowed(file)],
        set[str](),
    )
    if gained:
        gained, doubtful = await _sorted_out(sight, recipe, gained, now)
    given |= {file.path: file for file in gained}
    lost = [read.name for read in recipe.inputs if read.name and read.name not in given]
    return Again(inputs.as_on_a_disk(given), {file.path for file in gained}, doubtful, lost)
