"""Run by the environment's Python in a source folder: calls one hook of its build backend.

The arguments are the hook, the folder for its result, the backend, and the backend's paths.
"""

import functools
import importlib
import json
import os
import re
import sys
from pathlib import Path
from typing import Any


class SortedScan:
    """os.scandir in the order of names. A file system's own order would reach the linker."""

    def __init__(self, path: Any = ".", _scan: Any = os.scandir) -> None:
        with _scan(path) as entries:
            self._entries = iter(sorted(entries, key=lambda entry: entry.name))

    def __iter__(self) -> "SortedScan":
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> "SortedScan":
        return self

    def close(self, *_: object) -> None:
        pass

    __exit__ = close


def show_a_gpu() -> None:
    """Make torch act as on a GPU node. Without one, many scripts leave their CUDA code out."""
    torch = importlib.import_module("torch")
    if not torch.version.cuda:
        return
    extension = importlib.import_module("torch.utils.cpp_extension")
    torch.cuda.is_available = lambda: True
    os.environ["FORCE_CUDA"] = "1"
    # The GPUs that torch itself is compiled for. Many kernels do not compile for those below 7.0.
    flags = getattr(torch._C, "_cuda_getArchFlags", str)() or "sm_70 sm_75"
    numbers = [int(number) for number in re.findall(r"sm_(\d+)\b", flags) if int(number) >= 70]
    os.environ.setdefault("TORCH_CUDA_ARCH_LIST", ";".join(str(n / 10) for n in numbers))

    def refuse(*_: object, **__: object) -> None:
        sys.exit("there is no /no-cuda/bin/nvcc")

    if not Path(extension.CUDA_HOME or "/no-cuda", "bin/nvcc").exists():
        vars(extension).update(CUDA_HOME="/no-cuda", CUDAExtension=refuse)


def main() -> None:
    hook, out, name, *paths = sys.argv[1:]
    del sys.argv[1:]
    sys.path[:1] = [str(Path(path).absolute()) for path in paths]
    listdir = os.listdir
    vars(os).update(scandir=SortedScan, listdir=lambda path=".": sorted(listdir(path)))
    if os.environ.get("PACKJOB_CUDA_EXTENSION"):
        show_a_gpu()

    module, _, attribute = name.partition(":")
    attributes = filter(None, attribute.split("."))
    backend = functools.reduce(getattr, attributes, importlib.import_module(module))
    if hook == "build_wheel":
        backend.build_wheel(out)
    else:
        Path(out, "needs.json").write_text(json.dumps(getattr(backend, hook, list)()))


if __name__ == "__main__":
    main()
