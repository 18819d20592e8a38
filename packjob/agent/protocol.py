"""Define the file names, variables and exit codes that packjob and its agent share."""

from __future__ import annotations

import sys

# Where Python and its packages are in every image.
PREFIX = "/opt/env"
PYTHON = f"{PREFIX}/bin/python"
# An image whose Python is older than 3.8 has a second one here, for the agent alone.
OLDEST_AGENT_MINOR, AGENT_PREFIX = 8, f"{PREFIX}/lib/packjob"
# In an image with conda packages or a Nix shell: runs a command after their activation scripts.
ACTIVATE = f"{PREFIX}/bin/packjob-activate"
# The path of the job's copy of the project, from which the project's own packages are imported.
PROJECT_VARIABLE = "PACKJOB_PROJECT"
# The number of the repeat. An agent that is started with it runs only that repeat.
REPEAT_VARIABLE = "PACKJOB_REPEAT"
# How often the scheduler has started this job before, and how much memory it has now.
RESTARTS_VARIABLE, MEMORY_VARIABLE = "PACKJOB_RESTARTS", "PACKJOB_MEMORY_MIB"
# How often the site lets its scheduler start one job.
MAX_STARTS_VARIABLE = "PACKJOB_MAX_STARTS"
# The agent's unit in a sweep, its rank in a group, and the address of that group's leader.
UNIT_VARIABLE, RANK_VARIABLE, LEADER_VARIABLE = "PACKJOB_UNIT", "PACKJOB_RANK", "PACKJOB_MEETING"
# A pod's node and address. Its host name is of no use, since no other pod can resolve it.
NODE_VARIABLE, ADDRESS_VARIABLE = "PACKJOB_NODE", "PACKJOB_ADDRESS"
# The latest time at which the agent has to stop the job, in seconds since 1970.
STOP_VARIABLE = "PACKJOB_STOP_TIME"
# Set by a node whose GPUs exist only for its scheduler, as in the mini clusters.
PRETEND_GPUS_VARIABLE = "PACKJOB_PRETEND_GPUS"

# For each x86-64 microarchitecture level, a processor flag that the lower levels lack.
CPU_FLAG_OF_LEVEL = {2: "sse4_2", 3: "avx2", 4: "avx512f"}

# The exit code by which Docker and env(1) also report a failure of their own.
AGENT_FAILED = 125
# The agent's exit codes that ask the scheduler for another start.
AGAIN, AGAIN_WITH_MORE_MEMORY = 85, 86

# The time to save results, between the end of the job's grace period and its time limit.
PACKING_S = 60
# Enough for most data loaders. A job that asks for less memory needs only that much.
AMPLE_SHARED_MEMORY_MIB = 1024

_MAX_NAMES = 5  # of replicas in a message

AGENT = "agent.pyz"
CODE = "code.tar.gz"
TASK = "task.json"
# In a sweep, a line for each unit: its name, a tab, and as JSON how its task differs from TASK.
VARIANTS = "units.tsv"
SECRETS = "secrets.json"
# The agent leaves OUTPUTS and EXIT_RECORD in this folder of its scratch folder.
RESULTS = "results"
OUTPUTS = "outputs"
EXIT_RECORD = "exit.json"
METRICS = "metrics.json"  # an output, whether it is declared or not
# In the folder of a step's unit: the files of earlier steps, and the metrics that `best` compares.
RECEIVED, SCORES = ".received", "scores.tsv"
# Among the files of a step's batch: the script that fills RECEIVED, and the table that it reads.
RECEIVE_SCRIPT, NEEDS = "receive.sh", "needs.tsv"
STDOUT = "stdout"
STDERR = "stderr"
# In a unit's folder, while its node unpacks the image: the attempt, and the percentage done.
UNPACKING = ".unpacking"
# Also in the scratch folder. The working folder lies deep in JOB, so that a path such as
# ../../results stays clear of packjob's own folders.
JOB, WORK, HOME = "job", "job/d3/d2/d1/work", "home"
# In the working folder: what packjob adds to the snapshot, and there the current metadata of the
# project's packages, where it differs from the image's.
LIBRARIES = ".packjob-libraries"
METADATA = f"{LIBRARIES}/metadata"
PROGRESS = "progress.json"
STATE = "notes"  # what the agent's processes pass to each other
OPENED = f"{STATE}/before"  # exists from a repeat's start until its outputs are gathered
# The folder of the named pipes at which the agents listen. Each task's pipe is named after its
# rank, and the file beside it names its node. `packjob shell` has a pipe of its own.
ATTACH, HOST_SUFFIX, SHELL_LISTENER = "attach", ".host", "shell"
# Where each attempt gets a new scratch folder, this archive holds the results that the next needs.
# The scheduler returns it under the first name after an eviction, and otherwise under the second.
CHECKPOINT_ARCHIVE, RETURNED_ARCHIVE = "baggage.tar", "returned.tar"
# Lists the modes and times of the checkpoint's files, where the transfer does not keep them.
CHECKPOINT_TIMES = "checkpoint.times"
CHIRP_CONFIG = ".chirp.config"
# In the folder of a batch on Kubernetes: the positions of the units that were cancelled.
CANCELLED = "kubernetes.cancelled"
# Starts each later attempt's part of stderr.
ATTEMPT_NOTICE = "attempt {} starts"
# On stderr, before the address of a leader whose group shares no folder.
LEADER_NOTICE = "the group meets at "


def attempt_folder(number: int | str) -> str:
    return f"attempt-{number}"


def task_folder(role: str, number: int) -> str:
    return f"{role}-{number}"


def incomplete_group(deadline_s: int, missing: list[str]) -> str:
    """Return the error message for a group whose replicas did not all start in time."""
    names = ", ".join(missing[:_MAX_NAMES]) + (" and others" if len(missing) > _MAX_NAMES else "")
    return (
        f"the group was not complete within {deadline_s} s: {names} did not join. "
        "Ask for fewer or smaller replicas, or set a longer `deadline`."
    )


def agent_arguments(folder: str) -> list[str]:
    """Return Python's arguments for the agent. They shut out the user's packages and variables."""
    return ["-I", "-S", "-X", "utf8", f"{folder}/{AGENT}", f"{folder}/{TASK}"]


def warn(message: str) -> None:
    print(f"packjob: {message}", file=sys.stderr, flush=True)
