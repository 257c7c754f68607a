"""The package as it is installed, away from the source tree."""

import asyncio
import re
import subprocess
import sys
import tomllib
import zipfile

import pytest

from tests.fakes import documents
from tests.fakes.model import call
from tests.fakes.world import ROOT


@pytest.mark.only_on("sqlite")
async def test_the_wheel_holds_all_that_a_chat_needs(idle):
    site = idle.folder / "site"
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", site], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(site.glob("*.whl"))) as wheel:
        wheel.extractall(site)
        names = set(wheel.namelist())
    assert {str(path.relative_to(ROOT)) for top in ("bot", "agent") for path in (ROOT / top).rglob("*.py")} <= names
    assert "agent/compute/export/document.typ" in names
    assert not [name for name in names if name.startswith("tests/")]
    (idle.folder / "a.pdf").write_bytes(documents.pdf("from the wheel"))
    assert "from the wheel" in (await idle.cli("chat", "--attach", "a.pdf", "hi", PYTHONPATH=str(site))).out
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert (await idle.cli("--version", PYTHONPATH=str(site), PORT="eighty")).out == f"threadpad {version}\n"


async def test_the_demo_runs(sandbox):
    demo = await asyncio.create_subprocess_exec(sys.executable, "-m", "tests.demo", cwd=ROOT, stdout=subprocess.PIPE)
    printed = (await demo.communicate())[0].decode()
    assert demo.returncode == 0 and "stand-ins" in printed and "user_request.txt" in printed.partition("Day 2")[2]
    assert re.search(r"- Support opens at eight\W+- The price is 20 euros\W+- We launch in May", printed)
    assert "Rebuilt 5 files" in printed and printed.count("📎 memo.docx") == 2


@pytest.mark.only_on("sqlite")
async def test_the_evaluation_scores_a_job_that_is_done_and_one_that_is_not(idle):
    idle.model.will(call("remember", note="The mascot is Bartholomew"), "Kept.", "Bartholomew.", "I told her.")
    arguments = ["-m", "tests.evaluation", "--only", "a_note", "telling_a_teammate"]
    run = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, cwd=idle.folder, env=idle.environ(), stdout=subprocess.PIPE
    )
    printed = (await run.communicate())[0].decode()
    assert "ok   a_note" in printed and "FAIL telling_a_teammate" in printed and printed.endswith(": 1 of 2\n")
