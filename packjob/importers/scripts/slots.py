"""Convert #BSUB resource options to packjob's counts per node and per task."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from packjob.importers.job import Line, resources
from packjob.importers.scripts.allocation import Allocation, guess_memory
from packjob.importers.scripts.directives import Directives
from packjob.importers.scripts.steps import Step, tasks_per_node
from packjob.spec.parsing import quantities

_SECTION = re.compile(r"\b(\w++)\s*+\[([^\]]*)\]")
_MEMORY = re.compile(r"([\d.]+)\s*([kmgt]b?)?!?(?:/(task|host|job))?", re.I | re.ASCII)


@dataclass
class _Requirements:
    """Holds the sections of all -R options."""

    select: list[str]
    terms: dict[str, tuple[str, Line]]  # the span and rusage terms that packjob has keys for
    others: list[str]

    def count(self, name: str) -> int | None:
        return int(self.terms[name][0]) if name in self.terms else None


_COUNTED = re.compile(
    r"span:(hosts(?==1$)|ptile)=([1-9]\d{0,8})|rusage:(ngpus)_(?:physical|excl_p|shared)=(\d{1,9})"
    rf"(?:\.0*)?|rusage:(mem)=({_MEMORY.pattern})|affinity:(core)\(([1-9]\d{{0,8}})\)",
    re.I | re.ASCII,
)


def read(given: Directives, steps: Sequence[Step]) -> Allocation:
    requirements = _requirements(given)
    slots = given.parsed("-n", lambda text: quantities.whole(text.split(",")[0], 1)) or 1
    each = min(requirements.count("ptile") or slots, slots)
    nodes, cores = math.ceil(slots / each), requirements.count("core") or 1
    if "," in given.take("-n"):
        given.note("-n", "The smallest of its counts is used.")
    if slots % each:
        given.note("-n", "Rounded up, as all hosts have the same number of slots.")
    if slots > 1 and not {"hosts", "ptile"} & requirements.terms.keys():
        given.note("-n", "Its slots are put on one host. To spread them, set `nodes`.")
    variables = {"LSB_DJOB_NUMPROC": str(slots)}
    launched = tasks_per_node(steps, nodes, each, variables, given.notes)
    if nodes > 1 and not launched:
        given.note("-n", "The command runs on every host, and not only on the first.")
    gpu = given.parsed("-gpu", lambda text: _gpu(text, each, given)) or {}
    memory, seconds = _memory(given, requirements, nodes, each), given.parsed("-W", _seconds)
    gpu, tasks = {"gpus": requirements.count("ngpus"), **gpu}, launched or 1
    if "-M" not in given and "mem" not in requirements.terms:
        memory = guess_memory(given, cores * each, int(str(gpu["gpus"] or 0)))
    has_all_cpus = "-x" in given and cores * each == tasks
    keys = resources(
        nodes=nodes > 1 and nodes,
        tasks_per_node=tasks > 1 and tasks,
        cpus=not has_all_cpus and math.ceil(cores * each / tasks),
        memory=memory and quantities.size_text(memory),
        **gpu,
        time=seconds and quantities.time_text(seconds),
        exclusive=given.every("-x") and "true",
    )
    if select := requirements.select:
        keys["lsf", "select"] = " && ".join(f"({test})" if select[1:] else test for test in select)
    options = [word for section in requirements.others for word in ("-R", section)]
    return Allocation(keys, options, variables, has_tasks=bool(launched) and nodes * tasks > 1)


def _requirements(given: Directives) -> _Requirements:
    found = _Requirements([], {}, [])
    for option in given.every("-R"):
        text = option.value or ""
        if re.search(r"[{}]|\]\s*\|\|", text):
            given.notes.add(option.line, "Left out: all hosts get the same request.")
            continue
        for section, body in [("select", _SECTION.sub("", text)), *_SECTION.findall(text)]:
            if section == "select":
                found.select += [body.strip()] if body.strip() else []
                continue
            terms = re.split("[,:]", body) if section in ("span", "rusage") else [body]
            counted = {t: _COUNTED.fullmatch(f"{section}:{t.replace(' ', '')}") for t in terms}
            for match in filter(None, counted.values()):
                name, value, *_ = filter(None, match.groups())
                found.terms[name.lower()] = (value, option.line)
            if rest := [term.strip() for term, match in counted.items() if not match]:
                found.others.append(f"{section}[{':'.join(rest)}]")
    return found


def _memory(given: Directives, requirements: _Requirements, nodes: int, each: int) -> int | None:
    """Return the memory per host, or None with a note if it depends on the cluster's settings."""
    text = given.take("-M")
    if "mem" in requirements.terms:
        given.note("-M", "Left out: `memory` is both the reservation and the limit.")
        text, line = requirements.terms["mem"]
    elif text:
        line = given.every("-M")[-1].line
    else:
        return None
    found = _MEMORY.fullmatch(text)
    if not found or not found[2]:
        message = "Left out: its unit is a setting of the cluster. Set `memory`, which is per host."
        given.notes.add(line, message)
        return None
    try:
        size = quantities.mebibytes(found[1] + found[2])
    except ValueError as error:
        raise line.error(str(error)) from None
    if each > 1 and not found[3] and "mem" in requirements.terms:
        either = " or ".join(map(quantities.size_text, (size, size * each)))
        message = (
            f"Left out: the cluster counts it by the host or the slot. Set `memory`: {either}."
        )
        given.notes.add(line, message)
        return None
    scope = (found[3] or "host").lower()
    return {"task": size * each, "host": size, "job": math.ceil(size / nodes)}[scope]


def _gpu(text: str, slots: int, given: Directives) -> dict[str, object]:
    terms = dict(term.strip().partition("=")[::2] for term in text.split(":") if term != "-")
    count, _, scope = terms.pop("num", "1").partition("/")
    memory = terms.pop("gmem", "")
    mib = quantities.mebibytes(f"{memory}M" if memory.isdecimal() else memory) if memory else 0
    requested: dict[str, object] = {
        "gpus": quantities.whole(count, 0) * (slots if scope == "task" else 1),
        "gpu_type": terms.pop("gmodel", None),
        "gpu_memory": mib and quantities.size_text(mib),
    }
    if terms:
        given.note("-gpu", f"Left out, as packjob requests whole GPUs: {', '.join(terms)}.")
    return requested


def _seconds(text: str) -> int:
    if not (found := re.fullmatch(r"(?:(\d{1,5}):)?(\d{1,6})(?:/\S+)?", text)):
        raise ValueError(f'"{text}" is not a time. Write [HOURS:]MINUTES, like 90 or 12:30.')
    return int(found[1] or 0) * 3600 + int(found[2]) * 60
