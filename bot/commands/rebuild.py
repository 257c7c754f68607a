"""`rebuild`: make results again, and say what changed. Run twice, it makes none twice and still reports them all.

Sheets and charts are sent again at once, with their typed words quoted. Whatever else has sentences goes to the agent,
which rereads it first.
A file that came from a server is fetched again first, if it is the one named: see `refetch`.
"""

import asyncio
from dataclasses import dataclass

from agent import prompts
from agent.compute.rebuild import Rebuild
from agent.compute.typed_words import typed_into
from agent.errors import Refused
from agent.store.content import IMAGE, OPAQUE
from agent.store.not_updated import NotUpdated, not_updated
from agent.store.results import Results, results_of
from agent.store.transcript import Entry, Kind
from agent.store.versions import Act, Version
from agent.text.lines import counted, shortened
from agent.text.rows import ChangedRows, changed_rows
from bot.chat.answer import FILES_BUTTON, Answer
from bot.chat.commands import REBUILDING
from bot.chat.markdown import code, fenced, plain
from bot.commands import refetch
from bot.commands.call import CommandCall
from bot.store import turns
from bot.store.turns import Verdict

_MOST_LISTED, _MOST_SENT, _MOST_SHOWN, _MOST_QUOTED = 30, 10, 2, 5
_UNCHECKED = "These words were typed for the old figures, and may no longer hold. Ask me to reword any that do not:"


@dataclass(frozen=True)
class _Rebuilt:
    new: Version
    old: Version | None
    was_sent: bool  # people hold an older copy

    @property
    def has_changed(self) -> bool:
        return self.old is None or self.old.hash != self.new.hash


async def _unless_stopped(call: CommandCall, work: asyncio.Task[None]) -> bool:
    """The stop may have come to another process, so the database is asked."""
    try:
        while not (await asyncio.wait([work], timeout=0.25))[0]:
            turn = await turns.current(call.database, call.thread, REBUILDING)
            if turn is None or turn.verdict == Verdict.STOPPED:
                return False
        await work
        return True
    finally:
        work.cancel()
        await asyncio.wait([work])


async def _rebuilt(call: CommandCall, new: Version) -> _Rebuilt:
    earlier = [version for version in await call.stores.files.trail(call.thread, new.path) if version.id < new.id]
    was_sent = any(version.sent_at for version in earlier)
    return _Rebuilt(new, next(iter(earlier), None), was_sent)


async def _what_changed(call: CommandCall, file: _Rebuilt) -> tuple[str, ChangedRows | None]:
    if file.old is None:
        return "new", None
    if not file.has_changed:
        return "no change", None
    if file.new.form in (IMAGE, OPAQUE):
        return "drawn again" if file.new.form == IMAGE else "made again", None
    rows = await call.stores.reader.on_both(file.old, file.new, changed_rows)
    if rows.added or rows.removed:
        return f"{counted(rows.added, 'line')} added, {rows.removed:,} removed", rows
    return "the same lines, in another order" if rows.have_moved else "made again", None


async def _told(call: CommandCall, rebuilt: list[_Rebuilt]) -> tuple[list[str], list[str]]:
    """The values that changed in a few of them, and a line for each."""
    lines, changes = [], []
    for file in rebuilt[:_MOST_LISTED]:
        words, rows = await _what_changed(call, file)
        lines.append(f"- {code(file.new.path)} v{file.new.number}: {words}")
        changes += [(file.new.path, rows)] if rows and not file.new.unread else []
    lines += [f"- and {len(rebuilt) - _MOST_LISTED:,} more"] if len(rebuilt) > _MOST_LISTED else []
    excerpts = []
    for path, rows in sorted(changes, key=lambda change: not change[1].is_whole)[:_MOST_SHOWN]:
        rest = "" if rows.is_whole else f"\n{call.spelled(f'diff {path}')} has the rest."
        excerpts.append(f"In {code(path)}:\n" + fenced("\n".join(rows.shown), "diff") + rest)
    return excerpts, lines


