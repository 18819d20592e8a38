"""Make a lock, runs, an export and sites with today's packjob, for later versions to open."""

import re
import shutil
import socket
import sys
import tempfile
from pathlib import Path

from packjob import __version__, folders
from tests.formats import cluster_runs, exports
from tests.integration.user import REPOSITORY, User

SITES = {
    "htcondor": (REPOSITORY / "tests/golden/site.yaml").read_text(),
    "slurm": """\
scheduler: slurm
ssh: alex@login.example.org
ssh_options: -p 2222
runtime: apptainer
store: /scratch/alex/packjob
cache: /scratch/alex/cache
account: robotics
queue: gpu
env: {NCCL_DEBUG: WARN}
pass_env: [NCCL_*]
gpu_types: {a100: {capability: "8.0", memory: 80G, driver: "550", feature: ampere}}
slurm: {qos: long, stages: {srun: {options: --mpi=pmix}}}
""",
    "lsf": """\
scheduler: lsf
platform: linux/amd64
submit_command: bsub -env none
node_cache: /local
node_cache_size: 20G
lsf: {host_group: gpu_hosts, select: avx2, options: -sp 10}
""",
    "kubernetes": """\
scheduler: kubernetes
registry: registry.example.org/alex
kubernetes: {namespace: lab, claim: store, volumes: {/data: "claim:data"}, tolerations: [gpu]}
""",
}
PROJECT = {
    "requirements.txt": "six\n",
    "packjob.yaml": """\
name: kept
command: python train.py {{lr}}
vars: {lr: 0.5}
environment: {python: "3.12"}
resources: {memory: 1G, time: 10m}
inputs: [data.txt]
metrics: {steps: 'steps (\\d+)'}
""",
    "data.txt": "4\n",
    "train.py": """\
import json
import sys
from pathlib import Path

rate = float(sys.argv[1])
print("steps", Path("data.txt").read_text().strip())
if rate > 1:
    sys.exit("it diverged")
Path("metrics.json").write_text(json.dumps({"loss": rate / 2}))
""",
}


def keep_local_runs(kept, user):
    submit = ("submit", "--scheduler", "local", "--wait")
    user.write(PROJECT)(*submit)
    exports.keep(kept, user, "latest")
    user(*submit, "--sweep", "lr=0.1,2", code=1)
    shutil.copytree(user.folder, kept / "project", True, cluster_runs.LEFT_OUT)


def keep_sites(kept):
    (kept / "sites").mkdir()
    for name, text in SITES.items():
        (kept / f"sites/{name}.yaml").write_text(text)


def anonymize(kept, scratch):
    """Remove this machine's name and the links into its cache. Refuse any other trace of it."""
    for path in list(kept.rglob("*")):
        if path.is_symlink() and (path.readlink().is_absolute() or not path.exists()):
            path.unlink()
        elif path.name in ("exit.json", ".worker"):
            host = rf'(^|"host": "){re.escape(socket.gethostname())}'
            path.write_text(re.sub(host, r"\1node", path.read_text()))
        elif path.is_file() and path.name != cluster_runs.AGENT:
            for own in (scratch, REPOSITORY, folders.cache(), "://", "PRIVATE KEY"):
                assert str(own).encode() not in path.read_bytes(), f"{path} holds {own}"


def keep(kept):
    kept.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        env = {"PACKJOB_CONFIG": f"{scratch}/config", "PACKJOB_CACHE": f"{scratch}/cache"}
        user = User(Path(scratch, "kept"), env | {"PACKJOB_SITE": ""})
        keep_local_runs(kept, user)
        keep_sites(kept)
        for scheduler in cluster_runs.SCHEDULERS:
            with cluster_runs.started(scheduler, user, Path(scratch)) as mini:
                cluster_runs.keep(kept, user.at(Path(scratch, scheduler)), mini)
    anonymize(kept, scratch)


if __name__ == "__main__":
    folder = Path(__file__).with_name(__version__)
    if folder.exists():
        sys.exit(f"{folder} exists already. Raise packjob's version, or remove it if unreleased.")
    keep(folder)
    print(f"Wrote {folder}")
