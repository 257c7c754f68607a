"""Commands about the bot itself. `stop` and `follow` take effect in the intake; here they only answer."""

from agent.errors import Refused
from bot.chat.answer import Answer
from bot.chat.commands import help_text, in_terminal
from bot.commands.call import CommandCall
from bot.store import approvals, questions


async def help(call: CommandCall) -> Answer:
    terminal = in_terminal(call.message)
    return Answer(help_text("/" if terminal else "!", terminal=terminal))


async def stop(call: CommandCall) -> Answer:
    if (waiting := await approvals.pending(call.database, call.thread)) and not waiting.decided:
        return Answer(f"Nothing is running. A call waits for approval, and {call.spelled('deny')} refuses it.")
    return Answer("Nothing is running.")


async def follow(call: CommandCall) -> Answer:
    match call.argument.lower():
        case "on":
            return Answer("I will answer every message in this thread.")
        case "off":
            return Answer("I will answer only mentions in this thread, and still remember the rest.")
    raise call.misused()


async def attach(call: CommandCall) -> Answer:
    if not call.message.attachments:
        raise call.misused()
    return Answer("")  # every command reports the files that came with it


async def refused_decision(call: CommandCall) -> Answer:
    """The intake hands a good decision to the agent, so only a refused one comes here."""
    said = call.message
    reason = await approvals.refusal(call.database, call.thread, said.speaker_id, sent_at=said.sent_at)
    if not await approvals.pending(call.database, call.thread):
        if await questions.unanswered(call.database, call.thread):
            reason = "No call waits for approval. A question is answered with a choice, or in your own words."
        elif await questions.for_logins(call.database, call.thread):
            reason = f"No call waits for approval. One waits for a login, and {call.spelled('stop')} ends that wait."
    raise Refused(reason or "Nothing was waiting when you sent that.")
