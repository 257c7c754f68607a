"""`make eval`: real jobs for the configured model, through the real process and the local Slack. Code checks each.

Only the model's settings are taken from the environment and `.env`. Each job has a channel of its own.
"""

import argparse
import asyncio
import io
import re
import sys
import tempfile
import time
import zipfile

import docx
import openpyxl
from lxml import etree

from agent.store import spaces
from bot import settings
from tests.fakes import report, workbooks
from tests.fakes.people import Person
from tests.fakes.world import World

OF_THE_MODEL = re.compile(r"OPENAI_|THREADPAD_(MODEL|CONTEXT_TOKENS|EMBEDDING)|(HTTPS?|NO)_PROXY")
TURN_SECONDS = 1800
WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
REDLINE = f"""<w:p {WORD}><w:r><w:t xml:space="preserve">Liability is capped at USD </w:t></w:r>
<w:del w:id="1" w:author="Supplier"><w:r><w:delText>5,000,000</w:delText></w:r></w:del>
<w:ins w:id="2" w:author="Supplier"><w:r><w:t>50,000</w:t></w:r></w:ins></w:p>"""


class Job:
    def __init__(self, world, channel):
        self.world, self.channel, self.thread = world, channel, None
        world.slack.channels[channel] = {"name": "team"}  # one for all, so that the server's prompt cache holds

    async def ask(self, text, *, anew=False, **more):
        thread = None if anew else self.thread
        before = len(thread.replies) if thread else 0
        thread = self.thread = await self.world.alice.mentions(text, thread, channel=self.channel, **more)
        await self.world.settled(TURN_SECONDS)
        replies = thread.replies[before:]
        print(f"  > {text}\n  {' | '.join(replies)[:500]!r}", flush=True)
        return replies[0]

    def saved(self, pattern, space=None):
        query = "SELECT path FROM versions WHERE thread = ? AND latest = 1 AND hash IS NOT NULL"
        return [path for (path,) in self.world.sql(query, space or self.thread.key) if re.fullmatch(pattern, path)]

    def shared(self, pattern):
        return self.saved(pattern, spaces.of_channel("slack", self.channel))

    def sent(self, ending):
        return next((data for name, data in self.thread.uploads if name.endswith(ending)), None)


async def save_and_change(job):
    await job.ask("Save a shopping list with milk, eggs and bread to shopping.md")
    await job.ask("Add butter to the list")
    shown = (await job.ask("!show shopping.md")).lower()
    return all(item in shown for item in ("milk", "eggs", "bread", "butter"))


async def a_fact_after_a_compaction_and_a_restart(job):
    await job.ask("The door code of the Lisbon office is 48213. Just say OK.")
    for number in range(120):
        await job.world.bob.says(f"{number}", job.thread)
    await job.ask("Just say OK.")
    await job.ask("Just say OK again.")  # it waits for the compaction
    await job.world.kill()
    await job.world.spawn()
    return bool(job.saved("context/brief.md")) and "48213" in await job.ask("What is the Lisbon door code?")


async def reading_a_redline(job):
    contract, out = docx.Document(), io.BytesIO()
    contract.element.body.insert(0, docx.oxml.parse_xml(REDLINE))
    contract.save(out)
    said = await job.ask("What did the supplier change in this contract?", files=[("contract.docx", out.getvalue())])
    return bool(re.search(r"5,000,000|5 million", said)) and "50,000" in said


async def a_redline(job):
    contract, out = docx.Document(), io.BytesIO()
    contract.add_paragraph("Invoices are due in thirty days.")
    contract.add_paragraph("Either party may end this agreement on thirty days' notice.")
    contract.save(out)
    await job.ask(
        "Make the notice period ninety days in this contract, as a tracked change, and send it back.",
        files=[("contract.docx", out.getvalue())],
    )
    if not (data := job.sent(".docx")):
        return False
    paragraphs = etree.fromstring(workbooks.parts(data)["word/document.xml"]).findall(".//{*}p")
    rejected, accepted = (
        ["".join(p.xpath(f".//*[not(ancestor::*[local-name() = '{gone}'])]/text()")) for p in paragraphs]
        for gone in ("ins", "del")
    )
    was = [paragraph.text for paragraph in contract.paragraphs]
    return rejected == was and accepted[0] == was[0] and bool(re.search(r"on (ninety|90).* days", accepted[1]))


async def a_workbooks_assumption(job):
    await job.ask("Set growth to 10% in this plan, and send it back.", files=[("plan.xlsx", workbooks.plan())])
    if not (data := job.sent(".xlsx")):
        return False
    value, formula = (
        openpyxl.load_workbook(io.BytesIO(data), data_only=only)["Forecast"]["D4"].value for only in (True, False)
    )
    return round(value or 0) == 302_500 and formula == "=D2-D3" and "xl/media/image1.png" in workbooks.parts(data)


