import dataclasses
import re
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from packjob import plugins
from packjob.backends.base import Backend, Capabilities
from packjob.backends.cluster_info import Discovery
from packjob.errors import PackjobError
from packjob.spec.backend_config import BackendConfig

PAGE = Path(__file__).parents[2] / "docs/contributors/backends.md"


@pytest.fixture
def install(write, monkeypatch):
    """Make `toy` the only backend, given its entry point's value and its files."""

    def install_toy(value, files):
        monkeypatch.syspath_prepend(write(files))
        entry = EntryPoint("toy", value, plugins.GROUP)
        monkeypatch.setattr(plugins, "_entry_points", lambda: {"toy": entry})

    yield install_toy
    for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
        del sys.modules[name]


@pytest.mark.parametrize("value", ["toy.backend:Toy", "toy:Toy"])
def test_optional_modules_are_found_in_the_package_of_the_class(install, value):
    install(value, {"toy/__init__.py": "", "toy/backend.py": "", "toy/inventory.py": "read = 1"})
    assert plugins.optional_module("toy", "inventory").read == 1
    assert (plugins.names_with("inventory"), plugins.names_with("discovery")) == (["toy"], [])


def test_a_backend_in_a_single_file_has_no_optional_modules(install):
    install("toy:Toy", {"toy.py": "class Toy: ..."})
    assert plugins.backend_class("toy").__name__ == "Toy"
    assert plugins.optional_module("toy", "config") is None


@pytest.mark.parametrize(
    ("source", "cause"), [("import toy.absent", "No module named"), ("", "names no class")]
)
def test_a_broken_backend_is_named(install, source, cause):
    install("toy.backend:Toy", {"toy/__init__.py": "", "toy/backend.py": source})
    with pytest.raises(PackjobError, match=f'the backend "toy" cannot be loaded: .*{cause}'):
        plugins.backend_class("toy")


def test_the_page_on_backends_names_every_member_of_the_interface():
    members = {name for name in vars(Backend) if not name.startswith("_")}
    for kind in (Capabilities, Discovery, BackendConfig):
        members |= {field.name for field in dataclasses.fields(kind)}
    assert members - set(re.findall(r"\w+", PAGE.read_text())) == set()
