"""Follow a script's variables far enough to see which program a command starts."""

import re
from collections import Counter
from dataclasses import dataclass, field

from tree_sitter import Node

from packjob.importers.scripts import syntax

MAX_LENGTH = 10_000

_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(\[[@*]\])?\})")
_ARITHMETIC = re.compile(r"\$\(\((.*)\)\)")
_BARE_NAME = re.compile(r"(?<![\w${])[A-Za-z_]\w*")
_QUOTES = re.compile(r"[\"']|\\\n")
_PLAIN = re.compile(r"""(?:[\w\s./:,=@%+${}-]|\\\n)*""")


@dataclass
class Assignments:
    """Holds each variable's last value that is not empty. Unknown variables stay as `$NAME`."""

    _values: dict[str, str] = field(default_factory=dict)
    _unsure: set[str] = field(default_factory=set)
    _counts: Counter[str] = field(default_factory=Counter)

    def add(self, assignment: Node) -> None:
        name, _, written = syntax.text(assignment).partition("=")
        value, earlier = assignment.child_by_field_name("value"), ""
        if name.endswith("+"):
            earlier = self._values.get(name := name[:-1], "")
        if value and value.type in ("string", "raw_string", "array"):
            written = f" {written[1:-1]}" if value.type == "array" else written[1:-1]
        self._counts[name] += 1
        if self._counts[name] > 1 or not _PLAIN.fullmatch(written) or not self._is_sure(written):
            self._unsure.add(name)
        text = earlier + self._filled(written)
        if re.search(r"\$\((?!\()|`", text) or len(text) > MAX_LENGTH:
            self._values.pop(name, None)
        elif text or name not in self._values:
            self._values[name] = text

    def words(self, node: Node) -> list[str]:
        """Return the words that an argument expands to, without their quotes."""
        written = syntax.text(node)
        if node.type == "raw_string":
            return [written[1:-1]]
        found = _VARIABLE.fullmatch(written.strip('"'))
        is_split = found and ((node.type != "string" and written[0] != '"') or found[3])
        return self._filled(written).split() if is_split else [self._filled(written)]

    def varies(self, node: Node) -> bool:
        """Return whether the argument names a variable that is assigned more than once."""
        return any(self._counts[name] > 1 for name in re.findall(r"\w+", syntax.text(node)))

    def is_exact(self, node: Node) -> bool:
        """Return whether `words` could be written in the place of the argument."""
        return self._is_sure(syntax.text(node))

    def _is_sure(self, text: str) -> bool:
        return not any((each[1] or each[2]) in self._unsure for each in _VARIABLE.finditer(text))

    def _filled(self, text: str) -> str:
        filled = _VARIABLE.sub(lambda each: self._values.get(each[1] or each[2], each[0]), text)
        return _ARITHMETIC.sub(self._arithmetic, _QUOTES.sub("", filled))

    def _arithmetic(self, found: re.Match[str]) -> str:
        """Fill in the names that have no $, and remove the blanks, so that it stays one word."""
        filled = _BARE_NAME.sub(lambda name: self._values.get(name[0], name[0]), found[1])
        return f"$(({''.join(filled.split()).replace('$((', '((')}))"
