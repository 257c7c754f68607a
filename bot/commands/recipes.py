"""How a result was made, in plain words, for `history` and the browser.

A recipe needs its secrets to run again, but is shown without them: it outlasts the message that gave one, and a
channel's file shows it in other threads.
"""

import asyncio
import json
from datetime import UTC
from typing import NamedTuple

from agent.store.recipes import Called, JobKind, Recipe
from agent.store.standing import Standing
from agent.store.stores import Stores
from agent.store.versions import Version
from agent.text.lines import as_visible_json
from agent.text.secrets import without_secrets
from bot.chat.markdown import when

_BY = {JobKind.CODE: "by this code", JobKind.CHART: "by this chart", JobKind.DOCUMENT: "by export"}
_ELSEWHERE = {JobKind.CODE: "by code", JobKind.CHART: "as a chart", JobKind.DOCUMENT: "by export"}
_MOST_NAMED = 20


class Told(NamedTuple):
    sentence: str
    body: str
    language: str
    printed: str


def _named(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def staleness(old: Standing) -> str:
    if not old.because:
        return "A rebuild has changed its figures. Check that its sentences still fit them."
    return f"It is {old.mark}, because of {_named([f'{now.path} v{now.number}' for now in old.because])}."


def shown_arguments(called: Called) -> str:
    return as_visible_json(without_secrets(json.loads(called.arguments)), indent=1)


def _of_a_call(version: Version, called: Called, said: str) -> Told:
    login = ", on a person's own login" if called.is_personal else ""
    how = f"from the server {called.server} at {when(called.at, UTC)}, by {called.tool}{login}"
    _, said = without_secrets([json.loads(called.arguments), said])
    return Told(f"{version.path} v{version.number} was fetched {how}.", shown_arguments(called), "json", said)


async def _of_an_outline(stores: Stores, version: Version, recipe: Recipe, kind: JobKind) -> str:
    shared = _named([f"{read.path} v{read.number}" for read in recipe.inputs if read.is_shared])
    sources = f"{shared} and the own files" if shared else "the own files"
    how = "fetched from a server, by a call" if kind == JobKind.CALL else f"made {_ELSEWHERE[kind]} from {sources}"
    made = f"{version.path} v{version.number} was {how}"
    if not recipe.kept_in:
        return f"{made} of a thread that has been erased."
    where = await stores.transcript.first_link(recipe.kept_in) or recipe.kept_in
    return f"{made} of one thread, which has its recipe: {where}"


async def recipe_of(stores: Stores, version: Version) -> Told | None:
    details = await stores.recipes.details_for(stores.files.spaces.thread, version)
    recipe = details and await stores.recipes.get(version.space, version.recipe or "")
    if details is None or recipe is None:
        return None
    job, printed, _ = details
    if recipe.kept_in == "" or recipe.kept_in not in (None, stores.files.spaces.thread):
        return Told(await _of_an_outline(stores, version, recipe, job.kind), "", "", "")
    if called := job.called:
        return await asyncio.to_thread(_of_a_call, version, called, printed)
    others = (read for read in recipe.inputs if not (job.template and read.name == job.template))
    sources = _named([f"{read.path} v{read.number}" for read in others]) or "no file"
    templates = (f"{read.path} v{read.number}" for read in recipe.inputs if job.template and read.name == job.template)
    template = "".join(f", on the template {name}" for name in templates)
    sentence = f"{version.path} v{version.number} was made from {sources}, {_BY[job.kind]}{template}."
    if job.kind == JobKind.CHART:  # it opens nothing, so a "pass" or a "token" in it is data
        return Told(sentence, json.dumps(json.loads(job.body), ensure_ascii=False, indent=1), "json", printed)
    code, printed = await asyncio.to_thread(without_secrets, [job.body if job.kind == JobKind.CODE else "", printed])
    return Told(sentence, code, "python", printed)
