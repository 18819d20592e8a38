"""What the client, the packjob process and the job have to agree on."""

from typing import Any, Optional, TypedDict

# Raise it with any change here, since the client may be of another release than packjob.
VERSION = 2
COMMAND = "serve-calls"

# In the job's working folder.
FOLDER = "packjob-calls"
ARCHIVE = f"{FOLDER}/calls.pyz"
CHECKPOINT = f"{FOLDER}/checkpoint"
LOGS = f"{FOLDER}/logs"  # stands for a folder of logs that is outside the project
PLACEHOLDER = ".packjob"  # in a folder of logs
OUTCOMES = f"{FOLDER}/outcome-*.pickle"


def outcome(rank: int) -> str:
    return OUTCOMES.replace("*", str(rank))


class Caller(TypedDict):
    """Describes the program that makes the calls."""

    python: str  # its minor version
    path: list[str]  # its sys.path
    modules: dict[str, Optional[str]]  # those that the calls need, each with its file if it has one
    texts: list[str]  # the strings in the calls that are long enough to be tokens


class Submission(TypedDict):
    project: str
    archive: str
    variables: list[dict[str, str]]  # of each call, for `results` to show
    caller: Caller
    keywords: dict[str, Any]
    submitit: dict[str, Any]  # its parameters, without the prefix slurm_
    log_folder: Optional[str]  # in the working folder; it is among the outputs
    left_out: list[str]  # the project's files and folders that are logs, and no part of the code
    resumes: bool  # whether the calls save checkpoints


class Submitted(TypedDict):
    run: str
    tasks: int  # of each call


class CallStatus(TypedDict):
    index: int
    state: str
    is_final: bool  # if so, its files have been fetched
    summary: str  # names the unit and its state, and says what to do
    folder: str
