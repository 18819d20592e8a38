"""Remove from a script the setup that packjob replaces: modules, environments and launchers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from tree_sitter import Node

from packjob.importers import launchers, messages
from packjob.importers.job import Keys, Line, Notes
from packjob.importers.scripts import syntax
from packjob.importers.scripts.assignments import Assignments
from packjob.importers.scripts.folders import SUBMIT_FOLDER
from packjob.importers.scripts.steps import Step
from packjob.spec.command_text import EACH_TASK

_ENVIRONMENT = re.compile(
    r"(module|ml|workon|deactivate|(spack|pyenv) \w+|(\S*/)?(conda|mamba|micromamba) (?!run\b)\w+"
    r"|uv (sync|venv|pip)|poetry install|(pip3?|python3? -m pip) install|virtualenv"
    r"|python3? -m venv|eval .*\b(conda|mamba|micromamba|pyenv)\b.*"
    r"|(source|\.) (\S*(activate|bashrc|[./_]profile(?!\w)|conda\.sh|mamba\.sh|modules?\.sh"
    r"|setup-env\.sh)\S*|/etc/\S+|\S*/init/\S+))( .*)?",
    re.S,
)
_FOLDER = re.compile(rf"cd (?!/tmp\b|\S*JOB_?ID)(?:(?:/|~|\$\{{?HOME\b)\S*|{SUBMIT_FOLDER}/?)")
_HOST_NAMES = re.compile(r"scontrol\s+show\s+hostnames?\b")
_FIRST_HOST = "Replaced by $MASTER_ADDR. It names only the first node."
_PYTHON = re.compile(r"(\w+)=\S*/bin/python[\d.]*[\"']?")
_SEPARATOR = re.compile(rb"[ \t]*[;&]?[ \t]*")
_SEPARATOR_AND_LINE_END = re.compile(_SEPARATOR.pattern + rb"\n?")
# A command that no image has, also within the script of a `bash -c`. A launcher counts anywhere.
_MISSING = re.compile(
    r"((ba)?sh -\w*c (.*[;&|\n])?\s*)?(sbatch|scontrol|squeue|sacct|scancel|seff|bsub|bjobs|module"
    r"|conda activate|apptainer|singularity|docker|podman|shifter|enroot)(?!\S)"
    r"|(?!echo|printf).*(?<![\w./])(?<!--)(srun|mpirun|mpiexec)(?![\w./=-])",
    re.S,
)

Edit = tuple[int, int, str]  # start byte, end byte, replacement


@dataclass
class ScriptRewriter:
    first: Line
    source: bytes
    notes: Notes
    has_tasks: bool  # whether a launcher becomes `each_task`, or else is only removed
    keys: Keys = field(default_factory=dict)  # the image, mounts and variables from the launchers
    steps: list[Step] = field(default_factory=list)
    _assignments: Assignments = field(default_factory=Assignments)
    _first_cd: str = ""
    _has_moved: bool = False  # whether the script has left the folder that it starts in

    def script(self) -> str:
        pieces, position = [], 0
        for start, end, text in self._edits(syntax.parse(self.source.decode())):
            pieces += [self.source[position:start].decode(), text]
            position = end
        return "".join([*pieces, self.source[position:].decode()]).strip()

    def _edits(self, node: Node) -> Iterator[Edit]:
        children = node.named_children
        if node.type == "comment":
            yield self._removal(node)
        elif message := self._setup_note(node):
            self.notes.add(self._line(node), message)
            is_top = node.parent is not None and node.parent.type == "program"
            yield self._removal(node) if is_top else (node.start_byte, node.end_byte, ":")
        elif node.type == "command" and _HOST_NAMES.match(syntax.text(node)):
            self.notes.add(self._line(node), _FIRST_HOST)
            yield node.start_byte, node.end_byte, 'echo "${MASTER_ADDR:-localhost}"'
        elif node.type == "variable_assignment" and (found := _PYTHON.fullmatch(syntax.text(node))):
            self.notes.add(self._line(node), messages.PACKAGED)
            yield node.start_byte, node.end_byte, f"{found[1]}=python"
        else:
            is_chain = node.type == "list" and node.children[1].type == "&&"
            if is_chain and (message := self._setup_note(children[0])):
                self.notes.add(self._line(children[0]), message)
                yield node.start_byte, children[1].start_byte, ""
                children = children[1:]
            elif node.type == "command" and (edit := self._launch(node)):
                yield edit
                children = [child for child in children if child.start_byte >= edit[1]]
            elif node.type == "variable_assignment":
                self._assignments.add(node)
            for child in children:
                yield from self._edits(child)

    def _setup_note(self, node: Node) -> str | None:
        """Return the note for a statement that only sets up the job, or None for any other."""
        parts = node.named_children
        if node.type == "command":
            words = " ".join(word for word, _ in self._words(node))
            if _ENVIRONMENT.fullmatch(words):
                return messages.PACKAGED
            if self._has_moved or not _FOLDER.fullmatch(words):
                return None
            # The first absolute `cd` is assumed to enter the project. A `cd` elsewhere is kept.
            self._first_cd = self._first_cd or words
            is_project = words == self._first_cd or re.search(SUBMIT_FOLDER, words)
            return messages.FOLDER if is_project else None
        if node.type in ("redirected_statement", "pipeline"):
            return self._setup_note(parts[0])
        if node.type == "list" and (node.children[1].type == "||" or self._setup_note(parts[-1])):
            return self._setup_note(parts[0])
        return None

    def _words(self, command: Node) -> list[tuple[str, Node]]:
        """Return a command's words with its variables filled in, each with its argument."""
        nodes = syntax.words(command)
        return [(word, node) for node in nodes for word in self._assignments.words(node)]

    def _launch(self, command: Node) -> Edit | None:
        """Return an edit that takes the launchers out of a command."""
        if not (pairs := self._words(command)):
            return None
        words, nodes = [word for word, _ in pairs], [node for _, node in pairs]
        self._has_moved |= words[0] in ("cd", "pushd")
        found = launchers.launch(words, line := self._line(command), self.notes)
        if _MISSING.match(" ".join([*found.replacement, *words[found.length :]])):
            self.notes.add(line, "Kept, but the job's image has no such command.")
        self._add_keys(found.keys, line)
        if found.length == len(found.kept):
            return None
        start = [
            syntax.text(nodes[n]) if nodes.count(nodes[n]) == 1 else words[n] for n in found.kept
        ]
        if found.layout:
            self.steps.append(Step.of(command, line, found.layout))
            start = _in_each_task(start) if self.has_tasks and not found.layout.is_single else start
        if any(map(self._assignments.varies, nodes[: found.length])):
            self.notes.add(
                line, "It uses a variable that is set more than once. The last value is used."
            )
        last = nodes[found.length - 1]  # a variable may hold both a launcher and its command
        rest = [word for word, node in pairs[found.length :] if node == last]
        if rest and not self._assignments.is_exact(last):
            raise line.error(
                f"cannot take the launcher out of {syntax.text(last)}. "
                "Write the launcher on this line, and import again."
            )
        following = nodes[found.length + len(rest) :]
        text = " ".join([*start, *found.replacement, *rest, *([""] if following else [])])
        end = following[0].start_byte if following else last.end_byte
        return syntax.words(command)[0].start_byte, end, text

    def _add_keys(self, keys: Keys, line: Line) -> None:
        """Add what a launcher sets. It then holds for all of the job's commands."""
        for key, value in keys.items():
            earlier = self.keys.setdefault(key, value)
            if isinstance(earlier, list):
                self.keys[key] = list(dict.fromkeys([*earlier, *value]))
            elif earlier != value:
                raise line.error(
                    f"it sets {'.'.join(key)}, and so does an earlier line. A job has one image "
                    "and one `env`. Write a variable before its command, as in `A=1 srun ...`."
                )

    def _removal(self, node: Node) -> Edit:
        """Return an edit that removes the node, and its line if nothing else is on it."""
        line = self.source.rfind(b"\n", 0, node.start_byte) + 1
        before = self.source[line : node.start_byte]
        ending = _SEPARATOR if before.strip() else _SEPARATOR_AND_LINE_END
        after = ending.match(self.source, node.end_byte)
        return line + len(before.rstrip()), after.end() if after else node.end_byte, ""

    def _line(self, node: Node) -> Line:
        number = self.first.number + self.source.count(b"\n", 0, node.start_byte)
        return replace(self.first, number=number, text=syntax.text(node))


def _in_each_task(wrappers: list[str]) -> list[str]:
    """Put `each_task` after the words that bash itself reads, and before any program."""
    words = [word for word in wrappers if word != "exec"]
    own = len(list(takewhile(("eval", "time", "-p").__contains__, words)))
    return [*words[:own], EACH_TASK, *words[own:]]
