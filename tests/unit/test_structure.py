"""Rules about the source tree that import-linter's contracts cannot express."""

import ast
import graphlib
from pathlib import Path

import grimp
import pytest

import packjob
from packjob import plugins

SOURCE = Path(packjob.__file__).parent
# Code may ask whether a run is on this machine, and `local` also names a source of packages.
CLUSTER_BACKENDS = [name for name in plugins.names() if name != plugins.LOCAL]


@pytest.fixture(scope="module")
def imports():
    """Map each module to those that it imports, also inside functions."""
    graph = grimp.build_graph("packjob", cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def is_within(module, package):
    return f"{module}.".startswith(f"{package}.")


def test_no_module_imports_itself_through_others(imports):
    """This also finds a cycle through a package's __init__.py."""
    assert set(graphlib.TopologicalSorter(imports).static_order()) == imports.keys()


@pytest.mark.parametrize("name", plugins.names())
def test_only_a_backend_imports_its_modules(imports, name):
    own = f"packjob.backends.{name}"
    importers = {m for m, used in imports.items() if any(is_within(each, own) for each in used)}
    assert importers
    assert {module for module in importers if not is_within(module, own)} == set()


def test_no_code_outside_a_cluster_backend_has_its_name_as_a_value():
    """Importers are exempt, because to them a scheduler's name is that of a file format."""
    found = [
        f"{path}:{node.lineno}"
        for path in SOURCE.rglob("*.py")
        if not path.is_relative_to(SOURCE / "importers")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant)
        and node.value in CLUSTER_BACKENDS
        and not path.is_relative_to(SOURCE / "backends" / node.value)
    ]
    assert found == []
