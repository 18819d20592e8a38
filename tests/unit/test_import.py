"""`packjob import`, judged by what `packjob plan` then shows."""

import json
import posixpath
import shlex
import subprocess
from pathlib import Path
from textwrap import dedent, indent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packjob.errors import InputError
from packjob.importers import rendering
from packjob.importers.job import COMMAND, Job, Notes
from packjob.importers.merging import JobMerger
from packjob.spec import plan
from packjob.spec.flags import Flags
from packjob.spec.project import Project
from packjob.spec.site import Site

SAMPLES = Path(__file__).parents[1] / "samples/jobs"
SUBMIT = "executable = run.sh\n"
SBATCH = "#!/bin/bash\n#SBATCH "
BSUB = "#!/bin/bash\n#BSUB "
TOKEN = "hf_" + "aB3" * 11
HUGE = "9" * 5000


def samples(suffix):
    return pytest.mark.parametrize("path", sorted(SAMPLES.glob(suffix)), ids=lambda p: p.stem)


def answer(path):
    return json.loads(path.with_suffix(".json").read_text())


def plan_of(folder):
    return plan.make(Project.load(folder), Site.load(None), Flags.parse({}))


def commands(planned):
    return [unit["command"] for unit in planned["units"]]


def has(unit, **asked):
    return {name: unit["resources"][name] for name in asked} == asked


@samples("*.sub")
def test_a_submit_file_gives_the_jobs_that_htcondor_makes(imported, path):
    planned = imported(path.read_bytes())
    for unit, job in zip(planned["units"], answer(path), strict=True):
        program, asked = filter(None, [job["executable"]]), unit["resources"]
        words = [posixpath.basename(unit["command"][0]), *unit["command"][1:]]
        assert words == [*program, *job["arguments"]]
        assert unit["env"] == job["environment"]
        assert has(unit, cpus=job["cpus"] or 1, gpus=job["gpus"] or 0)
        assert job["memory_mib"] in (None, asked["memory_mib"])
        assert not job["disk_kib"] or 0 <= asked["disk_mib"] * 1024 - job["disk_kib"] < 1024
        assert planned["name"] == (job["batch_name"] or "project")
        image = job["image"] and job["image"].removeprefix("docker://")
        assert unit["base"] == image or (image.endswith(".sif") and image in planned["notes"])
        for name in job["custom_attributes"].keys() - {"JobBatchName", "RequestMemory"}:
            value, table = job["custom_attributes"][name], unit["htcondor"]
            text = value if isinstance(value, str) else json.dumps(value)
            assert (
                f"+{name}" in table["submit"]
                if value is None
                else table["attributes"][name] == text
            )


