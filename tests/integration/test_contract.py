"""What a job can count on, in every runtime and on every scheduler."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import rattler
import yaml

from tests.integration import pipelines
from tests.integration.barrier import WAIT
from tests.integration.lsf.login import log_in
from tests.integration.user import rarely, until

ARGUMENTS = [
    *("two words", "", "it's", '"quoted"', "$(x)", "$$", "$$(y)", "$(DOLLAR)", "`id`", "a\nb\r"),
    *("back\\slash\\", "naïve 数字 🙂", "latin-1: \udce9", "--help", "*", "#", "{{x}}"),
]
VALUE = " ".join(ARGUMENTS)
AUTHORITY = "/var/lib/pki/ca.crt"
# The flags that name each scheduler, and the fixture that starts it.
SCHEDULERS = {
    "local": (["--scheduler", "local"], None),
    "htcondor": (["--site", "mini-htcondor"], "pool"),
    "htcondor_shared": (["--site", "sharing"], "pool"),
    "slurm": (["--site", "mini-slurm"], "cluster"),
    "lsf": (["--site", "mini-lsf"], "lsf"),
    "kubernetes": (["--site", "mounting"], "kubernetes"),
    "box": (["--site", "box"], "box"),
    "spool": (["--site", "spool"], "spool"),
    "own": (["--site", "own"], "own_site"),
}
# Each scheduler with its default runtime, and each runtime once.
USUAL = [
    *("local-isolate", "spool-isolate", "htcondor-docker", "slurm-isolate", "lsf-isolate"),
    *("kubernetes-docker", "local-docker", "local-apptainer", "box-isolate"),
]
OTHERS = [
    *(
        "htcondor-isolate",
        "htcondor-apptainer",
        "slurm-apptainer",
        "lsf-apptainer",
        "box-apptainer",
    ),
    *("htcondor_shared-isolate", "htcondor_shared-apptainer"),
    *("local-isolate-nix", "kubernetes-docker-nix"),
    *("local-docker-nix", "htcondor-docker-nix", "slurm-isolate-nix", "slurm-apptainer-nix"),
]
WITH_STEPS = ["local-isolate", "slurm-isolate"]
RARELY_WITH_STEPS = [
    *("htcondor-isolate", "lsf-isolate", "kubernetes-docker"),
    *("box-isolate", "local-docker", "htcondor-docker", "htcondor-apptainer", "slurm-apptainer"),
]
# The author of a backend names a site file, and only that site is tested.
if OWN_SITE := os.environ.get("CONTRACT_SITE"):
    USUAL = [f"own-{yaml.safe_load(Path(OWN_SITE).read_text()).get('runtime', 'isolate')}"]
    OTHERS, WITH_STEPS, RARELY_WITH_STEPS = [], USUAL, []
# For what packjob's own code does alike everywhere.
ONCE = pytest.mark.parametrize("place", [*USUAL[:2], *rarely(*USUAL[2:], *OTHERS)], indirect=True)


@pytest.fixture(scope="module", params=[*USUAL, *rarely(*OTHERS)])
def place(request):
    return request.param


@pytest.fixture(scope="module")
def own_site(newcomer):
    (sites := Path(newcomer().env["PACKJOB_CONFIG"], "sites")).mkdir(parents=True, exist_ok=True)
    shutil.copy(OWN_SITE, sites / "own.yaml")


@pytest.fixture(scope="module")
def submit(request, place):
    """The command that submits to one pair of scheduler and runtime."""
    scheduler, runtime, *nix = place.split("-")
    flags, service = SCHEDULERS[scheduler]
    if service or runtime == "docker":
        request.getfixturevalue(service or "engine")
    if scheduler == "lsf":
        log_in(request, runtime)
    return ["submit", *flags, "--runtime", runtime, *["--nix"] * len(nix), "--memory", "1G"]


@pytest.fixture(scope="module")
def plain(request, plain, place):
    tool = {"local-apptainer": "apptainer", "spool-isolate": "spool"}.get(place)
    equip = request.getfixturevalue(tool) if tool else lambda user: user
    return lambda *keys: equip(plain(*keys))


@pytest.fixture(scope="module")
def probed(request, submit, plain, place, shared):
    """A user whose probe has run."""
    (mounted := shared / f"a mount for {place}").mkdir()
    mounted.chmod(0o777)
    (mounted / "there").write_text("on the node")
    user = plain(f"inputs: [data]\nmounts: ['{mounted}:/ro:ro', '{mounted}:/rw']")
    user.write(dict.fromkeys(["changed.txt", "kept.txt", "ignored.txt", "data/in.txt"], "before"))
    user.write({".gitignore": "data\nignored.txt", "probe.py": _source("probe.py")})
    git = ["git", "-C", user.folder, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)

    url = rattler.Channel("conda-forge").base_url + "noarch/repodata.json.zst"
    env = [f"--env=ODD={VALUE}", f"--env=PROJECT={user.folder}"]
    if "kubernetes" in place:  # whose pods reach nothing but their own cluster
        authority = request.getfixturevalue("kubernetes").ask("cat", AUTHORITY, user="root")
        (mounted / "ca.crt").write_text(authority)
        url, env = "https://api.mini.test/healthz", [*env, "--env=SSL_CERT_FILE=/ro/ca.crt"]
    env.append(f"--env=URL={url}")
    path = ":".join(filter(None, ["/leak", (os.environ | user.env).get("PYTHONPATH")]))
    leaky = user.setting(PYTHONPATH=path, LOADEDMODULES="leak", HF_TOKEN="leak")
    return user, leaky(*submit, "--cpus", "2", *env, "--wait", "probe.py", *ARGUMENTS)


def _source(name):
    return Path(__file__).with_name(name).read_text()


@pytest.fixture(scope="module")
def report(probed):
    return json.loads(probed[0].outputs["report.json"])


def test_arguments_and_variables_arrive_byte_for_byte(report):
    assert report["arguments"] == ARGUMENTS
    assert report["env"]["ODD"] == VALUE


def test_the_working_folder_is_a_copy_of_the_snapshot_with_the_inputs(probed, report):
    assert report["files"] == dict.fromkeys(["changed.txt", "kept.txt", "data/in.txt"], "before")
    assert (probed[0].folder / "changed.txt").read_text() == "before"


def test_its_own_folders_are_writable_and_mounts_are_as_declared(report):
    writable = dict.fromkeys(["work", "home", "tmp", "var_tmp", "rw"], True)
    assert report["writable"] == writable | {"ro": False}
    assert report["mounted"] == "on the node"


def test_its_uid_has_a_name(report):
    by_variable, by_passwd = report["user"]
    assert by_variable == by_passwd


def test_shared_memory_fits_a_data_loader(report):
    assert report["shared_memory"] >= 1 << 30


def test_nothing_leaks_in(report):
    assert not {"PYTHONPATH", "LOADEDMODULES", "HF_TOKEN"} & report["env"].keys()
    assert not report["user_site"]
    assert not report["sees_project"]


def test_names_resolve_and_tls_verifies(report):
    assert report["https"] == 200


def test_it_knows_who_it_is(probed, report):
    user, _ = probed
    head = subprocess.check_output(["git", "-C", user.folder, "rev-parse", "HEAD"], text=True)
    told = [report["env"][f"PACKJOB_{name}"] for name in ("RUN", "UNIT", "ATTEMPT", "GIT_COMMIT")]
    assert told == [user.latest.resolve().name, "plain", "1", head.strip()]
    assert report["branch"] == head


def test_output_is_unbuffered_and_thread_pools_fit_the_cpus(report):
    assert not report["buffered"]
    assert report["env"]["OMP_NUM_THREADS"] == "2"
    assert report["cpus"] == [2, "_packjob.cpu_counts"]  # the node may have two CPUs as well


def test_what_it_made_or_changed_comes_home_with_its_logs(probed):
    user, waited = probed
    assert user.outputs.keys() == {"report.json", "changed.txt", "odd, $(name)/é 'x'\n\\ \udce9"}
    assert waited.stdout == user("logs").stdout == "to stdout\n"
    assert user("logs").stderr == (user.latest / "stderr").read_text() == "to stderr\n"
    assert (user.unit()["state"], user.unit()["exit_code"]) == ("done", 0)


def test_a_crash_comes_home_as_a_crash_with_what_it_wrote(submit, plain):
    user = plain("outputs: [logs/, model.pt]")
    script = "mkdir logs; echo half > logs/a; touch other; echo why >&2; exit 200"
    assert "why" in user(*submit, "--wait", "sh", "-c", script, code=1).stderr
    assert (user.unit()["state"], user.unit()["exit_code"]) == ("failed", 200)
    assert user.outputs == {"logs/a": b"half\n", "other": b""}  # all, since there is no model.pt


HANDLER = """
import signal, sys, time
def save(number, frame):
    time.sleep(0.2)
    import decimal  # the image's files have to be there still
    open("saved", "w").write(signal.Signals(number).name)
    print("handled")
    sys.exit(0)
