"""`make oldest`: on Python 3.11 the bot answers and exports, offers no sandbox, and says why."""

import asyncio
import sys
import tempfile

from tests.fakes.model import write
from tests.fakes.report import export, results
from tests.fakes.world import World


async def main():
    assert sys.version_info[:2] == (3, 11), "There is no Python 3.11 on the path or in pyenv."
    with tempfile.TemporaryDirectory() as folder:
        async with World(folder) as world:
            await world.spawn(XDG_CACHE_HOME=folder)
            thread, (_, exported) = await results(world, write("a.md", "# Hello"), export("a.md", "a.pdf"))
            assert thread.replies == ["Done."] and exported.startswith("Saved a.pdf"), exported
            assert "run_python" not in world.model.last.tools and "cannot run code" in world.model.last.text
            assert "run_python is not offered: its sandbox needs Python 3.12" in (await world.cli("doctor")).out
    print("Python 3.11 installs and answers.")


asyncio.run(main())
