"""Behind a proxy. The platforms get names that only the proxy can reach, so nothing can go around it."""

import pytest

from tests.fakes.discord import FakeDiscord
from tests.fakes.model import call
from tests.fakes.proxy import Proxy
from tests.fakes.serving import until

pytestmark = pytest.mark.only_on("sqlite")


def hide(world, fake, name):
    hidden = fake.url.replace("127.0.0.1", name)
    world.env = {key: value.replace(fake.url[4:], hidden[4:]) for key, value in world.env.items()}
    fake.url = hidden


@pytest.fixture
async def proxy(monkeypatch):
    async with Proxy() as running:
        monkeypatch.setenv("HTTPS_PROXY", running.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield running


async def test_slacks_api_socket_and_files_go_through_it(proxy, idle):
    hide(idle, idle.slack, "slack.test")
    world = await idle.start()
    world.model.will(call("share_file", file_path="uploads/a.txt"), "Here.")
    thread = await world.alice.starts(files=[("a.txt", b"the words")])
    assert thread.uploads == [("a.txt", b"the words")]
    assert "the words" in (await (await world.alice.slash()).click("Open")).text


async def test_discords_api_gateway_and_files_go_through_it_and_no_proxy_spares_slack(proxy, idle):
    async with FakeDiscord().running(idle) as discord:
        hide(idle, discord, "discord.test")
        await idle.start()
        await discord.alice.send(discord.general, f"{discord.bot} read it", attachments=[("a.txt", b"the words")])
        await until(lambda: idle.model.requests)
        await idle.settled()
        assert "the words" in idle.model.last.asked and not [line for line in proxy.requests if "127.0.0.1" in line]


async def test_it_can_be_named_in_the_env_file(idle):
    async with Proxy() as proxy:
        (idle.folder / ".env").write_text(f"HTTPS_PROXY={proxy.url}\n")
        ran = await idle.cli("doctor", SLACK_API_URL=idle.env["SLACK_API_URL"].replace("127.0.0.1", "slack.test"))
    assert "ok    Slack bot token" in ran.out
