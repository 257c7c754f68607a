"""The file that THREADPAD_MCP_CONFIG names, in the usual `mcpServers` form.

A field that we do not know may be there to restrict a server, so it stops the start unless it is known to be harmless.
Errors name fields and never values.
"""

import json
import os.path
import re
from collections.abc import Collection, Mapping
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError

from agent.config import McpServer, OAuthClient
from agent.text.callbacks import PATH
from bot.chat.errors import SetupError
from bot.settings.typed import CURLY, INVISIBLE, names_a_variable, nearest

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^{}]*))?\}")
_CHANNEL = re.compile(r"[CGD][A-Z0-9]+|[0-9]+")
_TRANSPORTS = ("", "stdio", "http", "streamablehttp", "sse")

_NOTES = r"[_/#].*|\$schema|\$?comments?|description|notes?"
_HARMLESS_AT_THE_TOP = rf"{_NOTES}|version|inputs|globalShortcut|preferences|theme"
# Another client's list of calls that need no approval was not written for a whole team, so ours is `trusted` alone.
_HARMLESS = rf"{_NOTES}|name|title|icon|version|gallery|source|\w*[tT]imeout\w*|autoApprove|alwaysAllow"
_SHUTTING_OUT = ("disabledTools", "disabled_tools", "excludeTools", "blockedTools")


class _Switch(BaseModel):
    disabled: bool = False
    enabled: bool = True


class _Server(_Switch):
    command: str = ""
    args: list[str | bool | int | float] = []
    env: dict[str, str | bool | int | float] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    transport: str = ""
    transportType: str = ""
    trusted: bool | tuple[str, ...] = False
    acceptFormDefaults: bool = False
    channels: list[str | int] | str = []
    login: Literal["shared", "person"] | None = None
    oauth: dict[str, Any] | None = None
    auth: dict[str, Any] | None = None  # Cursor's name for it


class _OAuth(BaseModel):
    clientId: str = ""
    clientSecret: str = ""
    issuer: str = ""
    scopes: list[str] | str | None = None
    callbackPort: int = Field(OAuthClient.port, ge=1, le=65535)
    redirectUri: str = ""
    enabled: Literal[True] = True


_Model = TypeVar("_Model", bound=BaseModel)


def _refusal(problem: str) -> SetupError:
    return SetupError(f"THREADPAD_MCP_CONFIG: {problem}")


def variables_in(text: str) -> set[str]:
    return {match[1] for match in _VARIABLE.finditer(text)}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and found[key] != value and not re.fullmatch(_NOTES, key):
            raise _refusal(f'"{key}" is given twice, with different values. Keep one of them.')
        found[key] = value
    return found


def _entries(text: str) -> dict[str, Any]:
    try:
        top = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        line, cause = text.split("\n")[error.lineno - 1], error.msg.removesuffix(" at")
        if re.search(f"[{CURLY}]", line):
            cause = 'it has curly quotes, where JSON needs straight ones (")'
        elif text.startswith("```", error.pos):
            cause = "take out the lines of ``` that came with it"
        elif text.startswith(("//", "/*", "#"), error.pos):
            cause = "JSON has no comments"
        raise _refusal(f"Invalid JSON at line {error.lineno}, column {error.colno}: {cause}.") from None
    key = "servers" if isinstance(top, dict) and "servers" in top and "mcpServers" not in top else "mcpServers"
    if not isinstance(top, dict) or not isinstance(top.get(key), dict):
        raise _refusal('the file must look like {"mcpServers": {"NAME": {…}}}.')
    for other, value in top.items():
        if other != key and value not in ([], {}) and not re.fullmatch(_HARMLESS_AT_THE_TOP, other):
            raise _refusal(f'"{other}" would have no effect beside "{key}". Move it into a server, or take it out.')
    return dict(top[key])


