"""`packjob gpus` against commands that print prepared answers, and refuse every other call."""

import json
import os
import shlex
from pathlib import Path

import pytest

from packjob.backends.htcondor import inventory as htcondor
from packjob.backends.slurm import inventory as slurm
from packjob.backends.slurm import notation
from packjob.spec.tables import gpus

SAMPLE = Path(__file__).parents[1] / "samples/lsf/cluster"
EXPECTED = json.loads((SAMPLE / "expected.json").read_text())
HOSTS, JOBS, DEVICES = "bhosts -w", "bjobs -w -X -u all", "bhosts -gpu -l"
LSF = {
    HOSTS: (SAMPLE / "bhosts-w.txt").read_text(),
    JOBS: (SAMPLE / "bjobs-w-X.txt").read_text(),
    DEVICES: (SAMPLE / "bhosts-gpu-l.txt").read_text(),
}
PROGRAMS = ("bhosts", "bjobs", "bqueues", "sinfo", "scontrol", "condor_status")

SINFO = """\
a1|gpu*|up|2:00:00|mixed|6/10/0/16|64000|9000|0|gpu:a100:2(S:0-1),gpu:t4:1|gpu:a100:2(IDX:0-1)|ib
a1|long|up|infinite|mixed|6/10/0/16|64000|9000|0|gpu:a100:2(S:0-1),gpu:t4:1|gpu:a100:2(IDX:0-1)|ib
a2|gpu*|up|2:00:00|mixed|3/13/0/16|64000|9000|0|gpu:2,shard:8|gpu:(null):1(IDX:0),shard:3(0/4,3/4)|v
a3|gpu*|up|2:00:00|idle*|0/0/16/16|64000|0|0|gpu:a100:2|gpu:a100:0(IDX:N/A)|ib
a4|gpu*|up|2:00:00|allocated|16/0/0/16|64000|100|0|gpu:a100:2|gpu:a100:0(IDX:N/A)|ib
a5|long|up|infinite|idle~|0/16/0/16|1|0|0|gpu:a100:2|gpu:0|(null)
c1|cpu|up|30:00|mixed|1/7/0/8|64000|100|0|(null)|gpu:0|(null)
"""


def slurm_job(user, *shares, name="a", state="RUNNING", partition="gpu"):
    held = " ".join(f"  Nodes={n} CPU_IDs={cpus} Mem=100 GRES={gres}" for n, cpus, gres in shares)
    return (
        f"JobId=1 JobName={name} UserId={user}(1000) GroupId=lab(1) JobState={state} Reason=None "
        f"Partition={partition} NumNodes=1 {held} MinCPUsNode=1 Comment= Nodes=a1 CPU_IDs=9 Mem=1\n"
    )


SLURM = {
    " ".join(slurm.NODES): SINFO,
    " ".join(slurm.JOBS): slurm_job("ann", ("a[1-2]", "0", "gpu:1(IDX:0)"), ("c1", "0", ""))
    + slurm_job("bob", ("a1", "1-4,7", "gpu:a100:1(IDX:1)"), name="x UserId=y", partition="long")
    + slurm_job("bob", ("a2", "1", "shard:2(0/4,2/4)"), name="two\nlines")
    + slurm_job("cy", ("a2", "2", "shard:1(0/4,1/4)"))
    + slurm_job("dee", state="PENDING")
    + slurm_job("dee", ("a3", "0", "gpu:a100:1(IDX:0)"), state="COMPLETED"),
}


