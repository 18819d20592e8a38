"""Convert a job's resource requests and time limits."""

import math
import re
from fractions import Fraction

from packjob.importers import arithmetic
from packjob.importers.htcondor import policies
from packjob.importers.htcondor.description import Description
from packjob.importers.job import Keys, resources
from packjob.spec.parsing import quantities

_SIZE = re.compile(r"(?i)(\d{1,18}(?:\.\d{0,20})?|\.\d{1,20})\s*(?:([kmgt])b?)?")
_KIB = {"k": 1, "m": 1 << 10, "g": 1 << 20, "t": 1 << 30}
# The values of these attributes before a job first starts.
_INITIAL_VALUES = {
    "memoryusage": None,
    "diskusage": None,
    "numjobstarts": 0,
    "lastholdreasoncode": None,
}
_MINIMUM = re.compile(r"(?i)(?:target\.)?(capability|globalmemorymb)\s*>=\s*(\d{1,9}(?:\.\d)?)")


def keys(job: Description) -> Keys:
    names: dict[str, float | None] = dict(_INITIAL_VALUES)
    for name in job.definitions:
        if name.startswith("+"):
            names[name[1:]] = arithmetic.evaluate(job.expand(*job.definitions[name]))
    cpus = names["requestcpus"] = _amount(job, "request_cpus", names)
    gpus = names["requestgpus"] = _amount(job, "request_gpus", names)
    memory = names["requestmemory"] = _amount(job, "request_memory", names, "m")
    disk = _amount(job, "request_disk", names, "k")
    requested = resources(
        cpus=cpus,
        memory=memory and quantities.size_text(memory),
        disk=disk and quantities.size_text(math.ceil(disk / 1024)),
        gpus=gpus,
    )
    return requested | _gpu(job, names) | _time(job, names)


def _amount(job: Description, command: str, names: arithmetic.Names, unit: str = "") -> int | None:
    """Return the command's value in `unit`, which is also the unit of a bare number."""
    if not (text := job.take(command)):
        return None
    if size := _SIZE.fullmatch(text) if unit else None:
        return math.ceil(Fraction(size[1]) * _KIB[(size[2] or unit).lower()] / _KIB[unit])
    if re.fullmatch(r"[\d.]+\s*[A-Za-z]+|.*#.*", text):
        raise job.line(command).error(
            f'{command}: HTCondor would refuse "{text}". Write a number'
            f"{', or a size like 16GB,' if unit else ''} with no comment after it."
        )
    number = arithmetic.evaluate(text, names)
    if number is None or number < 0:
        job.note(command, "Left out: only HTCondor can evaluate it. Set it under `resources`.")
        return None
    if re.search("[A-Za-z]", text):
        job.note(command, "Fixed at its value before the job first starts.")
    return math.ceil(number)


def _gpu(job: Description, names: arithmetic.Names) -> Keys:
    tests = policies.terms(job.take("require_gpus"), "&&")
    if minimum := job.take("gpus_minimum_capability"):
        tests.append(f"Capability >= {minimum}")
    if maximum := job.take("gpus_maximum_capability"):
        tests.append(f"Capability <= {maximum}")
    if memory := _amount(job, "gpus_minimum_memory", names, "m"):
        tests.append(f"GlobalMemoryMb >= {memory}")
    if runtime := job.parsed("gpus_minimum_runtime", _cuda):
        tests.append(f"MaxSupportedVersion >= {runtime}")
    known = [found for found in map(_MINIMUM.fullmatch, tests) if found]
    highest = {found[1].lower(): found[2] for found in sorted(known, key=lambda f: float(f[2]))}
    memory = math.ceil(float(highest.get("globalmemorymb", 0)))
    requested = resources(
        gpu_memory=memory and quantities.size_text(memory), gpu_capability=highest.get("capability")
    )
    if len(known) < len(tests):  # a raw line replaces packjob's own, so it needs all the tests
        requested["htcondor", "submit", "require_gpus"] = policies.joined(tests, "&&")
    return requested


def _cuda(version: str) -> int:
    if not (found := re.fullmatch(r"(\d{1,9})(?:\.(\d{1,9})?)?", version or "0")):
        raise ValueError(f'"{version}" is not a CUDA version. Write one like 12.1.')
    major, minor = map(int, found.groups("0"))
    return major if major >= 1000 else major * 1000 + minor * 10


def _time(job: Description, names: arithmetic.Names) -> Keys:
    limits = [_amount(job, f"allowed_{span}_duration", names) for span in ("execute", "job")]
    kept: Keys = {}
    for command in ("periodic_remove", "periodic_hold"):
        limit, rest = policies.time_limit(job.take(command), names)
        limits.append(limit)
        if rest:
            kept["htcondor", "submit", command] = rest
    shortest = min(filter(None, limits), default=None)
    return resources(time=shortest and quantities.time_text(shortest)) | kept
