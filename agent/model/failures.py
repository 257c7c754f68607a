"""What a failed call means. Providers disagree on statuses, and a stream that has begun has none, so words decide."""

import re

from agent.config import ModelConfig
from agent.errors import Blame, ModelFailed, Overflow
from agent.model.faults import Again, Fault, Kind, fault_from

_ASK = "so ask whoever runs me to"
NO_TOOLS = f"The model's server does not accept my tools, {_ASK} check THREADPAD_MODEL with `threadpad doctor`."
NOTHING_TAKEN = f"The model's server rejects even a greeting, {_ASK} check THREADPAD_MODEL with `threadpad doctor`."


class NoSuchModel(ModelFailed):
    """Its name is wrong, or it has been retired."""


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OVERFLOW = _any_of(
    "context_length_exceeded|exceed_context_size|maximum context length|maximum model length",
    "exceeds the (available )?context|prompt is too long|Input tokens exceed|ContextWindowExceeded",
    "context length is only|Request too large|exceeds the maximum number of tokens|longer than the context length",
    "exceed context limit",
)
_CONTEXT_SIZE = re.compile(
    r"(?:n_ctx\W+|maximum context length is |maximum model length of |configured limit of "
    r"|context length is only |tokens > |\+ \d+ > |: Limit |tokens allowed \()(\d[\d,]*)"
)
_QUOTA = _any_of(
    "insufficient.(quota|balance|credits)|credit balance is too low|billing_hard_limit",
    "reached your .*API usage limits",
)
_RATE = _any_of("rate.?limit|RESOURCE_EXHAUSTED")
_POLICY = _any_of(
    "invalid_prompt|content.?filter|moderation|flagged|(content|usage|cyber|bio|management).?polic",
    "policy.?violation|PROHIBITED_CONTENT|Content Exists Risk|usage guidelines|SAFETY_CHECK|data_inspection_failed",
    "guardrail intervened",
)
_KEY = _any_of("invalid.api.key|API.key.(not valid|invalid|expired)|Incorrect API key|valid API key")
NEEDS_RESPONSES = _any_of("v1/responses|Responses API|chatCompletion operation does not work")
_IMAGE = _any_of(r"image|\bvision\b|multimodal|mmproj")
_BAD_CALL = _any_of(
    "tool_use_failed|output_parse_failed|MALFORMED_FUNCTION_CALL|Failed to (call a function|parse tool)"
)
_TOOLS = _any_of(
    r"invalid_function_parameters|schema (for|conversion)|(json.|input_)schema",
    r"tools(\[\d|\.\d|')|function_declarations|too many tools",
    "support tool|tools? (use |calling )?(is |are )?not supported|enable-auto-tool-choice|--jinja",
)
_NO_MODEL = _any_of(
    "model_not_found|DeploymentNotFound|not a valid model|Model Not Exist|model_decommissioned|unknown.model",
    r"supported API model names|unexpected model name|Invalid model name|\bmodel \S+ (not found|does not exist)",
)
_NO_ACCESS = _any_of("location is not supported|unsupported_country|organization must be verified")
_INVALID = _any_of("invalid_")
_WAIT = re.compile(r"(?:(?:try again|retry) (?:in|after)|retryDelay\W*) ?((?:[\d.]+ ?(?:ms|h|m|s)[a-z]* ?)+)", re.I)
_SECONDS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600}


def key_setting(config: ModelConfig) -> str:
    return "ANTHROPIC_API_KEY" if config.api == "anthropic" else "OPENAI_API_KEY"


def _asked_wait(fault: Fault) -> float | None:
    """The seconds after which the server says to try again."""
    if fault.wait is not None:
        return fault.wait
    if said := _WAIT.search(fault.words):
        parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|mil|h|m|s)", said[1].lower())
        return sum(float(number) * _SECONDS[unit] for number, unit in parts)
    return None


def _no_model(config: ModelConfig, words: str, status: int | None) -> NoSuchModel:
    settings = "THREADPAD_MODEL and THREADPAD_MODEL_API" if config.base_url else "THREADPAD_MODEL"
    sentence = f"The model {config.name} was not found or has been retired, {_ASK} check {settings}."
    return NoSuchModel(sentence, Blame.SETUP, words, status)


