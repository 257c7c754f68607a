"""JSON Schema as MCP servers write it, into the part of it that model providers take."""

from typing import Any

from langchain_core.utils.json_schema import dereference_refs

_CHOICES = ("anyOf", "oneOf", "allOf")
_NOT_AT_THE_TOP = (*_CHOICES, "enum", "const", "not", "$schema", "$defs", "definitions")


def _mended(given: Any) -> dict[str, Any]:
    if not isinstance(given, dict):  # `true` stands for any value
        return {}
    schema = dict(given)
    kinds = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    if "array" in kinds:
        items = schema.get("items")
        schema["items"] = _mended({"anyOf": items} if items and isinstance(items, list) else items)
    if "object" in kinds or "properties" in schema:
        schema["properties"] = {name: _mended(part) for name, part in (schema.get("properties") or {}).items()}
    if isinstance(schema.get("additionalProperties"), dict):
        schema["additionalProperties"] = _mended(schema["additionalProperties"])
    for choice in _CHOICES:
        if choice in schema:
            schema[choice] = list(map(_mended, schema[choice]))
    if not isinstance(schema.get("required", []), list):
        del schema["required"]
    return schema


def acceptable(schema: dict[str, Any]) -> dict[str, Any]:
    """Alternatives at the top become one object with all their arguments. The server still checks each call."""
    schema = _mended({**dereference_refs(schema), "type": "object"})
    properties: dict[str, Any] = {}
    required = [*schema.get("required", ())]
    for choice in _CHOICES:
        for alternative in schema.get(choice, ()):
            for name, part in alternative.get("properties", {}).items():
                properties[name] = {"anyOf": [properties[name], part]} if properties.get(name, part) != part else part
            required += alternative.get("required", ()) if choice == "allOf" else ()
    properties |= schema["properties"]
    kept = {name: value for name, value in schema.items() if name not in _NOT_AT_THE_TOP}
    return {
        **kept,
        "properties": properties,
        "required": [name for name in dict.fromkeys(required) if name in properties],
    }
