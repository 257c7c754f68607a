"""What a job's child process runs. Each kind's libraries are loaded only there."""

from typing import NamedTuple

from agent.compute.scratch import Scratch


class Done(NamedTuple):
    read: list[str]  # the files that it opened without emptying them
    notice: str = ""
    picture: bytes = b""  # of a chart, as the model sees it
    aside: str = ""  # for the model alone, whereas people see the notice of a rebuild


def work(
    scratch: Scratch, kind: str, body: str, given: list[str], target: str, seconds: float, zone: str, template: str
) -> Done:
    """`kind` is the value of a `JobKind`, whose module would take a third of a second to load."""
    from agent.compute import watchdog

    watchdog.limit_memory()
    if kind == "code":
        from agent.compute.sandbox import running

        return Done(running.run(scratch, body, seconds, zone))
    watchdog.watch(scratch, seconds)
    inputs, picture, aside = {name: (scratch.work / name).read_bytes() for name in given}, b"", ""
    if kind == "chart":
        from agent.compute.charts import drawing

        data, picture, notice = drawing.draw(body, inputs, target)
    else:
        from agent.compute.export import exporting

        data, notice, aside = exporting.export(body, inputs, target, scratch.tmp, template, zone)
    (scratch.work / target).parent.mkdir(parents=True, exist_ok=True)
    (scratch.work / target).write_bytes(data)
    return Done(given, notice, picture, aside)