@samples("*.sbatch")
def test_an_sbatch_script_gives_the_job_that_slurm_makes(imported, path):
    planned, job = imported(path.read_bytes()), answer(path)
    (unit,) = planned["units"]
    assert has(unit, **{name: job[name] for name in ("nodes", "tasks_per_node", "gpu_type")})
    assert has(unit, cpus=job["cpus_per_task"], gpus=job["gpus"] // job["nodes"])
    guesses = {"slurm-disabled-lines": 32768}  # it names no memory, and has 16 CPUs
    memory_mib = job["memory_mib"] or guesses.get(path.stem, 4096)
    assert has(unit, memory_mib=memory_mib, time_s=job["time_s"] or None)
    assert has(unit, queue=job["partition"])
    options = unit["slurm"]["stages"].get("sbatch", {"options": []})["options"]
    assert options == ["--mem=0"] * (job["memory_mib"] == 0) + ["--time=0"] * (job["time_s"] == 0)
    assert (planned["name"], planned["account"]) == (job["name"] or "project", job["account"])
    own = job["command"].removeprefix("srun ").removeprefix("apptainer exec --nv trainer.sif ")
    assert " ".join(" ".join(unit["command"]).replace("\\", "").split()).endswith(own)


@samples("*.bsub")
def test_a_bsub_script_gives_the_job_that_lsf_makes(imported, path):
    planned, job = imported(path.read_bytes()), answer(path)
    (unit,) = planned["units"]
    assert has(unit, **{name: job[name] for name in ("cpus", "gpus", "time_s", "queue")})
    assert has(unit, memory_mib=job["memory_mib"] or 4096)
    assert ("Set `memory`" in " ".join(planned["notes"].split())) == (job["memory_mib"] is None)
    assert planned["name"] == (job["name"] or "project")
    assert unit["command"] == shlex.split(job["command"])


@pytest.mark.parametrize("name", ["htcondor-continuation.sub", "slurm-short-options.sbatch"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", " \t\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").replace(" ", "\xa0").encode("utf-8-sig"),
        lambda text: f"If you need one, here's mine:\n```\n{text}```\nQueue the job.\n2 votes\n",
        lambda text: f"Copy\n{indent(text, '    ')}\nThat's all | Privacy\n2 votes",
    ],
    ids=["windows", "blanks", "fenced", "indented"],
)
def test_a_file_as_it_is_saved_or_pasted_gives_the_same_jobs(imported, name, saved):
    clean = (SAMPLES / name).read_text()
    planned = imported(content := saved(clean))
    assert planned["units"] == imported(clean)["units"]
    assert isinstance(content, bytes) or "2 votes" in planned["notes"]


@pytest.mark.parametrize(
    ("queue", "jobs"),
    [
        ("queue a,b from (\nx y, z\n# no\nw\n\n)", ["x|y, z", "w|", "w|"]),
        ("queue a from items.txt", ["1, 2|", "# 3|"]),
        ("queue 2 A in [1::2] (p, q r)", ["q|", "q|"]),
        ("queue a matching files d/*", ["d/f|"]),
        ("queue a matching dirs d/*", ["d/e/|"]),
        ("a = 1\nqueue\ninclude : more.sub\nqueue 0\nqueue", ["1|", "1|2"]),
        ("a = $(date +%s) {{x}}", ["$(date +%s) {{x}}|"]),
    ],
)
def test_queue_statements_become_a_sweep(imported, queue, jobs):
    files = {"items.txt": "1, 2\r\n# 3", "d/e/g": "", "d/f": "", "more.sub": "b = 2"}
    planned = imported(f"{SUBMIT}arguments = \"'$(a)|$(b)'\"\n{queue}", files)
    assert commands(planned) == [["./run.sh", job] for job in jobs]


def test_a_queue_variable_with_a_commands_name_sets_that_command(imported):
    planned = imported(
        "request_cpus = 9\nqueue executable, request_cpus, args from (\na 2 -x 1\nb 3\n)"
    )
    assert commands(planned) == [["./a", "-x", "1"], ["./b"]]
    assert [unit["resources"]["cpus"] for unit in planned["units"]] == [2, 3]


def test_jobs_that_are_every_combination_are_written_as_lists(imported):
    text = imported(f"{SUBMIT}args = --lr=$(lr) $(Step)\nqueue 3 lr in 0.1 0.01")["text"]
    assert "command: ./run.sh --lr={{lr}} {{step}}\n" in text
    assert "sweep:\n  lr: [0.1, 0.01]\n  step: [0, 1, 2]\n" in text


@pytest.mark.parametrize(
    ("policy", "seconds", "rest"),
    [
        ("(JobStatus == 2) && (time() - EnteredCurrentStatus) > (2 * 3600)", 7200, None),
        ("NumHolds > 3 || ((CurrentTime - JobCurrentStartDate) >= MY.Limit)", 90, "NumHolds > 3"),
        ("600 < RemoteWallClockTime", 600, None),
        ("time() - EnteredCurrentStatus > 60", None, "time() - EnteredCurrentStatus > 60"),
    ],
)
def test_a_time_limit_is_told_from_other_policies(imported, policy, seconds, rest):
    (unit,) = imported(f"{SUBMIT}+Limit = 90\nperiodic_remove = {policy}")["units"]
    assert has(unit, time_s=seconds)
    assert unit["htcondor"]["submit"].get("periodic_remove") == rest


def test_an_ad_keeps_what_was_asked_for_and_not_what_was_added(imported):
    ad = {
        "Cmd": "/home/a/p/run.sh",
        "Iwd": "/home/a/p",
        "Environment": f"SHELL=/bin/sh HOME=/home/a PATH=/x TITLE='a ''b''' HF_TOKEN={TOKEN}",
        "Requirements": '/Expr((HasX || Y) && (TARGET.Arch == "X86_64") && TARGET.HasDocker)/',
        "RequestMemory": "/Expr(ifthenelse(MemoryUsage isnt undefined,MemoryUsage,ImageSize))/",
        "RequestCpus": 2,
        "DockerImage": "lab/a:1",
        "JobStatus": 2,
        "Rank": 0.0,
        "Tier": "low",
    }
    ads = [ad | {"ProcId": n, "Arguments": f"'a b' \"q\" --fold {n}"} for n in (0, 1)]
    planned = imported(f"$ condor_q -json\n{json.dumps(ads, indent=1)}\n$ exit")
    assert commands(planned) == [["./run.sh", "a b", '"q"', "--fold", n] for n in "01"]
    unit = planned["units"][0]
    assert (unit["env"], unit["base"], planned["secrets"]) == (
        {"TITLE": "a 'b'"},
        "lab/a:1",
        ["HF_TOKEN"],
    )
    assert has(unit, cpus=2, memory_mib=4096)
    table = {"requirements": ["HasX || Y"], "attributes": {"Tier": "low"}, "submit": {}}
    assert table.items() <= unit["htcondor"].items()


def test_an_array_is_worked_out_for_each_index(imported):
    script = """\
        --array=1-5:2%2 -c 3
        set -euo pipefail
        cd "$SLURM_SUBMIT_DIR" && module load cuda
        RATES=(0.1 "1e-3 x")
        export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
        uv run --frozen a.py --lr "${RATES[$((SLURM_ARRAY_TASK_ID / 4))]}" -s$SLURM_ARRAY_TASK_ID
        #SBATCH --mem=9G
    """
    planned = imported(SBATCH + dedent(script))
    rates = {"1": "0.1", "3": "0.1", "5": "1e-3 x"}
    assert commands(planned) == [["python", "a.py", "--lr", r, f"-s{n}"] for n, r in rates.items()]
    assert planned["units"][2]["env"] == {"OMP_NUM_THREADS": "3", "SLURM_ARRAY_TASK_ID": "5"}
    assert planned["at_once"] == 2
    assert all(left in planned["notes"] for left in ("--mem=9G", "uv run", "module load cuda"))


def test_shell_code_stays_as_written_but_for_what_packjob_does(imported):
    kept = "if [ -d /data/x ]; then\n  %s\nfi\ncat <<END\nmodule load {{a}}\n\nDon't.\nEND\n%sa $X"
    body = kept % ("conda activate a", "mpirun -np 1 --mca a b ")
    planned = imported(f"{BSUB}-J 'a[2,4]' -n 4\nexport A=1\n{body}\n#BSUB -R span[ptile=2]")
    unit = planned["units"][1]
    assert unit["command"] == ["bash", "-c", kept % (":", "")]
    assert unit["env"] == {"A": "1", "LSB_JOBINDEX": "4"}
    assert has(unit, nodes=2, tasks_per_node=1, cpus=2)
    assert "job: $X" in planned["notes"]
    assert "job: /data" in planned["notes"]


@pytest.mark.parametrize(
    ("script", "asked"),
    [
        (
            SBATCH + "-N2 -n8 --gpus=a100:4 --mem-per-gpu=3g\nsrun a",
            {"tasks_per_node": 4, "gpus": 2, "memory_mib": 6144},
        ),
        (
            SBATCH + "--ntasks 4 --mem-per-cpu 1G # four\na",
            {"tasks_per_node": 1, "cpus": 4, "memory_mib": 4096},
        ),
        (
            SBATCH + "--gres=gpu:t4:2 --cpus-per-gpu=3 --part=p -t 2-3\na",
            {"cpus": 6, "gpu_type": "t4", "queue": "p", "time_s": 183600},
        ),
        (
            BSUB + "-n2 -W 2:00 -gpu num=2/task:gmodel=A100 -M 3GB\na",
            {"gpus": 4, "time_s": 7200, "memory_mib": 3072},
        ),
        (
            BSUB + "-R 'rusage[mem=2G,ngpus_physical=1] affinity[core(4)]' -x\na",
            {"gpus": 1, "cpus": 4, "memory_mib": 2048, "exclusive": True},
        ),
        (BSUB + "-gpu -\na", {"gpus": 1}),
    ],
)
def test_requests_are_counted_by_the_node_and_the_task(imported, script, asked):
    assert has(imported(script)["units"][0], **asked)


@pytest.mark.parametrize(
    "content",
    [
        SUBMIT + 'environment = "API_KEY=s3cr3t-value MAX_TOKENS=7"\n+Password = "s3cr3t-value"',
        SUBMIT + "key = s3cr3t-value\nargs = --api-key $(key)\nenv = MAX_TOKENS=7",
        SUBMIT + "args = --with $ENV(API_KEY)\nenv = MAX_TOKENS=7",
        SBATCH + "--export=ALL,API_KEY=s3cr3t-value,MAX_TOKENS=7\na",
        SBATCH
        + "-c1\nexport MAX_TOKENS=7\ndate\nAPI_KEY='s3cr3t-value' a\nml b API_KEY=s3cr3t-value",
    ],
)
def test_a_secret_is_named_and_not_copied(imported, monkeypatch, content):
    monkeypatch.setenv("API_KEY", "s3cr3t-value")
    planned = imported(content)
    assert "s3cr3t" not in json.dumps(planned)
    assert (planned["secrets"], planned["units"][0]["env"]) == (["API_KEY"], {"MAX_TOKENS": "7"})


@pytest.mark.parametrize(
    "words", [f"-t {TOKEN}", "--password=q7z", "--password q7z", "s3://a:q7z@b"]
)
def test_a_secret_among_the_arguments_comes_from_a_variable(imported, words):
    planned = imported(f"{SUBMIT}args = {words} --eos-token end $(Cluster)")
    (name,), (script,) = planned["secrets"], commands(planned)[0][-1:]
    assert f'"${{{name}}}"' in script
    assert script.endswith(" --eos-token end 1")
    assert not any(secret in json.dumps(planned) for secret in (TOKEN, "q7z"))


@pytest.mark.parametrize(
    ("lines", "arguments"),
    [
        ("a.txt --b=./a.txt b.txt\ntransfer_input_files = d/a.txt", "d/a.txt --b=d/a.txt b.txt"),
        ("a.txt b.txt\ntransfer_input_files = d/", "d/a.txt b.txt"),
        ("train/x train\ntransfer_input_files = d/train", "d/train/x train"),
        ("a.txt\ninitialdir = d\ntransfer_input_files = a.txt", "d/a.txt"),
        ("./a.txt\ntransfer_input_files = ../a.txt", "./a.txt"),
        ("a.txt\ntransfer_input_files = d/a.txt\npreserve_relative_paths = true", "a.txt"),
    ],
)
def test_an_argument_follows_the_input_that_it_names(imported, lines, arguments):
    planned = imported(f"{SUBMIT}arguments = {lines}", {"d/a.txt": ""})
    assert commands(planned) == [["./run.sh", *arguments.split()]]


def test_standard_input_is_sent_from_each_jobs_own_folder(imported):
    planned = imported(SUBMIT + "initialdir = d$(Process)\ninput = in\nqueue 2")
    assert [command[2] for command in commands(planned)] == [f"./run.sh < d{n}/in" for n in "01"]
    assert "inputs: [d0/in, d1/in]" in planned["text"]


@pytest.mark.parametrize(("written", "started"), [("../bin/a", "./a"), ("build/a", "build/a")])
def test_a_program_that_a_snapshot_may_lack_is_sent(imported, written, started):
    planned = imported(f"executable = {written}", {"build/a": b"\x7fELF"})
    assert commands(planned) == [[started]]
    assert f"inputs: [{written}]" in planned["text"]


def test_an_ad_in_the_long_form_is_read_as_an_ad(imported):
    ad = """\
        Arguments = "'a b' \\"q\\" %d"
        ClusterId = 12
        Cmd = "/home/a/run.sh"
        Iwd = "/home/a"
        Rank = 0.0
        RequestCpus = 2
        Requirements = (HasX) && (TARGET.Arch == "X86_64")
        TransferOutput = ""

    """
    planned = imported(f"$ condor_q -l\n{ad % 0}{ad % 1}")
    assert commands(planned) == [["./run.sh", "a b", '"q"', n] for n in "01"]
    assert has(planned["units"][1], cpus=2)
    assert planned["units"][1]["htcondor"]["requirements"] == ["HasX"]
    assert "job:1: $ condor_q -l" in planned["notes"]


def test_a_script_that_works_elsewhere_finds_its_way_back(imported):
    body = 'cd $TMPDIR\ncp "$SLURM_SUBMIT_DIR/in" out\ncd $SLURM_SUBMIT_DIR\ncp $TMPDIR/out .'
    planned = imported(f"{SBATCH}-c1\ncd $SLURM_SUBMIT_DIR\n{body}")
    assert commands(planned) == [
        ["bash", "-eo", "pipefail", "-c", f"export SLURM_SUBMIT_DIR=$PWD\n{body}"]
    ]
    own = "mkdir /scratch/$LSB_JOBID\ncd /scratch/$LSB_JOBID\na"
    assert commands(imported(f"{BSUB}-n 1\n{own}")) == [["bash", "-eo", "pipefail", "-c", own]]


@pytest.mark.parametrize(
    ("content", "notes"),
    [
        (SBATCH + "\u2013mem=4G\na", "import again.\n    job:2: #SBATCH \u2013mem=4G"),
        (BSUB + "-n 1\na \u201cb c\u201d", "import again.\n    job:3: a"),
        (SUBMIT + "args = \u201ca b\u201d", "import again.\n    job:2: args"),
        (SBATCH + "-c1\nsrun singularity run a.sif", "no such command.\n    job:3: srun"),
        ("executable = /opt/bin/python\nargs = a.py", "\n    job:1: /opt/bin/python"),
    ],
)
def test_what_would_not_work_as_it_stands_is_pointed_out(imported, content, notes):
    assert notes in imported(content)["notes"]


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("curl -s -u a:s3cr3t-x b", "curl -s -u a:${CURL_PASSWORD} b"),
        ("curl -u 'a:s3cr3t-x' b", "curl -u 'a:'\"${CURL_PASSWORD}\"'' b"),
        ("a -H 'X-Api-Key: s3cr3t-x'", "a -H 'X-Api-Key: '\"${HEADER_TOKEN}\"''"),
        ("sshpass -p 's3cr3t x' a", 'sshpass -p "${SSH_PASSWORD}" a'),
        ("mysql -u a -ps3cr3t-x b", "mysql -u a -p${MYSQL_PASSWORD} b"),
        ("MYSQL_PWD=s3cr3t-x a", "MYSQL_PWD=${MYSQL_PWD} a"),
        ("docker login -u a -p s3cr3t-x", "docker login -u a -p ${REGISTRY_PASSWORD}"),
        ("wandb login --relogin " + "s3cr3t" * 6, "wandb login --relogin ${WANDB_API_KEY}"),
        ("a https://hooks.slack.com/services/" + "s3cr3t/" * 4, "a ${WEBHOOK_URL}"),
    ],
)
def test_a_secret_in_a_usual_command_comes_from_a_variable(imported, line, kept):
    planned = imported(f"{SBATCH}-c1\ndate\n{line}")
    assert commands(planned) == [["bash", "-eo", "pipefail", "-c", f"date\n{kept}"]]
    assert [name in kept for name in planned["secrets"]] == [True]
    assert "s3cr3t" not in json.dumps(planned)


