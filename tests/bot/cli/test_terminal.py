"""The real command line."""

import asyncio
import json
import os
import pty
import signal
import stat
import subprocess
import sys
import termios
from urllib.parse import unquote

import pytest

from bot.chat.access import NOT_YOU
from tests.fakes import slack
from tests.fakes.model import Say, call, write
from tests.fakes.serving import until
from tests.fakes.world import ROOT

NOTHING = dict.fromkeys(["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "OPENAI_BASE_URL"], "")


async def test_one_message_then_a_pipe_on_the_same_thread(idle):
    idle.model.will(write("plan.md", "the plan"), "Saved.\x1b[2J")
    assert (await idle.cli("chat", "--thread", "work", "plan it")).out == "Saved.[2J\n\nplan.md v1, +1 -0\n"
    ran = await idle.cli("chat", "--thread", "work", stdin="\ufeff/files\r\n\n!show plan.md\nand then?\n/nope\n")
    assert "`plan.md`" in ran.out and "the plan" in ran.out and ran.out.endswith("You said: and then?\n")
    assert "no command /nope" in ran.err and "plan it" in idle.model.last.text
    assert "terminal:work" in (await idle.cli("threads")).out


async def test_attaching_and_getting_overwrite_nothing(idle):
    (idle.folder / "my notes.txt").write_text("mine")
    (idle.folder / "b.txt").write_text("second")
    idle.model.will(write(".env", "PORT=1"), call("share_file", file_path=".env"), "Shared.")
    await idle.cli("chat", "--attach", "my notes.txt", "read it")
    assert "mine" in idle.model.requests[0].asked and not (idle.folder / ".env").exists()
    ran = await idle.cli("chat", stdin="/attach b.txt\n/attach missing\n/get uploads/my notes.txt\nwhat now?\n")
    assert "Saved `uploads/b.txt` v1" in ran.out and "No such file" in ran.out and "second" in idle.model.last.text
    assert (idle.folder / "my notes (2).txt").read_text() == "mine"
    assert (await idle.cli("chat", "--attach", "missing", "x")).status == 2


async def test_an_ascii_locale_prints_any_reply_and_names_what_it_cannot_save(idle):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONPATH": str(ROOT)}
    idle.model.will(write("계획.md", "Zoë\rKöln\r"), "Saved.")
    ran = await idle.cli("chat", stdin="go\n/show 계획.md\n/get 계획.md\n/attach é.txt\n", **ascii_only)
    assert "\nZoë\nKöln\n" in ran.out and ran.out.count("cannot spell that file name") == 2
    assert "PYTHONUTF8=1" in (await idle.cli("export", "terminal:default", "out", **ascii_only)).err


async def test_when_nobody_reads_the_output_the_chat_ends(idle):
    reading, writing = os.pipe()
    os.close(reading)
    process = await idle.launch("chat", stdin=subprocess.PIPE, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    _, said = await asyncio.wait_for(process.communicate(b"one\ntwo\n"), 60)
    assert said.startswith(b"Cannot print the reply: Broken pipe.") and process.returncode
    assert [request.asked for request in idle.model.requests] == ["one"]


async def test_without_a_model_commands_work_and_a_question_gets_one_line(idle):
    files, question = (await idle.cli(stdin="/files\nhello\n", **NOTHING)).out.splitlines()
    assert files == "No files yet." and "OPENAI_API_KEY" in question


class Tty:
    def __init__(self):
        self.ours, self.theirs = pty.openpty()
        self.screen = ""
        asyncio.get_running_loop().add_reader(self.ours, self._read)

    def _read(self):
        self.screen += os.read(self.ours, 65536).decode(errors="replace")

    async def types(self, after, keys, hidden=False):
        await until(lambda: after in self.screen, what=lambda: self.screen)
        if hidden:  # what is typed between the question and the hiding is thrown away
            await until(lambda: not termios.tcgetattr(self.ours)[3] & termios.ECHO)
        self.screen = ""
        os.write(self.ours, keys.encode())


@pytest.mark.only_on("sqlite")
async def test_the_first_run_asks_for_a_model_and_a_search_service_and_ctrl_c_stops_a_turn(idle):
    tty = Tty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], tty.theirs)
    process = await idle.launch(env={**NOTHING, "SEARXNG_URL": "", "TERM": "xterm"}, start_new_session=True, **streams)
    idle.processes.append(process)
    idle.model.will(
        write("draft.md", "x"), Say("**Bold** beginning and more", wait=asyncio.Event(), midway=True, chunk=9)
    )
    await tty.types("Key or address", f"{idle.model.url}/v1\n", hidden=True)
    await tty.types("Model [gpt-6.1-terra]", "\n")
    await tty.types("Search service", f"{idle.search.url}\n", hidden=True)
    await tty.types("›", "helo\x1b[Dl\r")
    await until(lambda: "Writing draft.md" in tty.screen and "Bold\x1b[0m" in tty.screen, what=lambda: tty.screen)
    process.send_signal(signal.SIGINT)
    await until(lambda: "›" in tty.screen.partition("Stopped.")[2])
    await tty.types("›", "next\r")
    await until(lambda: "›" in tty.screen.partition("You said: next")[2])
    await tty.types("›", "\x04")
    assert await process.wait() == 0 and idle.model.requests[0].asked == "hello"
    assert stat.S_IMODE((idle.folder / ".env").stat().st_mode) == 0o600
    assert f"SEARXNG_URL={idle.search.url}\n" in (idle.folder / ".env").read_text()


@pytest.mark.only_on("sqlite")
async def test_with_a_model_in_the_environment_only_the_first_run_asks_for_a_search_service(idle):
    for is_the_first in (True, False):
        tty = Tty()
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], tty.theirs)
        env = {"SEARXNG_URL": "", "TERM": "xterm"}
        idle.processes.append(process := await idle.launch("chat", env=env, start_new_session=True, **streams))
        if is_the_first:
            await tty.types("Search service", "\n", hidden=True)
        await tty.types("›", "\x04")  # which never shows while a question waits
        assert await process.wait() == 0