async def _left_alone(call: CommandCall, path: str, behind: NotUpdated) -> str:
    file, because, is_of_a_series = behind
    details = await call.stores.recipes.details_for(call.thread, file)
    recipe = await call.stores.recipes.get(file.space, file.recipe or "")
    if is_of_a_series:
        how = "it is the record of an earlier input"
    elif recipe and recipe.kept_in == "":
        how = "it was also made from the files of a thread that has been erased"
    elif details and details.job.template:
        how = f"its template {code(details.job.template)}, or another input, was in turn made from it"
    elif file.recipe:
        how = "code has added to it or changed it in place, or no longer writes it"
    else:
        how = "it is a copy" if file.act == Act.COPIED else "it has been edited"
    why = f"{how}, so it cannot be made again from the new {code(because.path)}"
    return f"- {code(path)} is left alone: " + (why if file.path == path else f"it is made from {code(file.path)}")


async def _used_as_they_came(call: CommandCall, results: Results, rebuilt: list[_Rebuilt]) -> list[str]:
    """Nobody can tell whether an edit has every new figure, or whether a new upload is the cleaned file come back."""
    recipes = [results.recipes[file.new.recipe] for file in rebuilt if file.new.recipe in results.recipes]
    used = {read.path: read.number for recipe in recipes for read in recipe.inputs if not read.recipe}
    lines, made = [], await results.sight.last_made()
    past = await results.sight.past() if used.keys() & made.keys() else {}
    for path in sorted(used.keys() & made.keys())[:_MOST_LISTED]:
        recipe = past.get(made[path])
        words = f"{code(path)} was edited after code made it, and was used as it is"
        if recipe and any(read.path == path for read in recipe.inputs):
            words = f"code had changed {code(path)} in place, and its new version was used as it came"
        lines.append(f"- **Check this:** {words}")
    return lines


async def _unread(call: CommandCall, rebuilt: list[_Rebuilt], results: Results) -> list[_Rebuilt]:
    """With those that an earlier rebuild left unread, if people hold an older copy."""
    fresh = {file.new.id for file in rebuilt}
    unread = [
        await _rebuilt(call, version) for version in await call.stores.files.unread(call.thread) if version.recipe
    ]
    return [f for f in unread if (f.new.id in fresh or f.was_sent) and f.new.path not in results.out_of_date]


async def _typed(call: CommandCall, changed: list[_Rebuilt]) -> dict[str, list[str]]:
    """By path, the words of the sheets and charts, which no model rereads. Those that are sent come first."""
    files = sorted((file for file in changed if not file.new.unread), key=lambda file: not file.was_sent)
    found = {file.new.path: await typed_into(call.stores, call.thread, file.new) for file in files[:_MOST_LISTED]}
    return {path: texts for path, texts in found.items() if texts}


def _quoted(typed: dict[str, list[str]]) -> str:
    lines = [_UNCHECKED] if typed else []
    for path, texts in typed.items():
        more = f" and {len(texts) - _MOST_QUOTED:,} more" if len(texts) > _MOST_QUOTED else ""
        quotes = ", ".join(f"“{plain(shortened(text, 120))}”" for text in texts[:_MOST_QUOTED])
        lines.append(f"- {code(path)}: {quotes}{more}")
    return "\n".join(lines)


def _to_reread(documents: list[_Rebuilt], behind: list[str]) -> str:
    def names(paths: list[str]) -> str:
        return ", ".join(paths[:_MOST_LISTED]) or "none"

    return prompts.REREAD.format(
        documents=names([file.new.path for file in documents]),
        sent=names([file.new.path for file in documents if file.was_sent]),
        behind=names(behind),
    )


async def _nothing_to_do(call: CommandCall, results: Results, path: str | None) -> str:
    if path is None:
        return "Nothing is out of date."
    read = {read.path for recipe in results.recipes.values() for read in recipe.inputs}
    inputs = await call.stores.files.all_followed(call.thread, read)
    if path not in results.made and all(file.path != path for file in inputs.values()):
        raise Refused(f"{path} is neither a result of code, a chart, an export or a server, nor an input of one.")
    return f"Nothing that concerns {code(path)} is out of date."


