"""Which watch, if any, a bot's post sets off. Only a top-level post does, and we answer only in its thread."""

import json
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
    watch, an_hour_ago = await followups.held(tx, watch), post.sent_at - _HOUR
    recent = [at for at in json.loads(watch.posts) if at > an_hour_ago]
    passed_over_at = watch.passed_over_at or 0
    is_told = passed_over_at > an_hour_ago  # the notice has been given for this storm
    if len(recent) < AN_HOUR and post.sent_at > passed_over_at:
        await followups.note_posts(
            tx, watch, post.speaker_id, [*recent, post.sent_at], passed_over_at if is_told else None
        )
        return _request(watch, post), None
    await followups.note_posts(tx, watch, post.speaker_id, recent, max(post.sent_at, passed_over_at))
    if is_told:
        return None, None
    text = (
        f"{plain(watch.source)} has posted more than {AN_HOUR} times in an hour. "
        f"{watch.name} takes up no more than that, so some posts will go unanswered."
    )
    return None, watch.asked.standing_in(Origin.TIMER, f"storm:{watch.number}:{post.id}", text)


def _request(watch: FollowUp, post: Message) -> Message:
    owner = watch.asked
    text = prompts.ALERT.format(
        source=watch.source, number=watch.number, owner=owner.speaker, note=watch.note, quiet=prompts.QUIET
    )
    request = owner.standing_in(Origin.ALERT, f"{FOLLOW_UP}alert:{post.id}", text)
    return replace(
        request,
        thread=post.thread,
        parent=post.parent,
        link=post.link,
        sent_at=post.sent_at + 0.001,
        starts_thread=post.starts_thread,
        run_of=watch.key,
        title=f"{watch.source} has posted.",
    )
