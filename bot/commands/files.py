"""Commands that list, show and send a thread's files and its channel's. None calls the model."""

import math
import re
from functools import partial

from agent.errors import Refused
from agent.store.content import DOCUMENT, IMAGE, OPAQUE
from agent.store.standing import UNREAD, Standing, standing_of
from agent.store.versions import Version
from agent.text import paths
from agent.text.lines import counted, lines_of, size_label
from bot.attachments.export import ARCHIVES, CHANNELS_ARCHIVE
from bot.chat.actions import Action, Verb
from bot.chat.answer import ARCHIVE, FILES_BUTTON, REBUILD_BUTTON, Answer
from bot.chat.markdown import code, fenced, linked, plain
from bot.chat.records import Button
from bot.chat.split import with_fence_closed
from bot.commands import recipes, workspace
from bot.commands.arguments import present, target, with_two_numbers
from bot.commands.call import CommandCall
from bot.commands.pages import page_of

PAGE = 50
_CHANNEL = paths.CHANNEL.removesuffix("/")
SHOWN_CHARS, _PRINTED_CHARS = 10_000, 1500

_PAGE_AT_END = re.compile(r"(.*\s)?([0-9]{1,6})", re.DOTALL)


def _excerpt(call: CommandCall, text: str, length: int, version: Version, language: str = "") -> str:
    shown = fenced("\n".join(lines_of(text[:SHOWN_CHARS])), language)
    if length <= SHOWN_CHARS:
        return shown
    return (
        f"{shown}\nThat is the first {SHOWN_CHARS:,} of {length:,} characters. "
        f"{call.spelled(f'get {version.path} {version.number}')} sends the whole file."
    )


async def _is_a_folder(call: CommandCall, name: str) -> bool:
    return bool(name) and (await call.stores.files.listing(call.thread, name, limit=0))[1] > 0


async def _folder_and_page(call: CommandCall) -> tuple[str, int]:
    """A number at the end is a page, unless a folder's name ends in it."""
    whole = paths.folder(call.argument)
    match = _PAGE_AT_END.fullmatch(call.argument)
    if match is None or ("/ " not in call.argument and await _is_a_folder(call, whole)):
        return whole, 1
    return paths.folder(match[1] or ""), max(int(match[2]), 1)


async def _next_page(call: CommandCall, folder: str, page: int) -> str:
    argument = f"{folder} {page + 1}".strip()
    if await _is_a_folder(call, argument):
        argument = f"{folder}/ {page + 1}"
    return call.spelled(f"files {argument}")


def _line(call: CommandCall, version: Version, old: Standing | None) -> str:
    facts = [
        size_label(version.size),
        f"v{version.number}",
        call.when(version.saved_at),
        f"**{old.mark}**" if old else "",
    ]
    return " · ".join(filter(None, [f"- {code(version.path)}", workspace.whose(version), *facts]))


async def files(call: CommandCall) -> Answer:
    folder, page = await _folder_and_page(call)
    versions, total = await call.stores.files.listing(call.thread, folder, (page - 1) * PAGE, PAGE)
    pages = math.ceil(total / PAGE)
    if total and not versions:
        raise Refused(f"There is no page {page}: the last is {pages}.")
    first, shared = ([], 0) if folder or page > 1 else await workspace.of_the_channel(call.stores)
    old = await standing_of(call.stores, [*versions, *first])
    stale = any(standing.can_be_rebuilt for standing in old.values())
    heading = (
        f"**{counted(total, 'file')}**" if total else f"No files in {code(folder)}." if folder else "No files yet."
    )
    above = []
    if shared:
        heading = f"{heading} of this thread" if total else "This thread has no files of its own yet."
        more = (
            f". These are the newest, and {call.spelled(f'files {_CHANNEL}')} lists all" if shared > len(first) else ""
        )
        rows = [_line(call, version, old.get(version.path)) for version in first]
        above = ["\n".join([f"**{counted(shared, 'file')}** of the channel{more}", *rows])]
    lines = [heading, *(_line(call, version, old.get(version.path)) for version in versions)]
    hints = [f"{call.spelled('rebuild')} makes those again from their new inputs."] if stale else []
    if page < pages:
        hints.append(f"Page {page} of {pages}. Next: {await _next_page(call, folder, page)}")
    if not folder and (saved := (await call.stores.files.listing(call.thread, "context", limit=0))[1]):
        hints.append(f"The agent's working notes ({saved}) are folded away: {call.spelled('files context')}")
    choices = tuple(Button(version.path, Action(Verb.OPEN, version.id)) for version in [*first, *versions])
    buttons = (FILES_BUTTON, REBUILD_BUTTON) if stale else (FILES_BUTTON,)
    return Answer("\n\n".join([*above, "\n".join(lines), *hints]), buttons=buttons, choices=choices)


async def _chosen(call: CommandCall) -> Version:
    latest, numbers = await target(call, 1)
    return await call.stores.files.required_number(latest, numbers[0]) if numbers else present(call, latest)


