"""A routine's reports. Each is a reply, a version of the routine's file, and a part of the next runs' requests."""

from dataclasses import replace

from agent import prompts
from agent.db.database import Transaction
from agent.store import transcript
from agent.store.files import rows
from agent.store.stores import Stores
from agent.store.transcript import Entry
from agent.store.versions import Version
from agent.text import paths


def path_of(routine: int) -> str:
    return f"{paths.REPORTS}{routine}.md"


def cause_of(turn: int) -> str:
    return f"report:{turn}"


async def take_back(tx: Transaction, stores: Stores, thread: str, reply: Entry) -> list[Version]:
    """From the runs that were given it. Returns its version, if the reply is a report, for the caller to remove."""
    if (report := await rows.caused_by(tx, thread, cause_of(reply.turn or 0))) is None:
        return []
    later = [version.saved_at for version in await rows.of_paths(tx, thread, [report.path]) if version.id > report.id]
    for run in await transcript.ours_between(tx, thread, report.saved_at, min(later, default=None)):
        if report.path in run.text:
            await stores.transcript.put(tx, thread, replace(run, text=prompts.without_the_report(run.text)))
    return [report]
