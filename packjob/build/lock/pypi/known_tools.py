"""Know the tools that source packages use without declaring them."""

import re
from collections.abc import Iterable

from packjob.build.lock.files.requirements import normalised

# A module is never installed only because a package has its name. These are known to be right.
BY_MODULE = {
    "Cython": "cython", "cffi": "cffi", "distutils": "setuptools", "numpy": "numpy",
    "packaging": "packaging", "pbr": "pbr", "pip": "pip", "psutil": "psutil",
    "pybind11": "pybind11", "pkg_resources": "setuptools<81", "requests": "requests",
    "scipy": "scipy", "setuptools": "setuptools", "setuptools_rust": "setuptools-rust",
    "setuptools_scm": "setuptools-scm", "six": "six", "skbuild": "scikit-build", "toml": "toml",
    "wheel": "wheel", "yaml": "pyyaml",
}  # fmt: skip
# An extension's script often imports these only once it compiles.
FOR_EXTENSIONS = ("Cython", "numpy", "pybind11")

# What setuptools has removed, as a build script or its traceback names it.
_REMOVED = {
    r"setuptools import .*\bFeature\b|name 'Feature'": "setuptools<46",
    r"use_2to3": "setuptools<58",
    r"numpy\.distutils": "setuptools<60",
    r"pkg_resources(\.extern| import .*packaging)|'packaging' from 'pkg_res": "setuptools<70",
    r"setuptools(\.extern| import .*convert_path)|name 'convert_path'": "setuptools<70",
    r"pkg_resources|dry_run": "setuptools<81",
}
_FIRST_FOR_PYTHON_3_12 = 67
_MISSING = re.compile(r"No module named '?(\w+)")

# A build has its own versions of these, since old scripts need old ones.
OWN = ("setuptools", "wheel", "pip")
_OTHER_NAMES = {
    "PIL": "pillow", "sklearn": "scikit-learn", "skimage": "scikit-image", "cv2": "opencv",
    "skbuild": "scikit-build", "google": "protobuf", "attr": "attrs", "bs4": "beautifulsoup4",
    "grpc": "grpcio", "grpc_tools": "grpcio-tools", "git": "gitpython", "Bio": "biopython",
}  # fmt: skip
_VARIANTS = ("-gpu", "-cpu", "-headless", "-python", "-contrib")


def limits(text: str, python: str) -> list[str]:
    """Return the limits on setuptools that a script or a traceback calls for on this Python."""
    found = {limit for pattern, limit in _REMOVED.items() if re.search(pattern, text)}
    oldest = _FIRST_FOR_PYTHON_3_12 if int(python.split(".")[1]) >= 12 else 0
    return sorted(limit for limit in found if int(limit.partition("<")[2]) > oldest)


def needs_older_python(log: str, python: str) -> bool:
    """Return whether a build failed for lack of a setuptools that this Python cannot run."""
    return limits(log, "3.11") != limits(log, python)


def missing_module(log: str) -> str | None:
    """Return the module whose import failed last."""
    return next(reversed(_MISSING.findall(log)), None)


def providers(module: str, names: Iterable[str]) -> list[str]:
    """Return those of the packages that, by their names, hold the module."""
    wanted = normalised(_OTHER_NAMES.get(module, module))
    forms = {wanted, f"py{wanted}", f"python-{wanted}"}
    return [name for name in names if name not in OWN and forms & {name, _plain(name)}]


def _plain(name: str) -> str:
    for suffix in _VARIANTS:
        name = name.removesuffix(suffix)
    return name
