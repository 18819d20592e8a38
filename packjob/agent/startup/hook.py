"""Fit a starting Python to its job. A .pth file calls `run`."""

import os
import site
import sys

from . import cpu_counts, imports, lightning, threads


def run(folder: str, metadata: str) -> None:
    """`metadata` may hold newer versions of editable packages. It takes the place of `folder`."""
    # The user's site folder served only to get here. No package may be installed or found there.
    site.ENABLE_USER_SITE = False
    if folder in sys.path and os.path.isdir(metadata):  # noqa: PTH112 (pathlib is slow to import)
        sys.path.insert(sys.path.index(folder), metadata)
    sys.path[:] = [path for path in sys.path if path != folder]

    cpu_counts.limit()
    threads.share_among_ranks()
    lightning.forget_parents_rank()
    patches = {
        "psutil": cpu_counts.patch_psutil,
        "joblib._parallel_backends": threads.patch_joblib,
    }
    for package in ("lightning.fabric", "lightning_fabric", "lightning_lite", "pytorch_lightning"):
        patches[f"{package}.plugins.environments"] = lightning.patch_environments
        patches[f"{package}.utilities.distributed"] = threads.patch_lightning
    sys.meta_path.insert(0, imports.Patcher(patches))
