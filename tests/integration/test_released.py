"""Locks, exports and submitted jobs of each release work with today's packjob."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from packjob.build.image import code
from packjob.store.cache import Cache
from packjob.store.oci import Image
from packjob.store.registry.push import push
from packjob.store.registry.reference import Reference
from tests.formats import cluster_runs, exports
from tests.integration.kube import STORAGE
from tests.integration.lsf.login import log_in
from tests.integration.user import REPOSITORY, rarely

RELEASES = sorted(path.parent for path in REPOSITORY.glob("tests/formats/*/project"))
# How the releases start a run's one job, in the run's folder on the site. Each prints the job's id.
SUBMIT = {
    "htcondor": ": >baggage.tar; ln -s ../baggage.tar submitted/returned.tar; "
    "condor_submit -terse submitted/job.sub",
    "slurm": "sbatch --comment=exempt submitted/job.sbatch | tee slurm.id",
    "lsf": "mkdir lsf; bsub <submitted/job.bsub | tr -cd '0-9' | xargs | tee lsf.id",
}


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def mini(request):
    if request.param == "lsf":
        log_in(request, "isolate")
    fixtures = {"htcondor": "pool", "slurm": "cluster"}
    return request.getfixturevalue(fixtures.get(request.param, request.param))


@pytest.fixture
def owner(release, newcomer):
    """Return a user who has the release's project, with its lock and its local runs."""
    user = newcomer()
    shutil.copytree(release / "project", user.folder, symlinks=True, dirs_exist_ok=True)
    return user


@pytest.fixture
def restore(release, mini, newcomer):
    """Return a function that gives a user who has one of the release's runs on that cluster."""

    def restore_run(case):
        user, scheduler = newcomer(), mini.keys["scheduler"]
        cluster_runs.site_for(mini)
        values = cluster_runs.placeholders(user, mini)
        cluster_runs.restore(release / "clusters" / scheduler / case, user.folder, values)
        return user

    return restore_run


