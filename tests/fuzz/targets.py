"""The parsers, each reached as a command reaches it. A target runs in an empty folder."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import typer

from packjob import folders, records
from packjob.backends import inventory
from packjob.backends.htcondor import inventory as htcondor
from packjob.backends.htcondor.status import events
from packjob.backends.lsf.status import states
from packjob.build.archives import entries
from packjob.build.archives.contents import Contents
from packjob.build.archives.layer import LayerStream
from packjob.build.lock import environment_spec
from packjob.cli.main import app
from packjob.errors import InputError, PackjobError
from packjob.pins import Package, Python
from packjob.runs.results import formats, groups, rows
from packjob.runs.results.columns import Columns
from packjob.runs.results.problems import Problems
from packjob.runs.results.unit_files import UnitFiles
from packjob.spec.project import Project
from packjob.store.cache import Cache
from packjob.transport.base import Reply
from tests import archives
from tests.fuzz import seeds
from tests.unit import test_gpu_inventory as listings

KEPT = sorted(Path(__file__).parents[1].glob("formats/*/project"))[-1]
RUN = "packjob-runs/latest"
PLANS = ("plan", "variables", "sweeps", "roles", "gpu_fit", "batch_script", "submit_file", "lsf")
EXPRESSIONS = [
    "a + 2 * (b // 3) ** 2 % 5",
    "[a, b] | max | round(1)",
    "a if a > 1 else 'x' ~ b[1:]",
]
PYLOCK = """\
lock-version = "1.0"
created-by = "pip"
requires-python = ">=3.9"
[[packages]]
name = "a"
version = "1"
wheels = [{path = "a-1-py3-none-any.whl", hashes = {sha256 = "00"}}]
"""
POETRY_LOCK = """\
[[package]]
name = "a"
version = "1.0"
files = [{file = "a.whl", hash = "sha256:00"}]
[[package]]
name = "a"
version = "2.0"
[[package]]
name = "b"
version = "1"
source = {type = "git", url = "file:///b", reference = "main", resolved_reference = "0a"}
"""
EVENTS = (
    "001 (7.000.000) 2027-01-01 10:00:00 Job executing on host: <?alias=a>\n...\n"
    "006 (7.000.000) 2027-01-01 10:00:01 Image size\n\t9  -  MemoryUsage of job (MB)\n...\n"
    "012 (7.001.000) 2027-01-01 10:00:02 Job was held.\n\tWhy\n\tCode 34 Subcode 104\n...\n"
)
SLOTS = [
    listings.slot("a", "Partitionable", "Unclaimed", 5, "GPU-a,GPU-b", TotalSlotCpus=8),
    listings.slot("a", "Dynamic", "Claimed", 1, "GPU-a", RemoteOwner="ann@lab"),
    listings.slot("b", "Static", "Unclaimed", 8, GPUs=2),
]
DEVICE = {"DeviceName": "T4", "GlobalMemoryMb": 9, "Capability": 7.5, "MaxSupportedVersion": 12040}
ANSWERS = {
    "lsf": listings.LSF,
    "slurm": listings.SLURM,
    "htcondor": {
        " ".join(htcondor.SLOTS): "\n".join(SLOTS),
        " ".join(htcondor.DEVICES): json.dumps([{"Machine": "a", "GPUs_GPU_a": DEVICE}]),
    },
}


@dataclass(frozen=True)
class Target:
    seeds: list[bytes]
    read: Callable[[bytes], object]


def every():
    yamls = seeds.files("packjob.yaml", "golden/*.yaml") + seeds.of_docs()
    yamls += seeds.of_tests(*PLANS, like=r"(?m)^\s*[a-z_]+:\s")
    words, dependencies = (
        seeds.of_tests("import"),
        seeds.of_tests("environment_spec", "dependency_files"),
    )
    tomls = [each for each in dependencies if b"[" in each]
    amounts = seeds.of_tests("quantities", like=r"\d")
    ads = [json.loads(each) for each in seeds.files("htcondor-*.json", "htcondor/*.json")]
    ad = {"ClusterId": 1, "ProcId": 0, "Cmd": "/a/b", "Iwd": "/a", "JobUniverse": 5}
    ads = [ad | job for each in ads for job in (each if isinstance(each, list) else [each])]
    found = {
        "packjob.yaml": Target(yamls, partial(_plan, "packjob.yaml")),
        "site": Target(seeds.files("sites/*.yaml") + yamls, _site),
        "expression": Target([each.encode() for each in EXPRESSIONS], _expression),
        "time": Target(amounts, partial(_flag, "--time=")),
        "memory": Target(amounts, partial(_flag, "--memory=")),
        "sweep-flag": Target([b'a=1,"2,""3", 4'], partial(_flag, "--sweep=")),
        "submit-file": Target(seeds.files("*.sub") + _after("executable = a\n", words), _import),
        "job-ad": Target([json.dumps([each]).encode() for each in ads], _import),
        "long-ad": Target(list(map(_long, ads)), _import),
        "sbatch": Target(seeds.files("*.sbatch") + _after("#SBATCH -n 1\n", words), _import),
        "bsub": Target(seeds.files("*.bsub") + _after("#BSUB -n 1\n", words), _import),
        "metrics.json": Target(seeds.of_tests("results", like=r'^\{\s*"'), _metrics),
        "events": Target([EVENTS.encode()], lambda data: events.EventLog().add(data)),
        "bjobs": Target([_bjobs()], lambda data: states.rows(data.decode(errors="replace"))),
    }
    for name, sound in {
        "requirements.txt": seeds.files("requirements.txt", "requirements/*.txt") + dependencies,
        "environment.yml": seeds.files("environment.yml"),
        "pyproject.toml": seeds.files("pyproject.toml") + tomls,
        "main.py": seeds.files("*pep723/main.py")
        + [each for each in dependencies if b"///" in each],
        "pylock.toml": [PYLOCK.encode()],
        "poetry.lock": [POETRY_LOCK.encode()],
    }.items():
        found[name] = Target(sound, partial(_dependencies, name))
    for name in ("packjob.lock", f"{RUN}/run.json", f"{RUN}/units/lr=0.1/exit.json"):
        found[Path(name).name] = Target([(KEPT / name).read_bytes()], partial(_kept, name))
    for kind, answers in ANSWERS.items():
        for number, (call, answer) in enumerate(answers.items(), 1):
            found[f"{kind}-{number}"] = Target([answer.encode()], partial(_inventory, kind, call))
    return found | _packages()


def packjob(*words):
    _program().main(words, "packjob", standalone_mode=False)


@cache
def _program():
    return typer.main.get_command(app)


def _after(head, texts):
    return [head.encode() + text + b"\n" for text in texts]


def _long(ad):
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in ad.items()).encode()


def _bjobs():
    record = dict.fromkeys(states.FIELDS.upper().split(), "1") | {"STAT": "PEND"}
    return json.dumps({"RECORDS": [record]}).encode()


def _plan(name, data, *flags):
    Path("train.py").touch()
    Path(name).write_bytes(data)
    packjob("plan", *flags)


def _site(data):
    (folders.config() / "sites").mkdir(parents=True)
    _plan(folders.config() / "sites/lab.yaml", data, "--site=lab", "--gpus=1")


def _expression(data):
    _plan("packjob.yaml", b"vars: {a: 3, b: 2.5}\ncommand:\n- |\n  x {{ %s }}" % data)


def _flag(flag, data):
    _plan("train.py", b"", flag + data.replace(b"\0", b"").decode(errors="surrogateescape"))


def _import(data):
    Path("job").write_bytes(data)
    Path("train.py").touch()
    packjob("import", "job")
    try:
        packjob("plan")
    except InputError as error:
        raise AssertionError("packjob refuses what it has written") from error


def _dependencies(name, data):
    if name.endswith(".lock"):
        Path("pyproject.toml").write_text('[project]\ndependencies = ["a", "b @ git+file:///b"]')
    Path(name).write_bytes(data)
    asked = environment_spec.gather(Project.load(Path.cwd()))
    records.fingerprint(asked.inputs)
    asked.requirements().mentioned_lines("")


def _kept(name, data):
    shutil.copytree(KEPT, ".", symlinks=True, dirs_exist_ok=True)
    Path(name).write_bytes(data)
    of_lock = [["diff", name, str(KEPT / name)], ["lock", "--check"]]
    of_run = [["status"], ["results"], ["logs"], ["diff", "latest", "latest"]]
    for words in of_lock if name == "packjob.lock" else of_run:
        packjob(*words)
    if name != "packjob.lock":
        with suppress(PackjobError):  # it ends by starting a program, which no target may
            packjob("why")


def _metrics(data):
    Path("outputs").mkdir()
    Path("outputs/metrics.json").write_bytes(data)
    found = rows.gather([UnitFiles("a", "b", "done", 1, {}, 1, Path())], {}, problems := Problems())
    merged, columns = groups.by_unit(found), Columns.of(found, is_grouped=True)
    header, (cells,) = formats.as_cells(merged, columns, [], has_units=True)
    print(*problems.summary(), *header, *cells)
    print(formats.as_csv(merged, columns), formats.as_json(merged))


class _Cluster:
    name = "a mock"

    def __init__(self, answers):
        self._answers = answers

    def run(self, folder, command):
        call = " ".join(word for word in command[1:] if not word.startswith(("-uS", "-uL")))
        return Reply(0, self._answers.get(call, ""), "")


def _inventory(kind, call, data):
    cluster = _Cluster(ANSWERS[kind] | {call: data.decode(errors="replace")})
    taken = inventory.take(kind, cluster, inventory.Scope())
    return taken.users(), [node.group for node in taken.nodes]


def _packages():
    """Whole archives, and then the files in them that packjob reads."""
    files = {"a/b.py": b"print(1)\n" * 5000, "bin/c": b"#!python /old\n"}
    note = {"_path": "bin/c", "prefix_placeholder": "/old", "file_mode": "binary"}
    points = b"[console_scripts]\na = b.c:d.e [f]\n"
    link = json.dumps({"noarch": {"type": "python", "entry_points": ["a = b:c"]}}).encode()
    paths = {"info/paths.json": json.dumps({"paths": [note]}).encode(), "info/link.json": link}

    def old(name, data):
        _package("conda", archives.tar(files | paths | {name: data}, mode="w:bz2"))

    def wheel(name, data):
        _package("pypi", archives.wheel("a", {f"b-1.dist-info/{name}": data}))

    whole = [archives.conda(files, [note]), archives.tar(files | paths, mode="w:bz2")]
    return {
        "wheel": Target([archives.wheel("a", files)], partial(_package, "pypi")),
        "conda": Target(whole, partial(_package, "conda")),
        "deb": Target([archives.deb(files, {"d": "a"})], partial(_package, "debian")),
        "entry_points.txt": Target([points], partial(wheel, "entry_points.txt")),
        "RECORD": Target([b'a/b.py,sha256=0,1\n"c,d",,\n'], partial(wheel, "RECORD")),
    } | {Path(name).name: Target([data], partial(old, name)) for name, data in paths.items()}


def _package(source, data):
    blob = (own := Cache(folders.cache())).add([data])
    package = Package(source, "a", "1", "a", blob.sha256)
    contents = Contents(own, [package], Python("3.12.0", "lib/site-packages"))
    with contents.explain_errors():
        list(LayerStream(entries.as_tree(contents)))
