"""Settings, from the environment and `.env`. No other module reads either."""

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from agent.config import KEYLESS, AgentConfig, EmbeddingConfig, McpServer, ModelConfig, SearchConfig
from bot.chat.access import Access
from bot.chat.commands import usages
from bot.chat.errors import SetupError
from bot.settings import env_file, hosting
from bot.settings.env_file import Variable
from bot.settings.mcp_config import mcp_servers, variables_in
from bot.settings.typed import read_text
from bot.settings.variables import PROXIES, Variables

_OPENAI = "https://api.openai.com/v1"
_CLAUDE = "claude-sonnet-5-6"
NO_MODEL = (
    "No model is set up: set OPENAI_API_KEY, or OPENAI_BASE_URL for a local one, or ANTHROPIC_API_KEY with "
    "THREADPAD_MODEL_API=anthropic, or run `threadpad init`."
)


def _web_address(value: str) -> str:
    with contextlib.suppress(ValueError):  # its words would quote the value
        parts = urlsplit(value)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not re.search(r"\s", value):
            return value
    raise ValueError("must be an address that starts with http:// or https://")


def _token(value: str) -> str:
    if not re.fullmatch(r"[!-~]+", value):
        raise ValueError("holds a space or a character that no key has; paste it again")
    return value


def _tavily_key(value: str) -> str:
    """Or "none" and "off" would choose Tavily."""
    if value.lower() == KEYLESS:
        return KEYLESS
    if not value.startswith("tvly-"):
        raise ValueError(f"must start with tvly-, or be {KEYLESS}; leave it empty for no Tavily")
    return value


def _model_name(value: str) -> str:
    if not value.isprintable() or value.startswith(("$", "#")) or value.endswith((",", ";")):
        raise ValueError("must be the model's name alone")
    return value


def _spelt_plainly(model: str) -> str:
    """Gemini's prefix and Ollama's tag may be left off."""
    return model.lower().removeprefix("models/").removesuffix(":latest")


def _number(value: str) -> str:
    if re.fullmatch(r"[1-9]\d{0,2}([.,\s]\d{3})+", value):  # 1.000 would be read as 1
        raise ValueError("must be written without a mark between thousands")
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


Address = Annotated[str, AfterValidator(_web_address)]
Names = Annotated[frozenset[str], BeforeValidator(lambda text: text.replace(",", " ").split())]
Ids = Annotated[Names, AfterValidator(_ids)]
Token = Annotated[str, AfterValidator(_token)]
ModelName = Annotated[str, AfterValidator(_model_name)]
Count = Annotated[int, BeforeValidator(_number)]
Amount = Annotated[float, BeforeValidator(_number)]


class Settings(BaseModel):
    model_config = ConfigDict(alias_generator=str.upper, frozen=True)

    slack_bot_token: Annotated[Token, _starting("xox")] | None = Field(None, repr=False)
    slack_app_token: Annotated[Token, _starting("xapp-")] | None = Field(None, repr=False)
    slack_signing_secret: Token | None = Field(None, repr=False)
    slack_api_url: Address = "https://slack.com/api/"
    discord_bot_token: Token | None = Field(None, repr=False)
    discord_api_url: Address = "https://discord.com/api/v10"
    discord_gateway_url: Annotated[str, _starting("ws")] = "wss://gateway.discord.gg/"
    host: str = "0.0.0.0"
    port: Count | None = Field(None, ge=0, le=65535)
    openai_api_key: Token | None = Field(None, repr=False)
    openai_base_url: Address | None = None
    anthropic_api_key: Token | None = Field(None, repr=False)
    anthropic_base_url: Address | None = None
    threadpad_model: ModelName = "gpt-6.1-terra"
    threadpad_fallback_model: ModelName | None = None
    threadpad_model_api: Literal["responses", "chat", "anthropic"] | None = None
    threadpad_model_timeout: Amount = Field(120, gt=0)
    threadpad_model_concurrency: Count = Field(256, ge=1)
    threadpad_embedding_model: ModelName | None = None
    threadpad_embedding_url: Address | None = None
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
    otel_exporter_otlp_endpoint: Address | None = None
    otel_exporter_otlp_headers: str | None = Field(None, repr=False)
    otel_exporter_otlp_traces_endpoint: Address | None = None
    otel_exporter_otlp_traces_headers: str | None = Field(None, repr=False)
    otel_service_name: str | None = None

    @property
    def secrets(self) -> list[str]:
        hidden = (name for name, field in Settings.model_fields.items() if not field.repr and name != "database_url")
        return [value for name in hidden if (value := getattr(self, name)) and value != KEYLESS]

    @property
    def has_model(self) -> bool:
        if self.threadpad_model_api == "anthropic":
            return bool(self.anthropic_api_key or self.anthropic_base_url)
        return bool(self.openai_api_key or self.openai_base_url)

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

    @property
    def model(self) -> ModelConfig:
        is_openai = urlsplit(self.openai_base_url or "//api.openai.com").hostname == "api.openai.com"
        is_claude = self.threadpad_model_api == "anthropic"
        return ModelConfig(
            name=_CLAUDE if is_claude and "threadpad_model" not in self.model_fields_set else self.threadpad_model,
            api=self.threadpad_model_api or ("responses" if is_openai else "chat"),
            base_url=self.anthropic_base_url if is_claude else self.openai_base_url,
            api_key=self.anthropic_api_key if is_claude else self.openai_api_key,
            timeout=self.threadpad_model_timeout,
            concurrency=self.threadpad_model_concurrency,
            api_is_a_guess=self.threadpad_model_api is None,
        )

    @property
    def fallback(self) -> ModelConfig | None:
        return replace(self.model, name=self.threadpad_fallback_model) if self.threadpad_fallback_model else None

    @property
    def has_an_embedding_server(self) -> bool:
        return bool(self.threadpad_embedding_url or self.openai_base_url or self.openai_api_key)

    @property
    def embedding(self) -> EmbeddingConfig | None:
        """The model's key goes to no other server."""
        if not self.threadpad_embedding_model:
            return None
        url = self.threadpad_embedding_url or self.openai_base_url
        is_the_models = (url or _OPENAI).rstrip("/") == (self.openai_base_url or _OPENAI).rstrip("/")
        return EmbeddingConfig(self.threadpad_embedding_model, url, self.openai_api_key if is_the_models else None)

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
        "OTEL": "OTEL_EXPORTER_OTLP_ENDPOINT" in values,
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
    if given.threadpad_model_api == "anthropic" and given.embedding and not given.has_an_embedding_server:
        raise SetupError(  # or every message would go to OpenAI, which nobody chose
            "THREADPAD_EMBEDDING_MODEL: Anthropic has no embeddings, so set THREADPAD_EMBEDDING_URL or OPENAI_API_KEY."
        )
    if given.fallback and _spelt_plainly(given.fallback.name) == _spelt_plainly(given.model.name):
        raise SetupError("THREADPAD_FALLBACK_MODEL: must name another model than THREADPAD_MODEL.")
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