@pytest.fixture
def cluster(tmp_path, monkeypatch, packjob):
    """Takes answers by command line, each a text or (stderr, exit code), and gives the command."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.defpath}")

    def answering(kind, answers):
        cases = ""
        for number, (call, answer) in enumerate(answers.items()):
            text, end = (answer, "") if isinstance(answer, str) else (answer[0], ">&2; exit 255")
            (folder / str(number)).write_bytes(text.encode())
            cases += f"{shlex.quote(call)}) cat {folder / str(number)} {end};;\n"
        script = f'echo "$*" >>{folder}/calls\ncase "${{0##*/}} $*" in\n{cases}*) exit 9;;\nesac\n'
        for program in PROGRAMS:
            (folder / program).write_text(f"#!/bin/sh\n{script}")
            (folder / program).chmod(0o755)
        return lambda *flags: packjob("gpus", "--scheduler", kind, *flags)

    answering.calls = folder / "calls"
    return answering


def hosts(outcome, *keys):
    rows = {host["host"]: tuple(host[key] for key in keys) for host in outcome.json["hosts"]}
    return rows if len(keys) > 1 else {name: row[0] for name, row in rows.items()}


def users(outcome):
    rows = outcome.json["users"]
    return {u["user"]: (u["gpus_exclusive"], u["gpus_shared"], u["cpus"]) for u in rows}


def as_expected(document):
    names = {"status": "status", "gpus": "gpus", "cpus": "cpus", "cpus_in_use": "cpus_used"}
    names |= {"shared_available": "gpus_shared", "exclusive_available": "gpus_exclusive"}
    people = {user["user"]: user for user in document["users"]}
    return {
        "gpu_hosts": {
            h["host"]: {k: h[own] for k, own in names.items()} for h in document["hosts"]
        },
        "gpus_by_user": {
            name: {"exclusive": user["gpus_exclusive"], "shared": user["gpus_shared"]}
            for name, user in people.items()
        },
        "cpus": document["cpus"],
        "cpus_by_user": {
            "gpu_hosts": {name: user["cpus_on_gpu_hosts"] for name, user in people.items()},
            "all_hosts": {name: user["cpus"] for name, user in people.items()},
        },
    }


def changed(call, *pairs):
    text = LSF[call]
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return {call: text}


def test_the_lsf_sample_gives_its_answer_from_three_calls(cluster):
    assert as_expected(cluster("lsf", LSF)("--json").json) == EXPECTED
    assert len(cluster.calls.read_text().splitlines()) == 3


@pytest.mark.parametrize(
    "answers",
    [
        {call: text.replace("\n", " \r\n\r\n ") for call, text in LSF.items()},
        {
            call: f"A notice from the site\n{text}That is all for now\n"
            for call, text in LSF.items()
        },
        {DEVICES: LSF[DEVICES].upper(), JOBS: LSF[JOBS].lower()},
        changed(JOBS, ("4*gpu02:2*gpu03", "gpu02:gpu02:gpu02:gpu02:gpu03:gpu03")),
        changed(JOBS, ("48101 ", "48101[7] ")) | changed(DEVICES, ("48101 ", "48101[7],48101[8] ")),
        changed(DEVICES, ("GPU JOB INFORMATION", ""), ("JEXCL  RUNJOBIDS", "A B"), ("N  ", "no ")),
        {JOBS: LSF[JOBS] + "9 otter RUN gpu login1 8*gpu01@far a Nov 17 14:38\n"},
        {JOBS: LSF[JOBS] + "9 otter USUSP gpu login1 8*gpu01 a Nov 17 14:38\n"},
        {
            JOBS: "JOBID NAME\n1 a\n",
            "bjobs -o jobid user stat queue exec_host -X -u all": LSF[JOBS],
        },
        {
            HOSTS: "HOST_NAME STATUS JL/U MAX NJOBS\nracks ok - 288 129\n",
            "bhosts -w -X": LSF[HOSTS],
        },
    ],
    ids=[
        *("line ends", "notices", "letter case", "long host list", "array ids", "other words"),
        *("forwarded job", "suspended job", "site's columns", "condensed group"),
    ],
)
def test_lsfs_other_forms_give_the_same_answer(cluster, answers):
    assert as_expected(cluster("lsf", LSF | answers)("--json").json) == EXPECTED


def test_hosts_are_shown_in_three_groups_and_a_closed_one_is_unavailable(cluster):
    free, shared, closed, held, cpus = cluster("lsf", LSF)().stdout.split("\n\n")
    names = [[line.split()[0] for line in text.splitlines()[2:]] for text in (free, shared, closed)]
    assert names == [["gpu01", "gpu06"], ["gpu02"], ["gpu03", "gpu04", "gpu05"]]
    assert "gpu06 2 x NVIDIAH100PCIe 79.6G 2 2 ok 0/64" in " ".join(free.split())
    assert "marmot 1 1" in " ".join(held.split())
    assert "all hosts  129/288  otter 38, heron 32" in cpus


def test_a_shared_gpu_counts_once_for_each_of_its_users(cluster):
    sharing = changed(DEVICES, ("48112 ", "48112,48170[1],48170[2],48150,77777 "))
    held = users(cluster("lsf", LSF | sharing)("--json"))
    assert (held["marmot"][:2], held["puffin"][:2]) == ((1, 1), (0, 2))


def test_a_host_without_a_limit_is_named_and_has_room(cluster):
    shown = cluster("lsf", LSF | changed(HOSTS, ("-     64", "-      -")))("--json", "--cpus=99")
    assert hosts(shown, "cpus", "fits")["gpu06"] == (None, "now")
    assert shown.json["cpus"]["gpu_hosts"]["hosts_without_limit"] == ["gpu06"]


def test_an_empty_queue_and_missing_gpu_data_are_no_failures(cluster):
    answers = {JOBS: ("No unfinished job found",), DEVICES: "bhosts: Waiting for mbatchd\n"}
    shown = cluster("lsf", LSF | answers)("--json")
    assert (shown.json["hosts"], shown.json["users"]) == ([], [])
    assert "Waiting for mbatchd" in shown.stderr


def test_a_gpu_host_that_bhosts_hides_is_not_called_free(cluster):
    shown = cluster("lsf", LSF | changed(HOSTS, ("gpu06", "racks")))("--json")
    assert hosts(shown, "status", "group")["gpu06"] == ("unknown", "unavailable")
    assert "does not list gpu06" in shown.stderr


def test_an_lsf_queue_keeps_its_jobs_and_if_lsf_lists_them_its_hosts(cluster):
    shown = cluster("lsf", LSF)("--json", "--queue=gpu")
    assert (len(shown.json["hosts"]), users(shown)["otter"]) == (6, (3, 0, 10))
    assert "all are shown" in shown.stderr
    members = "".join(
        line for line in LSF[HOSTS].splitlines(True) if "gpu02" in line or "/" in line
    )
    printed = {"bqueues -l gpu": "USERS: all\nHOSTS:  rack/+2\n", "bhosts -w -X rack": members}
    for flag in ("--queue=gpu", "--hosts=rack", "--hosts=*2,GPU02"):
        shown = cluster("lsf", LSF | printed)("--json", flag)
        assert (list(hosts(shown, "status")), users(shown)["gecko"]) == (["gpu02"], (2, 0, 12))


def test_slurms_nodes_and_jobs_are_counted_by_device(cluster):
    shown = cluster("slurm", SLURM)("--json")
    assert hosts(shown, "group", "gpus_exclusive", "gpus_shared", "cpus_used") == {
        "a1": ("free", 1, 0, 6),
        "a2": ("shared", 0, 1, 3),
        "a3": ("unavailable", 2, 0, 0),
        "a4": ("unavailable", 2, 0, 16),
        "a5": ("free", 2, 0, 0),
    }
    assert users(shown) == {"ann": (2, 0, 3), "bob": (1, 1, 6), "cy": (0, 1, 1)}


def test_a_partition_or_a_feature_narrows_slurm(cluster):
    shown = (run := cluster("slurm", SLURM))("--json", "--queue=long")
    assert (list(hosts(shown, "status")), users(shown)) == (["a1", "a5"], {"bob": (1, 0, 5)})
    assert list(hosts(run("--json", "--hosts=ib"), "status")) == ["a1", "a3", "a4"]


def test_a_hostlist_is_spelt_out():
    names = ["a08x1", "a08x2", "a10x1", "a10x2", "b"]
    assert notation.hosts("a[08,10]x[1-2],b") == names


@pytest.mark.parametrize("hostlist", ["a[1-99999999999]", "a[1-999]b[1-999]c[1-999]"])
def test_a_hostlist_beyond_any_cluster_is_refused_at_once(hostlist):
    with pytest.raises(ValueError, match="more than 100000 hosts"):
        notation.hosts(hostlist)


def slot(machine, kind, state, cpus, ids="", **more):
    sizes = {"Cpus": cpus, "Memory": 9000, "TotalSlotCpus": cpus, "TotalSlotMemory": 9000}
    ad = {
        "Machine": machine,
        "SlotType": kind,
        "State": state,
        "AssignedGPUs": ids,
        **sizes,
        **more,
    }
    return "\t".join(str(ad.get(column) or "undefined") for column in htcondor.COLUMNS)


def test_htcondors_kinds_of_slot_are_one_host_each(cluster):
    slots = [
        slot("cut", "Partitionable", "Unclaimed", 5, "GPU-a,GPU-a,GPU-a", TotalSlotCpus=8),
        slot("cut", "Dynamic", "Claimed", 1, "GPU-a", RemoteOwner="ann@lab"),
        slot("cut", "Dynamic", "Claimed", 2, "GPU-a", RemoteOwner="bob@lab"),
        slot("fixed", "Static", "Claimed", 4, "CUDA0", RemoteOwner="ann@lab"),
        slot("fixed", "Static", "Unclaimed", 4, "CUDA1"),
        slot("fixed", "Static", "Unclaimed", 4, "CUDA2"),
        slot("ill", "Partitionable", "Drained", 8, "GPU-b,GPU-c", OfflineGPUs="GPU-c"),
        slot("plain", "Partitionable", "Unclaimed", 8, GPUs=2),
    ]
    facts = [{"Machine": "fixed", "CUDADeviceName": "K80", "CUDAGlobalMemoryMb": 12000}]
    answers = {htcondor.SLOTS: "\n".join(slots), htcondor.DEVICES: json.dumps(facts)}
    run = cluster("htcondor", {" ".join(call): text for call, text in answers.items()})
    shown = run("--json", "--gpus=2")
    assert hosts(shown, "group", "gpus_exclusive", "gpus_shared", "cpus", "cpus_used", "fits") == {
        "cut": ("shared", 0, 1, 8, 3, "never"),
        "fixed": ("free", 2, 0, 12, 4, "never"),
        "ill": ("unavailable", 1, 0, 8, 0, "later"),
        "plain": ("free", 2, 0, 8, 0, "now"),
    }
    assert hosts(shown, "models")["fixed"] == [{"model": "K80", "memory_mib": 12000, "count": 3}]
    assert users(shown) == {"ann": (1, 1, 5), "bob": (0, 1, 2)}


def test_a_projects_most_demanding_unit_is_fitted_and_flags_beat_it(cluster, write):
    rows = "[{resources: {gpus: 1}}, {resources: {gpus: 2, gpu_memory: 35G}}]"
    write({"packjob.yaml": f"command: a {{{{x}}}}\nvars: {{x: null}}\nsweep: {rows}"})
    shown = (run := cluster("lsf", LSF))("--json")
    job = shown.json["job"]
    assert (job["hosts_now"], job["hosts_later"]) == (["gpu06"], ["gpu03", "gpu04"])
    assert hosts(shown, "fits", "lacks")["gpu01"] == ("never", "gpu-memory")
    assert "now: none\nlater: gpu03, gpu04" in run("--gpu-type=A100").stdout


def test_a_flag_that_describes_a_gpu_asks_for_one_also_in_a_project(cluster, write):
    write({"packjob.yaml": "resources: {memory: 1G}"})
    shown = cluster("lsf", LSF)("--json", "--gpu-memory=35G")
    assert hosts(shown, "fits", "lacks")["gpu01"] == ("never", "gpu-memory")


def test_slurm_fits_by_the_sites_table_and_by_partition(cluster, site):
    run = cluster("slurm", SLURM)
    assert "Describe them under `gpu_types:`" in run("--gpu-memory=20G").stderr
    site("gpu_types: {A100: {memory: 80G}, t4: {memory: 15G}, V100: {memory: 16G, feature: v}}")
    assert hosts(run("--json", "--site=lab", "--gpu-memory=20G"), "fits", "lacks") == {
        "a1": ("later", None),
        "a2": ("never", "gpu-memory"),
        "a3": ("later", None),
        "a4": ("later", None),
        "a5": ("never", "queue"),
    }
    assert hosts(run("--json", "--time=3h"), "lacks")["a1"] == "time"
    assert run("--json", "--time=3h", "--queue=long", "--exclusive").json["job"]["hosts_now"] == [
        "a5"
    ]


def test_a_variable_on_which_the_request_depends_is_never_guessed(cluster, write):
    write({"packjob.yaml": "vars: {n: null}\nresources: {gpus: '{{n}}'}"})
    shown = (run := cluster("lsf", LSF))("--json")
    assert shown.json["job"] is None
    assert "--var n=VALUE" in shown.stderr
    assert run("--json", "--var=n=3").json["job"]["hosts_later"] == ["gpu01", "gpu02", "gpu05"]


def test_a_fault_in_the_project_hides_only_the_fit(cluster, write):
    write({"packjob.yaml": "resources: {gpus: many}"})
    shown = (run := cluster("lsf", LSF))("--json")
    assert (shown.json["job"], len(shown.json["hosts"])) == (None, 6)
    assert "packjob.yaml:1" in shown.stderr
    assert run("--cpus=2").code == 2


@pytest.mark.parametrize(
    ("model", "name", "is_one"),
    [
        ("H100", "NVIDIAH100PCIe", True),
        ("NVIDIAH100PCIe", "NVIDIAH100PCIe", True),
        ("a100", "NVIDIAA10080GBPCIe", True),
        ("A10", "NVIDIAA100_PCIE_40GB", False),
    ],
)
def test_a_model_is_known_in_a_name_without_blanks(model, name, is_one):
    assert gpus.is_a(model, name) == is_one


def _pool(devices, **keys):
    listing = slot("a", "Static", "Unclaimed", 8, **keys)
    return {" ".join(htcondor.SLOTS): listing, " ".join(htcondor.DEVICES): devices}


@pytest.mark.parametrize(
    ("kind", "answers", "flag", "code", "printed"),
    [
        ("local", {}, "--json", 2, "pass --site NAME"),
        ("slrum", {}, "--json", 2, 'Did you mean "slurm"?'),
        ("htcondor", {}, "--queue=a", 2, "HTCondor has no queues"),
        ("htcondor", {}, "--json", 1, "condor_status failed"),
        ("htcondor", _pool("[1]", GPUs=1), "--json", 1, "cannot read"),
        ("htcondor", _pool("[]", GPUs="inf"), "--json", 1, "cannot read"),
        ("htcondor", _pool("[]", GPUs=10**11), "--json", 1, "more than 100000"),
        ("slurm", SLURM, "--queue=gpus", 2, 'Did you mean "gpu"?'),
        ("slurm", SLURM | {" ".join(slurm.NODES): "hello"}, "--json", 1, 'printed "hello"'),
        ("lsf", LSF, "--hosts=-x", 2, 'no host matches "-x"'),
        ("lsf", LSF | {"bqueues -l a": ("a: No such queue",)}, "--queue=a", 2, 'no queue "a"'),
        ("lsf", LSF | {JOBS: ("LSF is down",)}, "--json", 1, "bjobs failed: LSF is down"),
    ],
)
def test_a_failure_is_shown_with_its_cause(cluster, kind, answers, flag, code, printed):
    shown = cluster(kind, answers)(flag)
    assert (shown.code, shown.stdout) == (code, "")
    assert printed in shown.stderr