@pytest.mark.only_on("sqlite")
async def test_init_gives_the_link_and_checks_the_tokens(idle):
    (idle.folder / ".env").write_text("# mine\nexport SLACK_BOT_TOKEN=xoxb-old-old\nPORT=5\n")
    answers = ["sk-a-key-0123456789", "xoxb-wrong-0123456789", slack.BOT_TOKEN, "not a token", slack.APP_TOKEN]
    ran = await idle.cli("init", stdin="\n".join(answers) + "\n", **NOTHING)
    link = next(line for line in ran.out.splitlines() if "manifest_json=" in line)
    assert json.loads(unquote(link.partition("manifest_json=")[2])) == json.loads((await idle.cli("manifest")).out)
    assert "invalid_auth" in ran.out and "@threadpad in Acme" in ran.out and "0123456789" not in ran.out
    *lines, key = (idle.folder / ".env").read_text().splitlines()
    assert key.startswith("THREADPAD_SECRET_KEY=")
    assert key.partition("=")[2] not in ran.out
    assert lines == [
        *("# mine", "PORT=5", "OPENAI_API_KEY=sk-a-key-0123456789"),
        *(f"SLACK_BOT_TOKEN={slack.BOT_TOKEN}", f"SLACK_APP_TOKEN={slack.APP_TOKEN}"),
    ]


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(
    ("answers", "saved"),
    [("", ""), ("yes\nKeyless", "TAVILY_API_KEY=keyless\n"), ("“tvly-0123456789”", "TAVILY_API_KEY=tvly-0123456789\n")],
)
async def test_init_asks_last_which_search_service(idle, answers, saved):
    (idle.folder / ".env").touch()
    ran = await idle.cli("init", stdin=f"\n\n\n{answers}\n", SEARXNG_URL="", **NOTHING)
    assert "Search service (Enter for none)" in ran.out
    assert (idle.folder / ".env").read_text().partition("THREADPAD_SECRET_KEY=")[0] == saved


@pytest.mark.only_on("sqlite")
async def test_doctor_says_how_to_choose_a_search_service_and_asks_none(idle, listener):
    idle.model.will(call("ls"))
    ran = await idle.cli("doctor", SEARXNG_URL="", HTTPS_PROXY=f"http://127.0.0.1:{listener}", NO_PROXY="127.0.0.1")
    assert ran.status == 0
    assert "or set SEARXNG_URL, or TAVILY_API_KEY to a key or to keyless" in ran.out


