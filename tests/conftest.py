import asyncio
import gc
import ipaddress
import os
import socket
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from agent.compute import fonts
from agent.compute.offer import why_not
from agent.store.recipes import JobKind
from bot.chat.budget import Budget
from bot.store import threads
from bot.store.opening import open_stores
from tests.fakes import postgres
from tests.fakes.discord import FakeDiscord
from tests.fakes.mcp_http import FakeMcp
from tests.fakes.site import Site
from tests.fakes.world import World

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ON_BOTH = (
    "agent/context/test_old_windows.py",
    "bot/turns/test_unasked_runs.py",
    "agent/store/",
    "bot/store/",
    "bot/dispatch/",
    "bot/intake/",
    "bot/server/",
    "together/",
)
# On Postgres, `together/`, `test_workers.py` and `test_transfer.py` cover the same statements as these.
ON_SQLITE = (
    "agent/store/test_packing.py::test_many_edits",
    "agent/store/test_store.py::test_the_store_agrees",
    "bot/dispatch/test_chaos.py",
    "bot/intake/test_reconciling.py",
    "bot/intake/test_restoring.py",
    "bot/store/test_taken_back.py",
)
# Each takes ten seconds or more.
LONGEST = (
    "test_a_short_chaos_run",
    "test_the_demo_runs",
    "/together/",
    "test_a_killed_workers_turn_is_finished_by_another",
    "test_nothing_is_read_outside_the_scope_or_run_beyond_the_grants",
    "test_a_crash_of_postgres_shows_in_healthz",
)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    connect, resolve = socket.socket.connect, socket.getaddrinfo

    def check(host):
        assert host == "localhost" or ipaddress.ip_address(host).is_loopback, f"a test reached for {host}"

    def guarded_connect(self, address):
        if self.family != socket.AF_UNIX:
            check(address[0])
        return connect(self, address)

    def guarded_resolve(host, *rest, **options):
        check(host.decode() if isinstance(host, bytes) else host)
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
    monkeypatch.setattr(socket, "getaddrinfo", guarded_resolve)


def pytest_generate_tests(metafunc):
    """Whatever uses a database runs on both, unless it is marked `only_on` one."""
    if "postgres_url" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("only_on")
        metafunc.parametrize("postgres_url", marker.args if marker else ["sqlite", "postgres"], indirect=True)


def pytest_addoption(parser):
    parser.addoption("--every-pair", action="store_true", help="run each case of a test on both databases")


def _needs_postgres(item):
    path = item.nodeid.removeprefix("tests/")
    return path.startswith(ON_BOTH) and not path.startswith(ON_SQLITE)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("every_pair") and postgres.programs():
        _spare_pairs(items)
    _start_with_the_longest(items, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))


def _start_with_the_longest(items, workers):
    """Or the run would end on one core. Each worker is first given an equal stretch of the list."""
    longest = list(dict.fromkeys(item for name in LONGEST for item in items if name in item.nodeid))
    stretch = len(items) // workers
    items[:] = [item for item in items if item not in longest]
    for worker in range(workers):
        items[worker * stretch : worker * stretch] = longest[worker::workers]


def _spare_pairs(items):
    """A test of what differs between the databases runs on both, and its cases take turns. The rest run on SQLite."""
    cases = defaultdict(lambda: defaultdict(list))
    for item in items:
        if "postgres_url" in item.fixturenames and not item.get_closest_marker("only_on"):
            cases[item.function][item.callspec.params["postgres_url"]].append(item)
    spared = set()
    for on in cases.values():
        if not _needs_postgres(on["postgres"][0]):
            spared |= {*on["postgres"]}
        elif len(on["sqlite"]) > 1:
            spared |= {*on["sqlite"][1::2], *on["postgres"][::2]}
    items[:] = [item for item in items if item not in spared]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    gc.disable()  # what is imported stays
    collected = yield
    gc.freeze()  # the libraries' objects are so many that looking them over is a good part of a run
    gc.set_threshold(20_000)
    gc.enable()
    return collected


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    """One for all workers, since the sandbox takes seconds to prepare its own."""
    base = tmp_path_factory.getbasetemp()
    os.environ["XDG_CACHE_HOME"] = str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache")


@pytest.fixture(scope="session", autouse=True)
def no_authorities(tmp_path_factory):
    """No test speaks TLS, and each HTTP client would take a tenth of a second to read the machine's certificates."""
    os.environ.pop("SSL_CERT_FILE", None)
    os.environ["SSL_CERT_DIR"] = str(tmp_path_factory.mktemp("authorities"))


def _lacking(why):
    (pytest.fail if os.environ.get("REQUIRE_COMPUTE") else pytest.skip)(why)


@pytest.fixture
def sandbox():
    if why := why_not(JobKind.CODE):
        _lacking(why)


