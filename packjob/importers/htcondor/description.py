"""Hold one job's submit commands, from a submit file or a job ad."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from packjob.importers.htcondor import quoting
from packjob.importers.job import Line, Notes

Parsed = TypeVar("Parsed")

# A command may be written as the attribute that it sets, which is usually its name without "_".
_ATTRIBUTES = {
    "accounting_group": "acctgroup",
    "accounting_group_user": "acctgroupuser",
    "arguments": "args",
    "batch_name": "jobbatchname",
    "checkpoint_exit_code": "successcheckpointexitcode",
    "environment": "env",
    "executable": "cmd",
    "getenv": "get_env",
    "gpus_maximum_capability": "gpusmaxcapability",
    "gpus_minimum_capability": "gpusmincapability",
    "gpus_minimum_memory": "gpusminmemory",
    "gpus_minimum_runtime": "gpusminruntime",
    "initialdir": "initial_dir",
    "input": "stdin",
    "max_materialize": "jobmaterializelimit",
    "max_retries": "jobmaxretries",
    "priority": "prio",
}
_ALSO_WITH_PLUS = ("request_", "batch_name", "periodic_", "allowed_")


@functools.cache
def spellings(command: str) -> tuple[str, ...]:
    """Return the names of a command, highest precedence first."""
    if command.startswith("+"):
        return (command,)
    attribute = _ATTRIBUTES.get(command, command.replace("_", ""))
    if command.startswith(_ALSO_WITH_PLUS):
        return f"+{attribute}", command, attribute
    return command, attribute


@dataclass(frozen=True)
class Description:
    definitions: Mapping[str, tuple[str, Line]]  # by name in lower case, with + for an attribute
    expand: Callable[[str, Line], str]
    notes: Notes
    taken: set[str] = field(default_factory=set)

    def line(self, command: str) -> Line:
        return self.definitions[self._name(command)][1]

    def take(self, command: str) -> str:
        """Return the command's value, or "", and mark it as used.

        Unused ones are listed as left out.
        """
        if not (name := self._name(command)):
            return ""
        self.taken.add(name)
        value = self.expand(*self.definitions[name]).strip()
        is_plain = name == command or not name.startswith("+")
        return value if is_plain else quoting.string(value) or value

    def parsed(self, command: str, parse: Callable[[str], Parsed]) -> Parsed:
        try:
            return parse(self.take(command))
        except ValueError as error:
            raise self.line(command).error(f"{command}: {error}") from None

    def note(self, command: str, message: str) -> None:
        """Mark the command as used, and add the note if the job has it."""
        if name := self._name(command):
            self.taken.add(name)
            self.notes.add(self.line(command), message)

    def _name(self, command: str) -> str:
        return next(filter(self.definitions.__contains__, spellings(command)), "")