@pytest.mark.only_on("sqlite")
async def test_a_misspelt_list_of_users_stops_the_bot_before_it_connects(idle):
    ran = await asyncio.wait_for(idle.cli("serve", THREADPAD_ALLOWED_USER="UALICE"), 60)
    assert ran.status == 1
    assert "The nearest is THREADPAD_ALLOWED_USERS." in ran.err
    assert idle.slack.connections == 0


@pytest.mark.only_on("sqlite")
async def test_a_list_of_users_as_typed_on_windows_keeps_others_out(idle):
    (idle.folder / ".env").write_text("set threadpad_allowed_users=“UALICE”\r\n")
    await idle.spawn()
    await idle.bob.mentions("hello")
    await until(lambda: idle.slack.ephemerals or idle.model.requests)
    assert [line["text"] for line in idle.slack.ephemerals] == [NOT_YOU]
    assert (await idle.alice.starts()).replies == ["You said: hello"]


@pytest.mark.only_on("sqlite")
async def test_an_mcp_server_that_is_not_enabled_is_not_started(idle):
    started = idle.folder / "started"
    server = {"command": "touch", "args": [str(started)], "enabled": False}
    (idle.folder / "mcp.json").write_text(json.dumps({"mcpServers": {"team": server}}))
    assert (await idle.cli("chat", "hi", THREADPAD_MCP_CONFIG="mcp.json")).out == "You said: hi\n"
    assert not started.exists()


async def test_doctor_passes_a_good_set_up_and_names_each_fix(idle):
    idle.model.will(call("ls"))
    good = await idle.cli("doctor")
    assert good.status == 0 and "FAIL" not in good.out and "Tool call: works" in good.out

    idle.slack.scopes.remove("files:read")
    idle.model.listing[0]["shutdown_date"] = "2020-01-01"
    idle.search.status = 403
    bad = await idle.cli("doctor", SLACK_APP_TOKEN="xapp-wrong-0123456789", DATABASE_URL=f"sqlite:///{idle.folder}")
    failures = "\n".join(line for line in bad.out.splitlines() if line.startswith("FAIL"))
    fixes = [
        "DATABASE_URL",
        "shut down on 2020-01-01",
        "supports tools",
        "search.formats",
        "files:read",
        "connections:write",
    ]
    assert bad.status == 1 and [fix for fix in fixes if fix not in failures] == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PORT", "eighty"),
        ("SLACK_BOT_TOKEN", "xoxb-wrong-0123456789"),
        ("SLACK_APP_TOKEN", ""),
        ("THREADPAD_INSTRUCTIONS", "no.md"),
    ],
)
@pytest.mark.only_on("sqlite")
async def test_a_bad_setting_is_named_without_a_traceback(idle, name, value):
    ran = await idle.cli("serve", **{name: value})
    assert ran.status == 1 and name in ran.err and "0123456789" not in ran.err


@pytest.mark.only_on("sqlite")
async def test_the_log_warns_of_a_throw_away_disk_and_holds_no_secret_or_message(idle):
    idle.model.key = "the-right-key"
    await idle.spawn(DYNO="web.1", OPENAI_API_KEY="a-wrong-key-4711")
    thread = await idle.alice.starts("a private matter")
    await until(lambda: f"[{thread.key}] Turn 1 is done" in idle.log)
    assert "threads in SQLite will be lost" in idle.log
    assert not [secret for secret in ("4711", "0123456789", "secret-ticket", "private matter") if secret in idle.log]


@pytest.mark.parametrize(("option", "words"), [("--help", "serve"), ("--version", "threadpad 0.")])
def test_help_and_the_version_load_nothing_heavy(option, words):
    loaded = subprocess.run([sys.executable, "-X", "importtime", "-m", "bot", option], capture_output=True, text=True)
    assert words in loaded.stdout
    assert [name for name in ("langchain", "aiohttp", "pydantic") if name in loaded.stderr] == []
