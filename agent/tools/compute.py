"""The tools that make results: by code, as a chart, or as a document. Each result keeps its recipe."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

from agent import prompts
from agent.compute import inputs, limits
from agent.compute.making import Failed, Given, Made, making, save
from agent.compute.skills import hint_on_a_script
from agent.compute.workbooks.calculating import ENDINGS
from agent.context import seen
from agent.context.budget import fitting
from agent.context.offload import preview
from agent.errors import Refused
from agent.events import Noticed
from agent.model.stamp import Changes
from agent.store import evidence
from agent.store.content import digest
from agent.store.files.adding import Conflict
from agent.store.recipes import Job, JobKind
from agent.store.versions import Base
from agent.text import paths
from agent.text.lines import size_label, storable
from agent.text.tokens import tokens
from agent.tools.files import if_misplaced
from agent.tools.spec import ON_FILES, Call, Result, Unsaid, cause, result, room, tool

_TRAITS: dict[str, Any] = {**ON_FILES, "writes": True}
_ROW_BY_ROW = (
    " Read a workbook with openpyxl.load_workbook(path, read_only=True, data_only=True).active.values, and write a "
    "large one in the same loop, with xlsxwriter.Workbook(path, {'constant_memory': True})."
)
_INSTEAD = {  # of the modules that models know best
    "docx pptx reportlab fpdf": " For a document, save Markdown with write_file, and then call export_document.",
    "docx pptx": " To change one that exists, call edit_file.",
    "PyPDF2 fitz pymupdf pdfplumber pikepdf pdfrw pdfminer": " Use pypdf. read_file gives a PDF's text and fields.",
    "matplotlib seaborn plotly altair": " For a chart, call make_chart.",
    "pandas numpy": f" Call it again with csv or openpyxl.{_ROW_BY_ROW}",
}

# It is offered as text, since Gemini refuses an object whose properties are not listed. An object is taken too.
Chart = Annotated[
    dict[str, Any],
    BeforeValidator(lambda spec: json.loads(spec) if isinstance(spec, str) else spec),
    WithJsonSchema({"type": "string"}),
]


async def _targets(call: Call, made: Made) -> dict[str, tuple[str, Base]]:
    """A file may be replaced if the job read it, the agent has seen it, or it is this thread's unedited result."""
    targets, thread = dict[str, tuple[str, Base]](), call.context.turn.thread
    for name, content in made.files.items():
        latest = await call.context.stores.files.latest(thread, name)
        if latest and not latest.recipe and latest.hash == await asyncio.to_thread(digest, content.data):
            continue
        if latest and latest.exists and name in made.missed:
            raise Refused(f"It adds to {name}, which it was not given, so nothing was saved. Name that in files.")
        if name in made.read:
            targets[name] = (name, made.read[name])
        elif latest and latest.recipe and latest.made_in == thread:
            targets[name] = (name, latest)
        else:
            targets[name] = (name, seen.base(call.state.get("files", {}), latest))
    return targets


def _shown(call: Call, printed: str, *, is_from_outside: bool, share: float = 0.7) -> str:
    text = preview(printed, most := room(call).inline * share)
    cut = "\n[The output is cut in the middle. Print less, or write it to a file.]" if tokens(printed) > most else ""
    return (prompts.material(text) if is_from_outside and text else text) + cut


def _hint(why: str, given: Given) -> str:
    if "FileNotFoundError" in why:
        names = ", ".join(fitting([*given], 200)) or "no files"
        return f" Paths are relative, and it was given {names}: name others in files."
    if why.startswith(("It ran out of memory", "It ran past")) and any(paths.ending(name) in ENDINGS for name in given):
        return _ROW_BY_ROW
    if "without preserve=True" in why:
        return " Ignore its advice on preserve, which is always on here. Find another way, or make a new workbook."
    if missing := re.search(r"ModuleNotFoundError: No module named '(\w+)", why):
        instead = "".join(words for modules, words in _INSTEAD.items() if missing[1] in modules.split())
        return f" Only the standard library, openpyxl, xlsxwriter and pypdf are there.{instead}"
    return hint_on_a_script(why, given)


async def _note_its_inputs(call: Call) -> None:
    """Of a job that ran before a crash."""
    stores, thread = call.context.stores, call.context.turn.thread
    recipe = await stores.recipes.get(thread, cause(call))
    for read in recipe.inputs if recipe else ():
        if (version := await stores.files.numbered(thread, read.path, read.number)) and version.hash == read.hash:
            evidence.note_read([version])


