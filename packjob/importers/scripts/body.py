"""Convert the shell code of a batch script to the job's command and variables."""

import getpass
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from tree_sitter import Node

from packjob import credentials
from packjob.importers import variables
from packjob.importers.job import COMMAND, Job, Keys, Line, Notes
from packjob.importers.scripts import expansion, folders, syntax
from packjob.importers.scripts.allocation import Allocation
from packjob.importers.scripts.arrays import Array
from packjob.importers.scripts.expansion import DynamicError
from packjob.importers.scripts.rewriting import ScriptRewriter
from packjob.spec import shell
from packjob.spec.commands import SHELL

_OTHER_LANGUAGE = re.compile(
    r"#!\s*(?:\S*/env\s+)?(?:\S*/)?(?!env\b|(?:ba|da|k|z)?sh\b)([^\s/]+)(?!\S)"
)
_STRICTNESS = re.compile(r"set( +-[eu]*o +(pipefail|errexit|nounset)| +-[eu]+)+")
_BUILT_IN = ("cd", "source", ".", "eval", "exec", "time", "ulimit", "set", "exit", "wait", ":")
_SET_IN_A_JOB = re.compile(
    r"(SLURM|LSB|CUDA|PACKJOB|BASH|MASTER)_\w+|HOME|TMPDIR|USER|PWD|\w*PATH|HOSTNAME|RANDOM"
    r"|SECONDS|(\w+_)?(RANK|WORLD_SIZE)|0"
)

Variables = dict[str, str]


