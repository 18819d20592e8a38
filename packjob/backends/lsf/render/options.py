"""Check and merge the bsub options that a site and a project add to packjob's own."""

from packjob.backends.batch.scripts import Line, split_options
from packjob.backends.lsf.render import quoting
from packjob.errors import InputError

_RESERVED = {
    "-J": "Set `name:` instead; a `sweep:` makes an array.",
    "-cwd": "A job works in a copy of the project.",
    "-env": "Set variables under `env:`, or let them through with the site's `pass_env:`.",
    "-Q": "Set `retries:` instead.",
    **dict.fromkeys(("-o", "-oo", "-e", "-eo"), "`packjob logs` shows a job's output."),
    **dict.fromkeys(("-K", "-I", "-Ip", "-Is"), "`packjob submit --wait` follows a job."),
}


def check(words: list[str]) -> None:
    for flag, *_ in split_options(words):
        if flag in _RESERVED:
            raise InputError(f"lsf.options: remove {flag}, which packjob sets. {_RESERVED[flag]}")
        if not flag.startswith("-"):
            raise InputError(f'lsf.options: "{flag}" is not an option. Write them like `-G lab`.')
    for word in words:
        quoting.word(word)


def merge(sections: list[list[Line]]) -> list[list[Line]]:
    """Keep only the last line for each setting.

    LSF does not document which of two such lines wins. -gpu lines are merged key by key.
    """
    every = [line for lines in sections for line in lines]
    last = {_setting(line): line for line in every}
    asked = ":".join(line[-1] for line in every if line[0] == "-gpu")
    gpu = {part.partition("=")[0]: part for part in asked.split(":") if "=" in part}
    return [
        [
            ["-gpu", ":".join(gpu.values()) or "-"] if line[0] == "-gpu" else line
            for line in lines
            if last[_setting(line)] is line
        ]
        for lines in sections
    ]


def _setting(line: Line) -> str:
    """Return what a line sets. -R lines add up, but a job has only one span."""
    if line[0] not in ("-R", "-f", "-data"):
        return {"-rn": "-r"}.get(line[0], line[0])
    return "span" if "span[" in line[-1] else " ".join(line)
