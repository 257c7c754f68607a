"""A person's own logins. A paste in their DM comes here too, as a command that holds the address sealed."""

from bot.chat.answer import Answer
from bot.commands.call import CommandCall
from bot.intake import screening


async def connect(call: CommandCall) -> Answer:
    if call.message.sealed:
        return Answer(await screening.finish(call.connecting, call.message))
    return Answer(await call.connecting.command(call.message.speaker_id, "connect", call.argument))


async def disconnect(call: CommandCall) -> Answer:
    if not call.argument:
        raise call.misused()
    return Answer(await call.connecting.command(call.message.speaker_id, "disconnect", call.argument))
