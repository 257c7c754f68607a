"""The far end of Slack: the Web API, Socket Mode and signed HTTP events, with Slack's limits."""

import asyncio
import contextlib
import hashlib
import hmac
import itertools
import json
import time
from collections import defaultdict, deque
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from bot.adapters.slack.manifest import manifest
from tests.fakes import slack_rules as rules
from tests.fakes.serving import Server, hang_up

TEAM, BOT, BOT_ID = "T1", "UBOT", "B1"
BOT_TOKEN, APP_TOKEN, SECRET = "xoxb-test-0123456789", "xapp-test-0123456789", "signing-secret-0123"


class No(Exception):
    """A Web API error code, and any other fields of the answer."""

    def __init__(self, code, **more):
        self.answer = {"ok": False, "error": code, **more}


class FakeSlack(Server):
    def __init__(self):
        self.scopes = set(manifest()["oauth_config"]["scopes"]["bot"])
        self.users = {BOT: {"name": "threadpad", "team_id": TEAM, "is_bot": True}}
        self.hidden = set()  # people whom it will not show
        self.bots = {}  # names, by id
        self.members = defaultdict(set)
        self.messages = defaultdict(list)
        self.files = {}
        self.channels = {"C1": {"name": "general"}}
        self.status = {}
        self.titles = {}  # of sessions
        self.stream_seconds = 300
        self.views = []
        self.responses = []  # to a response_url
        self.ephemerals = []
        self.calls = []
        self.refused = []  # the methods of the calls that were over their rate
        self.violations = []
        self.pings = []
        self.faults = defaultdict(deque)  # by method: an HTTP status, an error code, "lost", or an Event to wait for
        self.refuse = {}  # by method: an error code, every time
        self.trouble = None  # a function of the method that may return a fault
        self.rate = 1  # a multiple of the real limits
        self.page = 100
        self.hides_before = 0  # as a free plan does
        self.ack_seconds = 3
        self.sockets = []
        self.pick = lambda sockets: sockets[-1]  # Slack may send an event to any of them
        self.connections = 0
        self.silent = set()
        self.events_url = None
        self._recent = defaultdict(deque)
        self._acks = {}
        self._triggers = {}  # when each was given out
        self._ids = itertools.count(1)
        self._clock = 0.0

    def routes(self):
        return [
            web.route("*", "/api/{method}", self._api),
            web.get("/socket", self._socket),
            web.get("/files/{id}", self._download),
            web.post("/upload/{id}", self._upload),
            web.post("/respond", self._respond),
        ]

    def next_ts(self):
        self._clock = max(time.time(), self._clock + 0.00001)
        return f"{self._clock:.6f}"

    def start_counting(self, rate):
        """Earlier calls no longer count against any limit."""
        self.rate = rate
        self._recent.clear()

    def called(self, method):
        return [given for name, given in self.calls if name == method]

    def thread(self, channel, ts):
        return [m for m in self.messages[channel] if m.get("thread_ts", m["ts"]) == ts]

    # Events

    async def _socket(self, http):
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(http)
        socket.http = http
        await socket.send_json({"type": "hello"})
        self.sockets.append(socket)
        self.connections += 1
        try:
            with contextlib.suppress(ConnectionError):
                async for frame in socket:
                    if frame.type == aiohttp.WSMsgType.PING and socket not in self.silent:
                        await socket.pong(frame.data)
                    elif frame.type == aiohttp.WSMsgType.TEXT:
                        ack = json.loads(frame.data)
                        if (waiting := self._acks.get(ack["envelope_id"])) and not waiting.done():
                            waiting.set_result(ack.get("payload") or {})
        finally:
            self.sockets.remove(socket)
        return socket

    def drop_sockets(self):
        for socket in self.sockets:
            self.silent.add(socket)
            hang_up(socket.http)

    @property
    def live_sockets(self):
        return [socket for socket in self.sockets if socket not in self.silent]

    async def send(self, kind, payload, *, secret=SECRET, socket=None):
        """The acknowledgement's payload, or None if there was none within Slack's three seconds."""
        with contextlib.suppress(TimeoutError, ConnectionError, aiohttp.ClientError):
            async with asyncio.timeout(self.ack_seconds):
                if self.events_url:
                    return await self._send_http(kind, payload, secret)
                if self.live_sockets:
                    envelope = f"e{next(self._ids)}"
                    self._acks[envelope] = asyncio.get_running_loop().create_future()
                    await (socket or self.pick(self.live_sockets)).send_json(
                        {"type": kind, "envelope_id": envelope, "payload": payload}
                    )
                    return await self._acks[envelope]

    async def _send_http(self, kind, payload, secret):
        if kind == "events_api":
            body, form = json.dumps(payload), "application/json"
        else:
            fields = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
            body, form = urlencode(fields), "application/x-www-form-urlencoded"
        now = str(int(time.time()))
        signature = hmac.new(secret.encode(), f"v0:{now}:{body}".encode(), hashlib.sha256).hexdigest()
        headers = {"Content-Type": form, "X-Slack-Request-Timestamp": now, "X-Slack-Signature": f"v0={signature}"}
        async with aiohttp.ClientSession() as http, http.post(self.events_url, data=body, headers=headers) as response:
            return json.loads(await response.text() or "{}") if response.status == 200 else None

    async def event(self, event, **more):
        callback = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{next(self._ids)}", "event": event}
        return await self.send("events_api", callback, **more)

    async def is_heard(self):
        """Whether the newest socket acknowledges a message, which it holds back until its gap has been noted."""
        preview = {"type": "message", "subtype": "message_changed", "channel": "C1", "message": {}}
        return bool(self.live_sockets) and await self.event(preview, socket=self.live_sockets[-1]) is not None

    async def announce(self, channel, message):
        """A mention comes twice, as in Slack. Returns whether every event was acknowledged."""
        kind = "im" if channel[0] == "D" else "group" if self.about(channel).get("is_private") else "channel"
        event = {**message, "channel": channel, "channel_type": kind}
        events = [event]
        if f"<@{BOT}>" in message["text"] and channel[0] != "D":
            events.append({**event, "type": "app_mention"})
        return None not in await asyncio.gather(*map(self.event, events))

    async def adds_to(self, channel, message, **fields):
        """A preview or a transcript. It is no edit, so the message has no `edited`."""
        event = {"type": "message", "subtype": "message_changed", "channel": channel, "ts": self.next_ts()}
        event["previous_message"] = dict(message)
        message.update(fields)
        assert await self.event({**event, "message": message}) is not None

    def shares(self, old, new):
        """Returns the event, which may or may not arrive."""
        self.members[new], self.messages[new] = self.members.pop(old), self.messages.pop(old)
        self.channels[new] = {**self.channels.pop(old, {}), "is_private": True, "is_ext_shared": True}
        return {"type": "channel_id_changed", "old_channel_id": old, "new_channel_id": new, "event_ts": self.next_ts()}

    # Files

    def add_file(self, name, data, **more):
        file_id = f"F{next(self._ids)}"
        about = {"id": file_id, "name": name, "size": len(data), "url_private_download": f"{self.url}/files/{file_id}"}
        self.files[file_id] = {**about, **more, "data": data}
        return {**about, **more}

    async def _download(self, http):
        file = self.files[http.match_info["id"]]
        if http.headers.get("Authorization") != f"Bearer {BOT_TOKEN}" or "files:read" not in self.scopes:
            return web.Response(text="<!DOCTYPE html><html>Sign in to Slack</html>", content_type="text/html")
        if file.get("moved_to"):
            raise web.HTTPFound(file["moved_to"])
        return web.Response(body=file["data"], content_type=file.get("mimetype", "application/octet-stream"))

    async def _upload(self, http):
        data = await http.read()
        self.files[http.match_info["id"]].update(data=data, size=len(data))
        return web.Response(text="OK")

    async def _respond(self, http):
        payload = await http.json()
        self.violations += rules.faults("response_url", payload)
        self.responses.append(payload)
        return web.Response(text="ok")

    # The Web API

    def _over_the_rate(self, method, given):
        recent, now = self._recent[method, given["channel"] if method == "chat.postMessage" else ""], time.monotonic()
        while recent and recent[0] < now - 60:
            recent.popleft()
        if len(recent) >= rules.A_MINUTE.get(method, 1e9) * self.rate:
            self.refused.append(method)
            return int(recent[0] + 61 - now)
        recent.append(now)

    async def _api(self, http):
        method = http.match_info["method"]
        try:
            given = await http.json() if http.content_type == "application/json" else dict(await http.post())
        except ConnectionError:
            return web.Response()
        if http.content_type == "application/json" and not method.startswith(rules.READS_JSON):
            given = {}
        given |= http.query
        self.calls.append((method, given))
        fault = self.faults[method].popleft() if self.faults[method] else self.refuse.get(method)
        fault = fault or (self.trouble and self.trouble(method))
        if isinstance(fault, asyncio.Event):
            await fault.wait()
            fault = None
        if wait := 1 if fault == 429 else self._over_the_rate(method, given):
            return web.json_response(
                {"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": str(wait)}
            )
        if isinstance(fault, int):
            return web.Response(status=fault, text="<html>Server error</html>", content_type="text/html")
        try:
            self._authorize(method, http, given)
            if fault and fault != "lost":
                raise No(fault)
            if broken := [*rules.argument_faults(method, given), *rules.faults(method, given)]:
                self.violations += [f"{method}: {rule}" for rule in broken]
                raise No("invalid_arguments")
            self.pings += rules.pings(given)
            answer = {"ok": True, **(getattr(self, method.replace(".", "_"))(given) or {})}
        except No as error:
            answer = error.answer
        if fault == "lost":
            return hang_up(http)
        return web.json_response(answer, headers={"x-oauth-scopes": ",".join(self.scopes)})

    def _authorize(self, method, http, given):
        if method not in rules.METHODS:
            self.violations.append(f"{method} is unknown")
            raise No("unknown_method")
        token = http.headers.get("Authorization", "").removeprefix("Bearer ")
        opens_a_socket = method == "apps.connections.open"
        if "token" in given:  # a form may hold it, except for this one method
            if opens_a_socket or "token" in http.query or http.content_type == "application/json":
                raise No("invalid_auth")
            token = given.pop("token")
        if token not in (APP_TOKEN, BOT_TOKEN):
            raise No("invalid_auth" if token else "not_authed")
        if token != (APP_TOKEN if opens_a_socket else BOT_TOKEN):
            raise No("not_allowed_token_type")
        needed = rules.SCOPES[method].split()
        if len(needed) == 4 and "channel" in given:  # only the scope for that kind of channel
            needed = [needed["CGD".index(given["channel"][0])]]
        elif "types" in given:
            kinds = ["public_channel", "private_channel", "im", "mpim"]
            needed = [needed[kinds.index(kind)] for kind in given["types"].split(",")]
        if lacking := [scope for scope in needed if scope not in self.scopes]:
            raise No("missing_scope", needed=",".join(lacking), provided=",".join(self.scopes))

    def _paged(self, field, items, given):
        start = int(given.get("cursor") or 0)
        end = start + min(int(given.get("limit", 100)), self.page)
        return {field: items[start:end], "response_metadata": {"next_cursor": str(end) if end < len(items) else ""}}

    def _history(self, messages, given):
        hidden = {"streaming", "tasks", "streamed", "card", "broken"}
        hidden |= set() if given.get("include_all_metadata") in ("1", "true") else {"metadata"}
        shown = [{k: v for k, v in m.items() if k not in hidden} | self._summary(given["channel"], m) for m in messages]
        return self._paged("messages", [m for m in shown if float(m["ts"]) > self.hides_before], given)

    def _summary(self, channel, message):
        """What a history adds to a message: a stream's text, and the replies of a thread's first."""
        added = {}
        if text := message.get("streamed"):
            added = {"text": text, "blocks": [{"type": "markdown", "text": text}, *message.get("blocks", ())]}
        if "thread_ts" not in message and (replies := self.thread(channel, message["ts"])[1:]):
            added |= {"reply_count": len(replies), "latest_reply": replies[-1]["ts"]}
        return added

    def _channel(self, channel):
        if BOT not in self.members[channel]:
            raise No("channel_not_found")
        return self.messages[channel]

    def _message(self, channel, ts):
        if found := [message for message in self._channel(channel) if message["ts"] == ts]:
            return found[0]
        raise No("message_not_found")

    def _post(self, channel, thread_ts, **fields):
        if thread_ts not in (None, *(message["ts"] for message in self._channel(channel))):
            raise No("cannot_reply_to_message")
        message = {"type": "message", "user": BOT, "bot_id": BOT_ID, "ts": self.next_ts()}
        message |= {"thread_ts": thread_ts} if thread_ts else {}
        self.messages[channel].append(message := {**message, "text": "", **fields})
        return message

    def _stream(self, given):
        message = self._message(given["channel"], given["ts"])
        if message.get("streaming") and time.time() - float(message["ts"]) > self.stream_seconds:
            message.update(streaming=False, broken="it expired")
        if not message.get("streaming"):
            raise No("message_not_in_streaming_state")
        return self._take_chunks(message, given)

    def _take_chunks(self, message, given):
        for chunk in given.get("chunks") or ():
            if chunk["type"] == "markdown_text":
                message["streamed"] += chunk["text"]
            elif chunk["type"] == "task_update":
                message["tasks"][chunk["id"]] = (chunk["title"], chunk["status"])
            else:
                message["card"] = chunk["title"]
        if message["tasks"] and "card" not in message:
            self.violations.append("a card has no title, so Slack calls it Thinking")
        if len(message["streamed"].encode(errors="replace")) > rules.STREAM_BYTES:
            self.violations.append("a stream lost text")
        self.pings += rules.pings(message["streamed"])  # one may be split over two chunks
        return message

    def auth_test(self, given):
        names = {"url": "https://acme.slack.com/", "team": "Acme", "user": "threadpad"}
        return {**names, "team_id": TEAM, "user_id": BOT, "bot_id": BOT_ID}

    def apps_connections_open(self, given):
        return {"url": self.url.replace("http", "ws") + "/socket?ticket=secret-ticket"}

    def agents_sessions_setStatus(self, given):
        self._set_status(given["channel_id"], given["thread_ts"], given["status"], given.get("title"))

    def agents_sessions_rename(self, given):
        self.titles[given["channel_id"], given["thread_ts"]] = given["title"]

    def _set_status(self, channel, ts, status, title=None):
        self.status[channel, ts] = status
        self.titles.setdefault((channel, ts), title)  # it counts only when the session is made

    def chat_postMessage(self, given):
        fields = {name: given[name] for name in ("text", "blocks", "metadata") if name in given}
        if given.get("reply_broadcast") and given.get("thread_ts"):
            fields["subtype"] = "thread_broadcast"
        if given["channel"] in self.users:  # which stands for their DM with the app
            given = {**given, "channel": self.conversations_open({"users": given["channel"]})["channel"]["id"]}
        message = self._post(given["channel"], given.get("thread_ts"), **fields)
        if "thread_ts" not in message:  # Slack sends every post back as an event; only `doctor` waits for one
            self._echo = asyncio.ensure_future(self.event({**message, "channel": given["channel"]}))
        return {"ts": message["ts"]}

    def chat_postEphemeral(self, given):
        self.ephemerals.append(given)

    def chat_update(self, given):
        if (message := self._message(given["channel"], given["ts"])).get("streaming"):
            raise No("streaming_state_conflict")
        message.update({name: given[name] for name in ("text", "blocks", "metadata") if name in given})
        message.update(streamed="", tasks={})
        message.pop("broken", None)

    def chat_delete(self, given):
        self.messages[given["channel"]].remove(self._message(given["channel"], given["ts"]))

    def chat_startStream(self, given):
        recipient = self.users.get(given.get("recipient_user_id"), {})
        if given.get("recipient_team_id") != recipient.get("team_id", given.get("recipient_team_id")):
            self.violations.append("a stream names another team than its recipient's")
        message = self._post(given["channel"], given["thread_ts"], streaming=True, streamed="", tasks={})
        return {"ts": self._take_chunks(message, given)["ts"]}

    def chat_appendStream(self, given):
        statuses = {status for _, status in self._stream(given)["tasks"].values()}
        if statuses and "in_progress" not in statuses:
            self.violations.append("a live card reads as finished")

    def chat_stopStream(self, given):
        message = self._stream(given)
        message.update({name: given[name] for name in ("blocks", "metadata") if name in given}, streaming=False)
        if any(status in rules.OPEN for _, status in message["tasks"].values()):
            message["broken"] = "it stopped with a task open"  # Slack draws it as an error
        self._set_status(given["channel"], message["thread_ts"], given.get("session_status", "active"))

    def about(self, channel):
        """Unless `channels` says otherwise, an id that begins with G is private, and one with D is a DM."""
        kind = {"is_im": True} if channel[0] == "D" else {"is_private": channel[0] == "G"}
        return {"id": channel, **kind, **self.channels.get(channel, {})}

    def conversations_info(self, given):
        channel = given["channel"]
        if channel not in self.channels or (self.about(channel).get("is_private") and BOT not in self.members[channel]):
            raise No("channel_not_found")
        return {"channel": self.about(channel)}

    def conversations_open(self, given):
        self.members[channel := f"D{given['users']}"] |= {BOT, given["users"]}
        return {"channel": {"id": channel}}

    def conversations_replies(self, given):
        self._channel(given["channel"])
        if not (thread := self.thread(given["channel"], given["ts"])) or float(thread[-1]["ts"]) < self.hides_before:
            raise No("thread_not_found")
        return self._history(
            [thread[0], *(m for m in thread[1:] if float(m["ts"]) > float(given.get("oldest", 0)))], given
        )

    def conversations_history(self, given):
        channel, oldest = given["channel"], float(given.get("oldest", 0))
        latest = float(given.get("latest", "inf"))
        shown = [m for m in self._channel(channel) if "thread_ts" not in m or m.get("subtype") == "thread_broadcast"]
        return self._history([m for m in shown[::-1] if oldest < float(m["ts"]) < latest], given)

    def conversations_members(self, given):
        self._channel(given["channel"])
        return self._paged("members", sorted(self.members[given["channel"]]), given)

    def users_conversations(self, given):
        def is_listed(about):
            kind = "private_channel" if about.get("is_private") else "public_channel"
            kind = "im" if about.get("is_im") else "mpim" if about.get("is_mpim") else kind
            members = self.members[about["id"]]
            is_visible = kind == "public_channel" or BOT in members
            return (
                is_visible
                and given.get("user", BOT) in members
                and kind in given.get("types", "public_channel").split(",")
            )

        return self._paged("channels", list(filter(is_listed, map(self.about, list(self.members)))), given)

    def users_list(self, given):
        ours = [
            {"id": key, **user}
            for key, user in self.users.items()
            if user["team_id"] == TEAM and key not in self.hidden
        ]
        return self._paged("members", ours, given)

    def users_info(self, given):
        if given["user"] not in self.users:
            raise No("user_not_found")
        if given["user"] in self.hidden:
            raise No("user_not_visible")
        return {"user": self.users[given["user"]]}

    def bots_info(self, given):
        if given.get("bot") not in self.bots:
            raise No("bot_not_found")
        return {"bot": {"id": given["bot"], "deleted": False, "name": self.bots[given["bot"]]}}

    def reactions_add(self, given):
        self._message(given["channel"], given["timestamp"])["reaction"] = given["name"]

    def reactions_remove(self, given):
        if not self._message(given["channel"], given["timestamp"]).pop("reaction", None):
            raise No("no_reaction")

    def files_info(self, given):
        if given["file"] not in self.files:
            raise No("file_not_found")
        return {"file": {name: value for name, value in self.files[given["file"]].items() if name != "data"}}

    def files_getUploadURLExternal(self, given):
        file = self.add_file(given["filename"], b"")
        return {"file_id": file["id"], "upload_url": f"{self.url}/upload/{file['id']}"}

    def files_completeUploadExternal(self, given):
        files = [self.files_info({"file": file["id"]})["file"] for file in json.loads(given["files"])]
        self._post(given["channel_id"], given.get("thread_ts"), files=files)
        return {"files": [{"id": file["id"], "title": file["name"]} for file in files]}

    def files_delete(self, given):
        del self.files[given["file"]]

    def trigger(self):
        self._triggers[trigger := f"trigger{next(self._ids)}"] = time.monotonic()
        return trigger

    def views_open(self, given):
        if (given_at := self._triggers.pop(given.get("trigger_id"), None)) is None:
            raise No("exchanged_trigger_id")
        if time.monotonic() - given_at > self.ack_seconds:
            raise No("expired_trigger_id")
        self.views.append({**given["view"], "id": f"V{next(self._ids)}"})
        return {"view": self.views[-1]}

    def views_publish(self, given):
        self.views.append({**given["view"], "id": f"V{next(self._ids)}", "user": given["user_id"]})

    def views_update(self, given):
        if any(view["id"] == given["view_id"] and view["type"] != given["view"]["type"] for view in self.views):
            raise No("invalid_arguments")
        self.views.append({**given["view"], "id": given["view_id"]})
