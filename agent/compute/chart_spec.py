"""Checks a Vega-Lite description against its data. Vega-Lite itself draws an empty or wrong chart without a word."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from agent.compute.chart_data import NUMBER
from agent.errors import Refused

Spec = dict[str, Any]

_OF_A_VIEW = (
    "$schema align autosize background bounds center columns concat config data datasets description encoding facet "
    "hconcat height layer mark name padding params projection repeat resolve selection spacing spec title transform "
    "usermeta vconcat view width"
)
_CHANNELS = (
    "angle color column description detail facet fill fillOpacity key latitude latitude2 longitude longitude2 opacity "
    "order radius radius2 row shape size stroke strokeDash strokeOpacity strokeWidth text theta theta2 tooltip x x2 "
    "xError xError2 xOffset y y2 yError yError2 yOffset"
)
_OF_A_CHANNEL = (
    "aggregate align axis band bandPosition bin bounds center columns condition datum field format formatType header "
    "impute legend scale sort spacing stack timeUnit title type value"
)
_NAME_FIELDS = "field groupby fold flatten pivot density regression loess quantile on lookup argmin argmax fields"
_MADE_BY = {
    "fold": ("key", "value"),
    "density": ("value", "density"),
    "quantile": ("prob", "value"),
    "regression": ("coef", "rSquared"),
}
_IN_AN_EXPRESSION = re.compile(r"""\bdatum(?:\.(\w+)|\[(['"])(.+?)\2\])""")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].*)?")


def _objects(node: Any) -> Iterator[Spec]:
    """Every object in the description, but not the rows of its data."""
    if isinstance(node, dict):
        yield node
        yield from _objects([value for key, value in node.items() if key not in ("values", "datasets", "usermeta")])
    elif isinstance(node, list):
        for item in node:
            yield from _objects(item)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _unknown(what: str, name: str, known: Collection[str]) -> Refused:
    close = difflib.get_close_matches(name.lower(), lowered := {other.lower(): other for other in known}, n=1)
    guess = f' Did you mean "{lowered[close[0]]}"?' if close else ""
    return Refused(f'There is no {what} "{name}".{guess} There are: {", ".join(list(known)[:50])}.')


def _require_keys(what: str, node: Any, known: str) -> None:
    if not isinstance(node, dict):
        raise Refused(f"An object must stand where {str(node)[:50]} does.")
    for key in node.keys() - known.split():
        raise _unknown(what, key, known.split())


def _channels(view: Spec) -> Iterator[tuple[str, Spec]]:
    _require_keys("property", view, _OF_A_VIEW)
    _require_keys("channel", view.get("encoding", {}), _CHANNELS)
    for name, definitions in view.get("encoding", {}).items():
        for definition in _listed(definitions):
            if name != "tooltip":  # a picture has none
                _require_keys("property of a channel", definition, _OF_A_CHANNEL)
                yield name, definition
    for key in ("layer", "concat", "hconcat", "vconcat", "spec"):
        for inner in _listed(view.get(key)):
            yield from _channels(inner)


def _columns(spec: Spec) -> dict[str, list[Any]]:
    tables = [node["data"].get("values") for node in _objects(spec) if isinstance(node.get("data"), dict)]
    columns = defaultdict[str, list[Any]](list)
    for table in [*tables, *spec.get("datasets", {}).values()]:
        if table is not None and not isinstance(table, list):
            raise Refused("data.values must be a list of rows. Or put the rows in a file, and give data_path.")
        for row in table or ():
            for name, value in row.items() if isinstance(row, dict) else [("data", row)]:
                columns[name] += [] if value is None else [value]
    return dict(columns)


def _made(spec: Spec, columns: dict[str, list[Any]]) -> list[str]:
    """The fields that its transforms add."""
    made: list[Any] = []
    for node in _objects(spec):
        made += _listed(node.get("as")) or [name for key, names in _MADE_BY.items() if key in node for name in names]
        made += [f"{node['as']}_end"] if isinstance(node.get("as"), str) and {"bin", "stack"} & node.keys() else []
        made += ["data"] if "sequence" in node else []
        made += columns.get(str(node["pivot"]), ()) if "pivot" in node else ()
    return list(map(str, made))


def _field(name: Any, known: Collection[str], columns: dict[str, list[Any]]) -> Any:
    """As Vega-Lite must have it, which reads a dot or a bracket as a way into a nested value."""
    if not isinstance(name, str):
        return name
    if name in known:
        return re.sub(r"""[.\[\]'"\\]""", r"\\\g<0>", name)
    if re.sub(r"\\(.)", r"\1", name) in known:
        return name
    top, *inside = re.split(r"[.\[]", name)
    holders = columns.get(top, ()) if inside else ()
    if any(
        isinstance(value, list) or (isinstance(value, dict) and inside[0].strip("]'\"") in value) for value in holders
    ):
        return name
    raise _unknown("field", name, known)


def _check_fields(spec: Spec, columns: dict[str, list[Any]]) -> None:
    known = dict.fromkeys([*columns, *_made(spec, columns)])
    for node in _objects(spec):
        keys = [*_NAME_FIELDS.split(), *(["bin", "stack", "impute"] if "as" in node and "field" not in node else [])]
        for key in [*keys, *(["value"] if "pivot" in node else [])]:
            if isinstance(value := node.get(key), list):
                node[key] = [_field(name, known, columns) for name in value]
            elif value is not None:
                node[key] = _field(value, known, columns)
        repeated = node.get("repeat")
        for name in _listed(repeated) if isinstance(repeated, list) else ():
            _field(name, known, columns)
        for names in repeated.values() if isinstance(repeated, dict) else ():
            for name in _listed(names):
                _field(name, known, columns)
        for expression in (node.get(key) for key in ("calculate", "filter")):
            for found in _IN_AN_EXPRESSION.finditer(expression) if isinstance(expression, str) else ():
                if (found[1] or found[3]) not in known:
                    raise _unknown("field", found[1] or found[3], known)


def _is_a_number(value: Any) -> bool:
    return isinstance(value, int | float) or bool(NUMBER.fullmatch(str(value)))


def _check_type(name: str, channel: Spec, values: list[Any]) -> None:
    """A missing type is filled in, where Vega-Lite would take every field for names."""
    field, aggregate = channel["field"], channel.get("aggregate")
    if not {"type", "aggregate", "bin", "timeUnit"} & channel.keys() and name in ("x", "y", "theta", "size"):
        if all(isinstance(value, int | float) for value in values):
            are_years = all(isinstance(value, int) and 1900 < value < 2100 for value in values)
            channel["type"] = "ordinal" if are_years and name == "x" else "quantitative"
        elif all(_DATE.fullmatch(str(value)) for value in values):
            channel["type"] = "temporal"
    counts = aggregate in ("count", "distinct", "valid", "missing") or isinstance(aggregate, dict)
    is_measured = channel.get("type") == "quantitative" or aggregate in ("sum", "mean", "average", "median")
    if is_measured and not counts and (bad := next((v for v in values if not _is_a_number(v)), None)) is not None:
        raise Refused(f'The field "{field}" must hold plain numbers, and it holds "{str(bad)[:50]}". Clean it first.')
    if channel.get("type") == "temporal" or "timeUnit" in channel:
        for value in values:  # 03/04/2026 would be read the American way, and the number 2026 as two seconds into 1970
            is_a_time = isinstance(value, int | float) and abs(value) > 1e10
            if not is_a_time and not (
                isinstance(value, str) and re.match(r"\d{4}([-/]\d|$)|[A-Za-z]{3}.* \d{4}", value)
            ):
                raise Refused(f'The field "{field}" holds "{value}". Write dates like 2026-03-31, or use type ordinal.')


def check(spec: Spec) -> None:
    """Changes it in place where its meaning is plain. Raises Refused."""
    if any(key in node for node in _objects(spec) for key in ("url", "href")):
        raise Refused("A chart cannot hold a url or a link: nothing is fetched. Give data_path, or data.values.")
    columns = _columns(spec)
    if not any("data" in node for node in _objects(spec)):
        raise Refused("The chart has no data. Give data_path, or data.values.")
    made = _made(spec, columns)
    for name, channel in _channels(spec):
        if isinstance(field := channel.get("field"), str) and columns.get(field) and field not in made:
            _check_type(name, channel, columns[field])
            if "." in field or "[" in field:
                channel.setdefault("title", field)
    _check_fields(spec, columns)
