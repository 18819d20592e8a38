"""The contents of packjob.lock. It identifies files by source, name and hash, never by mirror."""

import re
from dataclasses import dataclass, field
from typing import Literal, Self

Source = Literal["debian", "conda", "pypi", "url", "git", "local", "nix"]

LOCK_FILE = "packjob.lock"

# The version of the archive-to-layer conversion that a new lock gets. Raise it for any change to an
# image's bytes, and keep building each earlier one to the bytes that it had.
LAYER_FORMAT = 2
COMPRESSOR = "deflate 0.9.0"
_SHA256 = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True, order=True)
class Package:
    source: Source
    name: str
    version: str
    # debian: the path in the archive; conda: CHANNEL/SUBDIR/FILE; pypi and url: the file's name;
    # git: REPOSITORY@COMMIT; local: the path from the project; nix, which no lock lists: the
    # store path. A prebuilt wheel has the source url, and its public address.
    file: str
    sha256: str

    def __post_init__(self) -> None:
        if not _SHA256.fullmatch(self.sha256):
            raise ValueError(f"the sha256 of {self.name} is not 64 hex digits")

    @classmethod
    def of_store(cls, path: str, sha256: str) -> Self:
        """Describe a Nix store path, given its NAR hash.

        The version starts at a dash and a digit.
        """
        name, *version = re.split(r"-(?=\d)", path.partition("-")[2], maxsplit=1)
        return cls("nix", name, "".join(version), path, sha256)

    @property
    def filename(self) -> str:
        return self.file.rpartition("/")[2]

    @property
    def is_wheel(self) -> bool:
        return self.file.endswith(".whl")

    @property
    def is_prebuilt(self) -> bool:
        """Return whether it is a wheel that its authors publish outside any index."""
        return self.source == "url" and self.file.startswith("https://")


@dataclass(frozen=True)
class Debian:
    suite: str
    snapshot: str  # a time at which Debian's snapshot archive holds every pinned package
    toolchain: list[Package] = field(default_factory=list)  # for source builds; not in the image
    parts: dict[str, list[str]] = field(default_factory=dict)  # packages of which it has some paths
    found: list[str] = field(default_factory=list)  # needed, though the project does not name them
    extra: list[str] = field(default_factory=list)  # beyond the base, so in a layer of their own


@dataclass(frozen=True)
class Base:
    name: str  # an image's name, or a Dockerfile's path
    digest: str  # of the manifest for the environment's platform
    libc: str  # glibc's version, or "musl"
    is_built_here: bool = False


@dataclass(frozen=True)
class Python:
    version: str  # of the CPython that compiles the bytecode
    site_packages: str  # within the environment's prefix
    packages: list[str] = field(default_factory=list)  # the conda packages that make it up
    kept: str | None = None  # if the base's Python is used (same minor version), its path

    @property
    def minor(self) -> str:
        return ".".join(self.version.split(".")[:2])


@dataclass(frozen=True)
class AgentPython:
    """Describes the Python that runs the agent, where the job's own is too old for it."""

    python: Python
    packages: list[Package]


@dataclass(frozen=True)
class Build:
    """Describes how a source package is built into a wheel."""

    package: str
    subdirectory: str
    compiles: bool
    tools: list[Package]
    uses: list[str] = field(default_factory=list)  # the environment's packages that it can import


@dataclass(frozen=True)
class EditablePackage:
    """Describes a package of the project, or an editable library beside it.

    Its metadata is in the image, and its code is in the snapshot.
    """

    folder: str
    name: str
    version: str
    metadata: list[str]
    entry_points: str
    roots: list[str]  # the folders of the snapshot from which it is imported

    def dist_info(self, version: str) -> dict[str, str]:
        """Return the text of each metadata file, by its path in a folder of packages."""
        folder = f"{self.name.replace('-', '_')}-{version}.dist-info"
        head = ["Metadata-Version: 2.1", f"Name: {self.name}", f"Version: {version}"]
        return {
            f"{folder}/METADATA": "\n".join([*head, *self.metadata, ""]),
            f"{folder}/entry_points.txt": self.entry_points,
        }


@dataclass(frozen=True)
class Flake:
    reference: str  # a folder relative to the project, or a URL with its revision
    attribute: str
    derivation: str  # its store path is a hash of all that goes into the build

    @property
    def is_shell(self) -> bool:
        return self.attribute.startswith("devShell")


@dataclass(frozen=True)
class Environment:
    name: str
    platform: str
    python: Python
    packages: list[Package]
    debian: Debian | None = None  # an environment has either this or a base
    base: Base | None = None
    agent: AgentPython | None = None
    builds: list[Build] = field(default_factory=list)
    own: list[EditablePackage] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    cuda: str | None = None
    nix: bool = False  # whether the packages are built as a Nix closure
    flake: Flake | None = None
    as_of: str | None = None  # the day whose packages were chosen, if not that of locking
    added: list[str] = field(default_factory=list)  # requirements that only imports call for
    inputs: dict[str, list[str]] = field(default_factory=dict)  # the requirements, by file
    inputs_sha256: str = ""
    layer_format: int = 1
    compressor: str = COMPRESSOR

    def of(self, *sources: Source) -> list[Package]:
        return [package for package in self.packages if package.source in sources]

    @property
    def interpreter(self) -> list[Package]:
        return [package for package in self.of("conda") if package.name in self.python.packages]

    @property
    def distributions(self) -> list[Package]:
        """Return the packages that pip would install."""
        return self.of("pypi", "url", "git", "local")

    @property
    def agent_packages(self) -> list[Package]:
        return self.agent.packages if self.agent else []

    @property
    def agent_environment(self) -> "Environment | None":
        """Return the agent's Python, if it has its own, as an environment."""
        if self.agent is None:
            return None
        return Environment(self.name, self.platform, self.agent.python, self.agent.packages)

    @property
    def all_files(self) -> list[Package]:
        """Return the image's packages and the tools that build some of them."""
        tools = [tool for build in self.builds for tool in build.tools]
        tools += self.debian.toolchain if self.debian else []
        return sorted({*self.packages, *self.agent_packages, *tools})

    def used_by(self, build: Build) -> list[Package]:
        return sorted(package for package in self.distributions if package.name in build.uses)

    def uses_system(self, build: Build) -> bool:
        """Return whether the build imports a package of conda's or of the base's."""
        return len(self.used_by(build)) < len(build.uses)

    def build_of(self, package: Package) -> Build | None:
        builds = self.builds if package in self.distributions else []
        return next((build for build in builds if build.package == package.name), None)


@dataclass(frozen=True)
class PinnedInput:
    """Describes an input from the Hugging Face Hub or from a web address."""

    source: str  # as packjob.yaml has it
    commit: str | None
    files: dict[str, str]  # each file's SHA-256, by its path in the repository or by its name

    def __post_init__(self) -> None:
        for name, sha256 in self.files.items():
            if not re.fullmatch(r"[0-9a-f]{64}", sha256):
                raise ValueError(f"the sha256 of {name} is not 64 hex digits")


@dataclass(frozen=True)
class Lock:
    environments: list[Environment]
    inputs: list[PinnedInput] = field(default_factory=list)
