"""Conda packages: conda-forge itself, and a channel on loopback."""

import json

import pytest

from tests import archives, repositories, servers

BUILT_IN = "/home/conda/feedstock_root/build_artifacts/" + "placehold_" * 20
TOOL = archives.conda(
    {
        "bin/where": f"#!/bin/sh\necho {BUILT_IN}/share $TOOL_HOME\n".encode(),
        "etc/conda/activate.d/tool.sh": b'echo activating; export TOOL_HOME="$CONDA_PREFIX/tool"',
    },
    [{"_path": "bin/where", "prefix_placeholder": BUILT_IN, "file_mode": "text"}],
)
PAGES = repositories.channel("/t/secret/lab", [("lab-tool", "1.0", TOOL)])
WHERE = "/opt/env/share /opt/env/tool\n"


@pytest.fixture(scope="module")
def channel():
    with servers.files(PAGES) as server:
        yield f"{server.url}/t/secret/lab"


@pytest.fixture
def user(plain, channel):
    text = f"channels: [{channel}]\ndependencies: [lab-tool]\nvariables: {{LAB: vision}}"
    return plain().write({"environment.yml": text})


def test_a_channel_is_used_as_named_and_its_token_stays_out_of_the_lock(user, tmp_path):
    assert user.digest() == user.setting(PACKJOB_CACHE=tmp_path).digest("--locked")
    lock = (user.folder / "packjob.lock").read_text()
    assert '"lab/linux-64/lab-tool-1.0-0.conda"' in lock
    assert "secret" not in lock


@pytest.mark.parametrize("runtime", ["isolate", "docker"])
def test_prefixes_activation_scripts_and_variables_are_honoured(user, engine, runtime):
    told = user("run", "--runtime", runtime, "sh", "-c", "where; echo $LAB").stdout
    assert told == f"{WHERE}vision\n"


def test_defaults_is_conda_forge_unless_the_user_maps_it(plain, channel, tmp_path):
    user = plain().write({"environment.yml": "channels: [defaults]\ndependencies: [lab-tool]"})
    told = user("lock", code=2).stderr
    assert '"defaults" is read as conda-forge' in told
    assert "environment.yml: lab-tool" in told
    (tmp_path / "condarc").write_text(f"default_channels: [{channel}]")
    assert user.setting(CONDARC=tmp_path / "condarc")("run", "where").stdout == WHERE


def test_a_channel_that_is_gone_is_left_out(plain, channel, tmp_path):
    (tmp_path / "condarc").write_text(f"custom_channels: {{gone: {channel}}}")
    user = plain().setting(CONDARC=tmp_path / "condarc")
    user.write({"environment.yml": f"channels: [gone, {channel}]\ndependencies: [lab-tool]"})
    assert '"gone" is not found' in user("lock").stderr
    assert user.pinned("conda")["lab-tool"] == "1.0"


@pytest.mark.exhaustive
def test_a_real_program_comes_from_environment_conda(plain):
    user = plain(conda=["jq"])
    assert user("run", "jq", "-n", "6 * 7").stdout == "42\n"


def test_pip_adds_only_what_conda_lacks_unless_it_needs_another_version(plain):
    text = "dependencies: [six=1.16.0, idna=3.7, pip: [python-dateutil==2.8.2, idna==3.4]]"
    user = plain().write({"environment.yml": text})
    assert "conda's idna 3.7 is replaced by pip's" in user("lock").stderr
    assert user.pinned().keys() == {"idna", "python-dateutil"}
    assert user.pinned("conda")["six"] == "1.16.0"


LISTED = """\
# This file may be used to create an environment using:
# platform: linux-64
_libgcc_mutex=0.1=main
idna=3.7=pypi_0
python=3.10.14=h955ad1f_1
six=1.16.0=pyhd3eb1b0_1
"""
FROM_MACOS = """\
channels: [defaults]
dependencies:
  - appnope=0.1.2=py310hca03da5_1001
  - libcxx=14.0.6=h848a8c0_0
  - python=3.10.14=hb885b13_1
  - six=1.16.0=pyhd3eb1b0_1
  - pip: [idna==3.7, pyobjc-core==10.1]
prefix: /Users/alex/miniconda3/envs/lab
"""


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("name", "text", "dropped"),
    [
        ("requirements.txt", LISTED, ["_libgcc_mutex"]),
        ("environment.yml", FROM_MACOS, ["appnope", "libcxx", "pyobjc-core"]),
    ],
    ids=["conda list", "macOS"],
)
def test_an_export_is_repaired_and_the_repairs_are_told(newcomer, name, text, dropped):
    user = newcomer().write({name: text})
    told = user("lock").stderr
    assert [word for word in ["build strings", *dropped] if word not in told] == []
    assert (user.pinned("conda")["six"], user.pinned()) == ("1.16.0", {"idna": "3.7"})
    assert user.pinned("conda")["python"].startswith("3.10.")


def test_a_package_that_needs_avx2_locks_and_the_node_is_checked_for_it(plain):
    user = plain(conda=["_x86_64-microarch-level=3"])
    user("run", "true")
    assert json.loads((user.latest / "submitted/task.json").read_text())["cpu_level"] == 3
