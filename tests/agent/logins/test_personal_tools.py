"""Calls with a person's own login, on the agent alone: the grants and the decisions are given as the bot gives them."""

import asyncio
import contextlib
import itertools
import logging
from dataclasses import fields, replace

import pytest

from agent.api import Agent
from agent.config import AgentConfig, McpServer, ModelConfig
from agent.errors import Refused
from agent.events import Decision, Grants, Turn, Use
from agent.store.spaces import Spaces
from agent.store.transcript import Entry, Kind
from agent.store.usage import Account
from agent.store.versions import Author
from agent.text.callbacks import callbacks_in
from agent.tools.mcp_names import Names
from tests.fakes.model import FakeModel, Say, call
from tests.fakes.oauth import KEY, ProtectedMcp
from tests.fakes.serving import until

ANYTHING = {"type": "object"}


def giving(value):
    async def give(*_):
        return value

    return give


class Desk:
    """One thread, and an agent that can be restarted. A person's id is their account's name."""

    def __init__(self, crm, model, stores, stack):
        self.crm, self.model, self.stores, self._stack = crm, model, stores, stack
        self.use, self._ids = Use.TRUSTED, itertools.count(1)

    async def start(self, key=KEY, context_tokens=None):
        await self._stack.aclose()
        server = McpServer("crm", url=f"{self.crm.url}/mcp", login="person", trusted=True)
        model = ModelConfig("m", "chat", f"{self.model.url}/v1")
        config = AgentConfig(model, mcp_servers=(server,), secret_key=key, context_tokens=context_tokens)
        self.agent = await self._stack.enter_async_context(Agent.open(config, self.stores))

    async def connect(self, person, account=None):
        link = await self.agent.logins.start("crm", person)
        await self.agent.logins.finish(callbacks_in(await self.crm.browse(link, account or person))[0], person)

    def _turn(self, person):
        number = next(self._ids)
        plain = {field.name: "" for field in fields(Turn)} | {"collect": giving(None), "progressed": giving(None)}
        grants = giving(Grants({"crm": self.use}, person=person))
        plain["account"] = Account()
        turn = replace(Turn(**plain), id=number, thread="a", number=giving(1), grants=grants, spaces=Spaces())
        return replace(turn, author=Author(person or "a watch", f"m{number}"), emit=lambda event: None, patience=0)

    async def asks(self, person, *steps):
        self.model.will(*steps)
        self.turn = self._turn(person)
        await self.stores.transcript.add("a", Entry(f"m{self.turn.id}", Kind.REQUEST, person, "Go on."))
        self.waiting = (await self.agent.run(self.turn)).proposals

    async def answers(self, person, approved=True, nth=0):
        self.turn, self.decision = self._turn(person), Decision((self.waiting[nth].id,), approved)
        self.waiting = (await self.agent.run(self.turn, decision=self.decision)).proposals

    async def takes_it_up_again(self):
        """As after a crash."""
        self.waiting = (await self.agent.run(self.turn, resume=True, decision=self.decision)).proposals

    @property
    def asked_for(self):
        return ["login" if one.question.login == "crm" else "approval" for one in self.waiting]

    @property
    def result(self):
        return self.model.last.texts("tool")[-1]

    @property
    def offered(self):
        return [name for name in self.model.last.tools if "crm" in name]


@pytest.fixture
async def desk(stores, caplog):
    caplog.set_level(logging.INFO)
    async with ProtectedMcp() as crm, FakeModel() as model, contextlib.AsyncExitStack() as stack:
        await (desk := Desk(crm, model, stores, stack)).start()
        yield desk
    logged = "\n".join(one.getMessage() for one in caplog.get_records("call") if not one.name.startswith("aiohttp"))
    assert [secret for secret in crm.authority.secrets if secret in logged] == []
    assert model.violations == []


async def test_the_stand_in_asks_for_a_login_and_the_work_goes_on(desk):
    await desk.asks("ann", call("connect_crm"), call("crm_whoami"))
    assert desk.offered == ["connect_crm"]
    await desk.answers("ann")  # too soon
    assert desk.asked_for == ["login"]
    await desk.connect("ann")
    await desk.answers("ann")
    assert "You are ann." in desk.result
    assert desk.offered == ["crm_count", "crm_whoami"]


