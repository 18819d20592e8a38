"""Keep runs that were submitted to each mini cluster, and put them back into a project.

A run is kept as clusters/SCHEDULER/CASE, as it was after `packjob fetch`. Paths and addresses of
the machine that made it are replaced by placeholders.
"""

import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from tests.integration import minis
from tests.integration.lsf import login as stand_in

SCHEDULERS = ("htcondor", "kubernetes", "lsf", "slurm")
AGENT = "agent.pyz"
# The agent is kept once for all runs, and git has to see the runs.
LEFT_OUT = shutil.ignore_patterns(AGENT, ".gitignore", ".git", ".location")
PROJECT = {
    "packjob.yaml": """\
name: kept
command: python train.py {{fate}}
vars: {fate: succeed}
environment: {python: "3.12"}
resources: {memory: 256M, time: 10m}
inputs: [data.txt]
checkpoint: [ckpt]
metrics: {steps: 'steps (\\d+)'}
""",
    "train.py": """\
import signal
import sys
from pathlib import Path

fate, saved = sys.argv[1], Path("ckpt/steps")
steps = int(Path("data.txt").read_text())
if saved.exists():
    print("steps", int(saved.read_text()) + steps)
    sys.exit()
saved.parent.mkdir(exist_ok=True)
saved.write_text(str(steps))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print("steps", steps)
if fate == "wait":
    signal.sigwait([signal.SIGTERM])
if fate == "grow":
    held = b"x" * (400 << 20)
sys.exit(None if fate == "succeed" else "it diverged")
""",
}


@contextmanager
def started(scheduler, user, scratch):
    (folder := scratch / f"cluster-{scheduler}").mkdir()
    if scheduler == "lsf":
        running = stand_in.running(folder, Path(user.env["PACKJOB_CONFIG"], "sites"))
    else:
        running = minis.running(scheduler, user, folder)
    with running as mini:
        yield mini


def site_for(mini):
    """Write the site of the kept runs, which mounts nothing of this machine. Return its name."""
    return mini.variant(f"kept-{mini.keys['scheduler']}", mounts=[])


def placeholders(user, mini):
    """Return this machine's value for each placeholder."""
    values = {
        "/PROJECT": str(user.folder),
        "/CONFIG": user.env["PACKJOB_CONFIG"],
        "/NODE_CACHE": mini.keys.get("node_cache"),
        "registry.example.org": mini.keys.get("registry"),
    }
    return {name: value for name, value in values.items() if value}


def keep(kept, user, mini):
    scheduler, submit = mini.keys["scheduler"], ("submit", "--site", site_for(mini))
    if scheduler == "lsf":
        user = user.setting(PATH=f"{mini.bin}:{os.environ['PATH']}")
    user.write(PROJECT | {path.name: path.read_bytes() for path in _shared_files(kept)})
    (kept / "clusters").mkdir(exist_ok=True)
    for name in PROJECT:
        shutil.copy(user.folder / name, kept / "clusters")

    user(*submit, "--var=fate=fail", "--wait", code=1)
    _keep_latest(kept, user, mini, "failed")
    user(*submit, "--sweep=fate=succeed,fail", "--wait", code=1)
    _keep_latest(kept, user, mini, "sweep")
    user(*submit, "--var=fate=wait")
    user.awaits("steps")
    user("cancel")
    user.reaches("cancelled")
    _keep_latest(kept, user, mini, "cancelled")
    if scheduler == "kubernetes":
        user(*submit, "--var=fate=grow", "--wait", code=1)
        _keep_latest(kept, user, mini, "out-of-memory")
        _keep_evicted(kept, user, mini)


def _keep_evicted(kept, user, mini):
    """Keep a run whose reason for failing is known only to the scheduler."""
    user.write({"packjob.yaml": PROJECT["packjob.yaml"].replace("checkpoint: [ckpt]\n", "")})
    script = "head -c 15M /dev/zero >$TMPDIR/large; sleep 300"
    user("submit", "--site", site_for(mini), "--disk=10M", "--wait", "sh", "-c", script, code=1)
    _keep_latest(kept, user, mini, "evicted")


def _keep_latest(kept, user, mini, case):
    user("fetch")
    shutil.copy(user.latest / "submitted" / AGENT, kept)
    folder = kept / "clusters" / mini.keys["scheduler"] / case
    shutil.copytree(user.latest, folder, True, LEFT_OUT)
    _replace(folder, {value: name for name, value in placeholders(user, mini).items()})


def restore(case, project, values=None):
    """Copy a kept run and its project's files into the folder `project`. Return the run's path."""
    kept = case.parents[2]
    for path in [*(kept / "clusters" / name for name in PROJECT), *_shared_files(kept)]:
        shutil.copy(path, project)
    name = json.loads((case / "run.json").read_text())["run"]
    run = shutil.copytree(case, project / "packjob-runs" / name, symlinks=True)
    _replace(run, values or {})
    shutil.copy(kept / AGENT, run / "submitted")
    run.with_name("latest").unlink(missing_ok=True)
    run.with_name("latest").symlink_to(name)
    return run


def _shared_files(kept):
    """Return the files that the local runs' project has too."""
    return [kept / "project" / name for name in ("requirements.txt", "packjob.lock", "data.txt")]


def _replace(folder, replacements):
    for path in folder.rglob("*"):
        if path.is_file() and not path.is_symlink() and path.suffix not in (".gz", ".tar"):
            content = path.read_bytes()
            for old, new in replacements.items():
                content = content.replace(old.encode(), new.encode())
            path.write_bytes(content)
