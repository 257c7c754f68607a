"""What Slack sends us. Bolt acknowledges an event only after its listener has stored it."""

import asyncio
import html
import logging
import re
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from typing import Any, TypeVar

from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.error import BoltUnhandledRequestError

from bot.adapters.slack import blocks, changes, content, files
from bot.adapters.slack.api import SlackApi, SlackSaysNo
from bot.adapters.slack.manifest import SHORTCUT
from bot.adapters.slack.text import defuse
from bot.adapters.slack.workspace import Workspace
from bot.chat.actions import Action, Verb
from bot.chat.errors import Unavailable
from bot.chat.places import THE_CHANNELS
from bot.chat.ports import Host
from bot.chat.proxy import proxy_for
from bot.chat.records import Draft, Message, Screen, Sender, Viewer
from bot.chat.retry import persist
from bot.logs import loggable

log = logging.getLogger(__name__)

T = TypeVar("T")
Body = dict[str, Any]

_ACK_SECONDS = 2
_AT_ONCE_SECONDS = 0.3
_LOGIN = re.compile(r"[!/](connect|disconnect)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_LOADING = Screen("Files", "One moment…")
_CANNOT = Screen("Files", "I cannot show that just now. Nothing is lost, so please try again in a minute.")


class Listeners:
    def __init__(self, api: SlackApi, workspace: Workspace, host: Host, signing_secret: str | None) -> None:
        self._api = api
        self._workspace = workspace
        self._host = host
        workspace.ids.follow(host.channel_ids)
        self._tasks: set[asyncio.Task[Any]] = set()
        self.listening = asyncio.Event()  # clear while a gap has yet to be noted

        async def authorize() -> AuthorizeResult:
            ids: Body = {"team_id": workspace.team, "bot_user_id": workspace.user, "bot_id": workspace.bot}
            return AuthorizeResult(enterprise_id=None, bot_token=api.client.token, **ids)

        quiet = logging.getLogger("slack_bolt")
        quiet.setLevel(logging.ERROR)  # its warnings quote payloads
        self.app = app = AsyncApp(
            name="threadpad",
            logger=quiet,
            client=api.client,
            authorize=authorize,
            signing_secret=signing_secret or "",
            request_verification_enabled=signing_secret is not None,
            ignoring_self_events_enabled=False,  # it would also hide that a reply of ours was deleted
            process_before_response=True,
            raise_error_for_unhandled_request=True,
            attaching_conversation_kwargs_enabled=False,
        )
        app.use(self._with_first_ids)
        app.event("channel_id_changed")(self._on_new_id)
        app.event("message")(self._on_message)
        app.event("app_mention")(self._on_message)
        app.event("agent_session_stopped")(self._on_stop)
        app.event("app_home_opened")(self._on_home)
        for name in changes.OF_SCOPE:
            app.event(name)(self._on_change)
        for name in changes.DELETIONS:
            app.event(name)(self._on_channel_deleted)
        app.command(re.compile(".*"))(self._on_command)  # a team may have had to rename /files
        app.action(re.compile(f"^{blocks.ACTION}:"))(self._on_click)
        app.shortcut({"type": "message_action", "callback_id": SHORTCUT})(self._on_click)
        app.error(self._on_error)

    async def _on_error(self, error: Exception) -> BoltResponse:
        if isinstance(error, BoltUnhandledRequestError):
            return BoltResponse(status=200, body="")  # or Slack would send it again and again
        log.error("An event was not acknowledged, so Slack will send it again: %s", loggable(error))
        return BoltResponse(status=503, body="")

    async def _on_change(self, event: Body) -> None:
        if subjects := changes.subjects(event, self._workspace.user):
            await self._host.changed(subjects)

    async def _with_first_ids(self, body: Body, next_: Callable[[], Awaitable[BoltResponse]]) -> BoltResponse:
        try:
            await self._workspace.ids.exchange_in(body)
        except Exception:
            self._host.missed()
            raise
        return await next_()

    async def _on_new_id(self, event: Body) -> None:
        await self._workspace.ids.changed(event["old_channel_id"], event["new_channel_id"])
        await self._host.changed([THE_CHANNELS, self._workspace.ids.first(event["old_channel_id"])])

    async def _on_channel_deleted(self, event: Body) -> None:
        """Erasing cannot be undone, so Slack is asked too: the channel may live on as a private one, or by a new id."""
        try:
            await self._api.call(self._api.client.conversations_info, channel=event["channel"])
        except SlackSaysNo as rejection:
            if rejection.code == "channel_not_found":
                await self._host.channel_gone(event["channel"])

    async def _on_home(self, event: Body) -> None:
        async def publish() -> None:
            screen = await self._host.home(await self._placed(Viewer(event["user"]), None))
            await self._api.call(self._api.client.views_publish, user_id=event["user"], view=blocks.home(screen))

        if event.get("tab") == "home":
            self._later(publish())

    async def _on_message(self, event: Body, body: Body) -> None:
        await self._on_change(event)
        await self.listening.wait()
        channel = event["channel"]
        # A first message that has replies is not deleted, but changed into a tombstone.
        if event.get("subtype") == "message_deleted" or event.get("message", {}).get("subtype") == "tombstone":
            gone = {**event.get("message", {}), **event.get("previous_message", {})}
            ts = event.get("deleted_ts") or gone["ts"]
            thread = self._workspace.key(channel, gone.get("thread_ts") or ts)
            if not gone:  # so Slack does not say whose reply it was
                thread = await self._host.thread_holding(channel, ts) or thread
            return await self._host.receive(Message.deletion(thread, ts))
        if event.get("subtype") == "message_changed":
            changed = {"channel_type": event.get("channel_type"), **event["message"]}
            before = event.get("previous_message") or {}
            if content.has_gained(before, changed) or content.has_lost_a_file(before, changed):
                changed["edited"] = {"ts": event["ts"]}
            if "edited" not in changed:
                return  # a page's preview, or a new reply count
            event = changed
        if self._workspace.is_own(event):
            return
        shared = bool(body.get("is_ext_shared_channel"))
        try:
            message = await self._workspace.message(channel, event, may_be_shared=shared)
        except Unavailable:
            self._host.missed()  # Slack sends it again only three times
            raise
        if message:
            await self._host.receive(message)

    async def _on_stop(self, event: Body, body: Body) -> None:
        if not (ts := event.get("thread_ts")):
            return
        channel, user = event.get("channel") or event["channel_id"], event.get("user") or event.get("user_id", "")
        viewer = Viewer(user, channel, self._workspace.key(channel, ts))
        if user:
            viewer = await self._placed(viewer, event.get("user_team"), bool(body.get("is_ext_shared_channel")))
        if refusal := self._host.refusal(viewer):
            self._later(self._whisper(viewer, ts, refusal))
        elif not await self._host.stop(viewer):
            set_status = self._api.client.agents_sessions_setStatus
            self._later(self._api.call(set_status, channel_id=channel, thread_ts=ts, status="active"))

    async def _whisper(self, viewer: Viewer, ts: str | None, text: str) -> None:
        post = self._api.client.chat_postEphemeral
        await self._api.call(post, channel=viewer.channel, thread_ts=ts, user=viewer.id, text=text)

    def _later(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        def done(task: asyncio.Task[T]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                log.warning("A click or command could not be answered: %s", loggable(error))

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(done)
        return task

    async def _placed(self, viewer: Viewer, team: str | None, may_be_shared: bool = True) -> Viewer:
        is_outsider = await self._workspace.is_outsider(viewer.id, team, may_be_shared)
        return replace(viewer, sender=Sender.OUTSIDER if is_outsider else Sender.MEMBER)

    async def _browse(self, viewer: Viewer, team: str | None, action: Action) -> Screen:
        return await self._host.browse(await self._placed(viewer, team), action)

    async def _find(self, viewer: Viewer, team: str | None, words: str) -> Screen:
        return await self._host.find(await self._placed(viewer, team), html.unescape(words))

    async def _respond(self, url: str, payload: Body) -> None:
        async with self._api.http.post(url, json=payload, proxy=proxy_for(url)) as response:
            response.raise_for_status()

    async def _log_in(self, viewer: Viewer, team: str | None, name: str, argument: str, url: str) -> None:
        said = defuse(await self._host.log_in(await self._placed(viewer, team), name, html.unescape(argument)))
        await self._respond(url, {"response_type": "ephemeral", **blocks.message(Draft(said), complete=True)})

    async def _on_command(self, ack: AsyncAck, command: Body) -> None:
        text = command.get("text", "").strip()
        key, team = self._workspace.key_in(text), command.get("team_id")
        viewer = Viewer(command["user_id"], command["channel_id"], key or "")
        if login := _LOGIN.fullmatch(text) or _LOGIN.fullmatch(f"{command['command']} {text}"):
            self._later(self._log_in(viewer, team, login[1].lower(), login[2] or "", command["response_url"]))
            await ack()
            return
        is_a_search = bool(text) and not key
        browsing = self._later(
            self._find(viewer, team, text) if is_a_search else self._browse(viewer, team, Action(Verb.FILES))
        )
        await asyncio.wait([browsing], timeout=_ACK_SECONDS)
        if browsing.done():
            await ack(blocks.ephemeral(browsing.result()))
            return

        async def respond_late() -> None:
            await self._respond(command["response_url"], blocks.ephemeral(await browsing))

        self._later(respond_late())
        await ack()

    async def _on_click(self, ack: AsyncAck, body: Body) -> None:
        self._later(self._answer_click(body))
        await ack()

    async def _answer_click(self, body: Body) -> None:
        action = Action(Verb.FILES)  # the shortcut has none of its own
        for click in body.get("actions") or ():
            action = Action.decode((click.get("selected_option") or click)["value"])
        container, message = body.get("container", {}), body.get("message", {})
        channel = body.get("channel", {}).get("id") or container.get("channel_id", "")
        ts = message.get("thread_ts") or container.get("thread_ts") or message.get("ts")
        viewer = Viewer(body["user"]["id"], channel, self._workspace.key(channel, ts) if ts else "")
        if action.decides:
            line = await self._host.decide(await self._placed(viewer, body["user"].get("team_id")), action)
            await self._whisper(viewer, ts, line)
            return
        making = self._later(self._screen_for(viewer, body["user"].get("team_id"), action))
        if (view := body.get("view") or {}).get("type") == "modal":
            await self._fill(view["id"], making)
        elif container.get("is_ephemeral") and action.lists_files and body.get("response_url"):
            await self._respond(body["response_url"], {**blocks.ephemeral(await making), "replace_original": True})
        else:
            await self._open(body["trigger_id"], making)

    async def _screen_for(self, viewer: Viewer, team: str | None, action: Action) -> Screen:
        try:
            screen = await self._browse(viewer, team, action)
            if screen.download:
                outcome = await files.send_privately(self._api, viewer.id, screen.download)
                return replace(screen, text=f"{outcome}\n{screen.text}")
        except Exception as error:
            log.warning("A click could not be answered: %s", loggable(error))
            return _CANNOT
        return screen

    async def _open(self, trigger: str, making: asyncio.Task[Screen]) -> None:
        """A trigger lasts three seconds, so a screen that is not ready at once goes into a modal that is open."""
        await asyncio.wait([making], timeout=_AT_ONCE_SECONDS)
        screen = making.result() if making.done() else _LOADING
        opened = await self._api.call(self._api.client.views_open, trigger_id=trigger, view=blocks.modal(screen))
        if screen is _LOADING:
            await self._fill(opened["view"]["id"], making)

    async def _fill(self, view_id: str, making: asyncio.Task[Screen]) -> None:
        view = blocks.modal(await making)
        await persist(lambda: self._api.call(self._api.client.views_update, view_id=view_id, view=view), tries=3)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
