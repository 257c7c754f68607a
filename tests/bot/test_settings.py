import json
import re
from pathlib import Path

import pytest

from bot import settings
from bot.chat.errors import SetupError
from bot.logs import redact
from bot.settings import env_file

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_env_files_as_people_save_them(encoding):
    text = "OPENAI_API_KEY=\"sk-$one\"\r\n# café\r\nexport THREADPAD_MODEL='m 1'\r\nPORT = 80 # web\r\nSEARXNG_URL=\r\n"
    Path(".env").write_bytes(text.encode(encoding))
    loaded = settings.load()
    assert (loaded.openai_api_key, loaded.threadpad_model, loaded.port, loaded.searxng_url) == (
        "sk-$one",
        "m 1",
        80,
        None,
    )


def test_the_environment_wins_and_saved_values_come_back(monkeypatch):
    env_file.save({"THREADPAD_MODEL": "it's \\ #1", "PORT": "1"})
    monkeypatch.setattr("os.environ", {"PORT": "2"})
    assert (settings.load().threadpad_model, settings.load().port) == ("it's \\ #1", 2)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPENAI_BASE_URL", "localhost:11434"),
        ("OPENAI_BASE_URL", "http://host:port"),
        ("OPENAI_API_KEY", "sk-“curly”-key"),
        ("TAVILY_API_KEY", "none"),
        ("THREADPAD_ALLOWED_CHANNELS", "general"),
        ("THREADPAD_ALLOWED_SERVERS", "T012AB3CD"),
        ("THREADPAD_FETCH_ALLOW", "https://wiki.internal/"),
        ("THREADPAD_RETENTION_DAYS", "1.000"),
        ("DATABASE_URL", "mysql://user:hunter2@host/db"),
        ("THREADPAD_MODEL_API", "grpc"),
        ("THREADPAD_CONTEXT_TOKENS", "12"),
        ("SLACK_BOT_TOKEN", "xapp-swapped"),
    ],
)
def test_a_bad_value_names_its_variable_and_is_not_repeated(name, value):
    with pytest.raises(SetupError, match=f"^{name}: ") as error:
        settings.parse({name: value})
    assert value not in str(error.value)


def test_the_api_follows_the_endpoint():
    assert settings.parse({"OPENAI_API_KEY": "k"}).model.api == "responses"
    assert settings.parse({"OPENAI_BASE_URL": "http://localhost:1/v1"}).model.api == "chat"


@pytest.mark.parametrize("document", [".env.example", "docs/settings.md"])
def test_every_setting_is_documented(document):
    named = set(re.findall(r"[A-Z_]{4,}", (ROOT / document).read_text()))
    assert {name.upper() for name in settings.Settings.model_fields} <= named


def test_secrets_are_redacted():
    text = "a plain-secret b xoxb-1234567890 wss://s/?ticket=abc postgres://u:pw@h/d"
    assert redact(text, ["plain-secret"]) == "a [secret] b [secret] wss://s/?ticket=[secret] postgres://[secret]@h/d"


def test_keyless_chooses_tavily_and_is_no_secret():
    given = settings.parse({"TAVILY_API_KEY": "Keyless"})
    assert (given.search.tavily_key, given.secrets) == ("keyless", [])


USERS = "THREADPAD_ALLOWED_USERS"


def saved(text):
    Path(".env").write_text(text)
    return settings.load()


def refusal(read, *given):
    """Every value in these tables that could be a secret holds HUNTER2."""
    with pytest.raises(SetupError) as error:
        read(*given)
    assert "hunter2" not in str(error.value).lower()
    return str(error.value)


