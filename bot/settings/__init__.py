"""Settings, from the environment and `.env`. No other module reads either."""

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from agent.config import KEYLESS, AgentConfig, McpServer, SearchConfig
from bot.chat.access import Access
from bot.chat.commands import usages
from bot.chat.errors import SetupError
from bot.settings import env_file, hosting
from bot.settings.env_file import Variable
from bot.settings.kinds import Address, Amount, Count, Token
from bot.settings.mcp_config import mcp_servers, variables_in
from bot.settings.models import ModelSettings
from bot.settings.typed import read_text
from bot.settings.variables import PROXIES, Variables

NO_MODEL = (
    "No model is set up: set OPENAI_API_KEY, or OPENAI_BASE_URL for a local one, or ANTHROPIC_API_KEY with "
    "THREADPAD_MODEL_API=anthropic, or run `threadpad init`."
)


def _tavily_key(value: str) -> str:
    """Or "none" and "off" would choose Tavily."""
    if value.lower() == KEYLESS:
        return KEYLESS
    if not value.startswith("tvly-"):
        raise ValueError(f"must start with tvly-, or be {KEYLESS}; leave it empty for no Tavily")
    return value


def _starting(prefix: str) -> AfterValidator:
    def check(value: str) -> str:
        if not value.startswith(prefix):
            raise ValueError(f"must start with {prefix}")
        return value

    return AfterValidator(check)


def is_postgres(url: str) -> bool:
    return url.startswith(("postgres://", "postgresql://"))


def _database(value: str) -> str:
    if not is_postgres(value) and (not re.match(r"sqlite:///.", value) or value.endswith(":memory:")):
        raise ValueError("must look like sqlite:///PATH or postgres://USER:PASSWORD@HOST/NAME")
    if re.search(r"[\x00-\x1f]", value):
        raise ValueError("holds a tab or a line break; a path with backslashes goes in single quotes")
    return value


def _ids(values: frozenset[str]) -> frozenset[str]:
    if not values or not all(re.fullmatch(r"[A-Z0-9]+", value) for value in values):
        raise ValueError("must be ids with commas between them, such as U012AB3CD,U045EF6GH, and not names")
    return values


def _server_ids(values: frozenset[str]) -> frozenset[str]:
    if not values or not all(re.fullmatch(r"[0-9]+", value) for value in values):
        raise ValueError("must be ids of Discord servers, which are all digits, with commas between them")
    return values


def _hosts(values: frozenset[str]) -> frozenset[str]:
    if not all(re.fullmatch(r"[\w.:-]+", value) for value in values):
        raise ValueError("must be hosts with commas between them, such as wiki.internal,10.0.0.7:8080")
    return values


def _check_secret_key(key: str | None, server: str) -> None:
    if key is None or len(key) < 32 or len(set(key)) < 10:
        fault = "too easy to guess: it needs 32 random characters or more" if key else "not set"
        raise SetupError(
            f"The MCP server {server} has a login, which is stored encrypted, and THREADPAD_SECRET_KEY is {fault}. "
            "`threadpad init` makes one if there is none, and so does `openssl rand -hex 32`."
        )


Names = Annotated[frozenset[str], BeforeValidator(lambda text: text.replace(",", " ").split())]
Ids = Annotated[Names, AfterValidator(_ids)]


