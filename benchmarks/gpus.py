"""`packjob gpus` on an invented cluster, beside awk counting the words of the same answers.

The schedulers' commands only print files, so what is measured is packjob's own time.
"""

import json
import resource
import statistics
import sys
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.bench import Bench, Command, installed

HOSTS, JOBS, USERS, GPUS = 2_000, 50_000, 300, 8
ROUNDS = 5
JOBS_A_HOST = JOBS // HOSTS
HELD = GPUS - 1
NAMES = [f"gpu{number:04}" for number in range(HOSTS)]

# What real answers hold besides, in about the same size.
SLURM_REST = " ".join(f"Field{number}=2027-01-01T12:00:00" for number in range(19))
HTCONDOR_REST = {f"Attribute{number}": "a value of the usual size" for number in range(220)}
A100 = {"DeviceName": "NVIDIA A100", "GlobalMemoryMb": 81920, "Capability": 8.0}


class Job(NamedTuple):
    number: int
    user: str
    host: str
    gpu: int | None


def jobs() -> Iterator[Job]:
    """All of them run, which is the most work. Every host has one GPU left."""
    for number in range(JOBS):
        host, seat = divmod(number, JOBS_A_HOST)
        yield Job(number + 1, f"user{number % USERS}", NAMES[host], seat if seat < HELD else None)


def lsf() -> dict[str, str]:
    def block(place: int) -> Iterator[str]:
        yield f"HOST: {NAMES[place]}\nNGPUS NGPUS_SHARED_AVAIL NGPUS_EXCLUSIVE_AVAIL\n{GPUS} 1 1\n"
        yield from (f"{n} NVIDIAA100 79.2G 8.0 0 Nvidia -/N N" for n in range(GPUS))
        yield from (f"{n} SHARED 16.3G 0M 56C 0 76% 19% 0 ok -" for n in range(GPUS))
        yield from (f"{n} Y {place * JOBS_A_HOST + n + 1} - - - -" for n in range(HELD))

    hosts = [f"{name} ok - 64 {2 * JOBS_A_HOST} {2 * JOBS_A_HOST} 0 0 0" for name in NAMES]
    rows = [f"{j.number} {j.user} RUN gpu login 2*{j.host} a name Jan  2 14:51" for j in jobs()]
    columns = "JOBID USER STAT QUEUE FROM_HOST EXEC_HOST JOB_NAME SUBMIT_TIME"
    return {
        "bhosts -gpu*": "\n".join(line for place in range(HOSTS) for line in block(place)),
        "bhosts *": "\n".join(["HOST_NAME STATUS JL/U MAX NJOBS RUN SSUSP USUSP RSV", *hosts]),
        "bjobs *": "\n".join([columns, *rows]),
    }


def slurm() -> dict[str, str]:
    used = 2 * JOBS_A_HOST
    state = f"mixed|{used}/{64 - used}/0/64|512000|100000|0|gpu:a100:{GPUS}|gpu:a100:{HELD}|a100"
    rows = (
        f"JobId={job.number} JobName=a UserId={job.user}(1000) GroupId=lab(100) JobState=RUNNING "
        f"{SLURM_REST} Partition=gpu NumNodes=1   Nodes={job.host} CPU_IDs=0-1 Mem=4000 "
        f"GRES={'' if job.gpu is None else f'gpu:a100:1(IDX:{job.gpu})'} "
        f"MinCPUsNode=2 {SLURM_REST}"
        for job in jobs()
    )
    nodes = (f"{name}|gpu*|up|7-00:00:00|{state}" for name in NAMES)
    return {"sinfo *": "\n".join(nodes), "scontrol *": "\n".join(rows)}


def htcondor() -> dict[str, str]:
    def slot(host: str, kind: str, owner: str, ids: list[str], cpus: int, total: int) -> str:
        state = "Claimed" if kind == "Dynamic" else "Unclaimed"
        gpus = [len(ids), ",".join(ids) or "undefined", "undefined"]
        sizes = [size for count in (cpus, total) for size in (count, 4000 * count, 1 << 30)]
        return "\t".join(map(str, [host, kind, state, "true", "undefined", owner, *gpus, *sizes]))

    ids, left = [f"GPU-{n}" for n in range(GPUS)], 64 - 2 * JOBS_A_HOST
    tops = [slot(name, "Partitionable", "undefined", ids, left, 64) for name in NAMES]
    taken = [
        slot(j.host, "Dynamic", f"{j.user}@lab", [] if j.gpu is None else [ids[j.gpu]], 2, 2)
        for j in jobs()
    ]
    facts = HTCONDOR_REST | {f"GPUs_GPU_{n}": A100 for n in range(GPUS)}
    return {
        "condor_status -json*": json.dumps([facts | {"Machine": name} for name in NAMES], indent=1),
        "condor_status *": "\n".join(tops + taken),
    }


def stand_in(bench: Bench, answers: dict[str, str]) -> Command:
    """Each answer is under a command and a pattern for its arguments. Gives their files."""
    files: Command = []
    cases: dict[str, str] = {}
    for number, (call, text) in enumerate(answers.items()):
        program, pattern = call.split()
        (path := bench.folder / f"answer-{number}").write_text(f"{text}\n")
        cases[program] = f"{cases.get(program, '')}{pattern}) exec cat {path} ;;\n"
        files.append(path)
    for program, own in cases.items():
        bench.program(program).write_text(f'#!/bin/sh\ncase "$*" in\n{own}esac\n')
        bench.program(program).chmod(0o755)
    return files


def measured(bench: Bench, command: Command) -> tuple[float, float]:
    """The time on the clock and on the CPU."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = bench.seconds(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(bench: Bench, kind: str, answers: dict[str, str]) -> None:
    peer: Command = ["awk", "{ n += NF } END { print n }", *stand_in(bench, answers)]
    path = f"PATH={bench.program('')}:/usr/bin:/bin"
    own: Command = ["env", path, "packjob", "gpus", f"--scheduler={kind}"]
    bench.seconds([*own, "--json"])
    if sum(user["gpus_exclusive"] for user in json.loads(bench.last_line)["users"]) != HELD * HOSTS:
        sys.exit(f"{kind}: the answer is wrong")
    commands = {"awk": peer, "gpus": own, "gpus, with a job to fit": [*own, "--gpu-memory=40G"]}
    rounds = [{name: measured(bench, c) for name, c in commands.items()} for _ in range(ROUNDS)]
    medians = {
        name: [statistics.median(each[name][n] for each in rounds) for n in (0, 1)]
        for name in commands
    }
    print(f"{kind}: {sum(map(len, answers.values())) / 1e6:.0f} MB")
    for name, (clock, cpu) in medians.items():
        print(f"  {name:<24} {clock:5.2f} s, CPU {cpu:5.2f} s, {cpu / medians['awk'][1]:5.1f} x")


def main() -> None:
    with installed() as bench:
        for answers in (lsf, slurm, htcondor):
            compare(bench, answers.__name__, answers())


if __name__ == "__main__":
    main()