class Body:
    def __init__(self, lines: list[Line], notes: Notes) -> None:
        self._file, self._notes = replace(lines[0], number=0, text=""), notes
        self._interpreter = _OTHER_LANGUAGE.match(lines[0].text)
        if re.match(r"#!.*\bzsh\b", lines[0].text):
            notes.add(lines[0], "It is read as a bash script, whose arrays count from 0.")
        source = ("" if self._interpreter else _source(lines, notes)).encode()
        rewriter = ScriptRewriter(lines[0], source, notes, has_tasks=False)
        script = rewriter.script()
        self._keys, self.steps = rewriter.keys, rewriter.steps
        exports = folders.exports(script)
        self._script = exports + script
        self._for_tasks = self._script
        if self.steps:
            with_tasks = ScriptRewriter(lines[0], source, notes, has_tasks=True)
            self._for_tasks = exports + with_tasks.script()
        self._user = self._user_variable()
        self._tree = syntax.parse(self._script)
        if not script and not self._interpreter:
            raise self._file.error("it runs nothing. Add the job's command below the directives.")
        try:
            shell.strict(self._script)
        except shell.StrayOptionError as error:  # `plan` would refuse the result
            named = (line for line in lines if line.text.split()[:1] == [error.option])
            raise next(named, self._file).error(str(error)) from None

    def array(
        self, array: Array, name: str, request: Allocation, exported: Variables, keys: Keys
    ) -> list[Job]:
        """Return a job for each index. `name` is the scheduler's variable for the index."""
        jobs = {i: self.job(request, exported | {name: i}, keys) for i in map(str, array.indexes)}
        return [replace(job, variables={"index": i} | job.variables) for i, job in jobs.items()]

    def job(self, request: Allocation, exported: Variables, keys: Keys) -> Job:
        """Return one job. Only the script sees the request's variables; all see `exported`."""
        given = request.variables | self._user
        scope = {name: [text] for name, text in (given | exported).items()}
        env = dict(exported)
        try:
            command = self._plain(scope, env)
        except DynamicError:
            env = {name: text for name, text in given.items() if name in self._script} | exported
            scope = {name: [text] for name, text in env.items()}
            self._note_unset(scope)
            command = self._in_first_task() if request.has_tasks else self._scripted(scope, env)
        keys = self._keys | keys | variables.keys(env, self._file, self._notes)
        assigned = {
            n.lower(): v[0]
            for n, v in scope.items()
            if len(v) == 1 and n not in {*given, *exported}
        }
        return Job(keys | {COMMAND: command}, assigned)

    def _plain(self, scope: dict[str, list[str]], env: dict[str, str]) -> list[str]:
        """Return the command of a script that has only assignments and one command, and needs no
        shell.
        """
        if self._interpreter:
            return [self._interpreter[1], self._file.file]
        *before, last = self._tree.children
        if self._tree.has_error or last.type != "command" or not (words := syntax.words(last)):
            raise DynamicError
        for statement in before:
            if statement.type != ";" and not _STRICTNESS.fullmatch(syntax.text(statement)):
                _assign(statement, scope, env)
        written = self._script.encode()[words[0].start_byte :].decode()
        command = expansion.words(written, scope)
        if not command or command[0] in _BUILT_IN:
            raise DynamicError
        for prefix in last.named_children[: -len(words)]:
            _assign(prefix, scope, env, is_exported=True)
        return command

    def _scripted(self, scope: dict[str, list[str]], env: dict[str, str]) -> list[str]:
        """Return the script as a shell command, moving its leading exports to `env`."""
        start = 0
        with suppress(DynamicError):
            for statement, following in pairwise(self._tree.children):
                if statement.type != "declaration_command" or not following.is_named:
                    break
                _assign(statement, scope, env)
                start = following.start_byte
        return [*SHELL, self._script.encode()[start:].decode()]

    def _in_first_task(self) -> list[str]:
        """Return the script as a shell command that runs once and starts the other tasks' work."""
        if "{{" in self._for_tasks:
            raise self._file.error(
                "packjob would read its {{ as a template. Move that code to a file of its own."
            )
        return [*SHELL, self._for_tasks]

    def _user_variable(self) -> Variables:
        """Return USER if the script reads it. Within the image it has another value."""
        if not re.search(r"\$\{?USER\b", self._script):
            return {}
        self._notes.add(replace(self._file, text="$USER"), "It is set to your user name.")
        return {"USER": getpass.getuser()}

    def _note_unset(self, scope: dict[str, list[str]]) -> None:
        if unset := [name for name in self._unset_variables() if name not in scope]:
            self._notes.add(
                replace(self._file, text=" ".join(f"${name}" for name in unset)),
                "Unset in the job, which has no arguments and inherits nothing. See `env`.",
            )

    def _unset_variables(self) -> Iterator[str]:
        """Yield the variables that the script reads but never sets."""
        read = re.findall(
            r"\$\{?([A-Za-z_]\w*+|[\d@*])(?!:?[-=])", re.sub(r"'[^'\n]*'", "", self._script)
        )
        for name in dict.fromkeys(read):
            is_set = name.isidentifier() and re.search(
                rf"\b{name}\+?=|\b(for|read)\b[^\n$]*\b{name}\b", self._script
            )
            if not (is_set or _SET_IN_A_JOB.fullmatch(name) or credentials.is_secret_name(name)):
                yield name


def _source(lines: list[Line], notes: Notes) -> str:
    paths = folders.project_paths()
    for line in lines:
        if paths.search(line.text) and not line.text.lstrip().startswith("#"):
            notes.add(line, "The project's path now leads to the job's copy of the project.")
    return folders.with_project_variable("\n".join(line.text for line in lines), paths)


def _assign(
    node: Node, scope: dict[str, list[str]], env: dict[str, str], is_exported: bool = False
) -> None:
    if node.type == "variable_assignments" or (
        node.children[:1] and node.children[0].type == "export"
    ):
        for part in node.named_children:
            _assign(part, scope, env, is_exported=node.type == "declaration_command")
        return
    name, sign, written = syntax.text(node).partition("=")
    if node.type not in ("variable_assignment", "variable_name") or not name.isidentifier():
        raise DynamicError
    if written.startswith("("):
        if is_exported:
            raise DynamicError
        scope[name] = expansion.words(written[1:-1], scope)
        return
    scope[name] = [expansion.value(written if sign else f"${name}", scope)]
    if is_exported or name in env:
        env[name] = scope[name][0]