@pytest.mark.parametrize(
    ("content", "kept"),
    [
        (f"{SUBMIT}request_memory = {HUGE}", "only HTCondor can evaluate it"),
        (f"{SUBMIT}require_gpus = GlobalMemoryMb >= {HUGE}", "require_gpus: GlobalMemoryMb >= 99"),
        (f"{SUBMIT}periodic_hold = {'(' * 2000}a{')' * 2000}", "periodic_hold: (((("),
        ('ClusterId = 1\nCmd = "a"\nX = 1\u0663', "+X: 1\u0663"),
        (f"{BSUB}-M 1G/ta\u017fk\na", "Set `memory`"),
    ],
    ids=["size", "gpu", "brackets", "digit", "letter"],
)
def test_a_value_that_is_past_reading_is_left_to_the_scheduler_or_the_user(imported, content, kept):
    assert kept in " ".join(imported(content)["text"].replace("#", "").split())


def test_a_name_or_a_program_that_packjob_would_refuse_is_left_out(imported):
    planned = imported(f"{SBATCH}-c1\nmpirun -x 'a b=1' -x C=2 a")
    assert planned["units"][0]["env"] == {"C": "2"}
    assert '"a b" is not a valid name' in planned["notes"]
    assert "job: command:" in imported(f"{SBATCH}-c1\n'' a", {"train.py": ""})["notes"]


