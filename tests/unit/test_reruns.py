from dataclasses import replace
from unittest.mock import Mock

import pytest

from packjob.backends.kubernetes.backend import Kubernetes
from packjob.build.archives.entries import File, Folder, Link
from packjob.build.archives.layer import LayerStream
from packjob.errors import InputError
from packjob.spec import plan
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.store.oci import Image, Layer
from packjob.submission.export import archive, layers
from packjob.submission.rerun import trust

PROJECT = """
    env: {SHARED: own, SAME: same}
    mounts: [/own:/data]
    secrets: [TOKEN]
    inputs: [https://example.org/a, file:///etc/b]
    sweep: [{n: 1}, {n: 2, resources: {queue: old, memory: 1G}}]
    htcondor: {requirements: Own, attributes: {Mem: "{{memory_mib}}", N: "{{n}}"}}
    slurm: {qos: own, stages: {srun: {wrap: own}, repeat: {skip: false}}}
    lsf: {options: -x}
    kubernetes: {service_account: own, labels: {team: own}}
"""
OLD = """{env: {SHARED: old, SAME: same, OLD: 1}, mounts: [/old:/data, /old], cache: /cache,
    pass_env: [OLD], account: old, queue: old, htcondor: {requirements: Old, attributes: {Old: 1}},
    slurm: {reservation: old, stages: {srun: {wrap: old}}}, lsf: {select: old},
    kubernetes: {labels: {old: old}, tolerations: [old]}}"""
NEW = """{env: {SAME: new, NEW: 1}, mounts: [/new], account: new, queue: new,
    htcondor: {attributes: {Cpus: "{{cpus}}"}}, kubernetes: {service_account: new},
    slurm: {qos: new, stages: {repeat: {skip: true}}}}"""


@pytest.mark.parametrize("work", ["command: a", "roles: {a: {command: a, resources: {cpus: 2}}}"])
@pytest.mark.parametrize("flags", [{}, {"queue": "old", "account": "old", "env": ["OLD=1"]}])
def test_a_plan_that_is_moved_is_the_one_that_the_new_site_would_give(make, site, work, flags):
    def at(text):
        site(text)
        made = make(f"{PROJECT}    {work}", site="lab", **flags)
        return replace(made, units=[replace(unit, hash="") for unit in made.units])

    old, new = at(OLD), at(NEW)
    assert plan.for_site(old, Site.load("lab")) == new != old


def test_an_untrusted_plan_keeps_nothing_that_reaches_beyond_its_sandbox(make, reported):
    asked = make(PROJECT, account="theirs")
    assert trust.apply(asked, is_trusted=True) == asked
    assert "Trusting the export with:\n  the mount /own:/data" in reported.readouterr().err
    left = plan.for_site(trust.apply(asked, is_trusted=False), Site())
    assert (left.mounts, left.secrets, left.account) == ([], [], None)
    assert (left.inputs, left.urls) == (["https://example.org/a"], [])
    (bare,) = make("").units
    for unit in left.units:
        no_chirp = replace(bare.options["htcondor"], attributes={"WantIOProxy": "false"})
        assert unit.options == bare.options | {"htcondor": no_chirp}
    assert '"wrap": ["own"]' in reported.readouterr().err


def test_the_user_is_told_what_a_pod_of_their_site_may_reach(make, site, reported):
    site("kubernetes: {service_account: robot}")
    trust.report_access(make("", site="lab"), Kubernetes(Mock()))
    assert reported.readouterr().err == (
        "Like any job here, it gets the service account robot, the network and permission to "
        "read your other runs on the claim.\n"
    )


@pytest.fixture
def small(cache, tmp_path):
    files = {"a": cache.add([b"a" * 512]), "../b": cache.add([b"b" * 512])}
    archive.write(path := tmp_path / "run.tar", files, cache)
    return path, files


def test_a_members_name_is_never_a_path(small, tmp_path):
    path, files = small
    assert archive.read(path, other := Cache(tmp_path / "other")) == files
    assert all(other.is_intact(blob.sha256) for blob in files.values())
    assert not list(tmp_path.rglob("b"))


def test_an_export_that_is_cut_off_or_changed_anywhere_is_refused(small, cache):
    whole = (path := small[0]).read_bytes()
    padding = range(whole.index(b"}\n\0") + 2, 1024)
    for at in (n for n in range(0, len(whole), 61) if n not in padding):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x40]) + whole[at + 1 :]):
            path.write_bytes(content)
            with pytest.raises(InputError, match=r"damaged|not an export"):
                archive.read(path, cache)


def test_a_newer_or_foreign_file_is_refused_and_leaves_no_run(small, packjob, write):
    newer = small[0].read_bytes().replace(b'"version": 1', b'"version": 2')
    folder = write({"newer.tar": newer, "notes.txt": "hello", "empty": small[0].read_bytes()})
    for name, told in {
        "newer.tar": "format 2 is from a newer packjob",
        "notes.txt": "it is not an export",
        "empty": "it lacks run.json",
        "absent.tar": "there is no such file",
    }.items():
        outcome = packjob("rerun", name)
        assert (outcome.code, told in outcome.stderr) == (2, True), outcome.stderr
    assert not (folder / "packjob-runs").exists()


@pytest.mark.parametrize(
    ("top", "told"),
    [
        ([File.from_bytes("link/x", b"")], "was not written by packjob"),
        ([Folder("etc"), Link("etc/passwd", "/elsewhere")], "no /etc/passwd"),
    ],
)
def test_an_image_that_leads_out_of_its_root_is_refused(cache, top, told):
    def image(*parts):
        made = [Layer(cache.add(s), s.diff_id, "") for s in map(LayerStream, parts)]
        return Image.assemble(cache, "linux/amd64", made, {})

    users = [File.from_bytes(f"etc/{name}", b"") for name in ("passwd", "group")]
    bottom = [Folder("etc"), *users, Link("link", "/elsewhere")]
    layers.check(image(bottom), cache)
    with pytest.raises(ValueError, match=told):
        layers.check(image(bottom, top), cache)
