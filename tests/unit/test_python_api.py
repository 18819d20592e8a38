"""The keywords of the Python API, submitit's parameters, and what travels with a call."""

import os
import subprocess
import sys
import threading
from datetime import timedelta
from pathlib import Path

import grimp
import pytest

import packjob
from packjob.api import keywords
from packjob.client import archive, outcomes
from packjob.client.archive import Call
from packjob.client.keywords import CommandKeywords, as_text
from packjob.client.pickling import Writer, loads
from packjob.importers.submitit import Translation
from packjob.spec.flags import Flags
from packjob.spec.site import Site
from packjob.spec.tables.project_file import ProjectFile


def planned(folder, **given):
    job, _ = keywords.parse(as_text(given))
    return job.plan(job.load(folder), Site())


def test_importing_packjob_imports_nothing_else():
    code = "import sys; a = set(sys.modules); import packjob; print(*set(sys.modules) - a)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.partition(".")[0] for name in imported} <= {"packjob", "importlib", "warnings"}


def test_the_client_imports_only_what_its_own_package_has():
    graph = grimp.build_graph("packjob", include_external_packages=True)
    own = graph.find_descendants("packjob.client") | {"packjob.client", "packjob.errors"}
    used = {name for module in own for name in graph.find_modules_directly_imported_by(module)}
    others = {"cloudpickle", "submitit", "hydra", "omegaconf"}
    assert used - own - sys.stdlib_module_names == others


def test_the_typed_keywords_are_the_keys_and_flags():
    keys = {*ProjectFile.complete().model_fields, *Flags.model_fields} - {"version", "command"}
    assert set(CommandKeywords.__annotations__) == keys | {
        "project",
        "site",
        "scheduler",
        "runtime",
        "label",
        "tags",
    }


def test_keywords_override_the_file_and_tables_are_merged(write):
    folder = write({"packjob.yaml": "env: {A: 1, B: 1}\nsweep: {old: [1]}\nresources: {cpus: 2}"})
    given = {"env": {"B": True}, "time": timedelta(hours=1), "sweep": {"lr": (1e-5, 2)}}
    first, _ = planned(folder, command="train.py {{lr}}", gpus=None, **given).units
    assert (first.command, first.env) == (["python", "train.py", "1e-05"], {"A": "1", "B": "true"})
    assert (first.resources.cpus, first.resources.time_s) == (2, 3600)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"gpu": 1}, 'the keyword gpu: it is unknown. Did you mean "gpus"'),
        ({"memory": 16}, 'the keyword memory: "16" has no unit'),
        ({"resources": {"cpus": "x"}}, "the keyword resources.cpus: "),
        ({"sweep": {"lr": []}}, "the keyword sweep.lr: the list is empty"),
        ({"sweep": {"lr": [object()]}}, "the keyword sweep.lr: a value of type object"),
        ({"sweep": {"lr": range(10**12)}}, "the keyword sweep.lr: it has more than"),
        ({"sweep": [{"a": 1}, {"a": 1}]}, "the same as one in an earlier row"),
        ({"env": {"A": "\0"}}, "the keyword env.A: a NUL"),
        ({"vars": [1]}, "the keyword vars: "),
    ],
)
def test_a_wrong_keyword_is_named(write, given, message):
    with pytest.raises(packjob.InputError, match=message):
        planned(write({"packjob.yaml": "resources: {cpus: 2}"}), command="true", **given)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"timeout_min": 9, "time": "1-2", "mem_gb": 1.5}, {"time": "93600s", "memory": "1.5G"}),
        (
            {"ntasks_per_node": 2, "gpus_per_task": 2, "cpus_per_gpu": 3, "mem_per_cpu": "100"},
            {"tasks_per_node": "2", "gpus": "4", "cpus": "6", "memory": "1200M"},
        ),
        ({"gres": "gpu:a100:2"}, {"gpus": "2", "gpu_type": "a100"}),
        (
            {"partition": "p", "additional_parameters": {"qos": "q", "no-kill": True, "a": "b c"}},
            {
                "queue": "p",
                "slurm": {
                    "qos": "q",
                    "stages": {"sbatch": {"options": ["--no-kill", "--a=b c"]}, "srun": {}},
                },
            },
        ),
    ],
)
def test_submitits_parameters_become_keywords(given, expected):
    assert Translation(as_text(given), "slurm").keywords == expected


