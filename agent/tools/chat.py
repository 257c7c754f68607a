"""Reading a channel or a thread from the platform. A long one is offloaded to a view, which is stored nowhere."""

import re
import time

from agent import prompts
from agent.context.budget import fitting
from agent.context.state import Run
from agent.errors import Refused
from agent.store import evidence
from agent.store.transcript import zone_named
from agent.text import paths
from agent.text.lines import head, read_call, size_label
from agent.text.recurrence import moment_of
from agent.text.tokens import tokens
from agent.tools.elsewhere import borrowed
from agent.tools.spec import Call, Result, Unsaid, room, tool

_VIEW = re.compile(rf"{paths.CHAT}(\d{{1,11}})-(\d{{1,11}})-(.+)\.txt")


def _moment(since: str | None, zone: str) -> int:
    try:
        return max(int(moment_of(since, str(zone_named(zone))).timestamp()), 0) if since else 0
    except (ValueError, KeyError, OverflowError):
        raise Refused("since must be ISO 8601, like 2026-03-31 or 2026-03-31T09:00.") from None


@tool(
    "Reading the chat {where}",
    "Read this channel's messages, or those of a #channel or a linked thread. since is ISO 8601.",
    paged=True,
    recorded=False,
)
async def read_chat(runtime: Call, where: str | Unsaid = None, since: str | Unsaid = None) -> Result:
    run = runtime.context
    read = await run.turn.reach.chat(where or "", _moment(since, run.turn.zone), int(time.time()) + 1)
    evidence.current().places.append(read.name)
    notes = [f"[Cut: {cut}]" for cut in read.cuts]
    if not read.text:
        return borrowed(runtime, "\n".join([f"There are no messages in {read.what} for that time.", *notes]))
    text, most = read.text, room(runtime).inline * 0.8
    if tokens(text) > most:
        path = f"{paths.CHAT}{int(read.since)}-{int(read.until)}-{read.name}.txt"
        run.chats[path], text = text, head("\n".join(fitting(text.split("\n")[::-1], most)[::-1]), most)
        size = size_label(len(read.text.encode()))
        notes.append(f"[Only the end is shown. All {size} is in {path}: use {read_call(path)} or grep with that path.]")
    heading = f"From {read.what}, oldest first, in {zone_named(run.turn.zone)} time. ↳ marks a reply."
    return borrowed(runtime, "\n".join([heading, prompts.material(text), *notes]))


async def chat_text(run: Run, path: str) -> str:
    """One turn reads it from the platform once, so that its lines keep their numbers. The scope is asked each time."""
    if not (view := _VIEW.fullmatch(path)):
        raise Refused(f"{path} was not found. Use a path that read_chat gave.")
    if path in run.chats:
        await run.turn.reach.require(view[3])
    else:
        run.chats[path] = (await run.turn.reach.chat(view[3], int(view[1]), int(view[2]))).text
    evidence.current().places.append(view[3])
    return run.chats[path]
