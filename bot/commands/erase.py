"""`forget`: for whoever brought the bot into the thread, or an admin."""

import asyncio

from agent.errors import Refused
from bot.chat.answer import Answer
from bot.chat.errors import Rejected, Unavailable
from bot.commands.call import CommandCall
from bot.store import erasure, inbox, threads


async def _check_speaker(call: CommandCall) -> None:
    thread = await threads.get(call.database, call.thread)
    try:
        allowed = (thread and thread.starter == call.message.speaker_id) or await call.adapter.is_admin(call.message)
    except (Rejected, Unavailable):
        raise Refused("I cannot tell just now whether you are an admin. Nothing was erased.") from None
    if not allowed:
        raise Refused("Only the person who brought me into this thread, or an admin, can erase it.")


async def forget(call: CommandCall) -> Answer:
    if call.argument.lower() not in ("", "confirm"):
        raise call.misused()
    erased = await erasure.find_erased(call.database, call.thread)
    if not (erased and erased.covers(call.message, from_history=False)):  # else this is a second try, after a crash
        await _check_speaker(call)
        if not call.argument:
            return Answer(
                "This erases all that I hold of this thread: its messages, its files and their versions, and its "
                f"follow-ups. It cannot be undone. {call.spelled('get all')} sends you the files first. "
                f"To go ahead, say {call.spelled('forget confirm')}."
            )
        # An earlier command, such as `get all`, must finish first. Another process may be running it.
        while await inbox.has_earlier_commands(call.database, call.message, call.command.lane):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        await erasure.forget(call.stores, call.thread)
    await erasure.scrub(call.stores)
    return Answer("I have erased this thread. The messages in the chat itself are not mine to delete.")
