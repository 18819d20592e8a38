"""Pin a second Python for the agent, where the job's own is too old to run it."""

from dataclasses import replace

from packjob.agent.protocol import OLDEST_AGENT_MINOR
from packjob.build.lock.debian import system
from packjob.build.lock.files.requirements import Requirements
from packjob.build.lock.target import Target
from packjob.pins import AgentPython, Environment
from packjob.store.cache import Cache

_VERSION = "python 3.12.*"
# The rest of Python's dependencies serve modules that the agent does not import, such as tkinter.
_NEEDED = ("python", "bzip2", "libexpat", "libffi", "libgcc", "liblzma", "libzlib", "openssl")


def pin(locked: Environment, previous: Environment | None, cache: Cache) -> AgentPython | None:
    if int(locked.python.minor[2:]) >= OLDEST_AGENT_MINOR:
        return None
    if previous and previous.agent and previous.base == locked.base:
        return previous.agent

    from packjob.build.lock.conda import environment

    target = Target(locked.platform, locked.base.libc if locked.base else system.definition().glibc)
    python, packages = environment.resolve(
        Requirements(), [_VERSION], target, [], cache.scratch(), cache
    )
    needed = sorted(package for package in packages if package.name in _NEEDED)
    return AgentPython(replace(python, packages=[package.name for package in needed]), needed)
