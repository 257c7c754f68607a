"""Rules of the source that no linter holds."""

import ast
import importlib.metadata
import re
import sys
import tomllib
from itertools import chain

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bot.chat.commands import COMMANDS
from bot.commands.runner import HANDLERS
from bot.store.opening import SCHEMAS
from tests.fakes.world import ROOT

SOURCES = {
    str(path.relative_to(ROOT)): path.read_text() for top in ("bot", "agent") for path in (ROOT / top).rglob("*.py")
}
STEPS = ("/schema.py", "/format5.py")  # migrations, which name any table
_DISTRIBUTIONS = importlib.metadata.packages_distributions()


def owners():
    """From the architecture page's table, so that the page cannot go stale."""
    rows = re.findall(
        r"^\| (`.*`) \| `((?:bot|agent)/(?:store|db)/\S+)` \|", (ROOT / "docs/architecture.md").read_text(), re.M
    )
    return {table: owner for tables, owner in rows for table in re.findall(r"`(\w+)`", tables)}


def test_each_table_has_one_owner():
    tables = {
        name
        for schema in SCHEMAS
        for step in schema.values()
        for name in re.findall(r"CREATE TABLE (\w+)", step.script)
    }
    tables -= {
        name for schema in SCHEMAS for step in schema.values() for name in re.findall(r"DROP TABLE (\w+)", step.script)
    }
    assert len(tables) > 12 and tables <= set(owners())
    for table, owner in owners().items():
        uses = re.compile(rf'(FROM|INTO|UPDATE|JOIN) {table}\b|insert\(tx, "{table}"')
        users = {path for path, text in SOURCES.items() if uses.search(text) and not path.endswith(STEPS)}
        assert {owner if path.startswith(owner) else path for path in users} == {owner}, table


def test_queries_name_their_columns():
    starred = [
        path
        for path, text in SOURCES.items()
        if re.search(r"(SELECT|RETURNING|,) \* (FROM [a-z{]|\")|RETURNING \*", text)
    ]
    assert starred == []


def test_each_command_has_a_handler():
    assert list(HANDLERS) == list(COMMANDS)


def _providers(module):
    """The distributions that hold a module. Several share the `langgraph` folder."""
    found = set()
    for name in _DISTRIBUTIONS[module.partition(".")[0]]:
        paths = {str(file).partition(".")[0].removesuffix("/__init__") for file in importlib.metadata.files(name)}
        if module.replace(".", "/") in paths:
            found.add(canonicalize_name(name))
    return found


def test_every_package_that_is_imported_is_declared(sandbox):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = {
        canonicalize_name(Requirement(r).name)
        for r in chain(project["dependencies"], *(its for name, its in extras.items() if name not in ("dev", "bench")))
    }
    modules = set()
    for node in (node for text in SOURCES.values() for node in ast.walk(ast.parse(text))):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            modules.add(node.module)
    outside = {m for m in modules if m.partition(".")[0] not in {"bot", "agent", *sys.stdlib_module_names}}
    assert len(outside) > 40 and [m for m in sorted(outside) if not _providers(m) & declared] == []