def _validated(model: type[_Model], name: str, entry: object) -> _Model:
    if not isinstance(entry, dict):
        raise _refusal(f"{name} must be a server's fields, in braces.")
    try:
        return model.model_validate(entry)
    except ValidationError as error:
        first = error.errors()[0]
        raise _refusal(f"{name}.{first['loc'][0]}: {first['msg']}.") from None


def _check_fields(name: str, entry: Mapping[str, object], known: Collection[str]) -> None:
    for field, value in entry.items():
        restricts_nothing = (field in _SHUTTING_OUT and value == []) or (field, value) == ("tools", ["*"])
        if field in known or restricts_nothing or re.fullmatch(_HARMLESS, field):
            continue
        if "tool" in field.lower():
            raise _refusal(
                f"{name}.{field}: Threadpad cannot offer only some of a server's tools. Restrict them in the server, "
                'or take this out: a call that is not "trusted" waits for approval.'
            )
        raise _refusal(f'{name}.{field} is not a field. The nearest is "{nearest(field, known)}".')


def _filled(place: str, value: str | float, variables: Mapping[str, str], *, may_be_a_script: bool = False) -> str:
    def variable(match: re.Match[str]) -> str:
        if (found := variables.get(match[1]) or match[2]) is None:
            twin = next((f", though {name} is" for name in variables if name.lower() == match[1].lower()), "")
            raise _refusal(f"{place} uses ${{{match[1]}}}, which is not set{twin}.")
        return found

    text = value if isinstance(value, str) else json.dumps(value)
    if re.fullmatch(f"[{CURLY}].*[{CURLY}]", text):
        raise _refusal(f"{place} is in curly quotes. Take them out.")
    rest = _VARIABLE.sub("x", text)
    is_for_a_shell = may_be_a_script and " " in text and "${input:" not in text
    if not is_for_a_shell and (re.search(r"\$\{.*\}", rest) or names_a_variable(rest, variables)):
        raise _refusal(f"{place} has a variable that cannot be filled in. Write ${{NAME}} or ${{NAME:-default}}.")
    return _VARIABLE.sub(variable, text)


def _channels(name: str, given: list[str | int] | str, variables: Mapping[str, str]) -> frozenset[str]:
    listed = [given] if isinstance(given, str) else given
    text = " ".join(_filled(f"{name}.channels", one, variables) for one in listed)
    ids = frozenset(text.replace(",", " ").split())
    if not ids:
        raise _refusal(f'{name}.channels is empty. List a channel\'s id, or set "disabled": true.')
    if not all(map(_CHANNEL.fullmatch, ids)):
        raise _refusal(f'{name}.channels must be ids, such as ["C012AB3CD"], and not names.')
    return ids