@pytest.mark.parametrize(
    "text",
    [
        "threadpad_allowed_users=U1,U2",
        "threadpad-allowed-users = U1, U2",
        f"set {USERS}=U1,U2",
        f'SET "{USERS}=U1,U2"',
        f'setx {USERS} "U1,U2" /M',
        f'$Env:{USERS} = "U1,U2"',
        f"{USERS}: U1,U2",
        f"  - {USERS}=U1,U2",
        f"{USERS}=“U1,U2” # us",
        f"export\xa0{USERS}\xa0=\xa0U1,\xa0U2\xa0",
        f"PORT=1\n\ufeff{USERS}=U1,U2\u200b",
        f'{USERS}="U1,\n  U2"',
        f"{USERS}=\n{USERS}=U1,U2\n{USERS}=U1,U2",
    ],
)
def test_a_line_as_people_type_it_works(text):
    assert saved(text).access.users == {"U1", "U2"}


@pytest.mark.parametrize(
    ("name", "value"),
    [(USERS.lower(), "U1"), (f"{USERS} ", " U1"), (USERS, '"U1"'), (USERS, "'U1' # me"), (USERS, "‘U1’")],
)
def test_a_variable_as_docker_or_windows_passes_it_works(name, value):
    assert settings.parse({name: value}).access.users == {"U1"}


@pytest.mark.parametrize("empty", ["", " ", '""'])
def test_an_empty_variable_leaves_the_saved_one_in_force(monkeypatch, empty):
    monkeypatch.setattr("os.environ", {USERS: empty})
    assert saved(f"{USERS}=U1").access.users == {"U1"}


MISSPELT_ANYWHERE = [
    ("THREADPAD_ALLOWED_USER", USERS),
    ("THREDPAD_ALLOWED_USERS", USERS),
    ("thread_pad_allowed_users", USERS),
    ("THREADPADALLOWEDUSERS", USERS),
    ("THREADPAD_USERS", USERS),
    ("THREADPAD_USER_WHITELIST", USERS),
    ("THREADPAD_ALLOWED_CHANNEL_IDS", "THREADPAD_ALLOWED_CHANNELS"),
    ("THREADPAD_ALLOWED_GUILDS", "THREADPAD_ALLOWED_SERVERS"),
    ("THREADPAD_RETENTION", "THREADPAD_RETENTION_DAYS"),
    ("THREADPAD_DAILY_TOKEN_LIMIT", "THREADPAD_DAILY_TOKENS"),
    ("THREADPAD_DATABASE_URL", "DATABASE_URL"),
    ("DATABASE_ULR", "DATABASE_URL"),
    ("OPENAI_BASEURL", "OPENAI_BASE_URL"),
    ("THREADPAD_FALLBACK", "THREADPAD_FALLBACK_MODEL"),
    ("OTEL_EXPORTER_OLTP_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"),
]
MISSPELT_IN_THE_FILE = [
    ("ALLOWED_USERS", USERS),
    ("SLACK_ALLOWED_USERS", USERS),
    ("RETENTION_DAYS", "THREADPAD_RETENTION_DAYS"),
    ("DATABASE_URI", "DATABASE_URL"),
    ("OPENAI_API_BASE", "OPENAI_BASE_URL"),
    ("ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"),
    ("CLAUDE_API_KEY", "ANTHROPIC_API_KEY"),
    ("DISCORD_TOKEN", "DISCORD_BOT_TOKEN"),
    ("THREADPAD_PORT", "PORT"),
    ("HSOT", "HOST"),
]


@pytest.mark.parametrize(("name", "meant"), MISSPELT_ANYWHERE + MISSPELT_IN_THE_FILE)
def test_a_misspelt_name_in_the_file_stops_and_names_the_nearest(name, meant):
    said = refusal(saved, f"# mine\n\n{name}=HUNTER2")
    assert said.startswith(f".env, line 3: {name} is not a setting. The nearest is {meant}.")


@pytest.mark.parametrize(("name", "meant"), MISSPELT_ANYWHERE)
def test_a_misspelt_name_in_the_environment_stops_and_names_the_nearest(name, meant):
    assert f"The nearest is {meant}." in refusal(settings.parse, {name: "HUNTER2"})


