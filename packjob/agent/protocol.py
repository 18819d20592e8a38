"""The names of files and variables on which packjob and its agent agree."""

from __future__ import annotations

import sys

# In every image: where Python and its packages stand.
PREFIX = "/opt/env"
PYTHON = f"{PREFIX}/bin/python"
# In an image with conda packages or a Nix shell: runs a command after their activation scripts.
ACTIVATE = f"{PREFIX}/bin/packjob-activate"
# Names the job's copy of the project, from which the project's own packages are imported.
PROJECT_VARIABLE = "PACKJOB_PROJECT"
# Tells the job, and an agent that is to run only one, the number of the repeat.
REPEAT_VARIABLE = "PACKJOB_REPEAT"
# Tells the agent how often the scheduler has started this job before, and with what memory now.
RESTARTS_VARIABLE, MEMORY_VARIABLE = "PACKJOB_RESTARTS", "PACKJOB_MEMORY_MIB"
# Tell the agent its unit in a sweep, its rank in a group, and where that group meets.
UNIT_VARIABLE, RANK_VARIABLE, LEADER_VARIABLE = "PACKJOB_UNIT", "PACKJOB_RANK", "PACKJOB_MEETING"
# In a pod, whose own name no other knows: its node's name, and the address at which it is reached.
NODE_VARIABLE, ADDRESS_VARIABLE = "PACKJOB_NODE", "PACKJOB_ADDRESS"
# Tells the agent when, in seconds since 1970, the job has to be stopped at the latest.
STOP_VARIABLE = "PACKJOB_STOP_TIME"
# Set by a node whose GPUs exist only for its scheduler, as in the mini clusters.
PRETEND_GPUS_VARIABLE = "PACKJOB_PRETEND_GPUS"

# As Docker and env(1) report a failure of their own.
AGENT_FAILED = 125
# The agent's exit codes that ask the scheduler for another start.
AGAIN, AGAIN_WITH_MORE_MEMORY = 85, 86

# The time to save results, between the end of the job's grace period and its time limit.
PACKING_S = 60
# Enough for most data loaders. A job that asks for less memory needs only that much.
AMPLE_SHARED_MEMORY_MIB = 1024

MOST_NAMED = 5  # replicas, in a message

AGENT = "agent.pyz"
CODE = "code.tar.gz"
TASK = "task.json"
# In a sweep, a line for each unit: its name, a tab, and as JSON how its task differs from TASK.
VARIANTS = "units.tsv"
SECRETS = "secrets.json"
# The agent leaves OUTPUTS and EXIT_RECORD in this folder of its scratch space.
RESULTS = "results"
OUTPUTS = "outputs"
EXIT_RECORD = "exit.json"
METRICS = "metrics.json"  # an output, whether it is declared or not
STDOUT = "stdout"
STDERR = "stderr"
# Also in the scratch folder. The working folder lies deep in JOB, so that a path such as
# ../../results stays clear of packjob's own folders.
JOB, WORK, HOME = "job", "job/d3/d2/d1/work", "home"
PROGRESS = "progress.json"
NOTES = "notes"
OPENED = f"{NOTES}/before"  # is there from a repeat's start until all is gathered
SHELL_IN, SHELL_OUT = "keyboard", "screen"
# Where each attempt gets a new scratch folder, this archive holds the results that the next needs.
# The scheduler returns it under the first name after an eviction, and otherwise under the second.
CHECKPOINT_ARCHIVE, RETURNED_ARCHIVE = "baggage.tar", "returned.tar"
# Beside results that travel as plain files: the modes and times of the checkpoint's.
CHECKPOINT_TIMES = "checkpoint.times"
CHIRP_CONFIG = ".chirp.config"
# In the folder of a batch on Kubernetes: the positions of the units that are not to start.
CANCELLED = "kubernetes.cancelled"
# Starts each later attempt's part of stderr.
ATTEMPT_NOTICE = "attempt {} starts"
# On stderr, before the address of a leader whose group shares no folder.
LEADER_NOTICE = "the group meets at "


def attempt_folder(number: int | str) -> str:
    return f"attempt-{number}"


def task_folder(role: str, number: int) -> str:
    return f"{role}-{number}"


def incomplete(deadline_s: int, missing: list[str]) -> str:
    names = ", ".join(missing[:MOST_NAMED]) + (" and others" if len(missing) > MOST_NAMED else "")
    return (
        f"the group was not complete within {deadline_s} s: {names} did not join. "
        "Ask for fewer or smaller replicas, or set a longer `deadline`."
    )


def agent_arguments(folder: str) -> list[str]:
    """For the image's Python. The user's packages and variables are not to affect the agent."""
    return ["-I", "-S", "-X", "utf8", f"{folder}/{AGENT}", f"{folder}/{TASK}"]


def warn(message: str) -> None:
    print(f"packjob: {message}", file=sys.stderr, flush=True)
