"""Every message passes here before it is stored, so that no login's address is stored in the clear.

In a person's own DM, the address becomes a command that holds it sealed. Anywhere else it is made void, before the
message is acknowledged. What is left of the message is remembered, and asks for nothing.
"""

import contextlib
import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

from agent.db.database import Database
from agent.errors import Refused
from agent.text.callbacks import callbacks_in
from bot.background import Background
from bot.chat.access import Access
from bot.chat.errors import Rejected, Unavailable
from bot.chat.ports import Adapter
from bot.chat.records import Message, Origin, Sender
from bot.chat.retry import persist
from bot.intake.connecting import Connecting
from bot.scope import pastes
from bot.store import unkept

VOID = (
    "A message of yours held the address of a login. That counts only as its owner's plain message in a DM with me, "
    "so it is now void, and I have not kept it. To log in, start again with the connect command."
)
NOT_THE_END = (
    "That is a login's link, or a page on its way. Open the link and agree, and then paste the address of the page "
    "that cannot be loaded."
)
THE_REST = "I have not acted on the rest of that message. If it was for me, please send it again."
_MOST = 5  # addresses that one message may finish


class Screening:
    def __init__(self, adapter: Adapter, database: Database, access: Access, connecting: Connecting) -> None:
        self._adapter = adapter
        self._database = database
        self._access = access
        self._connecting = connecting
        self._background = Background()

    async def of(self, messages: Sequence[Message], answer_from: float | None) -> list[Message]:
        """What is to be stored in their place. `answer_from` is None for an event."""
        if not self._connecting.has_servers:
            return list(messages)
        return [kept for message in messages for kept in await self._screened(message, answer_from)]

    async def words(self, text: str) -> str:
        """Those of a search, which is no message."""
        if not self._connecting.has_servers:
            return text
        await self._connecting.void(callbacks_in(text))
        return pastes.without_logins(text)

    async def _screened(self, message: Message, answer_from: float | None) -> list[Message]:
        if message.is_unattended:
            return [message]
        if (clean := pastes.cleaned(message)) == message:
            return [message]
        own, at = callbacks_in(message.text), max(message.sent_at, message.edited_at)
        is_a_near_miss = self._connecting.is_in_use and message.direct and clean.text == pastes.REMOVED
        is_a_persons = (bool(own) or is_a_near_miss) and not message.is_from_a_bot
        clean = replace(clean, had_a_paste=is_a_persons and message.is_in_chat)
        has_more = clean.had_a_paste and pastes.has_other_words(clean)
        passed_on = [address for address in pastes.passed_on_in(message) if address not in own]
        is_allowed = not self._access.refusal(message.speaker_id, "", "", message.sender)
        is_in_time = at >= (answer_from or 0)
        if not (is_a_persons and message.direct and is_allowed and is_in_time and self._connecting.is_in_use):
            if await self._connecting.void([*own, *passed_on]) or (own and is_a_persons and answer_from is None):
                await self._tell(message, VOID, has_more)
            return [clean]
        await self._connecting.void([*own[_MOST:], *passed_on])
        if not self._access.covers(message.channel, message.parent):  # where nothing is stored, so it cannot wait
            said = await self._connecting.finish(message.speaker_id, own[:_MOST]) or NOT_THE_END
            await self._tell(message, said.replace("`", ""), has_more=False)
            return []
        sealed = self._connecting.logins.seal(json.dumps([own[:_MOST], has_more]))
        command = replace(message.wordless(), text="!connect", sealed=sealed, origin=Origin.CLICK, sent_at=at)
        if not message.is_in_chat:
            return [command]
        digest = hashlib.sha256("".join(own[:1]).encode()).hexdigest()[:8]  # an edit may bring another address
        return [replace(command, id=f"login:{message.id}:{digest}", edited_at=0), clean]

    async def _tell(self, message: Message, text: str, has_more: bool) -> None:
        """Once, however many workers hear it."""
        if message.sender not in (Sender.MEMBER, Sender.LATECOMER):
            return
        async with self._database.transaction(message.thread, urgent=True) as tx:
            is_new = await unkept.note_refusal(tx, replace(message, sent_at=max(message.sent_at, message.edited_at)))
        if is_new:
            self._background.spawn(self._send(message.wordless(), f"{text} {THE_REST}" if has_more else text))

    async def _send(self, message: Message, text: str) -> None:
        try:
            await persist(lambda: self._adapter.send_dm(message.speaker_id, text, ""), tries=3)
        except (Rejected, Unavailable):
            with contextlib.suppress(Rejected, Unavailable):
                await self._adapter.whisper(message, text)

    async def close(self) -> None:
        await self._background.close()


async def finish(connecting: Connecting, command: Message) -> str:
    """What the command that stands for a paste does."""
    try:
        addresses, has_more = json.loads(connecting.logins.unseal(command.sealed))
    except Refused as refusal:
        return str(refusal)
    said = await connecting.finish(command.speaker_id, addresses) or NOT_THE_END
    return f"{said}\n\n{THE_REST}" if has_more else said
