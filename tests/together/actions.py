"""What people do with a thread's own messages, files, notes and routines."""

import asyncio
import time
from datetime import UTC, datetime

from tests.fakes import redlines
from tests.fakes.model import Say, call, read, write
from tests.fakes.serving import until
from tests.together.expected import Note, Routine, Said, Version, computed, words
from tests.together.run import COMMON, FILLER, SECONDS, action, answer_with, need

CONTRACT = "uploads/contract.docx"
MOST_ROUTINES = 2


def texts(place):
    return [path for path in place.files if path.endswith(".txt")]


def peoples(messages):
    return [said for said in messages if said.person]


async def upload(run, place, name, data):
    run.tell(name, *words(data))
    place.save(f"uploads/{name}", Version(data, await run.ask(place, files=[(name, data)])))


@action(4)
async def attach(run, place):
    name = run.pick(["a.txt", "a.txt", "b.txt", "c.bin"])
    data = run.text().encode() + (b"\0" + run.random.randbytes(300) if name.endswith(".bin") else b"")
    await upload(run, place, name, data)


@action(1, attach)
async def attach_what_another_thread_has(run, place):
    others = [other for other in run.expected.places if other is not place and "uploads/a.txt" in other.files]
    await upload(run, place, "a.txt", run.pick(others).latest("uploads/a.txt").data)


@action(2, attach)
async def edit_a_file(run, place):
    path = run.pick(texts(place))
    data = place.latest(path).data
    old, new = run.pick(sorted(words(data))), run.expected.word()
    run.tell(path, old, "becomes", new)
    await run.ask(place, call("edit_file", file_path=path, old_string=old, new_string=new))
    place.change(path, data.replace(old.encode(), new.encode()))


@action(1)
async def attach_a_contract(run, place):
    run.tell(text := f"{COMMON} {run.expected.word()}")
    data = redlines.contract(redlines.p(redlines.r(text)))
    said = await run.ask(place, files=[("contract.docx", data)])
    place.save(CONTRACT, Version(data, said, reading=text.encode()))


@action(1, attach_a_contract)
async def redline_the_contract_and_link_to_it(run, place):
    need(CONTRACT in place.files)
    was, new, answer = place.latest(CONTRACT), run.expected.word(), run.expected.word()
    edit = call("edit_file", file_path=CONTRACT, old_string=COMMON, new_string=f"{COMMON} {new}")
    run.world.model.will(edit, f"{answer_with(answer)} [It]({CONTRACT})")
    before, said = len(place.thread.uploads), await run.request(place)
    run.tell(new, f"(asks {said.word}, gets {answer})")
    await run.answered(place, answer)
    ((_, data),) = place.thread.uploads[before:]
    reading = redlines.reading(data)
    assert words(reading) == words(was.reading) | {new}
    assert f"[Inserted by {'Alice' if said.person is run.world.alice else 'Bob'}: " in reading
    place.change(CONTRACT, data, reading.encode())


@action(2, attach)
async def look_things_up(run, place):
    path = run.pick(texts(place))
    run.tell(path)
    await run.ask(place, read(path), call("grep", pattern=COMMON), call("search_history", query=COMMON))


@action(1)
async def search_other_threads(run, place):
    await run.ask(place, call("search_history", query=COMMON, scope="all"))
    elsewhere = set().union(*(other.held() for other in run.expected.places)) - place.held()
    run.expected.let_linger(place, words(run.world.model.last.results[0]) & elsewhere)


@action(1)
async def fill_the_window(run, place):
    before = len(run.world.model.summaries)
    while len(run.world.model.summaries) == before:
        await run.ask(place, text=FILLER * 90)


@action(2, attach)
async def run_code(run, place):
    uploads = [path for path in texts(place) if path.startswith("uploads/")]
    await make_a_result(run, place, run.pick(run.pick([uploads, uploads, texts(place)])))


async def make_a_result(run, place, source, folder=""):
    path = f"{folder}result-{run.name()}.txt"
    run.tell(source, "makes", path)
    code = f"data = open({source!r}, 'rb').read()\nprint(data[:30])\n"
    code += f"open({path!r}, 'wb').write(data.replace(b'zq', b'zqr'))"
    await run.ask(place, call("run_python", code=code))
    place.compute(source, path)