@pytest.fixture
def start(restore, mini, shared):
    """Return a function that starts a kept run again, from the files that the release submitted."""

    def start_run(case):
        run = (user := restore(case)).latest.resolve()
        user("rerun", "--dry-run")  # which brings the image and the inputs into the cache
        for path in run.iterdir():
            if path.name not in ("run.json", "submitted"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        record, cache = read_record(run), Cache(Path(user.env["PACKJOB_CACHE"]))
        push_image(run, record, mini, cache)
        upload(run, record, mini, cache, shared)
        record["batches"][0]["job_id"] = submit_job(run, record, mini)
        (run / "run.json").write_text(json.dumps(record))
        return user

    return start_run


def read_record(run):
    return json.loads((run / "run.json").read_text())


def digests_in(run):
    texts = (path for path in run.glob("submitted/*") if path.suffix not in (".gz", ".pyz"))
    return set(re.findall(r"\b[0-9a-f]{64}\b", "".join(path.read_text() for path in texts)))


def push_image(run, record, mini, cache):
    """Push the image that the job names. On Kubernetes its last layer holds the agent."""
    if record["runtime"] == "docker":
        image = Image.load(cache, record["units"][0]["image"])
        names = (cluster_runs.AGENT, "code.tar.gz")
        files = [(name, cache.add([(run / "submitted" / name).read_bytes()])) for name in names]
        images = [image, *(code.add_packed(image, dict(files[:n]), cache) for n in (1, 2))]
        (named,) = (each for each in images if each.digest.partition(":")[2] in digests_in(run))
        push(cache, named, Reference.parse(f"{mini.keys['registry']}/kept", "the registry"))


def upload(run, record, mini, cache, shared):
    """Copy the submitted files, with the input and any layers, to the run's folder on the site."""
    submitted = run / "submitted"
    layers = digests_in(run) if record["runtime"] == "isolate" else ()
    shutil.copyfile(cache.path(record["inputs"]["data.txt"]["sha256"]), submitted / "input-1.tar")
    if record["folder"] is None:  # the scheduler works in the run's own folder
        (submitted / "blobs").symlink_to(cache.path("0" * 64).parent)
        return
    store, owner = record["folder"].rpartition("/runs/")[0], "researcher"
    if record["scheduler"] == "kubernetes":
        store = store.replace("/packjob/claim", STORAGE)
        owner = "{user}:{group}".format(**record["login"])
    with tempfile.TemporaryDirectory(dir=shared) as staging:
        copy = shutil.copytree(submitted, Path(staging, "runs", run.name, "submitted"))
        (blobs := Path(staging, "blobs")).mkdir()
        for sha256 in layers:
            shutil.copyfile(cache.path(sha256), blobs / sha256)
        if layers:
            (copy / "blobs").symlink_to("../../../blobs")
        script = 'mkdir -p "$1"; cp -a "$0"/* "$1"; chown -Rh "$2" "$1"'
        mini.ask("sh", "-ec", script, staging, store, owner, user="root")


def submit_job(run, record, mini):
    scheduler = record["scheduler"]
    if scheduler == "kubernetes":
        mini.admin("create", stdin=(run / "submitted/job.yaml").read_text())
        return record["batches"][0]["job_id"]
    if record["folder"] is None:
        answer = subprocess.check_output(SUBMIT[scheduler], shell=True, cwd=run, text=True)
    else:
        answer = mini.ask("sh", "-ec", f'cd "$0"; {SUBMIT[scheduler]}', record["folder"])
    return re.search(r"\d+", answer)[0]


def on(*usual):
    others = rarely(*(name for name in cluster_runs.SCHEDULERS if name not in usual))
    return pytest.mark.parametrize("mini", [*usual, *others], indirect=True)


def test_the_lock_builds_to_the_digest_that_the_release_recorded(owner):
    built = json.loads(owner("build", "--locked", "--json").stdout)
    unit = read_record(owner.latest)["units"][0]
    assert (built["content"], built["digest"]) == (unit["content"], unit["image"])


def test_the_export_is_run_again(release, owner, newcomer):
    exported = min(owner.folder.glob("packjob-runs/2*")).name
    owner("export", exported, "-o", "today.tar")
    user = newcomer().write({"kept.tar": exports.restore(release, owner.folder / "today.tar")})
    assert user("rerun", "kept.tar", "--scheduler=local", "--wait").stdout == "steps 4\n"
    assert user.outputs == {"metrics.json": b'{"loss": 0.25}'}


@on("slurm")
def test_a_submitted_job_is_followed_fetched_and_retried_from_its_checkpoint(start):
    user = start("failed")
    assert user("logs", "--follow").stdout == "steps 4\n"
    assert (user.unit()["state"], user.unit()["exit_code"]) == ("failed", 1)
    user("fetch")
    assert user.outputs == {"ckpt/steps": b"4"}
    assert user("retry", "--wait").stdout == "steps 8\n"
    assert (user.unit()["state"], user.unit()["attempts"]) == ("done", 2)


@on()
def test_a_running_job_is_fetched_from_cancelled_and_retried(start):
    user = start("cancelled")
    user.awaits("steps 4")
    user.reaches("running")
    if json.loads(user("status", "--json").stdout)["scheduler"] != "lsf":  # which has no `attach`
        assert "was started by an older packjob" in user("attach", "--", "true", code=1).stderr
    user("fetch")
    assert [path.read_text() for path in user.latest.glob("**/outputs/ckpt/steps")] == ["4"]
    user("cancel")
    user.reaches("cancelled")
    assert user("retry", "--wait").stdout == "steps 8\n"


@on()
def test_a_fetched_sweep_is_rerun_and_retried_after_the_site_has_removed_it(restore):
    user = restore("sweep")
    assert "kept" in user("rerun", "--dry-run").stdout
    user("retry", "--wait")
    assert [(row["unit"], row["state"], row["metrics"]) for row in user.rows()] == [
        ("fate=succeed", "done", {"steps": 4}),
        ("fate=fail", "done", {"steps": 8}),
    ]