signal.signal(signal.SIGTERM, save)
print("ready")
time.sleep(300)
"""


@ONCE
def test_the_time_limit_reaches_the_handler_and_fails_the_job(submit, plain):
    user = plain().write({"main.py": HANDLER})
    user.exceeds_time(*submit)
    assert user.outputs == {"saved": b"SIGTERM"}
    assert user.unit()["state"] == "failed"
    assert "time limit" in user.unit()["detail"]


def test_cancelling_reaches_the_handler(submit, plain):
    user = plain().write({"main.py": HANDLER})
    user(*submit)
    until(lambda: "ready" in user("logs").stdout and user.unit()["state"] == "running")
    user("cancel")
    until(lambda: user.unit()["state"] == "cancelled")
    user("fetch")
    assert "handled" in user("logs").stdout
    assert user.outputs == {"saved": b"SIGTERM"}


@ONCE
def test_a_later_edit_does_not_reach_a_submitted_job(submit, plain, barrier):
    user = plain(barrier.keys).write({"a": "as submitted\n"})
    user(*submit, "sh", "-c", f"{WAIT}; cat a")
    user.write({"a": "edited\n"})
    barrier.open()
    assert user("logs", "--follow").stdout == "as submitted\n"


@ONCE
def test_repeats_start_afresh_have_their_own_records_and_stop_at_a_failure(submit, plain):
    user = plain("repeat: 4")
    script = "echo $PACKJOB_REPEAT | tee -a made; [ $PACKJOB_REPEAT = 0 ] || exit 7"
    assert user(*submit, "--wait", "sh", "-c", script, code=1).stdout == "0\n1\n"
    assert (user.unit()["exit_code"], user.unit()["detail"]) == (7, "repeat 1 failed: exit code 7")
    folders = sorted(user.latest.glob("repeat-*"))
    for name in ("stdout", "outputs/made"):
        assert [(folder / name).read_text() for folder in folders] == ["0\n", "1\n"]
    first, second = (json.loads((folder / "exit.json").read_text()) for folder in folders)
    assert (first["exit_code"], second["exit_code"]) == (0, 7)
    assert first["started"] < first["ended"] <= second["started"]


@pytest.mark.parametrize("place", [*WITH_STEPS, *rarely(*RARELY_WITH_STEPS)], indirect=True)
def test_a_pipeline_stops_at_a_failure_goes_on_from_it_and_is_reused(
    request, plain, submit, place, barrier
):
    user, scheduler = pipelines.project(plain, barrier.keys), place.partition("-")[0]
    submitted = user.start(*submit)
    if "cannot make one job wait" in (told := submitted.communicate()[1]):
        pytest.skip("this backend runs no steps")
    assert submitted.returncode == 0, told
    # The stand-in for LSF starts its jobs on this machine.
    assert scheduler in ("local", "lsf") or not pipelines.processes(user)

    until(lambda: pipelines.units(user)["score/n=1"] == "done")  # while its sibling still waits
    assert pipelines.units(user, "detail")["report"] == "it waits for the step train"
    barrier.open()
    until(lambda: not pipelines.queued(request, scheduler))
    until(lambda: pipelines.units(user)["report"] == "cancelled")
    details = pipelines.units(user, "detail")
    assert (
        details["score/n=2"] == details["report"] == "it was not started, because train,n=2 failed"
    )

    (barrier.folder / "fixed").touch()
    user("retry", "--wait")
    assert list(pipelines.units(user, "attempts").values()) == [1, 1, 2, 1, 2, 2]
    assert user("logs", "--step", "report").stdout == pipelines.REPORT
    assert (user.latest / "units/prepare/outputs/data/seen").read_text() == "data\nprepare.sh\n"

    first = user.latest.resolve().name
    user.write({"report.sh": "cat model score/n=1/score"})(*submit, "--wait")
    assert list(pipelines.units(user, "reused_from").values()) == [*[first] * 5, None]
    assert user("logs", "--step", "report").stdout == "rows 2\nrows 1\n"