@action(2, run_code)
async def correct_an_input(run, place):
    sources = [made[0] for path in place.files if (made := place.latest(path).made_from)]
    path = run.pick(path for path in sources if path.startswith("uploads/"))
    await upload(run, place, path.removeprefix("uploads/"), run.text().encode())


@action(2, correct_an_input)
async def rebuild(run, place):
    need(stale := place.out_of_date())
    sources = place.inputs() & place.seen().keys()
    need(all(place.latest(path).made_from for path in sources if "result-" in path))  # or it may hold one back
    run.tell(*stale)
    before = [place.latest(path).data for path in stale]
    for path in stale:
        place.compute(place.latest(path).made_from[0], path)
    answer, has_changed = run.expected.word(), before != [place.latest(path).data for path in stale]
    if has_changed:  # each has words, so the agent rereads them
        run.world.model.will(*map(read, stale), answer_with(answer))
    await run.command(place, "!rebuild")
    if has_changed:
        await run.answered(place, answer)


@action(1, attach)
async def add_to_a_log(run, place):
    source = run.pick(texts(place))
    run.tell(source)
    code = f"open('log.md', 'ab').write(open({source!r}, 'rb').read().replace(b'zq', b'zqr'))"
    await run.ask(place, call("run_python", code=code))
    so_far = place.latest("log.md").data if "log.md" in place.files else b""
    place.save("log.md", Version(so_far + computed(place.latest(source).data)))


async def teach(run, place, **more):
    word = run.expected.word()
    run.tell(word, *more.values())
    said = await run.ask(place, call("remember", note=f"{COMMON} {word}", **more))
    place.said[-1].quotes = {word}
    place.notes.append(Note(word, run.number_in_the_result(r"note (\d+)"), said))


@action(1)
async def teach_a_note(run, place):
    need(len(run.expected.notes_in_force()) < 8)
    await teach(run, place)


@action(1, teach_a_note)
async def replace_a_note(run, place):
    old = run.pick(run.expected.notes_in_force())
    await teach(run, place, replaces=old.number)
    old.in_force = False


@action(2)
async def set_a_routine(run, place, person=None):
    need(len(run.expected.routines()) < MOST_ROUTINES)
    need(not peoples(place.said[-1:]))  # a request whose answer was deleted is open again, so the bot would ask first
    word, when = run.expected.word(), datetime.fromtimestamp(time.time() + 12 * 3600, UTC).isoformat()
    run.tell(word)
    said = await run.ask(
        place, call("schedule", when=when, note=f"Report on {word}", repeat="FREQ=DAILY"), person=person
    )
    place.routines.append(Routine(word, run.number_in_the_result(r"(?i)routine #?(\d+)"), said))


@action(2, set_a_routine)
async def let_the_routines_run(run, place):
    need(place.routines)
    due = run.expect_reports()
    run.clock.move(days=1)
    await run.reported(due)


@action(2)
async def edit_a_message(run, place):
    said, word = run.pick(peoples(place.said + place.erased[-3:])), run.expected.word()
    run.tell(said.word, "becomes", word)
    await said.person.edits(place.thread, said.message, said.message["text"].replace(said.word, word))
    run.expected.let_linger(place, {said.word})
    said.word = word


@action(1, attach)
async def take_a_file_off_a_message(run, place):
    said = run.pick(said for said in peoples(place.said) if "name" in said.message.get("files", [{}])[0])
    run.tell(said.word)
    said.message["files"] = [{"id": said.message["files"][0]["id"], "mode": "tombstone"}]
    await said.person.edits(place.thread, said.message, said.message["text"])
    place.drop_what_came_with(said)


async def delete(run, place, messages):
    said = run.pick(messages)
    need(len(place.thread.messages) > 2)  # or Slack would soon have no thread
    run.tell(said.word)
    await run.world.alice.deletes(place.thread, said.message)
    place.delete(said)


@action(1)
async def delete_a_message(run, place):
    await delete(run, place, place.said + place.erased[-3:])


