"""How each result was made: the job that ran, and the versions that it read. A version names its recipe.

The thread that ran a job has its recipe, and so has each other space that holds one of its results. But a job that was
given a thread's own files may quote them, in its code and in what it printed. So other spaces get only its *outline*:
which versions it read, and in `kept_in` the thread that has the rest, and alone can run it again.

The column `shared` has the channel's space, if the job was given one of its files or made one.
"""

import asyncio
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel, TypeAdapter

from agent.db.database import Database, Row, Transaction, insert
from agent.store.files.rows import RECIPES_IN_USE, RECIPES_OF_LATE, RECIPES_OF_RESULTS
from agent.store.spaces import is_a_channels, is_shared
from agent.store.versions import Version


class JobKind(StrEnum):
    CODE = "code"
    CHART = "chart"
    DOCUMENT = "document"
    CALL = "call"


class Called(BaseModel, frozen=True):
    """A call to a server's tool, whose result was saved."""

    server: str
    tool: str  # the server's own name for it
    arguments: str  # JSON
    was_repeatable: bool  # the tool was trusted, and declared that it only reads
    is_personal: bool  # it ran on the login of `person`
    person: str
    place: str = ""  # a digest of the server's address or command
    at: float = 0
    columns: int = 0  # of the file, if it is a table
    other_pieces: int = 0  # of the result, which the file does not hold
    is_partial: bool = False  # the server said that there may be more


class Job(BaseModel, frozen=True):
    kind: JobKind
    body: str  # Python, a chart's description or a call in JSON, or the path of a document's Markdown
    given: tuple[str, ...] = ()  # the files that it was given, read or not
    target: str = ""  # code names its own
    asked: tuple[str, ...] = ()  # the files and folders that the call listed, if it listed any
    zone: str = ""  # the asker's, which decides what day it is, and the size of paper
    template: str = ""  # the path of a document's, if it has one
    is_shared: bool = False  # it was given no file of a thread's own
    wrote: tuple[str, ...] = ()  # the names of its files, in this run or an earlier one

    @property
    def called(self) -> Called | None:
        """An outline has none."""
        return Called.model_validate_json(self.body) if self.kind == JobKind.CALL and self.body else None

    def names(self, path: str) -> bool:
        """Whether it asks for this very file, and not only for its folder or a pattern."""
        return bool(path) and (self.kind != JobKind.CODE or path in self.asked or path.rpartition("/")[2] in self.body)


class Remarks(BaseModel, frozen=True):
    """What we have to say of a job's files, beside what the job printed."""

    calculated: str = ""  # for the model: its workbooks' new values, or what an export kept
    warnings: tuple[str, ...] = ()  # plain sentences that people must be told, whatever the model says


class Details(NamedTuple):
    job: Job
    printed: str
    remarks: Remarks


class Input(BaseModel, frozen=True):
    name: str  # as the job knows it; the file may have been moved. Empty for an archive whose members it went through
    path: str
    number: int
    hash: str | None
    recipe: str | None
    is_shared: bool = False  # else it is a file of the thread that ran the job

    @classmethod
    def of(cls, name: str, version: Version) -> "Input":
        known = {field: getattr(version, field) for field in ("path", "number", "hash", "recipe")}
        return cls(name=name, is_shared=is_shared(version.space), **known)


class Recipe(NamedTuple):
    cause: str
    family: str  # the cause of its first run, which each rebuild keeps
    inputs: tuple[Input, ...]
    is_unrepeatable: bool  # it wrote a file that it had read or looked for, or a rebuild found that it no longer fits
    kept_in: str | None = None  # set in an outline, and empty once that thread is erased


_INPUTS = TypeAdapter(tuple[Input, ...])


_COLUMNS = "cause, family, inputs, is_unrepeatable, kept_in"


def _recipe(row: Row) -> Recipe:
    inputs = _INPUTS.validate_json(row["inputs"])
    return Recipe(row["cause"], row["family"], inputs, bool(row["is_unrepeatable"]), row["kept_in"])


def _recipes(rows: list[Row]) -> dict[str, Recipe]:
    return {row["cause"]: _recipe(row) for row in rows}


def _details(row: Row) -> Details:
    return Details(Job.model_validate_json(row["job"]), row["printed"], Remarks.model_validate_json(row["remarks"]))


def _to_share(thread: str, recipe: Recipe, details: Details) -> tuple[Recipe, Details]:
    if (job := details.job).is_shared or recipe.kept_in is not None:
        return recipe, details
    outline = Job(kind=job.kind, body=job.body if job.kind == JobKind.DOCUMENT else "", template=job.template)
    return recipe._replace(kept_in=thread), Details(outline, "", Remarks())


async def _put(tx: Transaction, space: str, recipe: Recipe, details: Details, channel: str) -> None:
    row = recipe._asdict() | {
        "inputs": _INPUTS.dump_json(recipe.inputs).decode(),
        "is_unrepeatable": int(recipe.is_unrepeatable),
        "job": details.job.model_dump_json(),
        "printed": details.printed,
        "remarks": details.remarks.model_dump_json(),
        "shared": channel or None,
    }
    await insert(tx, "recipes", {"thread": space, **row}, "ON CONFLICT (thread, cause) DO NOTHING")


