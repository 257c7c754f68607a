"""Each private part of a library that we lean on, by a digest of its source.

When one fails after an upgrade, read the library's new code against ours in the file that is named,
mend ours, and then put the new digest here.
"""

import hashlib
import inspect
import subprocess
import sys

import discord.gateway
import discord.http
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_openai.chat_models.base import BaseChatOpenAI, ChatOpenAI
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from openpyxl.cell import Cell
from openpyxl.preserve import ledger, saver
from openpyxl.reader import excel, strings
from openpyxl.workbook import workbook
from openpyxl.worksheet import _read_only, _reader
from procrastinate.manager import JobManager
from procrastinate.schema import SchemaManager
from pypdf import PdfWriter
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from tests.fakes.world import ROOT

CHAT, SQLITE, POSTGRES = "agent/model/chat.py", "agent/db/sqlite_saver.py", "agent/db/postgres_saver.py"
JOBS, SOCKET = "bot/store/jobs.py", "bot/adapters/slack/socket.py"

GUEST, READING = "agent/compute/sandbox/guest_workbooks.py", "agent/compute/sandbox/guest_reading.py"

PARTS = {
    "paper-xlsx's record of changes": (
        GUEST,
        [ledger.DirtyLedger, saver._validate_preserve_model, workbook, Cell],
        "76fd73c9238d",
    ),
    "what paper-xlsx leaves on a chart": (GUEST, [saver._PlanningState], "967a03faa6cd"),
    "paper-xlsx's readers": (READING, [excel, strings, _read_only, _reader], "160348f464cf"),
    "what pypdf saves": ("agent/compute/sandbox/guest_splits.py", [PdfWriter], "cbe2c7322241"),
    "the payload": (CHAT, [BaseChatOpenAI._get_request_payload, ChatOpenAI._get_request_payload], "613366c70c50"),
    "the stream": (CHAT, [BaseChatOpenAI._astream, ChatOpenAI._astream], "90aedd842a61"),
    "a chunk": (CHAT, [BaseChatOpenAI._convert_chunk_to_generation_chunk], "175e4591ea98"),
    "Claude's stream": (
        "agent/model/claude.py",
        [ChatAnthropic._astream, ChatAnthropic._make_message_chunk_from_anthropic_event],
        "7e29a192d5fb",
    ),
    "SQLite's tables and writes": (
        SQLITE,
        [AsyncSqliteSaver.setup, AsyncSqliteSaver.aput, AsyncSqliteSaver.aput_writes],
        "2c00607fdffd",
    ),
    "Postgres's cursor and tables": (
        POSTGRES,
        [AsyncPostgresSaver._cursor, AsyncPostgresSaver.setup, *AsyncPostgresSaver.MIGRATIONS],
        "a0a117783b55",
    ),
    "Procrastinate's tables": (JOBS, [SchemaManager.get_schema(), JobManager.finish_job], "650df9615b6d"),
    "the socket's life": (SOCKET, [SocketModeClient.connect, SocketModeClient.monitor_current_session], "df507fcfc764"),
}


def digest(parts):
    sources = [part if isinstance(part, str) else inspect.getsource(part) for part in parts]
    return hashlib.sha256("".join(sources).encode()).hexdigest()[:12]


@pytest.mark.parametrize("name", PARTS)
def test_the_library_is_as_we_read_it(name):
    ours, parts, known = PARTS[name]
    assert digest(parts) == known, f"{name} has changed in its library: check {ours}"


def test_discords_raw_requests_still_take_a_route_and_json():
    """For `fill_in` in bot/adapters/discord/api.py."""
    assert "route" in inspect.signature(discord.http.HTTPClient.request).parameters
    assert "'json' in kwargs" in inspect.getsource(discord.http.HTTPClient.request)


def test_discords_events_still_go_through_its_table_of_parsers():
    """For bot/adapters/discord/omitted.py."""
    assert "client._connection.parsers" in inspect.getsource(discord.gateway.DiscordWebSocket.from_client)


def test_discords_endpoints_can_still_be_set():
    """For `point_at` in bot/adapters/discord/api.py."""
    assert "self.BASE" in inspect.getsource(discord.http.Route.__init__)
    assert "DEFAULT_GATEWAY" in inspect.getsource(discord.gateway.DiscordWebSocket.from_client)


def test_paper_xlsx_loads_where_an_upgrade_has_left_openpyxl_listed(tmp_path):
    """For agent/__init__.py."""
    (listed := tmp_path / "openpyxl-3.1.5.dist-info").mkdir()
    (listed / "METADATA").write_text("Name: openpyxl\nVersion: 3.1.5\n")
    code = f"import sys; sys.path.append({str(tmp_path)!r}); import agent.documents.numbers"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
