"""The settings of the model, its fallback and the embeddings."""

from dataclasses import replace
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from agent.config import EmbeddingConfig, ModelConfig
from bot.chat.errors import SetupError
from bot.settings.kinds import Address, Amount, Count, Token

_OPENAI = "https://api.openai.com/v1"
_CLAUDE = "claude-sonnet-5-6"


def _model_name(value: str) -> str:
    if not value.isprintable() or value.startswith(("$", "#")) or value.endswith((",", ";")):
        raise ValueError("must be the model's name alone")
    return value


def _spelt_plainly(model: str) -> str:
    """Gemini's prefix and Ollama's tag may be left off."""
    return model.lower().removeprefix("models/").removesuffix(":latest")


ModelName = Annotated[str, AfterValidator(_model_name)]


class ModelSettings(BaseModel):
    model_config = ConfigDict(alias_generator=str.upper, frozen=True)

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

    @property
    def has_model(self) -> bool:
        if self.threadpad_model_api == "anthropic":
            return bool(self.anthropic_api_key or self.anthropic_base_url)
        return bool(self.openai_api_key or self.openai_base_url)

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

    def check_models(self) -> None:
        if self.threadpad_model_api == "anthropic" and self.embedding and not self.has_an_embedding_server:
            raise SetupError(  # or every message would go to OpenAI, which nobody chose
                "THREADPAD_EMBEDDING_MODEL: Anthropic has no embeddings, "
                "so set THREADPAD_EMBEDDING_URL or OPENAI_API_KEY."
            )
        if self.fallback and _spelt_plainly(self.fallback.name) == _spelt_plainly(self.model.name):
            raise SetupError("THREADPAD_FALLBACK_MODEL: must name another model than THREADPAD_MODEL.")
