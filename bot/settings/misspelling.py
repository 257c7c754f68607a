"""Which setting an unknown name was meant for.

`.env` is mostly ours, so a likeness is enough there. The environment is everybody's, so there a name must be
one that no other program would use.
"""

import re
from collections.abc import Collection

from rapidfuzz.distance import OSA

from bot.settings.typed import nearest

_PREFIX = "THREADPAD"
# What other programs call our settings.
_OTHER_NAMES = {
    r"OPENAI_(API_)?(BASE|URL|BASE_URL|ENDPOINT)|BASE_URL": "OPENAI_BASE_URL",
    r"OPENAI_(KEY|TOKEN)": "OPENAI_API_KEY",
    r"OPENAI_MODEL(_NAME)?": "THREADPAD_MODEL",
    r"ANTHROPIC_(API_)?(BASE|URL|BASE_URL|ENDPOINT)": "ANTHROPIC_BASE_URL",
    r"ANTHROPIC_KEY|CLAUDE_(API_)?KEY": "ANTHROPIC_API_KEY",
    r"SLACK_TOKEN": "SLACK_BOT_TOKEN",
    r"DISCORD_TOKEN": "DISCORD_BOT_TOKEN",
    r"TAVILY_KEY": "TAVILY_API_KEY",
    r"DB_UR[LI]": "DATABASE_URL",
}
_LIST = r"ALLOW(?:ED|LIST)?|WHITELIST|(?<!READ_)ONLY"
_OUR_WORDS = (
    r"^(?:MODEL|FALLBACK|MCP|INSTRUCTION|EMBED)"
    rf"|(?:^|_)(?:{_LIST}|USERS|CHANNELS|RETENTION|DAILY|TOKENS|STEPS)(?:_|$)"
)
_LISTED = {"USER": "USERS", "MEMBER": "USERS", "CHANNEL": "CHANNELS", "SERVER": "SERVERS", "GUILD": "SERVERS"}
_PLATFORM_IDS = r"(?:(?:[UWCGD][A-Z0-9]{8,}|\d{17,20})[\s,]*)+"
# Kubernetes sets these for each service, and one may well be called threadpad or threadpad-metrics.
_OF_A_SERVICE = r".*_(?:SERVICE_HOST|SERVICE_PORT(?:_\w+)?|PORT_\d+_(?:TCP|UDP|SCTP)(?:_\w+)?)"


def is_injected(name: str, value: str) -> bool:
    is_a_link = name.endswith("_PORT") and value.startswith(("tcp://", "udp://", "sctp://"))
    return is_a_link or bool(re.fullmatch(_OF_A_SERVICE, name))


def after_prefix(name: str) -> str | None:
    """None if the name does not start with ours, or with a slip of it."""
    first, _, rest = name.replace("THREAD_PAD", _PREFIX).lstrip("_").partition("_")
    return rest if rest and OSA.distance(first, _PREFIX) <= 1 else None


def _is_a_slip(name: str, setting: str) -> bool:
    """Two letters swapped, or one lost or gained inside. DATABASE_URI and DATABASE_URL2 are somebody's own."""
    typed, right = name.replace("_", ""), setting.replace("_", "")
    if OSA.distance(typed, right) > 1:
        return False
    if len(typed) == len(right):
        return sorted(typed) == sorted(right)
    return right not in typed


def _is_like(name: str, setting: str) -> bool:
    typed, right = name.replace("_", ""), setting.replace("_", "")
    if len(right) < 8:
        return sorted(typed) == sorted(right) and _is_a_slip(name, setting)
    is_reordered = sorted(name.split("_")) == sorted(setting.split("_"))
    return is_reordered or OSA.distance(typed, right) <= (1 if len(right) < 12 else 2)


def _access_list(name: str) -> str | None:
    kinds = [kind for word, kind in _LISTED.items() if re.search(rf"(?:^|_){word}S?(?:_|$)", name)]
    return f"{_PREFIX}_ALLOWED_{kinds[0]}" if kinds else None


def _resembled(name: str, settings: Collection[str]) -> str | None:
    """With or without the prefix, or by another program's word."""
    alike = [one for one in settings if _is_like(name, one) or _is_like(name, one.removeprefix(f"{_PREFIX}_"))]
    if alike:
        return nearest(name, alike)
    if re.search(rf"(?:^|_)(?:{_LIST})(?:_|$)", name) and (setting := _access_list(name)):
        return setting
    return next((setting for pattern, setting in _OTHER_NAMES.items() if re.fullmatch(pattern, name)), None)


def meant_in_the_file(name: str, settings: Collection[str]) -> str | None:
    rest = after_prefix(name)
    if rest is None:
        return None if name == "SECRET_KEY" else _resembled(name, settings)  # which many other programs have
    return _resembled(rest, settings) or _access_list(rest) or nearest(f"{_PREFIX}_{rest}", settings)


def meant_in_the_environment(name: str, value: str, settings: Collection[str]) -> str | None:
    distinctive = [setting for setting in settings if "_" in setting]
    holds_ids = re.fullmatch(_PLATFORM_IDS, value)
    rest = after_prefix(name)
    if rest is None:
        if holds_ids and (meant := _resembled(name, distinctive)):  # as `docker --env-file` would pass it
            return meant
        alike = [one for one in distinctive if (_is_like if one.startswith(_PREFIX) else _is_a_slip)(name, one)]
        return nearest(name, alike) if alike else None
    # A deployment's own THREADPAD_VERSION or THREADPAD_HOME passes.
    if holds_ids or re.search(_OUR_WORDS, rest) or _resembled(rest, distinctive):
        return meant_in_the_file(name, settings)
    return None
