"""A call's arguments against a server's JSON Schema. What cannot be judged here is left to the server."""

import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

_MOST_FAULTS, _LONGEST_FAULT = 5, 300
_RULES = Draft202012Validator.VALIDATORS


def _type(validator: Any, kinds: Any, value: Any, schema: Mapping[str, Any]) -> Any:
    """Servers that are made from OpenAPI say `nullable`."""
    return () if value is None and schema.get("nullable") else _RULES["type"](validator, kinds, value, schema)


def _others(validator: Any, rule: Any, value: Any, schema: Mapping[str, Any]) -> Any:
    """Which keys are additional may depend on a pattern."""
    return () if "patternProperties" in schema else _RULES["additionalProperties"](validator, rule, value, schema)


def _unchecked(*_: Any) -> tuple[()]:
    return ()


# A pattern is in JavaScript's dialect, and may run for ever. In floats, 0.07 is no multiple of 0.01.
# Alternatives that were cut off where they recur may overlap.
_Validator = validators.extend(
    Draft202012Validator,
    dict.fromkeys(("pattern", "patternProperties", "unevaluatedProperties", "multipleOf"), _unchecked)
    | {"oneOf": _RULES["anyOf"], "type": _type, "additionalProperties": _others},
)


def _shortened(text: str) -> str:
    """The value comes first, and the rule last."""
    half = _LONGEST_FAULT // 2
    return text if len(text) <= _LONGEST_FAULT else f"{text[:half]}…{text[-half:]}"


def faults(schema: Mapping[str, Any], arguments: Mapping[str, Any]) -> list[str]:
    """The empty registry keeps any reference from being fetched."""
    try:
        Draft202012Validator.check_schema(schema, format_checker=None)
        errors = islice(_Validator(schema, registry=Registry()).iter_errors(arguments), _MOST_FAULTS)
        closest = [best_match([error]) for error in errors]
    except (SchemaError, Unresolvable, re.error, RecursionError):
        return []
    return [_shortened(f"{error.json_path}: {error.message}") for error in closest]
