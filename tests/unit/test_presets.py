"""Each preset gives the submit file that its site's documents ask for."""

import re

import pytest

from packjob.backends import registry
from packjob.backends.job_template import JobTemplate
from packjob.runtimes.node_image import NodeImage
from packjob.sites.preset import Presets
from packjob.spec import plan
from packjob.spec.site import Site, path_of
from packjob.store.cache import Blob
from packjob.transport.local import LocalTransport

NAMES = ("alliance", "cern", "chtc", "nautilus", "nersc", "ospool", "tacc", "washu-ris")
LOGIN = {
    "condor_submit": "",
    "condor_status": "echo []",
    "sbatch": "exit 1",
    "sinfo": "echo 'n1|first|8|1024|0|30:00|(null)'",
    "bsub": "",
    "bhosts": "",
    "id": "echo alex",
}


@pytest.fixture
def login(commands, monkeypatch):
    def at(host):
        monkeypatch.setenv("SCRATCH", "/scratch/alex")
        commands(**LOGIN, hostname=f"echo {host}")

    return at


@pytest.fixture
def submitted(packjob, login, make):
    def main_file(preset, project, host="login", runtime="isolate"):
        login(host)
        added = packjob("site", "add", "lab", "--preset", preset, "--force")
        assert added.code == 0, added.stderr
        site = Site.load("lab")
        made = plan.with_gpu_fit(make(project, site="lab"), site, "linux/amd64", [None])
        image = NodeImage({}, sif=Blob("5" * 64, 1))
        runtime = site.file.runtime or runtime
        job = JobTemplate("RUN", made, made.units[0], runtime, "r/a@sha256:ab", [], 1, image)
        files = registry.load(site.file.scheduler)(LocalTransport()).render([job], site)
        return re.sub(" +", " ", next(iter(files.values())))

    return main_file


def test_each_preset_names_its_sources_and_is_in_the_help(packjob):
    told = packjob("site", "add", "--help").stdout
    for name in NAMES:
        assert Presets().load(name).file.sources[0].startswith("https://")
        assert name in told


@pytest.mark.parametrize(
    ("preset", "resources", "present", "absent"),
    [
        ("chtc", "gpus: 1", ["+WantGPULab = true", '+GPUJobLength = "medium"'], []),
        ("chtc", "gpus: 1, time: 4h", ['+GPUJobLength = "short"'], []),
        ("chtc", "gpus: 1, time: 24h", ['+GPUJobLength = "long"'], []),
        ("ospool", "", ['+JobDurationCategory = "Medium"', "universe = container"], []),
        ("ospool", "time: 20h", ['+JobDurationCategory = "Long"'], []),
        ("cern", "time: 1h", ["+MaxRuntime = 5400"], []),
        ("tacc", "gpus: 1, disk: 1G", ["--time=12:00:00"], ["--mem", "--gres", "--gpus", "--tmp"]),
        ("nersc", "gpus: 1", ["--constraint=gpu", "--qos=regular"], ["--partition"]),
        ("nersc", "", ["--constraint=cpu"], []),
        ("alliance", "", ["--time=12:00:00", "--mem="], ["--partition"]),
        ("washu-ris", "", ['-a "docker(r/a@sha256:ab)"', "-q general"], ["-app", "-env"]),
    ],
)
def test_a_job_follows_the_sites_rules(submitted, preset, resources, present, absent):
    text = submitted(preset, f"resources: {{{resources}}}", runtime="apptainer")
    assert [each for each in present if each not in text] == []
    assert [each for each in absent if each in text] == []


def test_paths_get_the_login_nodes_values(submitted):
    text = submitted("ospool", "", host="ap40.uw.osg-htc.org")
    assert f"container_image = osdf:///ospool/ap40/data/alex/packjob/{'5' * 64}.sif" in text
    submitted("alliance", "")
    file = Site.load("lab").file
    assert (file.store, file.node_cache) == ("/scratch/alex/packjob", "$SLURM_TMPDIR")


def test_cern_gets_no_more_starts_than_it_allows(submitted):
    assert "PACKJOB_MAX_STARTS=$$([10])" in submitted("cern", "checkpoint: ckpt/")


