"""A turn's or a command's answer. It is stored first, and then delivered for as long as that takes."""

import logging
from dataclasses import replace

from agent.errors import Refused
from agent.store.files import FileStore
from bot import metrics
from bot.attachments.export import zipped
from bot.chat.answer import Answer
from bot.chat.errors import Rejected, Unavailable
from bot.chat.markdown import code
from bot.chat.ports import Adapter, Reply
from bot.chat.records import Activity, Draft, Memo, Message, Posted
from bot.chat.retry import persist

log = logging.getLogger(__name__)


async def send_file(adapter: Adapter, files: FileStore, asked: Message, version_id: int) -> str:
    """Upload one file. Returns a notice if that failed, and else nothing."""
    version = await files.by_id(version_id)
    name = version.path.rsplit("/", 1)[-1] if version else "files.zip"
    try:
        data = await files.data(version) if version else await zipped(files, asked.thread)
        await persist(lambda: adapter.upload(asked, name, data), tries=3)
    except (Refused, Rejected, Unavailable) as error:
        return f"{code(name)} could not be uploaded: {error}. It is still saved here."
    return ""


async def deliver(
    answer: Answer,
    asked: Message,
    reply: Reply,
    memo: Memo,
    adapter: Adapter,
    files: FileStore,
    activities: tuple[Activity, ...] = (),
) -> Posted | None:
    """Returns None if the thread can no longer be posted to."""
    notices: dict[str, str] = memo.data.setdefault("uploads", {})
    for version_id in answer.uploads:
        if str(version_id) not in notices:
            # An upload cannot be looked up, so one that a crash interrupts is reported, not repeated.
            notices[str(version_id)] = "I restarted during an upload. If the file is missing, ask for it again."
            await memo.save()
            notices[str(version_id)] = await send_file(adapter, files, asked, version_id)
            await memo.save()
    # Whatever was still running when the turn ended must not spin for ever.
    ended = tuple(replace(a, status="error") if a.status == "in_progress" else a for a in activities)
    text = "\n\n".join(filter(None, [answer.text, *notices.values()]))
    draft = Draft(
        text,
        ended,
        plan=tuple(replace(item, status="pending") if item.status == "in_progress" else item for item in answer.plan),
        footer=answer.footer,
        buttons=answer.buttons,
        choices=answer.choices,
        failed=answer.failed or any(notices.values()),
        waits=bool(answer.calls),
    )
    try:
        posted = await persist(lambda: reply.finish(draft))
        if answer.nudge:
            nudge = adapter.reply(asked, replace(memo, tag=f"{memo.tag}-nudge", data=memo.data.setdefault("nudge", {})))
            await persist(lambda: nudge.finish(Draft(answer.nudge, mention=True, buttons=answer.nudge_buttons)))
    except Rejected as error:
        metrics.ERRORS.labels("platform").inc()
        log.warning("The reply cannot be delivered: %s", error)
        return None
    return posted
