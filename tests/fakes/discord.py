"""simcord, an independent stand-in for Discord, put behind real sockets.

simcord holds the servers, permissions and rules, and plays the people. It has no network, so this
bridge serves its REST routes and its gateway events on loopback, and adds nonces and lost responses.
"""

import asyncio
import contextlib
import copy
import io
import itertools
import json
import time
from collections import deque

import aiohttp
import discord
import simcord
from aiohttp import web
from simcord import intents
from simcord.backend import serializers
from simcord.backend.cdn import CDN_BASE
from simcord.backend.errors import BackendError
from simcord.http import router

from tests.fakes.serving import Server, free_port, hang_up, until

TOKEN = "discord-test-token"
NO_PREVIEWS = 1 << 2  # the flag SUPPRESS_EMBEDS
A_SECOND = 50  # requests, of all kinds but those of interactions


@contextlib.asynccontextmanager
async def _simcord():
    """In a task of its own, so that its in-process short cuts never reach the bot."""
    started, finished = asyncio.get_running_loop().create_future(), asyncio.Event()

    async def hold():
        # This client only lets simcord's actors work. The bot is at the other end of the sockets.
        async with simcord.run(discord.Client(intents=discord.Intents.all())) as env:
            started.set_result(env)
            await finished.wait()

    holding = asyncio.create_task(hold())
    try:
        yield await started
    finally:
        finished.set()
        await holding


def _without(value, leaves_out):
    if isinstance(value, dict):
        return {key: _without(item, leaves_out) for key, item in value.items() if not leaves_out(value, key, item)}
    return [_without(item, leaves_out) for item in value] if isinstance(value, list) else value


