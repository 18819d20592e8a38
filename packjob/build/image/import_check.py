"""Try a job's third-party imports in its image. The project's own code is not there."""

import json
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packjob import progress, records
from packjob.agent.protocol import ACTIVATE, PYTHON
from packjob.build.image import root
from packjob.build.lock import tools
from packjob.build.lock.imports.graph import Use
from packjob.build.sandbox.view import Bind, View
from packjob.store.cache import Cache
from packjob.store.oci import Image

LIMIT_S = 600

_PROBE = Path(__file__).with_name("import_probe.py")
_ISOLATED = ("--unshare-net", "--uid", "0", "--gid", "0", "--die-with-parent", "--new-session")
_VARIABLES = {"HOME": "/tmp", "USER": "root", "MPLBACKEND": "Agg", "OMP_NUM_THREADS": "1"}
# With NumPy 2, a wheel that was built for NumPy 1 may print this and fail only when it is used.
_FOR_NUMPY_1 = "compiled using NumPy 1.x cannot be run in"
# What a job has on its node, and this check does not.
_NEEDS_THE_NODE = re.compile(
    r"(?i)libcuda\.so|libnvidia|nvml|driver|no (cuda|gpu)|display|network|name resolution"
    r"|connection|urlopen|read-only|\bMPI|ended Python|time limit"
)


@dataclass(frozen=True)
class Failure:
    use: Use
    error: str
    missing: str = ""  # the module that was not found, if that is the cause


def failures(uses: Sequence[Use], image: Image, cache: Cache) -> list[Failure]:
    """Return the imports that fail, except for want of what only a node has. This is cached."""
    first = {use.imported.statement: use for use in reversed(uses)}
    statements = list(dict.fromkeys(use.imported.statement for use in uses))
    key = records.fingerprint([image.digest, statements])
    if (outcomes := cache.get_json("imports", key)) is None:
        found: list[list[str]] = []
        for statement, error, missing in _probe(statements, image, cache):
            if error and not missing and _NEEDS_THE_NODE.search(error):
                progress.say(f"  `{statement}` cannot be tried here: {error[:300]}")
            elif error:
                found.append([statement, error, missing])
        cache.put_json("imports", key, outcomes := found)
    return [Failure(first[statement], error, missing) for statement, error, missing in outcomes]


def _probe(statements: list[str], image: Image, cache: Cache) -> list[list[str]]:
    """Return each statement with its error and its missing module, until one ends Python."""
    folder = root.of(image, cache)
    progress.say(f"Trying {progress.counted(len(statements), 'import')} in the image")
    activate = [ACTIVATE] if (folder / ACTIVATE.lstrip("/")).exists() else []
    with cache.workspace() as scratch, progress.waiting("trying the imports"):
        view = View(folder, "/tmp", [Bind(scratch, "/tmp", True)])
        sandbox = [str(tools.bubblewrap(cache)), *view.arguments(), *_ISOLATED, "--"]
        try:
            done = subprocess.run(
                [*sandbox, *activate, PYTHON, "-c", _PROBE.read_text()],
                input=json.dumps(statements),
                env=image.env(cache) | _VARIABLES,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=LIMIT_S,
            )
        except subprocess.TimeoutExpired:
            return [[statements[0], f"the imports passed their time limit of {LIMIT_S} s", ""]]
    outcomes = [json.loads(line) for line in done.stdout.splitlines() if line.startswith('["')]
    if len(outcomes) < len(statements):
        outcomes.append([f"it ended Python: {done.stderr.strip()[-300:]}", ""])
    elif _FOR_NUMPY_1 in done.stderr and not any(error for error, _ in outcomes):
        outcomes = [["a package that is imported was compiled using NumPy 1", ""]]
    return [[statement, *each] for statement, each in zip(statements, outcomes, strict=False)]
