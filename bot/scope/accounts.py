"""What a message's model calls are booked under."""

from agent.db.database import Reader
from agent.store.usage import DIRECT, Account
from agent.text.lines import storable
from bot.chat.commands import in_terminal
from bot.chat.records import Message
from bot.store import threads
from bot.store.threads import Thread


async def account_of(reader: Reader, asked: Message, channel_name: str) -> Account:
    name, routine = storable(asked.speaker), (0, 0)
    if asked.run_of:  # by the thread's number, which leads nowhere once the thread is erased
        home = await threads.get(reader, asked.run_of[0])
        routine = (home.id if home else 0, asked.run_of[1])
    thread = Thread.begun_by(asked)
    if in_terminal(asked):
        return Account(name, thread.home, routine=routine)
    if asked.direct:
        return Account(name, DIRECT, channel_tells_thread=True, routine=routine)
    channel = thread.parent or thread.channel
    return Account(name, channel, storable(channel_name), thread.key == f"{thread.platform}:{channel}", routine)
