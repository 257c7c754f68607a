"""`make demo`: the real bot against the tests' local Slack and a scripted model."""

import asyncio
import re
import tempfile
import textwrap
import time

from agent.compute.offer import why_not
from agent.store.recipes import JobKind
from tests.fakes import report, workbooks
from tests.fakes.model import Say, call, read, tomorrow, write
from tests.fakes.world import World

QUESTION = "Give me an overview of Model Context Protocol (MCP)"
NOTES = "# MCP\n- An open protocol that connects models to tools\n- It has servers and clients\n"


def show(who, text):
    print(f"{who:>10} │ " + textwrap.indent(text.strip(), " " * 10 + " │ ", lambda line: True)[13:])


async def exchange(world, text, thread=None, files=()):
    show("Alice", (text if thread else f"@Threadpad {text}") + "".join(f"  📎 {name}" for name, _ in files))
    calls, sent = len(world.model.requests), len(thread.uploads) if thread else 0
    thread = await (world.alice.says(text, thread, files=files) if thread else world.alice.mentions(text, files=files))
    answer, requests = await thread.answer(), world.model.requests[calls:]
    before = len(requests[0].texts("call")) if requests else 0
    tools = [item.name for item in requests[-1].items if item.role == "call"][before:] if requests else []
    uploads = [f"📎 {name}, {len(data) / 1024:.0f} KB" for name, data in thread.uploads[sent:]]
    lines = [f"(ran {', '.join(tools)})" if tools else "", answer, *uploads, thread.footer]
    show("Threadpad", "\n".join(filter(None, lines)))
    return thread


async def a_shared_log(world):
    print("\nTwo threads and a routine keep one log, among the channel's files.")
    log, first = "channel/decisions.md", "# Decisions\n- We launch in May\n"

    def adding(line):
        return read(log), call("edit_file", file_path=log, old_string="# Decisions", new_string=f"# Decisions\n{line}")

    world.model.will(write(log, first), "I have started the log.")
    await exchange(world, "Keep a decision log for this channel. We launch in May.")
    print("\nAnother thread.")
    note = f"Add the week's decisions to {log}"
    world.model.will(
        *adding("- The price is 20 euros"),
        "It is in the log.",
        call("schedule", when=tomorrow(), note=note, repeat="FREQ=WEEKLY", in_channel=True),
        "I will, every week.",
        *adding("- Support opens at eight"),
        "One new decision this week: support opens at eight.",
    )
    thread = await exchange(world, "Log that the price is 20 euros")
    await exchange(world, "Every week, add the new decisions and post them", thread)
    print("\nThe routine comes due.")
    await world.settled()
    await world.kill()
    world.sql("UPDATE follow_ups SET due_at = ?", time.time() - 1)
    await world.spawn()
    show("Threadpad", f"{await thread.answer()}\n{thread.footer}")
    await exchange(world, f"!history {log}", thread)
    await exchange(world, f"!show {log}", thread)


async def a_report(world):
    print("\nAnother thread. The code, the chart and the memo are really made; only the model's calls are scripted.")
    world.model.will(*report.steps(), "Here are the chart, the cleaned sheet and the memo.", "I have the new workbook.")
    asked = "Revenue by region, please, with a chart, a cleaned sheet and a Word memo"
    thread = await exchange(world, asked, files=[("sales.xlsx", report.workbook(5000))])
    await exchange(world, "An order was wrong", thread, [("sales.xlsx", report.workbook(5000, correction=500_000))])
    await exchange(world, "!files", thread)
    shown = asyncio.Event()
    world.model.will(
        Say(calls=read("memo.md").calls, wait=shown),
        call("share_file", file_path="memo.docx"),
        "I reread the memo, and it holds.",
    )
    await world.alice.says("!rebuild", thread)
    show("Alice", "!rebuild")
    show("Threadpad", "\n".join([await thread.reply(), *(f"📎 {name}" for name, _ in thread.uploads[3:])]))
    shown.set()
    show("Threadpad", f"{await thread.answer()}\n📎 {thread.uploads[-1][0]}")


async def a_forecast(world):
    print("\nAnother thread. The workbook is really changed and calculated, and the answer is what the code printed.")
    world.model.will(
        report.python(workbooks.NEW_GROWTH),
        call("share_file", file_path="uploads/plan.xlsx"),
        lambda request: next(line for line in request.texts("tool")[-2].splitlines() if line.startswith("Profit")),
    )
    asked = "Set growth to 3.5% and tell me the profit in 2028"
    thread = await exchange(world, asked, files=[("plan.xlsx", workbooks.plan())])
    await exchange(world, "!diff uploads/plan.xlsx", thread)


async def main():
    print("This is the real bot, in its own process. Slack, the model and the search are local, scripted stand-ins.")
    with tempfile.TemporaryDirectory() as folder:
        async with World(folder, forks=True) as world:
            world.model.will(
                call("ls"),
                write("user_request.txt", QUESTION),
                call("web_search", query="Model Context Protocol"),
                lambda request: read(re.search(r"saved in (\S+):", request.results[0])[1]),
                write("mcp.md", NOTES),
                "MCP is an open protocol that connects models to tools. My notes are in mcp.md.",
                read("mcp.md"),
                write("mcp.md", NOTES + "- Next: try it with our tracker\n"),
                "Added to yesterday's notes.",
            )
            print("\nDay 1")
            await world.spawn()
            thread = await exchange(world, QUESTION)
            await world.settled()
            await world.kill()
            print("\nThe process is killed overnight, and started again.\n\nDay 2")
            await world.spawn()
            show("Alice", "/files")
            show(
                "(only her)", "\n".join((await world.alice.slash()).text.splitlines()[:8]).replace("\nOpen", "  [Open]")
            )
            await exchange(world, "Add a next step: try it with our tracker", thread)
            await exchange(world, "!diff mcp.md", thread)
            await a_shared_log(world)
            if why := why_not(JobKind.CODE):
                print(f"\nThe part on calculating is left out: {why}.")
            else:
                await a_report(world)
                await a_forecast(world)


if __name__ == "__main__":
    asyncio.run(main())
