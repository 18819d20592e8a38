"""Describe an environment's platform in terms of wheel tags and markers."""

import functools
from dataclasses import dataclass

from packaging import tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from packjob.platforms import PLATFORMS

MUSL = "musl"
# The versions of glibc 2 that uv can resolve for.
_UV_GLIBCS = (17, 28, *range(31, 41))


@dataclass(frozen=True)
class Target:
    platform: str
    libc: str  # glibc's version, or MUSL
    python: str = "3"

    @property
    def for_uv(self) -> str:
        if self.libc == MUSL:
            return f"{self._machine}-unknown-linux-musl"
        return f"{self._machine}-manylinux_2_{self._glibc}"

    @property
    def markers(self) -> dict[str, str]:
        return {
            "os_name": "posix",
            "sys_platform": "linux",
            "platform_system": "Linux",
            "platform_machine": self._machine,
            "platform_release": "",
            "platform_version": "",
            "platform_python_implementation": "CPython",
            "implementation_name": "cpython",
            "implementation_version": self.python,
            "python_full_version": self.python,
            "python_version": ".".join(self.python.split(".")[:2]),
        }

    def rank(self, wheel: str) -> int | None:
        """Return the wheel's rank in pip's order (lower is better), or None if incompatible."""
        try:
            fitting = parse_wheel_filename(wheel)[3] & self._ranks.keys()
        except InvalidWheelFilename:
            return None
        return min((self._ranks[tag] for tag in fitting), default=None)

    @property
    def _machine(self) -> str:
        return PLATFORMS[self.platform].machine

    @property
    def _glibc(self) -> int:
        actual = int(self.libc.split(".")[1])
        return max((minor for minor in _UV_GLIBCS if minor <= actual), default=_UV_GLIBCS[0])

    @functools.cached_property
    def _ranks(self) -> dict[tags.Tag, int]:
        if self.libc == MUSL:
            names = ["musllinux_1_2", "musllinux_1_1"]
        else:
            names = [f"manylinux_2_{minor}" for minor in range(self._glibc, 4, -1)]
            names += ["manylinux2014", "manylinux2010", "manylinux1"]
        platforms = [f"{name}_{self._machine}" for name in [*names, "linux"]]
        version = tuple(map(int, self.python.split(".")[:2]))
        cpython = "cp{}{}".format(*version)
        supported = [
            *tags.cpython_tags(version, [cpython + "m" * (version < (3, 8))], platforms),
            *tags.compatible_tags(version, cpython, platforms),
        ]
        return {tag: rank for rank, tag in enumerate(supported)}
