"""Provide the variables that size a job's thread pools and CPU counts."""

from __future__ import annotations

from ..startup import cpu_counts, threads

# OpenBLAS, MKL, BLIS, NumExpr, PyTorch and nproc all follow the first. Their own variables would
# override a value that the user gives it.
_POOLS = (
    *("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS"),
    *("POLARS_MAX_THREADS", "TF_NUM_INTRAOP_THREADS"),
)
_COUNTS = ("LOKY_MAX_CPU_COUNT", cpu_counts.VARIABLE)


def defaults(cpus: int | None, env: dict[str, str]) -> dict[str, str]:
    """Return the variables that `env` lacks. A job with all of a node's CPUs needs none."""
    if cpus is None:
        return {}
    found = {name: str(cpus) for name in (*_POOLS, *_COUNTS) if name not in env}
    pools = " ".join(f"{name}={cpus}" for name in _POOLS if name in found)
    return {**found, threads.DEFAULTS: pools}