def too_slow(seconds: float) -> ModelFailed:
    return ModelFailed(
        f"The model is up, but stays silent on this request for over {seconds:g} seconds, {_ASK} raise "
        "THREADPAD_MODEL_TIMEOUT above that; nothing is lost."
    )


def _lasting(words: str, status: int | None, config: ModelConfig) -> ModelFailed | None:
    def failed(blame: Blame, sentence: str) -> ModelFailed:
        return ModelFailed(sentence, blame, words, status)

    if status == 402 or _QUOTA.search(words):
        return failed(Blame.SETUP, f"The model's account is out of quota, {_ASK} top it up.")
    if status == 429 or _BAD_CALL.search(words):
        return None
    if config.api == "chat" and NEEDS_RESPONSES.search(words):
        return failed(
            Blame.SETUP,
            f"This model takes tools only over the Responses API, {_ASK} set THREADPAD_MODEL_API=responses.",
        )
    if status not in (502, 503, 504) and _NO_MODEL.search(words):  # it may list other models, with any word in a name
        return _no_model(config, words, status)
    if status not in (401, 403) and _TOOLS.search(words):  # before the rest, since a tool's name may hold any word
        return failed(Blame.TOOLS, NO_TOOLS)
    if _RATE.search(words):
        return None
    if status == 401 or _KEY.search(words):
        return failed(Blame.SETUP, f"The model refused my API key, {_ASK} check {key_setting(config)}.")
    if _POLICY.search(words):
        return failed(
            Blame.POLICY,
            "The model's provider flagged this request under its content policy, so I have set it aside.",
        )
    if status == 403 or _NO_ACCESS.search(words):
        return failed(
            Blame.SETUP,
            f"The model's provider denies me access, {_ASK} check {key_setting(config)} with `threadpad doctor`.",
        )
    if status in (502, 503, 504):
        return None
    if _IMAGE.search(words.replace(config.name, "")):
        return failed(Blame.FORM, "The model rejected an image, so I have set this request aside.")
    if status in (404, 405, 410):
        return _no_model(config, words, status)
    if status in (400, 413, 415, 422) or (status is None and _INVALID.search(words)):
        code = f" (HTTP {status})" if status else ""
        return failed(
            Blame.FORM,
            f"The model rejected this request{code}, so put it another way, or have `threadpad doctor` run.",
        )
    return None


def _passing(kind: Kind, words: str, status: int | None) -> tuple[Blame, str]:
    if status == 429 or _RATE.search(words):
        return Blame.OUTAGE, "is rate-limited"
    if _BAD_CALL.search(words):
        return Blame.CHANCE, "keeps writing its tool calls wrongly"
    if kind == Kind.EMPTY:
        how = (
            "keeps reaching its length limit before it answers" if words == "length" else "keeps giving an empty answer"
        )
        return Blame.OUTAGE if words == "error" else Blame.CHANCE, how
    if kind in (Kind.SILENT, Kind.STALLED):
        return Blame.OUTAGE, "did not answer within THREADPAD_MODEL_TIMEOUT"
    if kind == Kind.UNREACHABLE:
        return Blame.OUTAGE, "cannot be reached"
    return Blame.CHANCE if kind == Kind.UNREADABLE else Blame.OUTAGE, "keeps failing"


def meaning_of(error: Exception, config: ModelConfig) -> ModelFailed | Overflow:
    """With one sentence for the thread."""
    if isinstance(error, ModelFailed | Overflow):
        return error
    if isinstance(error, Again):
        return ModelFailed("The model's server has to be asked in another way.", Blame.CHANCE)
    fault = error if isinstance(error, Fault) else fault_from(error, None, None, {}, is_unreachable=False)
    words, status = fault.words, fault.status
    if _OVERFLOW.search(words):
        named = _CONTEXT_SIZE.search(words)
        return Overflow(int(named[1].replace(",", "")) if named else None)
    if lasting := _lasting(words, status, config):
        return lasting
    wait = _asked_wait(fault)
    when = f"in {wait / 60:.0f} minutes" if wait and wait > 90 else "in a moment"
    blame, what = _passing(fault.kind, words, status)
    return ModelFailed(f"The model {what}; nothing is lost, so please ask again {when}.", blame, words, status, wait)
