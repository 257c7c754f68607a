"""`threadpad trace`: all of a thread's trail, with what it points to. It is printed a turn at a time."""

import json
import textwrap
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from typing import Any

from agent.errors import Refused
from agent.store.stores import Stores
from agent.store.versions import Version
from agent.text.lines import one_line, storable
from agent.text.secrets import without_secrets
from bot.commands.trail import Followed, askers_of, followed, visible
from bot.store import threads

Item = dict[str, Any]


def _version(version_id: int, version: Version | None) -> Item:
    if version is None:
        return {"id": version_id, "space": None, "path": None, "version": None}
    return {"id": version_id, "space": version.space, "path": version.path, "version": version.number}


def _item(thread: str, one: Followed, asker: Item, started_by: str) -> Item:
    row, pointers = one.row, one.row.pointers
    item = {
        "turn": row.turn,
        "kind": "tool" if row.is_of_a_tool else "model",
        "name": row.name,
        "asker": asker,
        "started_by": started_by or None,
        "at": row.at,
        "seconds": row.took / 1000,
        "outcome": row.ending.name.lower(),
        "purpose": pointers.purpose,
        "subagent": pointers.is_of_a_subagent,
    }
    if not row.is_of_a_tool:
        tokens = None if row.sent is None else {"sent": row.sent, "cached": row.cached, "received": row.received}
        return item | {"tokens": tokens, "blame": pointers.blame or None}
    is_withheld = pointers.is_withheld and not pointers.has_a_recipe
    return item | {
        "server": pointers.server or None,
        "own_login": pointers.is_personal,
        "approver": dict(zip(("id", "name"), pointers.approver, strict=True)) if pointers.approver else None,
        "resumed_in": pointers.resumed_in,
        "arguments": one.arguments,
        "printed": one.printed,
        "error": row.words.error,
        "words": "removed" if row.words.were_removed else "withheld" if is_withheld else "kept",
        "read": [_version(*pair) for pair in one.read.items()],
        "wrote": [_version(*pair) for pair in one.wrote.items()],
        "more_files": pointers.more_files,
        "pages": row.words.pages,
        "places": pointers.places,
        "messages": [{"thread": key or thread, "number": number} for key, number in pointers.messages],
        "results": [{"number": entry.number, "text": without_secrets(entry.text)} for entry in one.entries],
    }


async def _items(stores: Stores, thread: threads.Thread) -> AsyncIterator[Item]:
    for turn in await stores.trail.turns(thread.id):
        first = next(iter(await askers_of(stores, thread.key, turn, only_first=True)), None)
        for one in await followed(stores, thread.key, await stores.trail.of_turn(thread.id, turn)):
            person = first.id if first else one.row.pointers.person
            name = first.name if first else await stores.transcript.name_of(thread.key, person)
            link = first.request.link if first and first.request else ""
            yield _item(thread.key, one, {"id": person, "name": name, "link": link}, first.started_by if first else "")


def _file(version: Item, thread: str) -> str:
    if version["path"] is None:
        return "a file that has been removed for good"
    return f"{version['path']} v{version['version']}" + (
        "" if version["space"] == thread else f" in {version['space']}"
    )


def _details(item: Item, thread: str) -> Iterator[tuple[str, str]]:
    if item["approver"]:
        yield "approved by", f"{item['approver']['name']} ({item['approver']['id']})"
    for name, value in item["arguments"].items():
        yield f"argument {name}", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if item["words"] != "kept":
        yield "arguments and output", item["words"]
    yield from ((name, _file(version, thread)) for name in ("read", "wrote") for version in item[name])
    yield from (("page", address) for address in item["pages"])
    yield from (("place", key) for key in item["places"])
    yield from (("message", f"{message['number']} of {message['thread']}") for message in item["messages"])
    yield from ((name, str(item[name])) for name in ("more_files", "printed", "error") if item[name])
    yield from ((f"entry {entry['number']}", entry["text"]) for entry in item["results"])


def _lines(item: Item, thread: str) -> Iterator[str]:
    """Every line of a value is indented, so that none can pass for a call."""
    notes = [item["outcome"], item.get("blame"), item["purpose"], item["subagent"] and "subagent"]
    notes += [item.get("server") and f"on {item['server']}", item.get("own_login") and "own login"]
    notes += [f"resumed in turn {turn}" for turn in item.get("resumed_in", ())]
    if tokens := item.get("tokens"):
        notes.append("{sent:,} tokens sent, {cached:,} of them cached, {received:,} received".format(**tokens))
    at = f"{datetime.fromtimestamp(item['at'], UTC):%Y-%m-%d %H:%M:%S} UTC"
    yield one_line(f"{at} {item['kind']} {item['name']}, {item['seconds']:.2f} s: {', '.join(filter(None, notes))}")
    for name, value in _details(item, thread) if item["kind"] == "tool" else ():
        below = "\n" + textwrap.indent(visible(value), " " * 8) if "\n" in value else f" {value}"
        yield f"    {one_line(name)}:{below}"


async def trace(stores: Stores, key: str, as_json: bool) -> None:
    if key != storable(key) or (thread := await threads.get(stores.database, key)) is None:
        raise Refused(f"There is no thread {key}. `threadpad threads` lists them.")
    last: Item | None = None
    async for item in _items(stores, thread):
        if as_json:
            print(",\n" if last else "[\n", json.dumps(item), sep="", end="")
        else:
            if last is None or (last["turn"], last["asker"]) != (item["turn"], item["asker"]):
                what = f"Turn {item['turn']}" if item["turn"] else "Commands"
                what += f", started by {item['started_by']}" if item["started_by"] else ""
                heading = "{what}, for {name} ({id}) {link}".format(what=what, **item["asker"])
                print("\n" * bool(last) + visible(one_line(heading)))
            print(visible("\n".join(_lines(item, key))))
        last = item
    if as_json:
        print("\n]" if last else "[]")
    elif last is None:
        print("This thread has no trail. Calls from before the upgrade that brought the trail left none.")