async def _tell_the_agent(call: CommandCall, rebuilt: list[_Rebuilt], with_words: list[str]) -> None:
    names = ", ".join(f"{file.new.path} (version {file.new.number})" for file in rebuilt[:_MOST_LISTED])
    text = f"These were made again from newer data, so their earlier figures are old: {names}."
    if with_words:
        text += f" Words that were typed into {', '.join(with_words)} are unchanged, and may no longer hold."
    note = Entry(f"rebuild:{call.message.id}", Kind.NOTE, call.author.name, text, link=call.author.link)
    await call.stores.transcript.add(call.thread, note)


async def rebuild(call: CommandCall) -> Answer:
    stores, thread = call.stores, call.thread
    path, on_fetching = None, list[str]()
    if call.argument:
        fetch = refetch.Refetch(call, *await refetch.named(call))
        if not await _unless_stopped(call, asyncio.create_task(fetch.run())):
            has_saved = await stores.files.rebuilt_by(thread, call.message.id)
            return Answer(f"Stopped. {'Only that file was fetched again.' if has_saved else 'Nothing was rebuilt.'}")
        if fetch.question or fetch.has_failed:
            failure = "\n\n".join(["Nothing was rebuilt.", *fetch.lines])
            return Answer(fetch.question or failure, failed=fetch.has_failed)
        path, on_fetching = fetch.file.path, fetch.lines
    before = await results_of(stores, thread, depth=None)
    stale = set(before.out_of_date)
    wanted = stale if path is None else {path} if path in stale else before.fed_by(path)
    work = Rebuild(stores, thread, call.author)
    is_finished = await _unless_stopped(call, asyncio.create_task(work.run(before, wanted)))
    rebuilt = [await _rebuilt(call, new) for new in await stores.files.rebuilt_by(thread, call.message.id)]
    after = await results_of(stores, thread, depth=None)
    behind = await not_updated(after, depth=None)
    excerpts, lines = await _told(call, rebuilt)
    failures = [*work.problems.items()][:_MOST_LISTED]
    lines += [f"- {code(name)} keeps its old version. {plain(' '.join(why.split())[:400])}" for name, why in failures]
    told = {*after.out_of_date, *work.problems, *(file.new.path for file in rebuilt)}
    concerned = {path, *(file.new.path for file in rebuilt)}
    alone = [
        name
        for name, why in behind.items()
        if name not in told and (path in (None, name) or concerned & {why.file.path, why.because.path})
    ]
    lines += [await _left_alone(call, name, behind[name]) for name in alone[:_MOST_LISTED]]
    lines += await _used_as_they_came(call, after, rebuilt)
    jobs = await stores.recipes.details_of(file.new for file in rebuilt)
    lines += [f"- **Check this:** {plain(warning)}" for job in jobs for warning in job.remarks.warnings][:_MOST_LISTED]
    documents = await _unread(call, rebuilt, after)
    lines = [*on_fetching, *lines]
    not_fetched = await refetch.not_fetched(call, after, path)
    if not (lines or documents) and is_finished:
        return Answer("\n\n".join(filter(None, [await _nothing_to_do(call, before, path), "\n".join(not_fetched)])))
    changed = [file for file in rebuilt if file.has_changed and file.new.path not in after.out_of_date]
    typed = await _typed(call, changed)
    if rebuilt:
        await _tell_the_agent(call, rebuilt, [*typed])
    heading = f"Rebuilt {counted(len(rebuilt), 'file')}." if rebuilt else "Nothing was rebuilt."
    heading = heading if is_finished else f"Stopped. {heading}"
    if left := len(after.out_of_date):
        heading += f" {counted(left, 'result')} {'is' if left == 1 else 'are'} still out of date."
    will_reread = is_finished and call.agent is not None
    parts = [heading, *excerpts, "\n".join([*lines, *not_fetched]), _quoted(typed)]
    if documents:
        names = ", ".join(code(file.new.path) for file in documents[:_MOST_LISTED])
        then = (
            "I will reread before I send anything." if will_reread else f"{call.spelled('rebuild')} has me reread them."
        )
        parts.append(f"The sentences in {names} may no longer fit the figures. {then}")
    return Answer(
        "\n\n".join(filter(None, parts)),
        uploads=tuple(file.new.id for file in changed if file.was_sent and not file.new.unread)[:_MOST_SENT],
        buttons=(FILES_BUTTON,),
        failed=bool(failures),
        for_the_agent=_to_reread(documents, [*behind]) if documents and will_reread else "",
    )