def test_nothing_in_a_file_is_run(imported, write):
    assert "touch ran" in imported(SUBMIT + "include command : touch ran")["notes"]
    assert commands(imported(SBATCH + "-c1\na $(touch ran)")) == [
        ["bash", "-eo", "pipefail", "-c", "a $(touch ran)"]
    ]
    assert not (write({}) / "ran").exists()


def test_an_existing_file_is_replaced_only_on_request(packjob, write):
    own = write({"job": SUBMIT + "log = a", "packjob.yaml": "name: mine"}) / "packjob.yaml"
    assert packjob("import", "job").code == 2
    assert "command: ./run.sh" in packjob("import", "--dry-run", "job").stdout
    assert own.read_text() == "name: mine"
    assert "job:2: log = a" in packjob("import", "--force", "job").stderr
    assert commands(packjob("plan", "--json").json) == [["./run.sh"]]


@pytest.mark.parametrize(
    ("content", "notes"),
    [
        ("Dear diary", "job: it has no `executable`"),
        ("#SBATCH\n-c1", "job: it has no `executable`"),
        pytest.param("a=" * 20_000, "job: it has no `executable`", id="settings"),
        pytest.param(f"{BSUB}-n 1\n{' ' * 50_000}ml a", "job: it runs nothing", id="blanks"),
        (b"\x7fELF\0\1", "job: not text"),
        ("[]", "job: it makes no job"),
        ('[{"Cmd": "a",', "job:1: not valid JSON"),
        (SUBMIT + "queue x from touch ran |", "job:2: its jobs come from a command"),
        (SUBMIT + "queue x from nowhere", 'job:2: there is no file "nowhere"'),
        (SUBMIT + "queue 999999999", "job:2: it makes more jobs than"),
        (SUBMIT + "request_memory = 4G # four", "job:2: request_memory: HTCondor would refuse"),
        (SUBMIT + 'args = "a \'b"', "job:2: arguments: a single quote is never closed"),
        (SUBMIT + "a = $(b)\nb = $(a)\nargs = $(a)", "job:4: its macros refer to each other"),
        (SUBMIT + "a = x\n" + "a = $(a)$(a)\n" * 30, "it grows past 100,000 characters"),
        (SUBMIT + "include : job", "more than 100 files are included"),
        (r'[{"Cmd": "a", "Args": "\ud800"}]', r"job: Args: '\ud800' is only half"),
        (r'[{"Cmd": "a", "Args": "\u0000"}]', "job: Args: a NUL character"),
        pytest.param(f"{SUBMIT}if version > {HUGE}", "neither true nor false", id="version"),
        pytest.param(
            f"{SUBMIT}gpus_minimum_runtime = 1.{HUGE[:4300]}", "not a CUDA version", id="cuda"
        ),
        pytest.param(f"{SUBMIT}queue {'a ' * 5000}1 in x", "has no count", id="names"),
        (SBATCH + "--time=soon\na", 'job:2: --time: "soon" is not a time'),
        (SBATCH + "-a 0-999999999\na", "a sweep has at most 100,000 units"),
        (BSUB + "-n 1\nmodule load a", "job: it runs nothing"),
    ],
)
def test_bad_input_is_refused_with_its_place(packjob, write, content, notes):
    folder = write({"job": content})
    outcome = packjob("import", "job")
    assert (outcome.code, [path.name for path in folder.iterdir()]) == (2, ["job"])
    assert notes in outcome.stderr


