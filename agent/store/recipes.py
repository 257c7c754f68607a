"""How each result was made: the job that ran, and the versions that it read. A version names its recipe."""

import asyncio
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel, TypeAdapter

from agent.db.database import Database, Row, Transaction, insert
from agent.store.files.rows import RECIPES_IN_USE, RECIPES_OF_LATE, RECIPES_OF_RESULTS
from agent.store.versions import Version


class JobKind(StrEnum):
    CODE = "code"
    CHART = "chart"
    DOCUMENT = "document"


class Job(BaseModel, frozen=True):
    kind: JobKind
    body: str  # Python, a chart's description in JSON, or the path of a document's Markdown
    given: tuple[str, ...] = ()  # the files that it was given, read or not
    target: str = ""  # code names its own
    asked: tuple[str, ...] = ()  # the files and folders that the call listed, if it listed any
    zone: str = ""  # the asker's, which decides what day it is, and the size of paper
    template: str = ""  # the path of a document's, if it has one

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

    @classmethod
    def of(cls, name: str, version: Version) -> "Input":
        return cls(name=name, path=version.path, number=version.number, hash=version.hash, recipe=version.recipe)


class Recipe(NamedTuple):
    cause: str
    family: str  # the cause of its first run, which each rebuild keeps
    inputs: tuple[Input, ...]
    is_unrepeatable: bool  # it wrote a file that it had read or looked for, or a rebuild found that it no longer fits


_INPUTS = TypeAdapter(tuple[Input, ...])


def _recipes(rows: list[Row]) -> dict[str, Recipe]:
    return {
        row["cause"]: Recipe(
            row["cause"], row["family"], _INPUTS.validate_json(row["inputs"]), bool(row["is_unrepeatable"])
        )
        for row in rows
    }


class Recipes:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, tx: Transaction, thread: str, recipe: Recipe, details: Details) -> None:
        row = recipe._asdict() | {
            "inputs": _INPUTS.dump_json(recipe.inputs).decode(),
            "is_unrepeatable": int(recipe.is_unrepeatable),
            "job": details.job.model_dump_json(),
            "printed": details.printed,
            "remarks": details.remarks.model_dump_json(),
        }
        await insert(tx, "recipes", {"thread": thread, **row})

    async def note_as_unrepeatable(self, thread: str, cause: str) -> None:
        """That may show only on other data."""
        update = "UPDATE recipes SET is_unrepeatable = 1 WHERE thread = ? AND cause = ?"
        await self._database.write(update, thread, cause)

    async def _select(self, condition: str, *values: object) -> dict[str, Recipe]:
        query = f"SELECT cause, family, inputs, is_unrepeatable FROM recipes WHERE {condition}"
        return await asyncio.to_thread(_recipes, await self._database.rows(query, *values))

    async def of_thread(self, thread: str, depth: int | None = None) -> dict[str, Recipe]:
        """With `depth`, only those that made that many of each file's last versions."""
        if depth is None:
            return await self._select("thread = ?", thread)
        return await self._select(f"thread = ? AND cause IN ({RECIPES_OF_LATE})", thread, thread, depth)

    async def of_results(self, thread: str) -> dict[str, Recipe]:
        return await self._select(f"thread = ? AND cause IN ({RECIPES_OF_RESULTS})", thread, thread)

    async def get(self, thread: str, cause: str) -> Recipe | None:
        return (await self._select("thread = ? AND cause = ?", thread, cause)).get(cause)

    async def details(self, thread: str, cause: str | None) -> Details | None:
        query = "SELECT job, printed, remarks FROM recipes WHERE thread = ? AND cause = ?"
        for row in await self._database.rows(query, thread, cause or ""):
            job, remarks = Job.model_validate_json(row["job"]), Remarks.model_validate_json(row["remarks"])
            return Details(job, row["printed"], remarks)
        return None

    async def details_of(self, versions: Iterable[Version]) -> list[Details]:
        """Once for each recipe that they name."""
        named = dict.fromkeys((version.space, version.recipe) for version in versions if version.recipe)
        return [details for thread, cause in named if (details := await self.details(thread, cause))]

    async def after_a_purge(self, tx: Transaction, thread: str) -> None:
        """A recipe goes with its last result. What it printed may quote any file, so all of that goes."""
        await tx.rows(f"DELETE FROM recipes WHERE thread = ? AND cause NOT IN ({RECIPES_IN_USE})", thread, thread)
        await tx.rows("UPDATE recipes SET printed = '', remarks = '{}' WHERE thread = ?", thread)
