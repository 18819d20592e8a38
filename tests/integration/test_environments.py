import json
from pathlib import Path

import pytest

from packjob.store.cache import Cache
from packjob.store.oci import Image
from tests.integration.toys import toy

SWEEP = """
vars: {label: null}
command: main.py {{label}} {{seed}}
sweep: {toy: [1, 2], seed: [1, 2]}
"""


@pytest.fixture
def user(plain):
    """Sweeps over the versions 1 and 2 of a package, and has the files for a third."""
    made = plain(SWEEP, requirements="req-{{toy}}.txt")
    for version in "123":
        files = toy(version)
        made.write({f"req-{version}.txt": files.pop("requirements.txt"), **files})
    return made.write({"main.py": ""})


def pinned(user):
    return {
        entry["name"]: [p["version"] for p in entry["packages"] if p["name"] == "toy"]
        for entry in user.lock
    }


def layers(user, digest):
    return {
        layer.sha256 for layer in Image.load(Cache(Path(user.env["PACKJOB_CACHE"])), digest).layers
    }


def test_each_environment_has_its_own_entry_and_image_and_they_share_the_rest(user):
    built = json.loads(user("build", "--json").stdout)
    assert [image["environment"] for image in built["images"]] == ["toy=1", "toy=2"]
    assert pinned(user) == {"default": [], "toy=1": ["1"], "toy=2": ["2"]}
    first, second = (image["digest"] for image in built["images"])
    assert built["digest"] == first
    assert len(layers(user, first) - layers(user, second)) == 1

    assert user("build", "--locked").stdout == f"{first}\n{second}\n"
    assert user("build", "--locked", "--var=toy=2").stdout == f"{second}\n"
    assert second[7:] in user("sbom", "--environment=toy=2").stdout
    assert "no toy=3 environment" in user("lock", "--check", "--sweep=toy=1,3", code=1).stderr
    user.write({"req-2.txt": toy("3")["requirements.txt"]})
    assert "is stale for toy=2" in user("lock", "--check", code=1).stderr


@pytest.mark.exhaustive
def test_a_wider_grid_keeps_its_entries_and_each_is_verified(user):
    first, second = user("build").stdout.split()
    (user.folder / "old.lock").write_bytes((user.folder / "packjob.lock").read_bytes())
    user("lock", "--sweep=toy=1,2,3")
    assert user("diff", "old.lock", "packjob.lock").stdout == "environments:\n  + toy=3\n"
    assert user("verify").stdout == f"Verified {first} (toy=1)\nVerified {second} (toy=2)\n"


@pytest.mark.exhaustive
def test_a_run_of_several_environments_is_verified_and_compared(user):
    submit = ("submit", "--scheduler=local", "--wait", "--var=label=a")
    user(*submit)
    before, (first, second) = user.latest.resolve().name, user("build").stdout.split()
    user.write({"req-2.txt": toy("3")["requirements.txt"]})(*submit, "--memory=1G")
    told = user("verify", before).stdout
    assert told == f"Verified {first} (toy=1)\nVerified {second} (toy=2)\n"
    lines = user("diff", before, "latest").stdout.splitlines()
    assert {"  ~ [toy=2] toy (pypi): 2 -> 3", "  ~ memory_mib: 4096 -> 1024"} <= set(lines)
