"""Mix two commands, one option at a time."""

import difflib
import itertools
import re
import shlex
from collections.abc import Iterator, Mapping, Set

from packjob.checks.bisect.ends import Difference
from packjob.checks.bisect.variables import Template, Variables
from packjob.checks.diff import Change

Option = list[str]  # a word such as --lr or lr=0.1, and the values after it


class Command:
    def __init__(self, before: list[str], after: list[str], variables: Variables) -> None:
        self._pairs = list(_paired(_options(before), _options(after)))
        self._templates: dict[int, list[Template]] = {}
        self._differences: dict[int, Difference] = {}
        for index, (old, new) in enumerate(self._pairs):
            if (templates := _templates(old, new, variables)) is not None:
                self._templates[index] = templates
                continue
            options = (pair[n == index] for n, pair in enumerate(self._pairs))
            changed = shlex.join(word for option in options for word in option)
            self._differences[index] = (Change("job", "command", shlex.join(before), changed),)
        self.differences = list(dict.fromkeys(self._differences.values()))

    def mixed(self, applied: Set[Difference], values: Mapping[str, str]) -> list[str]:
        words = []
        for index, (old, new) in enumerate(self._pairs):
            if index in self._templates:
                words += [template.filled(values) for template in self._templates[index]]
            else:
                words += new if self._differences[index] in applied else old
        return words


def _templates(old: Option, new: Option, variables: Variables) -> list[Template] | None:
    if len(old) != len(new):
        return None
    contexts = ["", *(f"{word} " for word in old)]
    found = list(itertools.starmap(variables.template, zip(old, new, contexts, strict=False)))
    return None if None in found else list(filter(None, found))


def _options(command: list[str]) -> list[Option]:
    options: list[Option] = []
    for word in command:
        takes_values = options and _is_flag(options[-1][0]) and "=" not in options[-1][0]
        if takes_values and not (_is_flag(word) or (options[-1][1:] and "=" in word)):
            options[-1].append(word)
        else:
            options.append([word])
    return options


def _is_flag(word: str) -> bool:
    return bool(re.match(r"--?[^\W\d]", word))


def _paired(before: list[Option], after: list[Option]) -> Iterator[tuple[Option, Option]]:
    """Pair the options by name. One that only one command has is paired with an empty one."""
    old_names, new_names = ([it[0].partition("=")[0] for it in side] for side in (before, after))
    matcher = difflib.SequenceMatcher(None, old_names, new_names, autojunk=False)
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        yield from itertools.zip_longest(before[start:end], after[new_start:new_end], fillvalue=[])