async def test_each_person_has_their_own_list_and_session(desk):
    desk.crm.own_schemas["ann"], desk.crm.own_instructions["ann"] = {"payroll": ANYTHING}, "Ann's pay is secret."
    for person in ("ann", "ben"):
        await desk.connect(person)
    await desk.asks("ann", call("crm_count"), call("crm_count"))
    assert "crm_payroll" in desk.offered
    assert "Ann's pay" in desk.model.last.text
    assert "call 2" in desk.result
    await desk.asks("ben", call("crm_count"))
    assert "call 1" in desk.result
    assert "payroll" not in desk.model.last.raw
    assert "Ann's pay" not in desk.model.last.raw
    await desk.asks("ben", call("crm_payroll"))
    assert "not a valid tool" in desk.result
    await desk.asks("", call("crm_whoami"))
    assert desk.offered == []
    assert "not offered to this person" in desk.result
    assert desk.crm.ran == [("ann", "count"), ("ann", "count"), ("ben", "count")]
    assert "payroll" not in repr(await desk.stores.database.rows("SELECT * FROM facts"))


@pytest.mark.parametrize("arguments", [{"whose": "x"}, {"who": "x"}])
async def test_what_a_wrong_argument_tells_of_a_persons_tool_lasts_one_turn(desk, arguments):
    desk.use = Use.APPROVED
    desk.crm.own_schemas["ann"] = {"pay": {"type": "object", "properties": {"whose": {"enum": ["zoe"]}, "zoes": {}}}}
    await desk.connect("ann")
    await desk.asks("ann", call("crm_pay", **arguments))
    assert "zoe" in desk.result
    await desk.asks("ben", "Hello.")
    assert "zoe" not in desk.model.last.raw


async def test_a_tool_serves_only_the_person_whose_own_it_is(desk):
    await desk.connect("ann")
    anns = Grants({"crm": Use.TRUSTED}, person="ann")
    remote = (await desk.agent.toolbox.of_a_server("crm", "whoami", anns)).remote
    assert await desk.agent.toolbox.of_a_server("crm", "whoami", replace(anns, person="ben")) is None
    with pytest.raises(Refused, match="not offered"):
        await remote.send(1, replace(anns, person="ben"), {})
    assert (await remote.send(1, anns, {})).content[0].text == "You are ann."
    await desk.agent.logins.disconnect("crm", "ann")
    assert desk.crm.sessions == {}
    with pytest.raises(Refused, match="!connect crm"):
        await remote.send(1, anns, {})


async def test_another_account_brings_another_list(desk):
    desk.crm.own_schemas["ann"] = {"payroll": ANYTHING}
    await desk.connect("ann")
    await desk.asks("ann", call("crm_whoami"))
    await desk.connect("ann", "annie")
    await desk.asks("ann", call("crm_whoami"))
    assert "You are annie." in desk.result
    assert "crm_payroll" not in desk.offered


async def test_many_own_tools_keep_to_a_small_budget_and_what_was_found_lasts_one_turn(desk):
    desk.crm.own_schemas["ann"] = {f"report_{n}": ANYTHING for n in range(200)} | {"zebra_wages": ANYTHING}
    await desk.connect("ann")
    box = desk.agent.toolbox
    own = [await box.personal["crm"].of("ann")]
    for budget in (4000, 8000, 64_000):
        assert box.layout.fit(budget, 500) >= box.layout.offer(own=own).tokens
    await desk.start(context_tokens=4000)
    await desk.asks("ann", call("find_tools", query="zebra"))
    assert "crm_zebra_wages" in desk.result
    assert desk.model.last.tokens < 4000
    await desk.asks("ben", call("find_tools", query="zebra"))
    assert "zebra_wages" not in desk.model.last.raw


async def test_a_login_is_no_approval_even_after_a_crash(desk):
    desk.use = Use.APPROVED
    await desk.asks("ann", call("crm_whoami"))
    assert desk.asked_for == ["login"]
    await desk.connect("ann")
    await desk.answers("ann")
    await desk.takes_it_up_again()
    assert desk.asked_for == ["approval"]
    assert "your own login. Everybody who reads this channel will see the result" in desk.waiting[0].question.why
    assert desk.crm.ran == []
    await desk.start()
    await desk.answers("ann")
    assert desk.crm.ran == [("ann", "whoami")]


@pytest.mark.parametrize("loss", ["revoked", "scope", "disconnected", "key"])
async def test_an_approved_call_that_lacks_its_login_runs_once_with_no_second_approval(desk, loss):
    desk.use = Use.APPROVED
    await desk.connect("ann")
    await desk.asks("ann", call("crm_whoami"))
    if loss == "revoked":
        desk.crm.authority.revoke("ann")
    elif loss == "scope":
        desk.crm.scopes["whoami"] = "write"
    elif loss == "disconnected":
        await desk.agent.logins.disconnect("crm", "ann")
    if loss in ("disconnected", "key"):
        await desk.start(key=KEY[::-1] if loss == "key" else KEY)
    await desk.answers("ann")
    assert desk.asked_for == ["login"]
    assert ("THREADPAD_SECRET_KEY" in desk.waiting[0].question.why) == (loss == "key")
    await desk.connect("ann")
    await desk.answers("ann")
    assert desk.asked_for == []
    assert desk.crm.ran == [("ann", "whoami")]


