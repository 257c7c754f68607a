"""People who connect their own accounts at the stand-in server `crm`."""

import contextlib
import json
import re
from urllib.parse import parse_qs, urlsplit

from tests.fakes.model import call
from tests.fakes.oauth import ProtectedMcp
from tests.fakes.serving import until
from tests.fakes.slack import BOT
from tests.fakes.slack_rules import nodes

WHOAMI, CONNECT = call("crm_whoami"), call("connect_crm")


@contextlib.asynccontextmanager
async def personal_crm(world):
    async with ProtectedMcp() as crm:
        crm.configure(world, crm={"login": "person", "trusted": True})
        world.slack.rate, world.expects_pings = 100, True
        yield crm
        await world.stop()


def dm(person):
    return f"D{person.id}"


def told_directly(person):
    """What the bot has said in their DM, outside its threads."""
    return [m for m in person.slack.messages[dm(person)] if m.get("user") == BOT and "thread_ts" not in m]


def links(person):
    return [node["url"] for node in nodes(told_directly(person)) if node.get("type") == "link"]


def links_on_discord(discord, person):
    direct = person.user.dm_channel
    return re.findall(r"<(http[^>]+)>", "\n".join(discord.replies(direct))) if direct else []


def as_slack_sends(address):
    return f"<{address.replace('&', '&amp;')}>"


async def address_for(crm, person, **how):
    """At which their newest link ends."""
    return await crm.browse((await until(lambda: links(person)))[-1], person.id[1:].lower(), **how)


async def begins(crm, person, **how):
    await person.starts("!connect crm", channel=dm(person))
    return await address_for(crm, person, **how)


async def pastes(person, address, words=""):
    """In their DM. Returns the reply."""
    return await (await person.says(f"{words} {as_slack_sends(address)}".strip(), channel=dm(person))).answer()


async def connects(crm, person):
    address = await begins(crm, person)
    assert "You are connected to crm." in await pastes(person, address)
    return address


def secrets_of(*addresses):
    """Of a link, or of the address that it ends at."""
    queries = [parse_qs(urlsplit(address).query) for address in addresses]
    return [query[name][0] for query in queries for name in ("code", "state", "code_challenge") if name in query]


def leaks(world, caplog, *addresses):
    """Where any of their secrets is in the clear, outside the chat."""
    places = {
        "the model": json.dumps([request.text for request in world.model.requests]),
        "the log": "\n".join(r.getMessage() for r in caplog.records if r.name.split(".")[0] in ("bot", "agent")),
        "a title": str(world.slack.titles),
        "the disk": world.bytes_on_disk().decode("latin-1"),
    }
    places |= {table: repr(world.sql(f"SELECT * FROM {table}")) for table in world.tables()}
    secrets = [secret.lower() for secret in secrets_of(*addresses)]
    assert secrets
    return {place for place, text in places.items() if any(secret in text.lower() for secret in secrets)}
