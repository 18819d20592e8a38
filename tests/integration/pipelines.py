"""A pipeline with every kind of link, and ways to look at its units."""

import json

import psutil

# The unit n=2 of `train` waits at the barrier, and then fails unless that has the file `fixed`.
STEPS = r"""
resources: {memory: 256M}
steps:
  prepare:
    command: sh prepare.sh
    code: [prepare.sh]
    outputs: [data/]
  train:
    command: sh train.sh {{n}}
    code: [train.sh]
    inputs: [step:prepare/data]
    sweep: {n: [1, 2]}
    metrics: {loss: 'loss ([\d.]+)'}
    reuse: true
    %s
  score:
    command: cp model score
    code: []
    inputs: [step:train/model]
    sweep: {n: [1, 2]}
  report:
    command: sh report.sh
    inputs: [step:train/model, step:score/score]
    best: {step: train, min: loss}
"""
SCRIPTS = {
    "prepare.sh": "mkdir -p 'data/a b' && echo rows >'data/a b/rows' && ls >data/seen",
    "train.sh": """set -e
if [ "$1" = 2 ] && [ -d /barrier ]; then
    until [ -e /barrier/open ]; do sleep 0.1; done
    [ -e /barrier/fixed ]
fi
echo "$(cat data/*/rows) $1" >model && echo changed >data/seen
echo "loss $((7 - $1))e-05"
""",
    "report.sh": "cat model && grep . score/*/score",
}
REPORT = "rows 2\nscore/n=1/score:rows 1\nscore/n=2/score:rows 2\n"


def project(plain, train_keys=""):
    return plain(STEPS % train_keys).write(SCRIPTS)


def units(user, key="state", run="latest"):
    """Return one key of each unit's status, by STEP/NAME."""
    found = json.loads(user("status", run, "--json").stdout)["units"]
    return {
        f"{unit['step']}/{unit['name']}".removesuffix(f"/{unit['step']}"): unit[key]
        for unit in found
    }


def ran(user):
    return [name for name, run in units(user, "reused_from").items() if run is None]


def processes(user):
    """Return the processes of packjob that work for this user's project."""
    found = psutil.process_iter(["cmdline", "cwd"])
    return [
        each.info["cmdline"]
        for each in found
        if (each.info["cwd"] or "").startswith(str(user.folder))
        and any(word.endswith(("/packjob", "worker_pool")) for word in each.info["cmdline"] or ())
    ]


def queued(request, scheduler):
    """Return what the scheduler lists of unfinished jobs, without asking packjob."""
    if scheduler == "htcondor":
        return request.getfixturevalue("pool").ask("condor_q", "-af", "ClusterId").split()
    if scheduler == "slurm":
        return request.getfixturevalue("cluster").ask("squeue", "--noheader").splitlines()
    if scheduler == "lsf":
        return [job for job in request.getfixturevalue("lsf").jobs if not job.has_ended]
    if scheduler == "kubernetes":
        jobs = request.getfixturevalue("kubernetes").objects(kinds="jobs")
        return [job for job in jobs if not job["status"].get("conditions")]
    return []