class FakeDiscord(Server):
    def __init__(self):
        self.approves_content = self.is_public = True
        self.down = False
        self.lose = deque()  # (method, end of the path): apply it, then hang up
        self.stall = deque()  # (method, end of the path, an event): apply it, and answer only after the event
        self.fail = deque()  # ends of paths, each answered once as by a proxy that limits its rate
        self.remembers_nonces = True
        self.leaves_out = None  # a function of an object, a field and its value
        self.requests = []
        self.rate = 1  # a multiple of the real limit
        self.refused = []  # the statuses that count towards a ban
        self.violations = []
        self.identified = self.resumed = 0
        self._sessions, self._socket = {}, None
        self._recent = deque()
        self._nonces, self._last_id = {}, 0

    def routes(self):
        return [
            web.route("*", "/api/v10/{path:.*}", self._api),
            web.get("/gateway", self._gateway),
            web.get("/gateway/", self._gateway),
            web.get("/cdn/{path:.*}", self._cdn),
        ]

    @contextlib.asynccontextmanager
    async def running(self, world):
        async with self, _simcord() as env:
            self.env, self.backend = env, env.backend
            self.backend.snowflake = self._snowflake
            self.backend.clock.now = lambda: discord.utils.snowflake_time(self._snowflake())
            self.backend.subscribers.append(self._emit)
            self.guild = env.create_guild("Acme")
            self.general = self.guild.create_text_channel("general")
            self.alice, self.bob = (self.guild.add_member(env.create_user(name)) for name in ("Alice", "Bob"))
            self.owner, self.team = self.alice.user, None  # the application's; a team is its members' states, by user
            self.bot = f"<@{self.backend.bot_user.id}>"
            world.env |= {
                "DISCORD_BOT_TOKEN": TOKEN,
                "DISCORD_API_URL": f"{self.url}/api/v10",
                "DISCORD_GATEWAY_URL": self.url.replace("http", "ws") + "/gateway",
                "PORT": str(free_port()),
            }
            try:
                yield self
            finally:
                while world.processes:
                    await world.kill()
                await world.stop()
        assert self.violations == []

    def _snowflake(self):
        """By the real clock, since the bot reads a message's time from its id."""
        millisecond = max(int(time.time() * 1000) - discord.utils.DISCORD_EPOCH, (self._last_id >> 22) + 1)
        self._last_id = millisecond << 22
        return self._last_id

    def _encoded(self, payload):
        """simcord has no age restriction, so here a channel called "adults" has one."""
        text = json.dumps(_without(payload, self.leaves_out) if self.leaves_out else payload).replace(
            '"name": "adults"', '"name": "adults", "nsfw": true'
        )
        return text.replace(CDN_BASE, f"{self.url}/cdn")

    async def _cdn(self, http):
        return web.Response(body=self.backend.cdn.get(f"{CDN_BASE}/{http.match_info['path']}"))

    def _json(self, payload, status=200):
        return web.Response(
            body=self._encoded(payload).encode(), status=status, headers={"Content-Type": "application/json"}
        )

    def _over_the_rate(self):
        """The answer, as the reference shows it. Without `Via`, a client takes it for a ban."""
        now = time.monotonic()
        while self._recent and self._recent[0] < now - 1:
            self._recent.popleft()
        if len(self._recent) < A_SECOND * self.rate:
            return self._recent.append(now)
        wait = round(self._recent[0] + 1 - now, 3)
        answer = self._json({"message": "You are being rate limited.", "retry_after": wait, "global": True}, 429)
        answer.headers.update({"Retry-After": "1", "X-RateLimit-Global": "true", "X-RateLimit-Scope": "global"})
        answer.headers["Via"] = "1.1 google"
        return answer

    async def _api(self, http):
        if (answer := await self._answer(http)).status in (401, 403, 429):
            self.refused.append(answer.status)
        return answer

    async def _answer(self, http):
        path, files = "/" + http.match_info["path"], []
        if self.down:
            return hang_up(http)
        is_a_bots = not path.startswith(("/interactions", "/webhooks"))
        if is_a_bots and not http.headers.get("User-Agent", "").startswith("DiscordBot ("):  # as its reference demands
            return web.Response(status=403, text="error code: 1010")
        if self.fail and path.endswith(self.fail[0]):
            self.fail.popleft()
            return web.Response(status=429, text="error code: 1015")
        if is_a_bots and http.headers.get("Authorization") != f"Bot {TOKEN}":
            return self._json({"code": 0, "message": "401: Unauthorized"}, 401)
        if is_a_bots and (refusal := self._over_the_rate()) is not None:
            return refusal
        if http.content_type.startswith("multipart"):
            form = await http.post()
            body = json.loads(form["payload_json"])
            files = [discord.File(io.BytesIO(f.file.read()), f.filename) for f in form.values() if hasattr(f, "file")]
        else:
            body = await http.json() if http.can_read_body else None
        self.requests.append((http.method, path, body))
        fields = body if isinstance(body, dict) else {}
        if "content" in fields and fields.get("allowed_mentions", {}).get("parse") != []:
            self.violations.append(f"{path} could ping")
        nonce = self.remembers_nonces and fields.get("enforce_nonce") and fields["nonce"]
        try:
            answer = self._nonces.get(nonce) or router.dispatch(
                *(self.backend, http.method, path),
                json=body,
                params=dict(http.query),
                files=files,
                message_content_access=self.approves_content,
            )
        except (router.RouteNotImplemented, router.UnsupportedField) as error:
            self.violations.append(str(error))
            return self._json({"code": 0, "message": "not in simcord"}, 400)
        except BackendError as error:
            return self._json(error.to_json(), error.status)
        if nonce:
            self._nonces[nonce] = answer
        if path == "/oauth2/applications/@me":
            answer = {**answer, "flags": (1 << 19) * self.approves_content, "bot_public": self.is_public}
            answer |= self._ownership()
        if answer and "http" in (fields.get("content") or "") and not answer.get("flags", 0) & NO_PREVIEWS:
            self.violations.append(f"{path} would have its links previewed")
        for message in answer if isinstance(answer, list) else [answer]:
            used = isinstance(message, dict) and message.get("interaction_metadata")
            if used and "name" in used:  # the reference has a command's name only in this older field
                message["interaction"] = {field: used[field] for field in ("id", "type", "name", "user")}
        if self.stall and self.stall[0][0] == http.method and path.endswith(self.stall[0][1]):
            await self.stall.popleft()[2].wait()
        if self.lose and self.lose[0][0] == http.method and path.endswith(self.lose[0][1]):
            self.lose.popleft()
            return hang_up(http)
        return web.Response(status=204) if answer is None else self._json(answer)

    def _ownership(self):
        def user(person):
            return dict(serializers.user_payload(self.backend.users[person.id]))

        if self.team is None:
            return {"owner": user(self.owner)}
        members = [
            {"membership_state": state, "team_id": "1", "role": "developer", "user": user(person)}
            for person, state in self.team.items()
        ]
        team = {"id": "1", "name": "Acme", "icon": None, "owner_user_id": members[0]["user"]["id"], "members": members}
        return {"team": team, "owner": {"id": "1", "username": "team1", "discriminator": "0000", "avatar": None}}

    # The gateway

    def _emit(self, event, payload, only=None):
        for session in [only] if only else self._sessions.values():
            needed = intents.required_intent(event, payload)
            if needed is None or getattr(session["intents"], needed):
                payload = copy.deepcopy(dict(payload))
                if event.startswith("MESSAGE_") and "content" in payload and not session["intents"].message_content:
                    intents.censor_message(payload, self.backend.bot_user.id)
                session["log"].append({"op": 0, "t": event, "s": len(session["log"]) + 1, "d": payload})
                session["more"].set()

    async def _pump(self, socket, session, start):
        with contextlib.suppress(ConnectionError):
            for index in itertools.count(start):
                while index >= len(session["log"]):
                    session["more"].clear()
                    await session["more"].wait()
                await socket.send_str(self._encoded(session["log"][index]))

    def _identify(self, asked):
        session_id = f"session{self.identified}"
        session = self._sessions[session_id] = {"intents": asked, "log": [], "more": asyncio.Event()}
        guilds = list(self.backend.guilds.values())
        ready = {"v": 10, "user": serializers.user_payload(self.backend.bot_user), "session_id": session_id}
        ready |= {"guilds": [{"id": str(guild.id), "unavailable": True} for guild in guilds]}
        ready |= {"resume_gateway_url": self.url.replace("http", "ws") + "/gateway"}
        self._emit("READY", {**ready, "application": {"id": str(self.backend.application_id), "flags": 0}}, session)
        for guild in guilds:
            payload = copy.deepcopy(dict(serializers.guild_create_payload(self.backend, guild)))
            intents.prune_guild_create(payload, asked, self.backend.bot_user.id)
            self._emit("GUILD_CREATE", payload, session)
        self.identified += 1
        return session

    def _send_members(self, asked):
        """Without the members intent, Discord lists only those whose name or nickname begins with the query."""
        guild, start = self.backend.guilds[int(asked["guild_id"])], asked["query"].lower()
        if not start or asked["limit"] > 100:
            self.violations.append("all members were asked for")
        members = [serializers.member_payload(self.backend, guild, member) for member in guild.members.values()]
        found = [
            m for m in members if any(n.lower().startswith(start) for n in (m["user"]["username"], m.get("nick") or ""))
        ]
        chunk = {"guild_id": str(guild.id), "chunk_index": 0, "chunk_count": 1, "nonce": asked["nonce"]}
        self._emit("GUILD_MEMBERS_CHUNK", {**chunk, "members": found[: asked["limit"]]})

    async def _gateway(self, http):
        if self.down:
            return web.Response(status=503)
        socket, pump = web.WebSocketResponse(), None
        await socket.prepare(http)
        self._socket = socket
        with contextlib.suppress(ConnectionError):
            await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41_250}})
            async for frame in socket:
                said = json.loads(frame.data) if frame.type == aiohttp.WSMsgType.TEXT else {"op": None}
                if said["op"] == 1:
                    await socket.send_json({"op": 11})
                elif said["op"] == 2:
                    asked = discord.Intents._from_value(said["d"]["intents"])
                    if asked.message_content and not self.approves_content:
                        await socket.close(code=4014)
                        break
                    pump = asyncio.create_task(self._pump(socket, self._identify(asked), 0))
                elif said["op"] == 8:
                    self._send_members(said["d"])
                elif said["op"] == 6 and said["d"]["session_id"] not in self._sessions:
                    await socket.send_json({"op": 9, "d": False})
                elif said["op"] == 6:
                    self.resumed += 1
                    self._emit("RESUMED", {}, session := self._sessions[said["d"]["session_id"]])
                    pump = asyncio.create_task(self._pump(socket, session, said["d"]["seq"]))
        if pump:
            pump.cancel()
        return socket

    async def disconnect(self, *, resumable):
        self._sessions = self._sessions if resumable else {}
        await self._socket.close(code=4000)

    # What people see

    def posts(self, channel):
        ours = [m for m in channel.history() if m.author.id == self.backend.bot_user.id]
        return [message for message in ours if not message.attachments and not message.is_system()]

    def replies(self, channel):
        return [message.content for message in self.posts(channel)]

    def uploads(self, channel):
        files = [file for m in channel.history() if m.author.id == self.backend.bot_user.id for file in m.attachments]
        return [(file.filename, self.backend.cdn.get(file.url)) for file in files]

    async def thread_of(self, message):
        return (await until(lambda: [thread for thread in self.general.threads if thread.id == message.id]))[0]


async def answers(discord, channel, count):
    await until(lambda: len(discord.replies(channel)) >= count, what=lambda: discord.replies(channel))
    await discord.world.settled()
    return discord.replies(channel)


async def started(discord, text="hello"):
    thread = await discord.thread_of(await discord.alice.send(discord.general, f"{discord.bot} {text}"))
    await answers(discord, thread, 1)
    return thread


async def shown(result, words=""):
    await until(lambda: result.response and result.response.content and words in result.response.content)
    return result.response


async def older_thread(fake, channel):
    """A public one that nobody has mentioned the bot in."""
    opening = await fake.alice.send(channel, "a topic")
    await fake.env.bot.http.start_thread_with_message(channel.id, opening.id, name="older", auto_archive_duration=60)
    return next(thread for thread in channel.threads if thread.id == opening.id)
