"""What `packjob import` reads, against what the real schedulers make of the same files."""

import json
import shlex
from pathlib import Path

import pytest

from tests.integration.user import REPOSITORY

SAMPLES = REPOSITORY / "tests/samples/jobs"
SHELL = {"PROJECT_DIR": "proj", "LAB_USER": "alex"}

SWEEP = r"""
executable = /bin/echo
arguments = "'$(a) ''b''' ""c"" \d $(DOLLAR)x {{y}} $Fn(b) $INT(Process,%02d)"
environment = "A='$(a) z' B=$(Step)"
request_cpus = 2
request_memory = 1.5g
request_disk = 2G
request_gpus = 1
gpus_minimum_memory = 4G
requirements = HasNothing || Cpus > 999
periodic_remove = JobStatus == 2 && time() - EnteredCurrentStatus > 3 * 3600
+Tier = "low"
hold = true
queue 2 a, b from (
    x, d/e.txt
    y  f g
)
"""
SCRIPTS = [
    "-N2 -n4 -c2 --mem=3g --gpus-per-node=1 -t 20:30 -p short\nsrun true",
    "--tasks-per-node 2 --mem-per-cpu=500 --gres=gpu:t4:2 -t1-2 # -c 3\nsrun true\n#SBATCH -c 4",
    "-n3 --mem 1G -a 1-7:3,12 --time=5\n #SBATCH -c 2\n##SBATCH -N 2\ntrue",
]


@pytest.fixture
def user(newcomer):
    return newcomer().setting(**SHELL)


def units(user, content):
    user.write({"job": content})("import", "--force", "job")
    return json.loads(user("plan", "--json").stdout)["units"]


def beside(mini, content, command):
    """Runs the command on the login node, where the content is the file `job`."""
    script = f'cd "$(mktemp -d)" && printf %s "$1" > job && {command}'
    return mini.ask("env", *map("=".join, SHELL.items()), "sh", "-c", script, "sh", content)


def dry_run(pool, content):
    """After a cluster's first ad, condor_submit prints only what differs from that."""
    programs = "mkdir proj scripts && echo : | tee run.sh proj/pretrain.sh scripts/fit.sh"
    submit = f"{{ {programs} && condor_submit -disable -dry-run ads job; }} >log 2>&1 && cat ads"
    text = beside(pool, content, submit)
    blocks = (block.splitlines() for block in text.strip().split("\n\n"))
    first, *others = (dict(line.split("=", 1) for line in block) for block in blocks)
    return [first | ad for ad in [{}, *others]]


def words(ad, name):
    """sh would split them alike, but for a quote within quotes and a backslash."""
    text = ad.get(name, '""')[1:-1].replace('\\"', '"')
    reader = shlex.shlex(text.replace("'''", "'\0").replace("''", "\0"), posix=True)
    reader.whitespace_split, reader.quotes, reader.escape, reader.commenters = True, "'", "", ""
    return [word.replace("\0", "'") for word in reader]


@pytest.mark.parametrize(
    "name",
    [
        "macros-and-env",
        *(
            pytest.param(name, marks=pytest.mark.exhaustive)
            for name in ("case-and-aliases", "continuation", "if-else", "old-quoting", "units")
        ),
    ],
)
def test_a_submit_file_gives_the_jobs_of_a_dry_run(pool, user, name):
    content = (SAMPLES / f"htcondor-{name}.sub").read_text()
    for unit, ad in zip(units(user, content), dry_run(pool, content), strict=True):
        assert Path(unit["command"][0]).name == Path(ad["Cmd"].strip('"')).name
        assert unit["command"][1:] == ad.get("Args", '""')[1:-1].replace('\\"', '"').split()
        assert unit["env"] == dict(word.split("=", 1) for word in words(ad, "Environment"))
        asked = [unit["resources"][key] for key in ("cpus", "memory_mib", "gpus")]
        assert asked == [int(ad.get(f"Request{key}", 0)) for key in ("Cpus", "Memory", "GPUs")]


def test_a_queue_variable_sets_the_command_of_its_name(pool, user):
    content = (
        "executable = run.sh\nrequest_cpus = 1\nqueue request_cpus, arguments from (\n2 a b\n3 c\n)"
    )
    for unit, ad in zip(units(user, content), dry_run(pool, content), strict=True):
        assert unit["command"][1:] == ad["Args"].strip('"').split()
        assert unit["resources"]["cpus"] == int(ad["RequestCpus"])


@pytest.mark.exhaustive
def test_the_ads_of_queued_jobs_give_what_their_submit_file_does(pool, user):
    command = 'id=$(condor_submit -terse job | cut -d. -f1); condor_q -json "$id"; condor_rm "$id"'
    ads, written = units(user, beside(pool, SWEEP, command)), units(user, SWEEP)
    assert written[3]["command"] == [
        "/bin/echo",
        "y 'b'",
        '"c"',
        r"\d",
        "$x",
        "{{y}}",
        "f",
        "g",
        "03",
    ]
    for ad, unit in zip(ads, written, strict=True):
        for key in ("command", "env", "resources", "htcondor"):
            assert ad[key] == unit[key]


@pytest.mark.parametrize(
    "script", [SCRIPTS[0], *(pytest.param(s, marks=pytest.mark.exhaustive) for s in SCRIPTS[1:])]
)
def test_a_batch_script_gives_the_jobs_that_slurm_queues(cluster, user, script):
    content = f"#!/bin/sh\n#SBATCH {script}\n"
    fields = "NumNodes:0|,NumCPUs:0|,TimeLimit:0|,tres-per-node:0|,tres-alloc:0|,ArrayTaskID:0"
    submit = "sbatch --parsable --hold --comment=exempt job"
    command = f'id=$({submit}); squeue -hr -j "$id" -O "{fields}"; scancel "$id"'
    rows = [row.split("|") for row in beside(cluster, content, command).splitlines()]
    for unit, (nodes, cpus, limit, gres, total, index) in zip(
        units(user, content), rows, strict=True
    ):
        asked = unit["resources"]
        assert asked["nodes"] == int(nodes)
        assert asked["nodes"] * asked["tasks_per_node"] * asked["cpus"] == int(cpus)
        clock = reversed(limit.replace("-", ":").split(":"))
        assert asked["time_s"] == sum(
            int(n) * s for n, s in zip(clock, (1, 60, 3600, 86400), strict=False)
        )
        assert gres.replace("N/A", "0").split(":")[-1] == str(asked["gpus"])
        memory = asked["nodes"] * asked["memory_mib"]
        assert {f"mem={memory}M", f"mem={memory // 1024}G"} & set(total.split(","))
        assert unit["env"].get("SLURM_ARRAY_TASK_ID", "N/A") == index


def test_a_submit_file_becomes_finished_jobs(pool, plain):
    user = plain().write(
        {
            "run.sh": '#!/bin/sh\necho "$GREETING $1" > said.txt\n',
            "hello.sub": "executable = run.sh\narguments = \"'$(who) {{x}}'\"\n"
            "environment = GREETING=hello\ntransfer_output_files = said.txt\n"
            'request_memory = 1GB\n+Tier = "low"\nlog = hello.log\nqueue who in ann bob\n',
        }
    )
    user("import", "--force", "hello.sub")
    with (user.folder / "packjob.yaml").open("a") as file:
        file.write('environment: {python: "3.8"}\n')  # its image is built already
    user("submit", "--site", "mini-htcondor", "--wait")
    said = sorted(path.read_text() for path in user.latest.glob("units/*/outputs/said.txt"))
    assert said == ["hello ann {{x}}\n", "hello bob {{x}}\n"]
