"""A random Slack workspace, whose access changes."""

from tests.bot.scope import marks
from tests.fakes.model import call, write
from tests.fakes.people import Person
from tests.fakes.skills import does
from tests.fakes.slack import BOT

PUBLISHER = "G5"  # a private channel


class Workspace:
    """What is true, worked out from the tables in docs/memory.md and docs/long-work.md alone."""

    def __init__(self, world, chance):
        self.world, self.slack, self.chance = world, world.slack, chance
        self.people = [
            world.alice,
            world.bob,
            Person(self.slack, "Carol"),
            Person(self.slack, "Gus", is_restricted=True),
        ]
        kinds = {"C2": {}, "C3": {}, "C4": {"is_ext_shared": True}, "G5": {}, "G6": {"is_mpim": True}, "C7": {}}
        for channel, about in kinds.items():
            self.slack.channels[channel] = {"name": f"zq{channel.lower()}", **about}
            self.slack.members[channel] = {BOT, *(p.id for p in chance.sample(self.people, chance.choice([1, 2])))}
        for channel, person in zip(("D8", "D9"), chance.sample(self.people, 2), strict=True):
            self.slack.members[channel] = {BOT, person.id}
        self.slack.members[PUBLISHER].add(world.alice.id)
        self.slack.users[world.alice.id]["is_admin"] = True
        self.channels, self.threads = [*kinds, "D8", "D9"], {}
        self.listed = chance.sample(self.channels, 4)  # the `channels` of the MCP server "listed"
        self.allowed = set(self.channels) - {chance.choice(["C7", "G6", "none"])}

    def members(self, channel):
        return [person for person in self.people if person.id in self.slack.members[channel]]

    async def fill(self):
        for channel in self.channels:
            marker = f"zq{channel.lower()}"
            own = write("f.md", f"needle {marker}"), write(f"{marker}.md", "x"), call("remember", note=marker)
            self.world.model.will(marks.together(*own, marks.marking(channel)), "Done.")
            self.threads[channel] = await self.members(channel)[0].starts(f"needle {marker}", channel=channel)
        alice = self.world.alice
        thread = await does(self.world, alice, marks.for_the_team(), thread=self.threads[PUBLISHER])
        assert "Published" in await alice.asks("!skills publish all", thread)
        await does(self.world, alice, *marks.a_later_edit(PUBLISHER), thread=thread)

    def _usable(self):
        return {channel for channel in self.allowed if BOT in self.slack.members[channel]}

    def is_a_guest(self, person):
        return self.slack.users[person.id].get("is_restricted")

    def _public(self):
        return {channel for channel in self._usable() if self.slack.about(channel).get("is_private") is False}

    def of_person(self, person):
        own = {channel for channel in self._usable() if person in self.members(channel)}
        return own if self.is_a_guest(person) else own | self._public()

    def _others_read(self, channel):
        return self.slack.about(channel).get("is_ext_shared") or any(map(self.is_a_guest, self.members(channel)))

    def of_channel(self, channel):
        if channel[0] == "D":
            return self.of_person(self.members(channel)[0])
        return {channel} if self._others_read(channel) else {channel} | self._public()

    def has_the_team(self, channel):
        return not self._others_read(channel)

    def grants(self, person, channel):
        """The MCP servers whose calls run at once, and those whose calls wait."""
        if self.is_a_guest(person):
            return set(), set()
        named = {"listed"} if channel in self.listed else set()
        return (named, {"team"}) if self._others_read(channel) else (named | {"team"}, set())

    async def change(self):
        channel, person = self.chance.choice(self.channels[:6]), self.chance.choice(self.people)
        about, members = self.slack.channels[channel], self.slack.members[channel]
        match self.chance.choice(["private", "shared", "member", "member", "guest", "bot"]):
            case "private" if channel[0] == "C":
                about["is_private"] = not about.get("is_private")
                event = {
                    "type": "message",
                    "subtype": f"channel_convert_to_{'private' if about['is_private'] else 'public'}",
                }
            case "shared":
                about["is_ext_shared"] = not about.get("is_ext_shared")
                event = {"type": "channel_shared" if about["is_ext_shared"] else "channel_unshared"}
            case "guest":
                self.slack.users[person.id]["is_restricted"] = True
                event = {"type": "user_change", "user": {"id": person.id, **self.slack.users[person.id]}}
            case kind:
                user = BOT if kind == "bot" else person.id
                members ^= {user}
                event = {"type": f"member_{'joined' if user in members else 'left'}_channel", "user": user}
        assert await self.slack.event({"channel": channel, **event}) is not None

    def everywhere(self):
        return [(channel, person) for channel in sorted(self._usable()) for person in self.members(channel)]

    def somewhere(self):
        channel = self.chance.choice(sorted(channel for channel in self._usable() if self.members(channel)))
        return channel, self.chance.choice(self.members(channel))
