"""Find the requests of a queued job that no machine meets, and suggest ones that fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from packjob import progress
from packjob.agent.gpus import Fit
from packjob.backends.machines import Gpu, Machine, Survey
from packjob.errors import suggestion
from packjob.runs.diagnosis.error_patterns import Finding
from packjob.spec.parsing import quantities
from packjob.spec.resources import Resources
from packjob.spec.tables import gpus

LEAST_MIB = 64


@dataclass(frozen=True)
class _Requirement:
    flag: str
    asked: float | None
    offered: Callable[[Machine], float | None]  # None: there is no limit, or none is known
    text: Callable[[float], str] = "{:g}".format
    least: float = 0  # with less than this no job can run

    def is_met(self, machine: Machine) -> bool:
        offered = self.offered(machine)
        return not self.asked or offered is None or offered >= self.asked


def unknown_queue(asked: Resources, survey: Survey, run: str) -> Finding | None:
    if not (asked.queue and survey.queues) or {*asked.queue.split(",")} <= {*survey.queues}:
        return None
    summary = f'There is no queue "{asked.queue}". {suggestion(asked.queue, survey.queues)}'
    return Finding("unmet", summary, f"Name another: `packjob retry {run} --queue NAME`.")


def unmet_request(asked: Resources, fit: Fit | None, survey: Survey, run: str) -> Finding | None:
    """Return what keeps a job queued, testing each request on the machines that are left."""
    machines, flags, lines = survey.machines, [], []
    names = ", ".join(sorted({gpu.name for machine in machines for gpu in machine.gpus}))
    if asked.gpus and names and asked.gpu_type:
        machines = _with_gpus(machines, partial(_is_a, asked.gpu_type))
        if not machines:
            summary = f"No machine has a GPU named {asked.gpu_type}. There are: {names}."
            return Finding("unmet", summary, f"Choose one: `packjob retry {run} --gpu-type MODEL`.")
    if (
        asked.gpus
        and names
        and fit
        and not (machines := _with_gpus(machines, partial(_can_run, fit)))
    ):
        summary = f"No matching GPU can run the locked {fit}. There are: {names}."
        return Finding("gpu", summary, "Ask for another --gpu-type, or lock another CUDA build.")
    for required in _requirements(asked) if machines else ():
        if not any(map(required.is_met, machines)):
            best = max(required.offered(machine) or 0 for machine in machines)
            if best < required.least:
                return _undeclared(required, best, survey, run)
            machines = [machine for machine in machines if (required.offered(machine) or 0) == best]
            flags.append(f"--{required.flag} {required.text(best)}")
            lines.append(
                f"It asks for {required.flag} {required.text(required.asked or 0)}, "
                f"and the most that a fitting machine has is {required.text(best)} "
                f"({machines[0].name})."
            )
        else:
            machines = list(filter(required.is_met, machines))
    if 0 < (count := len({machine.name for machine in machines})) < asked.nodes:
        flags.append(f"--nodes {count}")
        lines.append(f"It asks for {asked.nodes} nodes, and {progress.counted(count, 'node')} fit.")
    if flags:
        advice = f"Ask for less: `packjob retry {run} {' '.join(flags)}`."
        return Finding("unmet", f"No machine can run it. {' '.join(lines)}", advice)
    if survey.unmet:
        advice = "Change it in packjob.yaml or the site's file, then cancel and submit again."
        return Finding("unmet", "No machine meets this requirement:", advice, survey.unmet[:3])
    return _blocked(survey.holdup, run) if survey.holdup else None


def _undeclared(required: _Requirement, best: float, survey: Survey, run: str) -> Finding:
    """Explain a request for which the machines declare less than any job needs."""
    if required.flag == "cpus":
        summary = "No machine has a CPU for each of its tasks on a node."
        return Finding(
            "unmet", summary, f"Ask for fewer: `packjob retry {run} --tasks-per-node N`."
        )
    summary = (
        f"It asks for {required.flag} {required.text(required.asked or 0)}, and the machines "
        f"declare no usable {required.flag} ({best:g} MiB), so the scheduler cannot grant it."
    )
    remedy = {
        "memory": survey.memory_remedy or "Choose another --queue",
        "disk": "Take `disk` out of `resources` and the flags",
    }[required.flag]
    advice = f"{remedy} and run `packjob submit` again, or ask the admin to declare the size."
    return Finding("unmet", summary, advice)


def _blocked(cause: str, run: str) -> Finding:
    if "quota" in cause:
        advice = f"Wait for other jobs to end, or ask for less: `packjob retry {run} --cpus N`."
        return Finding("quota", "It does not fit in your quota:", advice, [cause])
    advice = (
        "If this is temporary, wait. Otherwise change the request, run `packjob cancel` and "
        "submit again."
    )
    return Finding("queued", "The cluster has not started it:", advice, [cause])


def unmet_flag(asked: Resources, fit: Fit | None, machine: Machine) -> str | None:
    """Return the flag of the first request that the machine does not meet."""
    tests: dict[str, Callable[[Gpu], bool]] = {}
    if asked.gpu_type:
        tests["gpu-type"] = partial(_is_a, asked.gpu_type)
    if fit:
        tests["gpu-fit"] = partial(_can_run, fit)
    for flag, fits in tests.items() if asked.gpus and machine.gpus else ():
        if not (machine := replace(machine, gpus=list(filter(fits, machine.gpus)))).gpus:
            return flag
    return next(
        (required.flag for required in _requirements(asked) if not required.is_met(machine)), None
    )


def _with_gpus(machines: list[Machine], fits: Callable[[Gpu], bool]) -> list[Machine]:
    narrowed = (replace(machine, gpus=list(filter(fits, machine.gpus))) for machine in machines)
    return [machine for machine in narrowed if machine.gpus]


def _is_a(model: str, gpu: Gpu) -> bool:
    return gpus.is_a(model, gpu.name)


def _can_run(fit: Fit, gpu: Gpu) -> bool:
    has_driver = not gpu.cuda or gpu.cuda >= int(fit.cuda.partition(".")[0])
    return has_driver and (not gpu.capability or fit.takes(str(gpu.capability)))


@lru_cache(maxsize=64)
def _requirements(asked: Resources) -> list[_Requirement]:
    def of_gpus(value: Callable[[Gpu], float | None]) -> Callable[[Machine], float | None]:
        """Rate a machine by the weakest GPU that the job would get, if it got the best ones."""
        return lambda machine: min(
            sorted(filter(None, map(value, machine.gpus)))[-asked.gpus :], default=None
        )

    size = quantities.size_text
    capability = float(asked.gpu_capability or 0) if asked.gpus else 0
    return [
        _Requirement("gpus", asked.gpus, lambda machine: len(machine.gpus)),
        _Requirement(
            "gpu-capability", capability, of_gpus(lambda gpu: gpu.capability), "{:.1f}".format
        ),
        _Requirement(
            "gpu-memory", asked.gpu_memory_mib if asked.gpus else 0, of_gpus(_memory), size
        ),
        _Requirement(
            "cpus", asked.cpus, lambda machine: machine.cpus // asked.tasks_per_node, least=1
        ),
        _Requirement(
            "memory", asked.memory_mib, lambda machine: machine.memory_mib, size, LEAST_MIB
        ),
        _Requirement("disk", asked.disk_mib, lambda machine: machine.disk_mib, size, LEAST_MIB),
        _Requirement("time", asked.time_s, lambda machine: machine.time_s, quantities.time_text),
    ]


def _memory(gpu: Gpu) -> float | None:
    return gpu.memory_mib
