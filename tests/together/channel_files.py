"""What people do with the channel's files."""

from tests.fakes.model import call, read, write
from tests.together.actions import delete, make_a_result, rebuild, set_a_routine, texts, upload
from tests.together.expected import Version, words
from tests.together.run import COMMON, action, need

END = "The end."
MOST = 8  # files in the channel, so that its list has one page


def logs(run):
    return [path for path in run.expected.channel.files if path.startswith("channel/log-")]


def has_room(run):
    return len(run.expected.channel.files) < MOST


def a_line(run, path):
    """Returns the call that adds one, and what the log then holds."""
    run.tell(path, word := run.expected.word())
    old, new = END, f"{COMMON} {word}\n{END}"
    data = run.expected.channel.latest(path).data
    data = data.replace(old.encode(), new.encode().replace(b"\n", b"\r\n" if b"\r" in data else b"\n"))
    return call("edit_file", file_path=path, old_string=old, new_string=new), data


async def add(run, place, path, person=None):
    edit, data = a_line(run, path)
    said = await run.ask(place, read(path), edit, person=person)
    place.save(path, Version(data, by=said.person))


@action(2)
async def begin_a_shared_log(run, place):
    need(len(logs(run)) < 2)
    path, text = f"channel/log-{run.name()}.txt", run.text() + END
    run.tell(path, *words(text))
    said = await run.ask(place, write(path, text))
    place.save(path, Version(text.encode(), by=said.person))


@action(2, begin_a_shared_log)
async def add_to_a_shared_log(run, place):
    await add(run, place, run.pick(logs(run)))


@action(1, set_a_routine, begin_a_shared_log)
async def let_a_routine_add_to_a_shared_log(run, place):
    routine, path = run.pick(place.routines), run.pick(logs(run))
    run.errands[routine.word], data = a_line(run, path)
    due = run.expect_reports()
    run.clock.move(days=1)
    await run.reported(due)
    place.save(path, Version(data, by=routine.set_by.person))


@action(1, begin_a_shared_log)
async def write_over_another_threads_line(run, place):
    path, other = run.pick(logs(run)), run.another(place)
    await run.ask(place, read(path))
    await add(run, other, path)
    await run.ask(place, write(path, "Stale."))
    assert run.world.model.last.texts("tool")[-1].startswith("Error")


async def undo(run, place, path):
    await run.command(place, "!undo")
    place.save(path, Version(place.seen()[path][-2].data, by=place.owner))


@action(1, begin_a_shared_log)
async def undo_a_line_after_another_threads(run, place):
    path, other = run.pick(logs(run)), run.another(place)
    await add(run, place, path)
    await add(run, other, path)
    assert "changed it since" in await run.command(place, "!undo")
    await undo(run, other, path)


async def move(run, place, path, new):
    run.tell(path, "becomes", new)
    await run.command(place, f"!mv {path} {new}")
    place.save(new, Version(place.latest(path).data))
    place.save(path, Version(None))


@action(2)
async def move_an_upload_to_the_channel(run, place):
    need(has_room(run))
    name = f"{run.name()}.txt"
    await upload(run, place, name, run.text().encode())
    place.latest(f"uploads/{name}").shared_as = f"channel/{name}"
    await move(run, place, f"uploads/{name}", f"channel/{name}")


@action(1, move_an_upload_to_the_channel)
async def delete_an_upload_that_was_shared(run, place):
    await delete(run, place, [first.goes_with for first, *_ in place.gone.values() if first.shared_as])


@action(1, move_an_upload_to_the_channel)
async def move_a_file_out_of_the_channel(run, place):
    need(place.owner)
    inputs = set().union(*(other.inputs() for other in run.expected.places))
    path = run.pick(path for path in texts(place.channel) if path not in inputs and "result-" not in path)
    await move(run, place, path, f"taken-{run.name()}.txt")


@action(1, begin_a_shared_log)
async def rebuild_what_another_thread_has_put_out_of_date(run, place):
    need(has_room(run))
    path, other, folder = run.pick(logs(run)), run.another(place), run.pick(["", "channel/"])
    await make_a_result(run, place, path, folder)
    await add(run, other, path)
    await rebuild(run, other if folder else place)


@action(2, begin_a_shared_log)
async def purge_a_file_of_the_channel(run, place):
    """Bob is no admin, so he purges what he alone wrote."""
    need(place.owner)
    run.tell(path := run.pick(place.channel.kept()))
    command, bob = f"!purge {path} confirm", run.world.bob
    is_his = all(version.by is bob for version in place.channel.kept()[path])
    await run.command(place, command, bob if is_his else run.world.alice)
    place.channel.purge(path)


@action(1, begin_a_shared_log)
async def try_to_purge_a_log_of_two_authors(run, place):
    path = run.pick(logs(run))
    for person in (run.world.alice, run.world.bob):
        await add(run, place, path, person)
    assert "Only an admin" in await run.command(place, f"!purge {path} confirm", run.world.bob)
    assert await run.download(place, path, 1) == [place.channel.files[path][0].data]
