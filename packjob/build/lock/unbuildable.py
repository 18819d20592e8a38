"""Leave out a long-standing requirement that fails to build, if the job does not import it."""

from dataclasses import replace

from packjob import progress
from packjob.build.lock.choices import Choices
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.build.lock.history import History
from packjob.build.lock.imports import missing
from packjob.errors import SourceBuildError

# Among a lock's `added`, a name with this marker stands for a package that is left out.
NEVER = '; sys_platform == "none"'


def without(error: SourceBuildError, spec: EnvironmentSpec, choices: Choices) -> Choices:
    """Return the choices without the package, or raise the error if the job may need it."""
    history, imported = History(spec), missing.imported(spec.imports)
    lines = [line for line in spec.requirements().pip if line.name == error.package]
    is_unused = spec.programs and imported and error.package not in imported
    is_left_out = error.package + NEVER in choices.added  # then another package needs it
    if not (is_unused and lines and all(map(history.is_old, lines))) or is_left_out:
        raise error
    progress.say(f"  {lines[0]} fails to build, and the job does not import it, so it is left out")
    return replace(choices, added=[*choices.added, error.package + NEVER])
