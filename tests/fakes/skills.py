"""Skills as people write and attach them."""

import io
import zipfile

from tests.fakes.model import call, write

TOP = "channel/skills"


def text_of(name="report", description="Writes the weekly report", body="Count the zebras."):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


def skill(name="report", **more):
    return write(f"{TOP}/{name}/SKILL.md", text_of(name, **more))


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def copy(source, destination=f"{TOP}/", **more):
    return call("copy_file", source=source, destination=destination, **more)


def offered(world):
    """The lines on skills in the last prompt."""
    return [line for text in world.model.last.texts("user") for line in text.splitlines() if line.startswith("[Skill")]


def stored(world, top=TOP):
    query = "SELECT path FROM versions WHERE latest = 1 AND hash IS NOT NULL AND made_in IS NOT NULL AND path LIKE ?"
    return sorted(path.removeprefix(f"{top}/") for (path,) in world.sql(query, f"{top}/%"))


async def does(world, person, *steps, thread=None, **more):
    """Returns the thread, once a turn with these steps is over."""
    world.model.will(*steps, "Done.")
    thread = await person.mentions("go", thread, **more)
    await thread.answer()
    await world.settled()
    return thread