def _is_private(url: str) -> bool:
    """Whether what is sent there stays between its two ends."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    is_local = parts.scheme == "http" and re.fullmatch(r"localhost|127(\.\d+){3}|::1", parts.hostname or "")
    return bool(is_local or (parts.scheme == "https" and parts.hostname))


def _oauth(place: str, entry: dict[str, Any], variables: Mapping[str, str]) -> OAuthClient:
    def filled(field: str, value: str) -> str:
        return _filled(f"{place}.{field}", value, variables).strip()

    ours = {field.lower(): field for field in _OAuth.model_fields} | {"scope": "scopes"}
    entry = _without_repeats([(ours.get(key.replace("_", "").lower(), key), value) for key, value in entry.items()])
    _check_fields(place, entry, _OAuth.model_fields)
    given = _validated(_OAuth, place, entry)
    scopes = filled("scopes", " ".join(given.scopes) if isinstance(given.scopes, list) else given.scopes or "")
    client = OAuthClient(
        client_id=filled("clientId", given.clientId),
        client_secret=filled("clientSecret", given.clientSecret),
        issuer=filled("issuer", given.issuer),
        scopes=None if given.scopes is None else tuple(scopes.replace(",", " ").split()),
        port=given.callbackPort,
        redirect=filled("redirectUri", given.redirectUri),
    )
    if not client.client_id and (client.client_secret or client.redirect):
        raise _refusal(f"{place} needs the clientId of the app that you have registered.")
    if not re.fullmatch(r"[ !#-\[\]-~]*", scopes):
        raise _refusal(f"{place}.scopes holds a character that no scope has.")
    if client.issuer and not _is_private(client.issuer):
        raise _refusal(f"{place}.issuer must be an https address.")
    if client.redirect and not (_is_private(client.redirect) and re.fullmatch(rf"[^?#{{}}\s]+{PATH}", client.redirect)):
        raise _refusal(
            f"{place}.redirectUri must be on https or on localhost, and end in {PATH}. "
            "That is how a pasted address is known, and kept from the record."
        )
    return client


def _check_login(name: str, given: _Server, url: str) -> None:
    if given.oauth is not None and given.auth is not None:
        raise _refusal(f'{name} has both "oauth" and "auth". Keep one of them.')
    if not given.login:
        if given.oauth is not None or given.auth is not None:
            raise _refusal(f'{name} must say whose login a call uses: add "login": "shared" or "login": "person".')
    elif not _is_private(url):
        raise _refusal(f"{name}.login needs a url that starts with https://, or one on localhost.")
    elif any(key.lower() == "authorization" for key in given.headers):
        raise _refusal(f"{name} has both a login and an Authorization header. Keep one of them.")


def _server(name: str, entry: dict[str, Any], variables: Mapping[str, str]) -> McpServer:
    def filled(field: str, value: str | float) -> str:
        return _filled(f"{name}.{field}", value, variables, may_be_a_script=field == "args")

    _check_fields(name, entry, _Server.model_fields)
    given = _validated(_Server, name, entry)
    command, url = filled("command", given.command), filled("url", given.url)
    if bool(command) == bool(url) or (url and not url.startswith(("http://", "https://"))):
        raise _refusal(f"{name} needs either a command or an http(s) url.")
    transports = {re.sub("[-_]", "", word).lower() for word in (given.type, given.transport, given.transportType)}
    if not transports.issubset(_TRANSPORTS):
        raise _refusal(f'{name}.type must be "stdio", "http" or "sse".')
    headers = {key: filled(f"headers.{key}", value).strip() for key, value in given.headers.items()}
    for key, value in headers.items():
        if not re.fullmatch(r"[ -~]*", value):
            raise _refusal(f"{name}.headers.{key} holds a character that no header has; paste it again.")
    _check_login(name, given, url)
    trusted = given.trusted
    if not isinstance(trusted, bool) and any("*" in tool for tool in trusted):
        raise _refusal(f"{name}.trusted takes no patterns. Name each tool, or write true for all.")
    return McpServer(
        name=name,
        command=os.path.expanduser(command),
        args=tuple(filled("args", argument) for argument in given.args),
        env={key: filled(f"env.{key}", value) for key, value in given.env.items()},
        cwd=os.path.expanduser(filled("cwd", given.cwd or "")) or None,
        url=url,
        headers=headers,
        sse="sse" in transports,
        trusted=trusted if isinstance(trusted, bool) else tuple(filled("trusted", tool).strip() for tool in trusted),
        channels=_channels(name, given.channels, variables) if "channels" in entry else None,
        accepts_form_defaults=given.acceptFormDefaults,
        login=given.login,
        oauth=_oauth(f"{name}.{'auth' if given.auth else 'oauth'}", given.oauth or given.auth or {}, variables),
    )


def mcp_servers(text: str, variables: Mapping[str, str]) -> tuple[McpServer, ...]:
    servers = []
    for name, entry in _entries(text.translate(INVISIBLE).replace("\xa0", " ")).items():
        switch = _validated(_Switch, name, entry)
        if switch.enabled and not switch.disabled:
            servers.append(_server(name, entry, variables))
    return tuple(servers)
