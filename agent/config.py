"""What the agent needs to be told. The bot fills it in from its settings."""

from dataclasses import dataclass, field
from typing import Literal

KEYLESS = "keyless"  # in place of a key, it chooses Tavily without one


@dataclass(frozen=True)
class ModelConfig:
    name: str
    api: Literal["responses", "chat", "anthropic"]
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 120
    concurrency: int = 256
    api_is_a_guess: bool = False  # nobody chose it, so a server may correct it


@dataclass(frozen=True)
class EmbeddingConfig:
    name: str
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class SearchConfig:
    searxng_url: str | None = None
    tavily_key: str | None = field(default=None, repr=False)
    tavily_url: str = "https://api.tavily.com"

    @property
    def is_chosen(self) -> bool:
        return bool(self.searxng_url or self.tavily_key)


@dataclass(frozen=True)
class OAuthClient:
    """How we appear to a server's login. Without a `client_id`, we register ourselves."""

    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    issuer: str = ""
    scopes: tuple[str, ...] | None = None  # in place of those that the server suggests
    port: int = 47823  # of the redirect to the browser's own machine
    redirect: str = ""  # in place of that


@dataclass(frozen=True)
class McpServer:
    name: str
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    sse: bool = False
    trusted: bool | tuple[str, ...] = False  # all of its tools, or those named, run without approval
    channels: frozenset[str] | None = None  # the only ones that are offered it
    login: Literal["shared", "person"] | None = None  # whose OAuth login a call uses
    oauth: OAuthClient = OAuthClient()
    accepts_form_defaults: bool = False

    @property
    def transport(self) -> str:
        return "stdio" if not self.url else "SSE" if self.sse else "HTTP"

    def trusts(self, tool: str) -> bool:
        return self.trusted if isinstance(self.trusted, bool) else tool in self.trusted


@dataclass(frozen=True)
class AgentConfig:
    model: ModelConfig
    search: SearchConfig = field(default_factory=SearchConfig)
    instructions: str = ""
    commands: tuple[str, ...] = ()  # what people can type
    context_tokens: int | None = None
    max_steps: int = 100
    daily_tokens: int | None = None
    fetch_allow: frozenset[str] = frozenset()
    mcp_servers: tuple[McpServer, ...] = ()
    secret_key: str | None = field(default=None, repr=False)
    fallback: ModelConfig | None = None  # stands in while `model` is down

    def is_personal(self, server: str) -> bool:
        return any(one.name == server and one.login == "person" for one in self.mcp_servers)