@action(2, attach)
async def delete_an_upload(run, place):
    await delete(run, place, [said for said in place.said if "files" in said.message])


@action(1, teach_a_note)
async def delete_what_taught_a_note(run, place):
    await delete(run, place, [note.taught_by for note in place.notes if note.in_force])


@action(1, let_the_routines_run)
async def delete_what_set_a_routine(run, place):
    await delete(run, place, [routine.set_by for routine in place.routines if routine.has_run])


@action(1, let_the_routines_run)
async def delete_a_report(run, place):
    reports = [v.goes_with for path in place.files if "routine" in path for v in place.files[path] if v]
    await delete(run, place, reports)


@action(1, attach)
async def delete_an_upload_in_mid_turn(run, place):
    path, answer, gate = run.pick(texts(place)), run.expected.word(), asyncio.Event()
    need(upload := place.latest(path).goes_with)
    run.world.model.will(read(path), Say(calls=call("ls").calls, wait=gate), answer_with(answer))
    said = await run.request(place)
    run.tell(path, f"(asks {said.word}, gets {answer})")
    await until(lambda: len(run.world.model.script) == 1, SECONDS)
    await run.world.alice.deletes(place.thread, upload.message)
    place.delete(upload)
    gate.set()
    await run.answered(place, answer)


@action(1, attach)
async def purge(run, place):
    path = run.pick([*texts(place), *{CONTRACT} & place.files.keys()])
    run.tell(path)
    await run.command(place, f"!purge {path} confirm")
    del place.files[path]


@action(1)
async def forget(run, place):
    need(place.files)
    await run.command(place, "!forget confirm")
    place.erase()


@action(1)
async def let_retention_erase(run, place):
    """A month passes. Each other thread is spared by a routine, or by a word that the bot has yet to read."""
    need(place.owner and not place.routines)
    await run.world.stop()
    due = run.expect_reports()
    run.clock.move(days=31)
    for other in run.expected.places:
        if other.owner and not other.routines and other is not place:
            run.world.alice.writes(f"<@{run.world.bob.id}> {(word := run.expected.word())}", other.thread)
            other.said.append(Said(run.world.alice.last, word, run.world.alice))
    await run.start(THREADPAD_RETENTION_DAYS="30")
    await run.reported(due)
    await until(lambda: not run.world.tables_holding(place.thread.key) & {"threads", "messages"}, SECONDS)
    place.erase()


@action(1)
async def restart_in_mid_turn(run, place):
    path, text, answer = f"draft-{run.expected.number()}.txt", run.text(), run.expected.word()
    run.world.model.will(write(path, text), Say("Never.", wait=asyncio.Event()))
    said = await run.request(place)
    run.tell(path, *words(text), f"(asks {said.word}, gets {answer})")
    await until(lambda: not run.world.model.script, SECONDS)
    await run.world.stop()
    run.world.model.will(answer_with(answer))
    await run.start()
    await run.answered(place, answer)
    place.save(path, Version(text.encode()))


@action(1)
async def restart_with_a_status_left(run, place):
    world, answer, thinking = run.world, run.expected.word(), asyncio.Event()
    world.model.will(Say(f"{answer_with(answer)} www.example.com", wait=thinking))  # a link, so that nothing streams
    said = await run.request(place)
    run.tell(f"(asks {said.word}, gets {answer})")
    await until(lambda: not world.model.script and place.thread.spinning, SECONDS)
    world.slack.refuse["agents.sessions.setStatus"] = 429
    thinking.set()
    await until(lambda: world.sql("SELECT 1 FROM loose_ends"), SECONDS)
    await world.stop()
    world.slack.refuse.clear()
    await run.start()
    await run.answered(place, answer)


@action(1)
async def restart_and_miss_a_deletion(run, place):
    """Slack's history proves a deletion only where an older reply still shows."""
    older = [message["ts"] for message in place.thread.messages[1:2]] if place.thread else []
    said = run.pick(said for said in place.said if older and said.message["ts"] > older[0])
    run.tell(said.word)
    await run.world.stop()
    run.world.alice.removes(place.thread, said.message)
    await run.start()
    place.delete(said)
