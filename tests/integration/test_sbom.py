import json
import subprocess

from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL


def test_the_bill_is_valid_and_has_an_address_and_a_hash_for_everything(cloner):
    user = cloner("tests/samples/deps/editable-src")
    text = user("sbom").stdout
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    bill = json.loads(text)
    assert bill["metadata"]["component"]["version"] == user.digest()

    listed = {}
    for part in bill["components"]:
        url = PackageURL.from_string(part["purl"])
        listed[url.type, url.name, url.version] = part["hashes"][0]["content"]
    assert len(listed.pop(("generic", "toylab", "0.3.0"))) == 64
    kinds = {"debian": "deb", "conda": "conda", "pypi": "pypi"}
    locked = user.lock[0]["packages"]
    assert listed == {(kinds[p["source"]], p["name"], p["version"]): p["sha256"] for p in locked}


def test_an_image_carries_the_standard_annotations(plain):
    user = plain()
    user("build", "-o", "a.tar")
    raw = subprocess.check_output(
        ["skopeo", "inspect", "--raw", f"oci-archive:{user.folder}/a.tar"]
    )
    assert json.loads(raw)["annotations"] == {
        "org.opencontainers.image.created": "1980-01-02T00:00:00Z",
        "org.opencontainers.image.title": "packjob environment",
        "org.opencontainers.image.description": "Python 3.8 and its packages, pinned by packjob",
    }
