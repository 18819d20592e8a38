"""The platforms that an image can be built for, with the name that each tool uses for them."""

import platform
from dataclasses import dataclass
from pathlib import Path

DEFAULT = "linux/amd64"


@dataclass(frozen=True)
class Platform:
    architecture: str  # OCI's name, and Debian's
    machine: str  # the kernel's name, and that of wheels
    conda: str
    loader: str  # Debian's dynamic loader, within its folder of libraries

    @property
    def nix(self) -> str:
        return f"{self.machine}-linux"


PLATFORMS = {
    "linux/amd64": Platform("amd64", "x86_64", "linux-64", "ld-linux-x86-64.so.2"),
    "linux/arm64": Platform("arm64", "aarch64", "linux-aarch64", "ld-linux-aarch64.so.1"),
}


def parse(text: str) -> str:
    wanted = text.lower().removeprefix("linux/").removesuffix("/v8")
    for name, known in PLATFORMS.items():
        if wanted in (known.architecture, known.machine):
            return name
    raise ValueError(f'"{text}" is not a supported platform. Write {" or ".join(PLATFORMS)}.')


def of_processor() -> str:
    """Return the platform that this machine's Docker runs without emulation."""
    return "linux/arm64" if platform.machine() in ("arm64", "aarch64") else DEFAULT


def runs_here(name: str) -> bool:
    """Check whether this machine's own kernel runs the platform's programs."""
    return (platform.system(), platform.machine()) == ("Linux", PLATFORMS[name].machine)


def runs_in_docker(name: str) -> bool:
    """Linux needs an emulator for another processor's programs. Docker Desktop brings its own."""
    emulator = Path(f"/proc/sys/fs/binfmt_misc/qemu-{PLATFORMS[name].machine}")
    return platform.system() != "Linux" or runs_here(name) or emulator.exists()


def here() -> str:
    return f"{platform.system()} {platform.machine()}"
