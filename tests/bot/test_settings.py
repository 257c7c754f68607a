import re
from pathlib import Path

import pytest

from bot import settings
from bot.chat.errors import SetupError
from bot.logs import redact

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
    settings.save({"THREADPAD_MODEL": "it's \\ #1", "PORT": "1"})
    monkeypatch.setattr("os.environ", {"PORT": "2"})
    assert (settings.load().threadpad_model, settings.load().port) == ("it's \\ #1", 2)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPENAI_BASE_URL", "localhost:11434"),
        ("OPENAI_BASE_URL", "http://host:port"),
        ("OPENAI_API_KEY", "sk-“curly”"),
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