@pytest.mark.parametrize("name", ["SLACK_ALLOWED_USERS", "ALOWED_USERS", "ALLOWED_USERS"])
def test_another_programs_name_in_the_environment_stops_only_if_it_holds_ids(name):
    assert f"The nearest is {USERS}." in refusal(settings.parse, {name: "U012ABCDEF,U034GHIJKL"})
    assert not settings.parse({name: "root"}).access.users


def test_a_databases_read_only_user_is_no_list_of_ours():
    assert not saved("READ_ONLY_USER=reports").access.users


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{USERS} HUNTER2", f"line 1: this cannot be read. Write {USERS}=value"),
        (f"{USERS}=\nHUNTER2", "line 2: this cannot be read"),
        (f'{USERS}="HUNTER2', "close its quotes"),
        (f'OTHER="HUNTER2\n{USERS}=U1\nLAST=x"', f"{USERS} has become part of another value"),
        (f"OPENAI_API_KEY=HUNTER2{USERS}=U1", f"{USERS} has become part of another value"),
        (f"{USERS}=U1\n{USERS.lower()}=HUNTER2", f"line 2: {USERS} has another value on line 1"),
        (f"{USERS}=HUNTER2\n{USERS}=", "has another value on line 1"),
        ("THREADPAD_ALLOWED_CHANNELS= #general", "is empty, since # starts a comment"),
        ("THREADPAD_ALLOWED_CHANNELS: #general", "is empty, since # starts a comment"),
        (f"{USERS}= # HUNTER2", "is empty, since # starts a comment"),
        ("OPENAI_API_KEY=“HUNTER2", "stray quote"),
        ("OPENAI_API_KEY==HUNTER2", "stray quote or ="),
        ("OPENAI_API_KEY=${HUNTER2}", "names a variable"),
        ("OPENAI_API_KEY=$MY_HUNTER2", "names a variable"),
        ("OPENAI_API_KEY=%MY_HUNTER2%", "names a variable"),
        ("THREADPAD_MODEL=${MODEL:-hunter2}", "names a variable"),
        ("DATABASE_URL=postgres://me:${env:HUNTER2}@db/x", "names a variable"),
        ('DATABASE_URL="sqlite:///C:\\temp\\hunter2.db"', "single quotes"),
        ("OPENAI_BASE_URL=http://me:hunter2/v1", "must be an address"),
        ("THREADPAD_COLOUR=HUNTER2", "is not a setting"),
    ],
)
def test_a_line_that_would_not_do_what_was_meant_stops(text, words):
    assert words in refusal(saved, text)


@pytest.mark.parametrize(
    ("environment", "words"),
    [
        ({USERS: "U1", USERS.lower(): "HUNTER2"}, "two spellings"),
        ({"ALLOWED_USERS": "U012AB3CD"}, f"The nearest is {USERS}"),
        ({"DATABASE_URL": "sqlite:///a.db # hunter2"}, "holds a comment"),
        ({"DATABASE_URL": "sqlite:///$HOME/hunter2.db", "HOME": "/home/me"}, "names a variable"),
    ],
)
def test_a_variable_that_would_not_do_what_was_meant_stops(environment, words):
    assert words in refusal(settings.parse, environment)


@pytest.mark.parametrize("password", ["pa$$word", "$ecret", "$ECRET", "a${b}c", "a$(b", "%C3%A9%AB%"])
def test_a_password_keeps_its_dollars(password):
    url = f"postgres://me:{password}@db/x?host=a&port=1"
    assert saved(f"DATABASE_URL={url}").database_url == url


