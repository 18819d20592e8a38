"""Images for another processor, and hosts that cannot run the image.

Such a host is this one, under a Python that reports another system.
"""

import json
import sys
import tarfile
from dataclasses import replace

import pytest

from tests.integration.toys import EXTENSION, with_sdist
from tests.integration.user import rarely

AS_A_MAC = (
    "import truststore  # which would load the libraries of macOS\n"
    "import platform; platform.system = lambda: 'Darwin'; platform.machine = lambda: 'arm64'\n"
    "import packjob.__main__"
)
AARCH64 = b"\xb7\0"


def on_a_mac(user):
    return replace(user, program=(sys.executable, "-c", AS_A_MAC))


@pytest.mark.exhaustive
def test_an_arm_image_holds_arm_programs(newcomer):
    user = newcomer().write({"requirements.txt": "markupsafe"})
    digest = user.digest("--platform", "linux/arm64", "-o", "a.tar")
    machines = {}
    with tarfile.open(user.folder / "a.tar") as image:
        for name in json.load(image.extractfile("manifest.json"))[0]["Layers"]:
            with tarfile.open(fileobj=image.extractfile(name)) as layer:
                heads = {m.name: layer.extractfile(m).read(20) for m in layer if m.isreg()}
            machines |= {k: head[18:] for k, head in heads.items() if head[:4] == b"\x7fELF"}
    assert set(machines.values()) == {AARCH64}
    assert any("markupsafe" in path for path in machines)
    assert user.rebuilt("--platform", "arm64") == digest
    told = user("run", "--platform", "arm64", "true", code=1).stderr
    assert "the image is for linux/arm64" in told


@pytest.mark.exhaustive
def test_the_platform_is_the_sites_and_else_amd64(newcomer, tmp_path):
    (tmp_path / "sites").mkdir()
    (tmp_path / "sites/arm.yaml").write_text("platform: linux/arm64")
    user = on_a_mac(newcomer().setting(PACKJOB_CONFIG=tmp_path))
    user("lock")
    user("lock", "--site", "arm")
    assert [entry["platform"] for entry in user.lock] == ["linux/amd64", "linux/arm64"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("python", ["3.8", *rarely("3.12")])
def test_another_host_builds_bytecode_and_pure_sources_to_the_same_digest(plain, python):
    user = plain(python=python).write({"requirements.txt": "docopt==0.6.2\nrich"})
    assert user.digest() == on_a_mac(user).rebuilt()


def test_another_host_refuses_a_c_extension_clearly(plain):
    user = with_sdist(plain(), EXTENSION | {"README": "not built before"})
    told = on_a_mac(user)("build", code=1).stderr
    assert "packjob-toy has no wheel and cannot be compiled here" in told
    assert "this machine is Darwin arm64" in told
