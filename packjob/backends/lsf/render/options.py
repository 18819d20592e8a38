"""The options that a site and a project add to packjob's own."""

from packjob.backends.batch.scripts import Line, paired
from packjob.backends.lsf.render import quoting
from packjob.errors import InputError

_OURS = {
    "-J": "Set `name:` instead; a `sweep:` makes an array.",
    "-cwd": "A job works in a copy of the project.",
    "-env": "Set variables under `env:`, or let them through with the site's `pass_env:`.",
    "-Q": "Set `retries:` instead.",
    **dict.fromkeys(("-o", "-oo", "-e", "-eo"), "`packjob logs` shows a job's output."),
    **dict.fromkeys(("-K", "-I", "-Ip", "-Is"), "`packjob submit --wait` follows a job."),
}


def check(words: list[str]) -> None:
    for flag, *_ in paired(words):
        if flag in _OURS:
            raise InputError(f"lsf.options: take {flag} out, as packjob sees to it. {_OURS[flag]}")
        if not flag.startswith("-"):
            raise InputError(f'lsf.options: "{flag}" is no option. Write them like `-G lab`.')
    for word in words:
        quoting.word(word)


def settled(sections: list[list[Line]], words: list[str]) -> list[list[Line]]:
    """With `words` as one more section. Of lines that set the same, only the last is left.

    LSF does not say which of two would count. A -gpu line takes over the settings it has not.
    """
    sections = [*sections, paired(words)]
    every = [line for lines in sections for line in lines]
    last = {_subject(line): line for line in every}
    asked = ":".join(line[-1] for line in every if line[0] == "-gpu")
    gpu = {part.partition("=")[0]: part for part in asked.split(":") if "=" in part}
    return [
        [
            ["-gpu", ":".join(gpu.values()) or "-"] if line[0] == "-gpu" else line
            for line in lines
            if last[_subject(line)] is line
        ]
        for lines in sections
    ]


def _subject(line: Line) -> str:
    """-R lines add up, but a job has one span."""
    if line[0] not in ("-R", "-f", "-data"):
        return {"-rn": "-r"}.get(line[0], line[0])
    return "span" if "span[" in line[-1] else " ".join(line)