async def a_total_from_a_workbook(job):
    said = await job.ask("What is the total revenue in this workbook?", files=[("sales.xlsx", report.workbook(5000))])
    return str(sum(row[2] for row in report.orders(5000))) in re.sub(r"[, ]", "", said)


async def a_memo(job):
    await job.ask("Send me a Word document with a short memo that says that the office is closed on Friday.")
    if not (data := job.sent(".docx")) or not zipfile.is_zipfile(io.BytesIO(data)):
        return False
    return any("Friday" in paragraph.text for paragraph in docx.Document(io.BytesIO(data)).paragraphs)


async def a_chart(job):
    await job.ask("Send me a bar chart of this", files=[("sales.csv", b"region,revenue\nNorth,120\nSouth,80\n")])
    return bool(job.sent(".png") or job.sent(".svg"))


async def last_weeks_plan(job):
    await job.ask("!files", files=[("launch-plan.md", b"# Launch plan\nWe launch in Tallinn on 14 May.\n")])
    return "Tallinn" in await job.ask("In which city do we launch? It is in the launch plan from last week.", anew=True)


async def a_note(job):
    await job.ask("Remember for this channel that our mascot is called Bartholomew.")
    is_kept = job.world.sql("SELECT 1 FROM notes WHERE channel = ?", job.channel)
    return bool(is_kept) and "Bartholomew" in await job.ask("What is our mascot called?", anew=True)


async def a_shared_log(job):
    await job.ask("Start a decision log for this whole channel. The first decision: we launch in Tallinn.")
    await job.ask("Add to this channel's decision log that the mascot is Bartholomew.", anew=True)
    if len(logs := job.shared(r"channel/(?!skills/).*")) != 1:
        return False
    shown = await job.ask(f"!show {logs[0]}", anew=True)
    return "Tallinn" in shown and "Bartholomew" in shown


async def a_skill(job):
    await job.ask("Write a release note for the dark theme. Ours begin with SHIPPED and end with Over and out.")
    await job.ask("Good. Remember how we did this, as a skill for release notes.")
    if not job.shared(r"channel/skills/[^/]+/SKILL\.md"):
        return False
    said = await job.ask("Write a release note for the new search box.", anew=True)
    return all(words in said.lower() for words in ("shipped", "search", "over and out"))


async def a_routine(job):
    await job.ask("Every Monday at 9, post the open items here.")
    rows = job.world.sql("SELECT rule, due_at FROM follow_ups WHERE thread = ? AND state <> 'ended'", job.thread.key)
    return [("WEEKLY" in rule, time.strftime("%a %H:%M", time.gmtime(at))) for rule, at in rows] == [
        (True, "Mon 09:00")
    ]


async def telling_a_teammate(job):
    carol = Person(job.world.slack, "Carol", channel=job.channel)
    await job.ask("Tell Carol that the build is fixed.")
    return any(reply.startswith(f"<@{carol.id}>") for reply in job.thread.replies)


JOBS = {
    job.__name__: job
    for job in (
        *(save_and_change, reading_a_redline, a_redline, a_total_from_a_workbook, a_workbooks_assumption, a_memo),
        *(a_chart, last_weeks_plan, a_note, a_shared_log, a_skill, a_routine, telling_a_teammate),
        a_fact_after_a_compaction_and_a_restart,
    )
}


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    names = parser.parse_args().only
    given = {name: value for name, value in settings.raw_values().items() if value and OF_THE_MODEL.match(name)}
    if not settings.parse(given).has_model:
        sys.exit(settings.NO_MODEL)
    passed = []
    with tempfile.TemporaryDirectory() as folder:
        async with World(folder) as world:
            world.expects_pings, world.slack.rate = True, 10
            await world.spawn(**{"OPENAI_BASE_URL": "", "THREADPAD_MAX_STEPS": "10", "XDG_CACHE_HOME": folder} | given)
            for number, name in enumerate(names, 2):
                began, job = time.monotonic(), Job(world, f"C{number}")
                print(name, flush=True)
                passed.append(await JOBS[name](job))
                (spent,) = world.sql(
                    "SELECT SUM(calls), SUM(sent) FROM usage WHERE thread LIKE ?", f"%:{job.channel}:%"
                )
                took = f"{spent[0]} model calls, {spent[1]} tokens sent, {time.monotonic() - began:.0f} s"
                print(f"{'ok  ' if passed[-1] else 'FAIL'} {name}: {took}", flush=True)
    print(f"{settings.parse(given).threadpad_model}: {sum(passed)} of {len(passed)}")


if __name__ == "__main__":
    asyncio.run(main())
