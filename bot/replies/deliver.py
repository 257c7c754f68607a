"""A stored answer is delivered for as long as that takes: its files, its reply, and then its ping."""

import logging
from dataclasses import replace

from agent.errors import Refused
from agent.store import outgoing
from agent.store.stores import Stores
from bot import metrics
from bot.attachments.export import ARCHIVES, space_of, zipped
from bot.chat.answer import Answer
from bot.chat.errors import Rejected, Unavailable
from bot.chat.markdown import code
from bot.chat.ports import Adapter, Reply
from bot.chat.records import Activity, Draft, Message, Posted
from bot.chat.retry import persist
from bot.store.turns import OpenTurn

log = logging.getLogger(__name__)

_INTERRUPTED = "I restarted during an upload. If the file is missing, ask for it again."
_FILES_ARE = "Files are in the thread"
_GONE = "A file that I meant to send has been removed for good, so it was not sent."


async def _send_file(adapter: Adapter, stores: Stores, asked: Message, version_id: int) -> str:
    """Returns a notice if it failed, and else nothing."""
    version = await stores.files.by_id(version_id)
    if version is None and version_id not in ARCHIVES:
        return _GONE
    name = version.name if version else ARCHIVES[version_id]
    try:
        async with outgoing.loaded(stores, version) if version else zipped(stores, space_of(version_id, asked)) as data:
            await persist(lambda: adapter.upload(asked, name, data), tries=3)
    except (Refused, Rejected, Unavailable) as error:
        return f"{code(name)} could not be uploaded: {error}. It is still saved here."
    if version:
        await stores.files.note_sent(version)
    return ""


async def send_files(adapter: Adapter, stores: Stores, turn: OpenTurn, answer: Answer) -> None:
    """An upload cannot be looked up, so one that a crash interrupts is reported, and not repeated."""
    for version_id in answer.uploads:
        if version_id not in turn.memo.uploads:
            turn.memo.uploads[version_id] = _INTERRUPTED
            await turn.save_memo()
            turn.memo.uploads[version_id] = await _send_file(adapter, stores, turn.message, version_id)
            await turn.save_memo()


def _settled(items: tuple[Activity, ...], status: str) -> tuple[Activity, ...]:
    """Whatever was still running when the turn ended must not spin for ever."""
    return tuple(replace(item, status=status) if item.status == "in_progress" else item for item in items)


def _mentions(turn: OpenTurn) -> Draft:
    by_note: dict[str, list[str]] = {}
    for name, note in turn.memo.to_notify.values():
        by_note.setdefault(note, []).append(name[:40])
    lines = [f"{', '.join(names)}: {note}" if len(by_note) > 1 else note for note, names in by_note.items()]
    return Draft("\n".join(lines), mention=True, people=tuple(turn.memo.to_notify))


async def send_reply(
    adapter: Adapter, reply: Reply, turn: OpenTurn, answer: Answer, activities: tuple[Activity, ...] = ()
) -> Posted | None:
    """Returns None if it is quiet, or the thread can no longer be posted to."""
    notices = [notice for notice in turn.memo.uploads.values() if notice]
    has_sent = len(notices) < len(turn.memo.uploads)
    draft = Draft(
        "\n\n".join(filter(None, [answer.text, *notices])),
        _settled(activities, "error"),
        plan=_settled(answer.plan, "pending"),
        footer=" · ".join(filter(None, [_FILES_ARE if answer.in_channel and has_sent else "", answer.footer])),
        buttons=answer.buttons,
        choices=answer.choices,
        failed=answer.failed or bool(notices),
        waits=bool(answer.calls),
        asks=answer.asking is not None,
        needs_a_login=answer.login is not None,
        in_channel=answer.in_channel,
    )
    turn.memo.reply.has_status |= answer.ends_all_work
    try:
        posted = None if answer.is_quiet else await persist(lambda: reply.finish(draft))
        if answer.ping:
            ping = adapter.reply(turn.message, turn.ping_memo)
            people = (answer.approver,) if answer.approver else ()
            asking = Draft(answer.ping, mention=True, people=people, buttons=answer.ping_buttons)
            await persist(lambda: ping.finish(asking))
        if turn.memo.to_notify and answer.notifies:
            mentions = adapter.reply(turn.message, turn.mentions_memo)
            await persist(lambda: mentions.finish(_mentions(turn)))
    except Rejected as error:
        metrics.ERRORS.labels("platform").inc()
        log.warning("The reply cannot be delivered: %s", error)
        return None
    return posted
