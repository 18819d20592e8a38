"""Which of a waiting job's requests no machine meets, and the nearest that one does."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from packjob import progress
from packjob.agent.gpus import Fit
from packjob.backends.machines import Gpu, Machine, Survey
from packjob.runs.diagnosis.error_patterns import Finding
from packjob.spec.parsing import quantities
from packjob.spec.resources import Resources
from packjob.spec.tables import gpus

LEAST_MIB = 64


@dataclass(frozen=True)
class _Need:
    flag: str
    asked: float | None
    offered: Callable[[Machine], float | None]  # None: there is no limit, or none is known
    text: Callable[[float], str] = "{:g}".format
    least: float = 0  # with less than this no job can run

    def is_met(self, machine: Machine) -> bool:
        offered = self.offered(machine)
        return not self.asked or offered is None or offered >= self.asked


def obstacle(asked: Resources, fit: Fit | None, survey: Survey, run: str) -> Finding | None:
    """Each need is put to the machines that meet those before it."""
    machines, flags, lines = survey.machines, [], []
    names = ", ".join(sorted({gpu.name for machine in machines for gpu in machine.gpus}))
    if asked.gpus and names and asked.gpu_type:
        machines = _having(machines, partial(_is_a, asked.gpu_type))
        if not machines:
            summary = f"No machine has a GPU named {asked.gpu_type}. There are: {names}."
            return Finding("unmet", summary, f"Choose one: `packjob retry {run} --gpu-type MODEL`.")
    if asked.gpus and names and fit and not (machines := _having(machines, partial(_runs, fit))):
        summary = f"No GPU that it may have can run the locked {fit}. There are: {names}."
        return Finding("gpu", summary, "Ask for another --gpu-type, or lock another CUDA build.")
    for need in _needs(asked) if machines else ():
        if not any(map(need.is_met, machines)):
            best = max(need.offered(machine) or 0 for machine in machines)
            if best < need.least:
                return _undeclared(need, best, run)
            machines = [machine for machine in machines if (need.offered(machine) or 0) == best]
            flags.append(f"--{need.flag} {need.text(best)}")
            lines.append(
                f"It asks for {need.flag} {need.text(need.asked or 0)}, and the most that a "
                f"fitting machine has is {need.text(best)} ({machines[0].name})."
            )
        else:
            machines = list(filter(need.is_met, machines))
    if 0 < (count := len({machine.name for machine in machines})) < asked.nodes:
        flags.append(f"--nodes {count}")
        lines.append(f"It asks for {asked.nodes} nodes, and {progress.counted(count, 'node')} fit.")
    if flags:
        advice = f"Ask for what there is: `packjob retry {run} {' '.join(flags)}`."
        return Finding("unmet", f"No machine can run it. {' '.join(lines)}", advice)
    if survey.unmet:
        advice = "Change it in packjob.yaml or the site's file, then cancel and submit again."
        return Finding("unmet", "No machine meets this requirement:", advice, survey.unmet[:3])
    return _held_up(survey.holdup, run) if survey.holdup else None


def _undeclared(need: _Need, best: float, run: str) -> Finding:
    """Slurm's nodes have 1 MiB of memory and no disk unless their admin states the sizes."""
    if need.flag == "cpus":
        summary = "No machine has a CPU for each of its tasks on a node."
        return Finding(
            "unmet", summary, f"Ask for fewer: `packjob retry {run} --tasks-per-node N`."
        )
    summary = (
        f"It asks for {need.flag} {need.text(need.asked or 0)}, and the machines declare no "
        f"usable {need.flag} ({best:g} MiB), so the scheduler meets no request for it."
    )
    remedy = {
        "memory": "Put `slurm: {stages: {sbatch: {options: --mem=0}}}` in packjob.yaml",
        "disk": "Take `disk` out of `resources` and the flags",
    }[need.flag]
    advice = f"{remedy} and run `packjob submit` again, or ask the admin to declare the size."
    return Finding("unmet", summary, advice)


def _held_up(cause: str, run: str) -> Finding:
    if "quota" in cause:
        advice = f"Wait for other jobs to end, or ask for less: `packjob retry {run} --cpus N`."
        return Finding("quota", "Your quota has no room for it:", advice, [cause])
    advice = "Wait, if that may pass. Else fix it, then cancel and submit again."
    return Finding("queued", "The cluster has not started it:", advice, [cause])


def lack(asked: Resources, fit: Fit | None, machine: Machine) -> str | None:
    """The flag of the first request that the machine does not meet."""
    tests: dict[str, Callable[[Gpu], bool]] = {}
    if asked.gpu_type:
        tests["gpu-type"] = partial(_is_a, asked.gpu_type)
    if fit:
        tests["gpu-fit"] = partial(_runs, fit)
    for flag, fits in tests.items() if asked.gpus and machine.gpus else ():
        if not (machine := replace(machine, gpus=list(filter(fits, machine.gpus)))).gpus:
            return flag
    return next((need.flag for need in _needs(asked) if not need.is_met(machine)), None)


def _having(machines: list[Machine], fits: Callable[[Gpu], bool]) -> list[Machine]:
    narrowed = (replace(machine, gpus=list(filter(fits, machine.gpus))) for machine in machines)
    return [machine for machine in narrowed if machine.gpus]


def _is_a(model: str, gpu: Gpu) -> bool:
    return gpus.is_a(model, gpu.name)


def _runs(fit: Fit, gpu: Gpu) -> bool:
    knows_it = not gpu.cuda or gpu.cuda >= int(fit.cuda.partition(".")[0])
    return knows_it and (not gpu.capability or fit.takes(str(gpu.capability)))


@lru_cache(maxsize=64)
def _needs(asked: Resources) -> list[_Need]:
    def of_gpus(value: Callable[[Gpu], float | None]) -> Callable[[Machine], float | None]:
        """What the weakest of the best GPUs has, of as many as the job needs."""
        return lambda machine: min(
            sorted(filter(None, map(value, machine.gpus)))[-asked.gpus :], default=None
        )

    size = quantities.size_text
    capability = float(asked.gpu_capability or 0) if asked.gpus else 0
    return [
        _Need("gpus", asked.gpus, lambda machine: len(machine.gpus)),
        _Need("gpu-capability", capability, of_gpus(lambda gpu: gpu.capability), "{:.1f}".format),
        _Need("gpu-memory", asked.gpu_memory_mib if asked.gpus else 0, of_gpus(_memory), size),
        _Need("cpus", asked.cpus, lambda machine: machine.cpus // asked.tasks_per_node, least=1),
        _Need("memory", asked.memory_mib, lambda machine: machine.memory_mib, size, LEAST_MIB),
        _Need("disk", asked.disk_mib, lambda machine: machine.disk_mib, size, LEAST_MIB),
        _Need("time", asked.time_s, lambda machine: machine.time_s, quantities.time_text),
    ]


def _memory(gpu: Gpu) -> float | None:
    return gpu.memory_mib
