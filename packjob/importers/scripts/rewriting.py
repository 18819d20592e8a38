"""Remove from a script the setup that packjob replaces: modules, environments and launchers."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import dropwhile

from tree_sitter import Node

from packjob.importers import launchers, messages
from packjob.importers.job import Keys, Line, Notes
from packjob.importers.scripts import syntax

_ENVIRONMENT = re.compile(
    r"(module|ml|workon|deactivate|(spack|pyenv) \w+|(\S*/)?(conda|mamba|micromamba) (?!run\b)\w+"
    r"|uv (sync|venv|pip)|poetry install|(pip3?|python3? -m pip) install|virtualenv"
    r"|python3? -m venv|eval .*\b(conda|mamba|micromamba|pyenv)\b.*"
    r"|(source|\.) (\S*(activate|bashrc|profile|conda\.sh|mamba\.sh|modules?\.sh|setup-env\.sh)\S*"
    r"|/etc/\S+|\S*/init/\S+))( .*)?",
    re.S,
)
_SUBMIT_FOLDER = re.compile(r"\$(\{)?(SLURM_SUBMIT_DIR|LS_SUBCWD)(?(1)(:[-?][^{}]*)?\}|\b)")
_FOLDER = re.compile(
    rf"cd (?!/tmp\b|\S*JOB_?ID)(?:(?:/|~|\$\{{?HOME\b)\S*|{_SUBMIT_FOLDER.pattern}/?)"
)
_FIRST_HOST = re.compile(
    r"\$\(\s*scontrol show hostnames?\b[^|]*\|\s*(head -(n ?)?1|sed -n '?1p'?)\s*\)"
)
_PYTHON = re.compile(r"(\w+)=\S*/bin/python[\d.]*[\"']?")
_SEPARATOR = re.compile(rb"[ \t]*[;&]?[ \t]*")
_SEPARATOR_AND_LINE_END = re.compile(_SEPARATOR.pattern + rb"\n?")
_SCHEDULERS = ("sbatch", "scontrol", "squeue", "sacct", "scancel", "seff", "bsub", "bjobs")
_CONTAINERS = ("apptainer", "singularity", "docker", "podman", "shifter", "enroot")

Edit = tuple[int, int, str]  # start byte, end byte, replacement


@dataclass
class ScriptRewriter:
    first: Line
    source: bytes
    notes: Notes
    keys: Keys = field(default_factory=dict)  # the image, mounts and variables from the launchers
    is_parallel: bool = False  # whether a launcher starts tasks
    _has_moved: bool = False  # whether the script has left the folder that it starts in

    def script(self) -> str:
        pieces, position = [], 0
        for start, end, text in self._edits(syntax.parse(self.source.decode())):
            pieces += [self.source[position:start].decode(), text]
            position = end
        script = "".join([*pieces, self.source[position:].decode()])
        if not self._has_moved:
            return _SUBMIT_FOLDER.sub("${PWD}", script).strip()
        names = dict.fromkeys(found[2] for found in _SUBMIT_FOLDER.finditer(script))
        return "".join(f"{name}=$PWD\n" for name in names) + script.strip()

    def _edits(self, node: Node) -> Iterator[Edit]:
        children = node.named_children
        if node.type == "comment":
            yield self._removal(node)
        elif message := _setup_note(node, self._has_moved):
            self.notes.add(self._line(node), message)
            is_top = node.parent is not None and node.parent.type == "program"
            yield self._removal(node) if is_top else (node.start_byte, node.end_byte, ":")
        elif _FIRST_HOST.fullmatch(syntax.text(node)) and node.type == "command_substitution":
            self.notes.add(self._line(node), "Replaced by $MASTER_ADDR, which packjob sets.")
            yield node.start_byte, node.end_byte, "${MASTER_ADDR:-localhost}"
        elif node.type == "variable_assignment" and (found := _PYTHON.fullmatch(syntax.text(node))):
            self.notes.add(self._line(node), messages.PACKAGED)
            yield node.start_byte, node.end_byte, f"{found[1]}=python"
        else:
            is_chain = node.type == "list" and node.children[1].type == "&&"
            if is_chain and (message := _setup_note(children[0], self._has_moved)):
                self.notes.add(self._line(children[0]), message)
                yield node.start_byte, children[1].start_byte, ""
                children = children[1:]
            elif node.type == "command" and (edit := self._launch(node)):
                yield edit
                children = [child for child in children if child.start_byte >= edit[1]]
            for child in children:
                yield from self._edits(child)

    def _launch(self, command: Node) -> Edit | None:
        nodes, line = syntax.words(command), self._line(command)
        nodes = list(dropwhile(lambda node: syntax.text(node) in ("time", "exec"), nodes))
        words = [re.sub("[\"']", "", syntax.text(node)) for node in nodes]
        if not words:
            return None
        self._has_moved |= words[0] in ("cd", "pushd")
        found = launchers.launch(words, line, self.notes)
        if [*found.replacement, *words[found.length :]][0] in _SCHEDULERS + _CONTAINERS:
            self.notes.add(line, "Kept, but the job's image has no such command.")
        self.keys |= found.keys
        self.is_parallel |= found.is_parallel
        if not found.length:
            return None
        if rest := nodes[found.length :]:
            return nodes[0].start_byte, rest[0].start_byte, " ".join([*found.replacement, ""])
        return nodes[0].start_byte, nodes[-1].end_byte, shlex.join(found.replacement)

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


def _setup_note(node: Node, has_moved: bool) -> str | None:
    """Return the note for a statement that only sets up the job, or None for any other."""
    parts = node.named_children
    if node.type == "command":
        words = " ".join(re.sub("[\"']", "", syntax.text(word)) for word in syntax.words(node))
        if _ENVIRONMENT.fullmatch(words):
            return messages.PACKAGED
        return messages.FOLDER if _FOLDER.fullmatch(words) and not has_moved else None
    if node.type == "redirected_statement":
        return _setup_note(parts[0], has_moved)
    if node.type == "list" and (node.children[1].type == "||" or _setup_note(parts[-1], has_moved)):
        return _setup_note(parts[0], has_moved)
    return None
