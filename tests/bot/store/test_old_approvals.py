"""A call that waited for approval in format 4, which the steps before it lead to."""

import json

from agent.events import Decision
from bot.store import approvals, questions
from tests.bot.store.test_format5 import MESSAGE, upgraded


async def test_it_still_waits_for_its_person_and_can_be_approved(location):
    row = {"turn": 7, "message": json.dumps(MESSAGE), "calls": '["a"]', "to_notify": '{"b": ["Bob", "Done"]}'}
    async with upgraded(location, approvals=[row]) as stores:
        assert await approvals.refusal(stores.database, "t", "u", 7) is None
        async with stores.database.transaction("t") as tx:
            await approvals.settle(tx, "t", approved=True)
        waiting = await questions.holding_up(stores.database, "t")
    assert approvals.decision_on(waiting) == Decision(("a",), approved=True)
    assert waiting.to_notify == {"b": ("Bob", "Done")}
