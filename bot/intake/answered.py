"""Work that the chat shows as done, though the database does not: so it was restored from a backup.

An answer is stored before it is posted. So a reply that no turn here accounts for was posted after the backup.
"""

from collections.abc import Sequence
from dataclasses import replace

from agent.db.database import Transaction
from agent.store.stores import Stores
from agent.store.transcript import FOLLOW_UP, has_message
from bot.chat.commands import parse
from bot.chat.history import History, OwnReply
from bot.chat.records import Origin
from bot.intake.receipts import answered_through, command_of
from bot.routines import restored
from bot.scope.pastes import without_logins
from bot.store import approvals, erasure, inbox, lost_work, questions, turns
from bot.store.inbox import AGENT, past
from bot.store.questions import TYPED, Wait
from bot.store.threads import Thread


async def _unaccounted(tx: Transaction, thread: Thread, replies: Sequence[OwnReply]) -> list[OwnReply]:
    pending = {row.message_id: row for row in await lost_work.pending(tx, thread.key)}
    is_delivering = any(row.lane == AGENT and row.is_delivering for row in pending.values())
    found, erased = [], await erasure.find_erased(tx, thread.key)
    for reply in replies:
        if erased and reply.sent_at <= erased.heard:  # a follow-up's number, and so its id, is used again afterwards
            continue
        if row := pending.get(reply.answers):
            is_news = not row.is_delivering
        else:
            is_recent = reply.sent_at > (thread.behind_since or 0) and bool(reply.answers or not is_delivering)
            is_news = is_recent and not await past.had_a_turn(tx, thread.key, reply.answers)
        if is_news and not any([await has_message(tx, thread.key, part.id) for part in reply.parts]):
            found.append(reply)
    return found


async def _may_have_run(tx: Transaction, waiting: Wait, history: History, news: Sequence[OwnReply]) -> bool:
    """Even the start of a later turn's reply is enough to say so."""
    thread = waiting.asked.thread
    has_begun = any(row.lane == AGENT and row.has_posted for row in await lost_work.pending(tx, thread))
    for reply in news:
        invocation = parse(asked) if (asked := command_of(reply, history)) else None
        is_known = all([await turns.of_a_part(tx, part) for part in reply.parts])
        is_a_turns = not is_known and (invocation is None or invocation.command.name == "approve")
        if is_a_turns and reply.sent_at > waiting.asked.sent_at and (reply.is_an_answer or not has_begun):
            return True
    return False


def _has_joined(request: past.Request, answer: OwnReply) -> bool:
    """A mention may have come with an edit that is later than the answer."""
    is_a_persons = request.lane == AGENT and not request.message_id.startswith(FOLLOW_UP)
    asked_later = request.mentioned and request.edited_at > answer.sent_at
    return is_a_persons and request.sent_at <= answered_through(answer) and not asked_later


async def pass_over(stores: Stores, thread: Thread, history: History) -> bool:
    """Follows the storing of the thread's messages. Returns whether there was any such work."""
    database, key = stores.database, thread.key
    if not history.replies:
        return False
    async with database.transaction(key) as tx:
        news = await _unaccounted(tx, thread, history.replies)
    if not news:
        return False
    await restored.move_timers_on(stores, key, [reply for reply in news if reply.is_an_answer])
    async with database.transaction(key) as tx:
        news = await _unaccounted(tx, thread, news)
        answers = [reply for reply in news if reply.is_an_answer]
        to_the_agent = {name for reply in answers for name in (reply.answers, f"{FOLLOW_UP}alert:{reply.answers}")}
        if (waiting := await approvals.pending(tx, key)) and await _may_have_run(tx, waiting, history, news):
            await approvals.drop(tx, key)
            to_the_agent.add(waiting.click_id)
        for wait in await questions.with_work(tx, key):  # no history shows a click, or a login
            if not wait.decided and not to_the_agent.isdisjoint((wait.click_id, wait.resumption_id)):
                await questions.settle(tx, wait, TYPED)
                await questions.blank(tx, wait)
        for row in await lost_work.pending(tx, key):
            is_named = row.message_id in (to_the_agent if row.lane == AGENT else {reply.answers for reply in news})
            if (is_named or any(_has_joined(row, reply) for reply in answers)) and not row.is_delivering:
                await lost_work.drop(tx, key, row)
        kept = {name for name, row in (await past.heard(tx, key)).items() if not row.is_deleted}
        for reply in answers:  # the intake has any from before the bot joined, unless the thread was once erased
            if (reply.sent_at >= thread.joined_at or reply.answers in kept) and not command_of(reply, history):
                text = without_logins(reply.text)  # in a DM, a login's link can pass for the start of a reply
                said = replace(reply.parts[0], text=text, origin=Origin.POST, speaker="Threadpad")
                if await inbox.seen(tx, said) is None:
                    await inbox.add(tx, said, AGENT, addressed=False, marked=False)
        await lost_work.open_turns(tx, key)
    return True
