"""Drive the repeats of a unit whose tasks share a scratch folder.

Pods and local workers use this. Slurm and LSF must launch tasks from outside the image, so they use
repeat.sh and group.sh, which one test holds to the same behaviour.
"""

from __future__ import annotations

from pathlib import Path
from typing import Callable

from .protocol import EXIT_RECORD, OPENED, REPEAT_VARIABLE, RESULTS


def run_repeats(
    count: int,
    scratch: Path,
    step: Callable[[str, dict[str, str]], None],
    is_stopping: Callable[[], bool],
) -> None:
    """Open, run and close each repeat, until the unit has its exit record.

    `step` gets the agent's verb and its variables. It starts every task for "run", and else one.
    """
    for number in range(count):
        env = {REPEAT_VARIABLE: str(number)}
        step("open", env)
        if (scratch / OPENED).exists():
            step("run", env)
        step("close", env)
        if (scratch / RESULTS / EXIT_RECORD).exists() or is_stopping():
            break