async def carry(tx: Transaction, result: Version, to: str) -> None:
    """A result that is moved between a thread and its channel takes its recipe along."""
    channel = to if is_a_channels(to) else result.space
    update = f"UPDATE recipes SET shared = ? WHERE thread = ? AND cause = ? RETURNING {_COLUMNS}, job, printed, remarks"
    for row in await tx.rows(update, channel, result.space, result.recipe):
        await _put(tx, to, *_to_share(result.space, _recipe(row), _details(row)), channel)


class Recipes:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, tx: Transaction, thread: str, recipe: Recipe, details: Details, channel: str = "") -> None:
        """`channel` is the shared space, if the job was given one of its files or made one."""
        await _put(tx, thread, recipe, details, channel)

    async def share(self, tx: Transaction, thread: str, recipe: Recipe, details: Details, channel: str) -> None:
        """Of a job that made a file of the channel."""
        await _put(tx, channel, *_to_share(thread, recipe, details), channel)

    async def note_as_unrepeatable(self, spaces: Iterable[str], cause: str) -> None:
        """That may show only on other data."""
        update = "UPDATE recipes SET is_unrepeatable = 1 WHERE thread = ? AND cause = ?"
        for space in spaces:
            await self._database.write(update, space, cause)

    async def _select(self, condition: str, *values: object) -> dict[str, Recipe]:
        query = f"SELECT {_COLUMNS} FROM recipes WHERE {condition}"
        return await asyncio.to_thread(_recipes, await self._database.rows(query, *values))

    async def _of_late(self, condition: str, space: str, depth: int | None) -> dict[str, Recipe]:
        if depth is None:
            return await self._select(condition, space)
        return await self._select(f"{condition} AND cause IN ({RECIPES_OF_LATE})", space, space, depth)

    async def of_thread(self, thread: str, depth: int | None = None) -> dict[str, Recipe]:
        """With `depth`, only those that made that many of each file's last versions."""
        return await self._of_late("thread = ?", thread, depth)

    async def outlines(self, channel: str, depth: int | None) -> dict[str, Recipe]:
        """Those whose threads have not been erased. See `of_thread` for `depth`."""
        return await self._of_late("thread = ? AND kept_in <> ''", channel, depth)

    async def of_results(self, thread: str) -> dict[str, Recipe]:
        return await self._select(f"thread = ? AND cause IN ({RECIPES_OF_RESULTS})", thread, thread)

    async def any_on(self, thread: str, channel: str) -> bool:
        """Whether one of its jobs was given a file of the channel, or made one."""
        query = "SELECT 1 FROM recipes WHERE shared = ? AND thread = ? LIMIT 1"
        return bool(await self._database.rows(query, channel, thread))

    async def get(self, thread: str, cause: str) -> Recipe | None:
        return (await self._select("thread = ? AND cause = ?", thread, cause)).get(cause)

    async def details(self, thread: str, cause: str | None) -> Details | None:
        query = "SELECT job, printed, remarks FROM recipes WHERE thread = ? AND cause = ?"
        return next(map(_details, await self._database.rows(query, thread, cause or "")), None)

    async def details_for(self, thread: str, result: Version) -> Details | None:
        """All that this thread may know: of a job that another thread ran on its own files, only the outline."""
        return await self.details(thread, result.recipe) or await self.details(result.space, result.recipe)

    async def details_of(self, versions: Iterable[Version]) -> list[Details]:
        """Once for each recipe that they name, for the thread that made them."""
        named = {version.recipe: version for version in versions if version.recipe}
        return [details for result in named.values() if (details := await self.details_for(result.made_in, result))]

    async def after_a_purge(self, tx: Transaction, space: str) -> None:
        """A recipe goes with its last result. What it printed may quote any file, so all of that goes.

        After a purge in a channel, so it is in each thread that has run a job on the channel's files.
        """
        outlined = "SELECT cause FROM recipes WHERE kept_in = ?"
        unused = f"thread = ? AND cause NOT IN ({RECIPES_IN_USE}) AND cause NOT IN ({outlined})"
        others = await tx.rows("SELECT DISTINCT thread FROM recipes WHERE shared = ? AND thread <> ?", space, space)
        await tx.rows(f"DELETE FROM recipes WHERE {unused}", space, space, space)
        for row in others:
            await tx.rows(f"DELETE FROM recipes WHERE shared = ? AND {unused}", space, *[row["thread"]] * 3)
        await tx.rows("UPDATE recipes SET printed = '', remarks = '{}' WHERE thread = ? OR shared = ?", space, space)

    async def detach(self, tx: Transaction, thread: str) -> None:
        """As the thread is erased, its outlines lose the names of its files, and can no longer be run.

        A purge in the thread needs nothing of the kind, since an outline quotes no file.
        """
        query = "SELECT thread, cause, inputs, job FROM recipes WHERE kept_in = ?"
        for row in await tx.rows("SELECT DISTINCT shared FROM recipes WHERE kept_in = ?", thread):
            await self._database.lock(tx, row["shared"])
        for row in await tx.rows(query, thread):
            inputs = _INPUTS.validate_json(row["inputs"])
            left = tuple(read.model_copy(update={"name": read.path}) for read in inputs if read.is_shared)
            await tx.rows(
                "UPDATE recipes SET kept_in = '', is_unrepeatable = 1, inputs = ?, job = ? "
                "WHERE thread = ? AND cause = ?",
                _INPUTS.dump_json(left).decode(),
                Job(kind=Job.model_validate_json(row["job"]).kind, body="").model_dump_json(),
                row["thread"],
                row["cause"],
            )