async def show(call: CommandCall) -> Answer:
    latest, number, page = await with_two_numbers(call)
    version = present(call, latest) if number is None else await call.stores.files.required_number(latest, number)
    facts = [workspace.whose(version), size_label(version.size), call.when(version.saved_at)]
    heading = " · ".join(filter(None, [f"{code(version.path)} v{version.number}", *facts]))
    if not version.exists or version.form in (IMAGE, OPAQUE):
        return Answer(
            f"{heading}\n{fenced((await workspace.readable(call.stores.reader, version, 0, SHOWN_CHARS))[0])}"
        )
    page = page or 1
    paged = partial(page_of, name=version.name, number=page, is_a_document=version.form == DOCUMENT)
    text, pages = await call.stores.reader.on_text(version, paged)
    if page > max(pages, 1):
        raise Refused(f"There is no page {page}: the last is {max(pages, 1)}.")
    following = f" Next: {call.spelled(f'show {version.path} {version.number} {page + 1}')}" if page < pages else ""
    place = f"\n\nPage {page} of {pages:,}.{following}" if pages > 1 else ""
    return Answer(f"{heading}\n\n{with_fence_closed(text) or '(empty)'}{place}")


async def _zip(call: CommandCall, archive: int) -> Answer:
    """The channel's files have a zip of their own, so that they cannot make a thread's too large."""
    files, channel = call.stores.unshared().files, call.stores.files.spaces.channel
    shared = (await files.listing(channel, None, limit=0))[1] if channel else 0
    space, more = channel, ""
    if archive == ARCHIVE:
        space = call.thread
        more = f"\n{call.spelled(f'get {_CHANNEL}')} sends the channel's {counted(shared, 'file')}." if shared else ""
    if not (total := (await files.listing(space, None, limit=0))[1]):
        raise Refused(f"No files yet.{more}")
    unread = len(await files.unread(space))
    mark = f" · **{unread:,} {UNREAD}** since a rebuild changed their figures" if unread else ""
    return Answer(f"{code(ARCHIVES[archive])} · {counted(total, 'file')}{mark}{more}", uploads=(archive,))


async def get(call: CommandCall) -> Answer:
    if call.argument.lower() == "all":
        return await _zip(call, ARCHIVE)
    if paths.given(call.argument) == _CHANNEL and not await call.stores.files.latest(call.thread, _CHANNEL):
        return await _zip(call, CHANNELS_ARCHIVE)
    version = (await _chosen(call)).with_content()
    old = (await standing_of(call.stores, [version])).get(version.path)
    mark = f" · **{old.mark}**\n{plain(recipes.staleness(old))}" if old else ""
    return Answer(f"{code(version.path)} v{version.number} · {size_label(version.size)}{mark}", uploads=(version.id,))


async def _how_it_was_made(call: CommandCall, version: Version) -> list[str]:
    if (told := await recipes.recipe_of(call.stores, version)) is None:
        return []
    lines = ["", plain(told.sentence)]
    if old := (await standing_of(call.stores, [version])).get(version.path):
        remedy = f" {call.spelled('rebuild')} makes it again." if old.can_be_rebuilt else ""
        lines.append(plain(recipes.staleness(old)) + remedy)
    lines += [fenced(told.body[:SHOWN_CHARS], told.language)] if told.body else []
    lines += ["It printed:", fenced(told.printed[:_PRINTED_CHARS])] if told.printed else []
    is_cut = len(told.body) > SHOWN_CHARS or len(told.printed) > _PRINTED_CHARS
    return [*lines, "That is cut short. The file browser has all of it."] if is_cut else lines


async def _in_a_history(call: CommandCall, version: Version, path: str) -> str:
    link, when = "" if workspace.is_the_teams(version) else version.link, call.when(version.saved_at)
    source = await workspace.made_from_where(call.stores, version)
    ending = f"{when} · {linked(source, link)}" if source else linked(when, link)
    return f"- {plain(workspace.label(version, path))} · {plain(workspace.summary(version))} · {ending}"


async def history(call: CommandCall) -> Answer:
    latest, numbers = await target(call, 1)
    versions = await call.stores.files.trail(call.thread, latest.path)
    asked = await call.stores.files.required_number(latest, numbers[0]) if numbers else None
    earlier = sum(version.path != latest.path for version in versions)
    elsewhere = f", and {earlier:,} under other names" if earlier else ""
    whose = f" ({own})" if (own := workspace.whose(latest)) else ""
    lines = [f"{code(latest.path)}{whose} has {counted(len(versions) - earlier, 'version')}{elsewhere}:"]
    lines += [await _in_a_history(call, version, latest.path) for version in versions[:PAGE]]
    if len(versions) > PAGE:
        lines.append(f"\nThese are the newest {PAGE}. The others can still be shown and restored by number.")
    made = asked or next((version for version in versions if version.recipe), latest)
    return Answer("\n".join([*lines, *await _how_it_was_made(call, made)]))


async def diff(call: CommandCall) -> Answer:
    latest, named_first, second = await with_two_numbers(call)
    second = latest.number if second is None else second
    first = second - 1 if named_first is None else named_first
    new = await call.stores.files.required_number(latest, second)
    old = await call.stores.files.required_number(latest, first) if named_first is not None or first else None
    old = old or await call.stores.files.by_id(new.origin or 0)
    text = await workspace.difference(call.stores.reader, old, new)
    heading = f"{code(latest.path)} {plain(workspace.label(old, new.path)) if old else 'nothing'} → v{second}"
    return Answer(
        f"{heading}\n{_excerpt(call, text, len(text), new, 'diff')}" if text else f"{heading}: no difference."
    )
