"""Reading a channel or a thread, in a bounded number of calls. Whatever is left out is stated."""

from dataclasses import replace
from datetime import UTC, datetime

from bot.adapters.slack import history
from bot.adapters.slack.api import SlackApi, SlackSaysNo
from bot.adapters.slack.content import Node
from bot.adapters.slack.workspace import Workspace
from bot.chat import places
from bot.chat.errors import Rejected, Unavailable
from bot.chat.places import Chat, Mark
from bot.chat.records import Message

CHECKED_POSTS = 900  # for new replies; Slack lists so many in one call
_MAIL_CHARS = 10_000
_TRIES = 2
_BROADCAST = Mark("A reply in a thread, also sent to the channel")
_NO_FIRST_POST = Mark("A reply. The first post of its thread is deleted, or is a notice of Slack's")


def _mail(file: Node) -> Mark:
    senders = [f"{sender.get('name') or ''} <{sender.get('address') or ''}>" for sender in file.get("from") or ()]
    body = file.get("plain_text") or file.get("preview_plain_text") or ""
    is_whole = bool(file.get("plain_text")) and len(body) <= _MAIL_CHARS
    extent = "" if is_whole else ". Only its start is shown" if body else ". Slack does not give its text"
    values = ", ".join(senders), file.get("subject") or file.get("title") or ""
    return Mark(f"Mail from {{}} with the subject {{}}{extent}", values, body[:_MAIL_CHARS])


def _last_reply(post: Node) -> float:
    return float(post.get("latest_reply") or post["ts"])


class Reading:
    def __init__(self, api: SlackApi, workspace: Workspace, channel: str, until: float) -> None:
        self._api = api
        self._workspace = workspace
        self._channel = channel
        self._until = until
        self._chat = Chat()

    async def _said(self, events: list[Node]) -> list[Message]:
        found = []
        for event in events:
            if message := await self._workspace.message(self._channel, event, may_be_shared=False):
                mails = [file for file in event.get("files") or () if file.get("filetype") == "email"]
                counts = {
                    f":{reaction['name']}:": reaction["count"] - (self._workspace.user in reaction.get("users", ()))
                    for reaction in event.get("reactions") or ()
                }
                self._chat.marks[message.id] = [*map(_mail, mails), *places.reactions(counts)]
                shown = {file.get("url_private_download") for file in mails}
                files = tuple(file for file in message.attachments if file.source not in shown)
                found.append(replace(message, attachments=files))
        return found

    async def _with_replies(self, ts: str, since: float, tries: int) -> list[Message]:
        events = await history.replies(self._api, self._channel, ts, since, tries=tries)
        events = list({event["ts"]: event for event in events if float(event["ts"]) < self._until}.values())
        if len(events) > places.MOST_REPLIES:
            events = [events[0], *events[1 - places.MOST_REPLIES :]]
            self._chat.cuts.append(places.NEWEST_REPLIES)
        said = await self._said(events)
        if said and said[0].id != events[0]["ts"]:
            self._chat.mark(said[0].id, _NO_FIRST_POST)
        return said

    async def thread(self, ts: str, since: float) -> Chat:
        try:
            self._chat.threads.append(await self._with_replies(ts, since, _TRIES))
        except SlackSaysNo as rejection:
            if rejection.code != "thread_not_found":
                raise
        return self._chat

    async def _posts(self, since: float, *, with_older: bool) -> list[Node]:
        """Newest first. The history says when each post last had a reply, but holds only those sent to the channel."""
        after, most = (0, CHECKED_POSTS) if with_older else (since, places.MOST_POSTS)
        listed = await history.newest_posts(self._api, self._channel, after, self._until, most + 1)
        new = [post for post in listed if float(post["ts"]) >= since]
        if new[places.MOST_POSTS :]:
            self._chat.cuts.append(places.NEWEST_POSTS)
        if with_older and listed[most:]:
            oldest = datetime.fromtimestamp(float(listed[most - 1]["ts"]), UTC)
            self._chat.cuts.append(
                f"Only the newest {most} posts, back to {oldest:%Y-%m-%d %H:%M} UTC, were checked for new replies."
            )
        new = new[: places.MOST_POSTS]
        return new + [
            post for post in listed[len(new) : most] if post.get("reply_count") and _last_reply(post) >= since
        ]

    async def channel(self, since: float, *, with_replies: bool) -> Chat:
        chat, posts = self._chat, await self._posts(since, with_older=with_replies and since > 0)
        answered = sorted((post for post in posts if post.get("reply_count")), key=_last_reply, reverse=True)
        opened = {}
        for post in answered[: places.MOST_THREADS if with_replies else 0]:
            try:  # as far as the budget has room now
                opened[post["ts"]] = await self._with_replies(post["ts"], since, tries=1)
            except Rejected:
                continue
            except Unavailable:
                break
        in_threads = {said.id for thread in opened.values() for said in thread}
        for post in reversed(posts):
            is_a_reply = post.get("thread_ts", post["ts"]) != post["ts"]
            if is_a_reply and post["ts"] in in_threads:
                continue
            if not (said := opened.get(post["ts"]) or await self._said([post])):
                continue
            chat.threads.append(said)
            if is_a_reply:
                chat.mark(said[0].id, _BROADCAST)
            elif post.get("reply_count") and post["ts"] not in opened:
                chat.mark(said[0].id, places.UNREAD)
            elif float(post["ts"]) < since:
                chat.mark(said[0].id, places.OLDER)
        chat.cuts += places.unread_threads(len(answered) - len(opened))
        return chat