class Settings(ModelSettings):
    slack_bot_token: Annotated[Token, _starting("xox")] | None = Field(None, repr=False)
    slack_app_token: Annotated[Token, _starting("xapp-")] | None = Field(None, repr=False)
    slack_signing_secret: Token | None = Field(None, repr=False)
    slack_api_url: Address = "https://slack.com/api/"
    discord_bot_token: Token | None = Field(None, repr=False)
    discord_api_url: Address = "https://discord.com/api/v10"
    discord_gateway_url: Annotated[str, _starting("ws")] = "wss://gateway.discord.gg/"
    host: str = "0.0.0.0"
    port: Count | None = Field(None, ge=0, le=65535)
    threadpad_instructions: Path | None = None
    threadpad_context_tokens: Count | None = Field(None, ge=4000)
    threadpad_max_steps: Count = Field(100, ge=1)
    threadpad_daily_tokens: Count | None = Field(None, ge=1)
    threadpad_fetch_allow: Annotated[Names, AfterValidator(_hosts)] = frozenset()
    threadpad_mcp_config: Path | None = None
    threadpad_secret_key: str | None = Field(None, repr=False)
    threadpad_allowed_users: Ids = frozenset()
    threadpad_allowed_channels: Ids = frozenset()
    threadpad_allowed_servers: Annotated[Names, AfterValidator(_server_ids)] = frozenset()
    threadpad_retention_days: Amount | None = Field(None, gt=0, allow_inf_nan=False)
    threadpad_metrics_port: Count | None = Field(None, ge=0, le=65535)
    database_url: Annotated[str, AfterValidator(_database)] | None = Field(None, repr=False)
    tavily_api_key: Annotated[Token, AfterValidator(_tavily_key)] | None = Field(None, repr=False)
    searxng_url: Address | None = None
    otel_exporter_otlp_endpoint: str | None = None
    otel_exporter_otlp_headers: str | None = Field(None, repr=False)
    otel_exporter_otlp_traces_endpoint: str | None = None
    otel_exporter_otlp_traces_headers: str | None = Field(None, repr=False)
    otel_exporter_otlp_protocol: str = ""
    otel_exporter_otlp_traces_protocol: str = ""
    otel_service_name: str | None = None
    otel_sdk_disabled: str = ""
    otel_traces_exporter: str = "otlp"

    @property
    def secrets(self) -> list[str]:
        hidden = (name for name, field in Settings.model_fields.items() if not field.repr and name != "database_url")
        return [value for name in hidden if (value := getattr(self, name)) and value != KEYLESS]

    @property
    def has_platform(self) -> bool:
        return bool(self.slack_bot_token or self.slack_app_token or self.discord_bot_token)

    @property
    def access(self) -> Access:
        return Access(self.threadpad_allowed_users, self.threadpad_allowed_channels)

    @property
    def on_postgres(self) -> bool:
        return is_postgres(self.database_url or "")

    @property
    def database(self) -> Path | str:
        if self.database_url and self.on_postgres:
            return self.database_url
        if self.database_url:
            return Path(self.database_url.removeprefix("sqlite:///")).expanduser().resolve()
        return platformdirs.user_data_path("threadpad") / "threadpad.db"

    @property
    def search(self) -> SearchConfig:
        return SearchConfig(self.searxng_url, self.tavily_api_key)

    def agent(self) -> AgentConfig:
        instructions = ""
        if self.threadpad_instructions:
            instructions = read_text(self.threadpad_instructions, "THREADPAD_INSTRUCTIONS").strip()
        servers: tuple[McpServer, ...] = ()
        if self.threadpad_mcp_config:
            servers = mcp_servers(read_text(self.threadpad_mcp_config, "THREADPAD_MCP_CONFIG"), raw_values())
        if needing := next((server.name for server in servers if server.login), None):
            _check_secret_key(self.threadpad_secret_key, needing)
        return AgentConfig(
            model=self.model,
            fallback=self.fallback,
            search=self.search,
            instructions=instructions,
            commands=usages(with_logins=any(server.login == "person" for server in servers)),
            context_tokens=self.threadpad_context_tokens,
            max_steps=self.threadpad_max_steps,
            daily_tokens=self.threadpad_daily_tokens,
            fetch_allow=frozenset(host.lower() for host in self.threadpad_fetch_allow),
            mcp_servers=servers,
            secret_key=self.threadpad_secret_key,
        )


_NAMES = [name.upper() for name in Settings.model_fields]


def _names_read(values: Mapping[str, str]) -> list[str]:
    """Other programs have Anthropic's and OpenTelemetry's names too. They are ours only once the feature is on."""
    is_on = {
        "ANTHROPIC": values.get("THREADPAD_MODEL_API") == "anthropic",
        "OTEL": "OTEL_EXPORTER_OTLP_ENDPOINT" in values or "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" in values,
    }
    return [name for name in _NAMES if is_on.get(name.split("_")[0], True) or name == "OTEL_EXPORTER_OTLP_ENDPOINT"]


def _values(environment: Mapping[str, str], saved: Sequence[Variable]) -> dict[str, str]:
    borrowed: set[str] = set()
    unchecked = Variables(environment, saved, _NAMES).values
    if path := unchecked.get("THREADPAD_MCP_CONFIG"):
        with contextlib.suppress(SetupError):  # it is reported when the agent starts, and other commands do without
            borrowed = variables_in(read_text(Path(path), "THREADPAD_MCP_CONFIG"))
    return Variables(environment, saved, _names_read(unchecked), borrowed).checked()


def _validated(values: Mapping[str, str]) -> Settings:
    try:
        given = Settings.model_validate({name: values[name] for name in _names_read(values) if name in values})
    except ValidationError as error:
        # Only the rule is repeated, never the value: it may be a secret in the wrong place.
        problems = [f"{e['loc'][0]}: {e['msg'].removeprefix('Value error, ')}." for e in error.errors()]
        raise SetupError("\n".join(problems)) from None
    given.check_models()
    return given


def parse(environment: Mapping[str, str]) -> Settings:
    return _validated(_values(environment, ()))


def raw_values() -> dict[str, str]:
    return _values(os.environ, env_file.read(os.environ))


def trying(values: Mapping[str, str]) -> Settings:
    """The settings as they would be with these values."""
    return _validated(raw_values() | _values(values, ()))


def load() -> Settings:
    values = raw_values()
    for name in (*PROXIES, *(name for name in values if name.startswith("OTEL_"))):  # libraries do not read .env
        if value := values.get(name):
            os.environ[name] = value
    return _validated(values)


def host_name() -> str | None:
    return hosting.name_in(os.environ)


def check_awake(settings: Settings) -> str | None:
    """A warning for a host that may put the bot to sleep. Few put their plan or their scaling in a variable."""
    over_http = bool(settings.slack_bot_token and not settings.slack_app_token)
    return hosting.why_it_may_sleep(os.environ, over_http=over_http)


def check_disk(settings: Settings) -> str | None:
    """Refuses a database that would be lost, and returns a warning for one that may be: we cannot see a volume."""
    host = host_name()
    if host is None or settings.on_postgres:
        return None
    if not settings.database_url:
        raise SetupError(
            f"DATABASE_URL is not set, and {host} throws its disk away at each restart, so every thread would be lost. "
            f"Set it to postgres://…, or to sqlite:///PATH on a mounted volume. "
            f"The default file is {settings.database}."
        )
    return (
        f"{host} throws its disk away at each restart, so the threads in SQLite will be lost "
        "unless DATABASE_URL points at Postgres or at a mounted volume."
    )