def test_no_parameter_of_submitits_slurm_executor_is_dropped_in_silence(reported):
    from submitit import SlurmExecutor

    values = {"gres": "gpu", "additional_parameters": {"a": "1"}}
    values |= dict.fromkeys(["setup", "teardown", "srun_args"], ("x",))
    for name in SlurmExecutor._valid_parameters() - {"stderr_to_stdout", "dependency"}:
        found = Translation(as_text({name: values.get(name, 2)}), "local")
        assert found.keywords or found.wrapper or name in reported.readouterr().err, name
    with pytest.raises(packjob.InputError, match="dependency"):
        Translation({"dependency": "afterok:1"}, "slurm")


def test_having_packjob_changes_no_other_cluster(tmp_path):
    import submitit

    assert submitit.AutoExecutor.which() != "packjob"
    renamed = submitit.AutoExecutor(tmp_path, cluster="local")._deprecated_args
    of_slurm = submitit.SlurmExecutor._valid_parameters()
    assert not any("packjob" in renamed.get(name, "") for name in of_slurm)


def test_a_call_names_the_modules_that_it_holds_or_imports_and_its_paths_move(tmp_path):
    def function(path):
        import yaml.parser  # noqa: F401

        return path

    calls = [Call(function, [tmp_path / "a", grimp.Layer], {})]
    caller = archive.write(path := tmp_path / "calls.pyz", calls, Writer(tmp_path), [], {})
    assert {"yaml.parser", grimp.Layer.__module__} <= caller["modules"].keys()
    assert archive.read_call(path, 0, Path("/work").joinpath).args[0] == Path("/work/a")


@pytest.mark.parametrize(
    ("argument", "message"),
    [(threading.Lock(), "an argument cannot be sent"), ("hf_" + "aB3" * 12, "like a secret")],
    ids=["lock", "token"],
)
def test_what_cannot_or_must_not_travel_is_refused(write, argument, message):
    from packjob.client import connection

    with pytest.raises(packjob.InputError, match=message):
        packjob.Executor(project=(folder := write({})), scheduler="local").submit(len, argument)
    connection._connection.close()
    assert not any(folder.iterdir())


def test_a_relative_path_in_a_result_leads_to_the_output_only_if_the_job_wrote_it(
    write, monkeypatch
):
    monkeypatch.chdir(work := write({"new": "", "old": "", "packjob-calls/calls.pyz": ""}))
    os.utime("old", (0, 946684800))
    outcomes.save_value([Path("new"), Path("old"), Path("none")], work, 0)
    assert outcomes.load(work, 0, Path("/project")).value == [
        work / "new",
        Path("old"),
        Path("none"),
    ]


def test_a_script_with_a_relative_name_can_be_sent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = sys.intern("main.py")
    monkeypatch.setattr(sys.modules["__main__"], "__file__", name, raising=False)
    assert loads(Writer(tmp_path).dumps(name), Path("/work").joinpath) == "/work/main.py"


def test_an_exception_that_cannot_be_loaded_still_gives_its_traceback(tmp_path):
    class OddError(Exception):
        def __init__(self, first, second):
            super().__init__(first)

    (tmp_path / "packjob-calls").mkdir()
    outcomes.save_error(OddError("cause", 2), tmp_path, 0)
    found = outcomes.load(tmp_path, 0, tmp_path)
    assert isinstance(found.value, packjob.PackjobError)
    assert "OddError: cause" in str(found.value.__cause__)
