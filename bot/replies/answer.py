"""A turn's or a command's answer. It is stored first, and then delivered for as long as that takes."""

import json
import logging
from dataclasses import asdict, dataclass, replace

from agent.errors import Refused
from agent.files.store import FileStore
from bot import metrics
from bot.attachments.export import zipped
from bot.chat import Activity, Adapter, Button, Draft, Memo, Message, Posted, Rejected, Reply, Unavailable
from bot.replies.markdown import code
from bot.retry import persist

log = logging.getLogger(__name__)

ARCHIVE = 0  # in `uploads`, a zip of all the files
FILES_BUTTON = Button("Files", "files")


@dataclass(frozen=True)
class Answer:
    text: str
    footer: str = ""
    uploads: tuple[int, ...] = ()  # ids of versions
    buttons: tuple[Button, ...] = ()
    choices: tuple[Button, ...] = ()
    failed: bool = False
    plan: tuple[Activity, ...] = ()
    calls: tuple[str, ...] = ()  # ids of the calls that wait for approval
    nudge: str = ""  # said in a message of its own, which mentions the asker
    nudge_buttons: tuple[Button, ...] = ()

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Answer":
        fields = json.loads(text)
        for name in ("buttons", "choices", "nudge_buttons"):
            fields[name] = tuple(Button(**button) for button in fields[name])
        fields["plan"] = tuple(Activity(**item) for item in fields["plan"])
        return cls(**{**fields, "uploads": tuple(fields["uploads"]), "calls": tuple(fields["calls"])})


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
