"""Read the jobs of a script with #BSUB lines."""

import re
from collections.abc import Iterator

from packjob.importers import messages, variables
from packjob.importers.job import Job, Keys, Line, Notes
from packjob.importers.scripts import directives, pastes, slots
from packjob.importers.scripts.arrays import Array
from packjob.importers.scripts.body import Body
from packjob.importers.scripts.directives import Directives, Option

MARK = "#BSUB"
DIRECTIVE = re.compile(MARK + directives.OPENING)

_LOOKALIKE = re.compile(r"(?i)\s*#[#!\s]*[BSU]{4}\s+-")
_JOINED = re.compile(r"(-[nWM])(\d.*)|(-[RJqP])(\w*[\[_-].*)")
_MESSAGES = {
    **dict.fromkeys(["-o", "-oo", "-e", "-eo", "-outdir"], messages.LOGS),
    **dict.fromkeys(["-r", "-rn", "-Q"], messages.RESTARTS),
    **dict.fromkeys(["-i", "-is", "-K", "-I", "-Is", "-Ip"], messages.UNKNOWN),
    **dict.fromkeys(
        ["-wa", "-wt"], "Left out: at its time limit a job gets SIGTERM, then `grace`."
    ),
    "-L": messages.INHERITED,
    "-cwd": messages.FOLDER,
}
_PLAIN = {
    "-P": ("account",),
    "-q": ("resources", "queue"),
    "-m": ("lsf", "host_group"),
    "-app": ("lsf", "application"),
}


def read(file: str, source: str, notes: Notes) -> list[Job]:
    lines = pastes.script_lines(file, source, DIRECTIVE, notes)
    for line in lines:
        if _LOOKALIKE.match(line.text) and not line.text.startswith(MARK):
            notes.add(line, "Left out: LSF also reads it as a comment.")
    directive_lines = (line for line in lines if line.text.startswith(MARK))
    given = Directives(
        file, (option for line in directive_lines for option in _options(line, notes)), notes
    )
    body = Body(lines, notes)
    request = slots.read(given, body.steps)
    keys = request.keys | {key: text for name, key in _PLAIN.items() if (text := given.take(name))}
    name, array = given.parsed("-J", _name_and_array) or ("", None)
    keys |= {("name",): name} if name else {}
    keys |= {("at_once",): str(array.at_once)} if array and array.at_once else {}
    hooks = _hooks(given, keys)
    exported: dict[str, str] = {}
    for option in given.every("-env"):
        exported = variables.listed(option.value or "", option.line, notes)
    for each, message in _MESSAGES.items():
        given.note(each, message)
    kept = [word for o in given.rest() for word in (o.name, o.value) if word is not None]
    if options := request.options + hooks + kept:
        keys["lsf", "options"] = options
    if array:
        return body.array(array, "LSB_JOBINDEX", request, exported, keys)
    request.variables["LSB_JOBINDEX"] = "0"
    return [body.job(request, exported, keys)]


def _options(line: Line, notes: Notes) -> Iterator[Option]:
    words = directives.words(line, MARK)
    while words:
        written = [words.pop(0)]
        if joined := _JOINED.fullmatch(written[0]):
            written = list(filter(None, joined.groups()))
        elif words and not re.match(r"-[A-Za-z]", words[0]):
            written.append(words.pop(0))
        while written[0] == "-R" and words and not words[0].startswith("-"):
            written[1] += f" {words.pop(0)}"
        option = directives.option(written[0], written[1] if written[1:] else None, written, line)
        if option.name.startswith("-"):
            yield option
        else:
            notes.add(option.line, "Left out: it is not an option.")


def _name_and_array(text: str) -> tuple[str, Array | None]:
    name, is_array, indexes = text.partition("[")
    return name.strip(), Array.parse(indexes) if is_array else None


def _hooks(given: Directives, keys: Keys) -> list[str]:
    """Move the image of a site's Docker hook to `keys`, and return the other hooks."""
    others = []
    for option in given.every("-a"):
        if found := re.fullmatch(r"docker\d*\(\s*(\S+?)\s*\)", option.value or ""):
            keys["environment", "base"] = found[1]
        else:
            others += ["-a", option.value or ""]
    return others