@pytest.fixture
def korean_font():
    if fonts.chosen_for("한글 かな 汉字").notice:
        _lacking("No font here has Korean, Japanese and Chinese. Install fonts-noto-cjk.")


@pytest.fixture
async def listener():
    """A server on loopback. Afterwards, nothing may have connected to it."""
    heard = []
    async with await asyncio.start_server(lambda _, writer: (heard.append(1), writer.close()), "127.0.0.1") as server:
        yield server.sockets[0].getsockname()[1]
    assert not heard


@pytest.fixture(scope="session")
def postgres_server():
    if not postgres.programs():
        (pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip)(postgres.MISSING)
    with postgres.PostgresServer() as server:
        yield server


@pytest.fixture
def empty_postgres(postgres_server):
    yield (url := postgres_server.new_database())
    postgres_server.drop(url)


def _migrate(location):
    async def open_once():
        async with open_stores(location):
            pass

    with ThreadPoolExecutor() as pool:  # so that this thread's event loop is left alone
        pool.submit(asyncio.run, open_once()).result()


@pytest.fixture(scope="session")
def postgres_template(postgres_server):
    _migrate(url := postgres_server.new_database())
    return url.rpartition("/")[2]


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    _migrate(path := tmp_path_factory.mktemp("template") / "threadpad.db")
    return path


@pytest.fixture
def postgres_url(request):
    """None where the test runs on SQLite. A `location` is empty, and a world gets a copy of a migrated database."""
    if request.param == "sqlite":
        yield None
        return
    template = "template1" if "location" in request.fixturenames else request.getfixturevalue("postgres_template")
    server = request.getfixturevalue("postgres_server")
    yield (url := server.new_database(f"TEMPLATE {template}"))
    server.drop(url)


@pytest.fixture
def location(tmp_path, postgres_url):
    return postgres_url or tmp_path / "stores.db"


@pytest.fixture
async def idle(tmp_path, caplog, monkeypatch, postgres_url, sqlite_template):
    """A world whose bot has not been started. If a test raises Slack's limits, a bot in this process uses them."""
    async with World(tmp_path, postgres_url, forks=True, template=sqlite_template) as world:
        allowed = Budget._allowed
        monkeypatch.setattr(Budget, "_allowed", lambda *given: allowed(*given) * world.slack.rate)
        monkeypatch.setattr("bot.adapters.discord.api.READY_SECONDS", 0.2)  # the stand-in sends all servers at once
        yield world
    ours = [record for record in caplog.get_records("call") if record.name.split(".")[0] in ("bot", "agent")]
    assert [record.getMessage() for record in ours if record.exc_info or "held up" in record.msg] == []


@pytest.fixture
async def world(idle):
    return await idle.start()


@pytest.fixture(params=["chat", "responses"])
async def either_api(idle, request):
    return await idle.start(THREADPAD_MODEL_API=request.param)


class Clock:
    """The wall clock of this process, in which the bot and the stand-ins run."""

    def __init__(self):
        self._real, self._ahead = time.time, 0

    def time(self):
        return self._real() + self._ahead

    def move(self, **span):
        self._ahead += timedelta(**span).total_seconds()

    def reset(self):
        self._ahead = 0


@pytest.fixture
def clock(monkeypatch):
    # Or the SDK would take a move for silence, and drop its socket.
    monkeypatch.setattr("slack_sdk.socket_mode.aiohttp.time", SimpleNamespace(time=time.time))
    monkeypatch.setattr(time, "time", (moved := Clock()).time)
    monkeypatch.setattr("bot.dispatch.local.LOOK_SECONDS", 0.05)
    monkeypatch.setattr("bot.dispatch.postgres.SWEEP_SECONDS", 0.1)
    yield moved
    moved.reset()  # a library that was first imported meanwhile keeps this clock


@pytest.fixture
def faults(caplog):
    """For a test that makes the bot fail. Returns what the bot has reported, which is then not held against it."""

    def reported():
        found = [record.getMessage() for record in caplog.records if record.exc_info]
        caplog.clear()
        return found

    return reported


async def add_threads(stores):
    async with stores.database.transaction() as tx:
        for key in "ab":
            await threads.add(tx, threads.Thread(key, "", "", "", "", 0, 0))


@pytest.fixture
async def stores(location):
    """With the threads `a` and `b`."""
    async with open_stores(location) as opened:
        await add_threads(opened)
        yield opened


@pytest.fixture
async def offline(idle):
    async with FakeDiscord().running(idle) as fake:
        fake.world = idle
        yield fake


@pytest.fixture
async def discord(offline):
    await offline.world.start()
    return offline


@pytest.fixture
async def site():
    async with Site() as server:
        server.port = server.url.rpartition(":")[2]
        yield server


@pytest.fixture
async def server(idle):
    """The MCP server `team`, all of whose tools are trusted."""
    async with FakeMcp() as fake:
        fake.configure(idle, team={"trusted": True})
        yield fake
        await idle.stop()
