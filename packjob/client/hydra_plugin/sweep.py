"""Submit a batch of a Hydra sweep as one run, and give its sweeper what the jobs returned."""

from __future__ import annotations

import copy
import functools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus, filter_overrides
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf, open_dict, read_write

from packjob.client import calls
from packjob.client.archive import Call
from packjob.client.hydra_plugin import task

# They describe this machine, and would make the job need each plugin that is installed here.
_NOT_SENT = ("ConfigStore", "GlobalHydra", "HydraConfig", "SourcesRegistry")

log = logging.getLogger(__name__)


class Sweep:
    def __init__(self, context: HydraContext, function: TaskFunction, config: DictConfig) -> None:
        self._context, self._function, self._config = context, function, config

    def launch(
        self,
        overrides: Sequence[Sequence[str]],
        first: int,
        keywords: Mapping[str, object],
        of_submitit: Mapping[str, object],
    ) -> list[JobReturn]:
        folder = Path(str(self._config.hydra.sweep.dir)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        # By default a sweep's folder is multirun/DAY/TIME, beside those of earlier sweeps.
        sweeps = [folder, *(it.parent for it in folder.parent.parent.glob("*/*/multirun.yaml"))]
        parameters = dict(of_submitit)
        settings = {
            "stderr_to_stdout": parameters.pop("stderr_to_stdout", False),
            # An app that was written for submitit's launcher may ask for its JobEnvironment.
            "submitit_folder": str(calls.Options(keywords).in_job(folder)),
        }
        options = calls.Options(keywords, parameters, settings, ["hydra"], folder, sweeps)
        configs = [
            self._composed(own, number, options.in_job(folder))
            for number, own in enumerate(overrides, first)
        ]
        function = functools.partial(task.run, self._function, self._context.callbacks, _state())
        variables = [dict(self._swept(own)) for own in overrides]
        run = calls.submit([Call(function, [each], {}) for each in configs], options, variables)
        for number, own in enumerate(overrides, first):
            log.info("\t#%d : %s", number, " ".join(filter_overrides(own)))
        try:
            run.wait()
        except KeyboardInterrupt:
            run.say_that_it_goes_on()
            raise
        for index in range(run.count):
            run.copy_outputs(index, folder)
        return [_returned(run, index, each) for index, each in enumerate(configs)]

    def _composed(self, overrides: Sequence[str], number: int, folder: Path) -> DictConfig:
        config = self._context.config_loader.load_sweep_config(self._config, list(overrides))
        with read_write(config.hydra), open_dict(config.hydra):
            config.hydra.job.num, config.hydra.sweep.dir = number, str(folder)
            for key in ("sweeper", "launcher"):  # as plain tables, which need no plugin's classes
                config.hydra[key] = OmegaConf.to_container(config.hydra.pop(key), enum_to_str=True)
        return config

    def _swept(self, overrides: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Yield the overrides that the sweeper has chosen. Others may be private."""
        for text in filter_overrides(overrides):
            if text not in self._config.hydra.overrides.task:
                name, _, value = text.partition("=")
                yield name.lstrip("+~"), value


def _state() -> Any:
    state = Singleton.get_state()
    kept = {kind: it for kind, it in state["instances"].items() if kind.__name__ not in _NOT_SENT}
    return {**state, "instances": kept}


def _returned(run: calls.CallRun, index: int, config: DictConfig) -> JobReturn:
    own = copy.deepcopy(config)
    with read_write(own), open_dict(own):
        del own["hydra"]
    found = JobReturn(
        overrides=list(config.hydra.overrides.task),
        cfg=own,
        hydra_cfg=OmegaConf.masked_copy(config, "hydra"),
        working_dir=str(run.outputs(index)),
        task_name=config.hydra.job.name,
    )
    try:
        found.return_value, found.status = run.result(index), JobStatus.COMPLETED
    except Exception as error:
        found.return_value, found.status = error, JobStatus.FAILED
    return found
