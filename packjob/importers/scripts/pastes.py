"""Separate a pasted script from the text of the web page or terminal around it."""

import re
from dataclasses import replace

from packjob import text
from packjob.importers import messages
from packjob.importers.job import Line, Notes

_FENCE = re.compile(r"\s*(```|~~~|</?(pre|code)\b)")
# A command may start with a capital too, but then it has an option, a variable or a file argument.
_COMMAND = r"Rscript\b|.*( --?\w|[$<>=])|\S+( \S+)? \S*\w[./]\w+$"
_SENTENCE = rf"(?!{_COMMAND})([A-Z][a-z]+|I|A)(?:[\s,:.!?\x27\u2019]|$)"
_PROMPT = r"\S*[$%] |\[.*\]\$ |(sbatch|bsub)( <)? \S+$"
_PROSE = re.compile(rf"\s*+(?:{_SENTENCE}|{_PROMPT}|[-=*_]{{3,}}$)")
# An ambiguous line, which counts as prose only if it follows prose.
_WORDS = re.compile(r"\s*+(?![./}]|(python|echo|srun|exit|wait|fi|done|esac)\d?\b)[^=$]*")


def script_lines(file: str, source: str, directive: re.Pattern[str], notes: Notes) -> list[Line]:
    lines = [Line(file, number, each) for number, each in enumerate(text.lines(source), 1)]
    marked = [n for n, line in enumerate(lines) if directive.match(line.text.lstrip())]
    start = _start(lines[: marked[0] + 1])
    indent = lines[start].text.removesuffix(lines[start].text.lstrip())
    lines = [replace(line, text=line.text.removeprefix(indent)) for line in lines]
    end = _end(lines, marked[0], is_fenced=any(_FENCE.match(line.text) for line in lines[:start]))
    for line in lines[:start] + lines[end:]:
        if line.text:
            notes.add(line, messages.NOT_IN_FILE)
    return lines[start:end]


def _start(head: list[Line]) -> int:
    """Return the index of the script's first line. `head` ends with the first directive."""
    texts = [line.text.strip() for line in head]
    if shebangs := [n for n, each in enumerate(texts) if re.match(r"#!\s*/", each)]:
        return shebangs[-1]
    prose = [n for n, each in enumerate(texts[:-1]) if _is_prose(each) or each.isalpha()]
    after = prose[-1] + 1 if prose else 0
    return next(n for n in range(after, len(texts)) if texts[n])


def _end(lines: list[Line], first: int, is_fenced: bool) -> int:
    fences = [n for n in range(first, len(lines)) if _FENCE.match(lines[n].text)]
    if is_fenced and fences:
        return fences[0]
    end = len(lines)
    delimiters = {word for line in lines for word in re.findall(r"<<-?\s*\W?(\w+)", line.text)}
    for number in range(len(lines) - 1, first, -1):
        each = lines[number].text
        if lines[number - 1].text.endswith("\\") or each.strip() in delimiters:
            break  # part of a command, or the end of a here-document
        if _is_prose(each):
            end = number
        elif not _WORDS.fullmatch(each):
            break
    return end


def _is_prose(line: str) -> bool:
    return bool(_FENCE.match(line) or _PROSE.match(line))