PIECES = st.sampled_from([*"{}$'\"\\ \n\t#:,-~01a\x85é", "{{", "}}", "{{x}}", "null"])
TEXTS = st.lists(PIECES, max_size=5).map("".join)


@settings(max_examples=40)
@given(st.lists(st.tuples(TEXTS, st.lists(TEXTS, max_size=2)), min_size=1, max_size=3), TEXTS)
def test_any_jobs_come_back_from_their_sweep_as_they_were(tmp_path_factory, rows, shared):
    wanted = [(["a", shared + x + shared, *words], {"A": x, "B": shared}) for x, words in rows]
    jobs = [
        Job({COMMAND: words} | {("env", name): env[name] for name in env}, {"x": env["A"]})
        for words, env in wanted
    ]
    folder = tmp_path_factory.mktemp("folded")
    (folder / "packjob.yaml").write_text(
        rendering.render(JobMerger(jobs, "", Notes()).table(), "", [])
    )
    assert [(unit.command, unit.env) for unit in plan_of(folder).units] == wanted


def test_a_script_that_handles_a_failure_itself_still_gets_to(imported):
    (command,) = commands(imported(f"{SBATCH}-c1\nfalse\ncode=$?\necho copied\nexit $code"))
    done = subprocess.run(command, capture_output=True)
    assert (done.returncode, done.stdout) == (1, b"copied\n")


def test_any_other_script_ends_at_its_first_failure_and_the_import_says_so(imported):
    planned = imported(f"{SBATCH}-c1\nfalse\necho finished")
    assert subprocess.run(commands(planned)[0]).returncode == 1
    assert "fails the job" in planned["notes"]


def test_a_line_that_lost_its_backslash_is_named(imported):
    with pytest.raises(InputError, match=r'job:4: bash would run "--lr" .* backslash'):
        imported(f"{SBATCH}-c1\npython train.py\n  --lr 0.1\n")