def test_other_programs_variables_change_nothing():
    service = {"SERVICE_HOST": "10.0.0.1", "SERVICE_PORT": "80", "SERVICE_PORT_HTTP": "80", "PORT": "tcp://10.0.0.1:80"}
    service |= {"PORT_80_TCP": "tcp://10.0.0.1:80", "PORT_80_TCP_ADDR": "10.0.0.1", "PORT_80_TCP_PORT": "80"}
    injected = {f"THREADPAD_{of}{name}": value for of in ("", "METRICS_", "MCP_") for name, value in service.items()}
    others = "host port https_proxy MODEL ALLOWED_USERS DATABASE_URI DATABASE_URL2 SLACK_API_TOKEN OPENAI_API_BASE"
    others += " THREADPAD_VERSION THREADPAD_HOME THREADPAD_USER THREADPOOL_SIZE HOSTNAME POST"
    assert settings.parse(injected | dict.fromkeys(others.split(), '"${X} #')) == settings.parse({})


@pytest.mark.parametrize(
    ("name", "value", "switch"),
    [
        ("ANTHROPIC_BASE_URL", "localhost:4000", {"THREADPAD_MODEL_API": "anthropic"}),
        ("ANTHROPIC_API_KEY", "${OTHER_KEY}", {"THREADPAD_MODEL_API": "anthropic"}),
        ("OTEL_SERVICE_NAME", "${APP}", {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://collector"}),
    ],
)
def test_a_name_that_others_use_too_is_checked_only_when_it_is_read(name, value, switch):
    assert settings.parse({name: value}) == settings.parse({})
    assert name in refusal(settings.parse, {name: value} | switch)


def test_other_programs_lines_change_nothing(monkeypatch):
    monkeypatch.setattr("os.environ", {"PASSED_ON": "1"})
    names = "OPENAI_ORG_ID OPENAI_API_TYPE LANGSMITH_API_KEY SSL_CERT_FILE ALL_PROXY ALLOWED_HOSTS POSTGRES_PASSWORD TZ"
    lines = [f"{name}=${{X}}" for name in names.split()]
    lines += ["TZ=UTC", "PASSED_ON", 'PEM="a\nbc=="', "OPENAI_API_KEY= # paste it here"]
    assert saved("\n".join(lines)) == settings.parse({})


def test_the_example_is_read_with_every_line_in_use():
    text = re.sub(r"(?m)^# (?=[A-Z_]+=(?!sqlite))", "", (ROOT / ".env.example").read_text())
    assert saved(text).port == 3000


def test_saving_replaces_a_setting_however_it_was_typed():
    Path(".env").write_text('# mine\n\nset threadpad_model=a\nPEM="x\nOTHER=y"\nPORT: 1')
    env_file.save({"THREADPAD_MODEL": "b", "PORT": "2", "OPENAI_API_KEY": "${KEY}"})
    kept = '# mine\n\nPEM="x\nOTHER=y"\n'
    assert Path(".env").read_text() == kept + "THREADPAD_MODEL=b\nPORT=2\nOPENAI_API_KEY='${KEY}'\n"
    assert settings.load().openai_api_key == "${KEY}"


def servers(file, lines=""):
    """`file` is the whole text, or the fields that one server has beside its command."""
    text = (
        file
        if isinstance(file, str)
        else json.dumps({"mcpServers": {"a": {"command": "x", **file}}}, ensure_ascii=False)
    )
    Path("mcp.json").write_text(text)
    return saved(f"THREADPAD_MCP_CONFIG=mcp.json\nDIR=“/srv”\n{lines}").agent().mcp_servers


@pytest.mark.parametrize("off", [{"enabled": False}, {"enabled": "false"}, {"disabled": "true", "enabled": True}])
def test_a_server_that_is_switched_off_is_left_out_whatever_else_it_says(off):
    assert servers({**off, "cwd": "${UNSET}", "disabledTools": ["rm"]}) == ()


@pytest.mark.parametrize(
    ("fields", "name", "value"),
    [
        ({"cwd": "${DIR}/a"}, "cwd", "/srv/a"),
        ({"args": ["${env:DIR}", "${DIR:-b}", "${NO:-b}", "${NO:-}", 1]}, "args", ("/srv", "/srv", "b", "", "1")),
        ({"args": ["-c", "cd $MY_DIR && ${0%x}"]}, "args", ("-c", "cd $MY_DIR && ${0%x}")),
        ({"env": {"SAFE": True, "KEY": "pa$$word"}}, "env", {"SAFE": "true", "KEY": "pa$$word"}),
        ({"headers": {"A": "Bearer\xa0${DIR}"}}, "headers", {"A": "Bearer /srv"}),
        ({"trusted": "false", "autoApprove": ["rm"]}, "trusted", False),
        ({"description": "Ours", "timeout": 60, "disabledTools": [], "tools": ["*"]}, "channels", None),
        ({"channels": ["C012AB3CD", 123456789012345678]}, "channels", {"C012AB3CD", "123456789012345678"}),
        ({"channels": "C1, C2"}, "channels", {"C1", "C2"}),
        ('{"inputs": [], "servers": {"a": {"url": "http://localhost/", "type": "SSE"}}}', "sse", True),
    ],
)
def test_a_server_as_people_write_it_works(fields, name, value):
    (server,) = servers(fields)
    assert getattr(server, name) == value


def test_the_mcp_file_may_use_names_that_are_like_settings():
    values = {"THREADPAD_WIKI_KEY": "1", "ALLOWED_USERS": "2", "host": "3"}
    lines = "\n".join(f"{name}={value}" for name, value in values.items())
    (server,) = servers({"env": {name: f"${{{name}}}" for name in values}}, lines)
    assert server.env == values
    assert settings.load().host == "0.0.0.0"


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ({"disable": True}, 'a.disable is not a field. The nearest is "disabled"'),
        ({"Channel": ["C1"]}, 'The nearest is "channels"'),
        ({"disabledTools": ["rm"]}, "cannot offer only some"),
        ({"tools": []}, "cannot offer only some"),
        ({"enabled": "HUNTER2"}, "a.enabled: "),
        ({"channels": ["#ops"]}, "must be ids"),
        ({"channels": ["ops"]}, "must be ids"),
        ({"channels": []}, "a.channels is empty"),
        ({"channels": "${NO:-}"}, "a.channels is empty"),
        ({"channels": None}, "a.channels: "),
        ({"trusted": ["read_*"]}, "takes no patterns"),
        ({"headers": {"A": "Bearer “HUNTER2”"}}, "a.headers.A holds a character"),
        ({"args": ["--key ${input:hunter2}"]}, "cannot be filled in"),
        ({"cwd": "${MY-HUNTER2}"}, "cannot be filled in"),
        ({"type": "websocket"}, "a.type must be"),
        ({"url": "hunter2.example"}, "needs either"),
        ({"env": {"KEY": "${dir}"}}, "a.env.KEY uses ${dir}, which is not set, though DIR is"),
        ({"env": {"KEY": "${input:hunter2}"}}, "cannot be filled in"),
        ({"env": {"KEY": "Bearer $MY_HUNTER2"}}, "cannot be filled in"),
        ({"env": {"KEY": "“HUNTER2”"}}, "curly quotes"),
        ('{"mcpServers": {"a": {\n“command”: “HUNTER2”}}}', "line 2, column 1: it has curly quotes"),
        ('{"mcpServers": {"a": {"command": "x", "disabled": true, "disabled": false}}}', '"disabled" is given twice'),
        ('{"mcpServers": {"a": {"command": "x"}}, "channels": ["C1"]}', '"channels" would have no effect'),
        ('{"mcp_servers": {}}', '{"mcpServers"'),
    ],
)
def test_a_server_that_would_not_do_what_was_meant_stops(file, words):
    assert words in refusal(servers, file)


def test_a_secret_in_place_of_a_path_is_not_repeated():
    assert "cannot read" in refusal(settings.parse({"THREADPAD_MCP_CONFIG": '{"key": "HUNTER2"}'}).agent)


def test_another_programs_secret_key_in_the_file_is_not_taken_for_ours():
    assert saved("SECRET_KEY=django") == saved("")
