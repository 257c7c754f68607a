"""Runs a job on versions of a thread's files, and saves what it makes with its recipe: all of that, or nothing."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath

from agent.bounds import large_files, processes
from agent.bounds.slots import Slots
from agent.compute import limits, offer, worker
from agent.compute.folders import scratch_folder
from agent.compute.scratch import Scratch
from agent.compute.workbooks.calculating import ENDINGS, Calculator, Unreadable
from agent.compute.workbooks.records import Calculated, Origin
from agent.db.database import Transaction
from agent.documents import convert
from agent.documents.extract import extract
from agent.errors import Refused
from agent.store.content import IMAGE, OPAQUE, Content, digest
from agent.store.files import rows
from agent.store.prose import has_sentences
from agent.store.recipes import Details, Input, Job, JobKind, Recipe, Remarks
from agent.store.spaces import is_a_channels, is_shared
from agent.store.stores import Stores
from agent.store.transcript import zone_named
from agent.store.versions import Act, Author, Base, Change, Version
from agent.text import paths
from agent.text.lines import one_line, size_label, storable

Given = Mapping[str, Version]  # by the name that the job knows it by

_KEPT_CHARS = 20_000  # of what was printed
_MOST_WARNINGS = 10
_ACTIONS = {JobKind.CODE: "calculated", JobKind.CHART: "drawn", JobKind.DOCUMENT: "exported", JobKind.CALL: "fetched"}

# Apart from the pool that reads attachments, which a minute of somebody's code must not hold up.
_sandboxes, _renderers = Slots(processes.SIZE, most_each=processes.SIZE - 1), Slots(2, most_each=1)


class Failed(Refused):
    def __init__(self, why: str, printed: str = "") -> None:
        super().__init__(why)
        self.printed = printed


@dataclass(frozen=True)
class Made:
    job: Job
    read: Given
    files: dict[str, Content]
    printed: str
    missed: frozenset[str]  # what it tried to read or add to, and was not given
    remarks: Remarks = field(default_factory=Remarks)
    channel: str = ""  # its space, if the job was given one of its files

    @property
    def builds_on_itself(self) -> bool:
        """It wrote a file that it had read or had looked for, so a second run would not give the same."""
        return any(name in self.read or name in self.missed for name in self.files)


def _printed(scratch: Scratch) -> str:
    text = storable(scratch.printed.read_bytes().decode(errors="replace")) if scratch.printed.exists() else ""
    if len(text) <= _KEPT_CHARS:
        return text.rstrip()
    half, cut = _KEPT_CHARS // 2, len(text) - _KEPT_CHARS
    return f"{text[:half]}\n[{cut:,} characters are left out here.]\n{text[-half:]}".rstrip()


def _require_within(what: str, sizes: list[int], most_files: int, most_bytes: int) -> None:
    if len(sizes) > most_files:
        raise Refused(f"It {what} {len(sizes):,} files, and the limit is {most_files:,}.")
    if sum(sizes) > most_bytes:
        raise Refused(f"It {what} {size_label(sum(sizes))}, and the limit is {size_label(most_bytes)} in all.")


async def _in_a_child(scratch: Scratch, job: Job, names: list[str]) -> worker.Done:
    zone = str(zone_named(job.zone))
    work = partial(
        worker.work, scratch, job.kind.value, job.body, names, job.target, limits.SECONDS * 2, zone, job.template
    )
    try:
        return await processes.run_apart(work, {"TMPDIR": str(scratch.lasting), "TZ": "UTC"}, limits.SECONDS)
    except Refused as refusal:
        why = str(refusal)
    except TimeoutError:
        why = f"It ran past the time limit of {limits.SECONDS} seconds. Do less in one call."
    except processes.ChildFailed as failure:
        why = f"It crashed ({failure}), perhaps for want of memory or on too deep a recursion."
        why = scratch.verdict.read_text() if scratch.verdict.exists() else why
    raise Failed(storable(why), _printed(scratch))


async def _content(name: str, data: bytes) -> Content:
    if name != paths.given(name):
        raise Refused(f"{storable(name)!r} cannot be the name of a file here. Use a short, plain one.")
    paths.require_writable(name)
    if convert.kind_of(data) in (None, "rtf"):
        paths.require_a_true_name(name)
    content = await extract(name, data)
    if content.form == OPAQUE and paths.is_binary(name):
        raise Refused(f"What it wrote would not open: {content.text.replace(convert.ATTACH_AGAIN, '')}")
    return content


async def _calculated(stores: Stores, calculator: Calculator, name: str, data: bytes, read: Given) -> Calculated:
    if paths.ending(name) not in ENDINGS or convert.kind_of(data) != "zip":
        return Calculated(data)
    if await asyncio.to_thread(digest, data) in {version.hash for version in read.values()}:  # a copy
        return Calculated(data)
    origin = await asyncio.to_thread(calculator.origin_of, data)
    if not origin and name in read:
        async with stores.reader.loaded(read[name]) as earlier:
            origin = Origin(earlier)
    try:
        return await calculator.calculate(name, data, origin)
    except Unreadable:
        await _content(name, data)  # which may know the part that is wrong
        raise


def _remarks(accounts: list[str], warnings: list[str]) -> Remarks:
    if (more := len(warnings) - _MOST_WARNINGS) > 0:
        warnings = [*warnings[:_MOST_WARNINGS], f"There are {more} more such notes on these files."]
    calculated = storable("\n".join(filter(None, accounts))[:_KEPT_CHARS])
    return Remarks(calculated=calculated, warnings=tuple(one_line(storable(warning)) for warning in warnings))


@asynccontextmanager
async def making(stores: Stores, job: Job, given: Given) -> AsyncIterator[Made]:
    """Save what it made before the block ends. Raises Refused."""
    if why := offer.why_not(job.kind):
        raise Refused(f"That cannot be done here: {why}.")
    _require_within("was given", [v.size for v in given.values()], limits.GIVEN_FILES, limits.GIVEN_BYTES)
    async with (_sandboxes if job.kind == JobKind.CODE else _renderers).one(), scratch_folder() as scratch:
        for name, version in given.items():
            async with stores.reader.loaded(version) as data:
                await asyncio.to_thread(scratch.give, name, data)
            del data
        if paths.CHANNEL in job.body and paths.CHANNEL[:-1] not in given:  # the model is told that this folder exists
            await asyncio.to_thread((scratch.work / paths.CHANNEL).mkdir, exist_ok=True)
        async with (calculator := Calculator(scratch, job.zone)).answering():
            done = await _in_a_child(scratch, job, [*given])
        read = {name: version for name, version in given.items() if name in done.read}
        sizes, printed = await asyncio.to_thread(scratch.written), done.notice or _printed(scratch)
        async with large_files.holding(sum(sizes.values())):
            files, accounts, warnings = {}, [done.aside], list[str]()
            try:
                _require_within("wrote", [*sizes.values()], limits.MADE_FILES, limits.MADE_BYTES)
                for name in sizes:
                    data = await asyncio.to_thread((scratch.work / name).read_bytes)
                    data, account, told = await _calculated(stores, calculator, name, data, read)
                    accounts, warnings = [*accounts, account], [*warnings, *told]
                    files[name] = Content(data, IMAGE, done.picture) if done.picture else await _content(name, data)
            except Refused as refusal:
                raise Failed(str(refusal), printed) from None
            spaces, wrote = {version.space for version in given.values()}, tuple(dict.fromkeys([*job.wrote, *files]))
            yield Made(
                job.model_copy(
                    update={"given": tuple(given), "is_shared": all(map(is_shared, spaces)), "wrote": wrote}
                ),
                read,
                files,
                printed,
                frozenset(done.read) - given.keys(),
                _remarks(accounts, warnings),
                next(filter(is_a_channels, spaces), ""),
            )


async def save(
    stores: Stores,
    thread: str,
    made: Made,
    targets: Mapping[str, tuple[str, Base]],
    author: Author,
    cause: str,
    family: str | None = None,
) -> list[Version]:
    """`targets` has the path of each file that is to be kept, and the version that it must follow. Raises Conflict."""
    read = tuple(Input.of(name, version) for name, version in made.read.items())
    members = (v for name, v in made.read.items() if v.act == Act.UNPACKED and not made.job.names(name))
    holders = {str(folder) for member in members for folder in PurePosixPath(member.path).parents}
    read += tuple(Input.of("", archive) for archive in (await stores.files.all_followed(thread, holders)).values())
    recipe = Recipe(cause, family or cause, read, made.builds_on_itself)
    is_fetched = made.job.kind == JobKind.CALL  # so its sentences are as new as its figures
    action = ("fetched again" if is_fetched else "rebuilt") if family else _ACTIONS[made.job.kind]
    is_from_outside = is_fetched or any(version.is_from_outside for version in made.read.values())
    change = partial(Change, thread, recipe=cause, is_from_outside=is_from_outside)
    changes = [
        change(path, made.files[name], author, f"{cause}#{number}", action, based_on, made_as=name)
        for number, (name, (path, based_on)) in enumerate(targets.items())
    ]
    if (family and not is_fetched) or any(version.unread for version in made.read.values()):
        changes = [replace(c, is_unread=has_sentences(c.path, c.content)) if c.content else c for c in changes]
    details = Details(made.job, made.printed, made.remarks)
    in_its_folder = [each for each in changes if each.path.startswith(paths.CHANNEL)]

    async def record(tx: Transaction) -> None:
        channel = stores.files.spaces.holding(thread, paths.CHANNEL)
        has_shared = bool(channel) and any([await rows.caused_by(tx, channel, each.cause) for each in in_its_folder])
        await stores.recipes.add(tx, thread, recipe, details, channel if has_shared else made.channel)
        if has_shared:
            await stores.recipes.share(tx, thread, recipe, details, channel)

    return await stores.files.save_all(changes, record) if changes else []