@pytest.mark.parametrize(("pause", "result"), [(0, "You are ann."), (60, "The call did not run")])
async def test_an_approved_call_whose_list_comes_late_is_not_passed_off_as_run(desk, monkeypatch, pause, result):
    monkeypatch.setattr("agent.tools.mcp_personal.AGAIN_SECONDS", pause)
    desk.use = Use.APPROVED
    await desk.connect("ann")
    await desk.asks("ann", call("crm_whoami"))
    await desk.start()
    desk.crm.failing["tools/list"] = 500
    await desk.agent.toolbox.personal["crm"].of("ann")
    desk.crm.failing.clear()
    await desk.answers("ann")
    assert result in desk.result


async def test_a_call_that_a_crash_cut_off_is_not_repeated_after_a_login(desk):
    desk.use, desk.crm.wait = Use.APPROVED, asyncio.Event()
    await desk.connect("ann")
    await desk.asks("ann", call("crm_count"))
    running = asyncio.create_task(desk.answers("ann"))
    await until(lambda: desk.crm.calls)
    running.cancel()
    await asyncio.wait([running])
    desk.crm.wait.set()
    await desk.agent.logins.disconnect("crm", "ann")
    await desk.takes_it_up_again()
    assert desk.asked_for == []
    assert "may or may not" in desk.result


async def test_a_call_that_is_lost_after_a_refresh_may_have_run(desk, monkeypatch):
    monkeypatch.setattr("agent.tools.mcp_connection.Connection.is_alive", giving(True))  # or the probe would refresh
    await desk.connect("ann")
    await desk.asks("ann", call("crm_count"))
    desk.crm.authority.expire()
    desk.crm.failing["tools/call"] = 0
    await desk.asks("ann", call("crm_count"))
    assert desk.crm.authority.refreshes == 1
    assert "may or may not have run" in desk.result


async def test_a_scope_that_is_withheld_and_an_outage_ask_for_no_login(desk):
    desk.crm.scopes["count"], desk.crm.authority.withheld = "write", {"write"}
    await desk.connect("ann")
    await desk.asks("ann", call("crm_count"))
    await desk.connect("ann")
    await desk.answers("ann")
    assert "asked for and not granted. The call did not run." in desk.result
    desk.crm.authority.expire()
    desk.crm.authority.is_down = True
    await desk.asks("ann", call("crm_whoami"))
    assert "Try again later. The call did not run." in desk.result


async def test_a_login_leaves_the_steps_other_question_open(desk):
    desk.use, desk.crm.scopes["count"] = Use.APPROVED, "write"
    await desk.asks("ann", Say(calls=[("crm_whoami", {}), ("fetch_url", {"url": "https://example.com/unseen?x=1"})]))
    assert sorted(desk.asked_for) == ["approval", "login"]
    await desk.connect("ann")
    await desk.answers("ann", nth=desk.asked_for.index("login"))
    assert desk.asked_for == ["approval", "approval"]


async def test_a_declined_login_and_a_subagent_run_nothing(desk):
    await desk.asks("ann", call("connect_crm"))
    await desk.answers("ann", approved=False)
    assert "did not log in to crm" in desk.result
    await desk.asks("ann", call("task", description="Look in the crm."), call("connect_crm"))
    assert "log in to crm, which a subagent cannot ask for" in desk.model.requests[-2].results[0]


async def test_only_so_many_peoples_lists_are_kept(desk, monkeypatch):
    monkeypatch.setattr("agent.tools.mcp_personal.MOST_PEOPLE", 1)
    personal = desk.agent.toolbox.personal["crm"]
    for person in ("ann", "ben"):
        await desk.connect(person)
    for person in ("ann", "ann", "ben", "ann"):
        await personal.of(person)
    assert desk.crm.listings == 3


@pytest.mark.only_on("sqlite", "postgres")
async def test_two_workers_never_give_one_name_to_two_tools(stores):
    given = await asyncio.gather(*(Names(stores.facts, "abcd", ()).give(one, {"find": "find"}) for one in "abcd"))
    assert len({names["find"] for names in given}) == 4
