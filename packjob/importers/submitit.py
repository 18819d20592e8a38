"""Translate the parameters of submitit's executors into packjob's keywords."""

import functools
import re
import shlex
from collections.abc import Mapping
from typing import Any

from packjob import progress
from packjob.errors import InputError, suggestion
from packjob.spec.parsing import quantities

# Of two names for one keyword, the later is Slurm's own, which wins as it does in submitit.
_RENAMED = {
    "name": "name",
    "job_name": "name",
    "nodes": "nodes",
    "cpus_per_task": "cpus",
    "tasks_per_node": "tasks_per_node",
    "ntasks_per_node": "tasks_per_node",
    "num_gpus": "gpus",
    "gpus_per_node": "gpus",
    "array_parallelism": "at_once",
}
_COMPUTED = (
    *("timeout_min", "time", "mem_gb", "mem", "mem_per_cpu", "mem_per_gpu", "gres"),
    *("gpus_per_task", "cpus_per_gpu", "signal_delay_s", "setup", "teardown", "exclusive"),
)
_OF_SLURM = (
    *("partition", "account", "qos", "constraint", "comment", "exclude", "nodelist", "wckey"),
    *("mail_type", "mail_user", "additional_parameters", "srun_args", "use_srun"),
)
_OF_THE_TABLE = ("qos", "constraint", "reservation")
_UNUSED = {
    "python": "the job has the Python of its image",
    "max_pickle_size_gb": "packjob has a limit of its own",
    "max_num_timeout": "a Hydra job goes on only with `checkpoint`",
    "submitit_folder": "the logs are in the run's folder",
}


class Translation:
    """Each parameter is used, or else is reported or refused."""

    def __init__(self, parameters: Mapping[str, Any], scheduler: str) -> None:
        self._given = {name: value for name, value in parameters.items() if value not in ([], {})}
        self._check_names()
        self.keywords: dict[str, Any] = {
            keyword: self._given[name] for name, keyword in _RENAMED.items() if name in self._given
        }
        self._add_gpus()
        self._add_memory()
        self._add_times()
        if (exclusive := self._given.get("exclusive")) is not None:
            self.keywords["exclusive"] = "false" if exclusive == "false" else "true"
        of_slurm = {name: self._given[name] for name in _OF_SLURM if name in self._given}
        if scheduler == "slurm":
            self._add_slurm(of_slurm)
        elif of_slurm:
            _warn(f"this site has no Slurm, so it ignores {', '.join(of_slurm)}.")

    @property
    def wrapper(self) -> list[str]:
        """Return the words that run `setup` and `teardown` around a command, as sbatch would."""
        before, after = (self._given.get(name, []) for name in ("setup", "teardown"))
        if not (before or after):
            return []
        middle = ['"$@"', "code=$?", *after, 'exit "$code"'] if after else ['exec "$@"']
        script = "\n".join([*before, *middle])
        return ["bash", "-c", script.replace("{{", "{{ '{{' }}"), "bash"]

    def _check_names(self) -> None:
        known = {*_RENAMED, *_COMPUTED, *_OF_SLURM}
        if "dependency" in self._given:
            raise InputError(
                "submitit's dependency: packjob's job ids are not Slurm's. Wait for the earlier "
                "job in your program, or write a pipeline with `steps`."
            )
        for name in self._given.keys() - known - _UNUSED.keys():
            raise InputError(f"submitit's {name}: it is unknown. {suggestion(name, known)}")
        for name in self._given.keys() & _UNUSED.keys():
            _warn(f"{name} is ignored, since {_UNUSED[name]}.")

    def _add_gpus(self) -> None:
        given, keywords = self._given, self.keywords
        if per_task := given.get("gpus_per_task"):
            keywords["gpus"] = str(_count("gpus_per_task", per_task) * self._tasks)
        if gres := given.get("gres"):
            if not (found := re.fullmatch(r"gpu(?::([^:,]*[^:,\d][^:,]*))?(?::(\d+))?", gres)):
                raise InputError(
                    f'submitit\'s gres: packjob reads only gpu[:TYPE][:COUNT], not "{gres}". '
                    "Put other resources in additional_parameters."
                )
            keywords |= {"gpus": found[2] or "1"} | ({"gpu_type": found[1]} if found[1] else {})
        if per_gpu := given.get("cpus_per_gpu"):
            total = _count("cpus_per_gpu", per_gpu) * self._keyword("gpus")
            keywords["cpus"] = str(-(-total // self._tasks))

    def _add_memory(self) -> None:
        if gigabytes := self._given.get("mem_gb"):
            self.keywords["memory"] = f"{gigabytes}G"
        counts = {
            "mem": 1,
            "mem_per_cpu": self._keyword("cpus") * self._tasks,
            "mem_per_gpu": self._keyword("gpus"),
        }
        for name in filter(self._given.__contains__, counts):
            if not (found := re.fullmatch(r"(?i)([1-9]\d*)([KMGT]?)B?", self._given[name])):
                raise InputError(f"submitit's {name}: expected an amount. Write one like 16G.")
            self.keywords["memory"] = f"{int(found[1]) * counts[name]}{found[2] or 'M'}"

    def _add_times(self) -> None:
        try:
            time = self._given.get("time", self._given.get("timeout_min", "0"))
            if seconds := quantities.slurm_seconds(time):
                self.keywords["time"] = f"{seconds}s"
        except ValueError as error:
            raise InputError(f"submitit's time: {error}") from None
        if delay := self._given.get("signal_delay_s"):
            self.keywords["grace"] = f"{delay}s"

    def _add_slurm(self, given: dict[str, Any]) -> None:
        extra = given.pop("additional_parameters", {})
        given = given | {name.replace("-", "_"): value for name, value in extra.items()}
        for name, keyword in (("partition", "queue"), ("account", "account")):
            if name in given:
                self.keywords[keyword] = given.pop(name)
        table: dict[str, object] = {n: given.pop(n) for n in _OF_THE_TABLE if n in given}
        srun: dict[str, object] = {}
        if arguments := given.pop("srun_args", []):
            srun["options"] = [word for each in arguments for word in shlex.split(each)]
        if given.pop("use_srun", "true") == "false":
            srun["skip"] = "true"
        options = [
            f"--{name.replace('_', '-')}" + ("" if value == "true" else f"={value}")
            for name, value in given.items()
        ]
        stages = {"sbatch": {"options": options} if options else {}, "srun": srun}
        if options or srun:
            table["stages"] = stages
        if table:
            self.keywords["slurm"] = table

    @property
    def _tasks(self) -> int:
        return self._keyword("tasks_per_node")

    def _keyword(self, name: str) -> int:
        return _count(name, self.keywords.get(name, "1")) or 1


@functools.cache
def _warn(text: str) -> None:
    """Say it once, since a program gives the same parameters to each of its jobs."""
    progress.say(f"Warning: {text}")


def _count(name: str, text: str) -> int:
    if not text.isdecimal():
        raise InputError(f'submitit\'s {name}: "{text}" is not a whole number. Write one like 2.')
    return int(text)
