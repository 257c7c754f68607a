"""Which watch, if any, a bot's post sets off. Only a top-level post does, and we answer only in its thread."""

from dataclasses import replace

from agent import prompts
from agent.db.database import Transaction
from agent.store.transcript import FOLLOW_UP
from bot.chat.markdown import plain
from bot.chat.records import Message, Origin, Sender
from bot.store import followups
from bot.store.followups import FollowUp

AN_HOUR = 10  # posts that one watch takes up
_HOUR = 3600


def _is_by(post: Message, watch: FollowUp) -> bool:
    """Any app can take any name, so that counts only until an id is known."""
    return watch.source_id == post.speaker_id if watch.source_id else watch.source.casefold() == post.speaker.casefold()


def may_be_one(post: Message, *, is_live: bool) -> bool:
    """An edit is no new post, but history has a post that we missed only as it is now."""
    answers_us, is_an_edit = post.mentions_bot and bool(post.quotes), is_live and post.edited_at
    return post.sender == Sender.BOT and post.is_top_level and not (post.direct or is_an_edit or answers_us)


async def set_off(tx: Transaction, post: Message) -> tuple[Message | None, Message | None]:
    """The request that takes it up; or else, at the start of a storm, a notice for the watch's own thread."""
    watches = await followups.watches_of(tx, post.channel)
    watches.sort(key=lambda w: w.source.casefold() != post.speaker.casefold())  # one webhook may use several names
    watch = next((w for w in watches if _is_by(post, w) and w.asked.sent_at < post.sent_at and not w.is_paused), None)
    if watch is None:
        return None, None
    # Those that were taken up, and the negative of one that was not, which says that the notice has been given.
    known = await followups.held_posts(tx, watch)
    recent = [at for at in known if abs(at) > post.sent_at - _HOUR]
    if sum(at > 0 for at in recent) < AN_HOUR and all(at > 0 or post.sent_at > -at for at in known):
        await followups.note_posts(tx, watch, post.speaker_id, [*recent, post.sent_at])
        return _request(watch, post), None
    is_new = not any(at < 0 for at in recent)
    newest = max([post.sent_at, *(-at for at in known)])
    await followups.note_posts(tx, watch, post.speaker_id, [*(at for at in recent if at > 0), -newest])
    text = (
        f"{plain(watch.source)} has posted more than {AN_HOUR} times in an hour. "
        f"{watch.name} takes up no more than that, so some posts will go unanswered."
    )
    return None, watch.asked.standing_in(Origin.TIMER, f"storm:{watch.number}:{post.id}", text) if is_new else None


def _request(watch: FollowUp, post: Message) -> Message:
    owner = watch.asked
    text = prompts.ALERT.format(source=watch.source, number=watch.number, owner=owner.speaker, note=watch.note)
    request = owner.standing_in(Origin.ALERT, f"{FOLLOW_UP}alert:{post.id}", text)
    return replace(
        request,
        thread=post.thread,
        parent=post.parent,
        link=post.link,
        sent_at=post.sent_at + 0.001,
        starts_thread=post.starts_thread,
        task=watch.key,
    )
