"""Read a pool's limit on a job's run time from its periodic expressions."""

import math
import re

from packjob.backends.cluster_info import Setting

KNOBS = ("SYSTEM_PERIODIC_REMOVE", "SYSTEM_PERIODIC_HOLD")
# The pool's clock also runs while the image arrives and the outputs leave.
MARGIN_S = 900

_LIMIT = re.compile(
    r"(?:JobCurrentStart(?:Executing)?Date|RemoteWallClockTime)[\s)]*>=?[\s(]*(\d+(?:\s*\*\s*\d+)*)"
)


def settings(expressions: list[str]) -> list[Setting]:
    """Only a plain comparison with a number is understood."""
    products = (found for each in expressions for found in _LIMIT.findall(each))
    if not (limits := [math.prod(map(int, product.split("*"))) for product in products]):
        return []
    seconds = min(limits) - min(MARGIN_S, min(limits) // 4)
    reason = (
        f"The pool ends a job after {min(limits)} s. packjob stops it first, to keep its files."
    )
    return [Setting("time.default", f"{seconds}s", reason)]