@pytest.mark.parametrize("name", NAMES)
def test_a_cluster_that_cannot_be_asked_gets_the_presets_keys(packjob, commands, name, monkeypatch):
    commands(ssh="echo 'no route' >&2; exit 255", kubectl="exit 1")
    monkeypatch.setenv("KUBECONFIG", "/absent")
    login = ["--context", "nautilus"] if name == "nautilus" else ["--ssh", "far"]
    added = packjob("site", "add", "lab", "--preset", name, *login)
    assert (added.code, "only the preset's keys" in added.stderr) == (0, True)
    assert Site.load("lab").file.store == "~/.packjob"
    assert ("context: nautilus" if name == "nautilus" else "ssh: far") in path_of("lab").read_text()


@pytest.mark.parametrize(
    ("host", "scheduler", "name"),
    [
        ("ap2001.chtc.wisc.edu", "htcondor", "chtc"),
        ("spark-login.chtc.wisc.edu", "slurm", None),
        ("lxplus901.cern.ch", "htcondor", "cern"),
        ("login1.vista.tacc.utexas.edu", "slurm", "tacc"),
        ("login.example.org", "slurm", None),
    ],
)
def test_a_known_cluster_is_recognised_and_only_offered(packjob, login, host, scheduler, name):
    login(host)
    added = packjob("site", "add", "lab", "--scheduler", scheduler, "--json")
    assert added.json["recognised_preset"] == name
    assert (f"--preset {name} --force" in added.stderr) == bool(name)
    assert "time" not in Site.load("lab").file.model_fields_set


def test_an_admins_preset_is_offered_and_a_broken_one_is_passed(
    packjob, login, tmp_path, monkeypatch
):
    login("login1.vista.tacc.utexas.edu")
    monkeypatch.setenv("PACKJOB_PRESETS", str(tmp_path))
    (tmp_path / "ours.yaml").write_text("title: Our cluster\nsite: {account: all}")
    (tmp_path / "worse.yaml").write_text("title: Broken\nsite: {acount: all}")
    added = packjob("site", "add", "lab", "--scheduler", "slurm", "--json")
    assert added.json["recognised_preset"] == "ours"
    assert 'worse.yaml:2: site.acount: unknown key. Did you mean "account"' in added.stderr
    for name in ("ours", str(tmp_path / "ours.yaml")):
        path_of("lab").unlink()
        packjob("site", "add", "lab", "--preset", name)
        assert Site.load("lab").file.account == "all"


@pytest.mark.parametrize("keys", ["ssh_options: -oProxyCommand=x", "kubernetes: {kubeconfig: /a}"])
def test_a_preset_cannot_run_a_program_on_this_machine(packjob, write, keys):
    write({"theirs.yaml": f"title: A\nsite: {{{keys}}}"})
    assert (
        "a preset may not set it" in packjob("site", "add", "a", "--preset", "theirs.yaml").stderr
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("site: {}", 'the key "title" is missing'),
        ("title: A\nsite: {store: $PROJECT/packjob}", "Choose from $USER"),
        (
            "title: A\nsite: {time: {max: '{{ 24h if gpus else 72h }}'}}",
            "not a complete expression",
        ),
        ("title: A\nsite: {}\nsuggested: {acount: a}", 'Did you mean "account"'),
    ],
)
def test_a_mistake_in_a_preset_writes_no_file(packjob, write, text, message):
    write({"theirs.yaml": text})
    assert message in packjob("site", "add", "a", "--preset", "theirs.yaml").stderr
    assert not path_of("a").exists()


def test_a_variable_without_a_value_is_reported(packjob, write, login, monkeypatch):
    login("login.example.org")
    monkeypatch.delenv("SCRATCH", raising=False)
    write({"theirs.yaml": "title: A\nsite: {scheduler: slurm, cache: $SCRATCH/cache}"})
    added = packjob("site", "add", "a", "--preset", "theirs.yaml")
    assert ("only a comment" in added.stderr, Site.load("a").file.cache) == (True, None)


def test_a_store_with_a_variable_is_refused(packjob, site):
    site("{scheduler: slurm, ssh: far, store: $SCRATCH/packjob}")
    assert "variables are not expanded" in packjob("submit", "--site=lab", "true").stderr