async def _made(call: Call, job: Job, find: Callable[[], Awaitable[Given]]) -> Result:
    """After a crash the job is not run again if its results were saved."""
    stores, turn, key = call.context.stores, call.context.turn, cause(call)
    if len(job.body) > limits.CODE_CHARS:
        raise Refused(f"That is over the limit of {limits.CODE_CHARS:,} characters. Put data in a file.")
    if earlier := await stores.recipes.details(turn.thread, key):
        versions, printed, remarks = await stores.files.made_by(turn.thread, key), earlier.printed, earlier.remarks
        is_from_outside, unchanged = any(version.is_from_outside for version in versions), []
        await _note_its_inputs(call)
    else:
        given = await find()
        is_from_outside = any(version.is_from_outside for version in given.values())
        try:
            async with making(stores, job, given) as made:
                targets, printed, remarks = await _targets(call, made), made.printed, made.remarks
                versions = await save(stores, turn.thread, made, targets, turn.author, key)
                evidence.narrow_to(lambda version: version in made.read.values())
                evidence.current().printed = printed
                unchanged = [name for name in made.files if name not in targets]
        except Conflict as conflict:
            if any(str(conflict).startswith(f"{name} is now") for name in made.read):
                raise Refused(
                    f"{conflict} It changed while this ran, so nothing was saved. Make the same call again."
                ) from None
            raise Refused(
                f"{conflict} You have not seen that version, so nothing was saved. Read it first, or use another name."
            ) from None
        except Failed as failure:
            evidence.narrow_to(lambda version: version in given.values())
            evidence.current().printed, evidence.current().failure = failure.printed, str(failure)
            shown = _shown(call, failure.printed, is_from_outside=is_from_outside)
            why = _shown(call, str(failure), is_from_outside=is_from_outside and str(failure).startswith("Line "))
            before = f"\nBefore that it printed:\n{shown}" if shown else ""
            outcome = "" if "nothing was saved" in why else "\nNothing was saved."
            raise Refused(f"{why}{outcome}{_hint(str(failure), given)}{before}") from None
    lines = [f"Saved {v.path} (version {v.number}, {size_label(v.size)}).{if_misplaced(v)}" for v in versions]
    lines += [f"{name} is unchanged." for name in unchanged]
    listed = fitting(lines, room(call).inline * 0.3)
    more = f"[And {len(lines) - len(listed)} more files.]" if len(listed) < len(lines) else ""
    for warning in remarks.warnings:
        turn.emit(Noticed(warning))
    about = "\n".join(filter(None, [*remarks.warnings, remarks.calculated]))
    share = min(tokens(about) / room(call).inline, 0.7 - min(tokens(printed) / room(call).inline, 0.35))
    shown = _shown(call, printed, is_from_outside=is_from_outside, share=0.7 - share)
    about = about and _shown(call, about, is_from_outside=is_from_outside, share=share + 0.01)
    text = "\n".join(filter(None, [shown, *listed, more, about])) or "It ran, and printed and saved nothing."
    if job.target and not call.context.is_subagent:
        text += " Nobody gets it unless you call share_file."
    images = [version.id for version in versions] if job.kind == JobKind.CHART and room(call).images else []
    stamp = Changes(path=job.target or None, images=images)
    return result(call, text, stamp, files={key: mark for v in versions for key, mark in seen.noted(v).items()})


def _target(file_path: str, *endings: str) -> str:
    paths.require_writable(path := paths.normalize(file_path))
    if paths.ending(path) not in endings:
        raise Refused(f"file_path must end in {' or '.join(endings)}.")
    return path


@tool(
    "Calculating",
    "Run Python 3.14 on the files or folders in files, at the same relative paths. Print what you need. Files that "
    "it writes are saved. It has the standard library, openpyxl, xlsxwriter and pypdf: no pandas, numpy, matplotlib, "
    "network, asyncio, threads or processes; sqlite3 only in memory. Only files last. A saved workbook keeps the "
    "rest, and is calculated: reload it with data_only=True for new values. Past 20,000 rows, use read_only=True and "
    "xlsxwriter's constant_memory. "
    f"Limits: {limits.SECONDS} s, {limits.CODE_MEMORY >> 20} MB.",
    quotes_messages=lambda arguments: True,
    **_TRAITS,
)
async def run_python(runtime: Call, code: str, files: list[str] | Unsaid = None) -> Result:
    stores, thread = runtime.context.stores, runtime.context.turn.thread
    find = partial(inputs.listed, stores, thread, files) if files else partial(inputs.named_in, stores, thread, code)
    asked = tuple(map(storable, files or ()))
    job = Job(kind=JobKind.CODE, body=storable(code), asked=asked, zone=runtime.context.turn.zone)
    return await _made(runtime, job, find)


@tool(
    "Drawing {file_path}",
    "Draw a Vega-Lite spec as .png or .svg, and see it. data_path is a CSV or JSON file. spec is JSON, like "
    '{"mark":"bar","encoding":{"x":{"field":"a"},"y":{"field":"b","type":"quantitative"}}}.',
    **_TRAITS,
)
async def make_chart(runtime: Call, spec: Chart, file_path: str, data_path: str | Unsaid = None) -> Result:
    async def find() -> Given:
        if not data_path:
            return {}
        data = await runtime.context.stores.files.require(runtime.context.turn.thread, paths.normalize(data_path))
        inputs.require_text(data, "CSV or JSON", limits.CHART_BYTES)
        return {data.path: data}

    body = storable(json.dumps(spec, ensure_ascii=False))
    return await _made(runtime, Job(kind=JobKind.CHART, body=body, target=_target(file_path, ".png", ".svg")), find)


@tool(
    "Exporting {file_path}",
    "Turn a Markdown file, with its images, into .docx, .pdf or .pptx (a slide for each heading; <!-- notes -->). "
    "template is a Word or PowerPoint file whose look it takes. Let run_python "
    "write Markdown that holds figures, so that they follow the data.",
    **_TRAITS,
)
async def export_document(runtime: Call, source_path: str, file_path: str, template: str | Unsaid = None) -> Result:
    stores, turn, source = runtime.context.stores, runtime.context.turn, paths.normalize(source_path)
    target, house = _target(file_path, ".docx", ".pdf", ".pptx"), paths.normalize(template) if template else ""
    if house:
        inputs.require_a_fitting_template(house, target)
    if house == target:
        raise Refused("That would replace the template. Give file_path another name.")

    async def find() -> Given:
        given = await inputs.of_a_document(stores, turn.thread, source, await stores.files.require(turn.thread, source))
        return given | ({house: await stores.files.require(turn.thread, house)} if house else {})

    job = Job(kind=JobKind.DOCUMENT, body=source, target=target, zone=turn.zone, template=house)
    return await _made(runtime, job, find)


BY_KIND = {JobKind.CODE: run_python, JobKind.CHART: make_chart, JobKind.DOCUMENT: export_document}
